"""Bounds on LPs and small convex QPs that do not rest on the solver's tolerances."""

import math
from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock, Status
from milp_mech.core.tolerances import QP_REGULARISATION, TINY
from milp_mech.core.types import Floats
from milp_mech.search.dense import TIGHT
from milp_mech.search.highs import attempt
from milp_mech.search.products import Planes, Products
from milp_mech.search.program import Program

_OFFSETS = np.r_[0, np.outer([-1, 1], 4.0 ** -np.arange(8)).ravel()]
_ROUNDS = 8


def lagrangian(program: Program, duals: Floats, point: Floats | None = None) -> tuple[float, Floats, Floats]:
    """A bound, which holds however poor the duals are; the duals that it uses; and the reduced costs.

    A variable with no range is taken at `point`.
    """
    sense = 1 if program.maximise else -1
    limits = np.where(sense * duals > 0, program.row_upper, program.row_lower)
    duals = np.where(np.isfinite(limits), duals, 0.0)
    prices = np.bincount(program.columns, program.values * duals[program.rows], len(program.cost))
    reduced = program.cost - prices
    bound = program.offset + duals[duals != 0] @ limits[duals != 0]
    if program.squares is None:
        best = np.where(sense * reduced > 0, program.upper, program.lower)
        best = best if point is None else np.where(np.isfinite(best), best, point)
        return float(bound + reduced[reduced != 0] @ best[reduced != 0]), duals, reduced
    with np.errstate(over="ignore"):
        best = np.clip(-reduced / np.maximum(2 * program.squares, TINY), program.lower, program.upper)
    return float(bound + reduced @ best + program.squares @ best**2), duals, reduced


def minimise(program: Program, tolerance: float, clock: Clock) -> tuple[float, Floats | None]:
    """A bound, which is infinite if there is no solution; and a near-optimum, unless HiGHS found none.

    The variables must lie in [-1, 1].
    """
    assert program.squares is not None
    least, best, count = -math.inf, None, len(program.cost)
    options = {"qp_iteration_limit": 20 * count, "qp_regularization_value": QP_REGULARISATION, **TIGHT}
    points: list[Floats] = []
    for _ in range(_ROUNDS):
        # HiGHS's active-set method can cycle on degenerate rows. Later rounds are LPs.
        answer = attempt(_outer_approximation(program, points) if points else program, clock, **options)
        if answer.status == Status.INFEASIBLE:
            return math.inf, None
        if answer.values is not None and answer.duals is not None:
            best = answer.values[:count]
            least = max(least, lagrangian(program, answer.duals[: len(program.row_lower)])[0])
            if program.cost @ best + program.squares @ best**2 <= least + tolerance:
                break
        elif points:
            break
        points.append(np.zeros(count) if best is None else best)
    return least, best


def _outer_approximation(program: Program, points: list[Floats]) -> Program:
    """Each square becomes a variable above its tangents at and around these points."""
    assert program.squares is not None
    squared = np.flatnonzero(program.squares)
    each = np.arange(len(squared))
    linear = replace(
        program,
        cost=np.r_[program.cost, program.squares[squared]],
        lower=np.r_[program.lower, np.zeros(len(each))],
        upper=np.r_[program.upper, np.ones(len(each))],
        integer=np.r_[program.integer, np.zeros(len(each), bool)],
        squares=None,
    )
    at = (np.column_stack(points)[squared, :, None] + _OFFSETS).ravel()
    cuts = Planes(np.repeat(each, len(points) * len(_OFFSETS)), at, at)
    return Products(len(program.cost) + each, squared, squared).near_planes(linear, cuts, 0, np.inf)
