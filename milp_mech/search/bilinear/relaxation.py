"""A program with products of two variables, and its linear relaxation on a box."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import ConcreteModel, Var

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.status import Status
from milp_mech.search import highs
from milp_mech.search.program import Program, compile_model

# A sum may be wrong by this share of the size of its terms.
ROUNDING = 1e-13
_PROPAGATION_ROUNDS = 8
_TIGHT = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


class Box(NamedTuple):
    lower: Floats
    upper: Floats

    @property
    def size(self) -> Floats:
        """The magnitude of each variable, or 1 where it has none."""
        size = np.maximum(np.abs(self.lower), np.abs(self.upper))
        return np.where(np.isfinite(size) & (size > 0), size, 1.0)

    def narrowed(self, columns: Any, lower: Any, upper: Any) -> "Box":
        box = Box(self.lower.copy(), self.upper.copy())
        box.lower[columns], box.upper[columns] = lower, upper
        return box


class Planes(NamedTuple):
    """Tangent planes of some products, each touching where the two factors have these values."""

    product: Indices
    first: Floats
    second: Floats

    def joined(self, *others: "Planes") -> "Planes":
        return Planes(*map(np.concatenate, zip(self, *others, strict=True)))

    def where(self, kept: Any) -> "Planes":
        return Planes(self.product[kept], self.first[kept], self.second[kept])


NO_PLANES = Planes(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


class Relaxed(NamedTuple):
    bound: float
    point: Floats | None  # None if the solver failed
    duals: Floats  # of the program's rows
    reduced_costs: Floats
    pressure: Floats  # on each product: what the bound loses for each unit by which its envelope moves


@dataclass(frozen=True, eq=False)
class Bilinear:
    """Maximise over `program`, with x[result] = x[first] * x[second] for each product."""

    program: Program
    result: Indices
    first: Indices
    second: Indices

    @classmethod
    def of(cls, model: ConcreteModel) -> tuple["Bilinear", list[Any]]:
        """The program of a model with `factors` and `products`, and the variable of each column."""
        model.products.deactivate()
        program, variables, _ = compile_model(model, list(model.component_data_objects(Var)))
        model.products.activate()
        for column, variable in enumerate(variables):
            if variable.fixed:
                program.lower[column] = program.upper[column] = variable.value
        if not program.maximise:
            program = replace(program, maximise=True, cost=-program.cost, offset=-program.offset)
        columns = {id(variable): column for column, variable in enumerate(variables)}
        factors = np.array([[columns[id(variable)] for variable in three] for three in model.factors])
        return cls(program, *factors.T), variables

    @property
    def box(self) -> Box:
        return Box(self.program.lower, self.program.upper)

    @cached_property
    def squares(self) -> Indices:
        return np.flatnonzero(self.first == self.second)

    def value(self, point: Floats) -> float:
        return float(self.program.cost @ point + self.program.offset)

    def errors(self, point: Floats) -> Floats:
        """By how much each product's variable falls short of the product."""
        return point[self.first] * point[self.second] - point[self.result]

    def with_row(self, coefficients: Floats, lower: float, upper: float) -> "Bilinear":
        used = np.flatnonzero(coefficients)
        return replace(
            self, program=_appended(self.program, 0 * used, used, coefficients[used], [lower], [upper])
        )

    def with_planes(self, planes: Planes, below: Any, above: Any) -> Program:
        """The linear rows, and rows that keep each product within these distances of a plane."""
        k, same = planes.product, self.first[planes.product] == self.second[planes.product]
        columns = np.concatenate([self.result[k], self.first[k], self.second[k]])
        on_first, on_second = -planes.second - same * planes.first, -planes.first * ~same
        values = np.concatenate([np.ones(len(k)), on_first, on_second])
        rows, used, level = np.tile(np.arange(len(k)), 3), values != 0, -planes.first * planes.second
        return _appended(self.program, rows[used], columns[used], values[used], level - below, level + above)

    def envelope(self, box: Box, tangents: Planes) -> tuple[Program, Planes]:
        """McCormick's four planes for each product, and more tangents under the squares."""
        (low, high), u, v, each = box, self.first, self.second, np.arange(len(self.first))
        under = tangents.joined(Planes(each, low[u], low[v]), Planes(each, high[u], high[v]))
        planes = under.joined(Planes(each, low[u], high[v]), Planes(each, high[u], low[v]).where(u != v))
        is_under = np.arange(len(planes.product)) < len(under.product)
        program = self.with_planes(planes, np.where(is_under, 0, np.inf), np.where(is_under, np.inf, 0))
        return replace(program, lower=low, upper=high), planes

    def relax(self, box: Box, tangents: Planes, clock: Clock) -> Relaxed | None:
        """Solve the LP on a box. The bound comes from the duals, so it holds whatever their accuracy."""
        program, planes = self.envelope(box, tangents)
        answer = solve_scaled(replace(program, integer=np.zeros_like(program.integer)), clock)
        if answer.status == Status.INFEASIBLE:
            return None
        duals = np.zeros(len(program.row_lower)) if answer.duals is None else answer.duals
        limits = np.where(duals > 0, program.row_upper, program.row_lower)
        duals = np.where(np.isfinite(limits), duals, 0.0)
        reduced = program.cost - np.bincount(
            program.columns, program.values * duals[program.rows], len(box.lower)
        )
        best = np.where(reduced > 0, box.upper, box.lower)
        if answer.values is not None:
            best = np.where(np.isfinite(best), best, answer.values)  # a variable that the user added
        bound = (
            program.offset
            + duals[duals != 0] @ limits[duals != 0]
            + reduced[reduced != 0] @ best[reduced != 0]
        )
        own = len(self.program.row_lower)
        pressure = np.bincount(planes.product, np.abs(duals[own:]), len(self.first))
        return Relaxed(float(bound), answer.values, duals[:own], reduced, pressure.astype(float))

    @cached_property
    def _inequalities(self) -> tuple[Indices, Indices, Floats, Floats]:
        """The rows on bounded variables as `A x <= limit`. The last is the negated objective."""
        p = self.with_row(self.program.cost, 0.0, np.inf).program
        count = len(p.row_lower)
        rows, limits = np.append(p.rows, p.rows + count), np.append(p.row_upper, -p.row_lower)
        columns, values = np.tile(p.columns, 2), np.append(p.values, -p.values)
        usable = np.isfinite(limits)
        usable[rows[~np.isfinite(p.upper - p.lower)[columns]]] = False
        kept = usable[rows] & (values != 0)
        return rows[kept], columns[kept], values[kept], np.where(usable, limits, np.inf)

    def propagate(self, box: Box, least: float) -> Box | None:
        """Shrink the box around its solutions worth `least` or more. None if it has none."""
        rows, columns, values, limits = self._inequalities
        limits = np.append(limits[:-1], self.program.offset - least + ROUNDING * abs(least))
        low, high, rising, integer = box.lower.copy(), box.upper.copy(), values > 0, self.program.integer
        for _ in range(_PROPAGATION_ROUNDS):
            width, ends = high - low, np.where(rising, low[columns], high[columns])
            terms = values * ends
            room = limits - np.bincount(rows, terms - ROUNDING * np.abs(terms), len(limits))
            if (room < -1e-9 * np.bincount(rows, np.abs(terms), len(limits))).any():
                return None
            reach = ends + np.maximum(room, 0)[rows] / values
            np.minimum.at(high, columns[rising], reach[rising])
            np.maximum.at(low, columns[~rising], reach[~rising])
            self._propagate_products(low, high)
            low[integer], high[integer] = np.ceil(low[integer] - 1e-6), np.floor(high[integer] + 1e-6)
            if (low - high > 1e-9 * box.size).any():
                return None
            low, high = np.minimum(low, high), np.maximum(low, high)
            if (high - low >= 0.9 * width).all():
                break
        return Box(low, high)

    def _propagate_products(self, low: Floats, high: Floats) -> None:
        w, u, v = self.result, self.first, self.second
        corners = np.array([low[u] * low[v], low[u] * high[v], high[u] * low[v], high[u] * high[v]])
        _intersect(low, high, w, corners.min(axis=0), corners.max(axis=0))
        for factor, other in ((u, v), (v, u)):
            k = (low[other] > 0) & (high[other] > 0)
            ratios = np.array([end[w[k]] / by[other[k]] for end in (low, high) for by in (low, high)])
            _intersect(low, high, factor[k], ratios.min(axis=0), ratios.max(axis=0))
            k = (low[other] == 0) & (high[other] > 0) & (low[w] > 0)
            np.maximum.at(low, factor[k], low[w[k]] / high[other[k]] * (1 - ROUNDING))
        root = np.sqrt(np.maximum(high[w[self.squares]], 0))
        _intersect(low, high, u[self.squares], -root, root)


