"""The bilinear model as a matrix, and the way between its points and mechanisms."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from pyomo.core import ConcreteModel
from pyomo.core.base.block import BlockData

from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.search.bilinear.relaxation import Bilinear
from milp_mech.search.bilinear.search import Roles
from milp_mech.search.edits import Changes
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.regression.scoring import advising, play
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.regression.best_response import Detour
from milp_mech.subsidy.models.regression.market import Economy

# The share of an agent's score that is just enough to break a tie.
_TOKEN = 20 * TIE


class CompiledModel:
    """A model of incentives.py, with the user's changes. A point has one value for each of its variables."""

    def __init__(self, economy: Economy, model: ConcreteModel, changes: Changes) -> None:
        self.economy, self.instance, self.markets = economy, economy.instance, economy.markets
        self.model, self.added = model, Extended(model, changes)
        self.problem, self.variables = Bilinear.of(model)

    @cached_property
    def roles(self) -> Roles:
        outcome = self._columns("score", "quality", "amount")
        return Roles(self._columns("spent"), outcome, self._columns("broke", "falling"))

    def load(self, point: Floats) -> None:
        for variable, number in zip(self.variables, point.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)

    def hint(self, mechanism: Mechanism) -> Floats | None:
        """A point with what each group buys under the mechanism, and NaN for all other purchases."""
        if not any(offer.discount for offer in mechanism):
            return None
        for (g, o), response in self.model.response.items():
            market = self.markets[g]
            played = play(market.game, mechanism[g])
            is_known = played.paid if self.economy.uniform else g == o
            spent = (played.units * market.game.group.costs)[market.actions]
            for variable, amount in zip(response.spent.values(), spent.tolist(), strict=True):
                variable.set_value(amount if is_known else None, skip_validation=True)
        return self._point()

    def release_unmoved(self, point: Floats) -> Floats:
        """Mark as declining each group that takes its per-group offer only to do what it would unaided."""
        self.load(point)
        for g, market in enumerate([] if self.economy.uniform else self.markets):
            response, unaided = self.model.response[g, g], market.game.unaided
            moves = response.score.value - unaided.score, response.quality.value - unaided.quality
            if max(map(abs, (response.amount.value, *moves))) <= TIE * market.usual_score:
                response.takes.set_value(0)
        return self._point()

    def mechanisms(self, point: Floats) -> list[Mechanism]:
        """The solution and, where agents take no advice, offers that stand in for it."""
        self.load(point)
        blocks = (variable.parent_block().parent_component() for variable in self.added.changes.variables)
        if any(block is self.model.offer for block in blocks):
            # The user's changes concern an offer's terms, so these must stay as they are.
            return [self._with_advice([self._stated(o) for o in self.model.offer])]
        variants = [[self._narrowed(o) for o in self.model.offer]]
        if not self.instance.takes_advice:
            variants.append([self._tie_breaking(o, offer) for o, offer in enumerate(variants[0])])
        return [self._with_advice(offers) for offers in variants]

    def missed_detours(self, point: Floats) -> Iterator[Detour]:
        """Responses at a cap that are better than the local optima which the solution took for best."""
        self.load(point)
        for (g, o), response in self.model.response.items():
            market, offer = self.markets[g], self._stated(o)
            capped = [r for r in market.game.options(offer) if r.paid >= offer.ceiling * (1 - TIE) > 0]
            best = max(capped, key=lambda r: r.payoff, default=None)
            if best is None or best.payoff <= response.score.value - response.cost.value + TIE * best.score:
                continue
            rates = (self._rates(o) / market.game.group.costs)[market.actions]
            used = sorted(np.flatnonzero(best.units[market.actions]).tolist(), key=lambda k: -rates[k])
            if len(used) == np.count_nonzero(best.units):
                cost = min(best.cost, market.budget) if len(used) == 2 else market.budget
                yield Detour(g, o, used[0], used[-1], math.sqrt(cost))

    def _columns(self, *names: str) -> Flags:
        """Where these variables of each response are."""
        parts = (response.component(name) for response in self.model.response.values() for name in names)
        wanted = {id(variable) for part in parts for variable in part.values()}
        return np.array([id(variable) in wanted for variable in self.variables])

    def _point(self) -> Floats:
        return np.array([variable.value for variable in self.variables], dtype=float)

    def _with_advice(self, offers: list[Offer]) -> Mechanism:
        return tuple(
            advising(market.game, offers[self.economy.offer_to(g)], self._units(g))
            for g, market in enumerate(self.markets)
        )

    def _response(self, g: int) -> BlockData:
        return self.model.response[g, self.economy.offer_to(g)]

    def _takers(self, o: int) -> list[int]:
        groups = range(len(self.markets)) if self.economy.uniform else [o]
        return [g for g in groups if self._response(g).takes.value > 0.5]

    def _stated(self, o: int) -> Offer:
        floor, cap = self.model.offer[o].least.value, self.model.offer[o].most.value
        return Offer.from_rates(self.instance, self._rates(o), floor, max(floor, cap))

    def _narrowed(self, o: int) -> Offer:
        """With its floor and cap moved onto the least and the most that a taker is paid."""
        paid = [self._response(g).amount.value for g in self._takers(o)]
        if max(paid, default=0) <= ROUNDING * self.markets[o].usual_score:
            return Offer()
        return Offer.from_rates(self.instance, self._rates(o), min(paid), max(paid))

    def _tie_breaking(self, o: int, offer: Offer) -> Offer:
        """Actions that no taker buys get the deepest discount, so that a little would overfill the cap.

        An offer that pays nothing becomes one that pays a token for exactly what its taker is to buy.
        """
        instance, takers, deepest = self.instance, self._takers(o), self.economy.deepest[o]
        if not takers:
            return offer
        rates = np.where(sum(map(self._units, takers)) == 0, deepest, offer.rates(instance))
        if offer.discount:
            return Offer.from_rates(instance, rates, offer.floor, offer.ceiling)
        market, units = self.markets[takers[0]], self._units(takers[0])
        token = _TOKEN * market.usual_score
        if len(bought := np.flatnonzero(instance.improves & (units > 0))):
            j = bought[np.argmax((instance.quality_effects / market.game.group.costs)[bought])]
            rates[j] = min(token / units[j], deepest[j])
            token = market.game.buy(Offer.from_rates(instance, rates, 0, math.inf), units).paid
        return Offer.from_rates(instance, rates, token, token)

    def _rates(self, o: int) -> Floats:
        deepest, depth = self.economy.deepest[o], self.model.offer[o].depth
        shares = np.array([depth[j].value if j in depth else 0.0 for j in range(len(deepest))])
        return deepest * shares * (shares > ROUNDING)

    def _units(self, g: int) -> Floats:
        """Of each action, that a group buys."""
        response, market = self._response(g), self.markets[g]
        if self.economy.uniform and response.takes.value < 0.5:
            weights = np.array([weight.value for weight in response.advice.values()])
            return weights @ np.array([unaided.units for unaided in market.unaided_responses])
        spent = np.zeros(len(self.instance.actions))
        spent[market.actions] = [variable.value for variable in response.spent.values()]
        return spent * (spent > ROUNDING * spent.sum()) / market.game.group.costs
