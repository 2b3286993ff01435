"""A large game in small: a sample of its people and groups, scaled to the figures of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.analysis.sensitivity.corners import Replay, replayed
from milp_mech.subsidy.data.figures import FIGURES, Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.bundles import Bundles
from milp_mech.subsidy.game.play import Play, unaided

# The work of one trial, where a play of a small game is 1. A solve takes far longer than an evaluation, so
# it can afford more. A clock would make the figures vary.
_EFFORT, _EFFORT_AFTER_SOLVE = 12.0, 40.0
# The most of that work that goes to having more groups, and the least that goes to the people in them.
_FOR_GROUPS, _FOR_PEOPLE = 0.75, 0.6
_FEWEST_GROUPS, _FEWEST_PEOPLE = 2, 1_000
# Those who are accepted as they are never act, so they are drawn this much less often.
_IDLE = 0.02
_SUBSIDY, _TAKE_UP = [FIGURES.index("subsidy")], [FIGURES.index("take_up")]  # as columns


@dataclass(frozen=True, eq=False)
class Miniature:
    whole: Play  # at the estimates, as is the next
    small: Play
    replay: Replay  # of `small`
    played: Indices  # the groups of the whole that `small` has
    stands_for: Floats  # the share of everyone that each of them stands for

    @classmethod
    def of(cls, play: Play, *, is_solved: bool) -> "Miniature | None":
        """None where the game is small enough as it is."""
        instance, effort = play.instance, _EFFORT_AFTER_SOLVE if is_solved else _EFFORT
        for_group, for_person = _work(instance)
        spent = instance.shares * [group.subsidy for group in play.groups]
        importance = instance.shares + (spent / spent.sum() if spent.any() else 0)
        played, chance = _drawn(importance, max(int(_FOR_GROUPS * effort / for_group), _FEWEST_GROUPS))
        groups = [instance.groups[g] for g in played]
        if instance.classifies:
            left = max(effort - len(played) * for_group, _FOR_PEOPLE * effort)
            count = max(left / for_person, _FEWEST_PEOPLE)
            sizes = np.array([_size(group, count) for group in groups])
            counts = np.ceil(count * sizes / sizes.sum()).astype(int).tolist()
            groups = list(map(partial(_thinned, instance.fixed_threshold), groups, counts))
        if groups == list(instance.groups):
            return None
        mechanism = tuple(play.mechanism[g] for g in played)
        small = unaided(replace(instance, groups=tuple(groups))).under(mechanism, forgive=True)
        return cls(play, small, partial(replayed, small), played, instance.shares[played] / chance)

    def at(self, costs: Sequence[float]) -> Play:
        """The whole moves as the sample does. What the sample misses of an effect follows the take-up.

        So the figures are exact at the estimates, and the effects vanish where nobody takes the offer.
        """
        tried, weights = self.replay(costs), self.stands_for / self.stands_for.sum()
        shift, before = _table(tried.baseline) - _table(self.small.baseline), _table(self.whole.baseline)
        whole, was, now = _effects(self.whole), _effects(self.small), _effects(tried)
        # A group that is not played follows the sample's mean, in proportion to its subsidy.
        uptake = _ratio(weights @ now[:, _TAKE_UP], weights @ was[:, _TAKE_UP])
        size = _ratio(whole[:, _SUBSIDY], weights @ was[:, _SUBSIDY])
        moved = before + weights @ shift
        after = moved + whole * uptake + size * (weights @ (now - was * uptake))
        moved[self.played] = before[self.played] + shift
        missed = (whole[self.played] - was) * _ratio(now[:, _TAKE_UP], was[:, _TAKE_UP])
        after[self.played] = moved[self.played] + now + missed
        return Play(self.whole.instance, _figures(after), _figures(moved))


def _work(instance: SubsidyInstance) -> tuple[float, float]:
    """Of a trial, as measured: for each group, and for each person."""
    people = instance.groups[0].people
    if people is None:
        return (2.0 if instance.classifies else 0.5) + len(instance.actions) ** 2 / 50, 2e-4
    some = people.take(slice(None, None, 1 + len(people) // _FEWEST_PEOPLE))
    vertices = Bundles.of(some, instance.whole, instance.fixed_threshold).trials
    return 3 + vertices / 20, (vertices + 30) / 28_000


def _size(group: Group, of_density: float) -> float:
    if group.people is None:
        return len(group.population.mass)
    return len(group.people) if group.people.span is None else of_density


def _thinned(threshold: float, group: Group, count: int) -> Group:
    """The group itself, if it has no more people than this."""
    people, population = group.people, group.population
    if people is None:
        if len(population.mass) <= count:
            return group
        kept, mass = sample(population.mass, population.score[:, 0] < threshold, count)
        return replace(group, population=replace(population.take(kept), mass=mass))
    if people.span is not None:
        parts = [slices.between(people, -np.inf, threshold), slices.between(people, threshold, np.inf)]
        people = slices.quadrature(slices.joined([slices.thinly(part, count) for part in parts]))
    elif len(people) <= count:
        return group
    order = np.argsort(people.score, kind="stable")
    kept, mass = sample(people.mass[order], people.score[order] < threshold, count)
    return replace(group, people=replace(people.take(order[kept]), mass=mass))


def sample(mass: Floats, is_rejected: Flags, count: int) -> tuple[Indices, Floats]:
    """Some of the people, who are in order of score, and the mass that each stands for."""
    kept, chance = _drawn(mass * np.where(is_rejected, 1.0, _IDLE), count)
    weight = mass[kept] / chance
    return kept, weight / weight.sum()


def _drawn(importance: Floats, count: int) -> tuple[Indices, Floats]:
    """At most `count` places, evenly spaced by importance, and the chance that each had of being drawn."""
    if len(importance) <= count:
        return np.arange(len(importance)), np.ones(len(importance))
    chance = count * importance / importance.sum()
    while (chance > 1).any():  # what the certain ones do not need goes to the others
        is_open = chance < 1
        chance = np.where(is_open, chance * (count - (~is_open).sum()) / chance[is_open].sum(), 1.0)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    return kept, chance[kept]


def _table(groups: Sequence[Figures]) -> Floats:
    """One row a group. A figure that is None becomes NaN."""
    return np.array([[getattr(group, name) for name in FIGURES] for group in groups], dtype=float)


def _figures(table: Floats) -> list[Figures]:
    return [Figures(*(None if np.isnan(x) else x for x in row)) for row in table.tolist()]


def _effects(play: Play) -> Floats:
    return _table(play.groups) - _table(play.baseline)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.ones(part.shape), where=whole != 0)
