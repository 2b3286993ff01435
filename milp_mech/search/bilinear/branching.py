"""Making boxes smaller: cutting off what cannot win, and splitting what is left."""

import math
from dataclasses import replace

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.settings import Clock
from milp_mech.search.bilinear.relaxation import Bilinear, Box, Planes, Relaxed

_TANGENTS_KEPT = 24  # for each square
_THINNEST = 1e-9  # the share of a variable's first range below which it is not split
_SQUEEZES = 3


def relevant(problem: Bilinear, box: Box, tangents: Planes) -> Planes:
    """The latest tangents that touch inside the box."""
    column = problem.first[tangents.product]
    inside = tangents.where((box.lower[column] < tangents.first) & (tangents.first < box.upper[column]))
    return inside.where(slice(-_TANGENTS_KEPT * len(problem.squares), None))


def priced_in(problem: Bilinear, box: Box, relaxed: Relaxed, best: float) -> Box:
    """The part of the box where the reduced costs leave room to beat `best`."""
    costs = relaxed.reduced_costs
    with np.errstate(all="ignore"):
        room = (relaxed.bound - best) / np.abs(costs) * (1 + 1e-6)
        room = np.where(problem.program.integer, np.floor(room), room)
        usable = np.isfinite(box.upper - box.lower)
        lower = np.where(usable & (costs > 0), np.maximum(box.lower, box.upper - room), box.lower)
        upper = np.where(usable & (costs < 0), np.minimum(box.upper, box.lower + room), box.upper)
    return Box(lower, upper)


def squeezed(problem: Bilinear, box: Box, tangents: Planes, best: float, clock: Clock) -> Box | None:
    """Each factor's range among relaxed solutions worth `best`. Repeated for as long as one halves."""
    program, factors = problem.program, np.unique([problem.first, problem.second])
    winning = problem.with_row(program.cost, best - program.offset, np.inf)
    for _ in range(_SQUEEZES):
        widths = (box.upper - box.lower)[factors]
        reached = {1: box.lower == box.upper, -1: box.lower == box.upper}
        for column, side in ((column, side) for column in factors for side in reached):
            if reached[side][column] or clock.expired:
                continue
            cost = side * np.eye(1, len(box.lower), column)[0]
            aim = replace(winning, program=replace(winning.program, cost=cost, offset=0.0))
            relaxed = aim.relax(box, relevant(problem, box, tangents), clock)
            smaller = relaxed and problem.propagate(_up_to(box, column, side, relaxed.bound), best)
            if relaxed is None or smaller is None:
                return None
            if relaxed.point is not None:
                near = (box.upper - box.lower) / 50
                reached[1] |= relaxed.point >= box.upper - near
                reached[-1] |= relaxed.point <= box.lower + near
            box = smaller
        if ((box.upper - box.lower)[factors] >= widths / 2).all():
            break
    return box


def _up_to(box: Box, column: int, side: int, bound: float) -> Box:
    """The part of the box where `side` times the variable is at most `bound`."""
    low, high = box.lower[column], box.upper[column]
    end = np.clip(side * (bound + 1e-11 * box.size[column]), low, high)
    return box.narrowed(column, low, end) if side > 0 else box.narrowed(column, end, high)


def on_integer(problem: Bilinear, box: Box, relaxed: Relaxed, point: Floats) -> tuple[Box, Box] | None:
    """Split at the fractional integer whose rounding the duals price highest."""
    program, point = problem.program, np.clip(point, *box)
    distance = np.abs(point - np.round(point)) * program.integer
    if distance.max() <= 1e-9:
        return None
    prices = np.bincount(program.columns, np.abs(program.values * relaxed.duals[program.rows]), len(point))
    prices = prices + (1e-6 * prices.max() or 1.0)
    column = int(np.argmax((distance > 1e-9) * (distance + 0.1) * prices))
    return _halves(box, column, math.floor(point[column]), math.ceil(point[column]))


def on_factor(
    problem: Bilinear, box: Box, root: Box, relaxed: Relaxed, point: Floats, gap: float
) -> tuple[Box, Box] | None:
    """Split the wider factor of the product whose error costs most, or else is largest."""
    with np.errstate(all="ignore"):
        width = np.nan_to_num((box.upper - box.lower) / (root.upper - root.lower))
    wider = np.where(width[problem.first] >= width[problem.second], problem.first, problem.second)
    errors = np.abs(problem.errors(point)) * (width[wider] > _THINNEST)
    relative, priced = errors / root.size[problem.result], errors * relaxed.pressure
    if relative.max() <= 1e-14:
        return None
    column = int(wider[np.argmax(priced if priced.sum() > gap / 20 else relative)])
    low, high = box.lower[column], box.upper[column]
    cut = float(np.clip(point[column], low + (high - low) / 5, high - (high - low) / 5))
    return _halves(box, column, cut, cut)


def _halves(box: Box, column: int, below: float, above: float) -> tuple[Box, Box]:
    return box.narrowed(column, box.lower[column], below), box.narrowed(column, above, box.upper[column])