def _intersect(low: Floats, high: Floats, columns: Indices, lower: Floats, upper: Floats) -> None:
    np.maximum.at(low, columns, lower - ROUNDING * np.abs(lower))
    np.minimum.at(high, columns, upper + ROUNDING * np.abs(upper))


def _appended(
    program: Program, rows: Indices, columns: Indices, values: Floats, lower: Any, upper: Any
) -> Program:
    return replace(
        program,
        rows=np.append(program.rows, rows + len(program.row_lower)),
        columns=np.append(program.columns, columns),
        values=np.append(program.values, values),
        row_lower=np.append(program.row_lower, lower),
        row_upper=np.append(program.row_upper, upper),
    )


def solve_scaled(program: Program, clock: Clock, gap: float = 0.0) -> highs.Answer:
    """Solve with each variable and row at its own magnitude, so that tolerances are relative.

    A failure of the solver gives an answer with nothing in it.
    """
    p, count = program, len(program.row_lower)
    fixed, size = p.lower == p.upper, Box(p.lower, p.upper).size
    scale = np.where(p.integer, 1.0, size)
    constant, free = np.where(fixed, p.lower, 0.0), ~fixed[p.columns]
    shift = np.bincount(p.rows, p.values * constant[p.columns], count)
    rounding = ROUNDING * np.bincount(
        p.rows, np.abs(p.values) * np.where(free, size[p.columns], np.abs(constant[p.columns])), count
    )
    rows, columns = p.rows[free], p.columns[free]
    values, norm = p.values[free] * scale[columns], 1e7 * rounding
    np.maximum.at(norm, rows, np.abs(values))
    norm[norm == 0] = 1.0
    scaled = Program(
        p.maximise, p.cost * scale * ~fixed, p.lower / scale, p.upper / scale, p.integer,
        rows, columns, values / norm[rows],
        (p.row_lower - shift - rounding) / norm, (p.row_upper - shift + rounding) / norm,
        p.offset + float(p.cost @ constant),
    )  # fmt: skip
    answer = _solve_twice(scaled, clock, gap)
    point = None if answer.values is None else np.clip(answer.values * scale, p.lower, p.upper)
    return replace(answer, values=point, duals=None if answer.duals is None else answer.duals / norm)


def _solve_twice(program: Program, clock: Clock, gap: float) -> highs.Answer:
    """Tight tolerances have called feasible programs infeasible, so only HiGHS's own may say so."""
    tight: dict[str, Any] = {**_TIGHT, "presolve": "off"}
    if program.integer.any():
        tight = {"mip_feasibility_tolerance": 1e-8}
    for options in (tight, {}):
        try:
            answer = highs.solve_program(program, clock, gap, **options)
        except SolverError:
            answer = highs.Answer(Status.EVALUATED)
        if answer.values is not None:
            break
    return answer
