"""How far the estimates may be off: a box of factors, each the same for everybody."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from milp_mech.core.types import Floats

# One for each action's unit cost, then one for the reward, and one for what improvements add to quality.
Factors = tuple[float, ...]
REWARD, QUALITY = -2, -1
COSTS = slice(REWARD)
# Every answer says what its offer does if costs are off by these shares.
COST_ERRORS = (0.01, 0.05, 0.1)


class ByEstimate(TypedDict):
    """Factors, or the shares by which they may be off, as JSON."""

    costs: dict[str, float]
    reward: float
    quality: float


def by_estimate(values: Sequence[float], actions: Sequence[str]) -> ByEstimate:
    costs = dict(zip(actions, map(float, values[COSTS]), strict=True))
    return ByEstimate(costs=costs, reward=float(values[REWARD]), quality=float(values[QUALITY]))


@dataclass(frozen=True)
class Uncertainty:
    shares: tuple[float, ...]  # each factor is within its share of 1. All are below 1

    @property
    def low(self) -> Floats:
        return 1 - np.array(self.shares)

    @property
    def high(self) -> Floats:
        return 1 + np.array(self.shares)

    @property
    def easiest(self) -> Factors:
        """Those under which people go furthest: the lowest costs, and the highest reward."""
        return (*self.low[COSTS].tolist(), float(self.high[REWARD]), 1.0)

    def scaled(self, by: float) -> "Uncertainty":
        return Uncertainty(tuple(share * by for share in self.shares))
