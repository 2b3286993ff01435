"""Splitting a cell on whether people will pay to overshoot the threshold, up to the floor.

That costs the same at any distance. So all who share their costs and their reward give it up at once, along a
curved surface, and a cell across that surface mixes its two sides however small it is.
"""

import numpy as np

from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.boxes import FLOOR
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.kernel.records import AT_FLOOR, BITS, UNPAID, WAY_SHIFT
from milp_mech.subsidy.bounds.people.tables import Codes, Tables

# A cell is split if those who would give up together could cause its doubt with this share of their stakes.
_HEAVY = 0.5


def by_overshoot(tables: Tables, cells: PeopleCells, among: Flags, power: int) -> tuple[Flags, PeopleCells]:
    """Which cells are split, and their two sides. In each, the choice that is not made is a ghost.

    With one discount, a density's cell can have no other ghosts. If it has these, it stays on their side,
    and is changed in place.
    """
    is_split, sides = np.zeros(len(cells), dtype=bool), [cells.take(slice(0))]
    for c in np.flatnonzero(among & (cells.high[:, FLOOR] > 0)) if tables.shares_costs else ():
        codes = cells.codes[c]
        edge, stay = _torn(tables, codes, cells.low[c], cells.high[c], power)
        ghosts = [(stay, UNPAID << BITS), (edge, AT_FLOOR << BITS)]
        is_ghost = [codes[entries] & bit > 0 for entries, bit in ghosts]
        undecided = edge[~np.logical_or(*is_ghost)]
        stakes = tables.persons["mass"][tables.person(codes[undecided])].sum() * np.abs(cells.prices[c]).max()
        known = [ghost for ghost, flags in zip(ghosts, is_ghost, strict=True) if flags.any()]
        if known and tables.has_slices and len(cells.low[c, :FLOOR]) == 1:
            cells.codes[c] = _haunted(codes, *known[0])
        elif len(undecided) > 1 and _HEAVY * stakes >= cells.doubt[c]:
            both = cells.take(np.array([c, c]))
            both.codes[0], both.codes[1] = (_haunted(codes, *ghost) for ghost in ghosts)
            is_split[c] = both.has_ghosts[:] = True
            sides.append(both)
    return is_split, PeopleCells.joined(sides)


def _haunted(codes: Codes, entries: Indices, bit: int) -> Codes:
    marked = codes.copy()
    marked[entries] |= bit
    return marked


def _torn(tables: Tables, codes: Codes, low: Floats, high: Floats, power: int) -> tuple[Indices, Indices]:
    """The entries that overshoot and that stay, of people who have both at the typical one's costs."""
    number, person = codes >> WAY_SHIFT, tables.person(codes)
    stay = np.flatnonzero((codes & UNPAID > 0) & (tables.ways["stays"][number] > 0))
    edge = np.flatnonzero((codes & AT_FLOOR > 0) & (tables.ways["length"][number] > 0))
    edge = edge[np.isin(person[edge], person[stay])]
    edge = edge[_overshoots(tables, number[edge], low, high, power)]
    if not len(edge):
        return edge, edge
    order = np.argsort(person[stay])
    stay = stay[order[np.searchsorted(person[stay], person[edge], sorter=order)]]
    ways, rate = tables.ways[number[edge]], tables.units[number[edge], 1]
    price = ways["gross_rate"] / rate.sum(axis=1)
    terms = np.column_stack([rate.argmax(axis=1), price, ways["fixed"], tables.ways["gross"][number[stay]]])
    by_price = np.argsort(price)
    mass = np.cumsum(tables.persons["mass"][ways["person"]][by_price])
    typical = terms[by_price[np.searchsorted(mass, mass[-1] / 2)]]
    is_alike = np.isclose(terms, typical, ROUNDING, 0).all(axis=1)
    return edge[is_alike], stay[is_alike]


def _overshoots(tables: Tables, edges: Indices, low: Floats, high: Floats, power: int) -> Flags:
    """Which edges buy one discounted action and nothing else, and rise through every floor of the cell."""
    ways, (start, rate) = tables.ways[edges], tables.units[edges, :2].swapaxes(0, 1)

    def amount(t: Floats | float, discount: Floats, drift: Floats) -> Floats:
        gross, saved = ways["gross"] + t * ways["gross_rate"], start @ discount + t * (rate @ discount)
        return saved + drift if power == 1 else (saved + drift) * (2 * gross - saved + drift)

    off_line = np.abs(start * ways["gross_rate"][:, None] - rate * ways["gross"][:, None]).sum(axis=1)
    is_pure = off_line < ROUNDING * ways["gross"] * np.abs(rate).sum(axis=1)
    is_pure &= (np.count_nonzero(rate, axis=1) == 1) & (ways["gross_rate"] > 0)
    starts_below = amount(0.0, high[:FLOOR], ways["drift"]) < low[FLOOR]
    return is_pure & starts_below & (amount(ways["length"], low[:FLOOR], -ways["drift"]) > high[FLOOR])
