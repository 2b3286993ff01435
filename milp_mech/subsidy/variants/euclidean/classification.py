"""Solving and scoring classification under Euclidean costs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.variants.base import offers_in, result_of
from milp_mech.subsidy.variants.euclidean.advice import Advice, read_advice
from milp_mech.subsidy.variants.euclidean.agent import Adviser
from milp_mech.subsidy.variants.euclidean.bound import surplus_bound
from milp_mech.subsidy.variants.euclidean.design import Designer
from milp_mech.subsidy.variants.euclidean.frontier import Frontier
from milp_mech.subsidy.variants.euclidean.game import EuclideanGame
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance

_ROUGH = 1e-4  # of the stakes
# The bound's work grows in step with its accuracy, so even one group stops at this share of the gain.
_OF_GAIN = 1e-4


def solve(instance: EuclideanInstance, settings: Settings) -> AnyScored:
    games = EuclideanGame.all_of(instance)
    tolerance = Tolerance.of(instance.unaided, settings)
    tolerance = replace(tolerance, of_gain=tolerance.of_gain and _OF_GAIN)
    advisers = [Adviser(game, game.frontier) for game in games]
    # A rough pass tells how much is to be gained, and so how fine the advice must be.
    rough = [Designer(adviser, _ROUGH * tolerance.size, settings.clock).advice() for adviser in advisers]
    gap = min(tolerance.sought(_score(instance, rough).objective), tolerance.of_parts)
    designers = [Designer(adviser, gap, settings.clock) for adviser in advisers]
    result = _score(instance, [designer.advice() for designer in designers])
    after = result.details["outcome"]["groups"].values()
    bounds: list[Any] = [
        surplus_bound(designer, own["payoff"] - own["subsidy"] - game.linear.baseline.payoff)
        for designer, game, own in zip(designers, games, after, strict=True)
    ]
    bound = None if None in bounds else tolerance.reference + instance.base.shares @ bounds
    return result.certified(bound, tolerance.claimed(result.objective), settings.clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[Frontier]) -> list[dict[str, Any]]:
    """Each group's best offer, if it may only be advised to buy from its own one of `frontiers`."""
    pairs = zip(EuclideanGame.all_of(instance), frontiers, strict=True)
    gap = Tolerance.of(instance.unaided, Settings()).of_parts
    designers = (Designer(Adviser(*pair), gap, Clock()) for pair in pairs)
    return [designer.advice().to_dict(instance.base.action_names) for designer in designers]


def evaluate(instance: EuclideanInstance, solution: Any) -> AnyScored:
    actions = instance.base.action_names
    advice = [read_advice(offer, actions, key) for key, offer in offers_in(instance, solution)]
    return _score(instance, advice, forgive=bool(instance.source.overridden))


def _score(instance: EuclideanInstance, advice: Sequence[Advice], *, forgive: bool = False) -> AnyScored:
    games = EuclideanGame.all_of(instance)
    after = [
        game.play(own, f"mechanism.{game.linear.group.name}", forgive=forgive)
        for game, own in zip(games, advice, strict=True)
    ]
    offers = [own.to_dict(instance.base.action_names) for own in advice]
    return result_of(instance, [game.linear.baseline for game in games], after, offers)
