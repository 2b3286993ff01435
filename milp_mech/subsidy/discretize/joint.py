"""Continuous populations in the plane of score and quality.

Where quality is a function of score, the population is one line of pieces, with a bounded error.
Elsewhere it is a bundle of parallel strands, with no bound; `discrepancy` measures two of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize.curves import standard_normal
from milp_mech.subsidy.discretize.exact import from_cdf, from_pieces, from_points, segments
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE, Knots
from milp_mech.subsidy.discretize.laws import MAX_ATOMS, Law, Marginal, atoms, convolve, is_discrete, scaled

PIECES = 20_000
_MOST_SHIFTS = 512  # of one continuous law by the atoms of discrete ones


def from_normal(
    mean: ArrayLike,
    covariance: ArrayLike,
    weights: ArrayLike,
    quality: ArrayLike,
    tolerance: float = DEFAULT_TOLERANCE,
    pieces: int = PIECES,
) -> Population:
    """A multivariate normal. Quality is a multiple of the score plus an independent normal residual."""
    mean, covariance, weights, quality = (np.asarray(v, float) for v in (mean, covariance, weights, quality))
    spread = _deviation(weights, covariance, np.abs(weights))
    slope = weights @ covariance @ quality / spread**2 if spread else 0.0
    residual = _deviation(quality - slope * weights, covariance, np.abs(quality))
    nodes, mass = np.polynomial.hermite_e.hermegauss(int(np.sqrt(pieces) / 2) if residual else 1)
    nodes, mass = nodes[mass > 1e-10], mass[mass > 1e-10]
    offsets = Population(
        np.full((len(nodes), 2), weights @ mean),
        np.repeat(quality @ mean + residual * nodes[:, None], 2, axis=1),
        mass / mass.sum(),
        None if residual else 0.0,
    )
    if not spread:
        return offsets
    # A normal needs a little under 1 / sqrt(tolerance) pieces.
    fit = standard_normal(max(tolerance, (len(nodes) / pieces) ** 2) / 2 if residual else tolerance / 2)
    population = _strands(replace(fit, x=spread * fit.x), slope, offsets)
    rounding = float(np.spacing(np.abs(population.score).max()) / spread)
    return population if residual else replace(population, error=min(fit.interval_error + rounding, 1))


def from_independent(
    laws: Sequence[Law],
    weights: ArrayLike,
    quality: ArrayLike,
    tolerance: float = DEFAULT_TOLERANCE,
    pieces: int = PIECES,
) -> Population:
    """Independent attributes, each with a frozen scipy.stats distribution."""
    weights, quality = np.asarray(weights, float), np.asarray(quality, float)
    carriers, slope = _carriers(laws, weights, quality)
    rest = [i for i in range(len(laws)) if i not in carriers and (weights[i] or quality[i])]
    others = [laws[i] for i in rest], weights[rest], quality[rest]
    offsets = _lattice(*others, tolerance / 4) if all(is_discrete(laws[i]) for i in rest) else None
    if offsets is not None and not carriers:
        return offsets
    if offsets is None or len(offsets.mass) > _MOST_SHIFTS:
        offsets = _sample(*others, pieces // 32 if carriers else pieces)
    if not carriers:
        return offsets
    on_line = offsets.error is not None and _is_multiple(offsets.quality, offsets.score, slope).all()
    if not on_line:
        tolerance = max(tolerance, (len(offsets.mass) / pieces) ** 2)
    line = convolve([scaled(laws[i], weights[i], tolerance / len(carriers)) for i in carriers], tolerance)
    if not on_line:
        return _strands(_at_most(line, tolerance, pieces // len(offsets.mass)), slope, offsets)
    line = replace(line.mixed(offsets.score[:, 0], offsets.mass), error=line.error + (offsets.error or 0))
    fit = line.knots(tolerance)
    return from_cdf(fit.x, fit.y, 1.0, slope, min(fit.interval_error, 1))


def discrepancy(first: Population, second: Population, likelihood: Curve) -> float:
    """The largest difference in the mass, or the positives' mass, above any of 19 thresholds."""
    middles = first.score.mean(axis=1)
    cuts = np.quantile(middles, np.linspace(0.05, 0.95, 19), weights=first.mass, method="inverted_cdf")
    cuts = np.r_[min(first.score_range[0], second.score_range[0]), cuts]
    return float(np.abs(_above(first, likelihood, cuts) - _above(second, likelihood, cuts)).max())


