"""The likelihood curve applied to affine forms, and its steps, which no small box smooths away.

Three things settle the side of a step on which an agent ends. A move cannot pass what its actions give alone
(`MarketForms.reachable`). A cell can be split by the side of a knot on which one atom ends, and then records
that knot side. And in a density, the agents who end on the step form one more cutoff.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.bins import QUALITY_ROW, SCORE_ROW, Binning, Bins, run_starts
from milp_mech.subsidy.bounds.cutoffs.jumps import BoundaryTerm, boundary_term
from milp_mech.subsidy.data.piecewise import Curve

# The fields of a knot side: the cutoff that starts the band, the atom, the knot, and +1 above it or -1 below.
CUTOFF, SCORE, QUALITY, KNOT, SIDE = range(5)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A curve that forms can pass through, at a cost that does not grow with its knots."""

    curve: Curve
    tie: float

    @cached_property
    def _running(self) -> Floats:
        """Up to each piece: upward bends, downward bends, upward steps, downward steps, and all falls."""
        bends = np.diff(self.curve.slopes)
        rises = np.append(0, np.diff(self.curve.y))
        steps = np.where(np.append(False, np.diff(self.curve.x) == 0), rises, 0)
        changes = np.maximum([bends, -bends, steps, -steps, -rises], 0)
        return np.hstack([np.zeros((5, 1)), np.cumsum(changes, axis=1)])

    @cached_property
    def _without_steps(self) -> "Likelihood":
        rises = np.where(np.diff(self.curve.x) == 0, 0, np.diff(self.curve.y))
        x, first = np.unique(self.curve.x, return_index=True)
        return Likelihood(Curve(x, np.append(0, np.cumsum(rises))[first]), self.tie)

    @property
    def variation(self) -> float:
        return float(np.abs(np.diff(self.curve.y)).sum())

    @property
    def has_steps(self) -> bool:
        return len(self.curve.steps[0]) > 0

    def __call__(self, quality: Form, low: Floats, high: Floats) -> Form:
        """The curve at a quality that lies between `low` and `high`."""
        first, last = self._pieces(low, high)
        start, slope, error = self.curve.on_piece(first, low), self.curve.slopes[first], np.zeros(len(low))
        bent = np.flatnonzero(last > first)
        if len(bent):
            start[bent], slope[bent], error[bent] = self._chords(
                low[bent], high[bent], first[bent], last[bent]
            )
        return quality.mapped(low, start, slope, error)

    def _pieces(self, low: Floats, high: Floats) -> tuple[Indices, Indices]:
        return self.curve.piece(low + self.tie), self.curve.piece(high + self.tie)

    def _fall(self, first: Indices, last: Indices) -> Floats:
        return self._running[4, np.minimum(last + 1, len(self.curve.x))] - self._running[4, first]

    def _chords(self, low: Floats, high: Floats, first: Indices, last: Indices) -> Floats:
        """The start, slope and error of a line over each range.

        A bend of b moves a curve at most b * width / 4 from its chord, and a step at most its height.
        """
        start, end = self.curve.on_piece(first, low), self.curve.on_piece(last, high)
        width = np.maximum(high - low, TINY)
        up, down, step_up, step_down, _ = self._running[:, last] - self._running[:, first]
        above, below = down * width / 4 + step_up, up * width / 4 + step_down
        slope = (end - start - step_up + step_down) / width
        chord = start + (above - below) / 2, slope, (above + below) / 2
        # Over a wide range it is tighter to say only how far the curve can rise and fall.
        movement = end - start + 2 * self._fall(first, last)
        flat = (start + end) / 2, np.zeros(len(low)), movement / 2
        return np.where(above + below > movement, flat, chord)

    def extremes(self, low: Floats, high: Floats) -> Floats:
        """Limits on the curve over each range, from its ends and how far it can fall between them."""
        first, last = self._pieces(low, high)
        ends = np.array([self.curve.on_piece(first, low), self.curve.on_piece(last, high)])
        fall = np.where(last > first, self._fall(first, last), 0)
        least = np.maximum(ends.min(axis=0) - fall, self.curve.y.min())
        return np.array([least, np.minimum(ends.max(axis=0) + fall, self.curve.y.max())])

    def range_of(self, quality: Form) -> tuple[Floats, Floats]:
        """A density that only touches a step does not take it."""
        low, high = quality.range
        if self.has_steps:
            high = np.where(np.abs(quality.slope[SCORE_ROW]) > 4 * self.tie, high - 2 * self.tie, high)
        return low, high

    def below_steps(self, quality: Form, low: Floats, high: Floats) -> Form:
        """The curve as it would go on from `low` without its steps."""
        smooth = self._without_steps
        return smooth(quality, low, high) + (self.curve(low, self.tie) - smooth.curve(low))

    def near_knots(self, low: Floats, high: Floats, wanted: Flags) -> tuple[Indices, Floats]:
        """The wanted ranges that hold one knot or two, and the first of those."""
        first, stop = self._pieces(low, high)
        chosen = np.flatnonzero(wanted & (stop > first) & (stop <= first + 2))
        return chosen, self.curve.x[first[chosen]]

    def on_one_step(self, low: Floats, high: Floats, wanted: Flags) -> tuple[Indices, Floats, Floats]:
        """The wanted ranges that hold exactly one step, with its place and its height."""
        places, heights = self.curve.steps
        first, stop = (np.searchsorted(places, ends + self.tie, "right") for ends in (low, high))
        chosen = np.flatnonzero(wanted & (stop == first + 1))
        return chosen, places[first[chosen]], heights[first[chosen]]

    def allowed_by(self, knot_sides: Floats, cutoff: int, bins: Bins) -> tuple[Floats, Floats]:
        """The least and most quality of each bin in a band, given knot sides as (bin, slot, field)."""
        applies = knot_sides[..., CUTOFF] == cutoff
        applies &= knot_sides[..., SCORE] == bins.score[:, None]
        applies &= knot_sides[..., QUALITY] == bins.quality[:, None]
        knot, side = knot_sides[..., KNOT], knot_sides[..., SIDE]
        low = np.where(applies & (side > 0), knot, -np.inf).max(axis=1)
        return low, np.where(applies & (side < 0), knot - 2 * self.tie, np.inf).min(axis=1)


