"""Thousands of tiny linear programs at once: one for each cell, too many to hand to a solver one by one."""

from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import LEAST_PIVOT, PIVOT_BIAS, ROW_VIOLATION
from milp_mech.core.types import Flags, Floats


class Optima(NamedTuple):
    bound: Floats  # from the multipliers alone, so valid wherever the pivots stopped; -inf if infeasible
    point: Floats
    multipliers: Floats


def maximise(gain: Floats, rows: Floats, slack: Floats) -> Optima:
    """For each item, maximise `gain @ e` over e in [-1, 1]^d with `rows @ e + slack >= 0`: dual simplex."""
    point, multipliers = np.where(gain >= 0, 1.0, -1.0), np.zeros(slack.shape)
    bound = np.abs(gain).sum(axis=1)
    cut = np.flatnonzero((np.einsum("ncd,nd->nc", rows, point) + slack < -ROW_VIOLATION).any(axis=1))
    if len(cut):
        point[cut], multipliers[cut], empty = _pivot(gain[cut], rows[cut], slack[cut], point[cut])
        rest = gain[cut] + np.einsum("nc,ncd->nd", multipliers[cut], rows[cut])
        bound[cut] = np.abs(rest).sum(axis=1) + (multipliers * slack)[cut].sum(axis=1)
        bound[cut[empty]] = -np.inf
    return Optima(bound, np.clip(point, -1, 1), multipliers)


def _pivot(gain: Floats, rows: Floats, slack: Floats, point: Floats) -> tuple[Floats, Floats, Flags]:
    count, width = gain.shape
    given = slack.shape[1]
    faces = np.broadcast_to(np.vstack([-np.eye(width), np.eye(width)]), (count, 2 * width, width))
    rows, slack = np.concatenate([rows, faces], axis=1), np.hstack([slack, np.ones((count, 2 * width))])
    # The basis is the rows that hold with equality. Column k of `edges` relaxes the kth of them by one unit.
    basis = given + np.arange(width) + width * (point < 0)
    edges = -point[:, None, :] * np.eye(width)
    weights, empty, live = np.abs(gain), np.zeros(count, dtype=bool), np.arange(count)
    for _ in range(4 * width + given):
        room = np.einsum("ncd,nd->nc", rows[live], point[live]) + slack[live]
        entering, shortfall = room.argmin(axis=1), -room.min(axis=1)
        live, entering, shortfall = (x[shortfall > ROW_VIOLATION] for x in (live, entering, shortfall))
        if not len(live):
            break
        rate = np.einsum("nd,ndk->nk", rows[live, entering], edges[live])
        blocked = rate.max(axis=1) <= LEAST_PIVOT
        empty[live[blocked]] = True
        live, entering, shortfall, rate = (x[~blocked] for x in (live, entering, shortfall, rate))
        price = (weights[live] + PIVOT_BIAS) / np.maximum(rate, LEAST_PIVOT)
        price[rate <= LEAST_PIVOT] = np.inf
        item, leaving = np.arange(len(live)), price.argmin(axis=1)
        edge = edges[live, :, leaving] / rate[item, leaving, None]
        point[live] += edge * shortfall[:, None]
        edges[live] -= edge[:, :, None] * rate[:, None, :]
        weights[live] = np.maximum(weights[live] - price[item, leaving, None] * rate, 0)
        edges[live, :, leaving] = edge
        weights[live, leaving] = price[item, leaving]
        basis[live, leaving] = entering
    multipliers = np.zeros(slack.shape)
    np.put_along_axis(multipliers, basis, weights, axis=1)
    return point, multipliers[:, :given], empty
