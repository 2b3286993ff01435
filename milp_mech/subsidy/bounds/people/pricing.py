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
    slope: Floats  # of the value, by coordinate
    vague: Flags  # whether the corner to which that slope leads may be no mechanism
    prices: Floats

    def take(self, chosen: Indices | Flags) -> "PricedPeople":
        return PricedPeople._make(part[chosen] for part in self)


def price(cells: PeopleCells, prices: Floats, *, is_linear: bool) -> PricedPeople:
    """Those without a form are bounded by their range, and by their `most` at the cell's own prices."""
    slope = np.einsum("k,nkd->nd", prices, cells.slope)
    multiple = np.maximum(cells.prices @ prices, 0) / np.maximum((cells.prices**2).sum(axis=1), TINY)
    at_own = multiple * cells.most
    changed = (np.abs(prices - multiple[:, None] * cells.prices) * cells.spread).sum(axis=1)
    rest = np.minimum(at_own + changed, cells.spread @ np.abs(prices))
    # With one figure a group, the range is all that there is to know.
    stale = np.maximum(
        rest - at_own - ((prices - multiple[:, None] * cells.prices) * cells.best).sum(axis=1), 0
    )
    error, reach = cells.error @ np.abs(prices), np.abs(slope).sum(axis=1)
    value = cells.center @ prices + reach + error + rest
    figures = cells.center + np.einsum("nkd,nd->nk", cells.slope, np.sign(slope)) + cells.best
    # A master LP would mix the corners of a box, where terms on steps, or cuts, may allow no such offer.
    vague = cells.is_cut | (not is_linear)
    error = error + multiple * cells.doubt + stale + vague * reach
    stale[stale < ROUNDING * np.abs(prices).sum()] = 0
    repeated = np.broadcast_to(prices, figures.shape)
    return PricedPeople(value, figures, figures @ prices, error, stale, slope, vague, repeated)
