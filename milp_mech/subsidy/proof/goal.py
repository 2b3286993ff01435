"""What a search is after: the designer's Pyomo rows, and the same test on a play of the game."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Var
from pyomo.core.base.var import VarData

from milp_mech.core.tolerances import ROUNDING
from milp_mech.search.best_first import Incumbent
from milp_mech.search.program import Program, compile_model
from milp_mech.subsidy.data.figures import GAP_FIGURES, Figures, Scales
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY
from milp_mech.subsidy.game.limits import takers, violations
from milp_mech.subsidy.game.play import Play, scales, unaided
from milp_mech.subsidy.game.tolerance import is_finite
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended


@dataclass(frozen=True)
class Probe:
    """An agent of this group who must not gain by leaving its group unstated."""

    group: int
    score: float
    traits: bytes = b""  # by person, what tells it from others at that score
    person: People | None = field(default=None, compare=False)


class Key(NamedTuple):
    """A figure that links a block to the designer's rows.

    Its name is one of a group's Figures, or else: "utility", the payoff less the subsidy; "baseline", the
    payoff with no offer at a chosen threshold; "cost" or "cost_unstated" to a probe; "threshold".
    """

    group: int | None
    name: str
    probe: Probe | None = None


THRESHOLD = Key(None, "threshold")


class Linked(NamedTuple):
    """The designer's rows, and the variable of each figure that a block supplies."""

    model: ConcreteModel
    link: dict[Key, VarData]


