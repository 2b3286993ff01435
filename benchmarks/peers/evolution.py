"""scipy's differential evolution on the project's own game. It proves nothing, and gives no advice."""

import time

import numpy as np
from scipy.optimize import differential_evolution

import milp_mech as mm
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.limits import deepest_discounts

# Each coordinate runs a little past [0, 1] and is clipped, so that optima on an edge can be hit exactly.
BOUNDS = [(-0.1, 1.1)] * 3


def solve(instance: SubsidyInstance, seed: int, time_limit: float, action: int = 0) -> mm.Result:
    """The best offer on one action for one group, or none. Whole generations are scored at once."""
    game, deadline = Game(instance, instance.groups[0], instance.threshold), time.monotonic() + time_limit

    def loss(points: Floats) -> Floats:
        figures = game.play_many(_terms(game, action, points))
        return figures.subsidy - figures.payoff

    found = differential_evolution(
        loss, BOUNDS, tol=0, atol=1e-7, polish=False, vectorized=True, updating="deferred", seed=seed,
        callback=lambda intermediate_result: time.monotonic() > deadline,
    )  # fmt: skip
    rates, floor, cap = _terms(game, action, found.x[:, None])
    offer = mm.Offer.from_rates(instance, rates[:, 0], floor[0], cap[0])
    return mm.evaluate(instance, {game.group.name: offer} if -found.fun > game.baseline.payoff else {})


def _terms(game: Game, action: int, points: Floats) -> Terms:
    """A point gives the distance that an agent can afford, and the shares of it at the floor and the cap."""
    market, (depth, low, high) = game.market, np.clip(points, 0, 1)
    farthest = 1.5 * max(game.threshold - game.group.population.score_range[0], market.margin)
    reach, cost = market.margin + depth * (farthest - market.margin), market.cost[action]
    rate = np.clip(
        cost - market.outlay * market.score[action] / reach, 0, deepest_discounts(game.instance)[0, action]
    )
    most = market.reward * ((cost / (cost - rate)) ** market.power - 1)
    rates = np.outer(np.arange(len(market.cost)) == action, rate)
    return Terms(rates, most * np.minimum(low, high) ** market.power, most * high**market.power)
