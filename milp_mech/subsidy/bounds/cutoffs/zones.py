"""The integral of a jump from the start of a zone of columns up to a cutoff that moves within it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.slabs import Boxes, Columns

# Error in proportion to a cutoff's range shrinks with its window as well as with the box. This much
# goes to the window.
WINDOW_BLAME = 0.4


class Correction(NamedTuple):
    """Forms stacked by figure. The last axis is the box."""

    center: Floats
    slope: Floats
    error: Floats
    window_error: Floats  # what splitting the cutoff's range at `cut_at` would reduce
    cut_at: Floats


def run_starts(owner: Indices) -> Indices:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[len(owner) > 0], owner[1:] != owner[:-1]]))


def curable_shares(slabs: Boxes, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Of the part of each slab that a cutoff leaves in doubt, how much to blame on window and on detail."""
    by_detail = np.minimum(2 * slabs.wobble, most - least)
    return WINDOW_BLAME * (most - least - by_detail), WINDOW_BLAME * by_detail


def correction(
    jumps: Sequence[Form], owner: Indices, slabs: Boxes, columns: Columns, score: Form, span: Floats
) -> Correction:
    """Integrate the linear part of `jumps`, given on the `slabs` of each box, up to `score` in `span`."""
    center, slope = (
        np.array([getattr(jump, part) for jump in jumps]) * slabs.mass for part in ("center", "slope")
    )
    starts, heads = run_starts(owner), run_starts(owner * len(columns.low) + slabs.column)
    boxes = owner[starts]
    zone = _Zone(
        np.add.reduceat(center, heads, axis=1), slabs.column[heads], owner[heads], columns, span[:, boxes]
    )
    least, most = columns.least_below(slabs, span[0, owner]), columns.most_below(slabs, span[1, owner])

    cutoff = score.take(boxes)
    start, rate, deviation = zone.line(cutoff.error.sum(axis=0))
    slopes, errors = rate[:, None] * cutoff.slope, np.abs(rate)[:, None] * cutoff.error
    # The offer also moves the jump itself, for a part of each slab that is only known to a range.
    slopes[:, :-2] += np.add.reduceat(slope[:, :-2] * ((least + most) / 2), starts, axis=2)
    sizes, (by_window, by_detail) = np.abs(slope[:, :-2]) / 2, curable_shares(slabs, least, most)
    errors[:, :-2] += np.add.reduceat(sizes * (most - least - by_window - by_detail), starts, axis=2)
    to_window, to_detail = (
        np.add.reduceat(sizes.sum(axis=1) * share, starts, axis=1) for share in (by_window, by_detail)
    )
    errors[:, -1] += to_detail
    # Only the one column that the cutoff passes through is counted in part.
    part = np.minimum(np.minimum(most, 1 - least), 0.5)
    partial = np.abs(center) * slabs.wobble + np.abs(slope[:, -2:]).sum(axis=1) * part
    errors[:, -1] += np.maximum.reduceat(np.add.reduceat(partial, heads, axis=1), zone.starts, axis=1)

    # Splitting the window removes a jump or a kink. A flat line also needs a smaller box, to get
    # its slope back.
    spread = cutoff.spread[:-2]
    to_box = (
        np.where(zone.has_atoms | zone.at_edge | (rate != 0) | ~spread.any(axis=0), 0, WINDOW_BLAME)
        * deviation
    )
    errors[:, :-2] += to_box[:, None] * spread / np.maximum(spread.sum(axis=0), 1e-300)
    to_window += deviation - to_box
    # A few more cuts leave a zone of a few atoms empty, and with it goes all of its error.
    to_window, errors = to_window + zone.few_atoms * errors.sum(axis=1), errors * ~zone.few_atoms

    def placed(values: Floats, rest: float = 0.0) -> Floats:
        whole = np.full((*values.shape[:-1], len(score.center)), rest)
        whole[..., boxes] = values
        return whole

    middle = start + rate * (cutoff.center - zone.span[0])
    return Correction(
        placed(middle), placed(slopes), placed(errors), placed(to_window), placed(zone.best_cut(), np.nan)
    )


