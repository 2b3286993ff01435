"""Settings that are valid, but that nobody can mean. Each is most likely in another unit or sign."""

from collections.abc import Iterator

import numpy as np

from milp_mech.core.text import Doubt, show
from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.reading.outcomes import Quality
from milp_mech.subsidy.reading.values import part

# A threshold is far from the scores once it is this share of their range beyond anyone's reach.
_FAR = 0.1
# The lowest cost is an outlier below this share of the first percentile.
_OUTLYING = 0.25


def doubts(instance: SubsidyInstance, quality: Quality) -> Iterator[Doubt]:
    if quality.fit is not None:
        yield from _of_fit(instance, quality)
    if part(instance.source.spec.get("rule"), "score") is not None:
        yield from _of_score_effects(instance)
    if instance.by_person:
        yield from _of_lowest_costs(instance)
    if instance.design.terms.discount_steps:
        yield from _of_steps(instance)
    if isinstance(instance.threshold, float):
        yield from _of_threshold(instance, instance.threshold)
    if instance.design.max_subsidy is not None and instance.design.budget is None:
        yield from _of_max_subsidy(instance, instance.design.max_subsidy)


def lowers(effect: Floats, weights: Floats) -> bool:
    return bool(weights @ effect < -ROUNDING * (np.abs(weights) @ np.abs(effect)))


def _of_fit(instance: SubsidyInstance, quality: Quality) -> Iterator[Doubt]:
    """Under other weights than theta, the rule may reward what the fit says is bad."""
    theta, weights = quality.theta, instance.weights
    harmful = [action.name for action in instance.actions if action.improves and lowers(action.effect, theta)]
    covariance = sum(group.share * weights @ group.covariance @ theta for group in instance.groups)
    if harmful or covariance < 0:
        symptom = f"falls with the improvement {harmful[0]}" if harmful else "falls as the score rises"
        premise = quality.premise(instance.classifies)
        yield Doubt(f"quality.fit: the fitted quality {symptom}. {premise}.")


def _of_score_effects(instance: SubsidyInstance) -> Iterator[Doubt]:
    for action in instance.actions:
        if action.improves and not action.effect[:-1].any() and not instance.quality[-1]:
            yield Doubt(
                f"actions.{action.name}: raises the score, but no attribute, so it adds no true quality. "
                "Give its effect on the attributes too."
            )


def _of_lowest_costs(instance: SubsidyInstance) -> Iterator[Doubt]:
    """One mistyped cost holds down the discount for everybody."""
    for group, deepest in zip(instance.groups, deepest_discounts(instance), strict=True):
        assert group.people is not None
        for j in np.flatnonzero(deepest):
            low, median = np.quantile(group.people.cost[j], [0.01, 0.5], method="higher")
            if group.lowest_costs[j] < _OUTLYING * low:
                yield Doubt(
                    f"groups.{group.name}.costs.{instance.action_names[j]}: the lowest is far below the "
                    f"rest, whose median is {show(median)}. max_discount counts from the lowest, so no "
                    f"discount may be more than {show(deepest[j])}. Is it a mistake?"
                )


def _of_steps(instance: SubsidyInstance) -> Iterator[Doubt]:
    steps = np.array([instance.design.terms.discount_steps.get(name, 0.0) for name in instance.action_names])
    deepest = deepest_discounts(instance).max(axis=0)
    if deepest.any() and (steps > deepest * (1 + TIE))[instance.improves].all():
        yield Doubt(
            "design.terms.discount: one step is more than any discount may be, so there can be no offer. A "
            f"step is money for each unit, and max_discount allows {show(deepest.max())} at most."
        )


def _of_threshold(instance: SubsidyInstance, threshold: float) -> Iterator[Doubt]:
    ends = [end for group in instance.groups for end in group.population.score_range]
    low, high = min(ends), max(ends)
    acts = instance.score_effects.any()
    margin = max(_margin(instance, group) for group in instance.groups) if acts else 0.0
    far = _FAR * (high - low + margin)
    if not low - far <= threshold <= high + margin + far:
        side = "below" if threshold < low else "above"
        meaning = " A score is the sum of each attribute times its weight"
        meaning += ", plus the intercept." if instance.intercept else "."
        meaning *= part(instance.source.spec.get("rule"), "score") is None
        yield Doubt(
            f"rule.threshold: {show(threshold)} is far {side} every score; they run from {show(low)} to "
            f"{show(high)}. Is it on their scale?{meaning}"
        )


def _margin(instance: SubsidyInstance, group: Group) -> float:
    """Nobody acts unaided from farther away."""
    if (people := group.people) is None:
        return Market.of(instance, group).margin
    return float((people.reward ** (1 / instance.cost_power) * people.score_effect / people.cost).max())


def _of_max_subsidy(instance: SubsidyInstance, limit: float) -> Iterator[Doubt]:
    most = _largest_gain(instance) + instance.design.funds
    if limit > most:
        applicants = instance.payoffs.applicants
        share = "the number of applicants" if applicants is None else show(applicants)
        yield Doubt(
            f"design.max_subsidy: {show(limit)} limits nothing. It is a mean over all applicants, and no "
            f"offer that pays for itself spends more than {show(most)} on each. If it is a total, "
            f"divide it by {share}. Or give it as design.budget."
        )


def _largest_gain(instance: SubsidyInstance) -> float:
    """No offer raises the decision maker's payoff by more."""
    if instance.by_person or isinstance(instance.threshold, str):
        return instance.stake
    best = max(instance.payoffs.by_decision.values()) if instance.classifies else 0.0
    return best - unaided(instance).accounts.utility
