"""Piecewise-linear data: what the discretizer gives, and all that the game and the models read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.types import Flags, Floats, Indices


def rounding(values: Floats) -> Floats:
    """How far a value may be from one that is the same but for rounding, as 0.1 + 0.2 is from 0.3."""
    return 4 * np.spacing(np.abs(values))


def spans(start: Indices, stop: Indices) -> tuple[Indices, Indices]:
    """Every index in each range [start, stop), after the number of the range that it came from."""
    counts = np.maximum(stop - start, 0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + np.repeat(start - np.cumsum(counts) + counts, counts)


@dataclass(frozen=True, eq=False)
class Curve:
    """The chance of a positive label at each quality (the paper's l).

    It is linear between knots and constant beyond them. A repeated `x` is a step to the later `y`.
    """

    x: Floats
    y: Floats
    error: float = 0.0  # the largest distance from the curve as written

    @cached_property
    def slopes(self) -> Floats:
        """The slope before each knot, and after the last. A step has slope 0."""
        run = np.diff(self.x)
        inner = np.divide(np.diff(self.y), run, out=np.zeros(len(run)), where=run > 0)
        return np.concatenate([[0], inner, [0]])

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """Their places and heights."""
        at = np.flatnonzero((np.diff(self.x) == 0) & (np.diff(self.y) != 0))
        return self.x[at], np.diff(self.y)[at]

    @cached_property
    def _areas(self) -> Floats:
        return np.concatenate([[0], np.cumsum(np.diff(self.x) * (self.y[1:] + self.y[:-1]) / 2)])

    def piece(self, quality: ArrayLike) -> Indices:
        """How many knots lie at or below each quality: an index into `slopes`."""
        return np.searchsorted(self.x, quality, side="right")

    def on_piece(self, piece: Indices, quality: ArrayLike) -> Floats:
        knot = np.maximum(piece - 1, 0)
        return self.y[knot] + self.slopes[piece] * np.subtract(quality, self.x[knot])

    def __call__(self, quality: ArrayLike, tie: float = 0.0) -> Floats:
        """The curve's value. A quality within `tie` below a step takes the step."""
        return self.on_piece(self.piece(np.add(quality, tie)), quality)

    @cached_property
    def bends(self) -> dict[str, Floats]:
        """Before each piece, the sum of the curve's falls, of its steps, and of its two kinds of bend."""
        rise, turn = np.diff(self.y, prepend=self.y[0]), np.diff(self.slopes)
        steps = np.abs(rise) * (np.diff(self.x, prepend=-np.inf) == 0)
        each = {"falls": -rise, "steps": steps, "concave": -turn, "convex": turn}
        return {name: np.r_[0, np.cumsum(np.maximum(change, 0))] for name, change in each.items()}

    def off_chord(self, low: Floats, high: Floats, tie: float = 0.0) -> Floats:
        """How far the curve can be below, and above, any chord within each stretch of quality."""
        first, last = self.piece(low + tie), self.piece(high + tie)
        steps, convex, concave = (
            self.bends[n][last] - self.bends[n][first] for n in ("steps", "convex", "concave")
        )
        return steps + np.array([convex, concave]) * (high - low) / 4

    def extremes(self, low: Floats, high: Floats, tie: float = 0.0) -> Floats:
        """Bounds on the curve over each stretch of quality, which are exact where it does not fall."""
        start = self(low, tie)
        ends = np.array([start, start if np.array_equal(low, high) else self(high, tie)])
        if not self.bends["falls"][-1] or np.array_equal(low, high):
            return ends
        below, above = self.off_chord(low, high, tie)
        return np.array([ends.min(axis=0) - below, ends.max(axis=0) + above]).clip(0, 1)

    def mean(self, start: Floats, end: Floats, tie: float = 0.0) -> Floats:
        """The exact mean of the curve over each stretch of quality."""
        low, high = np.minimum(start, end), np.maximum(start, end)
        first, last = self.piece(low + tie), self.piece(high - tie)
        means = self.on_piece(first, (low + high) / 2)
        bent = last > first
        if bent.any():
            low, high, first, last = low[bent], high[bent], first[bent], last[bent]
            head, tail = self.x[first], self.x[last - 1]
            area = (head - low) * self.on_piece(first, (low + head) / 2)
            area += self._areas[last - 1] - self._areas[first]
            area += (high - tail) * self.on_piece(last, (tail + high) / 2)
            means[bent] = area / (high - low)
        return means


@dataclass(frozen=True, eq=False)
class Population:
    """Agents as pieces: each spreads its mass evenly along a segment in the plane of score and quality.

    `score` and `quality` have one row a piece, holding its two ends, with `score[:, 0] <= score[:, 1]`.
    A piece whose scores are equal is an atom, and has one quality. Masses are positive and sum to 1.
    Pieces are sorted by their first score, and may overlap.
    """

    score: Floats
    quality: Floats
    mass: Floats
    # The most by which the mass of an interval of scores can differ from the population as written.
    # None where no such number describes the approximation: no bound is then claimed.
    error: float | None = 0.0

    @cached_property
    def is_atom(self) -> Flags:
        return self.score[:, 0] == self.score[:, 1]

    @cached_property
    def typical_quality(self) -> float:
        """The median size of a quality."""
        return float(np.quantile(np.abs(self.quality[:, 0]), 0.5, weights=self.mass, method="inverted_cdf"))

    @cached_property
    def is_finite(self) -> bool:
        return bool(self.is_atom.all())

    @cached_property
    def score_range(self) -> tuple[float, float]:
        return float(self.score.min()), float(self.score.max())

    @cached_property
    def quality_range(self) -> tuple[float, float]:
        return float(self.quality.min()), float(self.quality.max())

    @cached_property
    def _highest_so_far(self) -> Floats:
        return np.maximum.accumulate(self.score[:, 1])

    def as_entries(self) -> tuple[Floats, Floats, Floats, Indices]:
        """The mass, the middle score and quality, and the number of each piece."""
        return self.mass, self.score.mean(axis=1), self.quality.mean(axis=1), np.arange(len(self.mass))

    @property
    def span(self) -> Floats | None:
        """Half of what the score and the quality change along each piece. None where all are atoms."""
        return None if self.is_finite else np.diff([self.score, self.quality])[..., 0] / 2

    def take(self, kept: Flags | Indices) -> "Population":
        return Population(self.score[kept], self.quality[kept], self.mass[kept])

    def within(self, low: Floats, high: Floats) -> tuple[Indices, "Population"]:
        """The parts of the pieces with scores in each [low, high), after the number of that interval."""
        start, stop = np.searchsorted(self._highest_so_far, low), np.searchsorted(self.score[:, 0], high)
        owner, piece = spans(start, stop)
        if self.is_finite:
            return owner, self.take(piece)
        score, quality = self.score[piece], self.quality[piece]
        clipped = np.clip(score, low[owner, None], high[owner, None])
        width = score[:, 1:] - score[:, :1]
        along = np.divide(clipped - score[:, :1], width, out=np.zeros_like(score), where=width > 0)
        share = np.where(self.is_atom[piece], score[:, 0] >= low[owner], along[:, 1] - along[:, 0])
        quality = quality[:, :1] + along * (quality[:, 1:] - quality[:, :1])
        kept = share > 0
        return owner[kept], Population(clipped[kept], quality[kept], (self.mass[piece] * share)[kept])

    def scores_at(self, qualities: Floats) -> Floats:
        """The scores at which pieces pass through any of the sorted `qualities`."""
        if self.is_finite or not len(qualities):
            return np.zeros(0)
        first, last = self.quality[:, 0], self.quality[:, 1]
        low, high = np.minimum(first, last), np.maximum(first, last)
        piece, crossed = spans(np.searchsorted(qualities, low, "right"), np.searchsorted(qualities, high))
        along = (qualities[crossed] - self.quality[piece, 0]) / np.diff(self.quality[piece])[:, 0]
        return self.score[piece, 0] + along * np.diff(self.score[piece])[:, 0]
