"""What cells are worth at the master's prices."""

from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import ROUNDING, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.enclosure import PeopleCells


class PricedPeople(NamedTuple):
    value: Floats
    figures: Floats
    column_value: Floats
    error: Floats
    stale: Floats  # the part of the error that is due to the cell's being enclosed at other prices
    multiple: Floats  # of the cell's own prices
    slope: Floats  # of the value, by coordinate
    vague: Flags  # whether the corner to which that slope leads may be no mechanism
    prices: Floats

    def take(self, chosen: Indices | Flags) -> "PricedPeople":
        return PricedPeople._make(part[chosen] for part in self)


def price(cells: PeopleCells, prices: Floats, on_grid: Flags, *, is_linear: bool) -> PricedPeople:
    """Prices are a multiple of a cell's own, for which it has its `top`, and a rest. Only keys `on_grid` count
    in the top."""

    def most(each: Floats) -> tuple[Floats, Floats]:
        """What the figures are worth at the middle of their ranges, and how much more they can be."""
        slopes = np.abs(np.einsum("nk,nkd->nd", each, cells.slope)).sum(axis=1)
        return (each * cells.center).sum(axis=1), slopes + (np.abs(each) * (cells.error + cells.spread)).sum(
            axis=1
        )

    own, repeated = cells.prices * on_grid, np.broadcast_to(prices, cells.prices.shape)
    multiple = np.maximum(own @ prices, 0) / np.maximum((own**2).sum(axis=1), TINY)
    rest = prices - multiple[:, None] * own
    with np.errstate(invalid="ignore"):
        value = np.fmin(sum(most(repeated)), multiple * cells.top + sum(most(rest)))
    value[cells.top == -np.inf] = -np.inf
    # Where its own prices said nothing, a cell is all stale.
    stale = most(rest * on_grid)[1] + np.isinf(cells.doubt) * most(repeated)[1]
    stale[stale < ROUNDING * np.abs(prices).sum()] = 0
    slope = np.einsum("k,nkd->nd", prices, cells.slope)
    # A master LP would mix the corners of a box, where terms on steps, or cuts, may allow no such offer.
    vague = cells.is_cut | (not is_linear)
    # A column is moved until, at the cell's own prices, it is worth what the cell is.
    towards = np.sign(own) * cells.reach
    reach = (towards * own).sum(axis=1)
    short = np.clip(cells.top - (cells.column * own).sum(axis=1), -2 * reach, 2 * reach)
    figures = cells.column + towards * (short / np.maximum(reach, TINY))[:, None]
    figures = np.clip(figures, cells.center - cells.reach, cells.center + cells.reach)
    towards = np.sign(prices) * cells.reach
    excess = np.clip(figures @ prices - value, 0, 2 * towards @ prices)
    figures -= towards * (excess / np.maximum(towards @ prices, TINY))[:, None]
    doubt = np.where(np.isinf(cells.doubt), 0, cells.doubt) if is_linear else np.maximum(short, 0)
    error = cells.error @ np.abs(prices * (~on_grid | is_linear)) + multiple * doubt + stale
    if not is_linear:  # each column is real, so no cell is further off than from the best
        error = np.minimum(error, np.maximum(value - assured(cells, prices), 0))
    return PricedPeople(
        value, figures, np.minimum(figures @ prices, value), error, stale, multiple, slope, vague, repeated
    )


def assured(cells: PeopleCells, prices: Floats) -> float:
    return float((cells.column @ prices)[np.isfinite(cells.doubt)].max(initial=-np.inf))
