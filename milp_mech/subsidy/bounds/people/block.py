"""One offer and the people who get it, as the designer's search sees them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE, TINY
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.people import splitting
from milp_mech.subsidy.bounds.people.boxes import FLOOR, OfferSpace
from milp_mech.subsidy.bounds.people.enclosure import Encloser, PeopleCells, Readout
from milp_mech.subsidy.bounds.people.pricing import PricedPeople, price
from milp_mech.subsidy.bounds.people.tables import Part, tabulate
from milp_mech.subsidy.bounds.people.ways import WayLister
from milp_mech.subsidy.game.people.game import Sums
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
# A worth changes by at most about this many stakes along the scores, so an error in mass counts as often.
_VARIATION = 8
# A cell that trimming leaves with less than this share of its volume is not halved as well.
_SMALL = 0.3
# People who are settled with an error leave it for good, so together they get only this share of the gap.
_SETTLED_SHARE = 0.3


class PeopleBlock(Block[PeopleCells, PricedPeople]):
    def __init__(
        self,
        goal: Goal,
        groups: dict[int, Part],
        deepest: Floats,
        probed: bool,
        gap: Callable[[], float],
    ) -> None:
        """`groups` is by their number. The offer is `probed` for whoever would not state their group."""
        self.goal, self.groups, parts = goal, groups, list(groups.values())
        self.gap = gap
        self.keys = [Key(g, name) for g in groups for name in goal.names]
        places = [number for number in range(len(groups)) for _ in goal.names]
        for probe in goal.probes or ():
            if probe.group in groups or probed:
                assert probe.person is not None
                lister = WayLister(replace(parts[0].game, group=goal.instance.groups[probe.group]), deepest)
                self.keys.append(
                    Key(probe.group, "cost" if probe.group in groups else "cost_unstated", probe)
                )
                places.append(len(parts))
                parts.append(Part(lister.game, probe.person, lister.of(probe.person)))
        sums = list(dict.fromkeys(name for key in self.keys for name in _sums_of(key)))
        tables, codes = tabulate(parts, sums)
        self.space = OfferSpace.of(
            goal.instance, deepest, *_amounts(goal, tables.ways, tables.units, deepest)
        )
        readout = Readout._make(
            map(
                np.array,
                zip(
                    *(
                        _readout(goal, key, parts[place], len(sums) * place, sums)
                        for key, place in zip(self.keys, places, strict=True)
                    ),
                    strict=True,
                ),
            )
        )
        self.encloser = Encloser(
            self.space,
            tables,
            codes,
            [sums] * len(parts),
            readout,
            lambda: _SETTLED_SHARE * gap() / goal.size,
        )
        self.samples = self.encloser.root().take(slice(0))  # real offers that have been met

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

    def limited(self, cells: PeopleCells, figure: int, least: float, most: float) -> PeopleCells:
        cells = replace(cells, limits=cells.limits.copy())
        cells.limits[:, figure] = least, most
        return cells.take(cells.is_possible)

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
        cells.prices = np.broadcast_to(prices, cells.prices.shape).copy()
        found = self.encloser.enclosed(cells, Clock())
        assert found is not None
        return found

    def split(self, cells: PeopleCells, priced: PricedPeople, excess: Floats, allowed: float) -> Split | None:
        can_split = splitting.can_split(self.space, cells)
        chosen = np.flatnonzero((excess > allowed) & (can_split | (priced.stale > _STALE * priced.error)))
        is_stale = ~can_split | np.isinf(cells.doubt)
        if not len(chosen):
            return None
        chosen = splitting.leaders(excess, cells.sizes, chosen, _ROUND)

        def children() -> PeopleCells:
            self.encloser.note_memory(cells)
            parents, part = cells.take(chosen), priced.take(chosen)
            # A figure with no price can still keep a mechanism from meeting the rows.
            unpriced = (
                np.abs(parents.slope).sum(axis=1) * 0.01 * np.abs(part.prices).max(axis=1, keepdims=True)
            )
            blame = parents.blame * part.multiple[:, None] + part.vague[:, None] * (
                np.abs(part.slope) + unpriced
            )
            parents.blame = blame
            again, fresh = is_stale[chosen], ~is_stale[chosen]
            # What a cell may be worth without mattering, at its own prices.
            level = parents.top - (excess[chosen] + part.stale - min(allowed, self.gap() / 2)) / np.maximum(
                part.multiple, TINY
            )
            cores, layers = splitting.trimmed(self.space, parents.take(fresh), level[fresh])
            parents.prices, cores.prices = part.prices.copy(), part.prices[fresh]
            with np.errstate(invalid="ignore"):
                share = np.nan_to_num(cores.half / parents.half[fresh], nan=1)
            cores.blame *= share
            is_small = (share.prod(axis=1) < _SMALL) | ~splitting.can_split(self.space, cores)
            small = cores.take(is_small)
            halves = splitting.children(self.space, cores.take(~is_small))
            todo = PeopleCells.joined([parents.take(again), small.take(self.space.tighten(small)), halves])
            todo.doubt[:] = 0
            return PeopleCells.joined([todo, layers])

        return Split(np.setdiff1d(np.arange(len(cells)), chosen), children)

    def assured(self, cells: PeopleCells, priced: PricedPeople, prices: Floats) -> float:
        count = int(np.clip(len(cells) // 8, 1, _SAMPLED))
        chosen = np.argsort(priced.stale - priced.value, kind="stable")[:count]
        found = self.sample(cells.take(chosen), priced.take(chosen))
        known = self.samples if self.goal.is_linear else found
        return float((known.column @ prices).max(initial=priced.value.max() - 2 * priced.error.max()))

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
        singles.low, singles.high, singles.cuts = points, points.copy(), 0 * singles.cuts
        return self.at_prices(singles, prices)


def _sums_of(key: Key) -> tuple[str, ...]:
    if key.probe is not None:
        return ("welfare",)
    return ("true_positives", "quality_gain") if key.name == "true_positive_rate" else (key.name,)


def _readout(
    goal: Goal, key: Key, part: Part, first: int, sums: list[str]
) -> tuple[int, float, float, int, float, float]:
    """One key's entry of each field of a Readout. Its part's sums start at `first`."""
    game, aware, names = part.game, goal.instance.aware, _sums_of(key)
    places = [first + sums.index(name) for name in names]
    if key.probe is not None:
        reward = goal.instance.reward
        return places[0], float(part.people.reward[0]) / reward, -1 / reward, -1, 0.0, 0.0
    known = Sums(*(game.idle + (1 - aware) * game.unaided))._asdict()
    known["utility"] = known["payoff"]
    error = game.on_average.likelihood.error + _VARIATION * (game.group.population.error or 0.0)
    if len(names) == 2:
        return places[0], known[names[0]], aware, places[1], game.positives + known[names[1]], error
    return places[0], known[key.name] / goal.unit(key), aware / goal.unit(key), -1, 0.0, error


def _amounts(goal: Goal, ways: np.ndarray, units: Floats, deepest: Floats) -> tuple[float, float]:
    """A typical amount at the deepest discounts, and one that no bundle exceeds."""
    start, rate = (units @ deepest[deepest > 0]).T
    saved = start + np.maximum(rate, 0) * ways["length"] + ways["drift"]
    gross = ways["gross"] + np.maximum(ways["gross_rate"], 0) * ways["length"] + ways["drift"]
    amount = saved if goal.instance.cost_power == 1 else gross**2 - np.maximum(gross - saved, 0) ** 2
    most = float(amount[saved > 0].max(initial=0))
    return min(goal.instance.reward, most), most
