"""What an offer earns and spends if costs are a little off, from a few plays of the game."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from milp_mech.core.deferred import Deferred
from milp_mech.core.settings import Status
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.analysis.describe.accounts import makes_offer, mechanism_of
from milp_mech.subsidy.analysis.sensitivity.corners import Corners, replayed
from milp_mech.subsidy.analysis.sensitivity.miniature import Miniature
from milp_mech.subsidy.data.uncertainty import COST_ERRORS
from milp_mech.subsidy.game.guarantee.worst_case import WorstCase
from milp_mech.subsidy.game.outcome import Sensitivity, SubsidyResult, play_of


def with_sensitivity(result: SubsidyResult) -> SubsidyResult:
    return result.detailing({"sensitivity": Deferred(partial(_of_offers, result))})


def _of_offers(result: SubsidyResult) -> list[Sensitivity]:
    if not makes_offer(result):
        return []
    instance, play = result.instance, play_of(result, mechanism_of(result))
    rates = np.array([offer.rates(instance) for offer in play.mechanism])
    deepest = (rates / [group.lowest_costs for group in instance.groups]).max()
    playable = [error for error in COST_ERRORS if deepest < (1 - error) * (1 - TIE)]
    favoured = rates.max(axis=0) > 0 if rates.any() else instance.improves
    small = Miniature.of(play, is_solved=result.status != Status.EVALUATED)
    replay = partial(replayed, play) if small is None else small.at
    rows = Corners(play, replay, favoured).rows(playable, everyone=small is None)
    if "worst_case" not in result.details:
        return rows
    return _nested([_guaranteed(row, result, result.details["worst_case"]) for row in rows])


def _guaranteed(row: Sensitivity, result: SubsidyResult, worst: WorstCase) -> Sensitivity:
    """A guarantee for just this box proves the row. One for a wider box overrules the noise of a sample."""
    box = worst["uncertainty"]
    if row["surplus"] is None or row["subsidy"] is None or min(box["costs"].values()) < row["error"]:
        return row
    if box["reward"] or box["quality"] or max(box["costs"].values()) > row["error"]:
        row["surplus"] = max(row["surplus"], worst["surplus"])
        row["subsidy"] = min(row["subsidy"], worst["subsidy"])
    else:
        row["surplus"], row["subsidy"], row["proved"] = worst["surplus"], worst["subsidy"], worst["proved"]
    if not result.instance.design.objective.third_party:
        row["gain"] = row["surplus"]
        row["factors"] = worst["factors"]["costs"] if row["proved"] else row["factors"]
    breached = {violation.partition(":")[0] for violation in result.violations}
    row["broken"] = [key for key in row["broken"] if key in breached]
    return row


def _nested(rows: list[Sensitivity]) -> list[Sensitivity]:
    """A proof may find worse than the corners of a wider box do."""
    for narrow, wide in pairwise(rows):
        wide["surplus"] = _worse(min, wide["surplus"], narrow["surplus"])
        wide["subsidy"] = _worse(max, wide["subsidy"], narrow["subsidy"])
        wide["gain"] = _worse(min, wide["gain"], narrow["gain"])
    return rows


def _worse(pick: Callable[[float, float], float], one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else pick(one, other)
