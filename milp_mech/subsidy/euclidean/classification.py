"""Solving and scoring classification under Euclidean costs."""

from collections.abc import Sequence
from typing import Any

from milp_mech.result import Result
from milp_mech.settings import Clock, Settings
from milp_mech.subsidy.euclidean.advice import Advice, read_advice
from milp_mech.subsidy.euclidean.agent import Adviser
from milp_mech.subsidy.euclidean.bound import surplus_bound
from milp_mech.subsidy.euclidean.design import Designer
from milp_mech.subsidy.euclidean.frontier import Frontier
from milp_mech.subsidy.euclidean.game import EuclideanGame
from milp_mech.subsidy.euclidean.instance import EuclideanInstance
from milp_mech.subsidy.figures import default_gap
from milp_mech.subsidy.variants import offers_in, result_of


def solve(instance: EuclideanInstance, settings: Settings) -> Result:
    games = EuclideanGame.all_of(instance)
    utility = instance.base.shares @ [game.linear.baseline.payoff for game in games]
    tolerance = settings.tolerance(max(utility, 0.0), default_gap(instance.base))
    designers = [Designer(Adviser(game, game.frontier), tolerance, settings.clock) for game in games]
    result = _score(instance, [designer.advice() for designer in designers])
    after = result.details["outcome"]["groups"].values()
    bounds: list[Any] = [
        surplus_bound(designer, own["payoff"] - own["subsidy"] - game.linear.baseline.payoff)
        for designer, game, own in zip(designers, games, after, strict=True)
    ]
    bound = None if None in bounds else utility + instance.base.shares @ bounds
    tolerance = settings.tolerance(result.objective or 0.0, default_gap(instance.base))
    return result.certified(bound, tolerance, settings.clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[Frontier]) -> list[dict[str, Any]]:
    """Each group's best offer, if it may only be advised to buy from its own one of `frontiers`."""
    pairs = zip(EuclideanGame.all_of(instance), frontiers, strict=True)
    designers = (Designer(Adviser(*pair), default_gap(instance.base), Clock()) for pair in pairs)
    return [designer.advice().to_dict(instance.base.action_names) for designer in designers]


def evaluate(instance: EuclideanInstance, solution: Any) -> Result:
    actions = instance.base.action_names
    advice = [read_advice(offer, actions, key) for key, offer in offers_in(instance, solution)]
    return _score(instance, advice, forgive=bool(instance.source.overridden))


def _score(instance: EuclideanInstance, advice: Sequence[Advice], *, forgive: bool = False) -> Result:
    games = EuclideanGame.all_of(instance)
    after = [
        game.play(own, f"mechanism.{game.linear.group.name}", forgive=forgive)
        for game, own in zip(games, advice, strict=True)
    ]
    offers = [own.to_dict(instance.base.action_names) for own in advice]
    return result_of(instance, [game.linear.baseline for game in games], after, offers)
