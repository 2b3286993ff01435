"""The search for one objective: solve the bilinear model, and keep the mechanisms that the game confirms."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyomo.core import ConcreteModel, maximize, value

from milp_mech import edits, highs
from milp_mech.program import the_objective
from milp_mech.result import Aim
from milp_mech.settings import Settings, share_of
from milp_mech.subsidy import designer, outcome
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism
from milp_mech.subsidy.piecewise import Floats
from milp_mech.subsidy.regression import incentives, menu
from milp_mech.subsidy.regression.best_response import Caution, Detour
from milp_mech.subsidy.regression.bilinear import Bilinear
from milp_mech.subsidy.regression.projection import project
from milp_mech.subsidy.regression.search import Roles, Search
from milp_mech.subsidy.regression.solutions import mechanisms_of, missed_detours, release_unmoved, suggest
from milp_mech.subsidy.tolerance import Tolerance

EVERYTHING = Caution()
# Tried in turn, until a solution of the model becomes a mechanism that is worth as much.
CAUTIONS = (
    Caution(0.02),
    Caution(1e-6),
    Caution(1e-6, 5e-9, unique=True),
    Caution(1e-6, 1e-8),
    Caution(1e-6, 1e-7, unique=True),
    Caution(1e-4, 1e-5, unique=True),
)
# A search that proves nothing stops after this many boxes, so that its result does not depend on the machine.
UNPROVED_NODES = 150
_TRIAL_NODES = (100, 5)  # before the menu is tried, with one group and with several
_TRIAL_SHARE = 0.75  # of the time, so that some is left for the heuristics
_MENU_STEPS = 8
_DETOURS = 10  # at most, for each group
_FINEST_GAP = 1e-9  # of the objective's size


@dataclass(frozen=True, eq=False)
class Posed:
    """A model with the user's rows, and its matrix."""

    model: ConcreteModel
    problem: Bilinear
    variables: list[Any]
    changes: edits.Changes

    @cached_property
    def provable(self) -> bool:
        return designer.keeps_proof(self.model, self.changes)

    @cached_property
    def sets_terms(self) -> bool:
        """Whether the user's changes concern an offer's own terms."""
        blocks = (variable.parent_block().parent_component() for variable in self.changes.variables)
        return any(block is self.model.offer for block in blocks)

    def columns(self, *names: str) -> NDArray[np.bool_]:
        """Where these variables of each response are."""
        parts = (response.component(name) for response in self.model.response.values() for name in names)
        wanted = {id(variable) for part in parts for variable in part.values()}
        return np.array([id(variable) in wanted for variable in self.variables])

    @cached_property
    def roles(self) -> Roles:
        outcome = self.columns("score", "quality", "amount")
        return Roles(self.columns("spent"), outcome, self.columns("broke", "falling"))

    def hint(self, mechanism: Mechanism | None) -> Floats | None:
        if mechanism is None or not any(offer.discount for offer in mechanism):
            return None
        suggest(self.model, mechanism)
        return self.point()

    def point(self) -> Floats:
        return np.array([variable.value for variable in self.variables], dtype=float)

    def load(self, point: Floats) -> None:
        for variable, number in zip(self.variables, point.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)


