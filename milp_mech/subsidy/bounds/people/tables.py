"""Everything about a block's people that the kernel reads, as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import OVERFLOW
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.kernel.records import KNOT, OWN_RATES, PERSON, THICK, WAY, WAY_SHIFT
from milp_mech.subsidy.bounds.people.ways import WayLister, Ways, check_count, shift
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.game import PeopleGame, if_accepted, if_rejected

# What each unit of payment, take-up and cost adds to the sums that any does.
SHARED_RATES = {
    "subsidy": (1, 0, 0),
    "utility": (-1, 0, 0),
    "take_up": (0, 1, 0),
    "welfare": (0, 0, -1),
}
# A slice that is too thick is cut into so many parts, for so many of a cell's at once, up to so many in all.
_THINNER, _THINNED, _MOST_SLICES = 8, 24, 300_000

Codes = np.ndarray  # a list of entries


class Part(NamedTuple):
    """People whose sums are kept apart: a group's, or one person whose cost is probed."""

    lister: WayLister
    people: People
    ways: Ways

    @property
    def game(self) -> PeopleGame:
        return self.lister.game


class Tables:
    """They only grow, as slices of a density are cut thinner, so a cell's list stays valid."""

    def __init__(self, parts: Sequence[Part], sums: Sequence[str]) -> None:
        check_count(sum(len(part.ways.key) for part in parts))
        self.parts, self.sums = len(parts), sums
        curves = [_knots(part.game.on_average.likelihood) for part in parts]
        self.knots, self._knots_from = np.concatenate(curves), np.cumsum([0, *map(len, curves)])
        self.ways, self.units = np.zeros(0, WAY), max((part.ways.units[:0] for part in parts), key=np.shape)
        self.persons, self.own_rates = np.zeros(0, PERSON), np.zeros((0, len(sums)), OWN_RATES)
        self.has_slices = any(part.people.span is not None for part in parts)
        self.shares_costs = any(_shares_costs(part.people) for part in parts)
        self._added: list[tuple[int, Part]] = []  # each with the number of its first person
        self._thinner: dict[int, Codes] = {}  # by person
        # The list that a cell of all offers starts from.
        self.codes = np.concatenate([self._add(part, number) for number, part in enumerate(parts)])
        self.most_ways = int(np.bincount(self.ways["person"]).max(initial=1))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.ways, self.units, self.persons, self.own_rates, self.knots

    def person(self, codes: Codes) -> Indices:
        return self.ways["person"][codes >> WAY_SHIFT]

    def _add(self, part: Part, number: int) -> Codes:
        ways, persons, before = part.ways.records.copy(), _persons(part), len(self.ways)
        persons["part"], (persons["first_knot"], end) = number, self._knots_from[number : number + 2]
        persons["end_knot"], persons["dips"] = end, self.knots["falls"][end - 1] > 0
        persons["first_way"] += before
        shift(ways, len(self.persons), before)
        self._added.append((len(self.persons), part))
        self.ways, self.persons = np.concatenate([self.ways, ways]), np.concatenate([self.persons, persons])
        # People have no drift, but may share a block with slices.
        units = np.pad(part.ways.units, [(0, 0), (0, self.units.shape[1] - part.ways.units.shape[1]), (0, 0)])
        self.units = np.ascontiguousarray(np.concatenate([self.units, units]))
        self.own_rates = np.concatenate([self.own_rates, _own_rates(part, self.sums)])
        return (np.arange(before, len(self.ways)) << WAY_SHIFT | part.ways.bits).astype(np.int32)

    def most_paid(self, deepest: Floats, power: int) -> float:
        """An amount that no way exceeds."""
        ways, (start, rate) = self.ways, (self.units[:, :2] @ deepest[deepest > 0]).T
        saved = start + np.maximum(rate, 0) * ways["length"] + ways["drift"]
        gross = ways["gross"] + np.maximum(ways["gross_rate"], 0) * ways["length"] + ways["drift"]
        amount = saved if power == 1 else gross**2 - np.maximum(gross - saved, 0) ** 2
        return float(amount[saved > 0].max(initial=0))

    def count_thick(self, lists: np.ndarray) -> Indices:
        """How many entries of each list are of slices that should be cut."""
        if not self.has_slices or len(self.persons) > _MOST_SLICES:
            return np.zeros(len(lists), dtype=np.intp)
        return np.fromiter((np.count_nonzero(codes & THICK) for codes in lists), np.intp, len(lists))

    def can_thin_all(self, lists: np.ndarray) -> Flags:
        count = self.count_thick(lists)
        return (count > 0) & (count < 2 * _THINNED)

    def thin(self, lists: np.ndarray) -> None:
        """In each list, replace the heaviest slices that are too thick by their parts."""
        thick = {c: self._thickest(lists[c]) for c in np.flatnonzero(self.count_thick(lists))}
        self._cut(np.array(sorted(set().union(*thick.values()) - self._thinner.keys()), dtype=np.intp))
        for c, persons in thick.items():
            others = lists[c][~np.isin(self.person(lists[c]), persons)]
            lists[c] = np.concatenate([others, *(self._thinner[person] for person in persons)])

    def _thickest(self, codes: Codes) -> list[int]:
        persons = np.unique(self.person(codes[codes & THICK > 0]))
        return persons[np.argsort(-self.persons["mass"][persons], kind="stable")[:_THINNED]].tolist()

    def _cut(self, persons: Indices) -> None:
        for number in np.unique(self.persons["part"][persons]):
            ours, pieces = persons[self.persons["part"][persons] == number], []
            for first, part in self._added:
                if len(some := ours[(ours >= first) & (ours < first + len(part.people))] - first):
                    lister = part.lister
                    pieces.append(slices.cut(part.people.take(some), np.full(len(some), _THINNER)))
            people, first = slices.joined(pieces), len(self.persons)
            codes = self._add(Part(lister, people, lister.of_slices(people)), number)
            ends = np.searchsorted(self.person(codes), first + _THINNER * np.arange(1, len(ours)))
            self._thinner |= dict(zip(ours.tolist(), np.split(codes, ends), strict=True))
            self.most_ways = max(self.most_ways, int(np.bincount(self.person(codes) - first).max(initial=1)))


