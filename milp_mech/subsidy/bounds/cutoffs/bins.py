"""A population merged into bins, at whatever detail a cell needs, so work follows accuracy and not rows.

Scores are cut into strips. A strip is one bin, or several where quality is not a function of the score. Each
level of detail halves the bins of the one before.
"""

from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import INDISTINCT, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.piecewise import Population, spans
from milp_mech.subsidy.game.classification.game import Game

# At level 0 a strip spans this share of the manipulation margin.
COARSEST = 1 / 4
# A strip this light at level 0 is small enough however wide it is. It keeps long tails cheap.
LIGHT = 1 / 512
FINEST_LEVEL = 22
# Up to this many atoms each get a bin to themselves at every level.
FEW_ATOMS = 256

# The rows of a form: the offer's coordinates, and then the two that place an agent within its bin.
OFFER_ROWS, SCORE_ROW, QUALITY_ROW = slice(-2), -2, -1
# After integration those two hold the error that finer bins would reduce: within bands, and near cutoffs.
BAND_BINS, CUTOFF_BINS = -2, -1


class Bins(NamedTuple):
    """Radii are from the mean, so linear terms integrate to nothing."""

    mass: Floats
    score: Floats
    score_radius: Floats
    quality: Floats
    quality_radius: Floats  # around the population's trend of quality on score
    label: Floats  # the exact share of positives, before anyone acts
    unevenness: Floats  # how far the share of its mass below a score is from a ramp across its strip
    strip: Indices

    @property
    def is_atom(self) -> Flags:
        return (self.score_radius == 0) & (self.quality_radius == 0)

    def take(self, chosen: Indices) -> "Bins":
        return Bins._make(values[chosen] for values in self)


class Strips(NamedTuple):
    """Ranges of score that do not overlap, in order. Each level ends with an empty strip."""

    low: Floats
    high: Floats
    first_bin: Indices
    mass_above: Floats  # from the strip's start upwards
    positives_above: Floats