@dataclass
class Stage:
    """Values are signed so that more is better."""

    instance: SubsidyInstance
    settings: Settings
    accuracy: Tolerance
    worst_first: float | None = None  # given for the second objective
    detours: list[Detour] = field(default_factory=list)
    rounding: float = 0.0  # by which the first objective may fall short of `worst_first`
    mechanism: Mechanism | None = None
    best: float = -math.inf
    aim: Aim | None = None  # the user's objective at the mechanism
    _posed: dict[Caution, Posed] = field(default_factory=dict)

    def solve(
        self, start: Mechanism, node_limit: float = math.inf, others: Iterable[Mechanism] = ()
    ) -> float:
        """Find the best mechanism, and return a bound on all. `others` are tried if a short search fails."""
        if self.posed().provable:
            self.consider(start, self.posed())
        bound, promised = math.inf, -math.inf
        if self.worst_first is None:
            nodes = _TRIAL_NODES[len(self.instance.groups) > 1]
            bound, promised = self.search(EVERYTHING, nodes, _TRIAL_SHARE)
            if not self.closes(bound) and self.posed().provable:
                for mechanism in others:
                    self.consider(mechanism, self.posed())
            if not self.closes(bound):
                self.try_menu()
        if not self.closes(bound):
            again, promised = self.search(EVERYTHING, node_limit)
            bound = min(bound, again)
        if not self.delivers(promised):
            # The model's optimum is no mechanism, and may have hidden good ones.
            self.search(
                Caution(1e-4, 1e-7, unique=True, concave=self.instance.cost_power == 2), UNPROVED_NODES
            )
        return bound

    def closes(self, bound: float) -> bool:
        return bound == -math.inf or (
            self.best > -math.inf and bound <= self.best + self.tolerance(self.best)
        )

    def try_menu(self) -> None:
        """A good mechanism lets the search drop most of its box, and a short menu often holds one."""
        clock = self.settings.clock
        if self.posed().provable and not clock.expired:
            model = menu.build(self.instance, self.mechanism, _MENU_STEPS, clock)
            if highs.solve(model, clock, mip_rel_gap=1e-2, mip_max_nodes=100).values is not None:
                self.consider(menu.chosen(model), self.posed())

    def search(self, caution: Caution, node_limit: float, time_share: float = 1.0) -> tuple[float, float]:
        """The model's bound and best value. The search starts again whenever the model gains a detour."""
        bound, clock = math.inf, share_of(self.settings.clock, time_share)
        while True:
            posed = self.posed(caution)
            report = self.report if caution == EVERYTHING and self.worst_first is None else lambda _: None
            search = Search(
                posed.problem, posed.roles,
                lambda worth: self.tolerance(worth) / 2, self.learn, report, clock, self.best,
            )  # fmt: skip
            bound = min(bound, search.run(node_limit, posed.hint(self.mechanism)))
            node_limit -= search.nodes
            if not search.stopped or clock.expired:
                return bound, search.best

    def posed(self, caution: Caution = EVERYTHING) -> Posed:
        if caution not in self._posed:
            model = incentives.build(self.instance, caution, self.detours)
            changes = edits.extend(model, self.settings.extend)
            if self.worst_first is not None:
                designer.pursue_second(model, self.worst_first)
            self._posed[caution] = Posed(model, *Bilinear.of(model), changes)
        return self._posed[caution]

    def learn(self, point: Floats) -> bool:
        """Take in a solution of the model. True if it showed that the model needs more rows."""
        missed = []
        if self.instance.cost_power == 2 and len(self.detours) < _DETOURS * len(self.instance.groups):
            self.posed().load(point)
            missed = [new for new in missed_detours(self.posed().model) if new not in self.detours]
        self.realise(point, CAUTIONS[:1] if missed else CAUTIONS)
        if missed:
            self.detours += missed
            self._posed.clear()
        return bool(missed)

    def realise(self, point: Floats, cautions: Iterable[Caution]) -> None:
        """Turn a solution of the model, which may be only a limit of mechanisms, into a mechanism."""
        promised = self.posed().problem.value(point)
        self.posed().load(point)
        release_unmoved(self.posed().model)
        point = self.posed().point()
        for caution in cautions:
            posed = self.posed(caution)
            solution = project(posed.problem, point, posed.roles.outcome, self.settings.clock)
            if solution is not None:
                posed.load(solution)
                for mechanism in list(mechanisms_of(posed.model, as_stated=posed.sets_terms)):
                    posed.load(solution)
                    self.consider(mechanism, posed)
            if self.delivers(promised) or self.settings.clock.expired:
                return

    def delivers(self, promised: float) -> bool:
        return promised == -math.inf or self.best >= promised - self.tolerance(promised) / 4

    def consider(self, mechanism: Mechanism, posed: Posed) -> None:
        worth = self.worth(mechanism, posed)
        if worth > -math.inf and worth > self.best + self.tolerance(worth) / 100:
            self.mechanism, self.best, self.aim = mechanism, worth, posed.changes.aim()

    def worth(self, mechanism: Mechanism, posed: Posed) -> float:
        """The objective when the game is played, or -inf if that breaks a limit or an added row."""
        instance, model = self.instance, posed.model
        groups = outcome.score_groups(instance, mechanism)
        baseline = [market.game.figures(market.game.unaided) for market in model.markets]
        if (
            outcome.broken_limits(instance, baseline, groups)
            or outcome.broken_terms(instance, mechanism)
            or outcome.broken_margins(instance, mechanism)
            or (not posed.provable and designer.unconfirmed(model, posed.changes, groups))
            or designer.broken_changes(model, posed.changes, groups, model.baseline_utility.value)
        ):
            return -math.inf
        if self.worst_first is not None and model.first_objective.slack() < -self.rounding:
            return -math.inf
        objective = the_objective(model)
        return value(objective) * (1 if objective.sense == maximize else -1)

    def tolerance(self, worth: float) -> float:
        size = min(self.accuracy.size, max(abs(worth), 1.0))
        return max(self.accuracy.sought(self.unsigned(worth)), _FINEST_GAP * size)

    def unsigned(self, worth: float) -> float | None:
        """A value as the first objective states it."""
        sign = -1 if self.instance.design.objective == "fairness" else 1
        return sign * worth + 0.0 if math.isfinite(worth) else None

    def report(self, bound: float) -> None:
        self.settings.progress(
            self.unsigned(self.best), self.unsigned(bound) if self.posed().provable else None
        )
