"""The cheapest purchase for each pair of gains in score and quality, under the cost sqrt(a' C a).

With a given set of actions in use, the cheapest purchase that gains d in score is d u + t v, where t is the
gain in quality beyond d r. Its squared cost is k d^2 + m t^2. The frontier is the least of these `Sector`s.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import FINEST_ANGLE, LAST_DIGITS, ROUNDING, SUM_ROUNDING, TIE, TINY_ROOT
from milp_mech.core.types import Flags, Floats, Indices


class Sector(NamedTuple):
    mix: Floats  # u
    swap: Floats  # v
    rise: float  # r
    level: float  # k
    bend: float = 1.0  # m
    low: float = 0.0  # the range of t / d in which no action is negative
    high: float = 0.0


class Purchase(NamedTuple):
    value: Floats  # -inf where no purchase gives a gain in the range
    gain: Floats  # in quality
    sector: Indices


@dataclass(frozen=True, eq=False)
class CostFrontier:
    """The first sector holds the unaided purchase. Under `power` 2 the cost is a' C a / 2."""

    matrix: Floats
    power: int
    sectors: tuple[Sector, ...]

    @classmethod
    def of(cls, matrix: Floats, power: int, score: Floats, quality: Floats) -> "CostFrontier":
        found = (_sector(matrix, score, quality, list(used)) for used in _supports(matrix, score, quality))
        return cls(matrix, power, tuple(filter(None, found)))

    def only_cheapest(self, allowed: Flags, score: Floats, quality: Floats) -> "CostFrontier":
        """Only multiples of one mix: the cheapest way to raise the score with the allowed actions."""
        mix = np.zeros(len(allowed))
        mix[allowed] = _cheapest_mix(self.matrix[np.ix_(allowed, allowed)], score[allowed])
        return CostFrontier(self.matrix, self.power, (_ray(self.matrix, mix / (score @ mix), quality),))

    @property
    def unaided(self) -> Sector:
        return self.sectors[0]

    @cached_property
    def rises(self) -> Floats:
        """The least and the most gain in quality that can come with a gain of 1 in score."""
        least = min(s.rise + s.low for s in self.sectors)
        return np.array([least, max(s.rise + s.high for s in self.sectors)])

    @cached_property
    def dearest(self) -> float:
        """The largest squared cost on the frontier of a gain of 1 in score."""
        return max(s.level + s.bend * max(s.low**2, s.high**2) for s in self.sectors)

    def cost_of(self, squared: Floats) -> Floats:
        return np.sqrt(squared) if self.power == 1 else squared / 2

    def cost(self, units: Floats) -> Floats:
        return self.cost_of(np.maximum(((units @ self.matrix) * units).sum(axis=-1), 0))

    def best(self, distance: Floats, slope: Floats, least: Floats, most: Floats) -> Purchase:
        """Maximise `slope` times the gain in quality, less the cost, over gains from `least` to `most`."""
        value, gain = np.full(len(distance), -np.inf), np.zeros(len(distance))
        chosen = np.zeros(len(distance), np.intp)
        for number, sector in enumerate(self.sectors):
            plain = distance * sector.rise
            low = np.maximum(least - plain, distance * sector.low)
            high = np.minimum(most - plain, distance * sector.high)
            extra = np.clip(self._stationary(sector, distance, slope), low, high)
            cost = self.cost_of(sector.level * distance**2 + sector.bend * extra**2)
            found = slope * (plain + extra) - cost
            better = (low <= high) & (found > value)
            value[better], gain[better], chosen[better] = found[better], (plain + extra)[better], number
        return Purchase(value, gain, chosen)

    def _stationary(self, sector: Sector, distance: Floats, slope: Floats) -> Floats:
        """The t at which the marginal cost is `slope`."""
        if self.power == 2:
            return slope / sector.bend
        root = np.sqrt(np.maximum(1 - slope**2 / sector.bend, TINY_ROOT))
        return slope * distance * math.sqrt(sector.level) / sector.bend / root

    def units(self, distance: Floats, gain: Floats, sector: Indices) -> Floats:
        mix, swap, rise, *_ = (np.array(column)[sector] for column in zip(*self.sectors, strict=True))
        units = distance[:, None] * mix + (gain - distance * rise)[:, None] * swap
        money = units * np.sqrt(np.diag(self.matrix))
        return np.where(money > SUM_ROUNDING * money.max(axis=1, keepdims=True), units, 0.0)


def _cheapest_mix(matrix: Floats, worth: Floats) -> Floats:
    """The a >= 0 that minimises a' C a / 2 - worth.a. No purchase is worth as much for less."""
    size = np.sqrt(np.diag(matrix))
    if np.count_nonzero(matrix) == len(matrix):
        return np.maximum(worth, 0) / size**2
    from scipy.optimize import nnls

    root = np.linalg.cholesky(matrix / np.outer(size, size))
    scale = np.abs(worth / size).max() or 1.0
    return scale * nnls(root.T, np.linalg.solve(root, worth / size / scale))[0] / size


def _supports(matrix: Floats, score: Floats, quality: Floats) -> list[tuple[int, ...]]:
    """The sets of actions in use as the prices of score and quality go round. Each holds on one arc."""
    size = np.sqrt(np.diag(matrix))
    axes = [effect / (np.linalg.norm(effect / size) or 1.0) for effect in (score, quality)]

    def used(angle: float) -> tuple[int, ...]:
        money = size * _cheapest_mix(matrix, math.cos(angle) * axes[0] + math.sin(angle) * axes[1])
        return tuple(np.flatnonzero(money > ROUNDING).tolist())

    found = {angle: used(angle) for angle in np.linspace(0, 2 * math.pi, 9).tolist()}
    arcs = list(pairwise(found))
    while arcs:
        start, end = arcs.pop()
        if found[start] != found[end] and end - start > FINEST_ANGLE:
            middle = (start + end) / 2
            found[middle] = used(middle)
            arcs += [(start, middle), (middle, end)]
    # Single actions are the frontier's ends, which finite prices may never reach.
    return list(dict.fromkeys([*found.values(), *((j,) for j in range(len(score)))]))


def _ray(matrix: Floats, mix: Floats, quality: Floats) -> Sector:
    """The multiples of a mix that gains 1 in score."""
    return Sector(mix, 0 * mix, float(quality @ mix), float(mix @ matrix @ mix))


def _sector(matrix: Floats, score: Floats, quality: Floats, used: list[int]) -> Sector | None:
    if not score[used].any():
        return None

    def least(effect: Floats) -> Floats:
        units = np.zeros(len(score))
        units[used] = np.linalg.solve(matrix[np.ix_(used, used)], effect[used])
        return units / (effect @ units)

    mix = least(score)
    ray = _ray(matrix, mix, quality)
    beyond = quality - ray.rise * score
    if (np.abs(beyond) <= TIE * np.abs(quality))[used].all():
        return ray if (mix >= 0).all() else None
    swap = least(beyond)
    swap -= (score @ swap) * mix
    money = np.abs(swap) * np.sqrt(np.diag(matrix))
    swap[money < LAST_DIGITS * money.max()] = 0.0
    low = float(np.max(-mix[swap > 0] / swap[swap > 0], initial=-np.inf))
    high = float(np.min(-mix[swap < 0] / swap[swap < 0], initial=np.inf))
    feasible = low <= high and (mix[swap == 0] >= 0).all()
    return (
        Sector(mix, swap, ray.rise, ray.level, float(swap @ matrix @ swap), low, high) if feasible else None
    )
