"""Observations drawn by playing the rounds of a plan, and how the errors of estimates from them fall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.core.plotting import literal, plain_axes
from milp_mech.core.text import Block
from milp_mech.core.types import DataFrame, Figure, Floats
from milp_mech.subsidy.analysis.describe.words import rows_table
from milp_mech.subsidy.analysis.learning.estimation import Estimate, Estimates, Observations, estimate
from milp_mech.subsidy.analysis.learning.plan import Round, RoundPlan, plan_rounds
from milp_mech.subsidy.analysis.reports import Report, load_subsidy
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.optimum.certify import refuse_by_person
from milp_mech.subsidy.reading.generate import generator
from milp_mech.subsidy.reading.reweighting import effects
from milp_mech.tables import MAX_ROWS

MAX_CELLS = 100_000_000
DEFAULT_SIZES = (100, 400, 1600, 6400)
DEFAULT_TRIALS, MAX_TRIALS = 50, 100_000
_Z_95 = 1.959964


def simulate_rounds(
    instance: Loadable, size: int, *, plan: RoundPlan | None = None, seed: int = 0
) -> DataFrame:
    """Observe `size` new agents in each round. The instance is the truth; `plan` may come from a guess."""
    truth = load_subsidy(instance, "learning")
    return _observe(truth, plan or plan_rounds(truth), size, generator(seed)).to_frame(truth)


def _observe(truth: SubsidyInstance, plan: RoundPlan, size: int, rng: np.random.Generator) -> Observations:
    _check_trial(truth, plan, size)
    rule = plan.instance
    ruled = replace(truth, weights=rule.weights, intercept=rule.intercept, threshold=rule.threshold)
    # Each group gets two agents, for a variance, and its share of the rest.
    cumulative = np.round(np.cumsum(truth.shares) * (size - 2 * len(truth.groups)))
    counts = 2 + np.diff(cumulative, prepend=0).astype(int)
    rounds = [None, *plan.rounds]
    parts = [_play(ruled, g, planned, count, rng) for planned in rounds for g, count in enumerate(counts)]
    return Observations(*map(np.concatenate, zip(*parts, strict=True)))


def _check_trial(truth: SubsidyInstance, plan: RoundPlan, size: int) -> None:
    def names(side: SubsidyInstance) -> tuple[object, ...]:
        return side.problem, side.attributes, side.action_names, [group.name for group in side.groups]

    refuse_by_person(truth, "learning", "a simulation")
    if names(truth) != names(plan.instance):
        raise InputError("plan: its instance must have the same problem, attributes, actions and groups")
    if any((_prices(truth, group, planned) <= 0).any() for group in truth.groups for planned in plan.rounds):
        raise InputError("plan: a discount is not below the action's true cost")
    least = 2 * len(truth.groups) + len(truth.attributes)
    most = min(MAX_ROWS, MAX_CELLS // len(truth.attributes)) // (len(plan.rounds) + 1)
    if not isinstance(size, int | np.integer) or not least <= size <= most:
        raise InputError(f"size: must be a whole number from {least} to {most:,}, not {size}")


def _prices(instance: SubsidyInstance, group: Group, planned: Round) -> Floats:
    """What the group pays for one unit of each action in this round."""
    return group.costs - planned.discount[group.name] * (np.array(instance.action_names) == planned.action)


def _play(
    instance: SubsidyInstance, g: int, planned: Round | None, size: int, rng: np.random.Generator
) -> Observations:
    group = instance.groups[g]
    assert group.attributes is not None
    before = group.attributes.sample(rng, size)
    bought: Floats = np.zeros((size, len(instance.actions)))
    j = -1
    if planned is not None:
        # With no floor or cap, a discount is the same as a lower cost.
        bought[:] = _responses(instance, replace(group, costs=_prices(instance, group, planned)), before)
        j = instance.action_names.index(planned.action)
    quality = before @ instance.quality + bought @ instance.quality_effects
    if group.likelihood is None:
        outcome = rng.normal(quality, np.sqrt(instance.noise_variance))
    else:
        outcome = (rng.random(size) < group.likelihood(quality)).astype(np.float64)
    features = before + bought @ effects(instance)
    return Observations(np.full(size, j), np.full(size, g), features, bought[:, j], outcome)


def _responses(instance: SubsidyInstance, group: Group, attributes: Floats) -> Floats:
    if not instance.classifies:
        return RegressionGame(instance, group).unaided.units
    game = Game(instance, group, instance.fixed_threshold)
    market, distance = game.market, game.threshold - instance.intercept - attributes @ instance.weights
    acts = (distance > game.score_tie) & (distance <= market.margin + game.score_tie)
    units = np.zeros((len(distance), len(market.cost)))
    units[acts, market.cheapest] = distance[acts] / market.score[market.cheapest]
    return units


@dataclass(frozen=True, eq=False, repr=False)
class ErrorStudy(Report):
    command = "learn study"
    errors: Sequence[dict[str, Any]]  # one for each parameter and size

    def details(self) -> dict[str, Any]:
        return {"errors": self.rows()}

    def rows(self) -> list[dict[str, Any]]:
        return list(self.errors)

    def blocks(self) -> list[Block]:
        legend = (
            "Error is the root mean square miss over attributes and trials, and standard error is what the "
            "estimates reported. Coverage is the share of their 95% intervals that hold the truth."
        )
        return [rows_table(self.errors), legend]

    def draw(self, figure: Figure) -> None:
        axes = plain_axes(figure.subplots())
        for parameter in dict.fromkeys(row["parameter"] for row in self.errors):
            points = [(row["size"], row["error"]) for row in self.errors if row["parameter"] == parameter]
            axes.loglog(*zip(*points, strict=True), "o-", label=literal(parameter))
        axes.set(xlabel="agents in each round", ylabel="root mean square error")
        axes.legend(frameon=False)


def study_rounds(
    instance: Loadable,
    sizes: Sequence[int] = DEFAULT_SIZES,
    *,
    trials: int = DEFAULT_TRIALS,
    plan: RoundPlan | None = None,
    seed: int = 0,
) -> ErrorStudy:
    """Simulate and estimate `trials` times at each size. The instance is the truth."""
    truth, rng = load_subsidy(instance, "learning"), generator(seed)
    plan = plan or plan_rounds(truth)
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials: must be from 1 to {MAX_TRIALS:,}, not {trials}")
    if not len(sizes):
        raise InputError("sizes: needs at least one size")
    for size in sizes:
        _check_trial(truth, plan, size)
    misses: dict[str, dict[int, list[Estimate]]] = {}
    for size in sorted(set(map(int, sizes))):
        for _ in range(trials):
            found = estimate(plan.instance, _observe(truth, plan, size, rng))
            for parameter, miss in _misses(truth, found).items():
                misses.setdefault(parameter, {}).setdefault(size, []).append(miss)
    rows = [_row(name, size, by_size[size]) for name, by_size in misses.items() for size in by_size]
    return ErrorStudy(truth, rows)


def _misses(truth: SubsidyInstance, found: Estimates) -> dict[str, Estimate]:
    """Each estimate less the truth."""
    misses = {"quality": Estimate(found.quality.value - truth.quality, found.quality.error)}
    for action in truth.actions:
        if fit := found.effects.get(action.name):
            misses[f"effect of {action.name}"] = Estimate(fit.value - action.effect, fit.error)
    return misses


def _row(parameter: str, size: int, misses: Sequence[Estimate]) -> dict[str, Any]:
    miss, reported = np.array(misses).transpose(1, 0, 2)
    return {
        "parameter": parameter,
        "size": size,
        "trials": len(misses),
        "error": float(np.sqrt(np.mean(miss**2))),
        "standard_error": float(np.sqrt(np.mean(reported**2))),
        "coverage": float(np.mean(np.abs(miss) <= _Z_95 * reported)),
    }
