"""A Pyomo model as the plain matrix that a solver takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pyomo.core import ConcreteModel, Constraint, Objective, maximize
from pyomo.repn import generate_standard_repn

from milp_mech.core.errors import InputError
from milp_mech.core.types import Flags, Floats, Indices


@dataclass(frozen=True)
class Program:
    """Optimise `cost @ x + offset`, with `row_lower <= A x <= row_upper` and `lower <= x <= upper`.

    A holds `values` at (`rows`, `columns`). `squares` adds `squares @ x**2` to a minimised objective.
    """

    maximise: bool
    cost: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    rows: Indices
    columns: Indices
    values: Floats
    row_lower: Floats
    row_upper: Floats
    offset: float = 0.0
    squares: Floats | None = None

    def in_units(self, units: Floats) -> "Program":
        """A linear program in the variables `x / units`, with each row's largest entry scaled to 1."""
        values, sizes = self.values * units[self.columns], np.zeros(len(self.row_lower))
        np.maximum.at(sizes, self.rows, np.abs(values))
        sizes[sizes == 0] = 1
        return replace(
            self,
            cost=self.cost * units,
            lower=self.lower / units,
            upper=self.upper / units,
            values=values / sizes[self.rows],
            row_lower=self.row_lower / sizes,
            row_upper=self.row_upper / sizes,
        )

    def with_rows(
        self, rows: Indices, columns: Indices, values: Floats, lower: ArrayLike, upper: ArrayLike
    ) -> "Program":
        """The new rows count from 0."""
        return replace(
            self,
            rows=np.append(self.rows, rows + len(self.row_lower)),
            columns=np.append(self.columns, columns),
            values=np.append(self.values, values),
            row_lower=np.append(self.row_lower, lower),
            row_upper=np.append(self.row_upper, upper),
        )


def the_objective(model: ConcreteModel) -> Any:
    objectives = list(model.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise InputError(f"model: needs exactly one active objective, and has {len(objectives)}")
    return objectives[0]


def compile_model(model: ConcreteModel, first: Sequence[Any] = ()) -> tuple[Program, list[Any], list[Any]]:
    """The model's program, and the variable of each column and constraint of each row.

    The variables in `first` take the first columns, whether or not a row uses them.
    """
    objective, variables = the_objective(model), list(first)
    column_of = {id(variable): column for column, variable in enumerate(variables)}

    def linear(expression: Any, owner: Any) -> tuple[list[int], Sequence[float], float]:
        form = generate_standard_repn(expression, quadratic=False)
        if not form.is_linear():
            raise InputError(f"{owner.name}: is not linear")
        for variable in form.linear_vars:
            if column_of.setdefault(id(variable), len(variables)) == len(variables):
                variables.append(variable)
        return [column_of[id(variable)] for variable in form.linear_vars], form.linear_coefs, form.constant

    constraints = list(model.component_data_objects(Constraint, active=True))
    rows: list[int] = []
    columns: list[int] = []
    values: list[float] = []
    limits = []
    for row, constraint in enumerate(constraints):
        low, body, high = constraint.to_bounded_expression(evaluate_bounds=True)
        used, coefficients, constant = linear(body, constraint)
        rows += [row] * len(used)
        columns += used
        values += coefficients
        limits.append(
            (-np.inf if low is None else low - constant, np.inf if high is None else high - constant)
        )

    used, coefficients, offset = linear(objective.expr, objective)
    cost = np.zeros(len(variables))
    cost[used] = coefficients
    row_lower, row_upper = np.array(limits, dtype=float).reshape(-1, 2).T
    program = Program(
        maximise=objective.sense == maximize,
        cost=cost,
        lower=np.array([-np.inf if v.lb is None else v.lb for v in variables], dtype=float),
        upper=np.array([np.inf if v.ub is None else v.ub for v in variables], dtype=float),
        integer=np.array([not v.is_continuous() for v in variables], dtype=bool),
        rows=np.array(rows, dtype=np.intp),
        columns=np.array(columns, dtype=np.intp),
        values=np.array(values, dtype=float),
        row_lower=row_lower,
        row_upper=row_upper,
        offset=float(offset),
    )
    return program, variables, constraints
