"""A search for good mechanisms that knows only the game: sampling, then local moves."""

import numpy as np

import milp_mech as mm
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts, violations
from milp_mech.subsidy.game.play import Play, no_offers, unaided
from milp_mech.subsidy.game.regression import RegressionGame
from tests.builders.subsidy import random_spec


def limited_instance(seed, **options):
    """Most actions have a limit near what the first group would buy. Odd seeds have a second way to game."""
    spec, rng = random_spec(seed, "regression", **options), np.random.default_rng([seed, 1])

    def draw(low, high):
        number = rng.uniform(low, high)
        return round(2 * number) / 2 if options.get("round_numbers") else number

    if seed % 2:
        spec["actions"]["cram"] = {"kind": "gaming", "effect": [draw(0, 1), draw(0, 1)]}
        for group in spec["groups"].values():
            group["costs"]["cram"] = draw(0.3, 1)
    instance = mm.load(spec)
    game = RegressionGame(instance, instance.groups[0])
    money = game.budget if instance.cost_power == 1 else game.unaided.cost**0.5
    for action, cost in zip(spec["actions"].values(), game.group.costs, strict=True):
        if rng.random() < 0.75:
            action["limit"] = draw(0, 1.2 * money / cost)
    return mm.load(spec)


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
    rival = game.marginal_return if instance.has_limits else rival
    kinds = [
        0 * costs,
        costs - instance.score_effects / rival,
        deepest,
        *deepest * rng.random((2, len(costs))),
    ]
    rates = np.clip(np.choose(rng.integers(len(kinds), size=len(costs)), kinds), 0, deepest)
    paid = max(option.paid for option in game.options(Offer.from_rates(instance, rates, 0, np.inf)))
    low, high = np.sort(paid * rng.choice([0.05, 1, 2]) * rng.random(2))
    if instance.has_limits and rng.random() < 0.3:
        low = high = paid  # which may be all that the limits allow
    floor, cap = [(0, np.inf), (0, high), (high, high), (low, high), (low, np.inf)][rng.integers(5)]
    return Offer.from_rates(instance, rates, floor, cap)


def nudged(rng, instance, offer, deepest):
    size = 10 ** rng.uniform(-4, -0.5)
    moves = np.exp(size * rng.normal(size=len(deepest) + 2) * (rng.random(len(deepest) + 2) < 0.6))
    cap = offer.ceiling * moves[-1]
    floor = cap if offer.floor == offer.cap else min(offer.floor * moves[-2], cap)
    rates = np.minimum(offer.rates(instance) * moves[:-2], deepest)
    return Offer.from_rates(instance, rates, floor, cap)
