"""The designer's side of every subsidy model: totals, budget balance, limits and objectives.

With `figure[g, name]` the figures of group g, which a formulation ties to the agents' responses:

    bb               tax + funds >= subsidy
    ir["designer"]   payoff - tax >= the baseline's utility
    spread[gap, g]   lowest[gap] <= figure[g] <= highest[gap], and gap = highest - lowest
    limits           gap <= max_gap, subsidy <= max_subsidy
"""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from pyomo.core import Any as AnyIndex
from pyomo.core import ConcreteModel, Constraint, Expression, Objective, Var, maximize, minimize, value

from milp_mech import highs
from milp_mech.edits import Changes
from milp_mech.program import the_objective
from milp_mech.settings import Clock
from milp_mech.subsidy.figures import GAP_FIGURES, MONEY, TOTALS, Figures, total
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.outcome import money_scale
from milp_mech.subsidy.tolerance import quality_scale

FIGURES = tuple(figure.name for figure in fields(Figures))
# Added rows may be missed by this share of their size when checked again on the re-scored figures.
ROW_TOLERANCE = 1e-8
# A solver's figure is the game's if they differ by less than this share of its size.
_SAME_FIGURE = 1e-5


def new_model(instance: SubsidyInstance, baseline: Sequence[Figures]) -> ConcreteModel:
    """A model with the designer's rows. A formulation adds to `ic`, `ir`, `tie_break` and `totals`."""
    model = ConcreteModel("subsidy")
    model._scales = money_scale(instance, baseline), quality_scale(instance, baseline)
    for rows in ("ic", "ir", "tie_break", "totals"):
        model.add_component(rows, Constraint(AnyIndex))
    names = [name for name in FIGURES if all(getattr(own, name) is not None for own in baseline)]
    model.figure = Var(range(len(baseline)), names)
    add_named_figures(model, instance, names)
    # A variable, so that a formulation which chooses the threshold can free it.
    model.baseline_utility = Var(initialize=total(instance, baseline, "payoff"))
    model.baseline_utility.fix()
    model.utility = Expression(expr=model.payoff - model.subsidy)
    model.surplus = Expression(expr=model.utility - model.baseline_utility)
    add_budget_balance(model, instance.design.funds)
    add_gaps(model, instance, [gap for gap, name in GAP_FIGURES.items() if name in names])
    add_limits(model, instance)
    add_objective(model, instance)
    return model


def add_named_figures(model: ConcreteModel, instance: SubsidyInstance, names: Sequence[str]) -> None:
    """Totals such as `model.subsidy`, and figures by group such as `model.positive_rate[name]`."""
    for name in names:
        own = {group.name: model.figure[g, name] for g, group in enumerate(instance.groups)}
        model.add_component(
            f"group_{name}" if name in TOTALS else name, Expression(list(own), initialize=own)
        )
        if name in TOTALS:
            shares = sum(group.share * own[group.name] for group in instance.groups)
            model.add_component(name, Expression(expr=shares))


def add_budget_balance(model: ConcreteModel, funds: float) -> None:
    """The tax and outside funds cover the subsidy (Definition 5), and the decision maker agrees to it."""
    model.tax, model._funds = Var(bounds=(-funds, None)), funds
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


def add_limits(model: ConcreteModel, instance: SubsidyInstance) -> None:
    model.limits = Constraint(AnyIndex)
    for gap, limit in instance.design.max_gap.items():
        model.limits[gap] = model.gap[gap] <= limit
    if instance.design.max_subsidy is not None:
        model.limits["subsidy"] = model.subsidy <= instance.design.max_subsidy


def add_objective(model: ConcreteModel, instance: SubsidyInstance) -> None:
    """`model.objective`, and `model.second`, which is maximised among its near-optima."""
    design = instance.design
    if design.objective == "utility":
        # A decision maker who is its own designer pays the tax to itself.
        first, second = model.payoff - model.tax - design.funds, -model.subsidy
    elif design.objective == "efficiency":
        first, second = model.quality_gain, model.surplus
    else:
        first, second = (
            sum(weight * model.gap[gap] for gap, weight in design.fairness.items()),
            model.quality_gain,
        )
    model.objective = Objective(expr=first, sense=minimize if design.objective == "fairness" else maximize)
    model.second = Expression(expr=second)


def pursue_second(model: ConcreteModel, worst_first: float) -> None:
    """Turn to the second objective, keeping the first no worse than `worst_first`."""
    first = the_objective(model)
    kept = first.expr <= worst_first if first.is_minimizing() else first.expr >= worst_first
    model.first_objective = Constraint(expr=kept)
    first.deactivate()
    model.second_objective = Objective(expr=model.second, sense=maximize)


def keeps_proof(model: ConcreteModel, changes: Changes) -> bool:
    """Whether the user only added rows on the named figures, which a search over all offers can take."""
    named = (model.figure, model.lowest, model.highest)
    return not (changes.narrowed or changes.objective is not None) and all(
        any(variable.parent_component() is own for own in named) for variable in changes.variables
    )


def solve(model: ConcreteModel, clock: Clock, gap: float = 0.0, **options: Any) -> highs.Answer:
    """Hand a model to HiGHS, with money of order 1."""
    return highs.solve(model, clock, gap, unit=partial(_unit, model), **options)


def broken_changes(
    model: ConcreteModel, changes: Changes, groups: Sequence[Figures], baseline_utility: float
) -> list[str]:
    """Put re-scored figures into the model, and check the user's changes again."""
    for (g, name), variable in model.figure.items():
        variable.set_value(getattr(groups[g], name) or 0.0, skip_validation=True)
    for gap in model.gap:
        rates = [getattr(own, GAP_FIGURES[gap]) or 0.0 for own in groups]
        model.lowest[gap].set_value(min(rates), skip_validation=True)
        model.highest[gap].set_value(max(rates), skip_validation=True)
    model.baseline_utility.set_value(baseline_utility)
    if not any(variable is model.tax for variable in changes.variables):
        model.tax.set_value(value(model.subsidy - model._funds), skip_validation=True)
    return changes.missed(ROW_TOLERANCE, partial(_unit, model))


def unconfirmed(model: ConcreteModel, changes: Changes, groups: Sequence[Figures]) -> list[str]:
    """Rows on a solved model's responses hold only if agents respond so, which their figures show."""
    differs = any(
        abs(variable.value - (getattr(groups[g], name) or 0.0)) > _SAME_FIGURE * _unit(model, variable)
        for (g, name), variable in model.figure.items()
    )
    if differs and not keeps_proof(model, changes):
        return ["the model's solution: agents respond otherwise when it is re-scored"]
    return []


def _unit(model: ConcreteModel, variable: Any) -> float:
    """The order of size of a variable."""
    name = variable.index()[1] if variable.parent_component() is model.figure else None
    money, quality = model._scales
    if name in MONEY or variable is model.tax:
        return money
    return quality if name == "quality_gain" else 1.0
