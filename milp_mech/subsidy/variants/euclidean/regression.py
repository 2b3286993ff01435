"""Regression under Euclidean costs: agents keep the score that they would have reached, by another mix.

With that rise d fixed, the loss error_cost (bias + d - g)^2 + cost(d, g) is convex in the gain in quality g.
"""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, parse
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import PADDING, ROUNDING, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.regression import RegressionGame, RegressionResponse
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.variants.base import by_action, offers_in
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.game import Units, in_order
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, EuclideanResult, result_of

_BISECTIONS = 100
_BOTH_SIDES = np.array([[-1.0], [1.0]])


class _PurchaseRow(Schema):
    buy: dict[str, Units] = Field(default_factory=dict)


def solve(instance: EuclideanInstance, settings: Settings) -> EuclideanResult:
    found = [_best(*pair) for pair in zip(_games(instance), instance.frontiers, strict=True)]
    result = _score(instance, [units for units, _ in found])
    bound = float(instance.base.shares @ [most for _, most in found])
    tolerance = Tolerance.of(instance.unaided, settings).claimed(result.objective)
    return result.certified(bound, tolerance, settings.clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[CostFrontier]) -> list[dict[str, object]]:
    """Each group's best offer, if it may only be advised to buy from its one of `frontiers`."""
    return [_offer(instance, _best(*pair)[0]) for pair in zip(_games(instance), frontiers, strict=True)]


def evaluate(instance: EuclideanInstance, solution: object) -> EuclideanResult:
    base, purchases = instance.base, []
    for game, (key, offer) in zip(_games(instance), offers_in(instance, solution), strict=True):
        units = np.array(in_order(parse(_PurchaseRow, offer, key).buy, base.action_names, 0.0, f"{key}.buy"))
        keeps_score = math.isclose(units @ base.score_effects, game.unaided.score, rel_tol=10 * TIE)
        if units.any() and not keeps_score and not instance.source.overridden:
            rise = f"{game.unaided.score:.9g}"
            raise InputError(f"{key}.buy: must raise the score by {rise}, as agents do unaided")
        purchases.append(units * keeps_score)
    return _score(instance, purchases)


def _games(instance: EuclideanInstance) -> list[RegressionGame]:
    return [RegressionGame(instance.unaided, group) for group in instance.unaided.groups]


def _best(game: RegressionGame, frontier: CostFrontier) -> tuple[Floats, float]:
    """The units to advise, or zeros for no advice; and a bound on the utility of advising from `frontier`."""
    unaided, nothing = game.unaided, 0 * frontier.unaided.mix
    plain = game.figures(unaided).payoff
    if not unaided.score:
        return nothing, plain
    distance, price = np.array([unaided.score]), game.instance.error_cost
    wanted = game.bias + unaided.score  # the gain that removes the bias
    # No gain further than this from it can beat giving no advice.
    radius = abs(wanted - unaided.quality) * (1 + PADDING) + TIE * unaided.score
    ends = wanted + _BOTH_SIDES * radius
    # The error is the largest of its tangents, so the optimum is where a tangent's best purchase touches it.
    low, high = ends[:, 0]
    for _ in range(_BISECTIONS):
        touch = (low + high) / 2
        found = frontier.best(distance, np.array([2 * price * (wanted - touch)]), *ends)
        low, high = (touch, high) if found.gain[0] > touch else (low, touch)
    most = unaided.cost + found.value[0] - price * (wanted - touch) * (wanted + touch) - game.least_loss
    found = frontier.best(distance, np.zeros(1), *(touch + _BOTH_SIDES * ROUNDING * np.ptp(ends)))
    utility = unaided.cost + found.value[0] - price * (wanted - found.gain[0]) ** 2 - game.least_loss
    gains = utility > plain + ROUNDING * max(abs(plain), unaided.cost)
    units = frontier.units(distance, found.gain, found.sector)[0] if gains else nothing
    return units, max(float(most), plain)


def _offer(instance: EuclideanInstance, units: Floats) -> dict[str, object]:
    return {"buy": by_action(instance.base.action_names, units)} if units.any() else {}


def _score(instance: EuclideanInstance, purchases: Sequence[Floats]) -> EuclideanResult:
    before, after = [], []
    for game, frontier, units in zip(_games(instance), instance.frontiers, purchases, strict=True):
        response = game.unaided
        before.append(game.figures(response))
        if units.any():
            paid = max(float(frontier.cost(units)) - response.cost, 0.0)
            quality = float(instance.base.quality_effects @ units)
            response = RegressionResponse(units, response.score, quality, response.cost, paid)
        after.append(game.figures(response))
    offers = [_offer(instance, units) for units in purchases]
    return result_of(instance, Play(instance.base, after, before), offers)
