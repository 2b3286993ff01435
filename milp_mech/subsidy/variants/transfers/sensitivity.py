"""What bonuses earn and spend if costs are a little off. Each trial finds the ways to the targets anew."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from milp_mech.core.deferred import Deferred
from milp_mech.core.types import Floats
from milp_mech.subsidy.analysis.sensitivity.corners import Corners, Replay
from milp_mech.subsidy.analysis.sensitivity.miniature import Miniature, sample
from milp_mech.subsidy.data.uncertainty import COST_ERRORS
from milp_mech.subsidy.game.outcome import Sensitivity, play_of
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.variants.base import on_base
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.game import TransferResult
from milp_mech.subsidy.variants.transfers.instance import TransferInstance

# Of more pairs of a type and a target than this, a sample of the types is played.
_MOST_PAIRS = 300


def with_sensitivity(result: TransferResult) -> TransferResult:
    return result.detailing({"sensitivity": Deferred(partial(_of_bonuses, result))})


def _of_bonuses(result: TransferResult) -> list[Sensitivity]:
    offers = list((result.details["mechanism"] or {}).values())
    if not any(offer["bonus"] or "recommendation" in offer for offer in offers):
        return []
    # A target with no bonus draws nobody.
    instance = result.instance
    paid = tuple(target for target in instance.targets if any(target.name in own["bonus"] for own in offers))
    bonuses = [np.array([0.0, *(own["bonus"].get(target.name, 0.0) for target in paid)]) for own in offers]
    small = _thinned(replace(instance, targets=paid))
    whole, everyone = play_of(on_base(result)), small.types is instance.types
    replay: Replay = partial(_replayed, small, bonuses)
    if not everyone:
        at_estimates = replay([1.0] * len(instance.base.actions))
        replay = Miniature(whole, at_estimates, replay, np.arange(len(offers)), instance.base.shares).at
    return Corners(whole, replay, instance.base.improves).rows(COST_ERRORS, everyone=everyone)


def _thinned(instance: TransferInstance) -> TransferInstance:
    count = max(_MOST_PAIRS // (1 + len(instance.targets)) // len(instance.types), 20)
    if all(len(mass) <= count for _, mass in instance.types):
        return instance
    types = []
    for points, mass in instance.types:
        order = np.argsort(points @ instance.base.weights, kind="stable")
        kept, weight = sample(mass[order], np.ones(len(mass), dtype=bool), count)
        types.append((points[order[kept]], weight))
    return replace(instance, types=tuple(types))


def _replayed(instance: TransferInstance, bonuses: Sequence[Floats], costs: Sequence[float]) -> Play:
    other = replace(instance, base=instance.base.at((*costs, 1.0, 1.0)))
    menus = [options.unadvised(bonus) for options, bonus in zip(other.options, bonuses, strict=True)]
    return game.play(other, menus)
