"""The distribution of one attribute, or of a weighted sum of independent ones."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.subsidy.discretize.knots import Function, Knots, place_knots

# A frozen scipy.stats distribution.
Law = Any

MAX_ATOMS = 1_000_000
_FIRST_CELLS, _MOST_CELLS = 2**14, 2**20


@dataclass(frozen=True, eq=False)
class Marginal:
    """A continuous CDF, with values that span all but its far tails and show where it rises."""

    cdf: Function
    seeds: Floats
    error: float = 0.0  # in the mass of an interval, where `cdf` itself approximates

    def knots(self, tolerance: float) -> Knots:
        """Knots that keep the mass of every interval within `tolerance`, where the CDF allows it."""
        left = max(tolerance - self.error, self.error / 4, tolerance / 4)
        fit = place_knots(self.cdf, self.seeds, left / 2, is_cdf=True)
        return Knots(fit.x, fit.y, fit.below + self.error / 2, fit.above + self.error / 2)

    def mixed(self, shifts: Floats, mass: Floats) -> "Marginal":
        """The sum of this variable and an independent one that takes each shift with its mass."""

        def cdf(x: Floats) -> Floats:
            return sum((p * self.cdf(x - shift) for shift, p in zip(shifts, mass, strict=True)), 0 * x)

        return Marginal(cdf, np.add.outer(shifts, self.seeds).ravel(), self.error)


def is_discrete(law: Law) -> bool:
    return hasattr(law.dist, "pmf")


def scaled(law: Law, weight: float, tolerance: float) -> Marginal:
    """A continuous law times a weight that is not 0."""
    levels = np.r_[np.geomspace(tolerance / 16, 0.1, 8), 0.3, 0.5]
    seeds = np.r_[law.ppf(levels), law.isf(levels[-2::-1])]
    # An end of the support is a better last knot than a quantile just inside it.
    for end, index in zip(law.support(), (0, -1), strict=True):
        if abs(end - seeds[index]) <= abs(seeds[-1] - seeds[0]):
            seeds[index] = end
    if not np.abs(seeds).max() < 1e100:
        raise InputError(f"the tails of {law.dist.name} are too long for this tolerance")
    if np.ptp(seeds) <= 1e-12 * np.abs(seeds).max():
        raise InputError(f"the spread of {law.dist.name} is lost in rounding; give it as a point")
    side = law.cdf if weight > 0 else law.sf
    return Marginal(lambda score: side(score / weight), np.sort(weight * seeds))


def atoms(law: Law, tolerance: float) -> tuple[Floats, Floats, float]:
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
        if reach > MAX_ATOMS / 2:
            raise InputError(f"{law.dist.name} needs more than {MAX_ATOMS:,} atoms; raise the tolerance")
    return middle + direction * bisect_left(range(reach), True, key=is_last)


def convolve(parts: Sequence[Marginal], tolerance: float) -> Marginal:
    """The sum of independent continuous variables, on a grid as fine as the tolerance needs."""
    if len(parts) == 1:
        return parts[0]
    total = _on_grid(parts, _FIRST_CELLS)
    if total.error > tolerance / 2:
        cells = _FIRST_CELLS * np.sqrt(total.error / (tolerance / 4))
        total = _on_grid(parts, int(min(cells, _MOST_CELLS)))
    return total


def _on_grid(parts: Sequence[Marginal], cells: int) -> Marginal:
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
    return Marginal(lambda score: np.interp(score, x, cdf), seeds, float(2 * error + sum(tails)))


def _cells(part: Marginal, width: float) -> tuple[Floats, Floats, float]:
    """Each cell's mass, a bound on its bulge (twice that at its middle), and the mass outside all cells."""
    count = int(np.ptp(part.seeds) / width) + 1
    cdf = part.cdf(part.seeds[0] + width / 2 * np.arange(2 * count + 1))
    mass = np.diff(cdf[::2])
    return mass / mass.sum(), np.abs(np.diff(cdf, 2)[::2]), float(1 - mass.sum())
