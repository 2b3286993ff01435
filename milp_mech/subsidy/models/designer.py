"""The designer's side of every subsidy model: totals, budget balance, limits and objectives.

With `figure[g, name]` the figures of group g, which a formulation ties to the agents' responses:

    bb               tax + funds >= subsidy
    ir["designer"]   payoff - tax >= the baseline's utility
    spread[gap, g]   lowest[gap] <= figure[g] <= highest[gap], and gap = highest - lowest
    above[name, g]   least[name] <= figure[g], for an objective that reads the lowest group's figure
    limits           gap <= max_gap, subsidy <= max_subsidy
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from pyomo.core import Any as AnyIndex
from pyomo.core import ConcreteModel, Constraint, Expression, Objective, Var, maximize, minimize
from pyomo.core.base.var import VarData

from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.search.attached import attach, attached
from milp_mech.search.program import the_objective
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, TOTALS, Accounts, Figures, Scales
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.game.limits import limits
from milp_mech.subsidy.game.play import scales, total


class Books(NamedTuple):
    """What a model's designer's side was built from."""

    instance: SubsidyInstance
    baseline: Sequence[Figures]
    scales: Scales


def new_model(instance: SubsidyInstance, baseline: Sequence[Figures]) -> ConcreteModel:
    """A model with the designer's rows. A formulation adds to `ic`, `ir`, `tie_break` and `totals`."""
    model = ConcreteModel("subsidy")
    attach(model, Books(instance, baseline, scales(instance, baseline)))
    for rows in ("ic", "ir", "tie_break", "totals"):
        model.add_component(rows, Constraint(AnyIndex))
    names = [name for name in FIGURES if all(getattr(group, name) is not None for group in baseline)]
    model.figure = Var(range(len(baseline)), names)
    add_named_figures(model, instance, names)
    # A variable, so that a formulation which chooses the threshold can free it.
    model.baseline_utility = Var(initialize=total(instance, baseline, "payoff"))
    model.baseline_utility.fix()
    model.utility = Expression(expr=model.payoff - model.subsidy)
    model.surplus = Expression(expr=model.utility - model.baseline_utility)
    add_budget_balance(model, instance.design.funds)
    add_gaps(model, instance, [gap for gap, name in GAP_FIGURES.items() if name in names])
    add_least(model, instance)
    add_limits(model, instance.design)
    add_objective(model, instance.design)
    return model


def add_named_figures(model: ConcreteModel, instance: SubsidyInstance, names: Sequence[str]) -> None:
    """Totals such as `model.subsidy`, and figures by group such as `model.positive_rate[name]`."""
    for name in names:
        by_group = {group.name: model.figure[g, name] for g, group in enumerate(instance.groups)}
        model.add_component(
            f"group_{name}" if name in TOTALS else name, Expression(list(by_group), initialize=by_group)
        )
        if name in TOTALS:
            shares = sum(group.share * by_group[group.name] for group in instance.groups)
            model.add_component(name, Expression(expr=shares))


def add_budget_balance(model: ConcreteModel, funds: float) -> None:
    """The tax and outside funds cover the subsidy (Definition 5), and the decision maker agrees to it."""
    model.tax = Var(bounds=(-funds, None))
    model.bb = Constraint(expr=model.tax + funds >= model.subsidy)
    model.ir["designer"] = model.payoff - model.tax >= model.baseline_utility


def add_gaps(model: ConcreteModel, instance: SubsidyInstance, gaps: Sequence[str]) -> None:
    """`model.gap[name]` is at least the true gap, and equals it where it is minimised or at its limit."""
    model.lowest, model.highest = Var(gaps), Var(gaps)
    model.spread = Constraint(AnyIndex)
    for gap in gaps:
        for g in range(len(instance.groups)):
            model.spread[gap, g, "low"] = model.figure[g, GAP_FIGURES[gap]] >= model.lowest[gap]
            model.spread[gap, g, "high"] = model.figure[g, GAP_FIGURES[gap]] <= model.highest[gap]
    model.gap = Expression(gaps, initialize={gap: model.highest[gap] - model.lowest[gap] for gap in gaps})


def add_least(model: ConcreteModel, instance: SubsidyInstance) -> None:
    """`model.least[name]` is at most the lowest group's figure, and equals it where it is maximised."""
    if names := instance.design.objective.reads_least:
        model.least, model.above = Var(names), Constraint(AnyIndex)
        for name in names:
            for g in range(len(instance.groups)):
                model.above[name, g] = model.figure[g, name] >= model.least[name]


def add_limits(model: ConcreteModel, design: Design) -> None:
    model.limits = Constraint(AnyIndex)
    for limit in limits(design, accounts(model, design)):
        model.limits[limit.name] = limit.used <= limit.most


def add_objective(model: ConcreteModel, design: Design) -> None:
    """`model.objective`, and `model.second`, which is maximised among its near-optima."""
    objective, books = design.objective, accounts(model, design)
    model.objective = Objective(
        expr=objective.first(books), sense=maximize if objective.sign > 0 else minimize
    )
    model.second = Expression(expr=objective.second(books))


def accounts(model: ConcreteModel, design: Design) -> Accounts:
    return Accounts(
        total={name: model.component(name) for name in TOTALS},
        least={name: model.least[name] for name in design.objective.reads_least},
        gap=model.gap,
        weights=design.fairness,
        # A decision maker who is its own designer pays the tax to itself.
        utility=model.payoff - model.tax - design.funds,
        surplus=model.surplus,
    )


def pursue_second(model: ConcreteModel, least: float) -> None:
    """Turn to the second objective. The first, signed so that more is better, stays at `least` or above."""
    first = the_objective(model)
    model.first_objective = Constraint(
        expr=first.expr <= -least if first.is_minimizing() else first.expr >= least
    )
    first.deactivate()
    model.second_objective = Objective(expr=model.second, sense=maximize)


def solve(model: ConcreteModel, clock: Clock, gap: float = 0.0, **options: Any) -> highs.SolverAnswer:
    """Hand a model to HiGHS, with money of order 1."""
    return highs.solve(model, clock, gap, unit=partial(unit, model), **options)


def unit(model: ConcreteModel, variable: VarData) -> float:
    """The order of size of a variable."""
    sizes, component = attached(model, Books).scales, variable.parent_component()
    if component is model.figure:
        return sizes.of(variable.index()[1])
    if component is model.component("least"):
        return sizes.of(variable.index())
    return sizes.money if variable is model.tax or variable is model.baseline_utility else 1.0
