"""Minimum effective discounts, and the offers that rest on them."""

from dataclasses import dataclass

import numpy as np

from milp_mech.core.errors import NotApplicable
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.regression import RegressionGame


@dataclass(frozen=True, eq=False)
class Discount:
    """A discount of `rate` on each unit of one improvement action, for one group."""

    instance: SubsidyInstance
    group: Group
    action: int
    rate: float

    @property
    def name(self) -> str:
        return self.instance.action_names[self.action]

    @property
    def net(self) -> float:
        return float(self.group.costs[self.action]) - self.rate

    @property
    def score(self) -> float:
        return float(self.instance.score_effects[self.action])

    @property
    def price(self) -> float:
        """The subsidy for one unit of score. It grows with the distance to the power of the costs."""
        power = self.instance.cost_power
        return ((self.net + self.rate) ** power - self.net**power) / self.score**power

    def up_to(self, far: float) -> Offer:
        """In classification, at the minimum effective discount: only agents within this distance take it.

        They improve in full unadvised. Farther ones would take the cap, so they are told to act as before.
        """
        market, threshold = Market.of(self.instance, self.group), self.instance.fixed_threshold
        # A band counts both ends: leave out the agent who fits the cap, and take in the one at the margin.
        inset = TIE * market.margin / 4 + 16 * float(np.spacing(abs(threshold)))
        scores = threshold - market.margin - inset, threshold - far - inset
        as_before = Band(scores, (self.instance.action_names[market.cheapest],))
        advice = (as_before,) if far < market.margin * (1 - TIE) else None
        return Offer({self.name: self.rate}, 0.0, self.price * far**market.power, advice)


def targets(instance: SubsidyInstance) -> list[int]:
    """The improvement actions that raise the score."""
    found = np.flatnonzero(instance.improves & (instance.score_effects > 0)).tolist()
    if not found:
        raise NotApplicable("no improvement action raises the score.")
    return found


def best_return(instance: SubsidyInstance, group: Group) -> float:
    """The score for each unit of money that a discounted action must match. In regression, idling gives 1."""
    if instance.has_limits and not instance.classifies:
        return RegressionGame(instance, group).marginal_return
    idles = not instance.classifies and instance.cost_power == 1
    return max(float((instance.score_effects / group.costs).max()), float(idles))


def matching_rates(instance: SubsidyInstance, group: Group, wanted: float) -> Floats:
    """The discount that gives each action the `wanted` return."""
    rates = group.costs - instance.score_effects / wanted
    return np.where(rates > TIE * group.costs, rates, 0.0)


def minimum_rates(instance: SubsidyInstance, group: Group) -> Floats:
    """The minimum effective discount of each action: the paper's dc*."""
    return matching_rates(instance, group, best_return(instance, group))


def deepest_rates(instance: SubsidyInstance, group: Group) -> Floats:
    return deepest_discounts(instance)[instance.groups.index(group)]


def effective_discounts(instance: SubsidyInstance, group: Group) -> list[Discount]:
    """The minimum effective discount of each action that needs one and may have it."""
    rates = minimum_rates(instance, group)
    allowed = (rates > 0) & (rates <= deepest_rates(instance, group) * (1 + TIE))
    return [Discount(instance, group, j, float(rates[j])) for j in targets(instance) if allowed[j]]


def cheapest_to_induce(instance: SubsidyInstance, group: Group) -> Discount:
    """The paper's i_A: the improvement action with the best return."""
    options = effective_discounts(instance, group)
    if not options:
        raise NotApplicable("max_discount rules out every discount that would make agents improve.")
    return min(options, key=lambda option: option.price)
