"""Advice for a whole population.

Atoms get their own optimum. A density gets bands, split until they follow the agents' optima closely.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.settings import Clock
from milp_mech.subsidy.data.piecewise import Population, spans
from milp_mech.subsidy.variants.euclidean.advice import Advice, Bands, Types
from milp_mech.subsidy.variants.euclidean.agent import PRECISION, Adviser

_MOST_BANDS = 4000
_GRID = 48  # bands along each axis, where quality is not a function of the score
CHUNK = 20_000  # agents between two looks at the clock
_SAMPLES = (np.arange(8) + 0.5) / 8


@dataclass(frozen=True, eq=False)
class Designer:
    adviser: Adviser
    tolerance: float
    clock: Clock

    def advice(self) -> Advice:
        game, floor = self.adviser.game, 2 * PRECISION * self.adviser.stakes
        gains, units = self.atoms
        bands = self._bands()
        worth = game.surplus(game.band_changes(bands, game.atoms))
        bands = bands.take(worth > floor * self.moments(bands.score)[0] + 1e-15 * self.adviser.stakes)
        told = gains > floor
        types = Types(game.atoms.score[told, 0], game.atoms.quality[told, 0], units[told])
        return Advice(types, _around(bands, game.atoms.score[~told, 0]))

    def distance(self, score: Floats) -> Floats:
        return self.adviser.game.linear.threshold - score

    @cached_property
    def atoms(self) -> tuple[Floats, Floats]:
        """Each atom's surplus and units; NaN for those that there was no time for."""
        adviser, atoms = self.adviser, self.adviser.game.atoms
        distance, quality = self.distance(atoms.score[:, 0]), atoms.quality[:, 0]
        values, units = np.full(len(quality), np.nan), np.zeros((len(quality), len(adviser.frontier.matrix)))
        for start in range(0, len(quality), CHUNK):
            if not self.clock.expired:
                part = slice(start, start + CHUNK)
                values[part], units[part] = adviser.best(distance[part], quality[part])
        return values - adviser.unaided(distance, quality), units

    @cached_property
    def density(self) -> Population:
        whole = self.adviser.game.population
        return Population(
            whole.score[~whole.is_atom], whole.quality[~whole.is_atom], whole.mass[~whole.is_atom]
        )

    def cuts(self, count: int) -> Floats:
        """Scores that span the density as far as advice can pay, with one at the edge of the margin."""
        linear, adviser = self.adviser.game.linear, self.adviser
        if not len(self.density.mass):
            return np.zeros(0)
        reach = adviser.most_norm / math.sqrt(adviser.game.frontier.unaided.level)
        edges = np.unique(
            np.clip(linear.threshold - np.r_[reach, linear.market.margin, 0], *self.density.score_range)
        )
        return np.unique(np.linspace(edges[:-1], edges[1:], count + 1))

    def on_line(self, score: Floats) -> Floats:
        """The quality at each score, where the density lies along one line."""
        scores, qualities = self.density.score.ravel(), self.density.quality.ravel()
        ends = [scores.argmin(), scores.argmax()]
        return np.interp(score, scores[ends], qualities[ends])

    def _through(self, score: Floats, quality: Floats, ranges: Floats) -> Bands:
        """Bands that join the optima of the agents at their two ends."""
        units = self.adviser.best(self.distance(score.ravel()), quality.ravel())[1]
        return Bands(score, ranges, units.reshape(len(score), 2, len(self.adviser.frontier.matrix)))

    def _bands(self) -> Bands:
        if self.adviser.game.population.error is None or len(self.cuts(1)) < 2:
            return self._grid()
        cuts = self.cuts(2)
        while True:
            score = pairs(cuts)
            bands = self._through(score, self.on_line(score), np.tile([-np.inf, np.inf], (len(score), 1)))
            loss = self._losses(bands)
            if loss.sum() <= self.tolerance / 8 or len(cuts) > _MOST_BANDS or self.clock.expired:
                return bands
            finer = np.union1d(cuts, score[loss >= loss.mean()].mean(axis=1))
            if len(finer) == len(cuts):
                return bands
            cuts = finer

    def _grid(self) -> Bands:
        score = pairs(self.cuts(_GRID // 2))
        if not len(score):
            return self._through(score, score, score)
        quality = self.density.within(score[:1, 0], score[-1:, 1])[1]
        levels = np.quantile(
            quality.quality.mean(axis=1),
            np.linspace(0, 1, _GRID + 1),
            weights=quality.mass,
            method="inverted_cdf",
        )
        ranges = pairs(np.unique(np.r_[levels[:-1], levels[-1] + self.adviser.game.linear.quality_tie]))
        score, ranges = np.repeat(score, len(ranges), axis=0), np.tile(ranges, (len(score), 1))
        return self._through(score, np.repeat(ranges.mean(axis=1), 2), ranges)

    def _losses(self, bands: Bands) -> Floats:
        """About how much surplus each band misses, whether it is offered or not."""
        adviser, along = self.adviser, np.r_[1e-6, _SAMPLES, 1 - 1e-6]
        score = bands.score[:, :1] + along * np.diff(bands.score)
        units = bands.units[:, :1] + along[:, None] * np.diff(bands.units, axis=1)
        distance, quality = self.distance(score), self.on_line(score)
        plain = adviser.unaided(distance, quality)
        best = np.maximum(adviser.best(distance.ravel(), quality.ravel())[0].reshape(score.shape), plain)
        reached = np.maximum(adviser.value(distance, quality, units).mean(axis=1), plain.mean(axis=1))
        return self.moments(bands.score)[0] * np.maximum(best.mean(axis=1) - reached, 0)

    def moments(self, score: Floats) -> tuple[Floats, Floats]:
        """The density's mass in each range, and that mass weighted by how far along the range it lies."""
        number, pieces = self.density.within(score[:, 0], score[:, 1])
        along = (pieces.score.mean(axis=1) - score[number, 0]) / np.diff(score)[number, 0]
        mass, moment = (np.bincount(number, own, len(score)) for own in (pieces.mass, pieces.mass * along))
        return mass.astype(float), moment.astype(float)


def _around(bands: Bands, scores: Floats) -> Bands:
    """The same bands, with a hole at each of these scores, whose atoms are best left alone."""
    holes = np.unique(scores)
    edges = np.sort(np.r_[holes, np.nextafter(holes, np.inf)])
    first, last = (
        np.searchsorted(edges, bands.score[:, 0], "right"),
        np.searchsorted(edges, bands.score[:, 1]),
    )
    number, edge = spans(first, last + 1)
    own, padded = bands.take(number), np.r_[-np.inf, edges, np.inf]
    score = np.clip(np.column_stack([padded[edge], padded[edge + 1]]), own.score[:, :1], own.score[:, 1:])
    along = ((score - own.score[:, :1]) / np.diff(own.score))[:, :, None]
    units = (1 - along) * own.units[:, :1] + along * own.units[:, 1:]
    return Bands(score, own.quality, units).take((edge % 2 == 0) & (score[:, 0] < score[:, 1]))


def pairs(cuts: Floats) -> Floats:
    return np.column_stack([cuts[:-1], cuts[1:]])
