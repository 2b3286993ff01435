"""One offer and the people who get it, as the designer's search sees them."""

from collections.abc import Callable, Sequence

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import ROOT_OF_TINY
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.people import splitting
from milp_mech.subsidy.bounds.people.boxes import OfferSpace
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.enclosure import FAINT, Encloser
from milp_mech.subsidy.bounds.people.overshoot import by_overshoot
from milp_mech.subsidy.bounds.people.pricing import PricedPeople, assured, price
from milp_mech.subsidy.bounds.people.readout import Readout, needed_sums
from milp_mech.subsidy.bounds.people.sampling import Sampler
from milp_mech.subsidy.bounds.people.tables import Part, Tables
from milp_mech.subsidy.bounds.people.ways import WayLister
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.proof.bounding import SURPLUS_PRICES, Block, Split
from milp_mech.subsidy.proof.goal import Goal, Key

# One round splits cells whose lists hold about this many entries.
_ROUND = 4_000_000
# Cells whose offers have lists of this many entries in all are split together.
_LISTED = 1_000_000
# Each pricing encloses at most this many leading cells and entries again at the new prices, this many times.
_REPRICED, _REPRICED_ENTRIES, _REPRICINGS = 24, 3000, 2
# A cell is enclosed again if stale prices make up this share of its error.
_STALE = 0.3
# At most this many cells are sampled in a round.
_SAMPLED = 12
# People who are settled with an error leave it for good, so together they get only this share of the gap.
_SETTLED_SHARE = 0.3


