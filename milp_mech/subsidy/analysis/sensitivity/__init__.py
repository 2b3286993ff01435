"""What an offer earns and spends if costs are a little off, from a few plays of the game."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from milp_mech.core.deferred import Deferred
from milp_mech.core.settings import Status
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.analysis.describe.accounts import mechanism_of
from milp_mech.subsidy.analysis.sensitivity.corners import Corners, Replay, Trial
from milp_mech.subsidy.analysis.sensitivity.miniature import Miniature
from milp_mech.subsidy.game.guarantee.worst_case import WorstCase
from milp_mech.subsidy.game.outcome import Sensitivity, SubsidyResult, play_of
from milp_mech.subsidy.game.play import Play

ERRORS = (0.01, 0.05, 0.1)


def with_sensitivity(result: SubsidyResult) -> SubsidyResult:
    return result.detailing({"sensitivity": Deferred(partial(_of_offers, result))})


def _of_offers(result: SubsidyResult) -> list[Sensitivity]:
    if result.details["mechanism"] is None:
        return []
    instance, mechanism = result.instance, mechanism_of(result)
    if not any(any(offer.discount.values()) or offer.advises for offer in mechanism):
        return []
    play = play_of(result, mechanism)
    rates = np.array([offer.rates(instance) for offer in mechanism])
    deepest = float((rates / [group.lowest_costs for group in instance.groups]).max())
    # A solve takes far longer than a play, so it can afford a larger sample.
    small = Miniature.of(play, generous=result.status != Status.EVALUATED)
    replay: Replay = partial(_replayed, play) if small is None else small.at
    favoured = np.asarray(rates.any(axis=0)) if rates.any() else instance.improves
    corners = Corners(replay, favoured)
    rows = sampled(play, corners, lambda error: deepest < (1 - error) * (1 - TIE), small is None)
    worst = result.details.get("worst_case")
    return rows if worst is None else [_guaranteed(row, worst, play) for row in rows]


def _replayed(play: Play, costs: Sequence[float]) -> Play:
    return play.at((*costs, 1.0, 1.0))


def sampled(
    play: Play, corners: Corners, is_playable: Callable[[float], bool], everyone: bool
) -> list[Sensitivity]:
    """Each box holds the smaller ones, so a row takes in all that was tried before it."""
    rows, trials = [], [Trial.of(play, (1.0,) * len(play.instance.actions))]
    for error in ERRORS:
        row = Sensitivity(
            error=error,
            surplus=None,
            subsidy=None,
            gain=None,
            factors={},
            broken=[],
            proved=False,
            everyone=everyone,
        )
        if is_playable(error):
            trials += corners.tried(error)
            worst = min(trials, key=lambda trial: trial.surplus)
            row["surplus"] = worst.surplus
            row["subsidy"] = max(trial.subsidy for trial in trials)
            row["gain"] = min(trial.gain for trial in trials)
            row["factors"] = dict(zip(play.instance.action_names, worst.costs, strict=True))
            row["broken"] = list(dict.fromkeys(key for trial in trials for key in trial.broken))
        rows.append(row)
    return rows


def _guaranteed(row: Sensitivity, worst: WorstCase, play: Play) -> Sensitivity:
    """A guarantee for just this box proves the row."""
    box = worst["uncertainty"]
    if box["reward"] or box["quality"] or set(box["costs"].values()) != {row["error"]}:
        return row
    row = row.copy()
    row["surplus"], row["subsidy"], row["proved"] = worst["surplus"], worst["subsidy"], worst["proved"]
    if not play.instance.design.objective.third_party:
        row["gain"], row["factors"] = worst["surplus"], worst["factors"]["costs"]
    return row
