"""Solving the MILP, and turning its choices into exact bonuses.

Given who takes what, the bonuses obey differences: level[k] - level[j] >= r[i, k] - r[i, j] for each taker i
of k, and strictly so where i's tie would go to j. Longest paths give the least such bonuses. If they have a
cycle instead, the choices on it are cut off and the model is solved again.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech import highs
from milp_mech.result import Result
from milp_mech.settings import Settings, share_of
from milp_mech.status import Status
from milp_mech.subsidy import designer, outcome
from milp_mech.subsidy.figures import default_gap
from milp_mech.subsidy.piecewise import TIE, Floats, Indices
from milp_mech.subsidy.transfers import cuts, game
from milp_mech.subsidy.transfers.game import Menu
from milp_mech.subsidy.transfers.instance import TransferInstance
from milp_mech.subsidy.transfers.model import Types, ranges
from milp_mech.subsidy.transfers.single import single_bonus

# A strict preference, in rewards: clear of the game's tie tolerance.
_STRICT = 3 * TIE
# Strong branching, restarts and sub-MIPs cost more here than they save.
_OPTIONS: dict[str, Any] = {
    "mip_pscost_minreliable": 1,
    "mip_allow_restart": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_allow_cut_separation_at_nodes": False,
}


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> Result:
    gap, own_designer = default_gap(instance.base), instance.base.design.objective == "utility"
    tolerance = settings.tolerance(own_designer * max(model.baseline_utility.value, 0.0), gap)
    unchanged = designer.keeps_objective(model)
    cuts.tighten(model, settings.clock)
    best, answer = _optimum(instance, model, settings, tolerance / 2)
    if not _is_extended(model) and answer.status != Status.OPTIMAL:
        best = _better(best, game.score(instance, single_bonus(instance)))
    if best is None:
        return _unsolved(instance, answer, settings)
    if best.violations:
        return best
    if unchanged and answer.status == Status.OPTIMAL and not own_designer:
        best = _second(instance, model.clone(), settings, best, tolerance / 10)
    tolerance = settings.tolerance(best.objective or 0.0, gap)
    return best.certified(answer.bound if unchanged else None, tolerance, settings.clock)


def _is_extended(model: ConcreteModel) -> bool:
    """Whether the user has added rows, or fixed or bounded a variable."""
    added = any(row.parent_component() is not model.cuts for row in designer.added_rows(model))
    return added or ranges(model) != model.own_ranges


def _better(first: Result | None, second: Result) -> Result | None:
    if second.violations or (first is not None and (first.improvement or 0.0) >= (second.improvement or 0.0)):
        return first
    return second


def _second(
    instance: TransferInstance, model: ConcreteModel, settings: Settings, best: Result, give: float
) -> Result:
    """The second objective, which is not certified, gets a part of the time."""
    assert best.objective is not None and best.improvement is not None
    designer.pursue_second(model, best.objective - give / 2 if best.maximise else best.objective + give / 2)
    model.own_rows["limits"] = len(model.limits)
    own = replace(settings, clock=share_of(settings.clock, 1 / 4))
    other, answer = _optimum(instance, model, own, give)
    kept = (
        other is not None
        and answer.status == Status.OPTIMAL
        and (other.improvement or 0.0) >= best.improvement - give
    )
    return other if other is not None and kept else best


def _unsolved(instance: TransferInstance, answer: highs.Answer, settings: Settings) -> Result:
    plain = game.score(instance, [game.no_bonus(options) for options in instance.options])
    empty = outcome.without_mechanism(plain)
    if answer.status != Status.INFEASIBLE:
        return replace(empty, violations=()).certified(None, 0.0, settings.clock)
    broken = plain.violations or ("limits: the added rows cannot all be met",)
    return replace(empty, status=Status.INFEASIBLE, violations=broken)


def _optimum(
    instance: TransferInstance, model: ConcreteModel, settings: Settings, gap: float
) -> tuple[Result | None, highs.Answer]:
    """The best mechanism, and HiGHS's last answer with the best bound of any round."""
    types, extended, bounds, spare = model.types, _is_extended(model), [], None
    while True:
        answer = highs.solve(model, settings.clock, gap, **_OPTIONS)
        bounds += [] if answer.bound is None else [answer.bound]
        answer = replace(
            answer, bound=(max if model.objective.is_minimizing() else min)(bounds, default=None)
        )
        if answer.values is None:
            return spare, answer
        choice = np.array([max(types.options(i), key=lambda k: model.takes[i, k].value) for i in model.rent])
        own = np.maximum([level.value for level in model.level.values()], 0.0).reshape(
            types.menu.max() + 1, -1
        )
        levels, cycle = _least_levels(types, choice, 0 * own)
        if not cycle:
            result = _checked(instance, model, choice, levels)
            if result.violations and extended:
                # An added row may need bonuses above the least ones.
                result = _checked(instance, model, choice, _least_levels(types, choice, own)[0])
            if not result.violations or extended:
                return _better(result, spare) if spare else result, answer
        elif not extended:
            spare = _better(spare, _unadvised(instance, types, levels))
        if settings.clock.expired:
            return spare, replace(answer, status=settings.clock.stop_status)
        cuts.rule_out(model, choice, cycle or list(model.rent))


