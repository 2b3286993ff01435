"""CDFs and likelihoods given as knots, inline or in two columns of a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from milp_mech.core.errors import InputError, prefixed
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.schemas import CdfSpec, CurveSpec, FileCdfSpec, FileCurveSpec
from milp_mech.subsidy.reading.values import array
from milp_mech.tables.codes import coded_rows, left_out


@dataclass(frozen=True)
class _StatedKnots:
    x: Floats | None  # None if it has problems, which leaves y to be checked
    y: Floats
    place: Callable[[int], str]  # of a value of y


def read_cdf(data: Mapping[str, object], key: str, context: Context) -> tuple[Floats, Floats] | None:
    spec = context.section(FileCdfSpec if "file" in data else CdfSpec, data, key)
    knots = _read(spec, key, context, "cdf", 1.0)
    if knots is None:
        return None
    cdf = knots.y
    if cdf.min() < 0:
        raise InputError(f"{knots.place(int(cdf.argmin()))}: a CDF cannot be negative, but is {cdf.min():g}")
    if (falls := np.maximum.accumulate(cdf) - cdf > ROUNDING * cdf.max()).any():
        at = int(falls.argmax())
        raise InputError(
            f"{knots.place(at)}: the CDF falls from {cdf[at - 1]:.10g} to {cdf[at]:.10g}; "
            "it should give the share at or below each x"
        )
    if cdf[-1] == 0:
        raise InputError(f"{key}.cdf: is 0 everywhere, so the group holds nobody")
    return None if knots.x is None else (knots.x, np.maximum.accumulate(cdf))


def read_curve(data: Mapping[str, object], key: str, context: Context) -> Curve | None:
    spec = context.section(FileCurveSpec if "file" in data else CurveSpec, data, key)
    knots = _read(spec, key, context, "y", spec.y_scale or 1.0)
    if knots is None or spec.y_scale is None:
        return None
    if (outside := np.abs(knots.y - 0.5) > 0.5 + ROUNDING).any():
        at = int(outside.argmax())
        percent = spec.y_scale == 1 and knots.y.min() >= 0 and knots.y.max() <= 100
        hint = "for percentages, set y_scale = 0.01" if percent else "check the values and y_scale"
        raise InputError(f"{knots.place(at)}: {knots.y[at]:g} is not a probability in [0, 1]; {hint}")
    if spec.y_scale == 0.01 and 0 < knots.y.max() <= 0.01:
        context.notes.append(f"{key}: y_scale = 0.01 leaves no value above 1%; are they fractions already?")
    y = np.clip(knots.y, 0, 1)
    if knots.x is None or spec.complement is None:
        return None
    if "file" in data and data.get("complement") is None and y[0] == y.max() > y[-1]:
        context.doubt(
            f"{key}: {spec.y} is highest at the lowest quality, yet counts as the chance of the good "
            "outcome. If it is a rate of the bad one, set complement = true, and otherwise false."
        )
    return Curve(knots.x, 1 - y if spec.complement else y)


def _read(
    spec: CdfSpec | CurveSpec, key: str, context: Context, height: str, scale: float
) -> _StatedKnots | None:
    """`height` is the key that holds the second coordinate: cdf or y."""
    if isinstance(spec, FileCdfSpec | FileCurveSpec):
        return _from_table(spec, key, context, height, scale)
    x = context.attempt(_rising, spec.x, f"{key}.x")
    y = context.attempt(array, getattr(spec, height), f"{key}.{height}")
    if y is None:
        return None
    if x is not None and len(x) != len(y):
        context.problems.add(f"{key}.{height}", f"has length {len(y)}, but x has length {len(x)}")
        x = None
    x = None if x is None else x * (spec.x_scale or 1)
    return _StatedKnots(x, y * scale, lambda index: f"{key}.{height}.{index}")


def _rising(values: object, key: str) -> Floats:
    x = array(values, key)
    if (falls := np.diff(x) < 0).any():
        at = int(falls.argmax()) + 1
        raise InputError(f"{key}.{at}: falls from {x[at - 1]:g} to {x[at]:g}; list the knots in rising order")
    return x


def _from_table(
    spec: FileCdfSpec | FileCurveSpec, key: str, context: Context, height: str, scale: float
) -> _StatedKnots | None:
    columns = [spec.x, getattr(spec, height)]
    if spec.file is None or None in columns:
        return None
    table = context.table(spec, key, columns)
    with prefixed(f"{key}.missing"):
        kept = ~coded_rows(table, spec.missing, columns)
    context.notes += left_out(table, ~kept)

    def read(column: str, scale: float) -> Floats:
        return array(table.numbers(column, scale=scale, rows=kept, peers=columns)[kept], column)

    x = context.attempt(read, columns[0], spec.x_scale or 1, key=f"{key}.x")
    y = context.attempt(read, columns[1], scale, key=f"{key}.{height}")
    if x is None or y is None:
        return None
    order = np.lexsort((y, x)) if height == "cdf" else _curve_order(x)
    rows = np.flatnonzero(kept)[order]
    steps = (np.diff(x[order]) == 0) & (np.diff(y[order]) != 0)
    if height == "y" and steps.any() and (np.abs(np.diff(order)) != 1).any():
        first, second = rows[steps.argmax() :][:2]
        raise InputError(
            f"{key}.x: {table.place(second)}: {spec.x} repeats row {table.row_numbers[first]} with another "
            f"{columns[1]}; sort the rows by {spec.x}, so that the step has a direction"
        )
    return _StatedKnots(x[order], y[order], lambda index: f"{key}.{height}: {table.place(rows[index])}")


def _curve_order(x: Floats) -> Indices:
    """Rising order. A table that runs downwards is read from its end, which keeps its steps."""
    downwards = (np.diff(x) <= 0).all() and x[0] > x[-1]
    return np.arange(len(x))[::-1] if downwards else np.argsort(x, kind="stable")
