"""The ways of a group's people: the vertices and edges that some allowed offer could make a best response."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.core.threads import on_threads
from milp_mech.core.tolerances import INDISTINCT, PADDING, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.people.kernel.records import (
    ALONG,
    AT_CAP,
    AT_FLOOR,
    CAPPED,
    IN_FULL,
    UNPAID,
    WAY,
)
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.bundles import Edges
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.responses import Shop, total

# Each layer of a density is cut into at most this many slices. Those at a cutoff are cut again later.
SLICES = 2048
# Odd numbers that keep the parts of a hash apart.
_BY_PERSON, _BY_START = 0x2545F4914F6CDD1D, 0x1B03738712FAD5C9
# No more than this are listed for one offer. They take some 2 GB, and an entry has room for twice as many.
MOST_WAYS, _SAMPLE = 8_000_000, 200


class OutOfTime(Exception):
    """Before the ways were listed."""


class Ways(NamedTuple):
    """By person, and for each the edges before the vertices."""

    records: np.ndarray  # of WAY
    units: Floats  # of the discounted actions: by way, its start, its rate or its drift, and action
    bits: Indices  # its options
    key: Indices  # a hash of the person and the face
    outside: Floats  # by person

    def of_people(self, first: int, end: int) -> "Ways":
        """Numbered from 0 again."""
        ours = slice(*np.searchsorted(self.records["person"], [first, end]))
        records, key = self.records[ours].copy(), self.key[ours] - np.array([first]) * _BY_PERSON
        shift(records, -first, -ours.start)
        return Ways(records, self.units[ours], self.bits[ours], key, self.outside[first:end])

    def signature(self) -> Indices:
        """For each person, a hash of which ways they have."""
        person, found = self.records["person"], np.zeros(len(self.outside), dtype=np.intp)
        np.add.at(found, person, (self.key - person * np.intp(_BY_PERSON)) * (2 * self.bits + 1))
        return found


@dataclass(frozen=True, eq=False)
class WayLister:
    game: PeopleGame
    deepest: Floats  # discount, by action
    clock: Clock = field(default_factory=Clock)
    slices: int = SLICES

    def of_group(self) -> tuple[People, Ways]:
        """Of those who might act, with equal people as one and a density in slices."""
        people = self.game.within_reach(self.deepest)
        if people.span is None or not len(people):
            people = people.merged()
            self._refuse_too_many(people)
            return people, self.of(people)
        people = slices.alike(slices.thinly(people, self.slices), lambda some: self.of(some).signature())
        return people, self.of_slices(people)

    def _refuse_too_many(self, people: People) -> None:
        """Judged by a sample, so that it is quick."""
        every = len(people) // _SAMPLE
        if every > 1:
            count = len(self.of(people.take(slice(None, None, every))).key) * every
            check_count(count)

    def of_slices(self, people: People) -> Ways:
        ways, count = self.of(slices.joined([people, slices.ends(people)])), len(people)
        return self._drifting(*(ways.of_people(first, first + count) for first in (0, count, 2 * count)))

    def _drifting(self, ways: Ways, *at_ends: Ways) -> Ways:
        """With how far each way moves between the middle of its slice and the ends."""

        def ends(of: Ways) -> Floats:
            length = np.where(of.records["is_ray"], 0, of.records["length"])
            saved = of.units @ np.diag(self.deepest[self.deepest > 0])
            start = np.column_stack([of.records["gain"], of.records["gross"], saved[:, 0]])
            rate = np.column_stack([of.records["gain_rate"], of.records["gross_rate"], saved[:, 1]])
            return np.array([start, start + length[:, None] * rate])

        middle, records = ends(ways), ways.records
        for other in at_ends:
            match = _find(other.key, ways.key)
            move = (ends(other)[:, match] - middle) * (match >= 0)[:, None]
            records["drift"] = np.maximum(records["drift"], np.abs(move[:, :, 1:]).sum(axis=2).max(axis=0))
            records["gain_drift"] = np.maximum(records["gain_drift"], np.abs(move[:, :, 0]).max(axis=0))
        # Within a slice a bundle moves in a line, so one end gives its direction.
        records["gross_drift"], moved = move[0, :, 1], move[0, :, 2:] / self.deepest[self.deepest > 0]
        ways = ways._replace(units=np.concatenate([ways.units, moved[:, None]], axis=1))
        return ways._replace(outside=np.max([each.outside for each in (ways, *at_ends)], axis=0))

    def of(self, people: People) -> Ways:
        game, count, none = self.game, np.count_nonzero(self.deepest), np.zeros(0, dtype=np.intp)
        parts = [Ways(np.zeros(0, WAY), np.zeros((0, 2, count)), none, none, np.zeros(0))]
        batches = list(game.batches(people))
        shops = [Shop(game.instance, people.take(batch), game.threshold, Offer()) for batch in batches]
        for batch, ways in zip(batches, on_threads(self._listed, shops), strict=True):
            shift(ways.records, batch.start, sum(len(part.key) for part in parts))
            parts.append(ways._replace(key=ways.key + np.array([batch.start]) * _BY_PERSON))
        return Ways._make(map(np.concatenate, zip(*parts, strict=True)))

    def _listed(self, shop: Shop) -> Ways:
        if self.clock.expired:
            raise OutOfTime
        bundles, people, power = shop.bundles, shop.people, shop.instance.cost_power
        found = bundles.vertices()
        edges, key = _distinct(shop, self._telling(shop, bundles.edges(found)))
        vertex_key, first = np.unique(_key(shop, found.person, found.units), return_index=True)
        corners = Edges(
            found.person[first], found.units[:, first], 0 * found.units[:, first], np.zeros(len(first))
        )
        vertex, edge = self._records(shop, corners), self._records(shop, edges)
        edge["first"] = _find(vertex_key, _key(shop, edges.person, edges.start))
        reached = _key(shop, edges.person, edges.at(np.where(edge["is_ray"], 0, edges.length)))
        edge["last"] = np.where(edge["is_ray"], -1, _find(vertex_key, reached))

        unaided = np.full(len(people), np.inf)
        np.minimum.at(unaided, vertex["person"], vertex["gross"] ** power + vertex["fixed"])
        outside = np.minimum(unaided, people.reward)
        vertex_bits, edge_bits = self._options(shop, vertex, corners, edge, edges, outside)
        for end in ("first", "last"):
            edge[end] = np.where(vertex["fixed"][edge[end]] == edge["fixed"], edge[end], -1)

        idle = np.flatnonzero(unaided > people.reward * (1 + TIE))
        stay = np.zeros(len(idle), WAY)
        stay["person"], stay["stays"], stay["gross"] = idle, 1, of_each(people.reward, idle) ** (1 / power)
        units = [np.array([part.start, part.direction])[:, self.deepest > 0] for part in (corners, edges)]
        units.append(np.zeros((2, len(units[0][0]), len(idle))))
        everything = Ways(
            np.concatenate([vertex, edge, stay]),
            np.concatenate(units, axis=2).transpose(2, 0, 1),
            np.concatenate([vertex_bits, edge_bits, np.full(len(idle), UNPAID)]),
            np.concatenate([vertex_key, key, idle * _BY_PERSON + 1]),
            outside,
        )
        return _in_order(everything)

    def _telling(self, shop: Shop, edges: Edges) -> Edges:
        """Those along which the amount may rise, or that show a cheaper vertex."""
        rises = np.logical_or(
            (edges.direction[self.deepest > 0] > 0).any(axis=0), shop.instance.cost_power == 2
        )
        if shop.instance.design.terms.pays_cap:
            return edges.take(rises | (shop.gross(edges.person, edges.direction) < 0))
        return edges.take(rises | ~edges.direction[self.deepest > 0].any(axis=0))

    def _records(self, shop: Shop, edges: Edges) -> np.ndarray:
        people, (person, start, direction, length) = shop.people, edges
        records = np.zeros(len(person), WAY)
        records["person"], records["length"], records["is_ray"] = person, length, np.isinf(length)
        records["first"] = records["last"] = -1
        records["fixed"] = shop.fixed(person, start + np.abs(direction))
        for name, each in (("gross", people.cost), ("gain", people.quality_effect)):
            rate, size = total(each, person, direction), total(np.abs(each), person, np.abs(direction))
            records[name] = total(each, person, start)
            records[f"{name}_rate"] = np.where(np.abs(rate) > INDISTINCT * size, rate, 0)
        records["label"] = self.game.label(people.quality[person] + records["gain"])
        return records

    def _options(
        self, shop: Shop, vertex: np.ndarray, corners: Edges, edge: np.ndarray, edges: Edges, outside: Floats
    ) -> tuple[Indices, Indices]:
        """The bits of the vertices and of the edges. Rays are cut short where nobody would pay."""
        power, terms, offered = shop.instance.cost_power, shop.instance.design.terms, self.deepest > 0
        has_cap, most = np.isfinite(terms.cap.least), outside * (1 + TIE)

        def net_to_spare(ways: np.ndarray, start: Floats) -> Floats:
            left = most[ways["person"]] - ways["fixed"]
            return np.sign(left) * np.abs(left) ** (1 / power) - (ways["gross"] - self.deepest @ start)

        spare, rate = net_to_spare(edge, edges.start), edge["gross_rate"] - self.deepest @ edges.direction
        ray = edge["is_ray"] > 0
        edge["length"][ray] = (spare[ray] / rate[ray]) * (1 + PADDING)
        # An edge along which the outlay falls, at no more fixed cost, is a step that a person may prefer.
        downhill = (edge["gross_rate"] < 0) & (edge["fixed"] == vertex["fixed"][edge["first"]])
        moves = edges.direction[offered]
        is_wasteful, has_cheaper = np.zeros((2, len(vertex) + 1), dtype=bool)
        has_cheaper[edge["first"][downhill]] = True
        is_wasteful[edge["first"][downhill & ~moves.any(axis=0)]] = power == 1
        is_wasteful[-1] = False

        payable = corners.start[offered].any(axis=0) & (net_to_spare(vertex, corners.start) >= 0)
        vertex_bits = UNPAID * (vertex["gross"] ** power + vertex["fixed"] <= most[vertex["person"]])
        vertex_bits += payable * (IN_FULL + CAPPED * (terms.pays_cap and has_cap) * ~has_cheaper[:-1])
        may_rise = (moves > 0).any(axis=0)
        if power == 2:
            may_rise |= (edge["gross_rate"] > 0) & edges.start[offered].any(axis=0)
        is_useful = may_rise & (edge["length"] > 0) & (spare >= np.minimum(rate * edge["length"], 0))
        is_useful &= ~is_wasteful[edge["first"]] & ~is_wasteful[edge["last"]]
        at_cap = has_cap & ~(terms.pays_cap & (edge["gross_rate"] < 0))
        edge_bits = ALONG + AT_FLOOR * (terms.floor.most > 0) + AT_CAP * at_cap
        return vertex_bits * ~is_wasteful[:-1], edge_bits * is_useful


def check_count(ways: int) -> None:
    if ways > MOST_WAYS:
        raise InputError(
            f"groups: the people within reach have about {ways:,} bundles to choose from, and a search takes "
            f"at most {MOST_WAYS:,}; solve on a sample of the rows, and evaluate on all"
        )


def shift(records: np.ndarray, people: int, ways: int) -> None:
    """Renumber ways that are listed after others."""
    records["person"] += people
    for end in ("first", "last"):
        records[end] += np.where(records[end] >= 0, ways, 0)


def _key(shop: Shop, person: Indices, units: Floats) -> Indices:
    return shop.bundles.faces(person, units) + person * _BY_PERSON


def _distinct(shop: Shop, edges: Edges) -> tuple[Edges, Indices]:
    """Each edge once for each direction, and its key."""
    inside = edges.at(
        np.where(np.isinf(edges.length), 1 + edges.start.max(axis=0, initial=0), edges.length / 2)
    )
    key = _key(shop, edges.person, inside) + shop.bundles.faces(edges.person, edges.start) * _BY_START
    key, first = np.unique(key, return_index=True)
    return edges.take(first), key


def _find(keys: Indices, wanted: Indices) -> Indices:
    """The place of each wanted key, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order, asked, place = np.argsort(keys), np.argsort(wanted), np.zeros(len(wanted), dtype=np.intp)
    place[asked] = order[np.minimum(np.searchsorted(keys[order], wanted[asked]), len(keys) - 1)]
    return np.where(keys[place] == wanted, place, -1)


def _in_order(ways: Ways) -> Ways:
    """Without those that have no option."""
    kept = np.flatnonzero(ways.bits)
    kept = kept[np.lexsort((ways.records["length"][kept] == 0, ways.records["person"][kept]))]
    place, records = np.full(len(ways.bits) + 1, -1), ways.records[kept]
    place[kept] = np.arange(len(kept))
    for end in ("first", "last"):
        records[end] = np.where(records["length"] > 0, place[records[end]], -1)
    return Ways(records, ways.units[kept], ways.bits[kept], ways.key[kept], ways.outside)
