"""True quality and likelihoods: stated, or fitted to the outcomes in the groups' rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.errors import InputError
from milp_mech.subsidy.discretize import isotonic_curve, logistic, logistic_curve, probit, step
from milp_mech.subsidy.discretize.fitting import fit_linear, fit_logistic
from milp_mech.subsidy.piecewise import Curve, Floats
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context, strictly, under
from milp_mech.subsidy.reading.populations import Finite, People, project
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.tabulated import read_curve


@dataclass(frozen=True, eq=False)
class Quality:
    theta: Floats
    intercept: float | None = (
        None  # of a fit, where the chance of a positive is logistic(theta.x + intercept)
    )


def fit_quality(
    column: str, people: Sequence[People], attributes: Sequence[str], classifies: bool, context: Context
) -> Quality:
    """One fit to the rows of all groups: logistic in classification, and least squares in regression."""
    groups, selections = zip(*map(_with_rows, people), strict=True)
    outcomes = np.concatenate(
        [rows.labels(column) if classifies else rows.numbers(column) for rows in selections]
    )
    points, weights = np.vstack([g.points for g in groups]), np.concatenate([g.weights for g in groups])
    theta, intercept = (fit_logistic if classifies else fit_linear)(points, outcomes, weights, attributes)
    terms = " ".join(f"{value:+.4g} {name}" for value, name in zip(theta, attributes, strict=True))
    if classifies:
        meaning = f"The log-odds of {column} are quality {intercept:+.4g}."
    else:
        noise = np.average((outcomes - points @ theta - intercept) ** 2, weights=weights)
        meaning = f"{column} is quality {intercept:+.4g}, with a residual variance of {noise:.4g}."
    context.notes.append(f"Quality, fitted to {len(points):,} rows, is {terms.removeprefix('+')}. {meaning}")
    return Quality(theta, intercept)


def read_likelihood(
    data: Any, key: str, context: Context, people: People | None, quality: Quality | None, tolerance: float
) -> Curve | None:
    """The curve, or None if it is to be fitted to a population or a quality that has problems."""
    if not isinstance(data, Mapping):
        raise InputError(f"{key}: should be a table, such as {{ x = [0, 1], y = [0.1, 0.9] }}")
    if "curve" in data:
        return _formula(data, key, tolerance)
    if "fit" not in data:
        if not data.keys() & {"x", "y", "file"}:
            raise InputError(f"{key}: needs x and y, or curve, or fit")
        return read_curve(data, key, context)
    spec = strictly(schemas.CurveFit, data, key)
    try:
        return None if people is None else _fitted(spec, people, quality, tolerance)
    except InputError as error:
        raise under(f"{key}.fit", error) from None


def _formula(data: Mapping[str, Any], key: str, tolerance: float) -> Curve:
    if isinstance(data["curve"], str) and data["curve"] == "step":
        jump = strictly(schemas.Step, data, key)
        return step(jump.at, jump.low, jump.high)
    spec = strictly(schemas.Sigmoid, data, key)
    shape = logistic if spec.curve == "logistic" else probit
    return shape(spec.midpoint, spec.slope, spec.low, spec.high, tolerance)


def _fitted(
    spec: schemas.CurveFit, people: People, quality: Quality | None, tolerance: float
) -> Curve | None:
    group, rows = _with_rows(people)
    outcomes = rows.labels(spec.fit)
    if quality is None:
        return None
    qualities = project(group.points, quality.theta)
    if spec.method == "isotonic":
        return isotonic_curve(qualities, outcomes, group.weights)
    return logistic_curve(qualities, outcomes, group.weights, tolerance)


def _with_rows(people: People) -> tuple[Finite, Selection]:
    if not isinstance(people, Finite) or people.rows is None:
        raise InputError("needs a population of rows, such as { file = ..., attributes = [...] }")
    return people, people.rows
