"""What it takes to run something again: the instance, its tables, the command and the versions.

Nothing here names a folder of the user's machine.
"""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from milp_mech.core.instance import Instance
from milp_mech.core.source import leaves

_PACKAGES = ("milp-mech", "highspy", "pyomo", "numpy", "scipy", "scikit-learn")
# A list longer than this is data, and is described instead of being copied.
_LONGEST_LIST = 20_000


@dataclass(frozen=True)
class Recipe:
    command: str
    instances: Sequence[Instance]
    options: Sequence[str] = ()
    solution: Any = None  # the one that the command scores
    tables: Sequence[Path] = ()  # besides those of the instances
    mentioned: Mapping[str, Any] = field(default_factory=dict)  # values by key, which may name other files
    own_methods: Sequence[str] = ()  # the user's functions, which no command can run


@cache
def release() -> str:
    return version("milp-mech")


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def typed(**options: Any) -> list[str]:
    """Options as the command takes them."""
    given = {f"--{name.replace('_', '-')}": value for name, value in options.items() if value is not None}
    return [word for name, value in given.items() for word in (name, str(value))]


def strings_in(value: Any) -> Iterator[str]:
    return (str(leaf) for leaf in leaves(value) if isinstance(leaf, str | PurePath))


def paths_hidden(value: Any, folder: Path, tables: Sequence[Path], key: str = "") -> Any:
    """Part of an instance as JSON data, with names for paths, and descriptions for DataFrames and bulk."""
    if isinstance(value, str | PurePath):
        name = PurePath(value).name
        is_table = any(
            name == table.name or (folder / value).resolve() == table
            for table in tables
            if name.isprintable()
        )
        return name if is_table or key.rpartition(".")[2] == "file" else str(value)
    if isinstance(value, Mapping):
        return {str(name): paths_hidden(part, folder, tables, str(name)) for name, part in value.items()}
    if value is None or type(value) in (bool, int, float):
        return value
    if hasattr(value, "columns") or (hasattr(value, "__len__") and len(value) > _LONGEST_LIST):
        return _left_out(value)
    if hasattr(value, "to_dict") and not (hasattr(value, "index") and value.index.dtype.kind == "i"):
        return paths_hidden(value.to_dict(), folder, tables)
    if hasattr(value, "tolist"):
        return paths_hidden(value.tolist(), folder, tables, key)
    if isinstance(value, list | tuple):
        return [paths_hidden(part, folder, tables, key) for part in value]
    return _left_out(value)


LEFT_OUT = "(left out: "


def _left_out(value: Any) -> str:
    from joblib import hash as content_hash

    rows = f" of {len(value):,} rows" if hasattr(value, "__len__") else ""
    return f"{LEFT_OUT}{type(value).__name__}{rows}, digest {content_hash(value, 'sha1')[:12]})"


def as_toml(value: Any) -> str:
    """A value as `--set` reads it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_toml(str(key))} = {as_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=_left_out)
