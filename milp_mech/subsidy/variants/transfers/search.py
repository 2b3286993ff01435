"""Solving the MILP with cuts that every scheme obeys, and turning its choices into exact bonuses.

Given who takes what, the bonuses obey differences: level[k] - level[j] >= r[i, k] - r[i, j] for each taker i
of k, and strictly so where i's tie would go to j. Longest paths give the least such bonuses. If they have a
cycle instead, the choices on it are cut off and the model is solved again.

An objective that rewards the agents' rent wants larger bonuses. Shortest paths then give the greatest that
stay below HiGHS's. All bonuses between those and the least support the same choices.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from pyomo.core import ConcreteModel, quicksum

from milp_mech.core.settings import Clock, Settings, Status
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.search import lexicographic
from milp_mech.search.edits import Changes
from milp_mech.subsidy.game.outcome import without_mechanism
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.stage import GIVE, ModelStage
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.game import STRICT, TransferResult
from milp_mech.subsidy.variants.transfers.instance import Bonuses, TransferInstance
from milp_mech.subsidy.variants.transfers.model import TypeTable, tie_breaks

# The shares of the way back to the least bonuses that are tried, where HiGHS's just pass a limit.
_RETREATS = (0.0, *4.0 ** np.arange(-18, 1))
_ROUNDS = 6  # of cuts
_WORTH_ADDING = 0.02  # the least violation of a cut
_SMALL = 200  # binaries, which HiGHS needs no help with
_UNREACHABLE = 1e100  # stands in for an infinite reservation


def solve_model(
    instance: TransferInstance, model: ConcreteModel, changes: Changes, settings: Settings
) -> TransferResult:
    tolerance = Tolerance.of(instance.base, settings, instance.baseline)
    gap = min(tolerance.sought(None), tolerance.of_parts) if changes.objective is None else 0.0
    stage = BonusStage(Extended(model, changes), settings.clock, gap / 2, instance=instance)
    tighten(model, settings.clock)
    best, bound = lexicographic.optimise(stage, GIVE)
    if stage.broken is not None:
        return stage.broken.aiming_at(changes.aim())
    if not changes and stage.status != Status.OPTIMAL:
        stage.consider(game.single_bonus(instance))
        best = stage.incumbent.solution
    if best is None:
        plain = game.score(instance, [options.no_bonus for options in instance.options])
        empty = without_mechanism(plain)
        if stage.status != Status.INFEASIBLE:
            return replace(empty, violations=()).certified(None, 0.0, settings.clock)
        broken = plain.violations or ("limits: the added rows cannot all be met",)
        return replace(empty, status=Status.INFEASIBLE, violations=broken)
    proves = changes.objective is None and math.isfinite(bound)
    stated = instance.base.design.objective.sign * bound if proves else None
    return best.certified(stated, tolerance.claimed(best.objective), settings.clock).aiming_at(changes.aim())


@dataclass(eq=False, kw_only=True)
class BonusStage(ModelStage[TransferResult]):
    # Strong branching, restarts and sub-MIPs cost more here than they save.
    options: ClassVar[dict[str, object]] = {
        "mip_pscost_minreliable": 1,
        "mip_allow_restart": False,
        "mip_heuristic_run_rins": False,
        "mip_heuristic_run_rens": False,
        "mip_allow_cut_separation_at_nodes": False,
    }
    second_time = 1 / 4
    second_gap = 1 / 5

    instance: TransferInstance
    # The solution of a model that the user changed, if it fails when it is re-scored.
    broken: TransferResult | None = field(default=None, init=False)

    def among(self, least: float) -> Self | None:
        return super().among(least) if self.instance.base.design.objective.third_party else None

    def consider(self, menus: list[Bonuses]) -> None:
        if not (result := game.score(self.instance, menus)).violations:
            self.offer(result, game.play(self.instance, menus))

    def confirm(self) -> bool:
        model, types = self.model, self.model.types
        choice = np.array([max(types.options(i), key=lambda k: model.takes[i, k].value) for i in model.rent])
        solved = np.maximum([level.value for level in model.level.values()], 0.0)
        solved = solved.reshape(types.menu.max() + 1, -1)
        least, cycle = _raised(types, choice, 0 * solved)
        if not cycle:
            for levels in self._candidates(choice, least, solved):
                result, play = self._replay(choice, levels)
                if not result.violations:
                    self.offer(result, play, wins_ties=True)
                    return True
            if self.changes:
                self.broken = result
                return True
        elif not self.changes:
            # These bonuses do not support the choices that they were meant for, but may be worth something.
            least[:, 0] = 0
            pairs = zip(self.instance.options, self._bonuses(least), strict=True)
            self.consider([options.unadvised(bonus) for options, bonus in pairs])
        rule_out(model, choice, cycle or list(model.rent))
        return False

    def _candidates(self, choice: Indices, least: Floats, solved: Floats) -> Iterator[Floats]:
        """Levels that support the choices, from the most wanted. `solved` are HiGHS's, which nearly do."""
        types = self.model.types
        if self.instance.rewards_rent and self.changes.objective is None:
            wanted = np.full(solved.shape, bool(self.changes))  # an added row may ask for an idle bonus
            wanted[types.menu, choice] = True
            most = _lowered(types, choice, solved * wanted, least)
            yield from (most - share * (most - least) for share in _RETREATS)
            return
        if self.changes.objective is None:
            yield least
        if self.changes:
            # An added row may need bonuses above the least ones, and another objective may want them.
            raised, cycle = _raised(types, choice, solved)
            yield _lowered(types, choice, solved, least) if cycle else raised

    def _bonuses(self, levels: Floats) -> Floats:
        """In money, one row a group."""
        shape = len(self.instance.options), levels.shape[1]
        return self.instance.base.reward * np.broadcast_to(levels, shape)

    def _replay(self, choice: Indices, levels: Floats) -> tuple[TransferResult, Play]:
        """Play the game from the JSON, and check the user's rows on what it gives."""
        instance, model, types = self.instance, self.model, self.model.types
        menus = [Bonuses(bonus, choice[types.group == g]) for g, bonus in enumerate(self._bonuses(levels))]
        result = game.evaluate(instance, game.score(instance, menus).details)
        play = game.play(instance, menus)
        rents = levels[types.menu, choice] - types.reservation[np.arange(len(choice)), choice]
        takes = np.eye(levels.shape[1], dtype=int)[choice]
        for variables, values in (model.takes, takes), (model.level, levels), (model.rent, rents):
            variables.set_values({index: values[index].item() for index in variables}, skip_validation=True)
        return replace(result, violations=(*result.violations, *self.extended.missed(play))), play


