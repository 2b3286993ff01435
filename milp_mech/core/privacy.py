"""What counts as personal data, which a report leaves out unless it is asked to show people."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

from milp_mech.core.instance import Instance
from milp_mech.core.provenance import LEFT_OUT
from milp_mech.core.source import KeyPath, parts_of

PEOPLE_LEFT_OUT = f"{LEFT_OUT}personal data)"
# The keys of an instance that hold people's names or rows.
_ROWS = (
    ("ownership", "items"),
    ("data", "columns"),
    ("groups", "*", "population", "points"),
    ("groups", "*", "population", "weights"),
)
# One value here defines a group, but a list may pick people by name.
_CONDITION = ("groups", "*", "population", "where", "*")

Loaded = TypeVar("Loaded", bound=Instance)


class Personal(str):
    """A note or violation that names people or their papers. `public` says the same without them."""

    public: str

    def __new__(cls, text: str, public: str = "") -> Self:
        note = super().__new__(cls, text)
        note.public = public
        return note


def public(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(text.public if isinstance(text, Personal) else text for text in texts)


def with_public_notes(instance: Loaded) -> Loaded:
    notes = public(instance.notes)
    return instance if notes == instance.notes else replace(instance, notes=notes)


def _is_under(path: KeyPath, pattern: KeyPath) -> bool:
    return len(path) >= len(pattern) and all(
        wanted in ("*", part) for wanted, part in zip(pattern, path, strict=False)
    )


def rows_key(path: KeyPath) -> str | None:
    """The dotted key of the people's rows within which `path` lies, if it does."""
    return next((".".join(path[: len(pattern)]) for pattern in _ROWS if _is_under(path, pattern)), None)


def without_people(value: Any, path: KeyPath = ()) -> Any:
    """The JSON data that stands at `path` in an instance, with a mark in place of personal data."""
    picks_people = _is_under(path, _CONDITION) and (isinstance(value, list) or path[-1].isdecimal())
    if value is not None and (rows_key(path) or picks_people):
        return PEOPLE_LEFT_OUT
    if isinstance(value, Mapping):
        return {name: without_people(part, (*path, name)) for name, part in value.items()}
    return value


def is_personal_solution(solution: Any, spec: Mapping[str, Any]) -> bool:
    """Blocks list papers and owners. Advice to a population of rows may give each person's attributes."""
    populations = (parts_of(group).get("population", {}) for group in parts_of(spec.get("groups")).values())
    has_rows = any("points" in keys or ("file" in keys and "cdf" not in keys) for keys in populations)
    return "ownership" in spec or (has_rows and _has_advice(solution))


def _has_advice(solution: Any) -> bool:
    return any(
        (key in ("recommendation", "types", "bands") and isinstance(part, list) and part) or _has_advice(part)
        for key, part in parts_of(solution).items()
    )
