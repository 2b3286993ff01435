"""The boundary term of an integral: a jump in the integrand, summed over the bins below a moving cutoff."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import LAST_DIGIT, PADDING, TINY
from milp_mech.core.types import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.bins import (
    CUTOFF_BINS,
    OFFER_ROWS,
    SCORE_ROW,
    Binning,
    Bins,
    run_starts,
)

# Error in proportion to a cutoff's range shrinks with its window as well as with the box. This share of it
# has the window as its source.
WINDOW_SHARE = 0.4


class BoundaryTerm(NamedTuple):
    """Forms stacked by figure. The last axis is the box."""

    center: Floats
    slope: Floats
    error: Floats
    window_error: Floats  # what splitting the cutoff's range at `cut_at` would reduce
    cut_at: Floats


def doubt_by_source(bins: Bins, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Of the part of each bin that a cutoff leaves in doubt, what is due to its window and to coarse bins."""
    by_bins = np.minimum(2 * bins.unevenness, most - least)
    return WINDOW_SHARE * (most - least - by_bins), WINDOW_SHARE * by_bins


def boundary_term(
    jumps: Sequence[Form], box: Indices, bins: Bins, binning: Binning, score: Form, score_range: Floats
) -> BoundaryTerm:
    """Integrate the linear part of `jumps`, given on the `bins` of each box, up to the cutoff at `score`."""
    center = np.array([jump.center for jump in jumps]) * bins.mass
    slope = np.array([jump.slope for jump in jumps]) * bins.mass
    starts, heads = run_starts(box), run_starts(box * len(binning.strips.low) + bins.strip)
    boxes = box[starts]
    by_strip = np.add.reduceat(center, heads, axis=1)
    total = _RunningTotal(by_strip, bins.strip[heads], box[heads], binning, score_range[:, boxes])
    cutoff = score.take(boxes)
    start, rate, deviation = total.line(cutoff.error.sum(axis=0))
    slopes = rate[:, None] * cutoff.slope
    errors = np.abs(rate)[:, None] * cutoff.error

    def by_box(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=-1)

    # The offer also moves the jump itself, for a part of each bin that is only known to a range.
    least, most = binning.below(bins, *score_range[:, box])
    by_window, by_bins = doubt_by_source(bins, least, most)
    sizes = np.abs(slope[:, OFFER_ROWS]) / 2
    slopes[:, OFFER_ROWS] += by_box(slope[:, OFFER_ROWS] * ((least + most) / 2))
    errors[:, OFFER_ROWS] += by_box(sizes * (most - least - by_window - by_bins))
    errors[:, CUTOFF_BINS] += by_box(sizes.sum(axis=1) * by_bins)
    window_error = by_box(sizes.sum(axis=1) * by_window)
    # Only the one strip that the cutoff passes through is counted in part.
    part = np.minimum(np.minimum(most, 1 - least), 0.5)
    partial = np.abs(center) * bins.unevenness + np.abs(slope[:, SCORE_ROW:]).sum(axis=1) * part
    errors[:, CUTOFF_BINS] += np.maximum.reduceat(np.add.reduceat(partial, heads, 1), total.starts, 1)

    # Splitting the window removes a jump or a kink. A flat line needs a smaller box too, to regain its slope.
    spread = cutoff.spread[OFFER_ROWS]
    window_suffices = total.has_atoms | total.at_edge | (rate != 0) | ~spread.any(axis=0)
    box_error = np.where(window_suffices, 0, WINDOW_SHARE) * deviation
    errors[:, OFFER_ROWS] += box_error[:, None] * spread / np.maximum(spread.sum(axis=0), TINY)
    window_error += deviation - box_error
    # A few more splits clear a few atoms out of the range, and with them goes all of its error.
    window_error += np.where(total.few_atoms, errors.sum(axis=1), 0)
    errors *= ~total.few_atoms

    def placed(values: Floats, rest: float = 0.0) -> Floats:
        whole = np.full((*values.shape[:-1], len(score.center)), rest)
        whole[..., boxes] = values
        return whole

    middle = start + rate * (cutoff.center - total.range[0])
    return BoundaryTerm(
        placed(middle), placed(slopes), placed(errors), placed(window_error), placed(total.best_cut(), np.nan)
    )


