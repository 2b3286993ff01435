"""What a search is after: the designer's Pyomo rows, and the same test on the figures of a real mechanism."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Var

from milp_mech import edits
from milp_mech.program import Program, compile_model
from milp_mech.subsidy import designer, figures, outcome
from milp_mech.subsidy.figures import GAP_FIGURES, MONEY, Figures, total
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism

# A mechanism that is built to meet a row exactly may miss it by this much.
_ROUNDING = 1e-12


class Candidate(NamedTuple):
    """A real mechanism, scored by the game."""

    mechanism: Mechanism
    threshold: float
    groups: Sequence[Figures]
    baseline: Sequence[Figures]


@dataclass(frozen=True, eq=False)
class Goal:
    """Values are always maximised: fairness is minus the weighted gap."""

    instance: SubsidyInstance  # with a number for its threshold, even if the search will move it
    baseline: Sequence[Figures]
    extend: Callable[[Any], object] | None = None
    chooses_threshold: bool = False
    least_first: float | None = None  # if set, the second objective is pursued with the first at least this
    probes: tuple[
        tuple[int, float], ...
    ] = ()  # groups and scores at which stating the group must not cost more

    @cached_property
    def money(self) -> float:
        return outcome.money_scale(self.instance, self.baseline)

    @property
    def sign(self) -> int:
        return -1 if self.instance.design.objective == "fairness" else 1

    @property
    def size(self) -> float:
        """The order of size of the objective."""
        design = self.instance.design
        if self.least_first is not None:
            return self.money if design.objective == "efficiency" else 1.0
        return self.money if design.objective == "utility" else sum(design.fairness.values(), 0.0) or 1.0

    @property
    def worst(self) -> float:
        """No mechanism that meets the rows is worth less, so a bound below this proves that there is none."""
        least = min(self.instance.payoffs.by_decision.values())
        return min(least, 0) - self.instance.design.funds - 3 * max(self.size, self.money)

    @property
    def is_plain(self) -> bool:
        """Whether nothing but the budget limits the objective."""
        return not (self.instance.design.max_gap or self.extend or self.probes)

    @property
    def is_linear(self) -> bool:
        design = self.instance.design
        return self.is_plain and design.objective == "utility" and design.max_subsidy is None

    @cached_property
    def _extended(self) -> tuple[ConcreteModel, edits.Changes]:
        model = edits.seal(designer.new_model(self.instance, self.baseline))
        return model, edits.extend(model, self.extend)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The figures that the rows read. Where only payoff less subsidy matters, one `utility` serves."""
        design = self.instance.design
        used = {GAP_FIGURES[gap] for gap in (*design.max_gap, *design.fairness)}
        used |= {"quality_gain"} if design.objective != "utility" else set()
        used |= {"subsidy"} if design.max_subsidy is not None else set()
        for variable in self._extended[1].variables if self.extend else ():
            index = variable.index()
            used.add(index[1] if isinstance(index, tuple) else GAP_FIGURES[index])
        used |= {"payoff", "subsidy"} if used & {"payoff", "subsidy"} else {"utility"}
        return tuple(sorted(used))

    @property
    def follows_baseline(self) -> bool:
        """Without limits, offering nothing beats any offer that the decision maker would refuse.

        Both are at the same threshold.
        """
        return self.chooses_threshold and not self.is_plain

    def model(self) -> ConcreteModel:
        """The designer's rows. `model.link[key]` is the variable of each figure of a block."""
        model = designer.new_model(self.instance, self.baseline)
        model.link = {}
        for (g, name), variable in model.figure.items():
            name = "utility" if name == "payoff" and "utility" in self.names else name
            if name in self.names:
                model.link[g, name] = variable
            else:
                variable.fix(0)
        if self.chooses_threshold:
            self._add_threshold(model)
        self._add_probes(model)
        if self.extend is not None:
            self._extended[1].copy_rows(model)
        if self.least_first is not None:
            designer.pursue_second(model, self.sign * self.least_first)
        return model

    def _add_threshold(self, model: ConcreteModel) -> None:
        model.threshold = model.link["threshold"] = Var()
        if not self.follows_baseline:
            model.ir["designer"].deactivate()
            return
        model.unaided = Var(range(len(self.baseline)))
        model.link |= {(g, "baseline"): variable for g, variable in model.unaided.items()}
        model.baseline_utility.unfix()
        shares = sum(group.share * model.unaided[g] for g, group in enumerate(self.instance.groups))
        model.baseline = Constraint(expr=model.baseline_utility == shares)

    def _add_probes(self, model: ConcreteModel) -> None:
        model.cost = Var(range(len(self.probes)), ("cost", "cost_unstated"))
        for number, (g, score) in enumerate(self.probes):
            model.link |= {(g, name, score): model.cost[number, name] for name in ("cost", "cost_unstated")}
            model.ic["stated", number] = model.cost[number, "cost"] <= model.cost[number, "cost_unstated"]

    def unit(self, key: Hashable) -> float:
        """What a block's figure of 1 is in the model."""
        return self.money if isinstance(key, tuple) and key[1] in (*MONEY, "utility", "baseline") else 1.0

    def compile(self, model: ConcreteModel) -> tuple[Program, list[Any]]:
        """The model as a maximisation with money of order 1.

        The linked variables come first, in blocks' units.
        """
        program, variables, _ = compile_model(model, list(model.link.values()))
        units = np.array(
            [self.money if v is model.tax or v is model.baseline_utility else 1.0 for v in variables]
        )
        units[: len(model.link)] = [self.unit(key) for key in model.link]
        scaled, sign = program.in_units(units), 1 if program.maximise else -1
        return replace(scaled, maximise=True, cost=sign * scaled.cost, offset=sign * scaled.offset), variables

    def first(self, candidate: Candidate) -> float:
        return self.sign * figures.objective(self.instance, candidate.groups)

    def second(self, candidate: Candidate) -> float:
        def own(name: str) -> float:
            return total(self.instance, candidate.groups, name)

        surplus = own("payoff") - own("subsidy") - total(self.instance, candidate.baseline, "payoff")
        return {"utility": -own("subsidy"), "efficiency": surplus, "fairness": own("quality_gain")}[
            self.instance.design.objective
        ]

    def value(self, candidate: Candidate) -> float:
        """The objective, or minus infinity if the candidate breaks a row."""
        instance = (
            replace(self.instance, threshold=candidate.threshold) if self.chooses_threshold else self.instance
        )
        if outcome.broken_limits(instance, candidate.baseline, candidate.groups, rounding=_ROUNDING):
            return -np.inf
        if outcome.broken_margins(instance, candidate.mechanism):
            return -np.inf
        utility = total(instance, candidate.baseline, "payoff")
        if self.extend is not None and designer.broken_changes(*self._extended, candidate.groups, utility):
            return -np.inf
        if self.least_first is None:
            return self.first(candidate)
        return self.second(candidate) if self.first(candidate) >= self.least_first - _ROUNDING else -np.inf
