"""Continuous populations in the plane of score and quality.

Where quality is a function of score, the population is one line of pieces, with a bounded error.
Elsewhere it is a bundle of strands: parallel copies of one line, each shifted to an atom of `offsets`.
No bound is then claimed, and `discrepancy` measures the difference between two bundles.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import LAST_DIGIT, LEAST_MASS, OVERFLOW, ROUNDING, SUM_ROUNDING
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize.curves import standard_normal
from milp_mech.subsidy.discretize.exact import from_cdf, from_pieces, from_points, segments
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE, Function, Knots, place_knots

Law = Any  # a frozen scipy.stats distribution

PIECES = 20_000
_MOST_ATOMS = 1_000_000
_FIRST_CELLS, _MOST_CELLS = 2**14, 2**20  # of a convolution's grid
_MOST_SHIFTS = 512  # of one continuous law by the atoms of discrete ones


@dataclass(frozen=True, eq=False)
class _Marginal:
    """A continuous CDF, with values that span all but its far tails and show where it rises."""

    cdf: Function
    seeds: Floats
    error: float = 0.0  # in the mass of an interval, where `cdf` itself approximates

    def knots(self, tolerance: float) -> Knots:
        """Knots that keep the mass of every interval within `tolerance`, where the CDF allows it."""
        left = max(tolerance - self.error, self.error / 4, tolerance / 4)
        fit = place_knots(self.cdf, self.seeds, left / 2, is_cdf=True)
        return Knots(fit.x, fit.y, fit.below + self.error / 2, fit.above + self.error / 2)

    def mixed(self, shifts: Floats, mass: Floats) -> "_Marginal":
        """The sum of this variable and an independent one that takes each shift with its mass."""

        def cdf(x: Floats) -> Floats:
            return sum((p * self.cdf(x - shift) for shift, p in zip(shifts, mass, strict=True)), 0 * x)

        return _Marginal(cdf, np.add.outer(shifts, self.seeds).ravel(), self.error)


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
    nodes, mass = nodes[mass > LEAST_MASS], mass[mass > LEAST_MASS]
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
    offsets = _lattice(*others, tolerance / 4) if all(_is_discrete(laws[i]) for i in rest) else None
    if offsets is None or (carriers and len(offsets.mass) > _MOST_SHIFTS):
        offsets = _sample(*others, pieces // 32 if carriers else pieces)
    if not carriers:
        return offsets
    on_line = offsets.error is not None and _is_multiple(offsets.quality, offsets.score, slope).all()
    if not on_line:
        tolerance = max(tolerance, (len(offsets.mass) / pieces) ** 2)
    line = _convolve([_scaled(laws[i], weights[i], tolerance / len(carriers)) for i in carriers], tolerance)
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
    """The mass, and the positives' mass, at or above each of the sorted cuts."""
    interval, pieces = population.within(cuts, np.r_[cuts[1:], np.inf])
    positives = pieces.mass * likelihood.mean(*pieces.quality.T)
    between = np.array([np.bincount(interval, mass, len(cuts)) for mass in (pieces.mass, positives)])
    return between[:, ::-1].cumsum(axis=1)[:, ::-1]


def _deviation(direction: Floats, covariance: Floats, size: Floats) -> float:
    """The standard deviation along a direction, or 0 where it is only rounding in terms of that size."""
    variance, spreads = direction @ covariance @ direction, np.sqrt(np.diag(covariance))
    noise = LAST_DIGIT * (np.abs(direction) @ spreads) ** 2 + (SUM_ROUNDING * size @ spreads) ** 2
    return float(np.sqrt(variance)) if variance > noise else 0.0


def _is_multiple(quality: Floats, score: Floats, slope: float) -> Flags:
    return np.abs(quality - slope * score) <= SUM_ROUNDING * np.abs(quality)


def _carriers(laws: Sequence[Law], weights: Floats, quality: Floats) -> tuple[list[int], float]:
    """The line's attributes and slope: the continuous one that spreads the score most, and its parallels."""
    moving = [i for i, law in enumerate(laws) if weights[i] and not _is_discrete(law)]
    if not moving:
        return [], 0.0
    lead = max(moving, key=lambda i: abs(weights[i]) * np.ptp(laws[i].ppf([0.1, 0.9])))
    slope = float(quality[lead] / weights[lead])
    return [i for i in moving if _is_multiple(quality[i], weights[i], slope)], slope


def _lattice(laws: Sequence[Law], weights: Floats, quality: Floats, tolerance: float) -> Population:
    """Every combination of discrete attributes."""
    total, error = from_points([0], [0], [1]), 0.0
    for law, weight, worth in zip(laws, weights, quality, strict=True):
        values, mass, tails = _atoms(law, tolerance / len(laws))
        if len(values) * len(total.mass) > _MOST_ATOMS:
            raise InputError(
                f"the attributes combine into more than {_MOST_ATOMS:,} atoms; give rows instead"
            )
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


def _at_most(line: _Marginal, tolerance: float, pieces: int) -> Knots:
    while len((fit := line.knots(tolerance)).x) > pieces + 1 and tolerance < 0.1:
        tolerance *= 1.5
    return fit


