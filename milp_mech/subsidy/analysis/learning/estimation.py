"""Estimates of theta and P from a table of observations. Standard errors do not assume equal variances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.instance import Loadable
from milp_mech.core.text import Block
from milp_mech.core.tolerances import COLLINEAR
from milp_mech.core.types import DataFrame, Figure, Flags, Floats, Indices, data_frame
from milp_mech.subsidy.analysis.describe.words import rows_table
from milp_mech.subsidy.analysis.reports import Report, draw_bars, load_subsidy
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.tables import Table, read_table

_COLUMNS = ("round", "action", "group", "units", "discount", "outcome")


class Observations(NamedTuple):
    """One row for each agent in each round."""

    action: Indices  # the one that is discounted; -1 in round 0
    group: Indices
    features: Floats
    units: Floats
    outcome: Floats

    def take(self, kept: Flags) -> "Observations":
        return Observations._make(column[kept] for column in self)

    def to_frame(self, instance: SubsidyInstance) -> DataFrame:
        _check_names(instance)
        return data_frame(
            {
                "round": np.unique(self.action, return_inverse=True)[1],
                "action": np.array([*instance.action_names, ""], object)[self.action],
                "group": np.array([group.name for group in instance.groups], object)[self.group],
                **dict(zip(instance.attributes, self.features.T, strict=True)),
                "units": self.units,
                "outcome": self.outcome,
            }
        )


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
        effects = {f"actions.{name}.effect": fit.value.tolist() for name, fit in self.effects.items()}
        return {"quality": self.quality.value.tolist(), **effects}

    def details(self) -> dict[str, Any]:
        names, outcomes = self.instance.attributes, self.outcome_effects
        return {
            "quality": self.quality.by_name(names),
            "effects": {action: fit.by_name(names) for action, fit in self.effects.items()},
            "outcome_effects": {name: fit.by_name([name])[name] for name, fit in outcomes.items()},
            "unknown": dict(self.unknown),
        }

    def rows(self) -> list[dict[str, Any]]:
        parts = [("quality", self.quality.by_name(self.instance.attributes))]
        for action, effect in self.effects.items():
            parts.append((f"effect of {action}", effect.by_name(self.instance.attributes)))
            parts.append((f"effect of {action}", self.outcome_effects[action].by_name(["outcome"])))
        return [{"parameter": title, "on": on, **fit} for title, fits in parts for on, fit in fits.items()]

    def blocks(self) -> list[Block]:
        remarks = ["Effects are for one unit. A gaming action has no effect on the outcome."]
        if self.instance.by_person or self.instance.has_limits:
            remarks.append(
                "They are means, and hold only if people bought nothing but the discounted action."
            )
        remarks += [f"{action} has no estimate: {reason}." for action, reason in self.unknown.items()]
        return [rows_table(self.rows()), "\n".join(remarks)]


def estimate_effects(instance: Loadable, observations: str | Path | DataFrame) -> Estimates:
    """Estimate theta from round 0, and each action's effect from the rounds that discount it."""
    loaded = load_subsidy(instance, "learning")
    read = (Path(observations),) if isinstance(observations, str | Path) else ()
    return estimate(replace(loaded, tables=(*loaded.tables, *read)), _read(loaded, observations))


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
    reason = "an attribute is constant in round 0, or attributes determine each other"
    influence = _influence(features, reason)
    theta = influence @ outcome
    return Estimate(theta, _sandwich(influence, outcome - features @ theta, len(theta) + 1))


def _through_likelihood(instance: SubsidyInstance, seen: Observations) -> Estimate:
    """Least squares of the labels on l(theta.x), with each group's l as the instance gives it."""
    from scipy.optimize import least_squares

    likelihoods = [group.likelihood for group in instance.groups]
    curves = [(seen.group == g, curve) for g, curve in enumerate(likelihoods) if curve is not None]

    def misses(theta: Floats) -> Floats:
        quality = seen.features @ theta
        return np.concatenate([curve(quality[rows]) - seen.outcome[rows] for rows, curve in curves])

    def slopes(theta: Floats) -> Floats:
        quality = seen.features @ theta
        return np.vstack([c.slopes[c.piece(quality[rows]), None] * seen.features[rows] for rows, c in curves])

    # A guess that is too large can put everyone where the curve is flat.
    fits = [least_squares(misses, scale * instance.quality, slopes, x_scale="jac") for scale in (1, 0.25)]
    fit = min(fits, key=lambda fit: fit.cost)
    reason = "the likelihood has no slope where the agents are, or attributes determine each other"
    return Estimate(fit.x, _sandwich(_influence(fit.jac, reason), fit.fun, len(fit.x)))


