"""A population merged into boxes, at whatever detail a cell needs, so work follows accuracy and not rows."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.subsidy.data.piecewise import Population, spans
from milp_mech.subsidy.game.classification.game import Game

# At level 0 a column spans this share of the manipulation margin. Each level halves it.
COARSEST = 1 / 4
# A column this light at level 0 is small enough however wide it is. It keeps long tails cheap.
LIGHT = 1 / 512
FINEST_LEVEL = 22
# Up to this many atoms each get a box of their own at every level.
FEW_ATOMS = 256


class Boxes(NamedTuple):
    """Each holds some agents of one column. Radii are from the mean, so linear terms integrate to nothing."""

    mass: Floats
    score: Floats
    score_radius: Floats
    quality: Floats
    quality_radius: Floats  # around the population's trend of quality on score
    label: Floats  # the exact share of positives, before anyone acts
    wobble: Floats  # how far the share of its mass below a score is from a ramp across its column
    column: Indices

    @property
    def is_atom(self) -> np.ndarray:
        return (self.score_radius == 0) & (self.quality_radius == 0)


@dataclass(frozen=True, eq=False)
class Columns:
    """Ranges of score that do not overlap, in order. Each level ends with an empty column."""

    low: Floats
    high: Floats
    first_box: Indices
    mass_above: Floats  # from the column's start upwards
    positives_above: Floats
    top: float  # where the columns stop, though the population may go on

    def least_below(self, boxes: Boxes, score: Floats) -> Floats:
        """The least share of each box that is below a cutoff which is at least `score`."""
        low, high = self.low[boxes.column], self.high[boxes.column]
        return np.where(high <= score, 1, np.clip((score - low) / (high - low + 1e-300) - boxes.wobble, 0, 1))

    def most_below(self, boxes: Boxes, score: Floats) -> Floats:
        low, high = self.low[boxes.column], self.high[boxes.column]
        return np.where(low >= score, 0, np.clip((score - low) / (high - low + 1e-300) + boxes.wobble, 0, 1))


class Slabs:
    """One group's columns and boxes for scores in [low, high). Levels are added to one table on demand."""

    def __init__(self, game: Game, low: float, high: float) -> None:
        self.game, self.unit, self.top = game, game.market.margin, high
        whole = game.group.population
        _, self.inside = whole.within(np.array([low]), np.array([high]))
        _, above = whole.within(np.array([high]), np.array([np.inf]))
        self.above = float(above.mass.sum()), float(above.mass @ game.labels(above.quality))
        self.trend, self.scatter = _trend(self.inside)
        self.knots, self.atoms = np.unique(self.inside.score), self.inside.score[self.inside.is_atom, 0]
        self._ends = np.append(self.knots[1:], np.inf)
        interval, pieces = self.inside.within(self.knots, self._ends)
        mass = np.bincount(interval, pieces.mass, len(self.knots))
        self._dense = np.bincount(interval, ~pieces.is_atom, len(self.knots)) > 0
        self._sizes = np.minimum((self._ends - self.knots) / (COARSEST * self.unit), mass / LIGHT)
        self._ranges: dict[int, tuple[int, int]] = {}
        self.columns, self.boxes = self._build(0, 0, 0)
        self._ranges[0] = (0, len(self.columns.low) - 1)

    def zone(self, levels: Indices, low: Floats, high: Floats) -> tuple[Indices, Indices]:
        """The first column that is not wholly at or below `low`, and the first wholly at or above `high`."""
        first, stop = np.empty((2, len(levels)), dtype=np.intp)
        for level in np.unique(levels).tolist():
            start, end = self._range(level)
            at = levels == level
            first[at] = start + np.searchsorted(self.columns.high[start:end], low[at], "right")
            stop[at] = start + np.searchsorted(self.columns.low[start:end], high[at])
        return first, stop

    def between(self, first: Indices, stop: Indices) -> tuple[Indices, Boxes]:
        """The boxes of each range of columns, after the number of that range, or of its row of ranges."""
        owner, box = spans(self.columns.first_box[first].ravel(), self.columns.first_box[stop].ravel())
        return owner // first[0].size, Boxes._make(values[box] for values in self.boxes)

    def coarsened(
        self, levels: Indices, first: Indices, clear: Indices, stop: Indices
    ) -> tuple[Indices, Indices]:
        """Ranges of columns as rows of three, with coarser columns in the middle for those from `clear` on.

        `levels` holds each range's own level and the coarser one.
        """
        (fine, coarse), low, high = levels.T, self.columns.low[clear], self.columns.low[stop]
        start, end = self.zone(coarse, low, low)[1], self.zone(coarse, np.nextafter(high, -np.inf), high)[0]
        head, tail = (self.zone(fine, *[self.columns.low[column]] * 2)[1] for column in (start, end))
        ranges = np.array([[first, start, np.minimum(tail, stop)], [head, end, stop]])
        return tuple(
            np.where(end > start, ranges, np.array([[first, stop, stop], [stop] * 3])).transpose(0, 2, 1)
        )

    def _range(self, level: int) -> tuple[int, int]:
        if level not in self._ranges:
            start = len(self.columns.low)
            columns, boxes = self._build(level, start, len(self.boxes.mass))
            self._ranges[level] = (start, start + len(columns.low) - 1)
            self.boxes = Boxes._make(map(np.concatenate, zip(self.boxes, boxes, strict=True)))
            names = [part.name for part in fields(Columns)][:-1]
            joined = {n: np.append(getattr(self.columns, n), getattr(columns, n)) for n in names}
            self.columns = Columns(**joined, top=self.top)
        return self._ranges[level]

    def _edges(self, level: int) -> Floats:
        """Thin the knots where they crowd, cut wide pieces, and isolate heavy atoms.

        Finer levels only add edges.
        """
        sizes = self._sizes * 2**level
        _, kept = np.unique(np.floor(np.cumsum(sizes) - sizes), return_index=True)
        parts = np.where(self._dense, 2 ** np.ceil(np.log2(np.maximum(sizes, 1))), 1).astype(np.intp)
        interval, part = spans(np.ones_like(parts), parts)
        cuts = self.knots[interval] + (self._ends - self.knots)[interval] * part / parts[interval]
        atoms = self.inside.is_atom
        heavy = atoms if atoms.sum() <= FEW_ATOMS else atoms & (self.inside.mass > LIGHT / 2**level)
        alone = self.inside.score[heavy, 0]
        return np.unique(
            np.concatenate(
                [
                    self.knots[kept],
                    cuts,
                    self.inside.scores_at(self.game.likelihood.steps[0][:FEW_ATOMS]),
                    alone,
                    np.nextafter(alone, np.inf),
                    [np.inf],
                ]
            )
        )

    def _build(self, level: int, first_column: int, first_box: int) -> tuple[Columns, Boxes]:
        edges = self._edges(level)
        interval, pieces = self.inside.within(edges[:-1], edges[1:])
        # An atom's own column also catches a sliver of any density around it, of no mass to speak of.
        real = pieces.is_atom | (np.nextafter(edges[:-1], np.inf) < edges[1:])[interval]
        interval, pieces = (
            interval[real],
            Population(pieces.score[real], pieces.quality[real], pieces.mass[real]),
        )
        column = np.cumsum(np.diff(interval, prepend=-1) > 0) - 1
        starts = np.flatnonzero(np.diff(column, prepend=-1))
        low, high = (
            np.minimum.reduceat(pieces.score[:, 0], starts),
            np.maximum.reduceat(pieces.score[:, 1], starts),
        )
        key = column
        if self.scatter:
            strand = self._strands(pieces, level)
            key = column * (strand.max(initial=0) + 1) + strand
            order = np.argsort(key, kind="stable")
            key, column = key[order], column[order]
            pieces = Population(pieces.score[order], pieces.quality[order], pieces.mass[order])
        boxes = self._merge(pieces, np.flatnonzero(np.diff(key, prepend=-1)), column, low, high)
        offsets = np.searchsorted(boxes.column, np.arange(len(low) + 1))

        def above(values: Floats, rest: float) -> Floats:
            return rest + np.append(np.cumsum(values[::-1])[::-1], 0)[offsets]

        columns = Columns(
            np.append(low, np.inf),
            np.append(high, np.inf),
            first_box + offsets,
            above(boxes.mass, self.above[0]),
            above(boxes.mass * boxes.label, self.above[1]),
            self.top,
        )
        return columns, boxes._replace(column=boxes.column + first_column)

    def _strands(self, pieces: Population, level: int) -> Indices:
        if len(self.inside.mass) <= FEW_ATOMS:
            return np.arange(len(pieces.mass))
        residual = (pieces.quality - self.trend * pieces.score).mean(axis=1)
        return ((residual - residual.min()) / self.scatter * 2**level).astype(np.intp)

    def _merge(
        self, pieces: Population, starts: Indices, column: Indices, low: Floats, high: Floats
    ) -> Boxes:
        mass = np.add.reduceat(pieces.mass, starts)
        counts = np.diff(starts, append=len(column))

        def mean(values: Floats) -> Floats:
            return np.add.reduceat(pieces.mass * values, starts) / mass

        def each(values: Floats) -> Floats:
            return np.repeat(values, counts)[:, None]

        def largest(values: Floats) -> Floats:
            return np.maximum.reduceat(np.abs(values).ravel(), 2 * starts)

        # Means are taken from a member, so that a lone atom keeps its score to the last bit.
        score, quality = (
            ends[starts, 0] + mean((ends - each(ends[starts, 0])).mean(axis=1))
            for ends in (pieces.score, pieces.quality)
        )
        offset = pieces.score - each(score)
        after = np.cumsum(pieces.mass)[:, None]
        below = (after - pieces.mass[:, None] * [1, 0] - each(after[starts, 0] - pieces.mass[starts])) / each(
            mass
        )
        width = (high - low)[column, None]
        ramp = np.divide(pieces.score - low[column, None], width, out=below.copy(), where=width > 0)
        overlapping = np.append(False, (pieces.score[1:, 0] < pieces.score[:-1, 1]))
        overlapping[starts] = False
        return Boxes(
            mass=mass,
            score=score,
            score_radius=largest(offset),
            quality=quality,
            quality_radius=largest(pieces.quality - each(quality) - self.trend * offset),
            label=mean(self.game.labels(pieces.quality)),
            wobble=largest(np.where(overlapping[:, None], 1.0, below - ramp)),
            column=column[starts],
        )


def _trend(pieces: Population) -> tuple[float, float]:
    """The slope of quality on score, and the scatter around it: 0 where quality is a function of score."""
    if not len(pieces.mass):
        return 0.0, 0.0
    weights = pieces.mass[:, None] / (2 * pieces.mass.sum())
    score, quality = (ends - (weights * ends).sum() for ends in (pieces.score, pieces.quality))
    variance = (weights * score**2).sum()
    slope = float((weights * score * quality).sum() / variance) if variance > 0 else 0.0
    scatter = float(np.sqrt((weights * (quality - slope * score) ** 2).sum()))
    return slope, scatter if scatter > 1e-10 * np.abs(quality).max() else 0.0
