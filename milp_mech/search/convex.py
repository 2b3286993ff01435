"""Small QPs with variables in [-1, 1], solved with a bound that does not rest on the solver's tolerances."""

import math
from dataclasses import replace

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.status import Status
from milp_mech.search.highs import Answer, solve_program
from milp_mech.search.program import Program

_OFFSETS = np.r_[0, np.outer([-1, 1], 4.0 ** -np.arange(8)).ravel()]
_ROUNDS = 8


def minimise(program: Program, tolerance: float, clock: Clock) -> tuple[float, Floats | None]:
    """A bound, which is infinite if there is no solution; and a near-optimum, unless HiGHS found none."""
    assert program.squares is not None
    least, best, count = -math.inf, None, len(program.cost)
    touches = np.zeros((count, 0))
    for round_ in range(_ROUNDS):
        # HiGHS's active-set method can cycle on degenerate rows. Tangents turn the QP into an LP.
        answer = _attempt(_with_tangents(program, touches) if round_ else program, clock)
        if answer.status == Status.INFEASIBLE:
            return math.inf, None
        if answer.values is not None and answer.duals is not None:
            best = answer.values[:count]
            least = max(least, _dual_bound(program, answer.duals[: len(program.row_lower)]))
            if program.cost @ best + program.squares @ best**2 <= least + tolerance:
                break
        elif round_:
            break
        touches = np.hstack([touches, np.zeros((count, 1)) if best is None else best[:, None]])
    return least, best


def _attempt(program: Program, clock: Clock) -> Answer:
    try:
        return solve_program(
            program, clock, qp_iteration_limit=20 * len(program.cost), qp_regularization_value=1e-10,
            primal_feasibility_tolerance=1e-9, dual_feasibility_tolerance=1e-9,
        )  # fmt: skip
    except SolverError:
        return Answer(Status.GRID_OPTIMAL)


def _with_tangents(program: Program, touches: Floats) -> Program:
    """Each square becomes a variable above its tangents at and around these points."""
    assert program.squares is not None
    squared = np.flatnonzero(program.squares)
    points = (touches[squared, :, None] + _OFFSETS).reshape(len(squared), -1)
    own, at = np.repeat(np.arange(len(squared)), points.shape[1]), points.ravel()
    rows, ones = len(program.row_lower) + np.arange(len(at)), np.ones(len(squared))
    return replace(
        program,
        cost=np.r_[program.cost, program.squares[squared]],
        lower=np.r_[program.lower, 0 * ones],
        upper=np.r_[program.upper, ones],
        integer=np.r_[program.integer, ones < 0],
        rows=np.r_[program.rows, rows, rows],
        columns=np.r_[program.columns, squared[own], len(program.cost) + own],
        values=np.r_[program.values, -2 * at, np.ones(len(at))],
        row_lower=np.r_[program.row_lower, -(at**2)],
        row_upper=np.r_[program.row_upper, np.full(len(at), np.inf)],
        squares=None,
    )


def _dual_bound(program: Program, duals: Floats) -> float:
    """The Lagrangian's least value over the box, which is a bound however poor the duals are."""
    assert program.squares is not None
    limit = np.where(duals > 0, program.row_lower, program.row_upper)
    duals, limit = (np.where(np.isfinite(limit), values, 0.0) for values in (duals, limit))
    slope = program.cost - np.bincount(
        program.columns, program.values * duals[program.rows], len(program.cost)
    )
    best = np.clip(-slope / np.maximum(2 * program.squares, 1e-200), -1, 1)
    return float(duals @ limit + slope @ best + program.squares @ best**2)