def _leads(types: TypeTable, choice: Indices) -> Floats:
    """By how much the level of each type's choice must exceed that of each other target."""
    chosen = np.arange(len(choice))[:, None], choice[:, None]
    return types.reservation[chosen] - types.reservation + STRICT * (types.rank > types.rank[chosen])


def _raised(types: TypeTable, choice: Indices, start: Floats) -> tuple[Floats, list[int]]:
    """The least levels above `start` that support the choices; or else the types on a cycle."""
    levels, leads = start.copy(), _leads(types, choice)
    for menu, level in enumerate(levels):
        members, cause = np.flatnonzero(types.menu == menu), {}
        for _ in range(2 * len(level) + 2):
            raised = None
            for i in members[(level + leads[members]).max(axis=1) > level[choice[members]] + TIE / 10]:
                rival = int((level + leads[i]).argmax())
                if level[rival] + leads[i, rival] > level[choice[i]] + TIE / 10:
                    raised = choice[i]
                    level[raised] = level[rival] + leads[i, rival]
                    cause[raised] = int(i), rival
            if raised is None or 0 in cause:
                break
        if raised is not None:
            return levels, _trace(cause, 0 if 0 in cause else raised)
    return levels, []


def _lowered(types: TypeTable, choice: Indices, start: Floats, least: Floats) -> Floats:
    """The greatest levels that support the choices, and exceed `start` only where the `least` do."""
    levels, leads = np.maximum(start, least), _leads(types, choice)
    for _ in range(levels.shape[1]):
        np.minimum.at(levels, types.menu, levels[types.menu, choice][:, None] - leads)
        levels = np.maximum(levels, least)
    return levels


def _trace(cause: dict[int, tuple[int, int]], target: int) -> list[int]:
    """The types whose choices raised this bonus, back to one that was met before or never raised."""
    culprits = []
    while target in cause:
        culprit, target = cause.pop(target)
        culprits.append(culprit)
    return culprits


def tighten(model: ConcreteModel, clock: Clock) -> None:
    """Cut off the relaxation's optimum a few times."""
    for _ in range(_ROUNDS if model.types.paired and len(model.takes) > _SMALL else 0):
        answer, before = designer.solve(model, clock, relaxed=True), len(model.search_cuts)
        if answer.values is None or clock.expired:
            return
        shares = np.zeros(model.types.possible.shape)
        shares[model.types.possible] = [variable.value for variable in model.takes.values()]
        for i, j in model.types.pairs():
            _keep_order(model, model.types, i, j, shares)
            _keep_ties(model, model.types, i, j, shares)
        if len(model.search_cuts) == before:
            return


def _keep_order(model: ConcreteModel, types: TypeTable, i: int, j: int, shares: Floats) -> None:
    """Single crossing: rank targets by i's advantage over j. Then j never takes one that comes before i's."""
    lead = np.subtract(*np.minimum(types.reservation[[i, j]], _UNREACHABLE))
    order = np.argsort(lead, kind="stable")
    excess = np.cumsum((shares[j] - shares[i])[order])[:-1] * (np.diff(lead[order]) > 10 * TIE)
    if excess.max() > _WORTH_ADDING:
        first = order[: excess.argmax() + 1].tolist()
        mine, theirs = (quicksum(model.takes[t, k] for k in first if types.possible[t, k]) for t in (i, j))
        model.search_cuts.add(theirs <= mine)


def _keep_ties(model: ConcreteModel, types: TypeTable, i: int, j: int, shares: Floats) -> None:
    if np.abs(shares[i] - shares[j]).max() > _WORTH_ADDING:
        for _, row in tie_breaks(model, types, i, j, np.flatnonzero(shares[i] > 0.25).tolist()):
            model.search_cuts.add(row)


def rule_out(model: ConcreteModel, choice: Indices, culprits: list[int]) -> None:
    """No bonuses make the culprits choose so. The ties around these choices are likely to fail next."""
    model.search_cuts.add(quicksum(model.takes[i, choice[i]] for i in culprits) <= len(culprits) - 1)
    for i, j in model.types.pairs() if not len(model.tie_break) else ():
        for _, row in tie_breaks(model, model.types, i, j, (choice[i], choice[j])):
            model.search_cuts.add(row)