def _shares_costs(people: People) -> bool:
    """Whether many of them pay the same for some action."""
    return any(2 * len(np.unique(cost)) <= len(people) for cost in people.cost)


def _persons(part: Part) -> np.ndarray:
    game, people, ways = part.game, part.people, part.ways
    persons = np.zeros(len(people), PERSON)
    persons["mass"], persons["quality"], persons["outside"] = people.mass, people.quality, ways.outside
    persons["first_way"] = np.searchsorted(ways.records["person"], np.arange(len(people)))
    persons["quality_tie"] = game.on_average.quality_tie
    # The middle of a slice stands for it to second order, unless the likelihood steps within it.
    if people.span is not None and len(game.on_average.likelihood.steps[0]):
        moves = np.zeros(len(people))
        np.maximum.at(moves, ways.records["person"], ways.records["gain_drift"])
        persons["quality_drift"] = np.abs(people.span[1]) + moves
    return persons


def _own_rates(part: Part, sums: Sequence[str]) -> np.ndarray:
    """Each is counted from the person's staying rejected."""
    people, before = part.people, part.game.labels(part.people)
    if_negative, if_positive = (if_accepted(people.payoffs, np.full(len(people), label)) for label in (0, 1))
    payoff = if_negative - if_rejected(people.payoffs, before), if_positive - if_negative
    known: dict[str, tuple[Floats | int, Floats | int]] = {
        "payoff": payoff,
        "utility": payoff,
        "quality_gain": (-before, 1),
        "welfare": (people.reward, 0),
        "positive_rate": (1, 0),
        "true_positives": (0, 1),
    }
    rates = np.zeros((len(people), len(sums)), OWN_RATES)
    for k, name in enumerate(sums):
        rates["outright"][:, k], rates["of_label"][:, k] = (people.mass * x for x in known.get(name, (0, 0)))
    return rates


def _knots(curve: Curve) -> np.ndarray:
    knots = np.zeros(len(curve.x) + 1, KNOT)
    knots["x"], knots["y"], knots["slope"] = (
        np.r_[-OVERFLOW, curve.x],
        np.r_[curve.y[0], curve.y],
        curve.slopes,
    )
    for name, total in curve.bends.items():
        knots[name] = total
    return knots
