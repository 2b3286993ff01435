"""What cells are worth at the master's prices."""

from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import HUGE, ROUNDING, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.cells import PeopleCells


class PricedPeople(NamedTuple):
    value: Floats
    figures: Floats
    column_value: Floats
    error: Floats
    stale: Floats  # the part of the error that is due to the cell's being enclosed at other prices
    multiple: Floats  # of the cell's own prices
    slope: Floats  # of the value, by coordinate
    prices: Floats

    def take(self, chosen: Indices | Flags) -> "PricedPeople":
        return PricedPeople._make(part[chosen] for part in self)


def price(cells: PeopleCells, prices: Floats, in_top: Flags, *, is_linear: bool) -> PricedPeople:
    """Prices are a multiple of a cell's own, for which it has its `top`, and a rest. No top has ratios."""
    own, repeated = cells.prices * in_top, np.broadcast_to(prices, cells.prices.shape)
    multiple = np.maximum(own @ prices, 0) / np.maximum((own**2).sum(axis=1), TINY)
    rest, radius = prices - multiple[:, None] * own, _radius(cells, repeated)
    with np.errstate(invalid="ignore"):
        by_top = multiple * cells.top + (rest * cells.center).sum(axis=1) + _radius(cells, rest)
    value = np.where(cells.top > -np.inf, np.minimum(cells.center @ prices + radius, by_top), -np.inf)
    stale = _radius(cells, rest * in_top) + cells.is_layer * radius
    stale[stale < ROUNDING * np.abs(prices).sum()] = 0

    # A column is moved until it is worth what its cell is at the cell's prices, and no more at these.
    short = cells.top - (cells.column * own).sum(axis=1)
    figures = _moved(cells, cells.column, own, short)
    figures = _moved(cells, figures, repeated, np.minimum(value - figures @ prices, 0))
    if is_linear:
        error = cells.error @ np.abs(prices) + multiple * cells.doubt + stale
    else:  # each column is real, so no cell is further off than from its own, or from the best
        error = cells.error @ np.abs(prices * ~in_top) + multiple * np.maximum(short, 0) + stale
        error = np.minimum(error, np.maximum(value - assured(cells, prices), 0))
    slope, worth = np.einsum("k,nkd->nd", prices, cells.slope), np.minimum(figures @ prices, value)
    return PricedPeople(value, figures, worth, error, stale, multiple, slope, repeated)


def assured(cells: PeopleCells, prices: Floats) -> float:
    """The most that a column is worth, or far less than any if there is none."""
    return float((cells.column @ prices)[~cells.is_layer].max(initial=-HUGE))


def _radius(cells: PeopleCells, prices: Floats) -> Floats:
    """How much more than at its center each cell can be worth, at a row of prices for each."""
    slopes = np.einsum("nk,nkd->nd", prices, cells.slope)
    return np.abs(slopes).sum(axis=1) + (np.abs(prices) * (cells.error + cells.spread)).sum(axis=1)


def _moved(cells: PeopleCells, figures: Floats, prices: Floats, change: Floats) -> Floats:
    """Figures within the cells whose worth differs by about `change`."""
    reach = cells.reach
    size = np.maximum((reach * np.abs(prices)).sum(axis=1), TINY)
    moved = figures + np.sign(prices) * reach * (np.clip(change, -2 * size, 2 * size) / size)[:, None]
    return np.clip(moved, cells.center - reach, cells.center + reach)
