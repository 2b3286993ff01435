"""Best responses in regression. All agents of a group act alike, and get their score less their cost.

For a given outlay before and after the discount, the best purchase is an LP with two rows. So every extreme
best response buys one action, or mixes two so that the subsidy is exactly the floor or the cap.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import LAST_DIGIT, ONE_PEAK, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer

_NEWTON_STEPS = 100
_SAME_COST = 10 * TIE  # responses whose costs differ by less than this share are at one height of a peak


class RegressionResponse(NamedTuple):
    units: Floats  # of each action
    score: float  # the rise in score
    quality: float  # the rise in quality
    cost: float  # to the agent, after the subsidy
    paid: float

    @property
    def payoff(self) -> float:
        return self.score - self.cost

    def matches(self, best: "RegressionResponse") -> bool:
        """Whether the agent likes this at least as well as `best`, within the tie tolerance."""
        return self.payoff >= best.payoff - TIE * max(self.score, best.score)

    def is_on_slope_of(self, peak: "RegressionResponse") -> bool:
        """A squared cost is flat at an optimum, so a purchase beside one ties with it on payoff alone."""
        apart = abs(self.cost - peak.cost)
        beside = _SAME_COST * peak.cost < apart < ONE_PEAK * peak.cost
        return beside and (self.paid > 0) == (peak.paid > 0) and self.payoff < peak.payoff


@dataclass(frozen=True, eq=False)
class RegressionGame:
    """One group facing the instance's weights."""

    instance: SubsidyInstance
    group: Group

    @cached_property
    def budget(self) -> float:
        return math.inf if self.instance.budget is None else self.instance.budget

    @cached_property
    def bias(self) -> float:
        """The mean of score less quality, before anyone acts."""
        return float((self.instance.weights - self.instance.quality) @ self.group.mean)

    @cached_property
    def least_loss(self) -> float:
        """What the part of the squared error that no response changes costs the decision maker."""
        miss = self.instance.weights - self.instance.quality
        error = float(miss @ self.group.covariance @ miss) + self.instance.noise_variance
        return self.instance.error_cost * error

    @cached_property
    def mean_score(self) -> float:
        return float(self.instance.weights @ self.group.mean)

    @cached_property
    def unaided(self) -> RegressionResponse:
        return self.respond(Offer())

    def removable_loss(self, response: RegressionResponse) -> float:
        return self.instance.error_cost * (self.bias + response.score - response.quality) ** 2

    def figures(self, response: RegressionResponse) -> Figures:
        loss = self.least_loss + self.removable_loss(response)
        welfare = self.mean_score + response.payoff
        return Figures(-loss, response.paid, response.quality, float(response.paid > 0), welfare)

    def buy(self, offer: Offer, units: Floats) -> RegressionResponse:
        """What comes of buying these units, whether or not the budget allows it."""
        instance = self.instance
        gross, saved = float(self.group.costs @ units), float(offer.rates(instance) @ units)
        amount = saved if instance.cost_power == 1 else saved * (2 * gross - saved)
        qualifies = offer.floor * (1 - TIE) <= amount <= offer.ceiling * (1 + TIE)
        cost = (gross - saved * qualifies) ** instance.cost_power
        score, quality = float(instance.score_effects @ units), float(instance.quality_effects @ units)
        return RegressionResponse(units, score, quality, cost, amount * qualifies)

    def advised(self, offer: Offer) -> RegressionResponse | None:
        """What comes of following the offer's recommendation, if it has one."""
        advice = offer.recommendation
        if not isinstance(advice, Mapping):
            return None
        return self.buy(offer, np.array([advice.get(name, 0.0) for name in self.instance.action_names]))

    def options(self, offer: Offer) -> list[RegressionResponse]:
        """Responses within the budget, among which are the best of all and the best that is paid."""
        tried = (self.buy(offer, units) for units in self._purchases(offer))
        return [response for response in tried if response.cost <= self.budget * (1 + TIE)]

    def best_responses(self, offer: Offer) -> list[RegressionResponse]:
        """The extreme best responses."""
        allowed = self.options(offer)
        best = max(allowed, key=lambda response: response.payoff)
        tied = [response for response in allowed if response.matches(best)]
        if self.instance.cost_power == 1:
            return tied
        return [response for response in tied if not any(response.is_on_slope_of(peak) for peak in tied)]

    def respond(self, offer: Offer) -> RegressionResponse:
        """The response without advice: most quality, then highest score, then least subsidy."""
        tied = self.best_responses(offer)
        for figure in ("quality", "score"):
            values = np.array([getattr(response, figure) for response in tied])
            enough = values.max() - TIE * np.abs(values).max()
            tied = [response for response, value in zip(tied, values, strict=True) if value >= enough]
        return min(tied, key=lambda response: response.paid)

    def obeys(self, offer: Offer, advice: RegressionResponse) -> bool:
        """Whether the advice is a best response."""
        best = self.best_responses(offer)
        if advice.cost > self.budget * (1 + TIE) or not advice.matches(max(best, key=lambda r: r.payoff)):
            return False
        # Advice must be at the top of a peak, too.
        return self.instance.cost_power == 1 or any(
            math.isclose(advice.cost, response.cost, rel_tol=_SAME_COST) for response in best
        )

    def _purchases(self, offer: Offer) -> Iterator[Floats]:
        """Units of each action, among which are all the extreme best responses."""
        costs = self.group.costs
        returns = (self.instance.score_effects / costs).tolist()
        rates = (offer.rates(self.instance) / costs).tolist()
        levels = sorted({level for level in (offer.floor, offer.ceiling) if 0 < level < math.inf})
        one_unit_of_money = np.diag(1 / costs)
        yield np.zeros(len(costs))
        for j, (gain, rate) in enumerate(zip(returns, rates, strict=True)):
            for spent in self._outlays_on_one(gain, rate, levels):
                yield spent * one_unit_of_money[j]
        for i, j in combinations(range(len(costs)), 2):
            for level in levels if rates[i] != rates[j] else ():
                for first, second in self._mixes((returns[i], returns[j]), (rates[i], rates[j]), level):
                    yield first * one_unit_of_money[i] + second * one_unit_of_money[j]

    def _outlays_on_one(self, gain: float, rate: float, levels: list[float]) -> Iterator[float]:
        """Outlays at full price on an action whose score for each unit of money is `gain`."""
        power = self.instance.cost_power
        yield self._net_outlay(gain)
        if rate > 0:
            yield self._net_outlay(gain / (1 - rate)) / (1 - rate)
            yield from ((level / (rate * (2 - rate) ** (power - 1))) ** (1 / power) for level in levels)

    def _net_outlay(self, gain: float) -> float:
        """The most that the agent may want to spend of its own, at this score for each unit of money."""
        return self.budget if self.instance.cost_power == 1 else min(gain / 2, math.sqrt(self.budget))

    def _mixes(
        self, returns: tuple[float, float], rates: tuple[float, float], level: float
    ) -> Iterator[tuple[float, float]]:
        """Outlays on two actions that are paid exactly `level`, where the agent may stop."""
        power, spread = self.instance.cost_power, rates[0] - rates[1]
        nets = [self.budget ** (1 / power)] if self.budget < math.inf else []
        if power == 2:
            on_saving = (returns[0] - returns[1]) / spread
            on_gross = returns[0] - on_saving * rates[0]
            nets += _peak(-on_saving, on_gross + on_saving, level)
        for net in nets:
            saved = level if power == 1 else level / (math.sqrt(net**2 + level) + net)
            first = (saved - rates[1] * (net + saved)) / spread
            if 0 <= first <= net + saved:
                yield first, net + saved - first


