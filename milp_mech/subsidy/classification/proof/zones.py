"""The integral of a jump from the start of a zone of columns up to a cutoff that moves within it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.subsidy.classification.proof.forms import Form
from milp_mech.subsidy.classification.proof.slabs import Boxes, Columns
from milp_mech.subsidy.piecewise import Floats, Indices


class Correction(NamedTuple):
    """Forms stacked by figure. The last axis is the box."""

    center: Floats
    slope: Floats
    error: Floats
    window_error: Floats  # what splitting the cutoff's range at `cut_at` would reduce
    cut_at: Floats


def correction(
    jumps: Sequence[Form], owner: Indices, slabs: Boxes, columns: Columns, score: Form, span: Floats
) -> Correction:
    """`jumps` are given on the `slabs` of each box's zone. The cutoff `score` lies between the rows of `span`."""
    center, slope, error = (
        np.array([getattr(jump, part) for jump in jumps]) * slabs.mass
        for part in ("center", "slope", "error")
    )
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    boxes = owner[starts]
    heads = np.flatnonzero((np.diff(owner, prepend=-1) > 0) | (np.diff(slabs.column, prepend=-1) != 0))
    zone = _Zone(
        np.add.reduceat(center, heads, axis=1), slabs.column[heads], owner[heads], columns, span[:, boxes]
    )

    # The offer moves the jump of between none and all of the zone: half of it, give or take half.
    moved = np.add.reduceat(slope[:, :-2], starts, axis=2) / 2
    errors = np.add.reduceat(error, starts, axis=2)
    errors[:, :-2] += np.add.reduceat(np.abs(slope[:, :-2]), starts, axis=2) / 2
    # Only the one column that the cutoff passes through is counted in part.
    partial = np.abs(center) * slabs.wobble + np.abs(slope[:, -2:]).sum(axis=1) / 2
    errors[:, -1] += np.maximum.reduceat(np.add.reduceat(partial, heads, axis=1), zone.starts, axis=1)

    cutoff = score.take(boxes)
    start, rate, deviation = zone.line(cutoff.error.sum(axis=0))
    slopes = rate[:, None] * cutoff.slope
    slopes[:, :-2] += moved
    errors += np.abs(rate)[:, None] * cutoff.error
    # Splitting the window removes a jump or a kink. Any smaller box also narrows it, and a flat line needs that.
    spread = cutoff.spread
    to_window = np.where(np.isnan(zone.cut_at), 0, np.where(zone.has_atoms | (rate != 0), 1, 0.3)) * deviation
    share = np.where(
        spread.any(axis=0), spread / np.maximum(spread.sum(axis=0), 1e-300), np.eye(len(spread))[:, -1:]
    )
    errors += (deviation - to_window)[:, None] * share
    # A few more cuts leave a zone of a few atoms empty, and with it goes all of its error.
    emptied = zone.few_atoms & ~np.isnan(zone.cut_at)
    to_window, errors = to_window + emptied * errors.sum(axis=1), errors * ~emptied

    def placed(values: Floats, rest: float = 0.0) -> Floats:
        whole = np.full((*values.shape[:-1], len(score.center)), rest)
        whole[..., boxes] = values
        return whole

    middle = start + rate * (cutoff.center - zone.low)
    return Correction(
        placed(middle), placed(slopes), placed(errors), placed(to_window), placed(zone.cut_at, np.nan)
    )


class _Zone:
    """The running total of some columns' `sums`, as a function of the score, for each box."""

    def __init__(self, sums: Floats, column: Indices, owner: Indices, columns: Columns, span: Floats) -> None:
        self.starts = np.flatnonzero(np.diff(owner, prepend=-1))
        counts = np.diff(self.starts, append=len(owner))
        self.box, ends = np.repeat(np.arange(len(counts)), counts), self.starts + counts - 1
        running = np.cumsum(sums, axis=1)
        after = running - (running - sums)[:, self.starts][:, self.box]
        # The total is linear within a column and flat between two, so these corners describe it.
        self.values, self.total = np.array([after - sums, after]), after[:, ends]
        self.places = np.array([columns.low[column], columns.high[column]])
        self.low, self.high = (
            np.minimum(span[0], self.places[0, self.starts]),
            np.maximum(span[1], self.places[1, ends]),
        )
        is_atom = self.places[0] == self.places[1]
        self.has_atoms = np.logical_or.reduceat(is_atom, self.starts)
        self.few_atoms = np.logical_and.reduceat(is_atom, self.starts) & (counts <= 4)
        self.chord = self.total / np.maximum(self.high - self.low, 1e-300)
        self.chord[:, self.high == self.low] = 0
        self.off = self.values - self.chord[:, self.box] * (self.places - self.low[self.box])[:, None]

        # A window is cut at an atom, or else where no atom can be: between two columns.
        neighbours = np.array([columns.high[column - 1], columns.low[column + 1]])
        beyond = np.nextafter(self.places, [[-np.inf], [np.inf]])
        gaps = np.where(np.isfinite(neighbours), (self.places + neighbours) / 2, beyond)
        gaps = np.where(is_atom, self.places, gaps)
        inside = (gaps > span[0, self.box]) & (gaps < span[1, self.box])
        # Of equally good cuts, the most central one leaves the least to do.
        central = 1 - np.abs(
            2 * (gaps - self.low[self.box]) / np.maximum(self.high - self.low, 1e-300)[self.box] - 1
        )
        merit = np.where(inside, np.abs(self.off).sum(axis=1) * (0.2 + central), -1)
        top = np.maximum.reduceat(merit.max(axis=0), self.starts)
        side, best = np.nonzero((merit == top[self.box]) & inside)
        self.cut_at = np.full(len(counts), np.nan)
        self.cut_at[self.box[best]] = gaps[side, best]

    def line(self, score_error: Floats) -> tuple[Floats, Floats, Floats]:
        """The start, slope and error of the chord, or of a flat line where that is closer."""
        (least, most), (flat_least, flat_most) = self._extremes(self.off), self._extremes(self.values)
        flat = flat_most - flat_least <= most - least + 2 * np.abs(self.chord) * score_error
        least, most = np.where(flat, flat_least, least), np.where(flat, flat_most, most)
        return (least + most) / 2, np.where(flat, 0, self.chord), (most - least) / 2

    def _extremes(self, values: Floats) -> tuple[Floats, Floats]:
        least = np.minimum.reduceat(values.min(axis=0), self.starts, axis=1)
        return np.minimum(least, 0), np.maximum(
            np.maximum.reduceat(values.max(axis=0), self.starts, axis=1), 0
        )
