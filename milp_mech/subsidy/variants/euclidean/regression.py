"""Regression under Euclidean costs: agents keep the score that they would have reached, by another mix.

With that rise d fixed, the loss error_cost (bias + d - g)^2 + cost(d, g) is convex in the gain in quality g.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, parse
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.game.regression.game import Game, Response
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.variants.base import offers_in, result_of
from milp_mech.subsidy.variants.euclidean.advice import Units, by_action, in_order
from milp_mech.subsidy.variants.euclidean.frontier import Frontier
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance

_BISECTIONS = 100


class _Offer(Schema):
    buy: dict[str, Units] = Field(default_factory=dict)


def solve(instance: EuclideanInstance, settings: Settings) -> AnyScored:
    found = [_best(game, own) for game, own in zip(_games(instance), instance.frontiers, strict=True)]
    result = _score(instance, [units for units, _ in found])
    bound = float(instance.base.shares @ [most for _, most in found])
    tolerance = Tolerance.of(instance.unaided, settings).claimed(result.objective)
    return result.certified(bound, tolerance, settings.clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[Frontier]) -> list[dict[str, Any]]:
    """Each group's best offer, if it may only be advised to buy from its own one of `frontiers`."""
    return [_offer(instance, _best(*pair)[0]) for pair in zip(_games(instance), frontiers, strict=True)]


def evaluate(instance: EuclideanInstance, solution: Any) -> AnyScored:
    base, purchases = instance.base, []
    for game, (key, offer) in zip(_games(instance), offers_in(instance, solution), strict=True):
        units = np.array(in_order(parse(_Offer, offer, key).buy, base.action_names, 0.0, f"{key}.buy"))
        keeps_score = math.isclose(units @ base.score_effects, game.unaided.score, rel_tol=10 * TIE)
        if units.any() and not keeps_score and not instance.source.overridden:
            raise InputError(
                f"{key}.buy: must raise the score by {game.unaided.score:.9g}, as agents do unaided"
            )
        purchases.append(units * keeps_score)
    return _score(instance, purchases)


def _games(instance: EuclideanInstance) -> list[Game]:
    return [Game(instance.unaided, group) for group in instance.unaided.groups]


def _best(game: Game, frontier: Frontier) -> tuple[Floats, float]:
    """The units to advise, or zeros for no advice; and a bound on the utility of advising from `frontier`."""
    own, nothing = game.unaided, 0 * frontier.unaided.mix
    plain = game.figures(own).payoff
    if not own.score:
        return nothing, plain
    wanted, distance, price = game.bias + own.score, np.array([own.score]), game.instance.error_cost
    # No gain further than this from the one that removes the bias can beat giving no advice.
    ends = wanted + np.array([[-1.0], [1.0]]) * (abs(wanted - own.quality) * (1 + 1e-6) + TIE * own.score)
    # The error is the largest of its tangents, so the optimum is where a tangent's best purchase touches it.
    low, high = ends[:, 0]
    for _ in range(_BISECTIONS):
        touch = (low + high) / 2
        found = frontier.best(distance, np.array([2 * price * (wanted - touch)]), *ends)
        low, high = (touch, high) if found.gain[0] > touch else (low, touch)
    most = own.cost + found.value[0] - price * (wanted - touch) * (wanted + touch) - game.least_loss
    found = frontier.best(distance, np.zeros(1), *touch + np.array([[-1], [1]]) * 1e-12 * np.ptp(ends))
    utility = own.cost + found.value[0] - price * (wanted - found.gain[0]) ** 2 - game.least_loss
    gains = utility > plain + 1e-12 * max(abs(plain), own.cost)
    return frontier.units(distance, found.gain, found.sector)[0] if gains else nothing, max(
        float(most), plain
    )


def _offer(instance: EuclideanInstance, units: Floats) -> dict[str, Any]:
    return {"buy": by_action(instance.base.action_names, units.tolist())} if units.any() else {}


def _score(instance: EuclideanInstance, purchases: Sequence[Floats]) -> AnyScored:
    before, after = [], []
    for game, frontier, units in zip(_games(instance), instance.frontiers, purchases, strict=True):
        own, paid = game.unaided, max(float(frontier.cost(units)) - game.unaided.cost, 0.0)
        advised = Response(units, own.score, float(instance.base.quality_effects @ units), own.cost, paid)
        before.append(game.figures(own))
        after.append(game.figures(advised if units.any() else own))
    return result_of(instance, before, after, [_offer(instance, units) for units in purchases])