def step_term(
    quality: Form, step: Floats, height: Floats, box: Indices, bins: Bins, binning: Binning, boxes: int
) -> tuple[Flags, BoundaryTerm] | None:
    """Which of a density's bins that straddle a step can be counted together, and what the step adds there.

    Each bin gives the score at which its final `quality` is on the step. They agree to second order, so the
    first one, widened to hold the others, is a cutoff like any other.
    """
    starts = run_starts(box)
    counts = np.diff(starts, append=len(box))
    first = np.repeat(starts, counts)
    rate = quality.slope[SCORE_ROW] / np.maximum(bins.score_radius, TINY)
    steep = np.abs(quality.slope[SCORE_ROW]) > quality.error.sum(axis=0) + np.abs(quality.slope[QUALITY_ROW])
    agrees = steep & (rate * rate[first] > 0) & (step == step[first])
    sound = np.repeat(np.logical_and.reduceat(agrees, starts), counts)
    if not sound.any():
        return None
    quality.error[QUALITY_ROW] += np.abs(quality.slope[QUALITY_ROW])
    quality.slope[SCORE_ROW:] = 0
    score = (step - quality) * (1 / np.where(sound, rate, 1)) + bins.score
    apart = np.abs(score.slope - score.slope[:, first]) + score.error
    apart[QUALITY_ROW] += np.abs(score.center - score.center[first])
    cutoff = Form(np.zeros(boxes), *np.zeros((2, len(apart), boxes)))
    widest = np.maximum.reduceat(apart, starts, axis=1)
    cutoff.put(box[starts], Form(score.center[starts], score.slope[:, starts], widest))

    # Labels count from below the step. Where quality rises with score, all above the cutoff pass it.
    box, bins, height, rises = box[sound], bins.take(np.flatnonzero(sound)), height[sound], rate[sound] > 0
    jump = Form.constant(np.where(rises, -height, height), len(apart))
    term = boundary_term([jump], box, bins, binning, cutoff, np.array(cutoff.range))
    term.center[0] += np.bincount(box, bins.mass * height * rises, boxes)
    spread = cutoff.spread
    spread[QUALITY_ROW] += TINY
    term.error[0] += term.window_error[0] * spread / spread.sum(axis=0)
    return sound, term
