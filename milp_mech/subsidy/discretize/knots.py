"""Placing few knots so that a piecewise-linear function stays within a tolerance.

A chord of width h misses f by about h^2 |f''| / 8, so the fewest knots are spaced as 1 / sqrt|f''|.
Moving each knot by half of that bulge halves the error again.

The error is then bounded from samples inside every piece. Where f is convex or concave, it lies between
the chord of two neighbouring samples and the extension of the next chord, which is one second difference
away. So the bound holds unless f turns back and forth between two samples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import LAST_DIGIT, OVERFLOW, TIE
from milp_mech.core.types import Flags, Floats

DEFAULT_TOLERANCE = 1e-8
MAX_KNOTS = 1_000_000
Function = Callable[[Floats], Floats]

_STEPS = np.linspace(0, 1, 9)  # where each piece is sampled
_PILOT = 64  # the first pass, which only measures curvature, is this much coarser


@dataclass(frozen=True, eq=False)
class Knots:
    """A piecewise-linear g with `-below <= f - g <= above`."""

    x: Floats
    y: Floats
    below: float
    above: float

    def __call__(self, x: Floats) -> Floats:
        return np.interp(x, self.x, self.y)

    @property
    def error(self) -> float:
        """The most by which a value is off."""
        return max(self.below, self.above)

    @property
    def interval_error(self) -> float:
        """The most by which a difference of two values, such as the mass of an interval, is off."""
        return self.below + self.above


def place_knots(function: Function, seeds: ArrayLike, tolerance: float, *, is_cdf: bool = False) -> Knots:
    """Fit a vectorised function with values in [0, 1], between the least and the greatest seed.

    Seeds must be close enough that no feature hides between them. A CDF is made to rise from 0 to 1;
    its tails beyond the seeds count in the error, so each should hold less than `tolerance`.
    """
    pilot = _SampledPieces.sample(function, np.unique(seeds))
    while (rough := (pilot.bulge > _PILOT * tolerance) & pilot.divisible).any():
        pilot = pilot.split(rough)
    pieces = _SampledPieces.sample(function, _spread(pilot, 1.7 * tolerance))
    while True:
        y = pieces.centred_values(tolerance, is_cdf)
        below, above = pieces.errors(y)
        # A tail that is too heavy cannot be mended by splitting.
        limit = max(tolerance, 1.01 * np.abs(pieces.at_knots - y).max())
        if not (rough := (np.maximum(below, above) > limit) & pieces.divisible).any():
            return Knots(pieces.x, y, max(float(below.max()), 0), max(float(above.max()), 0))
        pieces = pieces.split(rough)


def thin(x: ArrayLike, y: ArrayLike, tolerance: float) -> Knots:
    """Keep few of a table's knots, each as far from the last as the tolerance allows. `x` must rise."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if x.ndim != 1 or x.shape != y.shape or not (np.diff(x) > 0).all() or not np.isfinite(y).all():
        raise InputError("x: must rise strictly, with one finite y for each value")
    kept = [0]
    while (start := kept[-1]) < len(x) - 1:
        run, rise = x[start + 1 :] - x[start], y[start + 1 :] - y[start]
        least = np.maximum.accumulate((rise - tolerance) / run)
        most = np.minimum.accumulate((rise + tolerance) / run)
        kept.append(start + 1 + int(np.flatnonzero((least <= rise / run) & (rise / run <= most))[-1]))
    miss = y - np.interp(x, x[kept], y[kept])
    return Knots(x[kept], y[kept], float(-miss.min()), float(miss.max()))


def _spread(pilot: "_SampledPieces", bulge: float) -> Floats:
    """Knots between which every chord has about the same bulge."""
    needed = np.r_[0, np.cumsum(np.sqrt(pilot.bulge / bulge))]
    _check_count(needed[-1])
    inner = np.interp(np.linspace(0, needed[-1], int(np.ceil(needed[-1])) + 1)[1:-1], needed, pilot.x)
    return np.unique(np.r_[pilot.x[0], inner, pilot.x[-1]])


def _check_count(knots: float) -> None:
    if knots > MAX_KNOTS:
        raise InputError(f"needs more than {MAX_KNOTS:,} knots; raise the tolerance")


def _values(function: Function, start: Floats, end: Floats) -> Floats:
    points = _chords(start, end)
    points[:, -1] = end
    values = np.asarray(function(points.ravel()), float).reshape(points.shape)
    if (bad := ~((values >= -TIE) & (values <= 1 + TIE))).any():
        raise InputError(f"gives {values[bad][0]:g} at {points[bad][0]:g}, which is not a probability")
    return values


def _chords(start: Floats, end: Floats) -> Floats:
    return start[:, None] + (end - start)[:, None] * _STEPS


@dataclass(frozen=True, eq=False)
class _SampledPieces:
    function: Function
    x: Floats
    values: Floats  # one row of samples a piece

    @classmethod
    def sample(cls, function: Function, x: Floats) -> "_SampledPieces":
        return cls(function, x, _values(function, x[:-1], x[1:]))

    @property
    def at_knots(self) -> Floats:
        return np.r_[self.values[:, 0], self.values[-1, -1]]

    @property
    def over_chord(self) -> Floats:
        return self.values - _chords(self.values[:, 0], self.values[:, -1])

    @property
    def bulge(self) -> Floats:
        """How far the function departs from its chord, on each piece."""
        return np.ptp(self.over_chord, axis=1)

    @property
    def divisible(self) -> Flags:
        """Whether rounding leaves room to sample both halves."""
        start, end = self.x[:-1], self.x[1:]
        return end - start > np.maximum(64 * np.spacing(np.maximum(-start, end)), np.ptp(self.x) / OVERFLOW)

    def split(self, which: Flags) -> "_SampledPieces":
        index = np.flatnonzero(which)
        _check_count(len(self.x) + len(index))
        start, end = self.x[index], self.x[index + 1]
        middle = (start + end) / 2
        values = self.values.copy()
        values[index] = _values(self.function, start, middle)
        values = np.insert(values, index + 1, _values(self.function, middle, end), axis=0)
        return _SampledPieces(self.function, np.insert(self.x, index + 1, middle), values)

    def centred_values(self, tolerance: float, is_cdf: bool) -> Floats:
        """Values at the knots that put each line through the middle of its bulge."""
        over = self.over_chord
        middle = np.r_[0, over.max(axis=1) + over.min(axis=1), 0] * 0.55
        sides = np.stack([middle[:-1], middle[1:]])
        shift = sides.max(axis=0, initial=0) + sides.min(axis=0, initial=0)
        y = np.clip(self.at_knots + np.clip(shift, -0.97 * tolerance, 0.97 * tolerance), 0, 1)
        return np.maximum.accumulate(np.r_[0, y[1:-1], 1]) if is_cdf else y

    def errors(self, y: Floats) -> tuple[Floats, Floats]:
        """How far the function can lie below and above the lines through `y`, on each piece."""
        miss, bend = self.values - _chords(y[:-1], y[1:]), np.diff(self.values, 2, axis=1)
        below = bend.max(axis=1, initial=0) - miss.min(axis=1)
        above = miss.max(axis=1) - bend.min(axis=1, initial=0)
        return below + LAST_DIGIT, above + LAST_DIGIT
