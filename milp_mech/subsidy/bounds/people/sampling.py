"""Single offers in cells. The kernel scores one from its cell's list far sooner than the game can."""

import numpy as np

from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.bounds.people.boxes import FLOOR
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.enclosure import Encloser
from milp_mech.subsidy.bounds.people.kernel.records import ALL_OPTIONS, BITS
from milp_mech.subsidy.bounds.people.pricing import PricedPeople
from milp_mech.subsidy.data.instance import Group
from milp_mech.subsidy.game.limits import misses_margin

# This many of the offers that were sampled are remembered.
_REMEMBERED = 100


class Sampler:
    def __init__(self, encloser: Encloser, groups: list[Group]) -> None:
        self.encloser, self.space, self.groups = encloser, encloser.space, groups
        self.best = encloser.root().take(slice(0))  # at the last prices, the best first

    def sample(self, cells: PeopleCells, priced: PricedPeople) -> PeopleCells:
        """Two or three offers in each cell, less those that are not allowed."""
        points, parent = self.space.points(cells, priced.slope, cells.best), np.tile(np.arange(len(cells)), 2)
        # A cell with ghosts lies on one side of a choice. Its most generous corner is on the side of taking.
        haunted = np.flatnonzero(cells.has_ghosts)
        generous = points[haunted].copy()
        generous[:, :FLOOR], generous[:, FLOOR] = cells.high[haunted, :FLOOR], cells.low[haunted, FLOOR]
        points, parent = np.vstack([points, generous]), np.concatenate([parent, haunted])
        points, first = np.unique(points, axis=0, return_index=True)
        found = self.singles(cells.take(parent[first]), points, priced.prices[0])
        found = found.take(self.is_allowed(found))
        known = PeopleCells.joined([found, self.best])
        known = known.take(np.unique(known.low, axis=0, return_index=True)[1])
        self.best = known.take(np.argsort(-known.column @ priced.prices[0], kind="stable")[:_REMEMBERED])
        return found

    def anywhere(self, points: Floats, prices: Floats) -> PeopleCells:
        found = self.singles(self.encloser.root().take(np.zeros(len(points), dtype=np.intp)), points, prices)
        return found.take(self.is_allowed(found))

    def ground(self, cells: PeopleCells) -> None:
        """Give each cell the figures of a real offer for its column, which steadies the master's prices."""
        wide = np.flatnonzero(~cells.is_one_offer)
        some = cells.take(wide)
        points = self.space.points(some, 0 * some.best, some.best)[len(wide) :]
        cells.column[wide] = self.singles(some, points, some.prices).column

    def singles(self, cells: PeopleCells, points: Floats, prices: Floats) -> PeopleCells:
        """Cells of one offer, which start from the lists of these."""
        singles = cells.take(np.arange(len(cells)))
        # A point that rounding took out of its cell cannot use that cell's list.
        singles.put(np.flatnonzero(~cells.hold(points)), self.encloser.root())
        for s in np.flatnonzero(singles.has_ghosts):
            singles.codes[s] = singles.codes[s] & ~(ALL_OPTIONS << BITS)
        singles.low, singles.high, singles.cuts = points, points.copy(), 0 * singles.cuts
        singles = self.encloser.at_prices(singles, prices)
        if self.encloser.tables.has_slices:  # those at a cutoff must not flatter an offer
            reach = (np.abs(singles.prices) * singles.spread).sum(axis=1)
            share = np.minimum(2 * singles.doubt / np.maximum(reach, TINY), 2)
            singles.column -= np.sign(singles.prices) * singles.spread * share[:, None]
        return singles

    def is_allowed(self, cells: PeopleCells) -> Flags:
        """Whether each may hold a mechanism. The kernel knows no margin, so the game checks single offers."""
        instance, allowed = self.space.instance, cells.top > -np.inf
        for c in np.flatnonzero(allowed & cells.is_one_offer) if instance.design.margin else ():
            offer = self.space.offer(cells.low[c])
            allowed[c] = all(misses_margin(instance, group, offer) is None for group in self.groups)
        return allowed
