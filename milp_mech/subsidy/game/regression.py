"""Best responses in regression. All agents of a group act alike, and get their score less their cost.

For a given outlay before and after the discount, the best purchase is an LP with two rows. So every extreme
best response buys some actions to their limits, and then one more, or two so that the subsidy is exactly the
floor or the cap.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import CLEAR_OF_TIES, LAST_DIGIT, ONE_PEAK, TIE
from milp_mech.core.types import Flags, Floats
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


class _Outlay(NamedTuple):
    gross: float  # at full price
    saved: float


@dataclass(frozen=True, eq=False)
class RegressionGame:
    """One group facing the instance's weights."""

    instance: SubsidyInstance
    group: Group

    @cached_property
    def budget(self) -> float:
        return math.inf if self.instance.budget is None else self.instance.budget

    @cached_property
    def limits(self) -> Floats:
        return np.array([action.limit for action in self.instance.actions])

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

    @cached_property
    def marginal_return(self) -> float:
        """The score for each unit of money that another action must match to be bought, with no offer."""
        unaided, returns = self.unaided, self.instance.score_effects / self.group.costs
        if unaided.units.any() and unaided.cost >= self.budget * (1 - TIE):
            return float(returns[unaided.units > TIE * unaided.units.max()].min())
        return 1.0 if self.instance.cost_power == 1 else 2 * math.sqrt(unaided.cost) or float(returns.max())

    def removable_loss(self, response: RegressionResponse) -> float:
        return self.instance.error_cost * (self.bias + response.score - response.quality) ** 2

    def figures(self, response: RegressionResponse) -> Figures:
        loss = self.least_loss + self.removable_loss(response)
        welfare = self.mean_score + response.payoff
        return Figures(-loss, response.paid, response.quality, float(response.paid > 0), welfare)

    def at_limit(self, units: Floats) -> Flags:
        return units >= self.limits * (1 - TIE)

    def over_limit(self, units: Floats) -> Flags:
        return units > self.limits * (1 + TIE)

    def buy(self, offer: Offer, units: Floats) -> RegressionResponse:
        """What comes of buying these units, whether or not the budget and the limits allow it."""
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
        """Responses that are allowed, among which are the best of all and the best that is paid."""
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
        if advice.cost > self.budget * (1 + TIE) or self.over_limit(advice.units).any():
            return False
        best = self.best_responses(offer)
        if not advice.matches(max(best, key=lambda response: response.payoff)):
            return False
        # Advice must be at the top of a peak, too.
        return self.instance.cost_power == 1 or any(
            math.isclose(advice.cost, response.cost, rel_tol=_SAME_COST) for response in best
        )

    def _purchases(self, offer: Offer) -> Iterator[Floats]:
        """Units of each action, among which are all the extreme best responses."""
        costs, discounts = self.group.costs, offer.rates(self.instance)
        returns, rates = (self.instance.score_effects / costs).tolist(), (discounts / costs).tolist()
        levels = sorted({level for level in (offer.floor, offer.ceiling) if 0 < level < math.inf})
        one_unit_of_money, most = np.diag(1 / costs), (self.limits * costs).tolist()
        for full in _exhaustible(returns, rates, most) if self.instance.has_limits else [[]]:
            base = np.zeros(len(costs))
            base[full] = self.limits[full]
            yield base
            before = _Outlay(float(costs @ base), float(discounts @ base))
            rest = [j for j in range(len(costs)) if j not in full]
            for j in rest:
                for spent in self._outlays_on_one(returns[j], rates[j], levels, before):
                    if 0 <= spent <= most[j] and spent < math.inf:
                        yield base + spent * one_unit_of_money[j]
            for i, j in combinations(rest, 2):
                for level in levels if rates[i] != rates[j] else ():
                    mixes = self._mixes((returns[i], returns[j]), (rates[i], rates[j]), level, before)
                    for first, second in mixes:
                        if 0 <= first <= most[i] and 0 <= second <= most[j]:
                            yield base + first * one_unit_of_money[i] + second * one_unit_of_money[j]

    def _outlays_on_one(
        self, gain: float, rate: float, levels: list[float], before: _Outlay
    ) -> Iterator[float]:
        """Further outlays at full price on an action whose score for each unit of money is `gain`."""
        gross, saved = before
        yield self._net_outlay(gain) - gross
        if not (rate or saved):
            return
        yield (self._net_outlay(gain / (1 - rate)) - gross + saved) / (1 - rate)
        if self.instance.cost_power == 1:
            yield from ((level - saved) / rate for level in levels if rate)
            return
        # An outlay of x adds `square * x^2 + 2 * linear * x` to the amount.
        square, linear = rate * (2 - rate), saved + rate * (gross - saved)
        for level in levels:
            if (lacking := level - saved * (2 * gross - saved)) > 0:
                yield lacking / (linear + math.sqrt(linear**2 + square * lacking))

    def _net_outlay(self, gain: float) -> float:
        """The most that the agent may want to spend of its own, at this score for each unit of money."""
        return self.budget if self.instance.cost_power == 1 else min(gain / 2, math.sqrt(self.budget))

    def _mixes(
        self, returns: tuple[float, float], rates: tuple[float, float], level: float, before: _Outlay
    ) -> Iterator[tuple[float, float]]:
        """Further outlays, of either sign, on two actions: where the agent may stop, paid exactly `level`."""
        power, spread = self.instance.cost_power, rates[0] - rates[1]
        nets = [self.budget ** (1 / power)] if self.budget < math.inf else []
        if power == 2:
            on_saving = (returns[0] - returns[1]) / spread
            on_gross = returns[0] - on_saving * rates[0]
            nets += peak_outlay(-on_saving, on_gross + on_saving, level)
        for net in nets:
            saved = level if power == 1 else level / (math.sqrt(net**2 + level) + net)
            both = net + saved - before.gross
            first = (saved - before.saved - rates[1] * both) / spread
            yield first, both - first


def _exhaustible(returns: list[float], rates: list[float], limits: list[float]) -> list[list[int]]:
    """The sets of actions that a best response may buy to their limits.

    By the LP's dual, their points (rate, return) are those above a line, and any of those on it. The line
    passes through two points, or is level.
    """
    found: set[tuple[int, ...]] = {()}
    actions, near = range(len(rates)), CLEAR_OF_TIES * max(returns)
    pairs = ((i, j) for i, j in combinations(actions, 2) if rates[i] != rates[j])
    sloping = [(i, (returns[j] - returns[i]) / (rates[j] - rates[i])) for i, j in pairs]
    for i, slope in [*((i, 0.0) for i in actions), *sloping]:
        heights = [returns[k] - returns[i] - slope * (rates[k] - rates[i]) for k in actions]
        above = [k for k in actions if heights[k] > near]
        on = [k for k in actions if abs(heights[k]) <= near and limits[k] < math.inf]
        if all(limits[k] < math.inf for k in above):
            subsets = (some for size in range(len(on) + 1) for some in combinations(on, size))
            found |= {tuple(sorted([*above, *some])) for some in subsets}
    return [list(full) for full in sorted(found)]


def peak_outlay(on_net: float, on_gross: float, level: float) -> list[float]:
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
    for j in np.flatnonzero(game.over_limit(advised.units))[:1]:
        name = game.instance.action_names[j]
        reason = f"it buys {advised.units[j]:.9g} of {name}, above the limit of {game.limits[j]:g}"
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
