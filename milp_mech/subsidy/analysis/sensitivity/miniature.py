"""A large game in small: a sample of its people and groups, scaled to the figures of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import FIGURES, Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.play import Play, unaided

_MOST_PEOPLE, _MOST_GROUPS = 4_000, 4
# After a solve, each may be this many times as large.
_GENEROUS = 8
# Those who are accepted as they are never act, so they are drawn this much less often.
_IDLE = 0.02
# A sample that misses an effect by more than this factor is too coarse to be scaled to it.
_MOST_SCALED = 2.0


@dataclass(frozen=True, eq=False)
class Miniature:
    whole: Play  # at the estimates, as is the next
    small: Play
    played: Indices  # the groups of the whole that `small` has
    stands_for: Floats  # the share of everyone that each of them stands for

    @classmethod
    def of(cls, play: Play, *, generous: bool) -> "Miniature | None":
        """None where the game is small enough as it is."""
        instance, times = play.instance, _GENEROUS if generous else 1
        if not instance.classifies:
            return None
        spent = instance.shares * [group.subsidy for group in play.groups]
        importance = instance.shares + (spent / spent.sum() if spent.any() else 0)
        played, chance = _drawn(importance, _MOST_GROUPS * times)
        groups = [instance.groups[g] for g in played]
        thinned = [_thinned(instance, group, _MOST_PEOPLE * times // len(played)) for group in groups]
        if thinned == list(instance.groups):
            return None
        mechanism = tuple(play.mechanism[g] for g in played)
        small = unaided(replace(instance, groups=tuple(thinned))).under(mechanism, forgive=True)
        return cls(play, small, played, instance.shares[played] / chance)

    def at(self, costs: Sequence[float]) -> Play:
        """The baseline moves as the sample's does, and the offer's effects keep their proportion to it."""
        tried = self.small.at((*costs, 1.0, 1.0))
        shift = _table(tried.baseline) - _table(self.small.baseline)
        before = _table(self.whole.baseline) + self.stands_for @ shift / self.stands_for.sum()
        before[self.played] = _table(self.whole.baseline)[self.played] + shift
        effects = _effects(self.whole) * _ratio(self.stands_for @ _effects(tried), self._pooled, 1.0)
        effects[self.played] = _effects(tried) * self._scale
        return Play(self.whole.instance, _figures(before + effects), _figures(before))

    @cached_property
    def _pooled(self) -> Floats:
        return self.stands_for @ _effects(self.small)

    @cached_property
    def _scale(self) -> Floats:
        scale = _ratio(_effects(self.whole)[self.played], _effects(self.small), 1.0)
        return np.where((scale > 1 / _MOST_SCALED) & (scale < _MOST_SCALED), scale, 1.0)


def _thinned(instance: SubsidyInstance, group: Group, count: int) -> Group:
    """The group itself, if it has no more people than this."""
    people, population, threshold = group.people, group.population, instance.fixed_threshold
    if people is None:
        if len(population.mass) <= count:
            return group
        kept, mass = _sample(population.mass, population.score[:, 0] < threshold, count)
        return replace(group, population=replace(population.take(kept), mass=mass))
    if people.span is not None:
        parts = [slices.between(people, -np.inf, threshold), slices.between(people, threshold, np.inf)]
        people = slices.quadrature(slices.joined([slices.thinly(part, count) for part in parts]))
    elif len(people) <= count:
        return group
    order = np.argsort(people.score, kind="stable")
    kept, mass = _sample(people.mass[order], people.score[order] < threshold, count)
    return replace(group, people=replace(people.take(order[kept]), mass=mass))


def _sample(mass: Floats, is_rejected: Flags, count: int) -> tuple[Indices, Floats]:
    """Some of the people, who are in order of score, and the mass that each stands for."""
    kept, chance = _drawn(mass * np.where(is_rejected, 1.0, _IDLE), count)
    weight = mass[kept] / chance
    return kept, weight / weight.sum()


def _drawn(importance: Floats, count: int) -> tuple[Indices, Floats]:
    """At most `count` places, evenly spaced by importance, and the chance that each had of being drawn."""
    if len(importance) <= count:
        return np.arange(len(importance)), np.ones(len(importance))
    chance = np.minimum(count * importance / importance.sum(), 1.0)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    return kept, chance[kept]


def _table(groups: Sequence[Figures]) -> Floats:
    """One row a group. A figure that is None becomes NaN."""
    return np.array([[getattr(group, name) for name in FIGURES] for group in groups], dtype=float)


def _figures(table: Floats) -> list[Figures]:
    return [Figures(*(None if np.isnan(x) else x for x in row)) for row in table.tolist()]


def _effects(play: Play) -> Floats:
    return _table(play.groups) - _table(play.baseline)


def _ratio(part: Floats, whole: Floats, otherwise: float) -> Floats:
    return np.divide(part, whole, out=np.full(part.shape, otherwise), where=whole != 0)
