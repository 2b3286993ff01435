"""True quality and likelihoods: stated, or fitted to the outcomes in the groups' rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.text import Doubt
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.discretize import isotonic_curve, logistic, logistic_curve, probit, step
from milp_mech.subsidy.discretize.exact import point_moments
from milp_mech.subsidy.discretize.fitting import fit_linear, fit_logistic
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context, strictly, under
from milp_mech.subsidy.reading.populations import Finite, People, project
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.tabulated import read_curve
from milp_mech.tables.header import loose
from milp_mech.tables.labels import name_doubts

POSITIVE = "quality.positive"


@dataclass(frozen=True, eq=False)
class Quality:
    theta: Floats
    intercept: float | None = None  # of a fit: the chance of a positive is logistic(theta.x + intercept)
    fit: schemas.Fit | None = None

    def premise(self, classifies: bool) -> str:
        """What a fit takes to be good, and how to change that."""
        assert self.fit is not None
        column, positive = self.fit.fit, self.fit.positive
        if not classifies:
            return f"The fit takes a higher {column} as better. If lower is better, negate that column"
        return (
            f"The fit takes {column} = {1 if positive is None else positive} as the good outcome. If that is "
            f"the bad one, name the good one with {POSITIVE}{', such as 0' * (positive is None)}"
        )


def fit_quality(
    spec: schemas.Fit, people: Sequence[People], attributes: Sequence[str], classifies: bool, context: Context
) -> Quality:
    """One fit to the rows of all groups: logistic in classification, and least squares in regression."""
    column, positive = spec.fit, spec.positive
    if positive is not None and not classifies:
        raise InputError(f"regression has no labels; remove {POSITIVE}")
    groups, selections = zip(*map(_with_rows, people), strict=True)
    outcomes = np.concatenate(
        [
            rows.labels(column, positive, POSITIVE) if classifies else rows.numbers(column)
            for rows in selections
        ]
    )
    points, weights = np.vstack([g.points for g in groups]), np.concatenate([g.weights for g in groups])
    theta, intercept = (fit_logistic if classifies else fit_linear)(points, outcomes, weights, attributes)
    terms = " ".join(f"{value:+.4g} {name}" for value, name in zip(theta, attributes, strict=True))
    if classifies:
        event = column if positive is None else f"{column} = {positive}"
        meaning = f"The log-odds of {event} are quality {intercept:+.4g}."
        context.notes += name_doubts(column, positive, POSITIVE)
    else:
        noise = np.average((outcomes - points @ theta - intercept) ** 2, weights=weights)
        meaning = f"{column} is quality {intercept:+.4g}, with a residual variance of {noise:.4g}."
    context.notes.append(f"Quality, fitted to {len(points):,} rows, is {terms.removeprefix('+')}. {meaning}")
    return Quality(theta, intercept, spec)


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
        return None if people is None else _fitted(spec, key, context, people, quality, tolerance)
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
    spec: schemas.CurveFit,
    key: str,
    context: Context,
    people: People,
    quality: Quality | None,
    tolerance: float,
) -> Curve | None:
    group, rows = _with_rows(people)
    positive, named = spec.positive, f"{key}.positive"
    if quality is None:
        if positive is not None or not context.fits_quality:  # or else its labels may be those of quality
            rows.labels(spec.fit, positive, named)
        return None
    if quality.fit is not None and loose(quality.fit.fit) == loose(spec.fit):
        positive, named = quality.fit.positive, POSITIVE
    outcomes = rows.labels(spec.fit, positive, named)
    if (
        spec.positive not in (None, positive)
        and (rows.labels(spec.fit, spec.positive, f"{key}.positive") != outcomes).any()
    ):
        raise InputError(
            f"{key}.positive and {POSITIVE} differ on the good outcome; give both the same value"
        )
    qualities = project(group.points, quality.theta)
    if _falls(qualities, outcomes, group.weights):
        context.notes.append(
            Doubt(
                f"{key}: the chance of {spec.fit} = {1 if positive is None else positive} falls as quality "
                "rises, yet it counts as the good outcome. If it is the bad outcome, name the good one with "
                f"{named}{', such as 0' * (positive is None)}. Otherwise check the signs of quality."
            )
        )
    elif named != POSITIVE:
        context.notes += name_doubts(spec.fit, positive, named)
    if spec.method == "isotonic":
        return isotonic_curve(qualities, outcomes, group.weights)
    return logistic_curve(qualities, outcomes, group.weights, tolerance)


def _falls(qualities: Floats, outcomes: Floats, weights: Floats) -> bool:
    """The slope of a logistic fit has the sign of this covariance. An isotonic fit would just be level."""
    covariance = point_moments(np.column_stack([qualities, outcomes]), weights)[1]
    return bool(covariance[0, 1] < -1e-9 * np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _with_rows(people: People) -> tuple[Finite, Selection]:
    if not isinstance(people, Finite) or people.rows is None:
        raise InputError("needs a population of rows, such as { file = ..., attributes = [...] }")
    return people, people.rows
