"""The designer's side of every subsidy model: totals, budget balance, limits and objectives.

With `figure[g, name]` the figures of group g, which a formulation ties to the agents' responses:

    bb               tax + funds >= subsidy
    ir["designer"]   payoff - tax >= the baseline's utility
    spread[gap, g]   lowest[gap] <= figure[g] <= highest[gap], and gap = highest - lowest
    above[name, g]   least[name] <= figure[g], for an objective that reads the lowest group's figure
    limits           gap <= max_gap, subsidy <= max_subsidy

With scenarios, g runs over `instance.seats`, and each `scenario[s]` has these rows for its own groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pyomo.core import Any as AnyIndex
from pyomo.core import Block, ConcreteModel, Constraint, Expression, Objective, Var, maximize, minimize
from pyomo.core.base.var import VarData

from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.search.attached import attach, attached
from milp_mech.search.program import the_objective
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, TOTALS, Accounts, Figures, Scales
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.game.limits import limits
from milp_mech.subsidy.game.play import baseline_of, scales, total

ByGroup = Mapping[tuple[int, str], VarData]


class Books(NamedTuple):
    """What a model's designer's side was built from."""

    instance: SubsidyInstance
    baseline: Sequence[Figures]
    scales: Scales


def new_model(instance: SubsidyInstance, baseline: Sequence[Figures], reserve: float = 0.0) -> ConcreteModel:
    """A model with the designer's rows. A formulation adds to `ic`, `ir`, `tie_break` and `totals`.

    In scenarios, each limit is kept by the share `reserve` of itself.
    """
    model = ConcreteModel("subsidy")
    attach(model, Books(instance, baseline, scales(instance, baseline)))
    for rows in ("ic", "ir", "tie_break", "totals"):
        model.add_component(rows, Constraint(AnyIndex))
    names = [name for name in FIGURES if all(getattr(group, name) is not None for group in baseline)]
    model.figure = Var(range(len(instance.seats)), names)
    if instance.scenarios:
        add_scenarios(model, instance, total(instance, baseline, "payoff"), reserve)
    else:
        add_accounts(model, instance, baseline, model.figure)
        books, objective = accounts(model, instance.design), instance.design.objective
        add_objective(model, objective.sign, objective.first(books), objective.second(books))
    return model


def add_accounts(
    block: Block,
    instance: SubsidyInstance,
    baseline: Sequence[Figures],
    figure: ByGroup,
    reserve: float = 0.0,
) -> None:
    names = list(dict.fromkeys(name for _, name in figure))
    add_named_figures(block, instance, figure, names)
    # A variable, so that a formulation which chooses the threshold can free it.
    block.baseline_utility = Var(initialize=total(instance, baseline, "payoff"))
    block.baseline_utility.fix()
    block.utility = Expression(expr=block.payoff - block.subsidy)
    block.surplus = Expression(expr=block.utility - block.baseline_utility)
    add_budget_balance(block, instance.design.funds, reserve)
    add_gaps(block, instance, figure, [gap for gap, name in GAP_FIGURES.items() if name in names])
    add_least(block, instance, figure)
    add_limits(block, instance.design, reserve)


def add_scenarios(model: ConcreteModel, instance: SubsidyInstance, base: float, reserve: float) -> None:
    """Each has accounts of its own, and the objectives are those of the worst. `base` is the baseline's."""
    objective, count = instance.design.objective, len(instance.groups)
    model.scenario, model.worst = Block(range(len(instance.scenarios))), Var(("first", "second"))
    for s, game in enumerate(instance.in_scenarios):
        block = model.scenario[s]
        block.ir = Constraint(AnyIndex)
        figure = {(seat % count, name): x for (seat, name), x in model.figure.items() if seat // count == s}
        add_accounts(block, game, baseline_of(game), figure, reserve)
        books = accounts(block, instance.design)
        books = replace(books, utility=base + books.utility - block.baseline_utility)
        block.first = Constraint(expr=model.worst["first"] <= objective.sign * objective.first(books))
        block.second = Constraint(expr=model.worst["second"] <= objective.second(books))
    add_objective(model, objective.sign, objective.sign * model.worst["first"], model.worst["second"])


def add_named_figures(block: Block, instance: SubsidyInstance, figure: ByGroup, names: Sequence[str]) -> None:
    """Totals such as `model.subsidy`, and figures by group such as `model.positive_rate[name]`."""
    for name in names:
        by_group = {group.name: figure[g, name] for g, group in enumerate(instance.groups)}
        block.add_component(
            f"group_{name}" if name in TOTALS else name, Expression(list(by_group), initialize=by_group)
        )
        if name in TOTALS:
            shares = sum(group.share * by_group[group.name] for group in instance.groups)
            block.add_component(name, Expression(expr=shares))


def add_budget_balance(block: Block, funds: float, reserve: float) -> None:
    """The tax and outside funds cover the subsidy (Definition 5), and the decision maker agrees to it."""
    block.tax = Var(bounds=(-funds, None))
    block.bb = Constraint(expr=block.tax + funds >= (1 + reserve) * block.subsidy)
    block.ir["designer"] = block.payoff - block.tax >= block.baseline_utility


def add_gaps(block: Block, instance: SubsidyInstance, figure: ByGroup, gaps: Sequence[str]) -> None:
    """`model.gap[name]` is at least the true gap, and equals it where it is minimised or at its limit."""
    block.lowest, block.highest = Var(gaps), Var(gaps)
    block.spread = Constraint(AnyIndex)
    for gap in gaps:
        for g in range(len(instance.groups)):
            block.spread[gap, g, "low"] = figure[g, GAP_FIGURES[gap]] >= block.lowest[gap]
            block.spread[gap, g, "high"] = figure[g, GAP_FIGURES[gap]] <= block.highest[gap]
    block.gap = Expression(gaps, initialize={gap: block.highest[gap] - block.lowest[gap] for gap in gaps})


def add_least(block: Block, instance: SubsidyInstance, figure: ByGroup) -> None:
    """`model.least[name]` is at most the lowest group's figure, and equals it where it is maximised."""
    if names := instance.design.objective.reads_least:
        block.least, block.above = Var(names), Constraint(AnyIndex)
        for name in names:
            for g in range(len(instance.groups)):
                block.above[name, g] = figure[g, name] >= block.least[name]


def add_limits(block: Block, design: Design, reserve: float) -> None:
    block.limits = Constraint(AnyIndex)
    for limit in limits(design, accounts(block, design)):
        block.limits[limit.name] = limit.used <= limit.most * (1 - reserve)


def add_objective(model: ConcreteModel, sign: int, first: Any, second: Any) -> None:
    """`model.objective`, and `model.second`, which is maximised among its near-optima."""
    model.objective = Objective(expr=first, sense=maximize if sign > 0 else minimize)
    model.second = Expression(expr=second)


def accounts(model: Block, design: Design) -> Accounts:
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
    books, name = attached(model, Books), variable.parent_component().local_name
    if name == "figure":
        return books.scales.of(variable.index()[1])
    if name == "least":
        return books.scales.of(variable.index())
    if name == "worst" and books.instance.scenarios:
        return books.instance.design.objective.sizes(books.scales)[variable.index() == "second"]
    return books.scales.money if name in ("tax", "baseline_utility") else 1.0
