"""A file of finished points, one JSON line each. It is only ever appended to.

Each point is filed under a digest of all that decides its answer, so one file can serve several studies, and
a point from another instance, table or setting is never found.
"""

import hashlib
import inspect
import io
import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from milp_mech.core.errors import InputError
from milp_mech.core.files import JSON, check_output
from milp_mech.core.provenance import file_digest

_HEADER = b'{"milp-mech checkpoint": 1}\n'


def digest(data: object) -> str:
    """The order of keys counts: the first group, for one, is special."""
    return hashlib.sha256(json.dumps(data, default=_stand_in).encode()).hexdigest()


def _stand_in(value: object) -> dict[str, object]:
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

    def save(self, key: str, rows: object) -> None:
        with self.path.open("ab", buffering=0) as file:
            # The line break comes first, so that a line cut short cannot swallow the next.
            start = b"\n" if file.tell() else _HEADER
            file.write(start + json.dumps({"key": key, "rows": rows}).encode())
            os.fsync(file.fileno())

    def discard(self, keys: Collection[str]) -> None:
        """Remove the file, unless it holds points other than these."""
        if self.read().keys() <= set(keys):
            self.path.unlink(missing_ok=True)


def method_digest(method: object) -> list[str | None]:
    """A function of a script or notebook is pickled whole, and one of a module by name: so add its file."""
    try:
        pickled = _fingerprint(method)
    except Exception as error:
        raise InputError(f"methods: {method!r:.60} cannot be sent to a worker: {error}") from None
    while isinstance(method, partial):
        method = method.func
    file = getattr(inspect.getmodule(method), "__file__", None)
    return [pickled, file_digest(Path(file)) if file and Path(file).is_file() else None]


def _fingerprint(value: object, enclosing: tuple[int, ...] = ()) -> str:
    """The same in every process, unlike a pickle. `enclosing` has the ids of the sets around `value`."""
    stream = io.BytesIO()
    _SteadyPickler(stream, enclosing).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _SteadyPickler(cloudpickle.Pickler):
    """Leaves out what differs from run to run. What it writes cannot be loaded."""

    def __init__(self, stream: io.BytesIO, enclosing: tuple[int, ...]) -> None:
        super().__init__(stream)
        self._enclosing = enclosing

    def persistent_id(self, value: object) -> object:
        if type(value) is str:  # by content, whether or not equal strings are one object
            return value.encode(errors="surrogatepass")
        if not isinstance(value, set | frozenset):
            return None
        if id(value) in self._enclosing:
            return self._enclosing.index(id(value))
        members = sorted(_fingerprint(member, (*self._enclosing, id(value))) for member in value)
        return [type(value), members, getattr(value, "__dict__", None)]

    def reducer_override(self, value: object) -> object:
        if isinstance(value, CodeType):  # a notebook's cells get new file names in each kernel
            return self.dispatch_table[CodeType](value.replace(co_filename=""))
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # cloudpickle gives a script's class a random id, among the arguments that rebuild it.
            members = {name: member.value for name, member in getattr(value, "__members__", {}).items()}
            return (reduced[0], (type(value), value.__qualname__, value.__bases__, members), *reduced[2:])
        return reduced
