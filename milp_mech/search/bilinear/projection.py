"""From a point of a relaxation to a solution nearby, by Newton's method with an LP for each step."""

from dataclasses import dataclass

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.search.bilinear.relaxation import Bilinear, Box, Planes
from milp_mech.search.program import Program

_STEPS = 12
# A solution misses no row by more than this share of the row's terms, which is well inside the game's ties.
_PRECISION = 2e-12
# Above this miss the linearisation is a guess, so what it did to the outcome is undone in the next step.
_ROUGH = 1e-2
# The price of moving any other variable across its range, if that of an outcome is 1.
_CHEAP = 1e-4
# The prices of missing a row. Linearised products can contradict each other, until the miss is fine.
_SOFT, _FIRM, _FINE = 1e2, 1e6, 1e-6


def project(problem: Bilinear, start: Floats, outcome: Flags, clock: Clock) -> Floats | None:
    """A solution with the integers of `start`, which moves the `outcome` variables as little as it can."""
    integer = problem.program.integer
    whole = np.round(start[integer])
    box = problem.box.narrowed(integer, whole, whole)
    implied = problem.propagate(box, -np.inf)
    if implied is None:
        return None
    size = np.maximum(np.minimum(implied.size, box.size), 1e-4 * box.size)
    newton = Newton(problem, box, size, np.where(outcome, 1.0, _CHEAP), clock)
    start = point = np.clip(start, *box)
    misses = [np.inf] * 3
    for _ in range(_STEPS):
        rows = newton.linearised(point)
        miss = newton.miss(rows, point)
        if miss <= _PRECISION:
            return point
        origin = np.where(outcome, start, point) if miss > _ROUGH and len(misses) < 7 else point
        step = newton.step(rows, origin) if miss < misses[-3] * 0.9 else None
        if step is None:
            return None
        point = np.clip(origin + step, *box)
        misses.append(miss)
    return None


@dataclass(frozen=True, eq=False)
class Newton:
    problem: Bilinear
    box: Box
    size: Floats  # of each variable
    prices: Floats
    clock: Clock

    def linearised(self, point: Floats) -> Program:
        """The linear rows, and last the tangent plane of each product."""
        first, second = self.problem.first, self.problem.second
        return self.problem.with_planes(Planes(np.arange(len(first)), point[first], point[second]), 0, 0)

    def scaled(self, rows: Program, point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each variable's scale, then the rows' entries and limits for a step from `point`, all near 1."""
        scale, count = np.maximum(np.abs(point), 1e-2 * self.size), len(rows.row_lower)
        level = np.bincount(rows.rows, rows.values * point[rows.columns], count)
        values, norm = rows.values * scale[rows.columns], np.full(count, 1e-300)
        np.maximum.at(norm, rows.rows, np.abs(values))
        return (
            scale,
            values / norm[rows.rows],
            (rows.row_lower - level) / norm,
            (rows.row_upper - level) / norm,
        )

    def miss(self, rows: Program, point: Floats) -> float:
        *_, lower, upper = self.scaled(rows, point)
        return float(max(lower.max(), -upper.min()))

    def step(self, rows: Program, point: Floats) -> Floats | None:
        """The cheapest step onto the rows. Each variable and each row's slack can rise or fall."""
        scale, values, lower, upper = self.scaled(rows, point)
        zoom = max(self.miss(rows, point), _FINE)  # the solver's tolerance is then a share of the miss
        each, width = np.arange(len(lower)), len(point)
        firm = (each < len(self.problem.program.row_lower)) | (zoom == _FINE)
        cost = np.tile(np.append(self.prices * scale / self.size, np.where(firm, _FIRM, _SOFT)), 2)
        gaps = self.box.upper - point, point - self.box.lower
        room = np.concatenate([np.append(gap / scale / zoom, each + np.inf) for gap in gaps])
        columns, values = np.append(rows.columns, width + each), np.append(values, np.ones(len(each)))
        program = Program(
            False, cost, 0 * cost, room, np.zeros(len(cost), bool),
            np.tile(np.append(rows.rows, each), 2), np.append(columns, columns + width + len(each)),
            np.append(values, -values), lower / zoom, upper / zoom,
        )  # fmt: skip
        try:
            moves = highs.solve_program(program, self.clock, size=1.0, dual_feasibility_tolerance=1e-8).values
        except SolverError:
            moves = None
        if moves is None:
            return None
        up, down = moves.reshape(2, -1)[:, :width]
        return (up - down) * scale * zoom
