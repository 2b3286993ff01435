"""Estimates of theta and P, with standard errors that do not assume equal variances."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.core.text import Block, Table
from milp_mech.subsidy.analysis.learning.observations import Observations, read_observations
from milp_mech.subsidy.analysis.reports import Report, draw_bars, load_subsidy
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.piecewise import Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Estimate(NamedTuple):
    value: Floats
    error: Floats  # standard

    def by_name(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        triples = zip(names, self.value.tolist(), self.error.tolist(), strict=True)
        return {name: {"estimate": value, "standard_error": error} for name, value, error in triples}


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Report):
    command = "learn estimate"
    quality: Estimate
    effects: Mapping[str, Estimate]  # of one unit on each attribute
    outcome_effects: Mapping[str, Estimate]  # of one unit on the outcome, which is 0 for gaming
    unknown: Mapping[str, str]  # why an action has no estimate

    def draw(self, figure: Figure) -> None:
        draw_bars(figure, self.rows(), ("parameter", "on"), "estimate", "standard_error")

    def overrides(self) -> dict[str, list[float]]:
        """The estimates as keys for `load`."""
        effects = {f"actions.{name}.effect": own.value.tolist() for name, own in self.effects.items()}
        return {"quality": self.quality.value.tolist(), **effects}

    def details(self) -> dict[str, Any]:
        names = self.instance.attributes
        return {
            "quality": self.quality.by_name(names),
            "effects": {action: own.by_name(names) for action, own in self.effects.items()},
            "outcome_effects": {
                name: own.by_name([name])[name] for name, own in self.outcome_effects.items()
            },
            "unknown": dict(self.unknown),
        }

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"parameter": parameter, "on": name, **figures}
            for parameter, names, own in self._parts()
            for name, figures in own.by_name(names).items()
        ]

    def _parts(self) -> Iterator[tuple[str, Sequence[str], Estimate]]:
        yield "quality", self.instance.attributes, self.quality
        for action, own in self.effects.items():
            yield f"effect of {action}", self.instance.attributes, own
            yield f"effect of {action}", ["outcome"], self.outcome_effects[action]

    def blocks(self) -> list[Block]:
        table = Table(["parameter", "on", "estimate", "standard error"], [[*r.values()] for r in self.rows()])
        remarks = ["Effects are for one unit. A gaming action has no effect on the outcome."]
        remarks += [f"{action} has no estimate: {reason}." for action, reason in self.unknown.items()]
        return [table, "\n".join(remarks)]


def estimate_effects(instance: Loadable, observations: str | Path | DataFrame) -> Estimates:
    """Estimate theta from round 0, and each action's effect from the rounds that discount it."""
    loaded = load_subsidy(instance, "learning")
    read = (Path(observations),) if isinstance(observations, str | Path) else ()
    return estimate(replace(loaded, tables=(*loaded.tables, *read)), read_observations(loaded, observations))


def estimate(instance: SubsidyInstance, seen: Observations) -> Estimates:
    quality = _quality(instance, seen.take(seen.action < 0))
    effects, outcomes, unknown = {}, {}, {}
    for j, name in enumerate(instance.action_names):
        if not (seen.action == j).any():
            unknown[name] = "no round discounts it"
        elif not seen.units[seen.action == j].any():
            unknown[name] = "nobody bought it, so it needs a deeper discount or another rule"
        else:
            value, error = _shift_by_unit(instance, seen, j)
            effects[name], outcomes[name] = Estimate(value[:-1], error[:-1]), Estimate(value[-1:], error[-1:])
    return Estimates(instance, quality, effects, outcomes, unknown)


def _shift_by_unit(instance: SubsidyInstance, seen: Observations, j: int) -> Estimate:
    """The rise in features and outcome since round 0, over the units bought: a ratio of sums, by group."""
    values, strata = np.column_stack([seen.features, seen.outcome]), []
    for g in np.unique(seen.group[seen.action == j]):
        now, before = ((seen.group == g) & (seen.action == action) for action in (j, -1))
        if min(now.sum(), before.sum()) < 2:
            raise InputError(
                f"observations: group {instance.groups[g].name} needs at least two rows in round 0, "
                f"and two in the round of {instance.action_names[j]}"
            )
        strata.append((values[now], seen.units[now], values[before]))
    bought = sum(units.sum() for _, units, _ in strata)
    ratio = sum(len(now) * (now.mean(axis=0) - before.mean(axis=0)) for now, _, before in strata) / bought
    variance = sum(
        len(now) * (now - np.outer(units, ratio)).var(axis=0, ddof=1)
        + len(now) ** 2 * before.var(axis=0, ddof=1) / len(before)
        for now, units, before in strata
    )
    return Estimate(np.asarray(ratio), np.sqrt(variance) / bought)


def _quality(instance: SubsidyInstance, seen: Observations) -> Estimate:
    least = len(instance.attributes) + 2
    if len(seen.outcome) < least:
        raise InputError(f"observations: round 0 (the rows with no action) needs at least {least} rows")
    if instance.classifies:
        return _through_likelihood(instance, seen)
    features, outcome = seen.features - seen.features.mean(axis=0), seen.outcome - seen.outcome.mean()
    influence = _influence(
        features, "an attribute is constant in round 0, or attributes determine each other"
    )
    theta = influence @ outcome
    return Estimate(theta, _sandwich(influence, outcome - features @ theta, len(theta) + 1))


def _through_likelihood(instance: SubsidyInstance, seen: Observations) -> Estimate:
    """Least squares of the labels on l(theta.x), with each group's l as the instance gives it."""
    from scipy.optimize import least_squares

    curves = [(seen.group == g, cast(Curve, group.likelihood)) for g, group in enumerate(instance.groups)]

    def misses(theta: Floats) -> Floats:
        quality = seen.features @ theta
        return np.concatenate([curve(quality[own]) - seen.outcome[own] for own, curve in curves])

    def slopes(theta: Floats) -> Floats:
        quality = seen.features @ theta
        return np.vstack([c.slopes[c.piece(quality[own]), None] * seen.features[own] for own, c in curves])

    # A guess that is too large can put everyone where the curve is flat.
    fits = [least_squares(misses, scale * instance.quality, slopes, x_scale="jac") for scale in (1, 0.25)]
    fit = min(fits, key=lambda own: own.cost)
    reason = "the likelihood has no slope where the agents are, or attributes determine each other"
    return Estimate(fit.x, _sandwich(_influence(fit.jac, reason), fit.fun, len(fit.x)))


def _influence(design: Floats, reason: str) -> Floats:
    """The pseudo-inverse, found in units where every column has the same size."""
    size = np.linalg.norm(design, axis=0)
    if not size.all() or np.linalg.cond(design / size) > 1e10:
        raise InputError(f"observations: quality cannot be estimated, because {reason}")
    return np.linalg.pinv(design / size) / size[:, None]


def _sandwich(influence: Floats, residuals: Floats, parameters: int) -> Floats:
    rows = len(residuals)
    return np.sqrt(influence**2 @ residuals**2 * rows / (rows - parameters))
