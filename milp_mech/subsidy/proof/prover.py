"""The two stages of a classification: the first objective with its bound, and then the second."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from milp_mech.core.errors import NotApplicable
from milp_mech.core.settings import Settings
from milp_mech.search.best_first import Incumbent
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.heuristics.grid import algorithm_4
from milp_mech.subsidy.proof import voluntary
from milp_mech.subsidy.proof.bounding import Bounding
from milp_mech.subsidy.proof.goal import BestPlay, Goal
from milp_mech.subsidy.proof.search import BranchAndPrice

# The share of the gap that the search closes to. The second objective and simpler offers may use the rest.
SEARCHED = 0.9
# The second objective is not certified, so its search is cut off.
SECOND_ROUNDS, SECOND_CELLS, SECOND_GAP = 60, 50_000, 2e-5
# After this many rounds, a search that has found no gain settles for the widest gap.
PATIENCE = 20


class Prover:
    """The first stage. Its bound holds for every mechanism only if it is `complete`."""

    incumbent: Incumbent[Play]

    def __init__(self, goal: Goal, bounding: Callable[[Goal], Bounding], settings: Settings) -> None:
        self.goal, self.bounding, self.settings = goal, bounding, settings
        self.tolerance = Tolerance.of(goal.instance, settings, goal.baseline)
        self.incumbent = self._best = BestPlay(goal, lambda value: self.tolerance.sought(goal.sign * value))
        self.bound, self.complete, self._rounds = math.inf, True, 0
        self.watch: Callable[[Play, float], None] = lambda best, bound: None  # after each round
        self.consider(goal.unaided)

    def consider(self, play: Play) -> None:
        """Keep the play if it is the best, or a repair of it if it only tempts agents to hide their group."""
        is_voluntary = self.goal.instance.design.offers == "voluntary"
        kept = self._best.consider(play)
        if is_voluntary and not kept and replace(self.goal, probes=()).value(play) > self._best.value:
            for repaired in voluntary.repairs(play):
                self._best.consider(repaired)

    def run(self) -> float:
        # The simplest search finds its own way sooner than a grid can show it.
        instance = self.goal.instance
        simple = len(instance.groups) == 1 and instance.improves.sum() <= 1
        if not simple:
            self._try_the_grid()
        self._search = self._searched()
        if simple and not self._is_proved:
            self._try_the_grid()
        return self.bound

    def among(self, least: float) -> "_Second | None":
        if self.settings.clock.expired or self._best.solution is None or not self._may_have_ties():
            return None
        return _Second(self.goal, self._search, self._best.solution, least)

    @property
    def _is_proved(self) -> bool:
        return self.bound - self._best.value <= self._best.gap

    def _try_the_grid(self) -> None:
        """So that an answer is never worse than that heuristic's."""
        instance = self.goal.instance
        if instance.by_person or instance.scenarios:  # the grid knows only mean costs
            return
        with suppress(NotApplicable):
            self.consider(self.goal.unaided.under(read_mechanism(instance, algorithm_4(instance).solution)))

    def _searched(self) -> BranchAndPrice:
        """One search, unless offers are voluntary and its optimum shows that another probe is needed."""
        is_voluntary, clock = self.goal.instance.design.offers == "voluntary", self.settings.clock
        goal, loosest = replace(self.goal, probes=()) if is_voluntary else self.goal, 0.0
        while True:
            bounding, relaxed = self.bounding(goal), BestPlay(goal, partial(self._gap_at, loosest=loosest))
            if self._best.solution is not None:
                relaxed.consider(self._best.solution)
            search = BranchAndPrice(relaxed, bounding, clock, self.consider)
            search.tree.progress = self._end_round
            self.bound, self.complete = min(search.run(), self.bound), bounding.complete
            known = goal.probes or ()
            tempted = voluntary.temptations(relaxed.solution) if is_voluntary and relaxed.solution else []
            probes = [probe for probe in tempted if probe not in known]
            if self._is_proved or clock.expired or not (probes or loosest):
                return search
            goal = replace(goal, probes=(*known, *probes))
            loosest = min(self.bound - self._best.value, 1e-2 * goal.size) / 20 if probes else 0.0

    def _gap_at(self, value: float, loosest: float) -> float:
        return max(SEARCHED * self._best.gap_at(value), loosest)

    def _end_round(self, bound: float) -> None:
        self._rounds += 1
        if self._rounds == PATIENCE:
            self.tolerance = replace(self.tolerance, negligible=1.0)
        self.settings.progress(self.goal.stated(self._best.value), self.goal.stated(min(bound, self.bound)))
        if self._best.solution is not None:
            self.watch(self._best.solution, min(bound, self.bound))

    def _may_have_ties(self) -> bool:
        """Optima of the utility tie only by chance. With a density, a third party spends all that helps."""
        goal, best, design = self.goal, self._best, self.goal.instance.design
        assert best.solution is not None
        finite = any(group.population.is_atom.all() for group in goal.instance.groups)
        no_gap = goal.sign < 0 and best.value > -best.gap_at(0)
        unspent = best.solution.accounts.surplus + design.funds > SECOND_GAP * goal.scales.money
        return design.objective.third_party and (finite or no_gap or unspent)


class _Second:
    """Searches the cells that may tie with the optimum, for a limited number of rounds."""

    incumbent: Incumbent[Play]

    def __init__(self, goal: Goal, first: BranchAndPrice, start: Play, least: float) -> None:
        goal = replace(goal, least_first=least)
        best, relaxed = (
            BestPlay(aim, lambda value: SECOND_GAP * goal.size)
            for aim in (goal, replace(first.goal, least_first=least))
        )
        best.consider(start)
        relaxed.consider(start)
        self.incumbent, self._cells = best, first.contenders(least)
        self._search = BranchAndPrice(
            relaxed, first.bounding.aimed_at(relaxed.goal), first.clock, best.consider
        )
        self._search.tree.capacity = SECOND_CELLS

    def run(self) -> float:
        return self._search.run(self._cells, SECOND_ROUNDS)

    def among(self, least: float) -> None:
        return None