class _Zone:
    """For each box, the running total of some columns' `sums` as a function of the score, over its `span`."""

    def __init__(self, sums: Floats, column: Indices, owner: Indices, columns: Columns, span: Floats) -> None:
        self.span, self.starts = span, run_starts(owner)
        counts = np.diff(self.starts, append=len(owner))
        self.box = np.repeat(np.arange(len(counts)), counts)
        running = np.cumsum(sums, axis=1) - sums
        before = running - running[:, self.starts][:, self.box]
        # The total is linear within a column and flat between two, so these corners describe it.
        self.ends = np.array([columns.low[column], columns.high[column]])
        self.is_atom = self.ends[0] == self.ends[1]
        self.places = np.clip(self.ends, *span[:, self.box])
        ramp = (self.places - self.ends[0]) / np.maximum(self.ends[1] - self.ends[0], 1e-300)
        self.values = before + np.where(self.is_atom, [[0], [1]], np.clip(ramp, 0, 1))[:, None] * sums
        self.has_atoms = np.logical_or.reduceat(self.is_atom, self.starts)
        self.few_atoms = np.logical_and.reduceat(self.is_atom, self.starts) & (counts <= 4)
        self.neighbours = np.array([columns.high[column - 1], columns.low[column + 1]])
        self.close = np.abs(self.neighbours - self.ends) < 2 * (self.ends[1] - self.ends[0])
        # At the edge of the support a whole face of offers has no takers. Only a flat line is exact there.
        touches = ~self.close & ~self.is_atom & (self.places == self.ends) & (self.ends < columns.top)
        self.at_edge = touches[0, self.starts] | touches[1, self.starts + counts - 1]
        rise, run = (
            self.values[1][:, self.starts + counts - 1] - self.values[0][:, self.starts],
            span[1] - span[0],
        )
        self.chord = np.divide(rise, run, out=np.zeros_like(rise), where=run > 0)
        self.off = self.values - self.chord[:, self.box] * (self.places - span[0, self.box])[:, None]
        self.off -= self.values[0][:, self.starts][:, self.box]

    def line(self, score_error: Floats) -> tuple[Floats, Floats, Floats]:
        """The start, slope and error of the chord, or of a flat line where that is closer."""
        (least, most), (flat_least, flat_most) = self._extremes(self.off), self._extremes(self.values)
        least, most = (
            ends + self.values[0][:, self.starts] for ends in (np.minimum(least, 0), np.maximum(most, 0))
        )
        flat = self.at_edge | (flat_most - flat_least <= most - least + 2 * np.abs(self.chord) * score_error)
        least, most = np.where(flat, flat_least, least), np.where(flat, flat_most, most)
        return (least + most) / 2, np.where(flat, 0, self.chord), (most - least) / 2

    def _extremes(self, values: Floats) -> tuple[Floats, Floats]:
        least = np.minimum.reduceat(values.min(axis=0), self.starts, axis=1)
        return least, np.maximum.reduceat(values.max(axis=0), self.starts, axis=1)

    def best_cut(self) -> Floats:
        """An atom, or the gap between two columns, that is central and far from the chord; else NaN."""
        low, high = self.span[:, self.box]
        # Beside a hole in the support, cut at its edge.
        beyond = np.nextafter(self.ends, [[-np.inf], [np.inf]])
        cuts = np.where(
            self.is_atom, self.ends, np.where(self.close, (self.ends + self.neighbours) / 2, beyond)
        )
        central = 1 - np.abs(2 * (cuts - low) / np.maximum(high - low, 1e-300) - 1)
        inside = (cuts > low) & (cuts < high) & (self.is_atom | (central > 1e-6))
        merit = np.where(inside, (np.abs(self.off).sum(axis=1) + 1e-15) * (0.2 + central), -1)
        side, best = np.nonzero(
            (merit == np.maximum.reduceat(merit.max(axis=0), self.starts)[self.box]) & inside
        )
        cut_at = np.full(len(self.starts), np.nan)
        cut_at[self.box[best]] = cuts[side, best]
        return cut_at
