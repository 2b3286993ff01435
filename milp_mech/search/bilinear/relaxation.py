"""A program with products of two variables, and its linear relaxation on a box."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyomo.core import ConcreteModel, Var
from pyomo.core.base.var import VarData

from milp_mech.core.settings import Clock, Status
from milp_mech.core.tolerances import LOOSE_FEASIBILITY, SUM_ROUNDING
from milp_mech.core.types import Floats, Indices
from milp_mech.search.convex import lagrangian
from milp_mech.search.dense import TIGHT
from milp_mech.search.highs import SolverAnswer, attempt
from milp_mech.search.products import Box, Planes, Products
from milp_mech.search.program import Program, compile_model

# A row is never scaled up so far that its rounding error is more than the inverse of this.
_ABOVE_ROUNDING = 1e7


def times(model: ConcreteModel, first: VarData, second: VarData) -> VarData:
    """A new variable in `model.product`, which a new row in `model.products` makes the product of two."""
    product = model.product.add()
    corners = [a * b for a in first.bounds for b in second.bounds]
    product.bounds = (max(min(corners), 0) if first is second else min(corners), max(corners))
    model.products[len(model.products)] = product == first * second
    return product


class Relaxed(NamedTuple):
    bound: float
    point: Floats | None  # None if the solver failed
    duals: Floats  # of the program's rows
    reduced_costs: Floats
    product_duals: Floats  # what the bound loses for each unit by which a product's envelope moves


@dataclass(frozen=True, eq=False)
class Bilinear:
    """Maximise over `program`, where some variables are products of two others."""

    program: Program
    products: Products

    @classmethod
    def of(cls, model: ConcreteModel) -> tuple["Bilinear", list[VarData]]:
        """The program of a model whose products were made by `times`, and the variable of each column."""
        model.products.deactivate()
        program, variables, _ = compile_model(model, list(model.component_data_objects(Var)))
        model.products.activate()
        for column, variable in enumerate(variables):
            if variable.fixed:
                program.lower[column] = program.upper[column] = variable.value
        if not program.maximise:
            program = replace(program, maximise=True, cost=-program.cost, offset=-program.offset)
        column_of = {id(variable): column for column, variable in enumerate(variables)}
        sides = (model.products[k].expr.args for k in range(len(model.product)))
        columns = [[column_of[id(variable)] for variable in (left, *right.args)] for left, right in sides]
        return cls(program, Products(*np.transpose(columns))), variables

    @property
    def box(self) -> Box:
        return Box(self.program.lower, self.program.upper)

    def value(self, point: Floats) -> float:
        return float(self.program.cost @ point + self.program.offset)

    def with_objective_row(self, least: float) -> Program:
        """The linear rows, and last `cost @ x >= least`."""
        cost = self.program.cost
        used = np.flatnonzero(cost)
        return self.program.with_rows(0 * used, used, cost[used], least, np.inf)

    @cached_property
    def inequalities(self) -> tuple[Indices, Indices, Floats, Floats]:
        """The rows on bounded variables as `A x <= limit`. The last is the negated objective."""
        p = self.with_objective_row(0.0)
        rows = np.append(p.rows, p.rows + len(p.row_lower))
        columns = np.tile(p.columns, 2)
        values = np.append(p.values, -p.values)
        limits = np.append(p.row_upper, -p.row_lower)
        limits[rows[~np.isfinite(self.box.width)[columns]]] = np.inf
        kept = np.isfinite(limits)[rows] & (values != 0)
        return rows[kept], columns[kept], values[kept], limits

    def envelope(self, box: Box, cuts: Planes) -> tuple[Program, Planes]:
        """The MILP on a box, with McCormick's planes and these cuts; and the plane of each new row."""
        *under, over, other_over = self.products.mccormick(box)
        is_distinct = self.products.first != self.products.second  # over a square the two are one
        planes = cuts.joined(*under, over, other_over.take(is_distinct))
        is_under = np.arange(len(planes.product)) < len(cuts.product) + 2 * len(is_distinct)
        below, above = np.where(is_under, 0, np.inf), np.where(is_under, np.inf, 0)
        program = self.products.near_planes(self.program, planes, below, above)
        return replace(program, lower=box.lower, upper=box.upper), planes

    def relax(self, box: Box, cuts: Planes, clock: Clock) -> Relaxed | None:
        """Solve the LP on a box. None if it is infeasible."""
        program, planes = self.envelope(box, cuts)
        answer = solve_scaled(replace(program, integer=np.zeros_like(program.integer)), clock)
        if answer.status == Status.INFEASIBLE:
            return None
        duals = np.zeros(len(program.row_lower)) if answer.duals is None else answer.duals
        bound, duals, reduced_costs = lagrangian(program, duals, answer.values)
        on_rows, on_planes = np.split(duals, [len(self.program.row_lower)])
        on_products = np.bincount(planes.product, np.abs(on_planes), len(self.products.result))
        return Relaxed(bound, answer.values, on_rows, reduced_costs, on_products.astype(float))


def solve_scaled(p: Program, clock: Clock, gap: float = 0.0) -> SolverAnswer:
    """Solve with each variable and row at its own magnitude, so that tolerances are relative."""
    count, fixed, size = len(p.row_lower), p.lower == p.upper, Box(p.lower, p.upper).size
    scale = np.where(p.integer, 1.0, size)
    constant = np.where(fixed, p.lower, 0.0)
    shift = np.bincount(p.rows, p.values * constant[p.columns], count)
    terms = np.abs(p.values * np.where(fixed, constant, size)[p.columns])
    rounding = SUM_ROUNDING * np.bincount(p.rows, terms, count)

    free = ~fixed[p.columns]
    rows, columns = p.rows[free], p.columns[free]
    values = p.values[free] * scale[columns]
    norm = _ABOVE_ROUNDING * rounding
    np.maximum.at(norm, rows, np.abs(values))
    norm[norm == 0] = 1.0
    scaled = replace(
        p,
        cost=p.cost * scale * ~fixed,
        lower=p.lower / scale,
        upper=p.upper / scale,
        rows=rows,
        columns=columns,
        values=values / norm[rows],
        row_lower=(p.row_lower - shift - rounding) / norm,
        row_upper=(p.row_upper - shift + rounding) / norm,
        offset=p.offset + float(p.cost @ constant),
    )
    if p.integer.any():
        answer = attempt(scaled, clock, gap, mip_feasibility_tolerance=LOOSE_FEASIBILITY)
    else:
        answer = attempt(scaled, clock, gap, presolve="off", **TIGHT)
    if answer.values is None:
        # Tight tolerances have called feasible programs infeasible, so only HiGHS's defaults may say so.
        answer = attempt(scaled, clock, gap)
    point = None if answer.values is None else np.clip(answer.values * scale, p.lower, p.upper)
    return replace(answer, values=point, duals=None if answer.duals is None else answer.duals / norm)