@dataclass(frozen=True, eq=False)
class Goal:
    """Values are signed so that more is better."""

    instance: SubsidyInstance  # with a number for its threshold, even if the search will move it
    baseline: Sequence[Figures]
    added: Extended | None = None  # the user's rows
    chooses_threshold: bool = False
    rounding: float = ROUNDING  # the share of money by which a mechanism that is built to a row may miss it
    least_first: float | None = None  # if set, the second objective is pursued with the first at least this
    shortfall: float = ROUNDING  # by which a play may miss `least_first`
    probes: tuple[Probe, ...] | None = None  # if set, voluntary offers are relaxed to these

    @cached_property
    def scales(self) -> Scales:
        return scales(self.instance, self.baseline)

    @cached_property
    def unaided(self) -> Play:
        return unaided(self.instance, self.baseline)

    @property
    def sign(self) -> int:
        return self.instance.design.objective.sign

    @property
    def size(self) -> float:
        """The order of size of the objective that is pursued."""
        first, second = self.instance.design.objective.sizes(self.scales)
        return first if self.least_first is None else second

    @property
    def worst(self) -> float:
        """No classification that meets the rows is worth less, so a bound below this rules all out."""
        least = min(self.instance.payoffs.by_decision.values())
        return min(least, 0) - self.instance.design.funds - 3 * max(self.size, self.scales.money)

    @property
    def is_plain(self) -> bool:
        """Whether nothing but money limits the objective."""
        return not (self.instance.design.max_gap or self.added or self.probes)

    @property
    def is_linear(self) -> bool:
        """Whether the designer only maximises one weighted sum, so that prices are known in advance."""
        design = self.instance.design
        is_free = self.is_plain and not design.objective.third_party and design.max_subsidy is None
        return is_free and not (self.instance.scenarios and len(takers(self.instance)) > 1)

    @property
    def folds_scenarios(self) -> bool:
        """Whether the one offer's block gives its worst scenario's utility, so that no row needs them."""
        return self.is_linear and bool(self.instance.scenarios)

    @property
    def follows_baseline(self) -> bool:
        """Whether the decision maker's consent must be a row, at the baseline of the chosen threshold.

        Without limits, offering nothing at that threshold beats any offer that it would refuse.
        """
        return self.chooses_threshold and not self.is_plain

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The figures that the rows read. Where only payoff less subsidy matters, one `utility` serves."""
        design = self.instance.design
        used = {GAP_FIGURES[gap] for gap in (*design.max_gap, *design.fairness)} | {*design.objective.reads}
        used |= {"subsidy"} if design.max_subsidy is not None else set()
        for variable in self.added.changes.variables if self.added else ():
            index = variable.index()
            used.add(index[1] if isinstance(index, tuple) else GAP_FIGURES[index])
        used |= {"payoff", "subsidy"} if used & {"payoff", "subsidy"} else {"utility"}
        return tuple(sorted(used))

    def worth(self, play: Play) -> float:
        """The objective that is pursued, whether or not the play is allowed."""
        return play.value if self.least_first is None else play.second

    def allows(self, play: Play) -> bool:
        if self.least_first is not None and play.value < self.least_first - self.shortfall:
            return False
        if self.probes is not None:
            design = replace(play.instance.design, offers="per-group")
            play = replace(play, instance=replace(play.instance, design=design))
        return not any((self.added.violations if self.added else violations)(play, self.rounding))

    def value(self, play: Play) -> float:
        return self.worth(play) if self.allows(play) else -math.inf

    def stated(self, value: float) -> float | None:
        """A value or bound as the first objective states it."""
        return self.sign * value + 0.0 if math.isfinite(value) else None

    @property
    def reserve(self) -> float:
        """The share of each limit to leave unused, so that it can be proved for factors between scenarios."""
        return ACCURACY if self.instance.scenarios and not is_finite(self.instance) else 0.0

    def rows(self, reserve: float = 0.0) -> Linked:
        instance = replace(self.instance, scenarios=()) if self.folds_scenarios else self.instance
        model, link = designer.new_model(instance, self.baseline, reserve), {}
        for (g, name), variable in model.figure.items():
            name = "utility" if name == "payoff" and "utility" in self.names else name
            if name in self.names:
                link[Key(g, name)] = variable
            else:
                variable.fix(0)
        if self.chooses_threshold:
            link |= self._add_threshold(model)
        link |= self._add_probes(model)
        if self.added:
            self.added.changes.copy_rows(model)
        if self.least_first is not None:
            designer.pursue_second(model, self.least_first)
        return Linked(model, link)

    def _add_threshold(self, model: ConcreteModel) -> dict[Key, VarData]:
        model.threshold = Var()
        if not self.follows_baseline:
            model.ir["designer"].deactivate()
            return {THRESHOLD: model.threshold}
        model.unaided = Var(range(len(self.baseline)))
        model.baseline_utility.unfix()
        shares = sum(group.share * model.unaided[g] for g, group in enumerate(self.instance.groups))
        model.baseline = Constraint(expr=model.baseline_utility == shares)
        return {THRESHOLD: model.threshold} | {
            Key(g, "baseline"): variable for g, variable in model.unaided.items()
        }

    def _add_probes(self, model: ConcreteModel) -> dict[Key, VarData]:
        probes = self.probes or ()
        model.cost = Var(range(len(probes)), ("cost", "cost_unstated"))
        for number in range(len(probes)):
            model.ic["stated", number] = model.cost[number, "cost"] <= model.cost[number, "cost_unstated"]
        return {Key(probes[n].group, name, probes[n]): variable for (n, name), variable in model.cost.items()}

    def unit(self, key: Key) -> float:
        """What a block's figure of 1 is in the model."""
        return self.scales.of(key.name)

    def compile(self, linked: Linked) -> tuple[Program, list[VarData]]:
        """The rows as a maximisation with money of order 1. The linked variables come first."""
        program, variables, _ = compile_model(linked.model, list(linked.link.values()))
        units = np.array([designer.unit(linked.model, variable) for variable in variables])
        units[: len(linked.link)] = [self.unit(key) for key in linked.link]
        scaled, sign = program.in_units(units), 1 if program.maximise else -1
        return replace(scaled, maximise=True, cost=sign * scaled.cost, offset=sign * scaled.offset), variables


class BestPlay(Incumbent[Play]):
    """The best play so far that a goal allows."""

    def __init__(self, goal: Goal, gap_at: Callable[[float], float]) -> None:
        super().__init__(gap_at, goal.worst)
        self.goal = goal

    def consider(self, play: Play) -> bool:
        worth = self.goal.worth(play)
        return worth > self.value and self.goal.allows(play) and self.offer(play, worth)