def _influence(design: Floats, reason: str) -> Floats:
    """The pseudo-inverse, found in units where every column has the same size."""
    size = np.linalg.norm(design, axis=0)
    if not size.all() or np.linalg.cond(design / size) > COLLINEAR:
        raise InputError(f"observations: quality cannot be estimated, because {reason}")
    return np.linalg.pinv(design / size) / size[:, None]


def _sandwich(influence: Floats, residuals: Floats, parameters: int) -> Floats:
    rows = len(residuals)
    return np.sqrt(influence**2 @ residuals**2 * rows / (rows - parameters))


def _read(instance: SubsidyInstance, source: str | Path | DataFrame) -> Observations:
    _check_names(instance)
    groups = [group.name for group in instance.groups]
    labels = ["action", "group"] if len(groups) > 1 else ["action"]
    columns = [*labels, *instance.attributes, "outcome"]
    table = read_table(Path(source) if isinstance(source, str) else source, columns)
    table.require(columns)
    problems, numbers = Problems(), {}
    group = np.zeros(len(table), np.intp)
    with problems.under():
        action = _positions(table, "action", ["", *instance.action_names]) - 1
    with problems.under():
        group = _positions(table, "group", groups) if len(groups) > 1 else group
    for name in (*instance.attributes, "outcome"):
        with problems.under():
            numbers[name] = table.numbers(name)
    problems.raise_any()
    outcome = numbers.pop("outcome")
    if instance.classifies:
        _refuse(table, (outcome != 0) & (outcome != 1), "outcome should be 0 or 1")
    units = _units(instance, table, action, group)
    return Observations(action, group, np.column_stack(list(numbers.values())), units, outcome)


def _check_names(instance: SubsidyInstance) -> None:
    if taken := [name for name in instance.attributes if name.casefold() in _COLUMNS]:
        raise InputError(f"attributes: {taken[0]!r} names another column of the observations; rename it")


def _positions(table: Table, column: str, names: Sequence[str]) -> Indices:
    cells, place = table.text(column, allow_missing="" in names), {name: i for i, name in enumerate(names)}
    positions = np.array([place.get(cell, -1) for cell in cells], np.intp)
    if (positions < 0).any():
        cell = cells[positions.argmin()]
        _refuse(table, positions < 0, f"the instance has no {column} {cell!r}{suggestion(cell, list(names))}")
    return positions


def _units(instance: SubsidyInstance, table: Table, action: Indices, group: Indices) -> Floats:
    """As claimed; or, where every agent spends its whole budget, from the discount as in the paper."""
    column = "units" if table.has("units") else "discount"
    spends_all = not instance.classifies and instance.cost_power == 1 and not instance.has_limits
    if column == "discount" and not (spends_all and table.has(column)):
        raise InputError(f"{table.name}: needs the column units{', or else discount' if spends_all else ''}")
    values = table.numbers(column, allow_missing=True)
    table.refuse_missing(column, np.isnan(values) & (action >= 0))
    _refuse(table, values < 0, f"{column} should be at least 0")
    _refuse(table, (values > 0) & (action < 0), f"{column} should be 0 or empty where no action is named")
    if column == "discount":
        price = np.array([each.costs for each in instance.groups])[group, action] - values
        _refuse(table, price <= 0, "discount should be below the action's cost")
        values = (instance.budget or 0.0) / price
    return np.where(action < 0, 0.0, values)


def _refuse(table: Table, wrong: Flags, message: str) -> None:
    if wrong.any():
        raise InputError(f"{table.place(wrong.argmax())}: {message}")