class _RunningTotal:
    """For each box, the running total of some strips' `sums`, as a function of the score over a range."""

    def __init__(self, sums: Floats, strip: Indices, box: Indices, binning: Binning, scores: Floats) -> None:
        strips = binning.strips
        self.range, self.starts = scores, run_starts(box)
        counts = np.diff(self.starts, append=len(box))
        lasts = self.starts + counts - 1
        self.box = np.repeat(np.arange(len(counts)), counts)
        running = np.cumsum(sums, axis=1) - sums
        before = running - running[:, self.starts][:, self.box]
        # The total is linear within a strip and flat between two, so its values at their ends describe it.
        self.ends = np.array([strips.low[strip], strips.high[strip]])
        width = self.ends[1] - self.ends[0]
        self.is_atom = width == 0
        places = np.clip(self.ends, *scores[:, self.box])
        ramp = np.clip((places - self.ends[0]) / np.maximum(width, TINY), 0, 1)
        self.values = before + np.where(self.is_atom, [[0], [1]], ramp)[:, None] * sums
        self.has_atoms = np.logical_or.reduceat(self.is_atom, self.starts)
        self.few_atoms = np.logical_and.reduceat(self.is_atom, self.starts) & (counts <= 4)
        self.neighbours = np.array([strips.high[strip - 1], strips.low[strip + 1]])
        self.close = np.abs(self.neighbours - self.ends) < 2 * width
        # At the edge of the support a whole face of offers has no takers. Only a flat line is exact there.
        is_edge = ~self.close & ~self.is_atom & (places == self.ends) & (self.ends < binning.top)
        self.at_edge = is_edge[0, self.starts] | is_edge[1, lasts]
        self.first = self.values[0][:, self.starts]
        rise, run = self.values[1][:, lasts] - self.first, scores[1] - scores[0]
        self.chord = np.divide(rise, run, out=np.zeros_like(rise), where=run > 0)
        along = (places - scores[0, self.box])[:, None]
        self.off_chord = self.values - self.chord[:, self.box] * along - self.first[:, self.box]

    def line(self, score_error: Floats) -> tuple[Floats, Floats, Floats]:
        """The start, slope and error of the chord, or of a flat line where that is closer."""
        least, most = self._extremes(self.off_chord)
        least, most = np.minimum(least, 0) + self.first, np.maximum(most, 0) + self.first
        flat_least, flat_most = self._extremes(self.values)
        flat = self.at_edge | (flat_most - flat_least <= most - least + 2 * np.abs(self.chord) * score_error)
        least, most = np.where(flat, flat_least, least), np.where(flat, flat_most, most)
        return (least + most) / 2, np.where(flat, 0, self.chord), (most - least) / 2

    def _extremes(self, values: Floats) -> tuple[Floats, Floats]:
        least = np.minimum.reduceat(values.min(axis=0), self.starts, axis=1)
        return least, np.maximum.reduceat(values.max(axis=0), self.starts, axis=1)

    def best_cut(self) -> Floats:
        """An atom, or the gap between two strips, that is central and far from the chord; else NaN."""
        low, high = self.range[:, self.box]
        # Beside a hole in the support, cut at its edge.
        beyond = np.nextafter(self.ends, [[-np.inf], [np.inf]])
        between = np.where(self.close, (self.ends + self.neighbours) / 2, beyond)
        cuts = np.where(self.is_atom, self.ends, between)
        central = 1 - np.abs(2 * (cuts - low) / np.maximum(high - low, TINY) - 1)
        inside = (cuts > low) & (cuts < high) & (self.is_atom | (central > PADDING))
        merit = np.where(inside, (np.abs(self.off_chord).sum(axis=1) + LAST_DIGIT) * (0.2 + central), -1)
        most = np.maximum.reduceat(merit.max(axis=0), self.starts)
        side, best = np.nonzero(inside & (merit == most[self.box]))
        cut_at = np.full(len(self.starts), np.nan)
        cut_at[self.box[best]] = cuts[side, best]
        return cut_at
