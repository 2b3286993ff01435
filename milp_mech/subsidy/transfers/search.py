"""Solving the MILP, and turning its choices into exact bonuses.

Given who takes what, the bonuses obey differences: level[k] - level[j] >= r[i, k] - r[i, j] for each taker i of k,
and strictly so where i's tie would go to j. Longest paths give the least such bonuses. If they have a cycle
instead, the choices on it are cut off and the model is solved again.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Objective, quicksum

from milp_mech import highs
from milp_mech.result import Result
from milp_mech.settings import Settings
from milp_mech.status import Status
from milp_mech.subsidy import designer
from milp_mech.subsidy.figures import default_gap
from milp_mech.subsidy.five_outcomes import Share
from milp_mech.subsidy.piecewise import TIE, Floats, Indices
from milp_mech.subsidy.transfers import game
from milp_mech.subsidy.transfers.game import Menu
from milp_mech.subsidy.transfers.instance import TransferInstance
from milp_mech.subsidy.transfers.model import Types
from milp_mech.subsidy.transfers.single import single_bonus

# A strict preference, in rewards: clear of the game's tie tolerance.
_STRICT = 3 * TIE


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> Result:
    tolerance = settings.tolerance(model.baseline_utility.value, default_gap(instance.base))
    if instance.base.design.objective != "utility":
        tolerance = settings.tolerance(0.0, default_gap(instance.base))
    unchanged = [own.name for own in model.component_objects(Objective, active=True)] == ["objective"]
    best, answer = _optimum(instance, model, settings, tolerance / 2)
    if not any(True for _ in _users_rows(model)) and answer.status != Status.OPTIMAL:
        best = _better(best, game.score(instance, single_bonus(instance)))
    if best is None:
        return _unsolved(instance, answer, settings)
    if best.violations:
        return best
    if unchanged and answer.status == Status.OPTIMAL and instance.base.design.objective != "utility":
        best = _second(instance, model.clone(), settings, best, tolerance / 10)
    return best.certified(answer.bound if unchanged else None, tolerance, settings.clock)


def _users_rows(model: ConcreteModel) -> Any:
    return (row for row in designer.added_rows(model) if row.parent_component() is not model.cuts)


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
    own = replace(settings, clock=Share(settings.clock, settings.clock.remaining / 4))
    other, answer = _optimum(instance, model, own, give)
    kept = (
        other is not None
        and answer.status == Status.OPTIMAL
        and (other.improvement or 0.0) >= best.improvement - give
    )
    return other if other is not None and kept else best


def _unsolved(instance: TransferInstance, answer: highs.Answer, settings: Settings) -> Result:
    plain = game.score(instance, [game.no_bonus(options) for options in instance.options])
    empty = replace(plain, objective=None, details={**plain.details, "mechanism": None, "outcome": None})
    if answer.status != Status.INFEASIBLE:
        return replace(empty, violations=()).certified(None, 0.0, settings.clock)
    broken = plain.violations or ("limits: the added rows cannot all be met",)
    return replace(empty, status=Status.INFEASIBLE, violations=broken)


def _optimum(
    instance: TransferInstance, model: ConcreteModel, settings: Settings, gap: float
) -> tuple[Result | None, highs.Answer]:
    types, extended = model.types, any(True for _ in _users_rows(model))
    while True:
        answer = highs.solve(model, settings.clock, gap)
        if answer.values is None:
            return None, answer
        choice = np.array([max(types.options(i), key=lambda k: model.takes[i, k].value) for i in model.rent])
        levels = np.array([own.value for own in model.level.values()]).reshape(types.menu.max() + 1, -1)
        culprits: Sequence[int] = range(len(choice))
        # The model's own bonuses may be above the least ones for the sake of an added row.
        for start in [0 * levels, np.maximum(levels, 0)][: 1 + extended]:
            found, cycle = _least_levels(types, choice, start)
            if cycle:
                culprits = cycle
                break
            result = _checked(instance, model, choice, found)
            if not result.violations:
                return result, answer
        if extended and not cycle:
            return result, answer
        if settings.clock.expired:
            return None, replace(answer, status=settings.clock.stop_status)
        model.cuts[len(model.cuts)] = (
            quicksum(model.takes[i, choice[i]] for i in culprits) <= len(culprits) - 1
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
    """The types whose choices raised this target's bonus, back to a target that was met before or never raised."""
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
    for (i, k), variable in model.takes.items():
        variable.set_value(int(choice[i] == k))
    for place, variable in model.level.items():
        variable.set_value(levels[place], skip_validation=True)
    for i, variable in model.rent.items():
        variable.set_value(
            levels[types.menu[i], choice[i]] - types.reservation[i, choice[i]], skip_validation=True
        )
    figures = [game.figures_of(*pair) for pair in zip(instance.options, menus, strict=True)]
    broken = designer.broken_added_rows(model, figures, model.baseline_utility.value)
    return replace(result, violations=(*result.violations, *broken))
