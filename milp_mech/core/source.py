"""Where an instance comes from: a file, a bundled name or a dict, with overrides applied."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.files import read_text

_PACKAGE = Path(__file__).parents[1]
# A wheel carries instances/ inside the package; a checkout keeps it at the top level.
BUNDLE = _PACKAGE / "instances" if (_PACKAGE / "instances").is_dir() else _PACKAGE.parent / "instances"

KeyPath = tuple[str, ...]


class Keyword(StrEnum):
    """One of the few words that a key may hold. It equals that word, and prints as it."""

    __repr__ = str.__repr__


class Problem(Keyword):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    EUCLIDEAN_CLASSIFICATION = "euclidean-classification"
    EUCLIDEAN_REGRESSION = "euclidean-regression"
    TRANSFER = "transfer"
    PARTITION = "partition"
    ERM = "erm"

    @classmethod
    def named(cls, name: object) -> "Problem":
        known = [problem.value for problem in cls]
        if not isinstance(name, str) or name not in known:
            found = "is required" if name is None else f"{name!r} is unknown"
            raise InputError(f"problem: {found}; use one of {', '.join(known)}{suggestion(str(name), known)}")
        return cls(name)


@dataclass(frozen=True, eq=False)
class Source:
    """An instance as written. Its paths are relative to `folder`."""

    spec: Mapping[str, Any]
    name: str = "instance"
    folder: Path = Path()
    path: Path | None = None
    overridden: tuple[str, ...] = ()  # the dotted keys that were changed after reading

    @property
    def problem(self) -> Problem:
        return Problem.named(self.spec.get("problem"))

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Source":
        """Set dotted keys, such as `rule.threshold`, `quality.0` or `groups.*.share`."""
        if not isinstance(overrides, Mapping) or not all(isinstance(key, str) for key in overrides):
            raise InputError("overrides: should map dotted keys to their values")
        spec, overridden = self.spec, list(self.overridden)
        for key, value in overrides.items():
            for path in key_paths(spec, key):
                spec = _with_value(spec, path, value)
                overridden.append(".".join(map(str, path)))
        return replace(self, spec=spec, overridden=tuple(overridden))


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLE.rglob("*.toml"))}


def locate(name: str | Path) -> Path:
    """The file with this name, or else the bundled instance."""
    if os.path.isfile(name):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
        return Path(name)
    examples = bundled()
    if str(name) in examples:
        return examples[str(name)]
    raise InputError(f"{name}: no such file or bundled instance{suggestion(str(name), list(examples))}")


def read_source(source: str | Path | Mapping[str, Any]) -> Source:
    if isinstance(source, Mapping):
        return Source(source, folder=Path.cwd())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"instance: should be a path, a bundled name or a dict, not {type(source).__name__}")
    path = locate(source)
    return Source(read_document(path), path.stem, path.resolve().parent, path.resolve())


def read_document(path: Path) -> dict[str, Any]:
    """Parse a .toml file, or any other as JSON."""
    text = read_text(path)
    try:
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        kind = "TOML" if path.suffix.lower() == ".toml" else "JSON (a TOML file must end in .toml)"
        raise InputError(f"{path}: not valid {kind}: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: must hold a JSON object")
    return document


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML where it parses, and plain text otherwise."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        try:
            return float(text)
        except ValueError:
            return text


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice")
        table[key] = value
    return table


def key_paths(spec: Mapping[str, Any], key: str) -> list[KeyPath]:
    """The places that a dotted key stands for. A `*` is every name of a table, or every entry of a list."""

    def below(node: Any, parts: list[str], path: KeyPath) -> list[KeyPath]:
        if not parts:
            return [path]
        children = parts_of(node)
        # A user's name may itself hold dots, so the longest existing key wins.
        size = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in children), 1)
        head = ".".join(parts[:size])
        if head == "*" and not children:
            raise InputError(f"{key}: the instance has no named tables under {'.'.join(path)}")
        if head != "*" and head not in children and not isinstance(node, Mapping):
            raise InputError(
                f"{key}: cannot be set, because the value that should hold {head!r} has no such part"
            )
        names = children if head == "*" else [head]
        return [
            found for name in names for found in below(children.get(name, {}), parts[size:], (*path, name))
        ]

    return below(spec, key.split("."), ())


def parts_of(node: Any) -> Mapping[str, Any]:
    """The values of a table by name, or those of a list by position."""
    if isinstance(node, list):
        return {str(position): part for position, part in enumerate(node)}
    return node if isinstance(node, Mapping) else {}


def _with_value(node: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    if isinstance(node, Mapping):
        return {**node, path[0]: _with_value(node.get(path[0], {}), path[1:], value)}
    index = int(path[0])
    return [*node[:index], _with_value(node[index], path[1:], value), *node[index + 1 :]]


def leaves(node: Any) -> Iterator[Any]:
    """The single values within nested tables and lists."""
    if isinstance(node, Mapping | list | tuple):
        for part in node.values() if isinstance(node, Mapping) else node:
            yield from leaves(part)
    else:
        yield node
