"""Populations that are piecewise linear as given: tabulated CDFs and finitely many points."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import Population, rounding


def from_pieces(score: Floats, quality: Floats, mass: Floats, error: float | None = 0.0) -> Population:
    """Put segments, one a row, into the form that Population promises."""
    score, quality, mass = score[mass > 0], quality[mass > 0], mass[mass > 0]
    falling = score[:, :1] > score[:, 1:]
    score, quality = (np.where(falling, ends[:, ::-1], ends) for ends in (score, quality))
    quality = np.where(score[:, :1] == score[:, 1:], quality.mean(axis=1, keepdims=True), quality)
    order = np.lexsort((score[:, 1], score[:, 0]))
    return Population(score[order], quality[order], mass[order] / mass.sum(), error)


def segments(x: ArrayLike, cdf: ArrayLike) -> tuple[Floats, Floats]:
    """The two ends and the mass of each piece of a CDF. The first piece is the atom at the first knot."""
    x, cdf = np.asarray(x, float), np.asarray(cdf, float)
    x = _snapped(x)
    return np.column_stack([np.r_[x[0], x[:-1]], x]), np.diff(cdf, prepend=0) / cdf[-1]


def from_cdf(
    x: ArrayLike, cdf: ArrayLike, weight: float = 1.0, quality: float = 1.0, error: float = 0.0
) -> Population:
    """One attribute whose CDF is linear between knots. A repeated `x` is an atom."""
    ends, mass = segments(x, cdf)
    return from_pieces(weight * ends, quality * ends, mass, error)


def from_points(score: ArrayLike, quality: ArrayLike, mass: ArrayLike, error: float = 0.0) -> Population:
    """Atoms. Those with the same score and quality, but for rounding, are merged."""
    score, quality, mass = (np.asarray(values, float) for values in (score, quality, mass))
    held = np.flatnonzero(mass > 0)
    order = held[np.argsort(score[held])]
    score, quality, mass = _snapped(score[order]), quality[order], mass[order]
    if np.any((np.diff(score) == 0) & (np.diff(quality) != 0)):
        order = np.lexsort((quality, score))
        quality, mass = _snapped(quality[order]), mass[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(score) != 0) | (np.diff(quality) != 0)])
    mass = np.add.reduceat(mass, starts)
    both_ends = np.column_stack([starts, starts])
    return Population(score[both_ends], quality[both_ends], mass / mass.sum(), error)


def shifted(population: Population, by: float) -> Population:
    """With a constant added to every score, which may round some of them to one."""
    if not by:
        return population
    score, quality = population.score + by, population.quality
    if population.is_finite:
        return replace(from_points(score[:, 0], quality[:, 0], population.mass), error=population.error)
    return from_pieces(score, quality, population.mass, population.error)


def _snapped(values: Floats) -> Floats:
    """Neighbours that differ only by rounding take the first one's value. Advice could not part them."""
    sizes = rounding(values)
    apart = np.r_[True, np.abs(np.diff(values)) > np.maximum(sizes[1:], sizes[:-1])]
    return values[apart][np.cumsum(apart) - 1]


def point_moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of weighted points, one a row."""
    mass = weights / weights.sum()
    mean = mass @ points
    centred = points - mean
    return mean, (centred.T * mass) @ centred
