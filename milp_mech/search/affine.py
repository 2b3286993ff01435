"""Affine arithmetic: the one mechanism that turns a formula into an enclosure over many boxes at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from milp_mech.core.tolerances import LAST_DIGITS, ROUNDING, TINY
from milp_mech.core.types import Flags, Floats, Indices

Affine: TypeAlias = Any  # a Form, or a plain number where nothing varies


class Form:
    """For each item, a function of e in [-1, 1]^rows that is within `error.sum(0)` of `center + slope @ e`.

    The error is kept by row, to show which coordinate is worth splitting. It shrinks with the square of a
    box.
    """

    __slots__ = ("center", "error", "slope")
    __array_ufunc__ = None  # so that `array * form` comes here

    def __init__(self, center: Floats, slope: Floats, error: Floats) -> None:
        self.center, self.slope, self.error = center, slope, error

    @classmethod
    def constant(cls, values: Floats, rows: int) -> Form:
        zeros = np.zeros((rows, len(values)))
        return cls(values, zeros, zeros)

    @classmethod
    def coordinate(cls, center: Floats, radius: Floats, row: int, rows: int) -> Form:
        slope = np.zeros((rows, len(center)))
        slope[row] = radius
        return cls(center, slope, np.zeros_like(slope))

    @classmethod
    def joined(cls, forms: Sequence[Form]) -> Form:
        """The items of one after those of another."""
        parts = zip(*((form.center, form.slope, form.error) for form in forms), strict=True)
        return cls(*(np.concatenate(part, axis=-1) for part in parts))

    @property
    def spread(self) -> Floats:
        return np.abs(self.slope) + self.error

    @property
    def range(self) -> tuple[Floats, Floats]:
        radius = self.spread.sum(axis=0) * (1 + LAST_DIGITS)
        return self.center - radius, self.center + radius

    def take(self, items: Indices) -> Form:
        return Form(self.center[items], self.slope.take(items, axis=1), self.error.take(items, axis=1))

    def put(self, items: Indices, other: Form) -> None:
        self.center[items] = other.center
        self.slope[:, items] = other.slope
        self.error[:, items] = other.error

    def where(self, keep: Flags, other: Form) -> Form:
        center = np.where(keep, self.center, other.center)
        return Form(center, np.where(keep, self.slope, other.slope), np.where(keep, self.error, other.error))

    def __add__(self, other: Form | Floats | float) -> Form:
        if isinstance(other, Form):
            return Form(self.center + other.center, self.slope + other.slope, self.error + other.error)
        return Form(self.center + other, self.slope, self.error)

    def __sub__(self, other: Form | Floats | float) -> Form:
        if isinstance(other, Form):
            return Form(self.center - other.center, self.slope - other.slope, self.error + other.error)
        return Form(self.center - other, self.slope, self.error)

    def __rsub__(self, other: Floats | float) -> Form:
        return Form(other - self.center, -self.slope, self.error)

    def __mul__(self, other: Form | Floats | float) -> Affine:
        """A product with the number 0 is the number 0, which spares all later work on it."""
        if isinstance(other, float | int) and other in (0, 1):
            return self if other else 0.0
        if not isinstance(other, Form):
            return Form(self.center * other, self.slope * other, self.error * np.abs(other))
        mine, theirs = self.spread, other.spread
        my_radius, their_radius = mine.sum(axis=0), theirs.sum(axis=0)
        # The two factors share the quadratic error. The vaguer takes more, since narrowing it helps more.
        my_vagueness = np.sqrt(np.sqrt(my_radius / (np.abs(self.center) + my_radius + TINY)))
        their_vagueness = np.sqrt(np.sqrt(their_radius / (np.abs(other.center) + their_radius + TINY)))
        part = my_vagueness / (my_vagueness + their_vagueness + TINY)
        error = np.abs(self.center) * other.error + np.abs(other.center) * self.error
        error += mine * (their_radius * part) + theirs * (my_radius * (1 - part))
        return Form(self.center * other.center, self.center * other.slope + other.center * self.slope, error)

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, power: float) -> Form:
        """The powers that costs need: 1, 2, and 1/2 of a quantity that is not negative."""
        if power == 1:
            return self
        low, high = self.range
        if power == 2:
            sag = (high - low) ** 2 / 8
            return self.mapped(self.center, self.center**2 + sag, 2 * self.center, sag)
        low = np.sqrt(np.maximum(low, 0))
        high = np.sqrt(np.maximum(high, low**2 + ROUNDING**2))
        bulge = (high - low) ** 2 / (8 * (low + high))
        return self.mapped(low**2, low + bulge, 1 / (low + high), bulge)

    def mapped(self, at: Floats, value: Floats, slope: Floats, error: Floats) -> Form:
        """Apply a function that is within `error` of the line through (`at`, `value`) with this slope."""
        spread = self.spread
        spread[-1] += TINY
        by_row = self.error * np.abs(slope) + spread * (error / spread.sum(axis=0))
        return Form(value + slope * (self.center - at), self.slope * slope, by_row)

    def within(self, low: Floats | float, high: Floats | float, *, thin: bool = False) -> Form:
        """Use a range that is known from elsewhere, for the items where it says more than the slopes do.

        For a `thin` quantity, use it also where the slopes carry the form far outside that range.
        """
        least, most = self.range
        start = np.clip(least, low, high)
        half = (np.clip(most, low, high) - start) / 2
        loose = (self.error.sum(axis=0) > half) & (half > 0)
        if thin:
            loose |= most - least > high - low
        return self.mapped(start, start + half, 0 * half, half).where(loose, self) if loose.any() else self


def ratio(top: Affine, bottom: Affine, most: float = np.inf, least_bottom: float = 0.0) -> Affine:
    """A quotient of quantities that are not negative, and that is at most `most`."""
    if not isinstance(bottom, Form):
        return top * (1 / max(bottom, ROUNDING))
    low, high = bottom.range
    low = np.maximum(low, max(least_bottom, ROUNDING))
    high = np.maximum(high, low)
    sag = (low**-0.5 - high**-0.5) ** 2 / 2
    quotient = top * bottom.mapped(low, 1 / low - sag, -1 / (low * high), sag * (1 + LAST_DIGITS))
    if not isinstance(quotient, Form):
        return quotient
    least, largest = top.range if isinstance(top, Form) else (top, top)
    return quotient.within(np.maximum(least, 0) / high, np.minimum(np.maximum(largest, 0) / low, most))


def take(value: Affine, items: Indices) -> Affine:
    return value.take(items) if isinstance(value, Form) else value
