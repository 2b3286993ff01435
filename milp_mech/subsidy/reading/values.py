"""Numbers, arrays and vectors, from a file or from numpy and pandas."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import is_pandas
from milp_mech.core.types import Floats
from milp_mech.subsidy.reading.schemas import LARGEST
from milp_mech.tables import MAX_ROWS

_SHAPES = ("a number", "a list of numbers", "a list of equally long lists of numbers")


def by_name(value: object) -> Mapping[str, Any] | None:
    """The value as a table of names, if it is one. A Series with text labels counts."""
    if is_pandas(value, "Series") and all(isinstance(label, str) for label in value.index):
        return value.to_dict() if value.index.is_unique else None
    return value if isinstance(value, Mapping) else None


def part(data: object, name: str) -> Any:
    """What a table that is yet to be checked gives for `name`."""
    return data.get(name) if isinstance(data, Mapping) else None


def array(value: object, key: str, dimensions: Sequence[int] = (1,)) -> Floats:
    """A copy as finite floats. Text, `true` and NaN are refused, with their place."""
    if isinstance(value, Sequence | np.ndarray) and np.iterable(value) and len(value) > MAX_ROWS:
        raise InputError(f"{key}: has {len(value):,} entries; the limit is {MAX_ROWS:,}")
    try:
        raw = np.asanyarray(value) if hasattr(value, "__array__") else np.array(value, dtype=object)
        if raw.ndim in dimensions:
            return _floats(raw, key)
    except OverflowError:
        raise InputError(f"{key}: should be at most {LARGEST:g} in size") from None
    except ValueError as error:
        if isinstance(error, InputError):
            raise
    raise InputError(f"{key}: should be {_SHAPES[max(dimensions)]}, not {_brief(value)}")


def number(value: object, key: str) -> float:
    return float(array(value, key, [0]))


def vector(
    value: object,
    key: str,
    names: Sequence[str],
    kind: str,
    default: float | None = None,
    *,
    positive: bool = False,
) -> Floats:
    """One number for each name: a list in order, or a table whose absent names take `default`."""
    if (table := by_name(value)) is None:
        ordered = np.atleast_1d(array(value, key, [0, 1]))
        if len(ordered) != len(names):
            needs = f"needs one number for each {kind}: {listed(names)}"
            raise InputError(f"{key}: has length {len(ordered)}, but {needs}")
        table = dict(zip(names, ordered, strict=True))
    problems, values = Problems(), np.zeros(len(names))
    for name in table:
        if name not in names:
            problems.add(f"{key}.{name}", f"unknown {kind}{suggestion(str(name), list(names))}")
    for index, name in enumerate(names):
        with problems.under():
            if name not in table and default is None:
                raise InputError(f"{key}.{name}: is required")
            values[index] = number(table.get(name, default), f"{key}.{name}")
            if positive and values[index] < 1 / LARGEST:
                least = "greater than 0" if values[index] <= 0 else f"at least {1 / LARGEST:g}"
                raise InputError(f"{key}.{name}: should be {least}, not {values[index]:g}")
    problems.raise_any()
    return values


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f", ... ({len(names)} in all)" if len(names) > 10 else "")


def _floats(raw: np.ndarray, key: str) -> Floats:
    if not raw.size:
        raise InputError(f"{key}: is empty")
    if raw.dtype.kind not in "iuf":
        raw = raw.astype(object)
        wrong = {kind for kind in set(map(type, raw.flat)) if kind is bool or not issubclass(kind, Real)}
        if wrong:
            first = next(index for index, item in enumerate(raw.flat) if type(item) in wrong)
            item = raw.flat[first]
            ragged = "; every row needs the same length" if isinstance(item, list | tuple) else ""
            raise InputError(f"{_entry(key, raw, first)}: should be a number, not {_brief(item)}{ragged}")
    values = np.array(np.ma.filled(raw.astype(float), np.nan))
    if (bad := ~(np.abs(values) <= LARGEST)).any():
        first = int(bad.argmax())
        item = values.flat[first]
        limit = f" of at most {LARGEST:g} in size" if np.isfinite(item) else ""
        raise InputError(f"{_entry(key, raw, first)}: should be a finite number{limit}, not {item}")
    return values


def _entry(key: str, values: np.ndarray, index: int) -> str:
    return ".".join([key, *map(str, np.unravel_index(index, values.shape))])


def _brief(value: object) -> str:
    return f"an array of shape {shape}" if (shape := getattr(value, "shape", ())) else f"{value!r:.60}"
