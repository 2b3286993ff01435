"""The search for one objective: solve the bilinear model, and keep the mechanisms that the game confirms."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from milp_mech.core.errors import NotApplicable
from milp_mech.core.scored import Aim
from milp_mech.core.settings import Clock, Settings
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.search import edits, highs
from milp_mech.search.best_first import Incumbent
from milp_mech.search.bilinear.projection import project
from milp_mech.search.bilinear.search import SpatialSearch
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.heuristics import heuristics, theorem_6_1
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.regression import incentives, menu
from milp_mech.subsidy.models.regression.best_response import Detour, Restriction
from milp_mech.subsidy.models.regression.incentives import CompiledModel
from milp_mech.subsidy.models.regression.market import Economy
from milp_mech.subsidy.proof.goal import Goal

UNRESTRICTED = Restriction()
# Tried in turn, until a solution of the model becomes a mechanism that is worth as much.
_RESTRICTIONS = (
    Restriction(0.02),
    Restriction(1e-6),
    Restriction(1e-6, 5e-9, unique=True),
    Restriction(1e-6, 1e-8),
    Restriction(1e-6, 1e-7, unique=True),
    Restriction(1e-4, 1e-5, unique=True),
)
# In scenarios these come first. An offer that is clear of ties and limits is quickly proved in the whole box.
_WITH_ROOM = tuple(Restriction(1e-4, share / 10, unique=True, reserve=share) for share in (2e-3, 2e-4, 2e-5))
# Searched as a whole if the model's optimum is no mechanism, since that may have hidden good ones.
_LAST_RESORT = Restriction(1e-4, 1e-7, unique=True)
# A search that proves nothing stops after this many boxes, so that its result does not depend on the machine.
_UNPROVED_NODES = 150
_TRIAL_NODES = (100, 5)  # before the menu is tried, with one group and with several
_TRIAL_SHARE = 0.75  # of the time, so that some is left for the heuristics
_GRACE_SECONDS = 1.0  # which the heuristics get even where the search has used up the time
_MENU_STEPS, _MENU_NODES, _MENU_GAP = 8, 100, 1e-2
# Where the first objective has one smooth peak, giving up next to none of it moves the second by about this.
_SECOND_GAP = 1e-3
_STALLS_WITHIN = 2e-4  # in scenarios, the share of the size below which a gap may never close
_ROUGH_GAP = 1e-2  # of the second objective, in scenarios
_DETOURS = 10  # at most, for each group


@dataclass
class RegressionStage:
    """Values are signed so that more is better."""

    goal: Goal
    settings: Settings
    accuracy: Tolerance
    start: Play
    proves: bool = True  # otherwise the search is short, and takes no help from the heuristics
    detours: list[Detour] = field(default_factory=list)
    aim: Aim | None = None  # the user's objective at the mechanism
    watch: Callable[[Play, float], None] | None = None  # hears of the best play so far, and of the bound
    _compiled: dict[Restriction, CompiledModel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.instance, self.economy = self.goal.instance, Economy.of(self.goal.instance)
        self.incumbent: Incumbent[Play] = Incumbent(self._gap_at)

    @property
    def _mechanism(self) -> Mechanism:
        """The best so far, or else no offers."""
        return (self.incumbent.solution or self.goal.unaided).mechanism

    def among(self, least: float) -> "RegressionStage | None":
        start = self.incumbent.solution
        if start is None or not self.compiled().added.keeps_proof:
            return None
        goal = replace(self.goal, least_first=least, shortfall=self.incumbent.gap / 10)
        if self.instance.scenarios:
            # The first gap is wide, and an offer is sought many times. Only a third party has a plateau.
            rough = Tolerance(_ROUGH_GAP, goal.size)
            stage = RegressionStage(goal, self.settings, rough, start, proves=False, detours=self.detours)
            return stage if self.instance.design.objective.third_party else None
        # A closed gap has a plateau of optima, on which the second objective is worth a close search.
        # So has the lowest group's figure, which the other groups do not move.
        has_plateau = goal.sign < 0 or self.instance.design.objective.reads_least
        accuracy = Tolerance(self.accuracy.gap if has_plateau else _SECOND_GAP, goal.size)
        return RegressionStage(goal, self.settings, accuracy, start, proves=False, detours=self.detours)

    def run(self) -> float:
        """Find the best mechanism, and return a bound on all."""
        best, keeps_proof = self.incumbent, self.compiled().added.keeps_proof
        if keeps_proof:
            self._consider(self.start.mechanism, self.compiled())
        self._show(math.inf)
        bound, promised = math.inf, -math.inf
        if self.goal.least_first is None and not self.instance.scenarios:  # the heuristics know of none
            nodes = _TRIAL_NODES[len(self.economy.markets) > 1]
            bound, promised = self.search(UNRESTRICTED, nodes, _TRIAL_SHARE)
            if bound > best.cutoff and keeps_proof and self.proves:
                for mechanism in chain(self._heuristics(), self._advice_alone()):
                    self._consider(mechanism, self.compiled())
            if bound > best.cutoff and keeps_proof and not self.settings.clock.expired:
                self._try_menu()
        if bound > best.cutoff:
            again, promised = self.search(UNRESTRICTED, math.inf if self.proves else _UNPROVED_NODES)
            bound = min(bound, again)
        if not self._delivers(promised):
            self.search(_LAST_RESORT._replace(concave=self.instance.cost_power == 2), _UNPROVED_NODES)
        return bound

    def search(
        self, restriction: Restriction, node_limit: float, time_share: float = 1.0
    ) -> tuple[float, float]:
        """The model's bound and best value. The search starts again whenever the model gains a detour."""
        bound, clock = math.inf, self.settings.clock.share(time_share)
        reports = restriction == UNRESTRICTED and self.goal.least_first is None
        progress = self._report if reports else lambda bound: None
        stalls_within = _STALLS_WITHIN * self.goal.size if self.instance.scenarios else math.inf
        while True:
            model = self.compiled(restriction)
            best = Incumbent[Floats](lambda value: self._gap_at(value) / 2, value=self.incumbent.value)
            search = SpatialSearch(
                model.problem, model.roles, best, clock, self._learn, progress, stalls_within
            )
            bound = min(bound, search.run(node_limit, model.hint(self._mechanism)))
            node_limit -= search.tree.steps
            if not search.stopped or clock.expired:
                return bound, best.value

    def compiled(self, restriction: Restriction = UNRESTRICTED) -> CompiledModel:
        if restriction not in self._compiled:
            model = incentives.build(self.economy, restriction, self.detours)
            changes = edits.extend(model, self.settings.extend)
            if self.goal.least_first is not None:
                designer.pursue_second(model, self.goal.least_first)
            self._compiled[restriction] = CompiledModel(self.economy, model, changes)
        return self._compiled[restriction]

    def _heuristics(self) -> Iterator[Mechanism]:
        instance, clock = self.instance, self.settings.clock
        clock = clock if clock.remaining > _GRACE_SECONDS else Clock.lasting(_GRACE_SECONDS)
        for method in heuristics(instance).values():
            try:
                proposal = theorem_6_1(instance, clock) if method is theorem_6_1 else method(instance)
            except NotApplicable:
                continue
            yield tuple(proposal.solution[group.name] for group in instance.groups)

    def _advice_alone(self) -> Iterator[Mechanism]:
        """Advice moves indifferent agents for nothing, and strategic weights often leave them indifferent."""
        choices = ({r.units.tobytes() for r in market.unaided_responses} for market in self.economy.markets)
        if self.economy.deepest.any() and any(len(purchases) > 1 for purchases in choices):
            design = replace(self.instance.design, max_discount=0.0)
            goal = replace(self.goal, instance=replace(self.instance, design=design))
            settings = Settings(self.settings.gap, clock=self.settings.clock)
            unpaid = RegressionStage(goal, settings, self.accuracy, goal.unaided, proves=False)
            unpaid.run()
            if unpaid.incumbent.solution is not None:
                yield unpaid.incumbent.solution.mechanism

    def _try_menu(self) -> None:
        """A good mechanism lets the search drop most of its box, and a short menu often holds one."""
        clock = self.settings.clock
        model = menu.build(self.instance, self._mechanism, _MENU_STEPS, clock)
        if highs.solve(model, clock, mip_rel_gap=_MENU_GAP, mip_max_nodes=_MENU_NODES).values is not None:
            self._consider(menu.chosen(self.instance, model), self.compiled())

    def _learn(self, point: Floats) -> bool:
        """Take in a solution of the model. True if it showed that the model needs more rows."""
        missed = []
        if self.instance.cost_power == 2 and len(self.detours) < _DETOURS * len(self.economy.markets):
            missed = [new for new in self.compiled().missed_detours(point) if new not in self.detours]
        restrictions = _WITH_ROOM + _RESTRICTIONS if self.instance.scenarios else _RESTRICTIONS
        self._realise(point, restrictions[:1] if missed else restrictions)
        if missed:
            self.detours += missed
            self._compiled.clear()
        return bool(missed)

    def _realise(self, point: Floats, restrictions: Iterable[Restriction]) -> None:
        """Turn a solution of the model, which may be only a limit of mechanisms, into a mechanism."""
        promised = self.compiled().problem.value(point)
        point = self.compiled().release_unmoved(point)
        for restriction in restrictions:
            model = self.compiled(restriction)
            solution = project(model.problem, point, model.roles.outcome, self.settings.clock)
            if solution is not None:
                for mechanism in model.mechanisms(solution):
                    model.load(solution)  # checking the user's rows overwrites its figures
                    self._consider(mechanism, model)
            if self._delivers(promised) or self.settings.clock.expired:
                return

    def _delivers(self, promised: float) -> bool:
        return promised == -math.inf or self.incumbent.value >= promised - self._gap_at(promised) / 4

    def _consider(self, mechanism: Mechanism, model: CompiledModel) -> None:
        play, added = self.goal.unaided.under(mechanism), model.added
        if replace(self.goal, added=added).allows(play):
            worth = self.goal.worth(play) if added.keeps_proof else added.value
            if self.incumbent.offer(play, worth, lead=self._gap_at(worth) / 100):
                self.aim = added.changes.aim()

    def _gap_at(self, worth: float) -> float:
        size = min(self.accuracy.size, max(abs(worth), 1.0))
        return max(self.accuracy.sought(self.goal.stated(worth)), TIE * size)

    def _report(self, bound: float) -> None:
        proved = self.goal.stated(bound) if self.compiled().added.keeps_proof else None
        self.settings.progress(self.goal.stated(self.incumbent.value), proved)
        self._show(bound)

    def _show(self, bound: float) -> None:
        if self.watch is not None and self.incumbent.solution is not None:
            self.watch(self.incumbent.solution, bound)
