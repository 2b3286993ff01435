"""What the search over factors needs of a game: bounds on one group's figures in a box of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from milp_mech.core.tolerances import CLEAR_OF_TIES, TINY
from milp_mech.core.types import Floats
from milp_mech.search import simplex
from milp_mech.subsidy.data.uncertainty import Uncertainty

LOW, HIGH = 0, 1


@dataclass(frozen=True, eq=False)
class FactorBox:
    """The factors between two corners that meet `cut @ (factors, 1) >= 0` for each cut."""

    low: Floats
    high: Floats
    cuts: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, uncertainty: Uncertainty) -> "FactorBox":
        return cls(uncertainty.low, uncertainty.high)

    @cached_property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @cached_property
    def half(self) -> Floats:
        return (self.high - self.low) / 2

    def halves(self, factor: int) -> list["FactorBox"]:
        low, high = self.low.copy(), self.high.copy()
        low[factor] = high[factor] = self.middle[factor]
        return [half._without_idle_cuts() for half in (replace(self, high=high), replace(self, low=low))]

    def _without_idle_cuts(self) -> "FactorBox":
        least = (cut[:-1] @ self.middle + cut[-1] - np.abs(cut[:-1]) @ self.half for cut in self.cuts)
        return replace(self, cuts=tuple(cut for cut, low in zip(self.cuts, least, strict=True) if low < 0))

    def sides(self, plane: Floats) -> list["FactorBox"]:
        """Where the plane's condition holds, and where it is clear of holding."""
        beyond = -plane
        beyond[-1] -= CLEAR_OF_TIES * np.abs(plane[:-1]).sum()
        return [self._cut(side) for side in (plane, beyond)]

    def _cut(self, cut: Floats) -> "FactorBox":
        """A cut across one factor also moves an end of the box."""
        low, high, moving = self.low.copy(), self.high.copy(), np.flatnonzero(cut[:-1])
        for factor in moving if len(moving) == 1 else ():
            (low if cut[factor] > 0 else high)[factor] = np.clip(
                -cut[-1] / cut[factor], low[factor], high[factor]
            )
        return FactorBox(low, high, (*self.cuts, cut))

    def farthest(self, direction: Floats) -> Floats | None:
        """Its last point in a direction. None if the cuts leave it empty."""
        cuts = np.reshape(self.cuts, (-1, len(self.low) + 1))
        rows, slack = cuts[:, :-1] * self.half, cuts[:, :-1] @ self.middle + cuts[:, -1]
        size = np.maximum(np.abs(rows).sum(axis=1), TINY)
        found = simplex.maximise(direction[None], (rows / size[:, None])[None], (slack / size)[None])
        point = np.clip(self.middle + found.point[0] * self.half, self.low, self.high)
        return point if found.bound[0] > -np.inf else None

    def span(self, forms: Floats) -> tuple[Floats, Floats]:
        """The range of linear functions, each a row of slopes and a constant.

        A cut narrows those that are nearly multiples of it, which is what it was made for.
        """
        slopes = forms[:, :-1] * self.half
        middle, radius = forms[:, :-1] @ self.middle + forms[:, -1], np.abs(slopes).sum(axis=1)
        low, high = middle - radius, middle + radius
        for cut in self.cuts:
            across = cut[:-1] * self.half
            multiple = slopes @ across / max(float(across @ across), TINY)
            rest = np.abs(slopes - multiple[:, None] * across).sum(axis=1)
            on_cut = middle - multiple * (cut[:-1] @ self.middle + cut[-1])
            low = np.where(multiple > 0, np.maximum(low, on_cut - rest), low)
            high = np.where(multiple < 0, np.minimum(high, on_cut + rest), high)
        return low, high


class Enclosure(Protocol):
    """One group under one offer, throughout a box."""

    @property
    def bounds(self) -> Mapping[str, Floats]:
        """For each figure that was asked for: by LOW and HIGH, and by the two ends of the factor on quality.

        Between those ends, the figure lies between the two lines that join them. The names are those of
        `Figures`, and also "surplus", "true_positives", "positives", and "envy" of a rival offer.
        """

    @property
    def blame(self) -> Floats:
        """About how much of the distance between the bounds is due to each factor, in the figures' scales."""

    @property
    def plane(self) -> Floats | None:
        """One on which most of the doubt turns, if there is one. Halving would never part its sides."""

    @property
    def size(self) -> int:
        """The work that it took, in options that were looked at."""

    def within(self, box: FactorBox) -> Self:
        """For a box inside this one."""
