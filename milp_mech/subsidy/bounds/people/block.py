"""One offer and the people who get it, as the designer's search sees them."""

from collections.abc import Callable, Sequence

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.people import splitting
from milp_mech.subsidy.bounds.people.boxes import FLOOR, OfferSpace
from milp_mech.subsidy.bounds.people.enclosure import FAINT, Encloser, PeopleCells
from milp_mech.subsidy.bounds.people.kernel.records import ALL_OPTIONS, BITS
from milp_mech.subsidy.bounds.people.pricing import PricedPeople, assured, price
from milp_mech.subsidy.bounds.people.readout import Readout, needed_sums
from milp_mech.subsidy.bounds.people.tables import Part, Tables
from milp_mech.subsidy.bounds.people.ways import WayLister
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.proof.bounding import SURPLUS_PRICES, Block, Split
from milp_mech.subsidy.proof.goal import Goal, Key

# One round splits cells whose lists hold about this many entries.
_ROUND = 4_000_000
# Each pricing encloses at most this many leading cells and entries again at the new prices, this many times.
_REPRICED, _REPRICED_ENTRIES, _REPRICINGS = 24, 3000, 2
# A cell is enclosed again if stale prices make up this share of its error.
_STALE = 0.3
# At most this many leading cells are sampled in a round.
_SAMPLED = 12
# And this many of the offers that were sampled are remembered.
_REMEMBERED = 100
# People who are settled with an error leave it for good, so together they get only this share of the gap.
_SETTLED_SHARE = 0.3


