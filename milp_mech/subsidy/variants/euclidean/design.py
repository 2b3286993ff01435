"""Advice for a whole population.

Each atom gets its optimum. A density gets bands, split until they follow the agents' optima closely.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import INDISTINCT, LAST_DIGIT, PADDING
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import spans
from milp_mech.subsidy.variants.euclidean.advice import BandAdvice, GroupAdvice, TypeAdvice
from milp_mech.subsidy.variants.euclidean.agent import AgentOptimiser

_MOST_BANDS = 4000
_GRID = 48  # bands along each axis, where quality is not a function of the score
_CHUNK = 20_000  # agents between two looks at the clock
_SAMPLES = np.r_[PADDING, (np.arange(8) + 0.5) / 8, 1 - PADDING]  # along a band


@dataclass(frozen=True, eq=False)
class AdviceDesigner(AgentOptimiser):
    tolerance: float
    clock: Clock

    def advice(self) -> GroupAdvice:
        game, floor = self.game, 2 * INDISTINCT * self.stakes
        gains, units = self.atoms
        bands = self._bands()
        worth = game.surplus(game.band_changes(bands, game.atoms))
        bands = bands.take(worth > floor * self.moments(bands.score)[0] + LAST_DIGIT * self.stakes)
        told = gains > floor
        types = TypeAdvice(game.atoms.score[told, 0], game.atoms.quality[told, 0], units[told])
        return GroupAdvice(types, _around(bands, game.atoms.score[~told, 0]))

    def best_in_time(self, distance: Floats, quality: Floats) -> tuple[Floats, Floats]:
        """As `best`, with a value of NaN for the agents that there was no time for."""
        values = np.full(len(quality), np.nan)
        units = np.zeros((len(quality), len(self.frontier.matrix)))
        for start in range(0, len(quality), _CHUNK):
            if not self.clock.expired:
                part = slice(start, start + _CHUNK)
                values[part], units[part] = self.best(distance[part], quality[part])
        return values, units

    @cached_property
    def atoms(self) -> tuple[Floats, Floats]:
        """Each atom's surplus and units."""
        distance, quality = self.game.distance(self.game.atoms.score[:, 0]), self.game.atoms.quality[:, 0]
        values, units = self.best_in_time(distance, quality)
        return values - self.unaided(distance, quality), units

    def cuts(self, count: int) -> Floats:
        """Scores that span the density as far as advice can pay, with one at the edge of the margin."""
        linear, density = self.game.linear, self.game.density
        if not len(density.mass):
            return np.zeros(0)
        reach = self.most_norm / math.sqrt(self.game.frontier.unaided.level)
        scores = linear.threshold - np.r_[reach, linear.market.margin, 0]
        edges = np.unique(np.clip(scores, *density.score_range))
        return np.unique(np.linspace(edges[:-1], edges[1:], count + 1))

    def on_line(self, score: Floats) -> Floats:
        """The quality at each score, where the density lies along one line."""
        scores, qualities = self.game.density.score.ravel(), self.game.density.quality.ravel()
        ends = [scores.argmin(), scores.argmax()]
        return np.interp(score, scores[ends], qualities[ends])

    def _through(self, score: Floats, quality: Floats, ranges: Floats) -> BandAdvice:
        """Bands that join the optima of the agents at their two ends."""
        units = self.best(self.game.distance(score.ravel()), quality.ravel())[1]
        return BandAdvice(score, ranges, units.reshape(len(score), 2, len(self.frontier.matrix)))

    def _bands(self) -> BandAdvice:
        if self.game.population.error is None or len(self.cuts(1)) < 2:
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

    def _grid(self) -> BandAdvice:
        score = pairs(self.cuts(_GRID // 2))
        if not len(score):
            return self._through(score, score, score)
        pieces = self.game.density.within(score[:1, 0], score[-1:, 1])[1]
        shares = np.linspace(0, 1, _GRID + 1)
        levels = np.quantile(pieces.quality.mean(axis=1), shares, weights=pieces.mass, method="inverted_cdf")
        ranges = pairs(np.unique(np.r_[levels[:-1], levels[-1] + self.game.linear.quality_tie]))
        score, ranges = np.repeat(score, len(ranges), axis=0), np.tile(ranges, (len(score), 1))
        return self._through(score, np.repeat(ranges.mean(axis=1), 2), ranges)

    def _losses(self, bands: BandAdvice) -> Floats:
        """About how much surplus each band misses, whether it is offered or not."""
        score = bands.score[:, :1] + _SAMPLES * np.diff(bands.score)
        units = bands.units_at(_SAMPLES)
        distance, quality = self.game.distance(score), self.on_line(score)
        plain = self.unaided(distance, quality)
        best = np.maximum(self.best(distance.ravel(), quality.ravel())[0].reshape(score.shape), plain)
        reached = np.maximum(self.value(distance, quality, units).mean(axis=1), plain.mean(axis=1))
        return self.moments(bands.score)[0] * np.maximum(best.mean(axis=1) - reached, 0)

    def moments(self, score: Floats) -> tuple[Floats, Floats]:
        """The density's mass in each range, and that mass weighted by how far along the range it lies."""
        number, pieces = self.game.density.within(score[:, 0], score[:, 1])
        along = (pieces.score.mean(axis=1) - score[number, 0]) / np.diff(score)[number, 0]
        mass = np.bincount(number, pieces.mass, len(score)).astype(float)
        return mass, np.bincount(number, pieces.mass * along, len(score)).astype(float)


def _around(bands: BandAdvice, scores: Floats) -> BandAdvice:
    """The same bands, with a hole at each of these scores, whose atoms are best left alone."""
    holes = np.unique(scores)
    edges = np.sort(np.r_[holes, np.nextafter(holes, np.inf)])
    first = np.searchsorted(edges, bands.score[:, 0], "right")
    number, edge = spans(first, np.searchsorted(edges, bands.score[:, 1]) + 1)
    ends, quality, units = bands.take(number)
    score = np.clip(pairs(np.r_[-np.inf, edges, np.inf])[edge], ends[:, :1], ends[:, 1:])
    along = ((score - ends[:, :1]) / np.diff(ends))[:, :, None]
    parts = BandAdvice(score, quality, (1 - along) * units[:, :1] + along * units[:, 1:])
    return parts.take((edge % 2 == 0) & (score[:, 0] < score[:, 1]))


def pairs(cuts: Floats) -> Floats:
    return np.column_stack([cuts[:-1], cuts[1:]])
