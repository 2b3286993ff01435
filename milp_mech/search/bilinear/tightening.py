"""Bound tightening: shrinking a box around its solutions that are worth `least` or more."""

from dataclasses import replace
from itertools import product

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LONG_ROUNDING, PADDING, SUM_ROUNDING, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.search.bilinear.relaxation import Bilinear, Relaxed
from milp_mech.search.products import Box, Planes, Products

_FBBT_ROUNDS = 8
_OBBT_ROUNDS = 3
_CUTS_KEPT = 24  # for each square


def fbbt(problem: Bilinear, box: Box, least: float) -> Box | None:
    """Feasibility-based: interval arithmetic on each row and product. None if no solution is left."""
    rows, columns, values, limits = problem.inequalities
    limits = np.append(limits[:-1], problem.program.offset - least + SUM_ROUNDING * abs(least))
    low, high = box.lower.copy(), box.upper.copy()
    rising, integer = values > 0, problem.program.integer
    for _ in range(_FBBT_ROUNDS):
        width = high - low
        ends = np.where(rising, low[columns], high[columns])
        terms = values * ends
        room = limits - np.bincount(rows, terms - SUM_ROUNDING * np.abs(terms), len(limits))
        if (room < -TIE * np.bincount(rows, np.abs(terms), len(limits))).any():
            return None
        reach = ends + np.maximum(room, 0)[rows] / values
        np.minimum.at(high, columns[rising], reach[rising])
        np.maximum.at(low, columns[~rising], reach[~rising])
        _propagate_products(problem.products, low, high)
        low[integer] = np.ceil(low[integer] - PADDING)
        high[integer] = np.floor(high[integer] + PADDING)
        if (low - high > TIE * box.size).any():
            return None
        low, high = np.minimum(low, high), np.maximum(low, high)
        if (high - low >= 0.9 * width).all():
            break
    return Box(low, high)


def _propagate_products(products: Products, low: Floats, high: Floats) -> None:
    def intersect(columns: Indices, ends: list[Floats]) -> None:
        lower, upper = np.min(ends, axis=0), np.max(ends, axis=0)
        np.maximum.at(low, columns, lower - SUM_ROUNDING * np.abs(lower))
        np.minimum.at(high, columns, upper + SUM_ROUNDING * np.abs(upper))

    w, u, v = products.result, products.first, products.second
    corners = list(product((low, high), repeat=2))
    intersect(w, [a[u] * b[v] for a, b in corners])
    for factor, other in ((u, v), (v, u)):
        k = (low[other] > 0) & (high[other] > 0)
        intersect(factor[k], [a[w[k]] / b[other[k]] for a, b in corners])
        k = (low[other] == 0) & (high[other] > 0) & (low[w] > 0)
        np.maximum.at(low, factor[k], low[w[k]] / high[other[k]] * (1 - SUM_ROUNDING))
    root = np.sqrt(np.maximum(high[w[products.squares]], 0))
    intersect(u[products.squares], [-root, root])


def obbt(problem: Bilinear, box: Box, cuts: Planes, least: float, clock: Clock) -> Box | None:
    """Optimisation-based: an LP for each end of each factor. Repeated for as long as a range halves."""
    factors = np.unique([problem.products.first, problem.products.second])
    winning = problem.with_objective_row(least - problem.program.offset)
    for _ in range(_OBBT_ROUNDS):
        widths = box.width[factors]
        # An end that some LP's solution nearly reaches is not worth an LP.
        reached = {1: box.width == 0, -1: box.width == 0}
        for column, side in product(factors, reached):
            if reached[side][column] or clock.expired:
                continue
            cost = side * np.eye(1, len(box.lower), column)[0]
            extreme = replace(problem, program=replace(winning, cost=cost, offset=0.0))
            relaxed = extreme.relax(box, cuts_inside(problem.products, box, cuts), clock)
            if relaxed is None:
                return None
            end = side * (relaxed.bound + LONG_ROUNDING * box.size[column])
            end = np.clip(end, box.lower[column], box.upper[column])
            below, above = box.halves(column, end, end)
            smaller = fbbt(problem, below if side > 0 else above, least)
            if smaller is None:
                return None
            if relaxed.point is not None:
                reached[1] |= relaxed.point >= box.upper - box.width / 50
                reached[-1] |= relaxed.point <= box.lower + box.width / 50
            box = smaller
        if (box.width[factors] >= widths / 2).all():
            break
    return box


def reduced_cost_fixing(problem: Bilinear, box: Box, relaxed: Relaxed, least: float) -> Box:
    costs, bounded = relaxed.reduced_costs, np.isfinite(box.width)
    with np.errstate(all="ignore"):
        room = (relaxed.bound - least) / np.abs(costs) * (1 + PADDING)
        room = np.where(problem.program.integer, np.floor(room), room)
        lower = np.where(bounded & (costs > 0), np.maximum(box.lower, box.upper - room), box.lower)
        upper = np.where(bounded & (costs < 0), np.minimum(box.upper, box.lower + room), box.upper)
    return Box(lower, upper)


def cuts_inside(products: Products, box: Box, cuts: Planes) -> Planes:
    """The latest tangent cuts that touch inside the box."""
    column = products.first[cuts.product]
    inside = cuts.take((box.lower[column] < cuts.first) & (cuts.first < box.upper[column]))
    return inside.take(slice(-_CUTS_KEPT * len(products.squares), None))
