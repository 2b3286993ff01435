"""The closed forms of the cutoffs: the distances below the threshold at which best responses change.

The game evaluates them on arrays of offers, and the bound on affine forms over boxes of offers. In a mix,
action i has the deeper discount, and j makes up the distance while the subsidy stays at the floor or the cap.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Quantity: TypeAlias = Any  # a number, an array or an affine form


@dataclass(eq=False)
class CutoffFormulas(ABC):
    """The first three fields are for one unit of each action. A `level` is "floor" or "cap"."""

    cost: Sequence[float]
    score: Sequence[float]
    discount: Sequence[Quantity]
    best_return: float  # score for each unit of money, unaided
    power: int
    budget: float  # the spending that costs the whole reward
    most_units: float = math.inf  # that an agent can pay for

    @abstractmethod
    def amount(self, level: str) -> Quantity:
        """The floor or the cap."""

    @abstractmethod
    def alone(self, i: int, level: str) -> Quantity:
        """The units at which one action alone is paid that amount."""

    def ratio(self, top: Quantity, bottom: Quantity, most: float = math.inf, least: float = 0.0) -> Quantity:
        """A quotient. Forms use that in their regime it is at most `most`, and `bottom` at least `least`."""
        return top / bottom

    def affordable(self, units: Quantity) -> Quantity:
        """Units that some agent pays for. Forms use that they are at most `most_units`."""
        return units

    def share(self, i: int, j: int) -> Quantity:
        return self.ratio(self.discount[j], self.discount[i], 1.0)

    def net(self, i: int) -> Quantity:
        return self.cost[i] - self.discount[i]

    def excess(self, i: int) -> Quantity:
        """How much more a unit costs after its discount than the same score does unaided."""
        return self.net(i) - self.score[i] / self.best_return

    def pure(self, i: int, level: str) -> Quantity:
        """Where one action, bought exactly, is paid the floor or the cap."""
        return self.alone(i, level) * self.score[i]

    def spent(self, i: int) -> Quantity:
        """Where one action, bought exactly, costs the whole reward."""
        return self.ratio(self.budget * self.score[i], self.net(i), least=1 / self.most_units)

    def even(self, i: int, level: str) -> Quantity:
        """Where overshooting with one action costs as much as going unaided."""
        return self.net(i) * self.alone(i, level) * self.best_return

    def mix_spent(self, i: int, j: int, level: str) -> Quantity:
        """Where the mix costs the whole reward. `saved` is its discount, over that on one unit of i."""
        saved, share = self.affordable(self.alone(i, level)), self.share(i, j)
        if self.power == 2:
            outlay = (self.budget**2 + self.amount(level)) ** 0.5
            top = saved**2 * (2 * self.cost[i] - self.discount[i])
            saved = self.ratio(top, outlay + self.budget, self.most_units)
        left = self.budget - self.net(i) * saved
        if isinstance(share, float):  # j has no discount in any of the offers
            with_j = left * (1 / self.cost[j])
        else:
            with_j = self.affordable(left * self.ratio(1.0, self.cost[j] - share * self.cost[i]))
        return saved * self.score[i] + with_j * (self.score[j] - share * self.score[i])

    def mix_paid(self, i: int, j: int, level: str, part: Quantity, via_j: Quantity = None) -> Quantity:
        """Where the mix with this `part` of j is paid the floor or the cap.

        It costs as much as going unaided if the excesses cancel in those parts. `via_j` is j's discount over
        the mix's, if the caller has a better form of that than follows from i's.
        """
        known, scale = j, via_j
        if via_j is None:
            known, scale = i, self.ratio(1.0, 1 + part * (self.share(i, j) - 1))

        def mixed(each: Sequence[Quantity]) -> Quantity:
            return each[i] + part * (each[j] - each[i])

        if self.power == 2:
            top = 2 * self.cost[known] - self.discount[known]
            scale = (scale * self.ratio(top, 2 * mixed(self.cost) - mixed(self.discount))) ** 0.5
        return self.alone(known, level) * scale * mixed(self.score)