def _above(population: Population, likelihood: Curve, cuts: Floats) -> Floats:
    (low, high), (start, end), mass = population.score.T, population.quality.T, population.mass
    positives = mass * likelihood.mean(start, end)
    totals = []
    for cut in cuts:
        whole, part = low >= cut, np.flatnonzero((low < cut) & (cut < high))
        share = (high[part] - cut) / (high[part] - low[part])
        rate = likelihood.mean(end[part] - share * (end[part] - start[part]), end[part])
        totals.append([mass @ whole + mass[part] @ share, positives @ whole + mass[part] @ (share * rate)])
    return np.array(totals)


def _deviation(direction: Floats, covariance: Floats, size: Floats) -> float:
    """The standard deviation along a direction, or 0 where it is only rounding in terms of that size."""
    variance, spreads = direction @ covariance @ direction, np.sqrt(np.diag(covariance))
    noise = 1e-15 * (np.abs(direction) @ spreads) ** 2 + (1e-13 * size @ spreads) ** 2
    return float(np.sqrt(variance)) if variance > noise else 0.0


def _is_multiple(quality: Floats, score: Floats, slope: float) -> np.ndarray:
    return np.abs(quality - slope * score) <= 1e-13 * np.abs(quality)


def _carriers(laws: Sequence[Law], weights: Floats, quality: Floats) -> tuple[list[int], float]:
    """The continuous attribute that spreads the score most, those parallel to it, and their slope."""
    moving = [i for i, law in enumerate(laws) if weights[i] and not is_discrete(law)]
    if not moving:
        return [], 0.0
    lead = max(moving, key=lambda i: abs(weights[i]) * np.ptp(laws[i].ppf([0.1, 0.9])))
    slope = float(quality[lead] / weights[lead])
    return [i for i in moving if _is_multiple(quality[i], weights[i], slope)], slope


def _lattice(laws: Sequence[Law], weights: Floats, quality: Floats, tolerance: float) -> Population:
    """Every combination of discrete attributes."""
    total, error = from_points([0], [0], [1]), 0.0
    for law, weight, worth in zip(laws, weights, quality, strict=True):
        values, mass, tails = atoms(law, tolerance / len(laws))
        if len(values) * len(total.mass) > MAX_ATOMS:
            raise InputError(f"the attributes combine into more than {MAX_ATOMS:,} atoms; give rows instead")
        error += tails
        total = from_points(
            np.add.outer(total.score[:, 0], weight * values).ravel(),
            np.add.outer(total.quality[:, 0], worth * values).ravel(),
            np.outer(total.mass, mass).ravel(),
            error,
        )
    return total


def _sample(laws: Sequence[Law], weights: Floats, quality: Floats, most: int) -> Population:
    """Equal atoms at the middles of a Sobol net's cells, which cover each attribute's quantiles evenly."""
    from scipy.stats import qmc

    levels = qmc.Sobol(len(laws), seed=0).random_base2(int(np.log2(most)))
    levels = (np.floor(levels * len(levels)) + 0.5) / len(levels)
    points = np.column_stack([law.ppf(level) for law, level in zip(laws, levels.T, strict=True)])
    return replace(from_points(points @ weights, points @ quality, np.ones(len(points))), error=None)


def _at_most(line: Marginal, tolerance: float, pieces: int) -> Knots:
    while len((fit := line.knots(tolerance)).x) > pieces + 1 and tolerance < 0.1:
        tolerance *= 1.5
    return fit


def _strands(line: Knots, slope: float, offsets: Population) -> Population:
    """A copy of one line of pieces, shifted to each atom."""
    ends, mass = segments(line.x, line.y)
    score = (offsets.score[:, None, :] + ends).reshape(-1, 2)
    quality = (offsets.quality[:, None, :] + slope * ends).reshape(-1, 2)
    return from_pieces(score, quality, np.outer(offsets.mass, mass).ravel(), None)
