"""A search for good mechanisms that knows only the game: sampling, then local moves."""

import numpy as np

from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts, violations
from milp_mech.subsidy.game.play import Play, no_offers, unaided
from milp_mech.subsidy.game.regression import RegressionGame


def best_found(instance, start=None, tries=300, seed=0):
    """The best objective among feasible mechanisms, signed so that more is better."""
    rng, games = np.random.default_rng(seed), [RegressionGame(instance, group) for group in instance.groups]
    baseline, deepest = unaided(instance).baseline, deepest_discounts(instance)

    def worth(offers):
        groups = [game.figures(any_best(rng, game, offer)) for game, offer in zip(games, offers, strict=True)]
        # The limits must hold exactly: their tolerance is for rounding, and is not to be spent.
        play = Play(instance, groups, baseline, tuple(offers))
        return -np.inf if any(violations(play, 0.0)) else play.value

    best = -np.inf
    for offers in [no_offers(instance), *([start] if start else [])]:
        value = worth(offers)
        for _ in range(tries):
            g = rng.integers(len(games))
            local = offers[g].discount and rng.random() < 0.6
            new = nudged(rng, instance, offers[g], deepest[g]) if local else drawn(rng, games[g], deepest[g])
            tried = tuple(
                new if h == g or instance.design.offers == "uniform" else old for h, old in enumerate(offers)
            )
            if (gain := worth(tried)) >= value:
                offers, value = tried, gain
        best = max(best, value)
    return best


def any_best(rng, game, offer):
    """The response without advice or, where agents listen, a random mix of two that they like best."""
    if game.instance.ties != "recommended":
        return game.respond(offer)
    tied, share = game.best_responses(offer), rng.choice([1, rng.random()])
    first, second = (tied[rng.integers(len(tied))] for _ in range(2))
    mix = game.buy(offer, share * first.units + (1 - share) * second.units)
    return mix if game.obeys(offer, mix) else first


def drawn(rng, game, deepest):
    """Discounts that are zero, just effective, the deepest or any; and a floor and cap near what they pay."""
    instance, costs = game.instance, game.group.costs
    rival = max((instance.score_effects / costs).max(), instance.cost_power == 1)
    kinds = [
        0 * costs,
        costs - instance.score_effects / rival,
        deepest,
        *deepest * rng.random((2, len(costs))),
    ]
    rates = np.clip(np.choose(rng.integers(len(kinds), size=len(costs)), kinds), 0, deepest)
    paid = max(option.paid for option in game.options(Offer.from_rates(instance, rates, 0, np.inf)))
    low, high = np.sort(paid * rng.choice([0.05, 1, 2]) * rng.random(2))
    floor, cap = [(0, np.inf), (0, high), (high, high), (low, high), (low, np.inf)][rng.integers(5)]
    return Offer.from_rates(instance, rates, floor, cap)


def nudged(rng, instance, offer, deepest):
    size = 10 ** rng.uniform(-4, -0.5)
    moves = np.exp(size * rng.normal(size=len(deepest) + 2) * (rng.random(len(deepest) + 2) < 0.6))
    cap = offer.ceiling * moves[-1]
    floor = cap if offer.floor == offer.cap else min(offer.floor * moves[-2], cap)
    rates = np.minimum(offer.rates(instance) * moves[:-2], deepest)
    return Offer.from_rates(instance, rates, floor, cap)
