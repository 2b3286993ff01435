"""Splitting a cell on whether people will pay to overshoot the threshold, up to the floor.

That costs the same at any distance. So all who share their costs and their reward give it up at once, along a
curved surface, and a cell across that surface mixes its two sides however small it is.
"""

import numpy as np

from milp_mech.core.tolerances import INDISTINCT
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.boxes import FLOOR
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.kernel.records import AT_FLOOR, BITS, UNPAID, WAY_SHIFT
from milp_mech.subsidy.bounds.people.tables import Codes, Tables

# A cell is split if those who would give up together could cause its doubt with this share of their stakes.
_HEAVY = 0.5


def by_overshoot(tables: Tables, cells: PeopleCells, power: int) -> tuple[Flags, PeopleCells]:
    """Which cells are split, and their two sides. In each, the choice that is not made is a ghost."""
    is_split, sides = np.zeros(len(cells), dtype=bool), [cells.take(slice(0))]
    for c in np.flatnonzero(cells.high[:, FLOOR] > 0) if tables.shares_costs else ():
        codes = cells.codes[c]
        edge, stay = _torn(tables, codes, cells.low[c], cells.high[c], power)
        stakes = tables.persons["mass"][tables.person(codes[edge])].sum() * np.abs(cells.prices[c]).max()
        if len(edge) > 1 and _HEAVY * stakes >= cells.doubt[c]:
            both = cells.take(np.array([c, c]))
            for side, (entries, option) in enumerate(((stay, UNPAID), (edge, AT_FLOOR))):
                both.codes[side] = codes.copy()
                both.codes[side][entries] |= option << BITS
            is_split[c] = both.has_ghosts[:] = True
            sides.append(both)
    return is_split, PeopleCells.joined(sides)


def _torn(tables: Tables, codes: Codes, low: Floats, high: Floats, power: int) -> tuple[Indices, Indices]:
    """The entries that overshoot and that stay, of people who have both at the typical one's costs."""
    number, is_left = codes >> WAY_SHIFT, codes & ~(codes >> BITS)
    stay = np.flatnonzero((is_left & UNPAID > 0) & (tables.ways["stays"][number] > 0))
    edge = np.flatnonzero((is_left & AT_FLOOR > 0) & (tables.ways["length"][number] > 0))
    edge = edge[np.isin(tables.person(codes[edge]), tables.person(codes[stay]))]
    ways, (start, rate) = tables.ways[number[edge]], tables.units[number[edge], :2].swapaxes(0, 1)

    def amount(t: Floats | float, discount: Floats, drift: Floats) -> Floats:
        gross, saved = ways["gross"] + t * ways["gross_rate"], start @ discount + t * (rate @ discount)
        return saved + drift if power == 1 else (saved + drift) * (2 * gross - saved + drift)

    # The edge must lie on a line through the empty bundle, and rise through every floor of the cell.
    off_line = np.abs(start * ways["gross_rate"][:, None] - rate * ways["gross"][:, None]).sum(axis=1)
    overshoots = off_line < INDISTINCT * ways["gross"] * np.abs(rate).sum(axis=1)
    overshoots &= (np.count_nonzero(rate, axis=1) == 1) & (ways["gross_rate"] > 0)
    overshoots &= amount(0.0, high[:FLOOR], ways["drift"]) < low[FLOOR]
    overshoots &= amount(ways["length"], low[:FLOOR], -ways["drift"]) > high[FLOOR]
    edge, ways, rate = edge[overshoots], ways[overshoots], rate[overshoots]
    if not len(edge):
        return edge, edge
    order = np.argsort(tables.person(codes[stay]))
    stay = stay[order[np.searchsorted(tables.person(codes[stay]), ways["person"], sorter=order)]]
    price = ways["gross_rate"] / rate.sum(axis=1)
    terms = np.column_stack([rate.argmax(axis=1), price, ways["fixed"], tables.ways["gross"][number[stay]]])
    by_price = np.argsort(price)
    mass = np.cumsum(tables.persons["mass"][ways["person"]][by_price])
    typical = terms[by_price[np.searchsorted(mass, mass[-1] / 2)]]
    is_alike = np.isclose(terms, typical, INDISTINCT / 100, 0).all(axis=1)
    return edge[is_alike], stay[is_alike]