def _peak(on_net: float, on_gross: float, level: float) -> list[float]:
    """The local maximum, if any, of `on_net * n + on_gross * sqrt(n^2 + level) - n^2` over n > 0."""
    # The slope is concave or convex with the sign of `on_gross`, so Newton's steps go one way from here.
    net = (on_net + on_gross) / 2 if on_gross > 0 else 0.0
    for _ in range(_NEWTON_STEPS):
        gross = math.sqrt(net**2 + level)
        curvature = on_gross * level / gross**3 - 2
        if net < 0 or curvature >= 0:
            return []
        step = (on_net + on_gross * net / gross - 2 * net) / curvature
        net -= step
        if abs(step) <= LAST_DIGIT * net:
            break
    return [net] if net > 0 else []


def score_group(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Figures:
    game = RegressionGame(instance, group)
    return game.figures(play(game, offer, forgive=forgive))


def response(
    instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False
) -> RegressionResponse:
    """What each agent of the group does: the `units` of each action, and their effects."""
    return play(RegressionGame(instance, group), offer, forgive=forgive)


def play(game: RegressionGame, offer: Offer, *, forgive: bool = False) -> RegressionResponse:
    """Advice that an agent would not obey is an InputError or, with `forgive`, is ignored."""
    advised = game.advised(offer) if game.instance.takes_advice else None
    if advised is None:
        return game.respond(offer)
    if game.obeys(offer, advised):
        return advised
    best = game.respond(offer)
    if forgive:
        return best
    reason = (
        f"it costs {advised.cost:.9g}, above the budget of {game.budget:g}"
        if advised.cost > game.budget and advised.matches(best)
        else f"it gains them {advised.payoff:.9g}, and their best response gains {best.payoff:.9g}"
    )
    raise InputError(f"mechanism.{game.group.name}.recommendation: agents would not obey it: {reason}")


def advising(game: RegressionGame, offer: Offer, units: Floats) -> Offer:
    """The offer with advice to buy these units, if agents listen and would obey."""
    if not game.instance.takes_advice or not game.obeys(offer, game.buy(offer, units)):
        return offer
    pairs = zip(game.instance.action_names, units.tolist(), strict=True)
    return replace(offer, recommendation={name: amount for name, amount in pairs if amount > 0})


def envy(instance: SubsidyInstance, group: Group, offer: Offer, other: Offer) -> float:
    """What an agent of the group would gain by taking the other offer instead of its own."""
    game = RegressionGame(instance, group)
    mine, theirs = game.respond(offer), game.respond(other)
    return 0.0 if mine.matches(theirs) else theirs.payoff - mine.payoff


def least_preference(instance: SubsidyInstance, group: Group, offer: Offer) -> float:
    """What a group that takes the offer gains by it, over going unaided."""
    game = RegressionGame(instance, group)
    aided = game.figures(play(game, offer, forgive=True))
    return aided.welfare - game.figures(game.unaided).welfare if aided.take_up else float("inf")
