"""Small programs given as dense matrices, where a Pyomo model would cost more than the solve."""

from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LP_FEASIBILITY
from milp_mech.core.types import Floats
from milp_mech.search.highs import SolverAnswer, solve_program
from milp_mech.search.program import Program

TIGHT = {"primal_feasibility_tolerance": LP_FEASIBILITY, "dual_feasibility_tolerance": LP_FEASIBILITY}


def program(
    cost: Floats, rows: Floats, limits: Floats, bounds: tuple[Floats, Floats], squares: Floats | None = None
) -> Program:
    """Minimise `cost @ x + squares @ x**2`, with `rows @ x <= limits`."""
    row, column = np.nonzero(rows)
    return Program(
        maximise=False,
        cost=cost,
        lower=bounds[0],
        upper=bounds[1],
        integer=np.zeros(len(cost), bool),
        rows=row,
        columns=column,
        values=rows[row, column],
        row_lower=np.full(len(limits), -np.inf),
        row_upper=limits,
        squares=squares,
    )


def maximise(
    gain: Floats, rows: Floats, limits: Floats, clock: Clock, bounds: tuple[Floats, Floats] | None = None
) -> SolverAnswer:
    """Maximise `gain @ x`, with `rows @ x <= limits`. Variables are free by default."""
    free = np.full(len(gain), np.inf)
    posed = replace(program(gain, rows, limits, bounds or (-free, free)), maximise=True)
    return solve_program(posed, clock, **TIGHT)
