"""What a user did to one of the project's models. Each change is honoured, or refused by name.

A user may add variables and linear rows, narrow a variable's range, and replace the objective. The model's
own rows must stay, because they state the game that scores every solution.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyomo import core
from pyomo.core import ConcreteModel, Constraint, Expression, Objective, Suffix, Var, value
from pyomo.core.base.component import ComponentBase
from pyomo.core.expr import ExpressionBase
from pyomo.core.expr.visitor import identify_variables, replace_expressions
from pyomo.repn import generate_standard_repn

from milp_mech.core.errors import InputError
from milp_mech.core.scored import Aim
from milp_mech.search.attached import attach, attached
from milp_mech.search.program import the_objective

# Kinds of component that a solver takes, and those that only hold data for them.
_SOLVED = (core.Block, Var, Constraint, Objective)
_DATA = (Expression, core.Param, core.Set, core.RangeSet, core.BooleanVar, core.BuildAction, core.BuildCheck)
_REMEDIES = {
    "Disjunct": "apply Pyomo's transformation gdp.bigm first",
    "Disjunction": "apply Pyomo's transformation gdp.bigm first",
    "LogicalConstraint": "apply Pyomo's transformations contrib.logical_to_disjunctive and gdp.bigm first",
    "Suffix": "remove it, since nothing would read or fill it",
}


class Range(NamedTuple):
    """The values that a variable may take."""

    low: float
    high: float
    whole: bool

    @classmethod
    def of(cls, variable: Any) -> "Range":
        low, high = variable.bounds
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        if variable.fixed and variable.value is not None:
            return cls(max(low, variable.value), min(high, variable.value), variable.is_integer())
        return cls(low, high, variable.is_integer())

    def holds(self, other: "Range") -> bool:
        whole = other.whole or (other.low == other.high and float(other.low).is_integer())
        return self.low <= other.low and other.high <= self.high and (whole or not self.whole)


class _Original(NamedTuple):
    expressions: list[tuple[Any, Any]]  # each row or named expression, and its content
    ranges: list[tuple[Any, Range]]
    objective: tuple[Any, Any]  # its expression and sense
    names: list[str]  # of the attributes that are no components


@dataclass(frozen=True, eq=False)
class Changes:
    rows: tuple[Any, ...] = ()  # that were added
    narrowed: tuple[tuple[Any, Range], ...] = ()  # the model's own variables, with their new ranges
    objective: Any = None  # if it was replaced
    originals: frozenset[int] = frozenset()  # the ids of the model's own variables

    def __bool__(self) -> bool:
        return bool(self.rows or self.narrowed) or self.objective is not None

    @cached_property
    def _forms(self) -> list[Any]:
        return [generate_standard_repn(row.body, quadratic=False) for row in self.rows]

    @cached_property
    def variables(self) -> list[Any]:
        """Those that the changes restrict or reward."""
        aimed = (
            [] if self.objective is None else [generate_standard_repn(self.objective.expr, quadratic=False)]
        )
        used = (variable for form in (*self._forms, *aimed) for variable in form.linear_vars)
        return [*used, *(variable for variable, _ in self.narrowed)]

    def missed(self, tolerance: float, unit: Callable[[Any], float] = lambda variable: 1.0) -> list[str]:
        """The changes that the variables' values break. `unit` gives the order of size of each variable."""
        misses = []
        for row, form in zip(self.rows, self._forms, strict=True):
            terms = list(zip(form.linear_coefs, form.linear_vars, strict=True))
            size = max((abs(factor) * unit(variable) for factor, variable in terms), default=1.0)
            rounding = 8 * np.spacing(sum(abs(factor * variable.value) for factor, variable in terms))
            allowed = tolerance * min(size, max(1.0, abs(value(row.body)))) + rounding
            misses.append((row.name, -row.slack(), allowed))
        for variable, (low, high, whole) in self.narrowed:
            fraction = abs(variable.value - round(variable.value)) if whole else 0.0
            miss = max(low - variable.value, variable.value - high, fraction)
            misses.append((f"the range of {variable.name}", miss, tolerance * unit(variable)))
        # Re-scoring overwrote the values at which the user had fixed variables.
        for variable, (low, _, _) in self.narrowed:
            if variable.fixed:
                variable.set_value(low, skip_validation=True)
        return [
            f"{name}: is missed by {miss:.3g} when the solution is re-scored"
            for name, miss, allowed in misses
            if miss > allowed
        ]

    def copy_rows(self, model: ConcreteModel) -> None:
        """Add the rows to another model, which has variables of the same names."""
        model.added_rows = core.ConstraintList()
        for row in self.rows:
            used = (variable for variable in identify_variables(row.expr) if id(variable) in self.originals)
            twins = {id(variable): model.find_component(variable) for variable in used}
            twins = {key: twin for key, twin in twins.items() if twin is not None}
            model.added_rows.add(replace_expressions(row.expr, twins))

    def aim(self) -> Aim | None:
        """The user's objective, at the variables' values."""
        if self.objective is None:
            return None
        return Aim(self.objective.name, float(value(self.objective)), not self.objective.is_minimizing())


