"""The keys that a sweep varies, and their values."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import islice, product
from typing import Any

from milp_mech.core.errors import InputError, Problems
from milp_mech.core.provenance import as_toml
from milp_mech.core.schema import plain
from milp_mech.core.source import parse_value
from milp_mech.studies.runner import MAX_POINTS

Grid = dict[str, list[Any]]
Label = str | float
_LIMIT = f"the limit is {MAX_POINTS:,} points"


def read_grid(vary: Mapping[str, object]) -> Grid:
    if not isinstance(vary, Mapping) or len(vary) not in (1, 2):
        raise InputError("vary: give one or two keys with their values, such as rule.threshold=0.2:0.8:13")
    problems, grid = Problems(), {}
    for key, given in vary.items():
        with problems.under(f"vary: {key}"):
            if not isinstance(key, str) or "" in key.split("."):
                raise InputError("should be a dotted key, such as rule.threshold")
            grid[key] = _values(given)
    problems.raise_any()
    if (size := math.prod(map(len, grid.values()))) > MAX_POINTS:
        raise InputError(f"vary: the keys make {size:,} points; {_LIMIT}")
    return grid


def _values(given: object) -> list[Any]:
    if isinstance(given, str):
        given = _typed(given)
    if isinstance(given, Mapping | set) or not isinstance(given, Iterable):
        raise InputError(f"should be a list of values or START:STOP:COUNT, not {given!r:.60}")
    values = [plain(value) for value in islice(given, MAX_POINTS + 1)]
    if not values or len(values) > MAX_POINTS:
        raise InputError(f"has too many values; {_LIMIT}" if values else "has no values")
    seen = set()
    for value in values:
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{value} is not a finite number")
        if (shown := label(value)) in seen:
            raise InputError(f"has the value {shown} twice")
        seen.add(shown)
    return values


def _typed(text: str) -> list[Any]:
    """START:STOP:COUNT, or values with commas between them."""
    ends = [parse_value(part.strip()) for part in text.split(":")]
    if len(ends) > 1 and isinstance(ends[0], int | float):
        return _range(ends, text)
    values = parse_value(f"[{text}]")
    if isinstance(values, str):
        return [parse_value(part.strip()) for part in text.split(",")]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _range(parts: list[Any], text: str) -> list[float]:
    numbers = all(type(part) is int or (type(part) is float and math.isfinite(part)) for part in parts)
    if len(parts) != 3 or not numbers or not isinstance(parts[2], int) or parts[2] < 2:
        raise InputError(f"{text!r} should be START:STOP:COUNT, where COUNT is a whole number of at least 2")
    if parts[2] > MAX_POINTS:
        raise InputError(f"has {parts[2]:,} values; {_LIMIT}")
    # Exact steps, so that 0.1:0.5:5 holds the 0.3 that one would type.
    start, stop = Fraction(str(parts[0])), Fraction(str(parts[1]))
    values = [start + (stop - start) * Fraction(step, parts[2] - 1) for step in range(parts[2])]
    whole = all(isinstance(part, int) for part in parts) and all(v.denominator == 1 for v in values)
    return [int(value) if whole else float(value) for value in values]


def label(value: object) -> Label:
    """A value as one cell of a table."""
    return value if isinstance(value, str | int | float) else as_toml(value)


def combinations(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
