"""From a point of a relaxation to a solution nearby, by Newton's method with an LP for each step."""

from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LOOSE_FEASIBILITY, PROJECTED
from milp_mech.core.types import Flags, Floats
from milp_mech.search.bilinear.relaxation import Bilinear
from milp_mech.search.bilinear.tightening import fbbt
from milp_mech.search.highs import attempt
from milp_mech.search.program import Program

_STEPS = 12
# Above this miss the linearisation is a guess, so what it did to the outcome is undone in the next step.
_ROUGH = 1e-2
# The price of moving any other variable across its range, if that of an outcome is 1.
_CHEAP = 1e-4
# The prices of missing a row. Linearised products can contradict each other, until the miss is fine.
_SOFT, _FIRM, _FINE = 1e2, 1e6, 1e-6
# A variable's size is at least this share of its size in the whole box, and its unit this share of its size.
_LEAST_SIZE, _LEAST_UNIT = 1e-4, 1e-2


def project(problem: Bilinear, start: Floats, outcome: Flags, clock: Clock) -> Floats | None:
    """A solution with the integers of `start`, which moves the `outcome` variables as little as it can."""
    program, products = problem.program, problem.products
    whole = np.round(start[program.integer])
    box = problem.box.narrowed(program.integer, whole, whole)
    implied = fbbt(problem, box, -np.inf)
    if implied is None:
        return None
    size = np.maximum(np.minimum(implied.size, box.size), _LEAST_SIZE * box.size)
    program = replace(program, cost=np.where(outcome, 1.0, _CHEAP), lower=box.lower, upper=box.upper)
    start = point = np.clip(start, *box)
    misses: list[float] = []
    for _ in range(_STEPS):
        linearised = products.near_planes(program, products.tangents(point, point), 0, 0)
        miss = _miss(_around(linearised, point, size)[0])
        if miss <= PROJECTED:
            return point
        earlier = misses[-3] if len(misses) >= 3 else np.inf
        if not miss < 0.9 * earlier:
            return None
        origin = np.where(outcome, start, point) if miss > _ROUGH and len(misses) < 4 else point
        local, unit = _around(linearised, origin, size)
        zoom = max(_miss(local), _FINE)  # the solver's tolerance is then a share of the miss
        firm = (np.arange(len(local.row_lower)) < len(program.row_lower)) | (zoom == _FINE)
        step = _cheapest_step(local, zoom, np.where(firm, _FIRM, _SOFT), clock)
        if step is None:
            return None
        point = np.clip(origin + step * unit * zoom, *box)
        misses.append(miss)
    return None


def _around(program: Program, point: Floats, size: Floats) -> tuple[Program, Floats]:
    """The program of a step from `point`, with entries near 1; and the unit of each variable."""
    unit = np.maximum(np.abs(point), _LEAST_UNIT * size)
    level = np.bincount(program.rows, program.values * point[program.columns], len(program.row_lower))
    step = replace(program, lower=program.lower - point, upper=program.upper - point)
    local = replace(step, row_lower=step.row_lower - level, row_upper=step.row_upper - level).in_units(unit)
    return replace(local, cost=local.cost / size), unit


def _miss(local: Program) -> float:
    """By how much a step of 0 misses the rows."""
    return float(max(local.row_lower.max(), -local.row_upper.min()))


def _cheapest_step(local: Program, zoom: float, penalties: Floats, clock: Clock) -> Floats | None:
    """In units of `zoom`. Each variable and each row's slack has one column to rise and one to fall."""
    each, width = np.arange(len(penalties)), len(local.cost)
    cost = np.tile(np.append(local.cost, penalties), 2)
    columns = np.append(local.columns, width + each)
    values = np.append(local.values, np.ones(len(each)))
    unlimited = np.full(len(each), np.inf)
    elastic = Program(
        maximise=False,
        cost=cost,
        lower=np.zeros(len(cost)),
        upper=np.concatenate([local.upper, unlimited, -local.lower, unlimited]) / zoom,
        integer=np.zeros(len(cost), bool),
        rows=np.tile(np.append(local.rows, each), 2),
        columns=np.append(columns, columns + width + len(each)),
        values=np.append(values, -values),
        row_lower=local.row_lower / zoom,
        row_upper=local.row_upper / zoom,
    )
    moves = attempt(elastic, clock, size=1.0, dual_feasibility_tolerance=LOOSE_FEASIBILITY).values
    if moves is None:
        return None
    up, down = moves.reshape(2, -1)[:, :width]
    return up - down