def _strands(line: Knots, slope: float, offsets: Population) -> Population:
    """A copy of one line of pieces, shifted to each atom."""
    ends, mass = segments(line.x, line.y)
    score = (offsets.score[:, None, :] + ends).reshape(-1, 2)
    quality = (offsets.quality[:, None, :] + slope * ends).reshape(-1, 2)
    return from_pieces(score, quality, np.outer(offsets.mass, mass).ravel(), None)


def _is_discrete(law: Law) -> bool:
    return hasattr(law.dist, "pmf")


def _scaled(law: Law, weight: float, tolerance: float) -> _Marginal:
    """A continuous law times a weight that is not 0."""
    levels = np.r_[np.geomspace(tolerance / 16, 0.1, 8), 0.3, 0.5]
    seeds = np.r_[law.ppf(levels), law.isf(levels[-2::-1])]
    # An end of the support is a better last knot than a quantile just inside it.
    for end, index in zip(law.support(), (0, -1), strict=True):
        if abs(end - seeds[index]) <= abs(seeds[-1] - seeds[0]):
            seeds[index] = end
    if not np.abs(seeds).max() < OVERFLOW:
        raise InputError(f"the tails of {law.dist.name} are too long for this tolerance")
    if np.ptp(seeds) <= ROUNDING * np.abs(seeds).max():
        raise InputError(f"the spread of {law.dist.name} is lost in rounding; give it as a point")
    side = law.cdf if weight > 0 else law.sf
    return _Marginal(lambda score: side(score / weight), np.sort(weight * seeds))


def _atoms(law: Law, tolerance: float) -> tuple[Floats, Floats, float]:
    """The values and masses of a discrete law, and the mass of the tails that join the two last atoms."""
    low, high = (_last_atom(law, direction, tolerance / 2) for direction in (-1, 1))
    values = low + np.arange(round(high - low) + 1.0)
    # Rounding can hide an atom of a shifted law from `pmf`, but not from the CDF half-way to the next.
    mass = law.pmf(values) if low.is_integer() else law.cdf(values + 0.5) - law.cdf(values - 0.5)
    left, right = law.cdf(low - 0.5), law.sf(high + 0.5)
    mass[0] += left
    mass[-1] += right
    return values[mass > 0], mass[mass > 0], float(left + right)


def _last_atom(law: Law, direction: int, tail: float) -> float:
    """Found by doubling, because scipy's own quantiles can run out of memory on long tails."""
    middle, end = float(law.median()), float(law.support()[direction > 0])
    beyond = law.sf if direction > 0 else law.cdf
    if abs(end - middle) <= 1000:
        return end

    def is_last(steps: int) -> bool:
        return bool(beyond(middle + direction * (steps + 0.5)) <= tail)

    reach = 1
    while not is_last(reach):
        reach *= 2
        if reach > _MOST_ATOMS / 2:
            raise InputError(f"{law.dist.name} needs more than {_MOST_ATOMS:,} atoms; raise the tolerance")
    return middle + direction * bisect_left(range(reach), True, key=is_last)


def _convolve(parts: Sequence[_Marginal], tolerance: float) -> _Marginal:
    """The sum of independent continuous variables, on a grid as fine as the tolerance needs."""
    if len(parts) == 1:
        return parts[0]
    total = _on_grid(parts, _FIRST_CELLS)
    if total.error > tolerance / 2:
        cells = _FIRST_CELLS * np.sqrt(total.error / (tolerance / 4))
        total = _on_grid(parts, int(min(cells, _MOST_CELLS)))
    return total


def _on_grid(parts: Sequence[_Marginal], cells: int) -> _Marginal:
    """Spread each part evenly within cells of one width, and add those variables exactly.

    That moves a part's CDF by at most its bulge in each cell. The sum's CDF moves by no more than the
    largest bulge, nor than the sum of the bulges times the mass that another part can put into one cell's
    width. Each addition gives a CDF of parabolas, whose chords are off by an eighth of a step in mass.
    """
    from scipy.signal import fftconvolve

    width = sum(np.ptp(part.seeds) for part in parts) / cells
    masses, bulges, tails = zip(*(_cells(part, width) for part in parts), strict=True)
    peaks = np.array([2 * mass.max() for mass in masses])
    error = sum(
        min(bulge.max(), bulge.sum() * np.delete(peaks, index).min()) for index, bulge in enumerate(bulges)
    )
    total = masses[0]
    for mass in masses[1:]:
        lattice = np.r_[0, fftconvolve(total, mass), 0]
        error += np.abs(np.diff(lattice)).max() / 8
        total = (lattice[1:] + lattice[:-1]) / 2
    x = sum(part.seeds[0] for part in parts) + width * np.arange(len(total) + 1)
    cdf = np.r_[0, np.cumsum(np.maximum(total, 0))]
    cdf /= cdf[-1]
    seeds = np.r_[x[0], np.interp(np.linspace(0, 1, 33)[1:-1], cdf, x), x[-1]]
    return _Marginal(lambda score: np.interp(score, x, cdf), seeds, float(2 * error + sum(tails)))


def _cells(part: _Marginal, width: float) -> tuple[Floats, Floats, float]:
    """Each cell's mass, a bound on its bulge (twice that at its middle), and the mass outside all cells."""
    count = int(np.ptp(part.seeds) / width) + 1
    cdf = part.cdf(part.seeds[0] + width / 2 * np.arange(2 * count + 1))
    mass = np.diff(cdf[::2])
    return mass / mass.sum(), np.abs(np.diff(cdf, 2)[::2]), float(1 - mass.sum())
