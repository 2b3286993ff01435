"""The most that each cell is worth at given prices of its figures: one tiny linear program a cell.

Only `price` bears on the bound. The rest steers the cuts on advice. A cut touches the set of all that advice
can do at its support point. Those points are known to exist, and the corners between cuts are not.
"""

from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import OFF_SUPPORT, SAME_SUPPORT, TINY, TINY_ROOT
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search import simplex
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells, RowKind


class PricedCells(NamedTuple):
    value: Floats  # no mechanism of the cell is worth more
    point: Floats  # where the enclosure is worth most, in [-1, 1], with advice that is known to exist
    figures: Floats  # the optimistic figures there
    column_value: Floats  # what those are worth
    by_source: Floats  # how much of the value may be error
    direction: Floats  # in which advice is worth most, for each advised group
    spread: Floats  # how far to each side of it further cuts would help

    @property
    def error(self) -> Floats:
        return self.by_source.sum(axis=1)

    def take(self, chosen: Indices | Flags) -> "PricedCells":
        return PricedCells(*(part[chosen] for part in self))


def price(block: OfferBlock, cells: OfferCells, prices: Floats) -> PricedCells:
    gain = np.einsum("f,nfd->nd", prices, cells.slope)
    by_source = np.einsum("f,nfe->ne", np.abs(prices), cells.error)
    value, point = cells.center @ prices + by_source.sum(axis=1), np.empty(gain.shape)
    for chosen, table in cells.conditions.tables:
        optima = simplex.maximise(gain[chosen], table.rows, table.slack)
        value[chosen] += optima.bound
        point[chosen] = optima.point
        by_source[chosen] += np.einsum("nc,nce->ne", optima.multipliers, table.error)

    direction, spread = cells.direction.copy(), cells.spread / 2
    has_rows = (value > -np.inf) & (cells.conditions.counts > 0)
    for place, advice in enumerate(block.advice.values()):
        advised = np.flatnonzero(has_rows & (cells.high > cells.low)[:, advice].any(axis=1))
        for alike in cells.conditions[advised].alike():
            chosen = advised[alike]
            steered = _steered(
                block, cells.take(chosen), place, gain[chosen], point[chosen], by_source[chosen]
            )
            point[chosen], by_source[chosen], direction[chosen, place], spread[chosen, place] = steered

    error = cells.error.sum(axis=2)
    least = np.maximum(cells.extent[..., 0], cells.center - (reach := cells.reach + error))
    most = np.minimum(cells.extent[..., 1], cells.center + reach)
    value = np.minimum(value, np.where(prices > 0, most, least) @ prices)
    figures = cells.center + np.einsum("nfd,nd->nf", cells.slope, point) + np.sign(prices) * error
    figures = np.clip(figures, np.where(prices > 0, -np.inf, least), np.where(prices < 0, np.inf, most))
    column_value = value - by_source[:, block.sources.old_cuts]
    return PricedCells(value, point, figures, column_value, by_source, direction, spread)


def assured(cells: OfferCells, prices: Floats) -> Floats:
    """What some point of each cell is sure to be worth: every error is taken against it. May be -inf."""
    worth = cells.center @ prices - cells.error.sum(axis=2) @ np.abs(prices)
    for chosen, table in cells.conditions.tables:
        slack = table.slack - 2 * table.error.sum(axis=2)
        worth[chosen] += simplex.maximise(prices @ cells.slope[chosen], table.rows, slack).bound
    return worth


def _steered(
    block: OfferBlock, cells: OfferCells, place: int, gain: Floats, point: Floats, by_source: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Move one group's advice to its best support point, count the loss as error, and aim the next cuts."""
    advice, old = list(block.advice.values())[place], cells.direction[:, place]
    quality, subsidy = (gain[:, advice] / np.maximum(cells.half[:, advice], TINY)).T
    size = np.hypot(quality, subsidy)
    direction = np.where(size > 0, np.arctan2(-subsidy, quality), old)
    by_source += size[:, None] * cells.advice_error[:, place]

    supports, angles = support_points(cells, advice, point)
    worth = np.einsum("ncd,nd->nc", supports - point[:, None, advice], gain[:, advice])
    worth = np.nan_to_num(worth, nan=-np.inf, neginf=-np.inf)
    best = np.arange(len(cells)), worth.argmax(axis=1)
    found = (worth[best] > -np.inf) & (worth[best] <= OFF_SUPPORT * size)
    guess = size * turn(direction, old) / 10
    by_source[:, block.sources.old_cuts] += np.where(found, np.maximum(-worth[best], 0), guess)

    # A point from an old, loose cut can tie with a real one, so aim at the farthest.
    tied = worth >= (worth[best] - SAME_SUPPORT * size)[:, None]
    farthest = np.where(tied, turn(angles, direction[:, None]), 0).max(axis=1)
    spread = np.where(found, farthest, cells.spread[:, place]) / 2
    edge = _edge_direction(cells, advice, supports, point)
    point[found, advice] = supports[best][found]
    return point, by_source, direction, np.where(np.isnan(edge), spread, turn(edge, direction))


def _edge_direction(cells: OfferCells, advice: slice, supports: Floats, point: Floats) -> Floats:
    """The direction that faces the edge between the support points beside the point's subsidy, or else NaN.

    It is for a fixed offer under a node's limits, where the prices say little of which edge matters.
    """
    limited = (cells.conditions.table.kind == RowKind.limit).any(axis=1)
    offset, every = supports[..., 1] - point[:, advice][:, 1:], np.arange(len(cells))
    below = every, np.where(offset <= 0, offset, -np.inf).argmax(axis=1)
    above = every, np.where(offset > 0, offset, np.inf).argmin(axis=1)
    rise, run = ((supports[above] - supports[below]) * cells.half[:, advice]).T
    between = (offset[below] <= 0) & (offset[above] > 0)
    return np.where(limited & cells.is_one_offer & between, np.arctan2(rise, run), np.nan)


def support_points(cells: OfferCells, advice: slice, point: Floats) -> tuple[Floats, Floats]:
    """The support point and the direction of each cut on one group's advice, under the offers at `point`.

    Other rows give NaN.
    """
    rows, slack, _, kind, support = cells.conditions.table
    half = np.maximum(cells.half[:, None, advice], TINY_ROOT)
    is_cut = (kind == RowKind.tie_break) & rows[..., advice].any(axis=2)
    size = np.where(is_cut, np.linalg.norm(rows[..., advice] / half, axis=2), np.nan)
    inward = rows[..., advice] / half / size[..., None]
    of_advice = np.einsum("ncd,nd->nc", rows[..., advice], point[:, advice])
    room = (np.einsum("ncd,nd->nc", rows, point) - of_advice + slack) / size
    support = support - (cells.low + cells.half)[:, None, advice]
    support = support - inward * ((inward * support).sum(axis=2) + room)[..., None]
    # An old cut is a loose one, and newer ones may cut its point off.
    excess = -np.nan_to_num(np.einsum("ncd,nkd->nck", support, inward) + room[:, None]).min(axis=2, initial=0)
    inward[(excess > OFF_SUPPORT) | (np.abs(support) > half + OFF_SUPPORT).any(axis=2)] = np.nan
    return (support + inward * excess[..., None]) / half, np.arctan2(inward[..., 1], -inward[..., 0])


def turn(one: Floats, other: Floats) -> Floats:
    """The angle between two directions."""
    return np.abs((one - other + np.pi) % (2 * np.pi) - np.pi)
