"""CDFs and likelihoods given as knots, inline or in two columns of a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.errors import InputError
from milp_mech.schema import Problems
from milp_mech.subsidy.piecewise import Curve, Floats
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context, strictly
from milp_mech.subsidy.reading.values import array

_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Knots:
    x: Floats
    y: Floats
    place: Callable[[int], str]  # of a value of y


def read_cdf(data: Mapping[str, Any], key: str, context: Context) -> tuple[Floats, Floats]:
    if "file" in data:
        spec = strictly(schemas.FileCdf, data, key)
        knots = _from_table(spec, key, context, {"x": spec.x_scale, "cdf": 1.0})
    else:
        inline = strictly(schemas.InlineCdf, data, key)
        knots = _inline(inline, key, {"x": inline.x_scale, "cdf": 1.0})
    x, cdf = knots.x, knots.y
    if cdf.min() < 0:
        raise InputError(f"{knots.place(int(cdf.argmin()))}: a CDF cannot be negative, but is {cdf.min():g}")
    if (falls := np.maximum.accumulate(cdf) - cdf > _ROUNDING * cdf.max()).any():
        at = int(falls.argmax())
        raise InputError(
            f"{knots.place(at)}: the CDF falls from {cdf[at - 1]:.10g} to {cdf[at]:.10g} at x = {x[at]:g}; "
            "it should give the share at or below each x"
        )
    if cdf[-1] == 0:
        raise InputError(f"{key}.cdf: is 0 everywhere, so the group holds nobody")
    return x, np.maximum.accumulate(cdf)


def read_curve(data: Mapping[str, Any], key: str, context: Context) -> Curve:
    spec: schemas.FileCurve | schemas.InlineCurve
    if "file" in data:
        spec = strictly(schemas.FileCurve, data, key)
        knots = _from_table(spec, key, context, {"x": spec.x_scale, "y": spec.y_scale})
    else:
        spec = strictly(schemas.InlineCurve, data, key)
        knots = _inline(spec, key, {"x": spec.x_scale, "y": spec.y_scale})
    if (outside := np.abs(knots.y - 0.5) > 0.5 + _ROUNDING).any():
        at = int(outside.argmax())
        percent = spec.y_scale == 1 and knots.y.min() >= 0 and knots.y.max() <= 100
        hint = "for percentages, set y_scale = 0.01" if percent else "check the values and y_scale"
        raise InputError(f"{knots.place(at)}: {knots.y[at]:g} is not a probability in [0, 1]; {hint}")
    if spec.y_scale == 0.01 and 0 < knots.y.max() <= 0.01:
        context.notes.append(f"{key}: y_scale = 0.01 leaves no value above 1%; are they fractions already?")
    y = np.clip(knots.y, 0, 1)
    return Curve(knots.x, 1 - y if spec.complement else y)


def _inline(spec: Any, key: str, scales: Mapping[str, float]) -> _Knots:
    problems, values = Problems(), []
    for name, scale in scales.items():
        with problems.under():
            values.append(array(getattr(spec, name), f"{key}.{name}") * scale)
    problems.raise_any()
    (x, y), height = values, list(scales)[1]
    if len(x) != len(y):
        raise InputError(f"{key}.{height}: has length {len(y)}, but x has length {len(x)}")
    if (falls := np.diff(x) < 0).any():
        at = int(falls.argmax()) + 1
        raise InputError(
            f"{key}.x.{at}: falls from {x[at - 1]:g} to {x[at]:g}; list the knots in rising order"
        )
    return _Knots(x, y, lambda index: f"{key}.{height}.{index}")


def _from_table(spec: Any, key: str, context: Context, scales: Mapping[str, float]) -> _Knots:
    table = context.table(spec, key, [getattr(spec, name) for name in scales])
    problems, values = Problems(), []
    for name, scale in scales.items():
        with problems.under(f"{key}.{name}"):
            values.append(table.numbers(getattr(spec, name), scale=scale))
    problems.raise_any()
    (x, y), height = values, list(scales)[1]
    array(x, f"{key}.x")
    order = np.lexsort((y, x)) if height == "cdf" else _curve_order(x)
    steps = (np.diff(x[order]) == 0) & (np.diff(y[order]) != 0)
    if height == "y" and steps.any() and (np.abs(np.diff(order)) != 1).any():
        first, second = order[steps.argmax() :][:2]
        raise InputError(
            f"{key}.x: {table.place(second)}: {spec.x} repeats row {table.row_numbers[first]} with another "
            f"{spec.y}; sort the rows by {spec.x}, so that the step has a direction"
        )
    return _Knots(x[order], y[order], lambda index: f"{key}.{height}: {table.place(order[index])}")


def _curve_order(x: Floats) -> np.ndarray:
    """Rising order. A table that runs downwards is read from its end, which keeps its steps."""
    downwards = (np.diff(x) <= 0).all() and x[0] > x[-1]
    return np.arange(len(x))[::-1] if downwards else np.argsort(x, kind="stable")
