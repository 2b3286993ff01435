"""Classification under the mechanism that pays the difference in cost.

An agent who reaches the threshold as advised pays what its own best response would have cost it, and at most
the reward. So no advice is worse for it than ignoring the mechanism, or than following another agent's
advice.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.variants.euclidean.advice import Advice, Bands, Types
from milp_mech.subsidy.variants.euclidean.frontier import Frontier
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


@dataclass(frozen=True, eq=False)
class EuclideanGame:
    """One group. `linear` is the game of its unaided agents."""

    base: SubsidyInstance
    linear: Game
    frontier: Frontier

    @classmethod
    def all_of(cls, instance: EuclideanInstance) -> list["EuclideanGame"]:
        unaided, threshold = instance.unaided, cast(float, instance.base.threshold)
        pairs = zip(unaided.groups, instance.frontiers, strict=True)
        return [cls(instance.base, Game(unaided, group, threshold), frontier) for group, frontier in pairs]

    @property
    def population(self) -> Population:
        return self.linear.group.population

    @cached_property
    def atoms(self) -> Population:
        """Those below the threshold."""
        whole = self.population
        kept = whole.is_atom & (whole.score[:, 0] < self.linear.threshold - self.linear.score_tie)
        return Population(whole.score[kept], whole.quality[kept], whole.mass[kept])

    def unaided_cost(self, distance: Floats) -> Floats:
        return self.frontier.cost_of(self.frontier.unaided.level * distance**2)

    def given_up(self, distance: Floats) -> Floats:
        return np.minimum(self.unaided_cost(distance), self.base.reward)

    def acts_unaided(self, distance: Floats) -> np.ndarray:
        return self.unaided_cost(distance) <= self.base.reward * (1 + TIE)

    def play(self, advice: Advice, key: str, *, forgive: bool = False) -> Figures:
        """Advice that does not end on the threshold is an InputError or, with `forgive`, is ignored."""
        types, bands = advice.types, advice.bands
        fits = self._lands(types.score, types.units), self._lands(bands.score, bands.units).min(axis=1)
        for name, own in zip(("types", "bands"), fits, strict=True):
            if not own.all() and not forgive:
                raise InputError(f"{key}.{name}.{own.argmin()}: the purchase does not end on the threshold")
        types = Types(*(column[fits[0]] for column in types))
        told, number = self._match(types)
        atoms = Population(self.atoms.score[told], self.atoms.quality[told], self.atoms.mass[told])
        change = self.change(atoms, np.repeat(types.units[number, None], 2, axis=1)).sum(axis=1)
        change += self.band_changes(bands.take(fits[1]), atoms).sum(axis=1)
        unaided = self.linear.unadvised(self.linear.stretches(Terms.of(self.linear.instance, Offer())))
        return self.linear.figures_of(unaided.sum(axis=1) + change)

    def _lands(self, score: Floats, units: Floats) -> np.ndarray:
        distance = self.linear.threshold - score
        return (
            np.abs(units @ self.base.score_effects - distance) <= 2 * self.linear.score_tie + TIE * distance
        )

    def _match(self, types: Types) -> tuple[Indices, Indices]:
        """The atoms that are told something, and the type of each. Rounding may have moved them a little."""
        if not len(types.score) or not len(self.atoms.mass):
            return np.zeros(0, np.intp), np.zeros(0, np.intp)
        from scipy.spatial import KDTree

        unit = np.array([self.linear.score_tie, self.linear.quality_tie or 1.0]) / 100
        places = np.column_stack([self.atoms.score[:, 0], self.atoms.quality[:, 0]]) / unit
        miss, number = KDTree(np.column_stack(types[:2]) / unit).query(places, distance_upper_bound=1)
        return np.flatnonzero(np.isfinite(miss)), number[np.isfinite(miss)]

    def band_changes(self, bands: Bands, told: Population) -> Floats:
        """How the sums change under each band, one column a band. The atoms in `told` follow no band."""
        linear = self.linear
        low, high = np.minimum(bands.score, linear.threshold - linear.score_tie).T
        edge = np.clip(linear.threshold - linear.market.margin, low, high)
        number, pieces = self.population.within(np.r_[low, edge], np.r_[edge, high])
        number %= max(len(low), 1)
        kept, pieces = _with_qualities(pieces, bands.quality[number])
        own = bands.take(number[kept])
        along = (pieces.score - own.score[:, :1]) / np.diff(own.score)
        sums = self.change(pieces, own.units[:, :1] + along[:, :, None] * np.diff(own.units, axis=1))
        sums[:, pieces.is_atom & np.isin(_places(pieces), _places(told))] = 0
        return np.array([np.bincount(number[kept], row, len(low)) for row in sums])

    def change(self, pieces: Population, units: Floats) -> Floats:
        """The sums of pieces that buy `units` (at their two ends), less their sums when unaided."""
        linear, distance = self.linear, self.linear.threshold - pieces.score
        acts = self.acts_unaided(distance.mean(axis=1))
        alone = linear.labels(pieces.quality + acts[:, None] * self.frontier.unaided.rise * distance)
        advised = linear.labels(pieces.quality + units @ self.base.quality_effects)
        paid, cost = np.zeros(len(acts)), np.zeros(len(acts))
        nodes = [(0.5, 1.0)] if pieces.is_atom.all() else zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True)
        for along, weight in nodes:
            cost += weight * self.frontier.cost((1 - along) * units[:, 0] + along * units[:, 1])
            paid -= weight * self.given_up(distance @ [1 - along, along])
        paid = np.maximum(paid + cost, 0)
        sums = Sums(
            ~acts, advised - acts * alone, advised - alone, paid, paid > TIE * cost, ~acts * self.base.reward
        )
        return pieces.mass * np.array(sums)

    def surplus(self, changes: Floats) -> Floats:
        """Of each column of changes in the sums."""
        payoffs = [
            self.linear.figures(Sums(*sums), with_ratio=False).payoff for sums in (changes, 0 * changes)
        ]
        return payoffs[0] - payoffs[1] - Sums(*changes).subsidy


def _places(pieces: Population) -> np.ndarray:
    return pieces.score[:, 0] + 1j * pieces.quality[:, 0]


def _with_qualities(pieces: Population, ranges: Floats) -> tuple[np.ndarray, Population]:
    """The part of each piece that lies in its own range of qualities, after which pieces have one."""
    start, rise = pieces.quality[:, :1], np.diff(pieces.quality)
    inside = (start >= ranges[:, :1]) & (start < ranges[:, 1:])
    along = np.divide(ranges - start, rise, out=inside * np.array([0.0, 1.0]), where=rise != 0)
    along = np.sort(np.clip(along, 0, 1), axis=1)
    mass = pieces.mass * np.diff(along)[:, 0]
    score, quality = pieces.score[:, :1] + along * np.diff(pieces.score), start + along * rise
    return mass > 0, Population(score[mass > 0], quality[mass > 0], mass[mass > 0])
