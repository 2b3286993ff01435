"""A file of finished points, one JSON line each. It is only ever appended to.

Each point is filed under a digest of all that decides its answer, so one file can serve several studies, and
a point from another instance, table or setting is never found.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from milp_mech.core.errors import InputError
from milp_mech.core.files import JSON, check_output

_HEADER = b'{"milp-mech checkpoint": 1}\n'


def digest(data: Any) -> str:
    """The order of keys counts: the first group, for one, is special."""
    return hashlib.sha256(json.dumps(data, default=_stand_in).encode()).hexdigest()


def _stand_in(value: Any) -> Any:
    from joblib import hash as content_hash

    return dict(value) if isinstance(value, Mapping) else {"object": content_hash(value, "sha1")}


class Checkpoint:
    def __init__(self, path: Path | str, inputs: Iterable[Path] = ()) -> None:
        self.path = Path(path)
        check_output(self.path, inputs, (".checkpoint", *JSON))

    def read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        saved = {}
        with self.path.open("rb") as file:
            if file.readline(len(_HEADER)) not in (b"", _HEADER):
                raise InputError(f"{self.path}: is not a checkpoint, and is left as it is; name another one")
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a line that a kill cut short
                    point = json.loads(line)
                    saved[point["key"]] = point["rows"]
        return saved

    def save(self, key: str, rows: Any) -> None:
        with self.path.open("ab", buffering=0) as file:
            # The line break comes first, so that a line cut short cannot swallow the next.
            start = b"\n" if file.tell() else _HEADER
            file.write(start + json.dumps({"key": key, "rows": rows}).encode())
            os.fsync(file.fileno())

    def discard(self, keys: Collection[str]) -> None:
        """Remove the file, unless it holds points other than these."""
        if self.read().keys() <= set(keys):
            self.path.unlink(missing_ok=True)
