"""True quality and likelihoods: stated, or fitted to the outcomes in the groups' rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from milp_mech.core.errors import InputError, prefixed
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.discretize import isotonic_curve, logistic, logistic_curve, probit, step
from milp_mech.subsidy.discretize.curves import fit_linear, fit_logistic
from milp_mech.subsidy.discretize.exact import point_moments
from milp_mech.subsidy.reading.attributes import is_fit
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.populations import Finite, Members, project
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.schemas import CurveFitSpec, FitSpec, GroupSpec, SigmoidSpec, StepSpec
from milp_mech.subsidy.reading.tabulated import read_curve
from milp_mech.subsidy.reading.values import vector
from milp_mech.tables.header import loose
from milp_mech.tables.labels import name_doubts

POSITIVE = "quality.positive"


@dataclass(frozen=True, eq=False)
class Quality:
    theta: Floats
    intercept: float = 0.0  # of a fit: the chance of a positive is logistic(theta.x + intercept)
    fit: FitSpec | None = None

    def premise(self, classifies: bool) -> str:
        """What a fit takes to be good, and how to change that."""
        assert self.fit is not None
        if not classifies:
            return f"The fit takes a higher {self.fit.fit} as better. If lower is better, negate that column"
        event, remedy = _good_outcome(self.fit.fit, self.fit.positive, POSITIVE)
        return f"The fit takes {event} as the good outcome. If that is the bad one, {remedy}"


def _good_outcome(column: str, positive: object, key: str) -> tuple[str, str]:
    """The words for the outcome that counts as good, and for how to name another."""
    if positive is None:
        return f"{column} = 1", f"name the good one with {key}, such as 0"
    return f"{column} = {positive}", f"name the good one with {key}"


def read_quality(
    people: Sequence[Members | None], attributes: Sequence[str], context: Context
) -> Quality | None:
    if not is_fit(context.spec.quality):
        stated = context.with_score(context.spec.quality, attributes)
        theta = context.attempt(vector, stated, "quality", attributes, "attribute", 0)
        return None if theta is None else Quality(theta)
    spec = context.section(FitSpec, context.spec.quality, "quality")
    if not people or None in people:
        return None
    return context.attempt(_fit_quality, spec, people, attributes, context, key="quality.fit")


def _fit_quality(spec: FitSpec, people: Sequence[Members], names: Sequence[str], context: Context) -> Quality:
    """One fit to the rows of all groups: logistic in classification, and least squares in regression."""
    column, positive = spec.fit, spec.positive
    if positive is not None and not context.classifies:
        raise InputError(f"regression has no labels; remove {POSITIVE}")
    groups, selections = zip(*map(_with_rows, people), strict=True)
    # A column of scores is made from the other attributes, and stands in only where there are none.
    left_out = int(context.score_column is not None and len(names) > 1)
    names, once = names[: len(names) - left_out], _first_sightings(selections)
    points = np.vstack([group.points for group in groups])[once, : len(names)]
    weights = np.concatenate([group.weights for group in groups])[once]
    if context.classifies:
        labels = np.concatenate([rows.labels(column, positive, POSITIVE) for rows in selections])[once]
        theta, intercept = fit_logistic(points, labels, weights, names)
        event = column if positive is None else f"{column} = {positive}"
        meaning = f"The log-odds of {event} are quality {intercept:+.4g}."
        context.notes += name_doubts(column, positive, POSITIVE)
    else:
        outcomes = np.concatenate([rows.numbers(column) for rows in selections])[once]
        theta, intercept = fit_linear(points, outcomes, weights, names)
        noise = np.average((outcomes - points @ theta - intercept) ** 2, weights=weights)
        meaning = f"{column} is quality {intercept:+.4g}, with a residual variance of {noise:.4g}."
    terms = " ".join(f"{value:+.4g} {name}" for value, name in zip(theta, names, strict=True))
    context.notes.append(f"Quality, fitted to {len(points):,} rows, is {terms.removeprefix('+')}. {meaning}")
    return Quality(np.r_[theta, np.zeros(left_out)], intercept, spec)


def _first_sightings(selections: Sequence[Selection]) -> Flags:
    """Groups that the score is yet to part still share rows, each of which counts once."""
    seen = {rows.table: np.zeros(len(rows.table), bool) for rows in selections}
    first = []
    for rows in selections:
        first.append(~seen[rows.table][rows.chosen])
        seen[rows.table] |= rows.chosen
    return np.concatenate(first)


def read_likelihood(
    group: GroupSpec, key: str, context: Context, people: Members | None, quality: Quality | None
) -> Curve | None:
    """None in regression, and where the curve rests on a population or a quality that has problems."""
    data = group.likelihood
    if data is None:
        if context.classifies and not is_fit(context.spec.quality):
            raise InputError(f"{key}: is required in classification")
        if not context.classifies or quality is None:
            return None
        return logistic(-quality.intercept, 1.0, tolerance=context.tolerance)
    if not context.classifies:
        raise InputError(f"{key}: regression has no labels, and so no likelihood; remove it")
    if not isinstance(data, Mapping):
        raise InputError(f"{key}: should be a table, such as {{ x = [0, 1], y = [0.1, 0.9] }}")
    if "curve" in data:
        return _formula(data, key, context.tolerance)
    if "fit" in data:
        spec = parse_shallow(CurveFitSpec, data, key)
        with prefixed(f"{key}.fit"):
            return None if people is None else _fit_curve(spec, key, context, people, quality)
    if not data.keys() & {"x", "y", "file"}:
        raise InputError(f"{key}: needs x and y, or curve, or fit")
    return read_curve(data, key, context)


def _formula(data: Mapping[str, object], key: str, tolerance: float) -> Curve:
    if isinstance(data["curve"], str) and data["curve"] == "step":
        jump = parse_shallow(StepSpec, data, key)
        return step(jump.at, jump.low, jump.high)
    spec = parse_shallow(SigmoidSpec, data, key)
    shape = logistic if spec.curve == "logistic" else probit
    return shape(spec.midpoint, spec.slope, spec.low, spec.high, tolerance)


def _fit_curve(
    spec: CurveFitSpec, key: str, context: Context, people: Members, quality: Quality | None
) -> Curve | None:
    group, rows = _with_rows(people)
    stated_at = f"{key}.positive"
    positive, named = spec.positive, stated_at
    if quality is None:
        if positive is not None or not context.fits_quality:  # or else its labels may be those of quality
            rows.labels(spec.fit, positive, named)
        return None
    if quality.fit is not None and loose(quality.fit.fit) == loose(spec.fit):
        positive, named = quality.fit.positive, POSITIVE
    outcomes = rows.labels(spec.fit, positive, named)
    restated = spec.positive is not None and spec.positive is not positive
    if restated and (rows.labels(spec.fit, spec.positive, stated_at) != outcomes).any():
        raise InputError(f"{stated_at} and {POSITIVE} differ on the good outcome; give both the same value")
    qualities = project(group.points, quality.theta)
    if _falls(qualities, outcomes, group.weights):
        event, remedy = _good_outcome(spec.fit, positive, named)
        context.doubt(
            f"{key}: the chance of {event} falls as quality rises, yet it counts as the good outcome. "
            f"If it is the bad outcome, {remedy}. Otherwise check the signs of quality."
        )
    elif named != POSITIVE:
        context.notes += name_doubts(spec.fit, positive, named)
    if spec.method == "isotonic":
        return isotonic_curve(qualities, outcomes, group.weights)
    return logistic_curve(qualities, outcomes, group.weights, context.tolerance)


def _falls(qualities: Floats, outcomes: Floats, weights: Floats) -> bool:
    """The slope of a logistic fit has the sign of this covariance. An isotonic fit would just be level."""
    covariance = point_moments(np.column_stack([qualities, outcomes]), weights)[1]
    return bool(covariance[0, 1] < -TIE * np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _with_rows(people: Members) -> tuple[Finite, Selection]:
    if not isinstance(people, Finite) or people.rows is None:
        raise InputError("needs a population of rows, such as { file = ..., attributes = [...] }")
    return people, people.rows
