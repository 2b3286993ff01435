"""From a solution of the bilinear model to offers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.regression.game import Game
from milp_mech.subsidy.game.regression.scoring import play
from milp_mech.subsidy.models.regression.best_response import Detour

# Smaller shares of a discount's or an outlay's range are the solver's rounding.
_NOISE = 1e-12
# The share of an agent's score that is just enough to break a tie.
_TOKEN = 20 * TIE


def mechanisms_of(model: ConcreteModel, *, as_stated: bool = False) -> Iterator[Mechanism]:
    """The solution and, where agents take no advice, offers that stand in for it, unless `as_stated`."""
    offers = [_stated(model, o) if as_stated else _offer(model, o) for o in model.offer]
    yield _mechanism(model, offers)
    if not as_stated and not model.markets[0].game.instance.takes_advice:
        yield _mechanism(model, [_insistent(model, o, offer) for o, offer in enumerate(offers)])


def release_unmoved(model: ConcreteModel) -> None:
    """Mark as declining each group that takes its own offer only to do what it would unaided."""
    for (g, o), response in model.response.items():
        unaided, noise = response.market.game.unaided, TIE * response.market.usual_score
        moves = (
            response.amount.value,
            response.score.value - unaided.score,
            response.quality.value - unaided.quality,
        )
        if g == o and not model.offer[o].has_range and max(map(abs, moves)) <= noise:
            response.takes.set_value(0)


def suggest(model: ConcreteModel, mechanism: Mechanism) -> None:
    """Put what each group buys under the mechanism into the model, and leave all other purchases unknown."""
    for (g, o), response in model.response.items():
        market, shared = response.market, model.offer[o].has_range
        own = play(market.game, mechanism[g])
        spent = (own.units * market.game.group.costs)[market.actions]
        for variable, amount in zip(response.spent.values(), spent.tolist(), strict=True):
            variable.set_value(amount if (own.paid if shared else g == o) else None, skip_validation=True)


def advising(game: Game, offer: Offer, units: Floats) -> Offer:
    """The offer with advice to buy these units, if agents listen and would obey."""
    if not game.instance.takes_advice or not game.obeys(offer, game.buy(offer, units)):
        return offer
    pairs = zip(game.instance.action_names, units.tolist(), strict=True)
    return replace(offer, recommendation={name: amount for name, amount in pairs if amount > 0})


def missed_detours(model: ConcreteModel) -> Iterator[Detour]:
    """Responses at a cap that are better than the local optima which the model's solution took for best."""
    for (g, o), response in model.response.items():
        market, terms, offer = response.market, model.offer[o], _stated(model, o)
        capped = [own for own in market.game.options(offer) if own.paid >= offer.ceiling * (1 - TIE) > 0]
        best = max(capped, key=lambda own: own.payoff, default=None)
        if best is None or best.payoff <= response.score.value - response.cost.value + TIE * best.score:
            continue
        rates = (_rates(terms) / market.game.group.costs)[market.actions]
        used = sorted(np.flatnonzero(best.units[market.actions]).tolist(), key=lambda k: -rates[k])
        if len(used) == np.count_nonzero(best.units):
            cost = min(best.cost, market.budget) if len(used) == 2 else market.budget
            yield Detour(g, o, used[0], used[-1], math.sqrt(cost))


def _mechanism(model: ConcreteModel, offers: list[Offer]) -> Mechanism:
    own = [g if g in model.offer else 0 for g in range(len(model.markets))]
    return tuple(
        advising(model.markets[g].game, offers[o], _units(model.response[g, o])) for g, o in enumerate(own)
    )


def _takers(model: ConcreteModel, o: int) -> list[Any]:
    return [
        response for (_, own), response in model.response.items() if own == o and response.takes.value > 0.5
    ]


def _stated(model: ConcreteModel, o: int) -> Offer:
    terms, instance = model.offer[o], model.markets[o].game.instance
    return Offer.from_rates(
        instance, _rates(terms), terms.least.value, max(terms.least.value, terms.most.value)
    )


def _offer(model: ConcreteModel, o: int) -> Offer:
    """With its floor and cap moved onto the least and the most that a taker is paid."""
    market = model.markets[o]
    paid = [taker.amount.value for taker in _takers(model, o)]
    if max(paid, default=0) <= _NOISE * market.usual_score:
        return Offer()
    return Offer.from_rates(market.game.instance, _rates(model.offer[o]), min(paid), max(paid))


def _insistent(model: ConcreteModel, o: int, offer: Offer) -> Offer:
    """Actions that no taker buys get the deepest discount, so that a little of them would overfill the cap.

    An offer that pays nothing becomes one that pays a token for exactly what its taker is to buy.
    """
    takers, deepest = _takers(model, o), model.offer[o].deepest
    if not takers:
        return offer
    game, units, token = takers[0].market.game, _units(takers[0]), _TOKEN * takers[0].market.usual_score
    instance, unused = game.instance, sum(_units(taker) for taker in takers) == 0
    rates = np.where(unused, deepest, offer.rates(instance))
    if offer.discount:
        return Offer.from_rates(instance, rates, offer.floor, offer.ceiling)
    if len(bought := np.flatnonzero(instance.improves & (units > 0))):
        j = bought[np.argmax((instance.quality_effects / game.group.costs)[bought])]
        rates[j] = min(token / units[j], deepest[j])
        token = game.buy(Offer.from_rates(instance, rates, 0, math.inf), units).paid
    return Offer.from_rates(instance, rates, token, token)


def _rates(offer: Any) -> Floats:
    depth = np.array([offer.depth[j].value if j in offer.depth else 0.0 for j in range(len(offer.deepest))])
    return offer.deepest * depth * (depth > _NOISE)


def _units(response: Any) -> Floats:
    market = response.market
    if response.takes.value < 0.5 and response.component("advice") is not None:
        weights = np.array([weight.value for weight in response.advice.values()])
        return weights @ np.array([own.units for own in response.unaided])
    spent = np.zeros(len(market.game.group.costs))
    spent[market.actions] = [variable.value for variable in response.spent.values()]
    return spent * (spent > _NOISE * spent.sum()) / market.game.group.costs
