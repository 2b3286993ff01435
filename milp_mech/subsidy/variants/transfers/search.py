"""Solving the MILP, and turning its choices into exact bonuses.

Given who takes what, the bonuses obey differences: level[k] - level[j] >= r[i, k] - r[i, j] for each taker i
of k, and strictly so where i's tie would go to j. Longest paths give the least such bonuses. If they have a
cycle instead, the choices on it are cut off and the model is solved again.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings, share_of
from milp_mech.core.status import Status
from milp_mech.core.tolerances import TIE
from milp_mech.search import highs
from milp_mech.search.attached import attached
from milp_mech.search.edits import Changes, changes_to
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.variants.transfers import cuts, game
from milp_mech.subsidy.variants.transfers.game import Menu
from milp_mech.subsidy.variants.transfers.instance import TransferInstance
from milp_mech.subsidy.variants.transfers.model import Types
from milp_mech.subsidy.variants.transfers.single import single_bonus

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


def solve_model(
    instance: TransferInstance, model: ConcreteModel, changes: Changes, settings: Settings
) -> AnyScored:
    accuracy = Tolerance.of(instance.base, settings, attached(model, designer.Books).baseline)
    own_objective = changes.objective is None
    gap = min(accuracy.sought(None), accuracy.of_parts) if own_objective else 0.0
    cuts.tighten(model, settings.clock)
    best, answer = _optimum(instance, model, changes, settings, gap / 2)
    if not changes and answer.status != Status.OPTIMAL:
        best = _better(best, game.score(instance, single_bonus(instance)))
    if best is None:
        return _unsolved(instance, answer, settings)
    aim = changes.aim()
    if best.violations:
        return best.aiming_at(aim)
    if own_objective and answer.status == Status.OPTIMAL and instance.base.design.objective.third_party:
        best = _second(instance, model.clone(), settings, best, gap / 10)
    bound = answer.bound if own_objective else None
    return best.certified(bound, accuracy.claimed(best.objective), settings.clock).aiming_at(aim)


def _better(first: AnyScored | None, second: AnyScored) -> AnyScored | None:
    if second.violations or (first is not None and (first.improvement or 0.0) >= (second.improvement or 0.0)):
        return first
    return second


def _second(
    instance: TransferInstance, model: ConcreteModel, settings: Settings, best: AnyScored, give: float
) -> AnyScored:
    """The second objective, which is not certified, gets a part of the time."""
    assert best.objective is not None and best.improvement is not None
    changes = changes_to(model, model.search_cuts)
    designer.pursue_second(model, (best.objective if best.maximise else -best.objective) - give / 2)
    own = replace(settings, clock=share_of(settings.clock, 1 / 4))
    other, answer = _optimum(instance, model, changes, own, give)
    kept = (
        other is not None
        and not other.violations
        and answer.status == Status.OPTIMAL
        and (other.improvement or 0.0) >= best.improvement - give
    )
    return other if other is not None and kept else best


def _unsolved(instance: TransferInstance, answer: highs.Answer, settings: Settings) -> AnyScored:
    plain = game.score(instance, [game.no_bonus(options) for options in instance.options])
    empty = outcome.without_mechanism(plain)
    if answer.status != Status.INFEASIBLE:
        return replace(empty, violations=()).certified(None, 0.0, settings.clock)
    broken = plain.violations or ("limits: the added rows cannot all be met",)
    return replace(empty, status=Status.INFEASIBLE, violations=broken)


def _optimum(
    instance: TransferInstance, model: ConcreteModel, changes: Changes, settings: Settings, gap: float
) -> tuple[AnyScored | None, highs.Answer]:
    """The best mechanism, and HiGHS's last answer with the best bound of any round."""
    types, extended, bounds, spare = model.types, bool(changes), [], None
    while True:
        answer = designer.solve(model, settings.clock, gap, **_OPTIONS)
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
            result = _checked(instance, model, changes, choice, levels)
            if (result.violations and extended) or changes.objective is not None:
                # An added row may need bonuses above the least ones, and another objective may want them.
                result = _checked(instance, model, changes, choice, _least_levels(types, choice, own)[0])
            if not result.violations or extended:
                return _better(result, spare) if spare else result, answer
        elif not extended:
            spare = _better(spare, _unadvised(instance, types, levels))
        if settings.clock.expired:
            return spare, replace(answer, status=settings.clock.stop_status)
        cuts.rule_out(model, choice, cycle or list(model.rent))


def _unadvised(instance: TransferInstance, types: Types, levels: Floats) -> AnyScored:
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


def _checked(
    instance: TransferInstance, model: ConcreteModel, changes: Changes, choice: Indices, levels: Floats
) -> AnyScored:
    """Play the game from the JSON, and check the user's rows on what it gives."""
    types, reward = model.types, instance.base.reward
    menus = [
        Menu(reward * levels[types.menu[types.group == g][0]], choice[types.group == g])
        for g in range(len(instance.options))
    ]
    result = game.evaluate(instance, game.score(instance, menus).details)
    played = [(variable, int(choice[i] == k)) for (i, k), variable in model.takes.items()]
    played += [(variable, levels[place]) for place, variable in model.level.items()]
    played += [
        (variable, levels[types.menu[i], choice[i]] - types.reservation[i, choice[i]])
        for i, variable in model.rent.items()
    ]
    for variable, number in played:
        variable.set_value(number, skip_validation=True)
    figures = [game.figures_of(*pair) for pair in zip(instance.options, menus, strict=True)]
    broken = Extended(model, changes).missed(
        Play(instance.base, figures, attached(model, designer.Books).baseline)
    )
    return replace(result, violations=(*result.violations, *broken))