def _unadvised(instance: TransferInstance, types: Types, levels: Floats) -> Result:
    """What agents make of bonuses that do not support the choices they were meant for."""
    own = (levels[types.menu[types.group == g][0]] for g in range(len(instance.options)))
    bonuses = (instance.base.reward * np.r_[0, level[1:]] for level in own)
    return game.score(
        instance, [game.unadvised(*pair) for pair in zip(instance.options, bonuses, strict=True)]
    )


def _least_levels(types: Types, choice: Indices, start: Floats) -> tuple[Floats, list[int]]:
    """The least bonuses above `start` that support the choices; or else the types on a cycle."""
    levels, count = start.copy(), start.shape[1]
    own = np.arange(len(choice)), choice
    edges = (
        types.reservation[own][:, None]
        - types.reservation
        + _STRICT * (types.rank > types.rank[own][:, None])
    )
    for menu, level in enumerate(levels):
        members, cause = np.flatnonzero(types.menu == menu), {}
        for _ in range(2 * count + 2):
            raised = None
            for i in members[(level + edges[members]).max(axis=1) > level[choice[members]] + TIE / 10]:
                rival = int((level + edges[i]).argmax())
                if level[rival] + edges[i, rival] > level[choice[i]] + TIE / 10:
                    level[choice[i]], raised = level[rival] + edges[i, rival], choice[i]
                    cause[raised] = int(i), rival
            if raised is None or 0 in cause:
                break
        if raised is not None:
            return levels, _trace(cause, 0 if 0 in cause else raised)
    return levels, []


def _trace(cause: dict[int, tuple[int, int]], target: int) -> list[int]:
    """The types whose choices raised this bonus, back to one that was met before or never raised."""
    culprits = []
    while target in cause:
        culprit, target = cause.pop(target)
        culprits.append(culprit)
    return culprits


def _checked(instance: TransferInstance, model: ConcreteModel, choice: Indices, levels: Floats) -> Result:
    """Play the game from the JSON, and check the user's rows on what it gives."""
    types, reward = model.types, instance.base.reward
    menus = [
        Menu(reward * levels[types.menu[types.group == g][0]], choice[types.group == g])
        for g in range(len(instance.options))
    ]
    result = game.evaluate(instance, game.score(instance, menus).details)
    moved = [
        f"{level.name}: is outside its bounds when the mechanism is re-scored"
        for place, level in model.level.items()
        if abs(levels[place] - np.clip(levels[place], *[level.value] * 2 if level.fixed else level.bounds))
        > 1e-7
    ]
    for (i, k), variable in model.takes.items():
        variable.set_value(int(choice[i] == k))
    for place, variable in model.level.items():
        variable.set_value(variable.value if variable.fixed else levels[place], skip_validation=True)
    for i, variable in model.rent.items():
        variable.set_value(
            levels[types.menu[i], choice[i]] - types.reservation[i, choice[i]], skip_validation=True
        )
    figures = [game.figures_of(*pair) for pair in zip(instance.options, menus, strict=True)]
    broken = designer.broken_added_rows(model, figures, model.baseline_utility.value)
    return replace(result, violations=(*result.violations, *moved, *broken))