class PeopleBlock(Block[PeopleCells, PricedPeople]):
    limits_figures = False

    def __init__(
        self,
        goal: Goal,
        groups: dict[int, Part],
        deepest: Floats,
        probed: bool,
        gap: Callable[[], float],
    ) -> None:
        """`groups` is by their number. The offer is `probed` for whoever would not state their group."""
        self.goal, self.groups, self.gap, parts = goal, groups, gap, list(groups.values())
        keys = {Key(g, name): number for number, g in enumerate(groups) for name in goal.names}
        for probe in goal.probes or ():
            if probe.group in groups or probed:
                assert probe.person is not None
                lister = WayLister(game_of(goal.instance, goal.instance.groups[probe.group]), deepest)
                keys[Key(probe.group, "cost" if probe.group in groups else "cost_unstated", probe)] = len(
                    parts
                )
                parts.append(Part(lister, probe.person, lister.of(probe.person)))
        self.keys, sums = list(keys), needed_sums(keys)
        tables = Tables(parts, sums)
        self.space = OfferSpace.of(goal.instance, deepest, *_amounts(goal, tables, deepest))
        readout = Readout.of(goal, keys, parts)
        self.encloser = Encloser(self.space, tables, [sums] * len(parts), readout, self._allowance)
        self.samples = self.encloser.root().take(slice(0))  # real offers that have been met

    def _allowance(self) -> float:
        return _SETTLED_SHARE * self.gap() / self.goal.size

    def roots(self) -> PeopleCells:
        root = self.encloser.root()
        root.prices[:] = [SURPLUS_PRICES.get(key.name, 0.0) for key in self.keys]
        return root.take(self.space.tighten(root))

    def enclosed(self, cells: PeopleCells, clock: Clock) -> PeopleCells | None:
        is_layer = np.isinf(cells.doubt)
        found = self.encloser.enclosed(cells.take(~is_layer), clock)
        if found is None:
            return None
        found = found.take(found.top > -np.inf)
        self._ground(found)
        return PeopleCells.joined([found, cells.take(is_layer)])

    def _ground(self, cells: PeopleCells) -> None:
        """The master's prices are steadier if each column has the figures of a real offer."""
        wide = np.flatnonzero(~cells.is_one_offer & (not self.goal.is_linear))
        some = cells.take(wide)
        points = self.space.points(some, 0 * some.best, some.best)[len(wide) :]
        cells.column[wide] = self.singles(some, points, some.prices).column

    def joined(self, several: Sequence[PeopleCells]) -> PeopleCells:
        return PeopleCells.joined(several)

    def priced(self, cells: PeopleCells, prices: Floats) -> PricedPeople:
        """Cells that may lead only because they were enclosed at other prices are enclosed again, in place."""
        for _ in range(_REPRICINGS):
            priced = self._priced(cells, prices)
            leads = priced.value >= (priced.value - priced.stale).max()
            stale = np.flatnonzero(leads & (priced.stale > _STALE * priced.error))
            if not len(stale):
                return priced
            stale = stale[np.argsort(-priced.value[stale], kind="stable")[:_REPRICED]]
            some = cells.take(stale)
            # At fixed discounts advice can move the figures far, and the master needs a column for each way.
            is_advised = (stale == stale[0]) & ~some.half[:, :FLOOR].any(axis=1)
            if not len(stale := stale[(np.cumsum(some.sizes) <= _REPRICED_ENTRIES) | is_advised]):
                return priced
            again = self.at_prices(cells.take(stale), prices)
            self._ground(again)
            cells.put(stale, again)
        return self._priced(cells, prices)

    def _priced(self, cells: PeopleCells, prices: Floats) -> PricedPeople:
        return price(cells, prices, self.encloser.readout.denominator < 0, is_linear=self.goal.is_linear)

    def at_prices(self, cells: PeopleCells, prices: Floats) -> PeopleCells:
        cells.doubt[np.isinf(cells.doubt)] = 0
        cells.prices = np.broadcast_to(prices, cells.prices.shape).copy()
        found = self.encloser.enclosed(cells, Clock())
        assert found is not None
        return found

    def split(self, cells: PeopleCells, priced: PricedPeople, excess: Floats, allowed: float) -> Split | None:
        can_split = splitting.can_split(self.space, cells)
        if self.encloser.tables.has_slices:
            can_split |= np.fromiter(map(self.encloser.tables.has_thick, cells.codes), bool, len(cells))
        chosen = np.flatnonzero((excess > allowed) & (can_split | (priced.stale > _STALE * priced.error)))
        if not len(chosen):
            return None
        chosen = splitting.leaders(excess, cells.sizes, chosen, _ROUND)

        def children() -> PeopleCells:
            self.encloser.note_memory(cells)
            # What a cell may be worth without mattering.
            spare = excess[chosen] + priced.stale[chosen] - min(allowed, self.gap() / 2)
            return self._children(cells.take(chosen), priced.take(chosen), spare)

        return Split(np.setdiff1d(np.arange(len(cells)), chosen), children)

    def _children(self, cells: PeopleCells, priced: PricedPeople, excess: Floats) -> PeopleCells:
        # A figure with no price can still keep a mechanism from meeting the rows.
        unpriced = np.abs(cells.slope).sum(axis=1) * FAINT * np.abs(priced.prices[0]).max()
        reach = priced.vague[:, None] * (np.abs(priced.slope) + unpriced)
        cells.blame = cells.blame * priced.multiple[:, None] + reach
        again = ~splitting.can_split(self.space, cells) | np.isinf(cells.doubt)
        tables = self.encloser.tables
        if tables.has_slices:
            again |= (2 * cells.thickness > cells.doubt) & np.fromiter(
                map(tables.has_few_thick, cells.codes), bool
            )
            for c, codes in enumerate(tables.thinned(list(cells.codes))):
                cells.codes[c] = codes
        # Advice can split a person between two choices, and with one price nothing is mixed.
        may_choose = not (self.goal.is_linear or self.goal.instance.takes_advice or tables.has_slices)
        jump = cells.heaviest[:, 0] * priced.multiple
        by_choice = ~again & may_choose & (jump > np.maximum(cells.blame.sum(axis=1), self.gap() / 2))
        halved, level = ~again & ~by_choice, cells.top - excess / np.maximum(priced.multiple, TINY)
        cells.doubt[np.isinf(cells.doubt)] = 0
        children = [cells.take(again), splitting.by_choice(tables.ways, cells.take(by_choice))]
        found = self.joined([*children, splitting.refined(self.space, cells.take(halved), level[halved])])
        found.prices[np.isfinite(found.doubt)] = priced.prices[0]
        return found

    def assured(self, cells: PeopleCells, priced: PricedPeople, prices: Floats) -> float:
        if self.goal.is_linear:
            chosen = np.argsort(-priced.value, kind="stable")[: int(np.clip(len(cells) // 8, 1, _SAMPLED))]
            self.sample(cells.take(chosen), priced.take(chosen))
        real = assured(self.samples if self.goal.is_linear else cells, prices)
        return float(np.clip(real, priced.value.min() - self.goal.size, priced.value.max()))

    def doubted(
        self, cells: PeopleCells, priced: PricedPeople, chosen: Indices, price: float
    ) -> PricedPeople:
        error = priced.error.copy()
        error[chosen] += cells.take(chosen).reach.sum(axis=1) * price
        return priced._replace(error=error)

    def sample(self, cells: PeopleCells, priced: PricedPeople) -> PeopleCells:
        """Cells of one offer in each of these. The best at these prices are remembered."""
        points, parent = self.space.points(cells, priced.slope, cells.best), np.tile(np.arange(len(cells)), 2)
        points, first = np.unique(points, axis=0, return_index=True)
        prices = priced.prices[0]
        found = self.singles(cells.take(parent[first]), points, prices)
        found = found.take(found.top > -np.inf)
        known = PeopleCells.joined([self.samples, found])
        known = known.take(np.unique(known.low[::-1], axis=0, return_index=True)[1] * -1 - 1)
        self.samples = known.take(np.argsort(-known.column @ prices, kind="stable")[:_REMEMBERED])
        return found

    def singles(self, cells: PeopleCells, points: Floats, prices: Floats) -> PeopleCells:
        """Cells of one offer, which start from the lists of these."""
        singles = cells.take(np.arange(len(cells)))
        # A point that rounding took out of its cell cannot use that cell's list.
        singles.put(np.flatnonzero(~cells.hold(points)), self.encloser.root())
        for s, codes in enumerate(() if self.goal.is_linear else singles.codes):
            singles.codes[s] = codes & ~(ALL_OPTIONS << BITS)  # ghosts can be chosen again
        singles.low, singles.high, singles.cuts = points, points.copy(), 0 * singles.cuts
        singles = self.at_prices(singles, prices)
        if self.encloser.tables.has_slices:  # those at a cutoff must not flatter an offer
            reach = (np.abs(singles.prices) * singles.spread).sum(axis=1)
            share = np.minimum(2 * singles.doubt / np.maximum(reach, TINY), 2)
            singles.column -= np.sign(singles.prices) * singles.spread * share[:, None]
        return singles


def _amounts(goal: Goal, tables: Tables, deepest: Floats) -> tuple[float, float]:
    """A typical amount at the deepest discounts, and one that no bundle exceeds."""
    ways = tables.ways
    start, rate = (tables.units[:, :2] @ deepest[deepest > 0]).T
    saved = start + np.maximum(rate, 0) * ways["length"] + ways["drift"]
    gross = ways["gross"] + np.maximum(ways["gross_rate"], 0) * ways["length"] + ways["drift"]
    amount = saved if goal.instance.cost_power == 1 else gross**2 - np.maximum(gross - saved, 0) ** 2
    most = float(amount[saved > 0].max(initial=0))
    return min(goal.instance.reward, most), most