class Binning:
    """One group's strips and bins for scores in [low, top). Levels are added to one table on demand."""

    def __init__(self, game: Game, low: float, top: float) -> None:
        self.game, self.top = game, top
        _, self.inside = game.group.population.within(np.array([low]), np.array([top]))
        self.trend, self.scatter = _trend(self.inside)
        self.knots = np.unique(self.inside.score)
        self.atoms = self.inside.score[self.inside.is_atom, 0]
        self._above = game.above(top)
        ends = np.append(self.knots[1:], np.inf)
        interval, pieces = self.inside.within(self.knots, ends)
        mass = np.bincount(interval, pieces.mass, len(self.knots))
        self._widths = ends - self.knots
        self._dense = np.bincount(interval, ~pieces.is_atom, len(self.knots)) > 0
        self._sizes = np.minimum(self._widths / (COARSEST * game.market.margin), mass / LIGHT)
        self.strips, self.bins = self._build(0, 0, 0)
        self._levels = {0: slice(0, len(self.strips.low) - 1)}

    def covering(self, levels: Indices, low: Floats, high: Floats) -> tuple[Indices, Indices]:
        """The first strip that is not wholly at or below `low`, and the first wholly at or above `high`."""
        first, stop = np.empty((2, len(levels)), dtype=np.intp)
        for level in np.unique(levels).tolist():
            strips, at = self._level(level), levels == level
            first[at] = strips.start + np.searchsorted(self.strips.high[strips], low[at], "right")
            stop[at] = strips.start + np.searchsorted(self.strips.low[strips], high[at])
        return first, stop

    def between(self, first: Indices, stop: Indices) -> tuple[Indices, Bins]:
        """The bins of each range of strips, after the number of that range, or of its row of ranges."""
        owner, chosen = spans(self.strips.first_bin[first].ravel(), self.strips.first_bin[stop].ravel())
        return owner // first[0].size, self.bins.take(chosen)

    def below(self, bins: Bins, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the most of each bin that is below a cutoff, which lies between two scores."""
        start, end = self.strips.low[bins.strip], self.strips.high[bins.strip]
        width = end - start + TINY
        least = np.where(end <= low, 1, np.clip((low - start) / width - bins.unevenness, 0, 1))
        most = np.where(start >= high, 0, np.clip((high - start) / width + bins.unevenness, 0, 1))
        return least, most

    def above(self, strips: Indices) -> Floats:
        """The mass and the positives from each strip upwards."""
        return np.array([self.strips.mass_above[strips], self.strips.positives_above[strips]])

    def coarsened(self, levels: Indices, first: Indices, clear: Indices, stop: Indices) -> Indices:
        """The starts and stops of three ranges for each one given, with coarser strips in the middle.

        Only strips from `clear` on are replaced. `levels` holds each range's level and the coarser one.
        """
        fine, coarse = levels.T
        low, high = self.strips.low[clear], self.strips.low[stop]
        _, start = self.covering(coarse, low, low)
        end, _ = self.covering(coarse, np.nextafter(high, -np.inf), high)
        _, head = self.covering(fine, self.strips.low[start], self.strips.low[start])
        _, tail = self.covering(fine, self.strips.low[end], self.strips.low[end])
        parted = [[first, start, np.minimum(tail, stop)], [head, end, stop]]
        whole = [[first, stop, stop], [stop, stop, stop]]
        return np.where(end > start, parted, whole).transpose(0, 2, 1)

    def _level(self, level: int) -> slice:
        """A level's strips, without the empty one."""
        if level not in self._levels:
            start = len(self.strips.low)
            strips, bins = self._build(level, start, len(self.bins.mass))
            self._levels[level] = slice(start, start + len(strips.low) - 1)
            self.bins = Bins._make(map(np.append, self.bins, bins))
            self.strips = Strips._make(map(np.append, self.strips, strips))
        return self._levels[level]

    def _edges(self, level: int) -> Floats:
        """Thin the knots where they are close, cut wide pieces, and isolate heavy atoms.

        Finer levels only add edges.
        """
        sizes = self._sizes * 2**level
        _, kept = np.unique(np.floor(np.cumsum(sizes) - sizes), return_index=True)
        parts = np.where(self._dense, 2 ** np.ceil(np.log2(np.maximum(sizes, 1))), 1).astype(np.intp)
        interval, part = spans(np.ones_like(parts), parts)
        cuts = self.knots[interval] + self._widths[interval] * part / parts[interval]
        at_steps = self.inside.scores_at(self.game.likelihood.steps[0][:FEW_ATOMS])
        alone = self.atoms
        if len(alone) > FEW_ATOMS:
            alone = alone[self.inside.mass[self.inside.is_atom] > LIGHT / 2**level]
        return np.unique(np.r_[self.knots[kept], cuts, at_steps, alone, np.nextafter(alone, np.inf), np.inf])

    def _build(self, level: int, first_strip: int, first_bin: int) -> tuple[Strips, Bins]:
        edges = self._edges(level)
        interval, pieces = self.inside.within(edges[:-1], edges[1:])
        # An atom's strip also catches a sliver of any density around it, of no mass to speak of.
        real = pieces.is_atom | (np.nextafter(edges[:-1], np.inf) < edges[1:])[interval]
        pieces = pieces.take(real)
        strip = np.cumsum(np.diff(interval[real], prepend=-1) > 0) - 1
        starts = run_starts(strip)
        low = np.minimum.reduceat(pieces.score[:, 0], starts)
        high = np.maximum.reduceat(pieces.score[:, 1], starts)
        if self.scatter:
            layer = self._quality_layers(pieces, level)
            key = strip * (layer.max(initial=0) + 1) + layer
            order = np.argsort(key, kind="stable")
            pieces, strip, starts = pieces.take(order), strip[order], run_starts(key[order])
        bins = self._merge(pieces, starts, strip, low, high)
        offsets = np.searchsorted(bins.strip, np.arange(len(low) + 1))
        above = [
            rest + np.append(np.cumsum(values[::-1])[::-1], 0)[offsets]
            for values, rest in zip((bins.mass, bins.mass * bins.label), self._above, strict=True)
        ]
        strips = Strips(np.append(low, np.inf), np.append(high, np.inf), first_bin + offsets, *above)
        return strips, bins._replace(strip=bins.strip + first_strip)

    def _quality_layers(self, pieces: Population, level: int) -> Indices:
        """Numbers that tell the bins of one strip apart, by how far quality is from the trend."""
        if len(self.inside.mass) <= FEW_ATOMS:
            return np.arange(len(pieces.mass))
        residual = (pieces.quality - self.trend * pieces.score).mean(axis=1)
        return ((residual - residual.min()) / self.scatter * 2**level).astype(np.intp)

    def _merge(self, pieces: Population, starts: Indices, strip: Indices, low: Floats, high: Floats) -> Bins:
        """One bin for each run of pieces. `low` and `high` are by strip."""
        mass = np.add.reduceat(pieces.mass, starts)
        counts = np.diff(starts, append=len(strip))

        def mean(values: Floats) -> Floats:
            return np.add.reduceat(pieces.mass * values, starts) / mass

        def each(values: Floats) -> Floats:
            return np.repeat(values, counts)[:, None]

        def largest(values: Floats) -> Floats:
            return np.maximum.reduceat(np.abs(values).ravel(), 2 * starts)

        def middle(ends: Floats) -> Floats:
            """It is measured from the first piece, so that a lone atom keeps its place to the last bit."""
            return ends[starts, 0] + mean((ends - each(ends[starts, 0])).mean(axis=1))

        score, quality = middle(pieces.score), middle(pieces.quality)
        offset = pieces.score - each(score)
        running = np.cumsum(pieces.mass)[:, None] - pieces.mass[:, None] * [1, 0]
        below = (running - each(running[starts, 0])) / each(mass)
        width = (high - low)[strip, None]
        ramp = np.divide(pieces.score - low[strip, None], width, out=below.copy(), where=width > 0)
        overlapping = np.append(False, pieces.score[1:, 0] < pieces.score[:-1, 1])
        overlapping[starts] = False
        return Bins(
            mass=mass,
            score=score,
            score_radius=largest(offset),
            quality=quality,
            quality_radius=largest(pieces.quality - each(quality) - self.trend * offset),
            label=mean(self.game.labels(pieces.quality)),
            unevenness=largest(np.where(overlapping[:, None], 1.0, below - ramp)),
            strip=strip[starts],
        )


def run_starts(owner: Indices) -> Indices:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[len(owner) > 0], owner[1:] != owner[:-1]]))


def _trend(pieces: Population) -> tuple[float, float]:
    """The slope of quality on score, and the scatter around it: 0 where quality is a function of score."""
    if not len(pieces.mass):
        return 0.0, 0.0
    weights = pieces.mass[:, None] / (2 * pieces.mass.sum())
    score, quality = (ends - (weights * ends).sum() for ends in (pieces.score, pieces.quality))
    variance = (weights * score**2).sum()
    slope = float((weights * score * quality).sum() / variance) if variance > 0 else 0.0
    scatter = float(np.sqrt((weights * (quality - slope * score) ** 2).sum()))
    return slope, scatter if scatter > INDISTINCT * np.abs(quality).max() else 0.0