def seal(model: ConcreteModel) -> ConcreteModel:
    """Mark the model as complete, so that whatever changes later is known to be the user's."""
    objective = the_objective(model)
    original = _Original(
        [(part, part.expr) for part in model.component_data_objects((Constraint, Expression), active=True)],
        [(variable, Range.of(variable)) for variable in model.component_data_objects(Var)],
        (objective.expr, objective.sense),
        [name for name, part in vars(model).items() if not isinstance(part, ComponentBase)],
    )
    attach(model, original)
    return model


def extend(model: ConcreteModel, change: Callable[[ConcreteModel], object] | None) -> Changes:
    if change is None:
        return Changes()
    returned = change(model)
    for part in returned if isinstance(returned, list | tuple) else [returned]:
        loose = isinstance(part, ComponentBase) and part.model() is not model
        if loose or isinstance(part, ExpressionBase):
            raise InputError(
                "extend: returned something that is not on the model, and would have no effect; "
                "change the model itself, as in model.mine = Constraint(expr=...)"
            )
    return changes_to(model)


def changes_to(model: ConcreteModel, besides: Any = None) -> Changes:
    """Raises InputError for what cannot be honoured. `besides` holds rows that a search added."""
    original = attached(model, _Original)
    if problems := list(dict.fromkeys([*_unsupported(model), *_undone(model, original)])):
        raise InputError(*problems)
    stated = {id(part) for part, _ in original.expressions}
    rows = model.component_data_objects(Constraint, active=True)
    objective, (expression, sense) = the_objective(model), original.objective
    changes = Changes(
        tuple(row for row in rows if id(row) not in stated and row.parent_component() is not besides),
        tuple((variable, now) for variable, was in original.ranges if (now := Range.of(variable)) != was),
        None if objective.expr is expression and objective.sense == sense else objective,
        frozenset(id(variable) for variable, _ in original.ranges),
    )
    # A variable whose coefficient is 0 gets no value from the solver.
    for part in (*changes.rows, objective):
        for variable in identify_variables(part.expr):
            if variable.value is None and id(variable) not in changes.originals:
                variable.set_value(0, skip_validation=True)
    for row, form in zip(changes.rows, changes._forms, strict=True):
        if not form.is_linear():
            raise InputError(f"{row.name}: is not linear")
    return changes


def _unsupported(model: ConcreteModel) -> Iterator[str]:
    for part in model.component_objects(active=True):
        kind = part.ctype.__name__
        if part.ctype not in (*_SOLVED, *_DATA) and getattr(part, "direction", None) != Suffix.LOCAL:
            remedy = _REMEDIES.get(kind, "state it with variables and linear rows")
            yield f"{part.name}: HiGHS takes no {kind}; {remedy}"
    for variable in model.component_data_objects(Var):
        low, high, whole = Range.of(variable)
        if not (whole or variable.is_continuous()):
            name = variable.parent_component().name
            yield f"{name}: its domain is no range of reals or integers; choose the value with binaries"
        elif variable.fixed and variable.value is None:
            yield f"{variable.name}: is fixed, but has no value"
        elif low > high or (whole and np.ceil(low) > high):
            yield f"{variable.name}: has no value within its bounds and its domain"


def _is(first: Any, second: Any) -> bool:
    """Only identity can compare expressions, but a clone's constants are copies."""
    return first is second or (
        core.is_constant(first) and core.is_constant(second) and value(first) == value(second)
    )


def _undone(model: ConcreteModel, original: _Original) -> Iterator[str]:
    active = {id(part) for part in model.component_data_objects((Constraint, Expression), active=True)}
    changed = [
        part for part, was in original.expressions if id(part) not in active or not _is(part.expr, was)
    ]
    changed += [
        variable
        for variable, was in original.ranges
        if variable.model() is not model or not was.holds(Range.of(variable))
    ]
    for name in original.names:
        if model.component(name) is not None:
            yield f"{name}: is a name that the model uses; choose another"
    for part in changed:
        component = part.parent_component()
        yield (
            f"{'a row' if component is None else component.local_name}: is part of the model, and was "
            "removed, replaced or loosened. Every solution is scored in the instance's game, which has not "
            "changed; change the instance, add rows instead, or give the edited model to a solver yourself"
        )
