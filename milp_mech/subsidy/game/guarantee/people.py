"""Bounds on a group's figures in a box of factors, person by person.

Someone whose part is known closely enough is settled, and smaller boxes do not look at them again. A slice of
a density is three agents, at its ends and its middle. Their second difference bounds what one jump or bend
between them can add, and a slice at a cutoff is cut thinner.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from milp_mech.core.tolerances import CLEAR_OF_TIES, PADDING, TINY
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.uncertainty import QUALITY, REWARD, Uncertainty
from milp_mech.subsidy.game.guarantee.choices import Choices, Doubts, doubted_factors
from milp_mech.subsidy.game.guarantee.contributions import Agents, contributions, with_steps
from milp_mech.subsidy.game.guarantee.enclosure import HIGH, LOW, Enclosure, FactorBox
from milp_mech.subsidy.game.guarantee.envy import Envy
from milp_mech.subsidy.game.guarantee.measures import ENVY
from milp_mech.subsidy.game.limits import takers
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.game import PeopleGame, Sums
from milp_mech.subsidy.game.people.responses import Shop
from milp_mech.subsidy.game.play import Play, scales

# A density is first cut into this many slices. So many at once are cut again, into so many, so many times.
_SLICES, _THINNED, _THINNER, _THINNINGS = 1024, 12, 16, 3
# Listing the parts takes about as long as looking at this many options.
_LISTING = 25_000
# Those who are settled leave an error for good, so together they get only this share of what is allowed.
_SETTLED_SHARE = 0.2
# A plane is split on if this share of the doubt turns on it. In a box this narrow, a tenth as much will do.
_HEAVY, _NARROW = 0.3, 1e-5


def enclosing(play: Play) -> tuple[Callable[[int, tuple[str, ...], float], Enclosure], bool]:
    instance, sizes = play.instance.as_people(), scales(play.instance, play.baseline)
    assert instance.uncertainty is not None
    crowds = [
        Crowd(PeopleGame(instance, group, instance.fixed_threshold), offer, instance.uncertainty)
        for group, offer in zip(instance.groups, play.mechanism, strict=True)
    ]

    def of_group(g: int, names: tuple[str, ...], share: float) -> Enclosure:
        if names == (ENVY,):
            return crowds[g].envy(play.mechanism[takers(instance)[0][0]])
        size = np.array([sizes.of("payoff" if name == "surplus" else name) for name in names])
        return crowds[g].enclosed(names, size, share)

    return of_group, all(group.population.error is not None for group in instance.groups)


@dataclass(frozen=True, eq=False)
class Crowd:
    """One group under one offer."""

    game: PeopleGame
    offer: Offer
    uncertainty: Uncertainty

    @cached_property
    def _easiest(self) -> PeopleGame:
        instance = replace(self.game.instance, groups=(self.game.group,)).at(self.uncertainty.easiest)
        return replace(self.game, instance=instance, group=instance.groups[0])

    def _as_estimated(self, people: People) -> People:
        """People of the easiest game."""
        *costs, reward, _ = self.uncertainty.easiest
        return people.scaled(1 / np.array(costs), 1 / reward, 1.0)

    def choices(self, people: People, offer: Offer, box: FactorBox) -> Choices:
        game = self.game
        batches = list(game.batches(people)) or [slice(0)]
        shops = (Shop(game.instance, people.take(batch), game.threshold, offer) for batch in batches)
        return Choices.joined([Choices.of(shop, box) for shop in shops])

    def listed(self, people: People, box: FactorBox) -> "_Entries":
        agents = people
        if people.span is not None:
            places = np.tile([-slices.INSIDE, 0, slices.INSIDE], len(people))
            agents = people.sliced(np.repeat(np.arange(len(people)), 3), places, places)
        pieces = None if people.span is None else people
        return _Entries(
            people.mass, pieces, Agents.of(self.game, agents), self.choices(agents, self.offer, box)
        )

    @cached_property
    def _everyone(self) -> "_Entries":
        people = self._as_estimated(self._easiest.within_reach(self.offer.rates(self.game.instance)))
        is_dense = people.span is not None and len(people) > 0
        return self.listed(
            slices.thinly(people, _SLICES) if is_dense else people, FactorBox.of(self.uncertainty)
        )

    def enclosed(self, names: tuple[str, ...], size: Floats, share: float) -> "PeopleEnclosure":
        known = Sums(*self.game.idle)._asdict() | {"surplus": 0.0, "positives": self.game.positives}
        settled = np.zeros((len(names), 2, 2))
        # The welfare of those who need not act moves with the reward, so each box adds it.
        settled[:, :, 0] = np.array([known[name] * (name != "welfare") for name in names])[:, None]
        start = PeopleEnclosure(_Task(self, names, size, share), self._everyone, settled)
        return start.within(FactorBox.of(self.uncertainty))

    def envy(self, rival: Offer) -> Envy:
        """A density is tried on each side of every change in its responses, and at some thousand scores."""
        is_moot = not self.game.group.eligible or self.offer.covers(rival, self.game.instance)
        offers, box = (self.offer, Offer() if is_moot else rival), FactorBox.of(self.uncertainty)
        people = self._as_estimated(self._easiest.extremes(offers[1]))
        if self.game.people.span is not None:
            people = slices.joined([people, *(self.game.extremes(offer) for offer in offers)])
        return Envy.of(*(self.choices(people, offer, box) for offer in offers))


@dataclass(frozen=True, eq=False)
class _Task:
    crowd: Crowd
    names: tuple[str, ...]
    size: Floats  # of each figure
    share: float  # of that size, by which it may be off


@dataclass(frozen=True, eq=False)
class _Entries:
    """People, or slices of three agents each."""

    mass: Floats
    pieces: People | None
    agents: Agents
    choices: Choices

    @property
    def each(self) -> int:
        return 1 if self.pieces is None else 3

    def take(self, kept: Flags) -> "_Entries":
        agents = np.repeat(kept, self.each)
        pieces = None if self.pieces is None else self.pieces.take(kept)
        return _Entries(self.mass[kept], pieces, self.agents.take(agents), self.choices.of_people(agents))

    def joined(self, other: "_Entries") -> "_Entries":
        assert self.pieces is not None and other.pieces is not None
        return _Entries(
            np.concatenate([self.mass, other.mass]),
            slices.joined([self.pieces, other.pieces]),
            Agents._make(np.concatenate(both) for both in zip(self.agents, other.agents, strict=True)),
            Choices.joined([self.choices, other.choices]),
        )


@dataclass(frozen=True, eq=False)
class _Look:
    """What entries add to each figure in a box, for each unit of their mass."""

    task: _Task
    entries: _Entries
    doubts: Doubts
    bounds: Floats  # by figure, LOW and HIGH, end of the factor on quality, and entry
    thickness: Floats  # the part of each entry's width that is due to its being a slice
    bend: Floats  # and to the likelihood's bends, as the factor on quality moves

    @classmethod
    def at(cls, task: _Task, entries: _Entries, box: FactorBox) -> "_Look":
        choices, doubts = entries.choices.within(box)
        bounds, bend = contributions(task.crowd.game, entries.agents, choices, task.names)
        thickness = np.zeros(len(entries.mass))
        if entries.pieces is not None:
            start, middle, end = (bounds[..., place::3] for place in range(3))
            error = np.abs(start - 2 * middle + end) / 2
            bounds = (start + 2 * middle + end) / 4 + np.array([-1, 1])[:, None, None] * error
            thickness, bend = (1 / task.size) @ error.sum(axis=1).max(axis=1), bend[1::3]
        return cls(task, replace(entries, choices=choices), doubts, bounds, thickness, bend)

    @cached_property
    def width(self) -> Floats:
        """Of each entry's bounds, in the figures' sizes."""
        return (1 / self.task.size) @ (self.bounds[:, HIGH] - self.bounds[:, LOW]).max(axis=1)

    def thinner(self) -> _Entries | None:
        """With its thickest slices cut, if they make up much of the width."""
        entries, error = self.entries, self.entries.mass * self.thickness
        if entries.pieces is None or error.sum() <= max(self.task.share / 4, entries.mass @ self.width / 3):
            return None
        is_thick = error >= max(np.sort(error)[-_THINNED:][0], error.max() / 16)
        parts = slices.cut(entries.pieces.take(is_thick), np.full(np.count_nonzero(is_thick), _THINNER))
        return entries.take(~is_thick).joined(self.task.crowd.listed(parts, entries.choices.box))


@dataclass(frozen=True, eq=False)
class PeopleEnclosure:
    task: _Task
    entries: _Entries  # who are not settled
    settled: (
        Floats  # the others' lines in the factor on quality: by figure, LOW and HIGH, value at 0 and slope
    )
    bounds: dict[str, Floats] = field(default_factory=dict)
    blame: Floats = field(default_factory=lambda: np.zeros(0))
    plane: Floats | None = None
    size: int = 0

    def within(self, box: FactorBox) -> "PeopleEnclosure":
        task, look = self.task, _Look.at(self.task, self.entries, box)
        size = len(self.entries.choices) * (len(box.low) + 2 * len(task.names)) // 5
        for _ in range(_THINNINGS):
            if (thinner := look.thinner()) is None:
                break
            look, size = _Look.at(task, thinner, box), size + _LISTING + len(thinner.choices)
        mass, ends = look.entries.mass, np.array([box.low[QUALITY], box.high[QUALITY]])
        total = look.bounds @ mass + self.settled[..., :1] + self.settled[..., 1:] * ends
        bounds = dict(zip(task.names, total, strict=True))
        if "welfare" in bounds:
            rewards = np.array([[box.low[REWARD]], [box.high[REWARD]]])
            bounds["welfare"] = bounds["welfare"] + Sums(*task.crowd.game.idle).welfare * rewards
        if not box.half.any():
            return replace(self, bounds=bounds, size=size)

        is_open = look.width > _SETTLED_SHARE * task.share
        sums = look.bounds @ (mass * ~is_open)
        slope = np.diff(sums)[..., 0] / max(ends[1] - ends[0], TINY)
        settled = self.settled + np.stack([sums[..., 0] - slope * ends[0], slope], axis=-1)
        weight = np.repeat(mass * look.width * is_open, look.entries.each) / look.entries.each
        blame = doubted_factors(look.entries.choices, look.doubts, weight)
        blame[QUALITY] = np.minimum(look.bend, look.width) @ (mass * is_open)
        blame[:QUALITY] *= max(1 - blame[QUALITY] / max(weight.sum(), TINY), 0)
        turns = with_steps(look.doubts, task.crowd.game, look.entries.agents, look.entries.choices)
        plane = _most_shared(turns, weight, box)
        return PeopleEnclosure(task, look.entries.take(is_open), settled, bounds, blame, plane, size)


def _most_shared(doubts: Doubts, weight: Floats, box: FactorBox) -> Floats | None:
    """The plane on which the most weight turns, if that is much, and if the box is not yet cut along it."""
    size = np.abs(doubts.form[:, :-1]).sum(axis=1)
    is_plane = doubts.is_plane & (size > 0) & (weight[doubts.person] > 0)
    planes, person = doubts.form[is_plane] / size[is_plane, None], doubts.person[is_plane]
    for cut in box.cuts:
        is_new = np.minimum(*(np.abs(planes - sign * cut).max(axis=1) for sign in (1, -1))) > PADDING
        planes, person = planes[is_new], person[is_new]
    if not len(planes):
        return None
    keys = np.round(planes @ np.sqrt(2 + np.arange(planes.shape[1])) / CLEAR_OF_TIES)
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    best = np.bincount(kind, weight[person]).argmax()
    share = _HEAVY if box.half[:QUALITY].max() > _NARROW else _HEAVY / 10
    is_heavy = weight[np.unique(person[kind == best])].sum() >= share * weight.sum()
    return planes[first[best]] if is_heavy else None