class PeopleBlock(Block[PeopleCells, PricedPeople]):
    limits_figures = False

    def __init__(self, goal: Goal, seats: dict[int, Part], is_first: bool, gap: Callable[[], float]) -> None:
        """`seats` is by their number. The first offer is also open to whoever does not state their group."""
        groups = {g: part for g, part in seats.items() if g < len(goal.instance.groups)}
        self.goal, self.groups, self.gap, parts = goal, groups, gap, list(seats.values())
        keys = {Key(seat, name): number for number, seat in enumerate(seats) for name in goal.names}
        instance, deepest = goal.instance, parts[0].lister.deepest
        for probe in goal.probes or ():
            if probe.group in groups or is_first:
                assert probe.person is not None
                key = Key(probe.group, "cost" if probe.group in groups else "cost_unstated", probe)
                lister, keys[key] = (
                    WayLister(game_of(instance, instance.groups[probe.group]), deepest),
                    len(parts),
                )
                parts.append(Part(lister, probe.person, lister.of(probe.person)))
        self.tables, readout = Tables(parts, needed_sums(keys)), Readout.of(goal, keys, parts)
        self.keys = list(keys)[: len(readout.is_plain)]
        self.space = OfferSpace.of(instance, deepest, self.tables.most_paid(deepest, instance.cost_power))
        self.encloser = Encloser(self.space, self.tables, readout, self._allowance)
        self.sampler = Sampler(self.encloser, [instance.groups[g] for g in groups])

    def _allowance(self) -> float:
        return _SETTLED_SHARE * self.gap() / self.goal.size

    def roots(self) -> PeopleCells:
        root = self.encloser.root()
        root.prices[:] = [SURPLUS_PRICES.get(key.name, 0.0) for key in self.keys]
        return root.take(self.space.tighten(root))

    def enclosed(self, cells: PeopleCells, clock: Clock) -> PeopleCells | None:
        found = self.encloser.enclosed(cells.take(~cells.is_layer), clock)
        if found is None:
            return None
        found = found.take(self.sampler.is_allowed(found))
        if not self.goal.is_linear:
            self.sampler.ground(found)
        return PeopleCells.joined([found, cells.take(cells.is_layer)])

    def joined(self, several: Sequence[PeopleCells]) -> PeopleCells:
        return PeopleCells.joined(several)

    def priced(self, cells: PeopleCells, prices: Floats) -> PricedPeople:
        """Cells that may lead only because their own prices are stale are enclosed again, in place."""
        for left in range(_REPRICINGS, -1, -1):
            priced = price(cells, prices, self.encloser.readout.is_plain, is_linear=self.goal.is_linear)
            if not (left and len(stale := _stale_leaders(cells, priced))):
                break
            again = self.encloser.at_prices(cells.take(stale), prices)
            again.top[~self.sampler.is_allowed(again)] = -np.inf
            self.sampler.ground(again)
            cells.put(stale, again)
        return priced

    def split(self, cells: PeopleCells, priced: PricedPeople, excess: Floats, allowed: float) -> Split | None:
        can_refine = splitting.can_split(self.space, cells) | (priced.stale > _STALE * priced.error)
        can_refine |= cells.is_layer | (self.tables.count_thick(cells.codes) > 0)
        chosen = splitting.leaders(
            excess, cells.sizes, np.flatnonzero((excess > allowed) & can_refine), _ROUND
        )

        if len(chosen) and self._is_worth_listing(cells):
            chosen = np.flatnonzero(can_refine)

        def children() -> PeopleCells:
            self.encloser.note_memory(cells)
            spare = excess[chosen] + priced.stale[chosen] - min(allowed, self.gap() / 2)
            return self._children(cells.take(chosen), priced.take(chosen), spare)

        return Split(np.setdiff1d(np.arange(len(cells)), chosen), children) if len(chosen) else None

    def _is_worth_listing(self, cells: PeopleCells) -> bool:
        """Whether rounds of the master cost more than it would to split a few cells down to their offers."""
        return not self.goal.is_linear and bool(self.space.count(cells) @ (cells.sizes + 1) < _LISTED)

    def _children(self, cells: PeopleCells, priced: PricedPeople, spare: Floats) -> PeopleCells:
        """What is worth `spare` less than its cell does not matter."""
        tables, prices = self.tables, priced.prices[0]
        # A master LP would mix a box's corners, and a figure with no price can still break a row.
        unpriced = np.abs(cells.slope).sum(axis=1) * FAINT * np.abs(prices).max()
        reach = (cells.is_cut | (not self.goal.is_linear))[:, None] * (np.abs(priced.slope) + unpriced)
        cells.blame = cells.blame * priced.multiple[:, None] + reach

        again = ~splitting.can_split(self.space, cells) | cells.is_layer
        again |= (2 * cells.thickness > cells.doubt) & tables.can_thin_all(cells.codes)
        tables.thin(cells.codes)
        is_split, sides = by_overshoot(tables, cells, ~again, self.goal.instance.cost_power)
        others = ~again & ~is_split
        # Advice can split a person between two choices, and under known prices nothing is mixed.
        may_choose = not (self.goal.is_linear or self.goal.instance.takes_advice or tables.has_slices)
        jump = cells.heaviest[:, 0] * priced.multiple
        by_choice = others & may_choose & (jump > np.maximum(cells.blame.sum(axis=1), self.gap() / 2))
        halved, level = others & ~by_choice, cells.top - spare / np.maximum(priced.multiple, ROOT_OF_TINY)

        cells.is_layer[:] = False
        children = [cells.take(again), sides, splitting.by_choice(tables, cells.take(by_choice))]
        found = self.joined([*children, splitting.refined(self.space, cells.take(halved), level[halved])])
        found.prices[~found.is_layer] = prices
        return found

    def assured(self, cells: PeopleCells, priced: PricedPeople, prices: Floats) -> float:
        if self.goal.is_linear:
            # The leaders may all lie just past a choice, where they promise what their neighbours have.
            ranks = np.geomspace(1, max(len(cells) // 2, 1), int(np.clip(len(cells) // 8, 1, _SAMPLED)))
            chosen = np.argsort(-priced.value, kind="stable")[np.unique(ranks.astype(int)) - 1]
            self.sampler.sample(cells.take(chosen), priced.take(chosen))
        real = assured(self.sampler.best if self.goal.is_linear else cells, prices)
        most = priced.value.max()
        return float(np.clip(real, most - np.abs(prices).sum(), most))

    def doubted(
        self, cells: PeopleCells, priced: PricedPeople, chosen: Indices, price: float
    ) -> PricedPeople:
        error = priced.error.copy()
        error[chosen] += cells.take(chosen).reach.sum(axis=1) * price
        return priced._replace(error=error)


def _stale_leaders(cells: PeopleCells, priced: PricedPeople) -> Indices:
    leads = priced.value >= (priced.value - priced.stale).max()
    stale = np.flatnonzero(leads & (priced.stale > _STALE * priced.error))
    stale = stale[np.argsort(-priced.value[stale], kind="stable")[:_REPRICED]]
    some = cells.take(stale)
    # At fixed discounts advice can move the figures far, and the master needs a column for each way.
    is_advised = (stale == stale[:1]) & some.has_fixed_discounts
    return stale[(np.cumsum(some.sizes) <= _REPRICED_ENTRIES) | is_advised]
