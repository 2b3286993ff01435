"""The likelihood curve, applied to affine forms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.data.piecewise import Curve


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A curve that forms can pass through, at a cost that does not grow with its knots."""

    curve: Curve
    tie: float

    @cached_property
    def _running(self) -> Floats:
        """Up to each piece: upward bends, downward bends, upward steps, downward steps, and all movement."""
        bends = np.diff(self.curve.slopes)
        rises = np.append(0, np.diff(self.curve.y))
        steps = np.where(np.append(False, np.diff(self.curve.x) == 0), rises, 0)
        changes = np.maximum([bends, -bends, steps, -steps, -rises], 0)
        return np.hstack([np.zeros((5, 1)), np.cumsum(changes, axis=1)])

    @property
    def variation(self) -> float:
        return float(np.abs(np.diff(self.curve.y)).sum())

    @property
    def has_steps(self) -> bool:
        return len(self.curve.steps[0]) > 0

    @cached_property
    def _smooth(self) -> Likelihood:
        rises = np.where(np.diff(self.curve.x) == 0, 0, np.diff(self.curve.y))
        x, first = np.unique(self.curve.x, return_index=True)
        return Likelihood(Curve(x, np.append(0, np.cumsum(rises))[first]), self.tie)

    def below_steps(self, quality: Form, low: Floats, high: Floats) -> Form:
        """The curve as it would go on from `low` without its steps."""
        return self._smooth(quality, low, high) + (self.curve(low, self.tie) - self._smooth.curve(low))

    def extremes(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Limits on the curve over each range, from its ends and how far it can fall between them."""
        first, last = self.curve.piece(low + self.tie), self.curve.piece(high + self.tie)
        ends = np.array([self.curve.on_piece(first, low), self.curve.on_piece(last, high)])
        fall = (self._running[4, np.minimum(last + 1, len(self.curve.x))] - self._running[4, first]) * (
            last > first
        )
        return np.maximum(ends.min(axis=0) - fall, self.curve.y.min()), np.minimum(
            ends.max(axis=0) + fall, self.curve.y.max()
        )

    def slope_at(self, quality: Floats) -> Floats:
        return np.abs(self.curve.slopes[self.curve.piece(quality)])

    def range_of(self, quality: Form) -> tuple[Floats, Floats]:
        """A density that only touches a step does not take it."""
        low, high = quality.range
        return low, np.where(
            np.abs(quality.slope[-2]) > 4 * self.tie, high - 2 * self.tie, high
        ) if self.has_steps else high

    def __call__(self, quality: Form, low: Floats, high: Floats) -> Form:
        """The curve at a quality that lies between `low` and `high`."""
        first, last = self.curve.piece(low + self.tie), self.curve.piece(high + self.tie)
        start, slope = self.curve.on_piece(first, low), self.curve.slopes[first]
        error = np.zeros(len(low))
        bent = np.flatnonzero(last > first)
        if len(bent):
            start[bent], slope[bent], error[bent] = self._chords(
                low[bent], high[bent], first[bent], last[bent]
            )
        return quality.mapped(low, start, slope, error)

    def _chords(
        self, low: Floats, high: Floats, first: Indices, last: Indices
    ) -> tuple[Floats, Floats, Floats]:
        """A bend of b moves a curve at most b * width / 4 from its chord, and a step at most its height."""
        start, end, width = (
            self.curve.on_piece(first, low),
            self.curve.on_piece(last, high),
            np.maximum(high - low, 1e-300),
        )
        up, down, step_up, step_down, _ = self._running[:, last] - self._running[:, first]
        above, below = down * width / 4 + step_up, up * width / 4 + step_down
        slope = (end - start - step_up + step_down) / width
        # Over a wide range it is tighter to say only how far the curve can rise and fall.
        fall = self._running[4, np.minimum(last + 1, len(self.curve.x))] - self._running[4, first]
        movement = end - start + 2 * fall
        wide = above + below > movement
        return (
            np.where(wide, (start + end) / 2, start + (above - below) / 2),
            np.where(wide, 0, slope),
            np.where(wide, movement, above + below) / 2,
        )
