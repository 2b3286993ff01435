"""Each person's best response: the cheapest of the bundles that reach the threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import PADDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.game.classification.responses import root
from milp_mech.subsidy.game.people.bundles import Bundles, Edges, taken


class Options(NamedTuple):
    """Bundles that people could buy. Where each person has at most one, it is their response."""

    person: Indices
    units: Floats  # by action
    cost: Floats  # to the person, after the subsidy
    paid: Floats
    gain: Floats  # in quality

    def take(self, chosen: Indices | Flags) -> "Options":
        return Options._make(taken(self, chosen))

    @staticmethod
    def joined(*several: "Options") -> "Options":
        return Options(*(np.concatenate(parts, axis=-1) for parts in zip(*several, strict=True)))


@dataclass(frozen=True, eq=False)
class Shop:
    """People below the threshold, facing one offer."""

    instance: SubsidyInstance
    people: People
    threshold: float
    offer: Offer

    @cached_property
    def bundles(self) -> Bundles:
        return Bundles.of(self.people, self.instance.whole, self.threshold)

    @cached_property
    def discount(self) -> Floats:
        return self.offer.rates(self.instance)

    def gross(self, person: Indices, units: Floats) -> Floats:
        """The outlay at full price."""
        return total(self.people.cost, person, units)

    def fixed(self, person: Indices, units: Floats) -> Floats | float:
        fixed = self.people.fixed_cost
        return total(fixed, person, units > 0) if fixed.any() else 0.0

    def priced(self, person: Indices, units: Floats) -> Options:
        return self._priced(person, units)[0]

    def _priced(self, person: Indices, units: Floats) -> tuple[Options, Floats]:
        """Also what each bundle would cost with no floor or cap."""
        offer, power = self.offer, self.instance.cost_power
        gross, saved = self.gross(person, units), self.discount @ units
        amount = saved if power == 1 else saved * (2 * gross - saved)
        over = offer.ceiling if self.instance.design.terms.pays_cap else 0.0
        paid = np.where(amount <= offer.ceiling * (1 + TIE), amount, over)
        paid[amount < offer.floor * (1 - TIE)] = 0
        full = gross**power + self.fixed(person, units)
        gain = total(self.people.quality_effect, person, units)
        return Options(person, units, full - paid, paid, gain), full - amount

    def options(self, within: float = 0.0) -> Options:
        """Those that cost at most `within` more than each person's cheapest, and than their reward."""
        outlay = (self.people.reward * (1 + PADDING) + within) ** (1 / self.instance.cost_power)
        vertices = self.bundles.vertices(self.people.cost - self.discount[:, None], outlay)
        found, unlimited = self._priced(vertices.person, vertices.units)
        most = self._most(found, within)[found.person]
        # Cost along an edge is least at an end, so its inside can win only if that end misses the terms.
        misses = (unlimited < found.cost) | ((found.paid == 0) & (self.offer.floor > 0 or within > 0))
        edges = self.bundles.edges(vertices.take((unlimited <= most) & misses))
        levels = {level for level in (self.offer.floor, self.offer.cap) if level}
        found = Options.joined(found.take(found.cost <= most), *(self._cut(edges, x) for x in sorted(levels)))
        return found.take(found.cost <= self._most(found, within)[found.person])

    def _most(self, options: Options, within: float) -> Floats:
        least = np.broadcast_to(self.people.reward, len(self.people)).copy()
        np.minimum.at(least, options.person, options.cost)
        return least * (1 + TIE) + within

    def _cut(self, edges: Edges, level: float) -> Options:
        """Where the amount is `level` along each edge."""
        saved, rate = self.discount @ edges.start, self.discount @ edges.direction
        with np.errstate(all="ignore"):
            if self.instance.cost_power == 1:
                places = [(level - saved) / rate]
            else:
                twice = 2 * self.gross(edges.person, edges.start) - saved
                twice_rate = 2 * self.gross(edges.person, edges.direction) - rate
                half = (saved * twice_rate + rate * twice) / 2
                places = [root(rate * twice_rate, half, saved * twice - level, sign) for sign in (1, -1)]
        parts = []
        for t in places:
            inside = (t > 0) & (t < edges.length)
            parts.append(self.priced(edges.person[inside], edges.take(inside).at(t[inside])))
        return Options.joined(*parts)


def total(each: Floats, person: Indices, units: Floats | Flags) -> Floats:
    """The sum over a bundle of something that one unit of each action gives."""
    return each[:, 0] @ units if each.shape[1] == 1 else np.einsum("jw,jw->w", of_each(each, person), units)


def most_improving(tied: Options) -> Options:
    """One option for each person: most quality, then least subsidy."""
    tied = tied.take(is_best(tied.person, tied.gain, np.abs(tied.gain)))
    tied = tied.take(is_best(tied.person, -tied.paid, 0 * tied.paid))
    return tied.take(np.unique(tied.person, return_index=True)[1])


def is_best(person: Indices, value: Floats, size: Floats) -> Flags:
    """Which values are their person's highest, but for a tie on the scale of their largest `size`."""
    best, largest = np.full((2, person.max(initial=-1) + 1), -np.inf)
    np.maximum.at(best, person, value)
    np.maximum.at(largest, person, size)
    return value >= (best - TIE * np.maximum(largest, 0))[person]
