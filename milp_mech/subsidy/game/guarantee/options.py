"""What people could buy under one offer, with costs that are linear in the factors.

No factor moves a vertex of a person's bundles. Under linear costs none moves the point at which an edge meets
the floor or the cap either, so the options are listed once. Under squared costs that point slides along its
edge, and an option stands for the stretch that a box allows.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from milp_mech.core.tolerances import PADDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.people import of_each
from milp_mech.subsidy.data.uncertainty import COSTS, REWARD
from milp_mech.subsidy.game.classification.responses import root
from milp_mech.subsidy.game.guarantee.enclosure import FactorBox
from milp_mech.subsidy.game.people.bundles import Edges
from milp_mech.subsidy.game.people.responses import Shop, total

# A way is staying rejected, a vertex under one rule of payment, or an edge on which the amount rises.
STAYS, UNPAID, IN_FULL, CAPPED, AT_FLOOR, AT_CAP = range(6)


class Ways(NamedTuple):
    """A form is a row of slopes, one for each factor, and a constant."""

    person: Indices
    kind: Indices
    length: Floats
    gross: Floats  # the form of the outlay at full price. This and the next two: at the start, and the rate
    saved: Floats
    gain: Floats
    rest: Floats  # the form of what the cost holds besides the outlay


class Options(NamedTuple):
    """Over a box, the cost is `net ** power + rest`. Under linear costs `net` holds it all."""

    person: Indices
    kind: Indices
    net: Floats  # the form of the person's own outlay, at each end of the stretch
    rest: Floats
    gain: Floats  # the least and the most, as is `paid`
    paid: Floats
    is_sure: Flags  # it can be had throughout the box


Rows = TypeVar("Rows", Ways, Options)


def take(rows: Rows, chosen: Indices | Flags) -> Rows:
    places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return type(rows)._make(part.take(places, axis=0) for part in rows)


def joined(several: Iterable[Rows]) -> Rows:
    parts = list(several)
    return type(parts[0])._make(map(np.concatenate, zip(*parts, strict=True)))


def list_ways(shop: Shop, box: FactorBox) -> Ways:
    """By person. Those that cost more than the reward under all the factors may be left out."""
    people, offer, power = shop.people, shop.offer, shop.instance.cost_power
    price = people.cost * box.low[COSTS, None] - shop.discount[:, None]
    outlay = (people.reward * box.high[REWARD] * (1 + PADDING)) ** (1 / power)
    found = shop.bundles.vertices(price, outlay)
    corners = Edges(found.person, found.units, 0 * found.units, np.zeros(len(found.person)))
    everyone, nothing = np.arange(len(people)), np.zeros((len(shop.discount), len(people)))
    stays = _ways(shop, Edges(everyone, nothing, nothing, np.zeros(len(people))), STAYS)
    if box.half[REWARD]:
        stays.rest[:, REWARD - 1] = people.reward
    else:  # as an outlay, it meets other squared costs along a plane
        stays.gross[:, 0, -1] = (people.reward * box.low[REWARD]) ** (1 / power)
    parts, payable = [stays, _ways(shop, corners, UNPAID)], corners.take(shop.discount @ found.units > 0)
    parts.append(_ways(shop, payable, IN_FULL))
    if offer.cap is not None and shop.instance.design.terms.pays_cap:
        parts.append(capped := _ways(shop, payable, CAPPED))
        capped.rest[:, -1] -= offer.cap
    if levels := [kind for kind, level in ((AT_FLOOR, offer.floor), (AT_CAP, offer.cap)) if level]:
        edges = _rising(shop, _affordable(shop.bundles.edges(found), price, outlay))
        parts += [_ways(shop, edges, kind) for kind in levels]
    ways = joined(parts)
    return take(ways, np.argsort(ways.person, kind="stable"))


def _affordable(edges: Edges, price: Floats, outlay: Floats) -> Edges:
    """Cut short where nobody would pay. Those are also turned round, since their far end was not listed."""
    start, rate = (total(price, edges.person, units) for units in (edges.start, edges.direction))
    with np.errstate(divide="ignore", invalid="ignore"):
        most = np.where(rate > 0, (of_each(outlay, edges.person) - start) / rate, np.inf)
    edges, is_cut = edges._replace(length=np.minimum(edges.length, most)), most < edges.length
    back = edges.take(is_cut & (most > 0))
    back = back._replace(start=back.at(back.length), direction=-back.direction)
    both = zip(edges.take(edges.length > 0), back, strict=True)
    return Edges._make(np.concatenate(parts, axis=-1) for parts in both)


def _rising(shop: Shop, edges: Edges) -> Edges:
    """Those along which the amount may rise."""
    rate = shop.discount @ edges.direction
    may_rise = (shop.discount @ edges.start > 0) & (edges.direction > 0).any(axis=0)
    return edges.take((rate > 0) | (may_rise & (shop.instance.cost_power == 2)))


def _ways(shop: Shop, edges: Edges, kind: int) -> Ways:
    person, start, direction, length = edges
    units, width = np.array([start, direction]), len(start) + 3
    gross, rest = np.zeros((len(person), 2, width)), np.zeros((len(person), width))
    gross[:, :, : len(start)] = (units * of_each(shop.people.cost, person)).transpose(2, 0, 1)
    rest[:, -1] = shop.fixed(person, start + np.abs(direction))
    gain = np.column_stack([total(shop.people.quality_effect, person, each) for each in units])
    return Ways(person, np.full(len(person), kind), length, gross, (shop.discount @ units).T, gain, rest)


def options_of(ways: Ways, shop: Shop, box: FactorBox) -> tuple[Options, Flags]:
    """One for each way, and which of them some factors of the box allow."""
    floor, cap, kind = shop.offer.floor, shop.offer.ceiling, ways.kind
    least, most = (_Amount.of(ways, corner, shop.instance.cost_power) for corner in (box.low, box.high))
    level = np.where(kind == AT_FLOOR, floor, cap)
    on_edge = np.flatnonzero(kind >= AT_FLOOR)
    t, crosses = np.zeros((len(kind), 2)), np.zeros(len(kind), dtype=bool)
    rising = _rising_part(take(ways, on_edge), box, shop.instance.cost_power)
    t[on_edge], crosses[on_edge] = _crossing(least.take(on_edge), most.take(on_edge), rising, level[on_edge])

    # An edge that is paid somewhere has a paid point on the stretch: at the level, or else at an end.
    surely = (least.at(ways.length) >= floor * (1 - TIE)) & (most.start <= cap * (1 + TIE))
    surely &= (t[:, 0] == 0) | (most.start < level)
    surely &= (t[:, 1] == ways.length) | (least.at(ways.length) > level)
    maybe = (most.start >= floor * (1 - TIE)) & (least.start <= cap * (1 + TIE))
    kinds = [kind <= UNPAID, kind == IN_FULL, kind == CAPPED]
    is_possible = np.select(kinds, [True, maybe, most.start > cap], crosses)
    is_sure = np.select(kinds, [True, surely, least.start > cap], surely)
    amounts = np.clip(np.column_stack([least.start, most.start]), floor, cap)
    paid = np.where(kinds[0][:, None], 0, np.where(kinds[1][:, None], amounts, level[:, None]))

    t = t[:, :1] if shop.instance.cost_power == 1 else t
    net = ways.gross[:, None, 0] + t[:, :, None] * ways.gross[:, None, 1]
    net[:, :, -1] -= (ways.saved[:, :1] + t * ways.saved[:, 1:]) * ~(kinds[0] | kinds[2])[:, None]
    gain = np.sort(ways.gain[:, :1] + t[:, [0, -1]] * ways.gain[:, 1:], axis=1)
    net, rest = (net + ways.rest[:, None], ways.rest[:, :0]) if t.shape[1] == 1 else (net, ways.rest)
    return Options(ways.person, kind, net, rest, gain, paid, is_sure), is_possible


class _Amount(NamedTuple):
    """`start + 2 * half * t + bend * t ** 2` along each way, under one set of factors. It rises with each."""

    start: Floats
    half: Floats
    bend: Floats

    @classmethod
    def of(cls, ways: Ways, factors: Floats, power: int) -> "_Amount":
        saved, rate = ways.saved.T
        if power == 1:
            return cls(saved, rate / 2, 0 * rate)
        twice, twice_rate = (2 * ways.gross[:, :, :-1] @ factors - ways.saved).T
        return cls(saved * twice, (saved * twice_rate + rate * twice) / 2, rate * twice_rate)

    def take(self, chosen: Indices) -> "_Amount":
        return _Amount._make(part[chosen] for part in self)

    def at(self, t: Floats) -> Floats:
        return self.start + t * (2 * self.half + t * self.bend)

    def turns(self, part: Floats) -> Floats:
        """Its values at the ends of a part of the way, and where it turns between them."""
        turn = np.divide(-self.half, self.bend, out=np.zeros(len(self.half)), where=self.bend != 0)
        return self.at(np.array([*part, np.clip(turn, *part)]))

    def rises_through(self, level: Floats, part: Floats) -> Floats:
        """NaN where it does not within that part."""
        with np.errstate(all="ignore"):
            t = root(self.bend, self.half, self.start - level, 1)
            return np.where((t >= part[0]) & (t <= part[1]), t, np.nan)


def _rising_part(edges: Ways, box: FactorBox, power: int) -> Floats:
    """The two ends of the part of each edge on which the amount may rise. Its slope is linear along one."""
    ends = np.array([0 * edges.length, edges.length])
    if power == 1:
        return ends
    (gross, gross_rate), (saved, rate) = edges.gross.swapaxes(0, 1), edges.saved.T
    steepest = []
    for t in ends:
        slope = rate[:, None] * gross + (saved + 2 * t * rate)[:, None] * gross_rate
        steepest.append(box.span(slope)[1] - rate * (saved + t * rate))
    first, last = steepest
    level = edges.length * np.divide(first, first - last, out=np.zeros(len(first)), where=first != last)
    return np.where(np.array(steepest) > 0, ends, level.clip(*ends))


def _crossing(least: _Amount, most: _Amount, part: Floats, level: Floats) -> tuple[Floats, Flags]:
    """The stretch on which an amount between these two can rise through a level, and whether one can."""
    lows, highs = least.turns(part), most.turns(part)
    first = np.where(highs[0] < level, most.rises_through(level, part), np.nan)
    last = np.where(lows[1] > level, least.rises_through(level, part), np.nan)
    crosses = (part[0] < part[1]) & (highs.max(axis=0) > level) & (lows.min(axis=0) < level)
    return np.where(np.isnan([first, last]), part, [first, last]).T, crosses
