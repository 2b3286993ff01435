"""Solving and scoring classification under Euclidean costs."""

import math
from collections.abc import Sequence
from dataclasses import replace

from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.variants.base import offers_in
from milp_mech.subsidy.variants.euclidean.advice import GroupAdvice, read_advice
from milp_mech.subsidy.variants.euclidean.bound import surplus_bound
from milp_mech.subsidy.variants.euclidean.design import AdviceDesigner
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.game import EuclideanGame
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, EuclideanResult, result_of

# A rough pass, to this share of the stakes, tells how much is to be gained and so how fine advice must be.
_ROUGH = 1e-4
# The bound's work grows in step with its accuracy, so even one group stops at this share of the gain.
_OF_GAIN = 1e-4


def solve(instance: EuclideanInstance, settings: Settings) -> EuclideanResult:
    games, clock = EuclideanGame.all_of(instance), settings.clock
    tolerance = Tolerance.of(instance.unaided, settings)
    tolerance = replace(tolerance, of_gain=tolerance.of_gain and _OF_GAIN)
    rough = [AdviceDesigner(game, game.frontier, _ROUGH * tolerance.size, clock).advice() for game in games]
    gap = min(tolerance.sought(_play(games, rough).objective), tolerance.of_parts)
    designers = [AdviceDesigner(game, game.frontier, gap, clock) for game in games]
    advice = [designer.advice() for designer in designers]
    play = _play(games, advice)
    bounds = [
        surplus_bound(designer, after.payoff - after.subsidy - before.payoff)
        for designer, after, before in zip(designers, play.groups, play.baseline, strict=True)
    ]
    bound = tolerance.reference + float(instance.base.shares @ bounds) if max(bounds) < math.inf else None
    result = result_of(instance, play, _offers(instance, advice))
    return result.certified(bound, tolerance.claimed(result.objective), clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[CostFrontier]) -> list[dict[str, object]]:
    """Each group's best offer, if it may only be advised to buy from its one of `frontiers`."""
    pairs = zip(EuclideanGame.all_of(instance), frontiers, strict=True)
    gap = Tolerance.of(instance.unaided, Settings()).of_parts
    return _offers(instance, [AdviceDesigner(*pair, gap, Clock()).advice() for pair in pairs])


def evaluate(instance: EuclideanInstance, solution: object) -> EuclideanResult:
    actions = instance.base.action_names
    advice = [read_advice(offer, actions, key) for key, offer in offers_in(instance, solution)]
    play = _play(EuclideanGame.all_of(instance), advice, forgive=bool(instance.source.overridden))
    return result_of(instance, play, _offers(instance, advice))


def _play(games: Sequence[EuclideanGame], advice: Sequence[GroupAdvice], *, forgive: bool = False) -> Play:
    after = [game.play(told, forgive=forgive) for game, told in zip(games, advice, strict=True)]
    return Play(games[0].base, after, [game.linear.baseline for game in games])


def _offers(instance: EuclideanInstance, advice: Sequence[GroupAdvice]) -> list[dict[str, object]]:
    return [told.to_dict(instance.base.action_names) for told in advice]
