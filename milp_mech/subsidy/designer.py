"""The designer's side of every subsidy model: totals, budget balance, limits and objectives.

With `figure[g, name]` the figures of group g, which a formulation ties to the agents' responses:

    bb               tax + funds >= subsidy
    ir["designer"]   payoff - tax >= the baseline's utility
    spread[gap, g]   lowest[gap] <= figure[g] <= highest[gap], and gap = highest - lowest
    limits           gap <= max_gap, subsidy <= max_subsidy
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

from pyomo.core import Any as AnyIndex
from pyomo.core import ConcreteModel, Constraint, Expression, Objective, Var, maximize, minimize, value
from pyomo.core.expr.visitor import identify_variables

from milp_mech.subsidy.figures import GAP_FIGURES, TOTALS, Figures, total
from milp_mech.subsidy.instance import SubsidyInstance

FIGURES = tuple(figure.name for figure in fields(Figures))
# Added rows may be missed by this share of their size when checked again on the re-scored figures.
ROW_TOLERANCE = 1e-8


def new_model(instance: SubsidyInstance, baseline: Sequence[Figures]) -> ConcreteModel:
    """A model with the designer's rows. A formulation adds to `ic`, `ir`, `tie_break` and `totals`."""
    model = ConcreteModel("subsidy")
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
    first = model.objective.expr
    model.limits["first"] = (
        first >= worst_first if model.objective.sense == maximize else first <= worst_first
    )
    model.objective.deactivate()
    model.second_objective = Objective(expr=model.second, sense=maximize)


def seal(model: ConcreteModel) -> ConcreteModel:
    """Mark the model as complete, so that rows added later are known to be the user's."""
    model.own_rows = {rows.local_name: len(rows) for rows in model.component_objects(Constraint)}
    model.own_objective = _objectives(model)
    return model


def keeps_objective(model: ConcreteModel) -> bool:
    return _objectives(model) == model.own_objective


def _objectives(model: ConcreteModel) -> str:
    return str([(own.sense, str(own.expr)) for own in model.component_data_objects(Objective, active=True)])


def added_rows(model: ConcreteModel) -> Iterator[Any]:
    for rows in model.component_objects(Constraint, active=True):
        own = model.own_rows.get(rows.local_name, 0) if rows.parent_block() is model else 0
        yield from (row for row in list(rows.values())[own:] if row.active)


def extend(model: ConcreteModel, change: Callable[[ConcreteModel], object] | None) -> bool:
    """Apply the user's change. True if it only added rows on the named figures, so that a bound survives."""
    if change is None:
        return True
    parts = list(model.component_data_objects((Var, Constraint, Expression)))
    before = list(map(_state, parts))
    change(model)
    designers = (model.figure, model.lowest, model.highest, model.baseline_utility)
    used = (variable for row in added_rows(model) for variable in identify_variables(row.expr))
    return (
        all(part.model() is model for part in parts)
        and all(_same(old, _state(part)) for old, part in zip(before, parts, strict=True))
        and keeps_objective(model)
        and all(any(variable.parent_component() is own for own in designers) for variable in used)
    )


def _state(part: Any) -> tuple[Any, Any]:
    """A part's expression, which only its identity can compare, and its plain values."""
    if part.ctype is Var:
        return None, (part.bounds, part.fixed, part.fixed and part.value, part.is_continuous())
    return part.expr, part.active


def _same(old: tuple[Any, Any], new: tuple[Any, Any]) -> bool:
    return old[0] is new[0] and old[1] == new[1]


def broken_added_rows(model: ConcreteModel, groups: Sequence[Figures], baseline_utility: float) -> list[str]:
    """Put re-scored figures into the model, and check the user's rows again."""
    for (g, name), variable in model.figure.items():
        variable.set_value(getattr(groups[g], name) or 0.0, skip_validation=True)
    for gap in model.gap:
        rates = [getattr(own, GAP_FIGURES[gap]) or 0.0 for own in groups]
        model.lowest[gap].set_value(min(rates), skip_validation=True)
        model.highest[gap].set_value(max(rates), skip_validation=True)
    model.baseline_utility.set_value(baseline_utility)
    return [
        f"{row.name}: is missed by {-row.slack():.3g} when the mechanism is re-scored"
        for row in added_rows(model)
        if row.slack() < -ROW_TOLERANCE * max(1.0, abs(value(row.body)))
    ]
