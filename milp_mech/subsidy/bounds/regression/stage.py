"""The search for one objective: solve the bilinear model, and keep the mechanisms that the game confirms."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.scored import Aim
from milp_mech.core.settings import Settings, share_of
from milp_mech.search import edits, highs
from milp_mech.search.best_first import Incumbent
from milp_mech.search.bilinear.projection import project
from milp_mech.search.bilinear.relaxation import Bilinear
from milp_mech.search.bilinear.search import Roles, Search
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.regression import incentives, menu
from milp_mech.subsidy.models.regression.best_response import Caution, Detour
from milp_mech.subsidy.models.regression.solutions import (
    mechanisms_of,
    missed_detours,
    release_unmoved,
    suggest,
)
from milp_mech.subsidy.proof.goal import Goal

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
# Where the first objective has one smooth peak, giving up next to none of it moves the second by about this.
_SECOND_GAP = 1e-3
_DETOURS = 10  # at most, for each group
_FINEST_GAP = 1e-9  # of the objective's size


@dataclass(frozen=True, eq=False)
class Posed:
    """A model with the user's rows, and its matrix."""

    model: ConcreteModel
    problem: Bilinear
    variables: list[Any]
    added: Extended

    @cached_property
    def sets_terms(self) -> bool:
        """Whether the user's changes concern an offer's own terms."""
        blocks = (variable.parent_block().parent_component() for variable in self.added.changes.variables)
        return any(block is self.model.offer for block in blocks)

    def columns(self, *names: str) -> Flags:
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

    goal: Goal
    settings: Settings
    accuracy: Tolerance
    start: Play
    others: Callable[["Stage"], Iterable[Mechanism]] = lambda stage: ()  # tried if a short search fails
    node_limit: float = math.inf
    detours: list[Detour] = field(default_factory=list)
    aim: Aim | None = None  # the user's objective at the mechanism
    _posed: dict[Caution, Posed] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.instance = self.goal.instance
        self.incumbent: Incumbent[Play] = Incumbent(self.tolerance)

    @property
    def best(self) -> float:
        return self.incumbent.value

    @property
    def mechanism(self) -> Mechanism | None:
        return None if self.incumbent.solution is None else self.incumbent.solution.mechanism

    def among(self, least: float) -> "Stage | None":
        if self.incumbent.solution is None or not self.posed().added.keeps_proof:
            return None
        goal = replace(self.goal, least_first=least, shortfall=self.incumbent.gap / 10)
        # A closed gap has a plateau of optima, on which the second objective is worth a close search.
        accuracy = Tolerance(self.accuracy.gap if goal.sign < 0 else _SECOND_GAP, goal.size)
        start = self.incumbent.solution
        return Stage(goal, self.settings, accuracy, start, node_limit=UNPROVED_NODES, detours=self.detours)

    def run(self) -> float:
        """Find the best mechanism, and return a bound on all."""
        if self.posed().added.keeps_proof:
            self.consider(self.start.mechanism, self.posed())
        bound, promised = math.inf, -math.inf
        if self.goal.least_first is None:
            nodes = _TRIAL_NODES[len(self.instance.groups) > 1]
            bound, promised = self.search(EVERYTHING, nodes, _TRIAL_SHARE)
            if not self.closes(bound) and self.posed().added.keeps_proof:
                for mechanism in self.others(self):
                    self.consider(mechanism, self.posed())
            if not self.closes(bound):
                self.try_menu()
        if not self.closes(bound):
            again, promised = self.search(EVERYTHING, self.node_limit)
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
        if self.posed().added.keeps_proof and not clock.expired:
            model = menu.build(self.instance, self.mechanism, _MENU_STEPS, clock)
            if highs.solve(model, clock, mip_rel_gap=1e-2, mip_max_nodes=100).values is not None:
                self.consider(menu.chosen(model), self.posed())

    def search(self, caution: Caution, node_limit: float, time_share: float = 1.0) -> tuple[float, float]:
        """The model's bound and best value. The search starts again whenever the model gains a detour."""
        bound, clock = math.inf, share_of(self.settings.clock, time_share)
        while True:
            posed = self.posed(caution)
            report = (
                self.report if caution == EVERYTHING and self.goal.least_first is None else lambda _: None
            )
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
            if self.goal.least_first is not None:
                designer.pursue_second(model, self.goal.least_first)
            self._posed[caution] = Posed(model, *Bilinear.of(model), Extended(model, changes))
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
        play, added = self.goal.unaided.under(mechanism), posed.added
        if replace(self.goal, added=added).allows(play):
            worth = self.goal.worth(play) if added.keeps_proof else added.value
            if self.incumbent.offer(play, worth, lead=self.tolerance(worth) / 100):
                self.aim = added.changes.aim()

    def tolerance(self, worth: float) -> float:
        size = min(self.accuracy.size, max(abs(worth), 1.0))
        return max(self.accuracy.sought(self.goal.stated(worth)), _FINEST_GAP * size)

    def report(self, bound: float) -> None:
        self.settings.progress(
            self.goal.stated(self.best), self.goal.stated(bound) if self.posed().added.keeps_proof else None
        )
