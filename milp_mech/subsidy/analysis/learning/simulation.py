"""Tables of observations, drawn by playing each round of a plan."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.subsidy.analysis.learning.observations import Observations
from milp_mech.subsidy.analysis.learning.plan import Plan, Round, plan_rounds, prices
from milp_mech.subsidy.analysis.reports import load_subsidy
from milp_mech.subsidy.data.instance import Attributes, Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.regression.game import Game as RegressionGame
from milp_mech.subsidy.reading.generate import generator
from milp_mech.subsidy.weights.cones import effects
from milp_mech.tables import MAX_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_CELLS = 100_000_000


def simulate_rounds(instance: Loadable, size: int, *, plan: Plan | None = None, seed: int = 0) -> DataFrame:
    """Observe `size` new agents in each round. The instance is the truth; `plan` may come from a guess."""
    truth = load_subsidy(instance, "learning")
    return observe(truth, plan or plan_rounds(truth), size, generator(seed)).to_frame(truth)


def observe(truth: SubsidyInstance, plan: Plan, size: int, rng: np.random.Generator) -> Observations:
    check_trial(truth, plan, size)
    ruled = replace(truth, weights=plan.instance.weights, threshold=plan.instance.threshold)
    # Each group gets two agents, for a variance, and its share of the rest.
    cumulative = np.round(np.cumsum(truth.shares) * (size - 2 * len(truth.groups)))
    counts = 2 + np.diff(cumulative, prepend=0).astype(int)
    parts = [
        _play(ruled, g, own, count, rng) for own in (None, *plan.rounds) for g, count in enumerate(counts)
    ]
    return Observations(*map(np.concatenate, zip(*parts, strict=True)))


def check_trial(truth: SubsidyInstance, plan: Plan, size: int) -> None:
    def names(own: SubsidyInstance) -> tuple[object, ...]:
        return own.problem, own.attributes, own.action_names, [group.name for group in own.groups]

    if names(truth) != names(plan.instance):
        raise InputError("plan: its instance must have the same problem, attributes, actions and groups")
    if any((prices(truth, group, own) <= 0).any() for group in truth.groups for own in plan.rounds):
        raise InputError("plan: a discount is not below the action's true cost")
    least = 2 * len(truth.groups) + len(truth.attributes)
    most = min(MAX_ROWS, MAX_CELLS // len(truth.attributes)) // (len(plan.rounds) + 1)
    if not isinstance(size, int | np.integer) or not least <= size <= most:
        raise InputError(f"size: must be a whole number from {least} to {most:,}, not {size}")


def _play(
    instance: SubsidyInstance, g: int, own: Round | None, size: int, rng: np.random.Generator
) -> Observations:
    group = instance.groups[g]
    before = cast(Attributes, group.people).sample(rng, size)
    bought: Floats = np.zeros((size, len(instance.actions)))
    j = -1
    if own is not None:
        # With no floor or cap, a discount is the same as a lower cost.
        bought[:] = _responses(instance, replace(group, costs=prices(instance, group, own)), before)
        j = instance.action_names.index(own.action)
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
    game = Game(instance, group, cast(float, instance.threshold))
    market, distance = game.market, game.threshold - attributes @ instance.weights
    acts = (distance > game.score_tie) & (distance <= market.margin + game.score_tie)
    units = np.zeros((len(distance), len(market.cost)))
    units[acts, market.cheapest] = distance[acts] / market.score[market.cheapest]
    return units
