"""The cheapest purchase for each pair of gains in score and quality, under the cost sqrt(a' C a).

With a given set of actions in use, the cheapest purchase that gains d in score is d u + t v, where t is the
gain in quality beyond d r. Its squared cost is k d^2 + m t^2. The frontier is the least of these `Sector`s.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices

# Sets of actions that are best over a smaller angle of prices change the cost by about its square.
_FINEST_ANGLE = 1e-7


class Sector(NamedTuple):
    mix: Floats  # u
    swap: Floats  # v
    rise: float  # r
    level: float  # k
    bend: float  # m
    low: float  # the range of t / d in which no action is negative
    high: float


class Purchase(NamedTuple):
    value: Floats  # -inf where no purchase gives a gain in the range
    gain: Floats  # in quality
    sector: Indices


@dataclass(frozen=True, eq=False)
class Frontier:
    """The first sector holds the unaided purchase. Under `power` 2 the cost is a' C a / 2."""

    matrix: Floats
    power: int
    sectors: tuple[Sector, ...]

    @classmethod
    def of(cls, matrix: Floats, power: int, score: Floats, quality: Floats) -> "Frontier":
        found = (_sector(matrix, score, quality, used) for used in _supports(matrix, score, quality))
        return cls(matrix, power, tuple(filter(None, found)))

    @classmethod
    def of_mix(cls, matrix: Floats, power: int, mix: Floats, quality: Floats) -> "Frontier":
        """Only multiples of one mix, which gains 1 in score."""
        rise, level = float(quality @ mix), float(mix @ matrix @ mix)
        return cls(matrix, power, (Sector(mix, 0 * mix, rise, level, 1.0, 0.0, 0.0),))

    @property
    def unaided(self) -> Sector:
        return self.sectors[0]

    @cached_property
    def rises(self) -> Floats:
        """The least and the most gain in quality that can come with a gain of 1 in score."""
        return np.array(
            [min(s.rise + s.low for s in self.sectors), max(s.rise + s.high for s in self.sectors)]
        )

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
        for number, own in enumerate(self.sectors):
            plain = distance * own.rise
            low = np.maximum(least - plain, distance * own.low)
            high = np.minimum(most - plain, distance * own.high)
            extra = np.clip(self._wanted(own, distance, slope), low, high)
            found = slope * (plain + extra) - self.cost_of(own.level * distance**2 + own.bend * extra**2)
            better = (low <= high) & (found > value)
            value[better], gain[better], chosen[better] = found[better], (plain + extra)[better], number
        return Purchase(value, gain, chosen)

    def _wanted(self, own: Sector, distance: Floats, slope: Floats) -> Floats:
        if self.power == 2:
            return slope / own.bend
        return (
            slope
            * distance
            * math.sqrt(own.level)
            / own.bend
            / np.sqrt(np.maximum(1 - slope**2 / own.bend, 1e-100))
        )

    def units(self, distance: Floats, gain: Floats, sector: Indices) -> Floats:
        mix, swap, rise = (np.array(column)[sector] for column in list(zip(*self.sectors, strict=True))[:3])
        units = distance[:, None] * mix + (gain - distance * rise)[:, None] * swap
        money = units * np.sqrt(np.diag(self.matrix))
        return np.where(money > 1e-13 * money.max(axis=1, keepdims=True), units, 0.0)


def cheapest_mix(matrix: Floats, worth: Floats) -> Floats:
    """The a >= 0 that minimises a' C a / 2 - worth.a. No purchase is worth as much for less."""
    size = np.sqrt(np.diag(matrix))
    if np.count_nonzero(matrix) == len(matrix):
        return np.maximum(worth, 0) / size**2
    from scipy.optimize import nnls

    root, scale = np.linalg.cholesky(matrix / np.outer(size, size)), np.abs(worth / size).max() or 1.0
    return scale * nnls(root.T, np.linalg.solve(root, worth / size / scale))[0] / size


def _supports(matrix: Floats, score: Floats, quality: Floats) -> list[tuple[int, ...]]:
    """The sets of actions in use as the prices of score and quality go round. Each holds on one arc."""
    size = np.sqrt(np.diag(matrix))
    axes = [effect / (np.linalg.norm(effect / size) or 1.0) for effect in (score, quality)]

    def used(angle: float) -> tuple[int, ...]:
        money = size * cheapest_mix(matrix, math.cos(angle) * axes[0] + math.sin(angle) * axes[1])
        return tuple(np.flatnonzero(money > 1e-12).tolist())

    found = {angle: used(angle) for angle in np.linspace(0, 2 * math.pi, 9).tolist()}
    arcs = [(angle, following) for angle, following in zip(found, list(found)[1:], strict=False)]
    while arcs:
        start, end = arcs.pop()
        if found[start] != found[end] and end - start > _FINEST_ANGLE:
            middle = (start + end) / 2
            found[middle] = used(middle)
            arcs += [(start, middle), (middle, end)]
    # Single actions are the frontier's ends, which finite prices may never reach.
    return list(dict.fromkeys([*found.values(), *((j,) for j in range(len(score)))]))


def _sector(matrix: Floats, score: Floats, quality: Floats, used: tuple[int, ...]) -> Sector | None:
    own = list(used)
    if not score[own].any():
        return None

    def least(effect: Floats) -> Floats:
        units = np.zeros(len(score))
        units[own] = np.linalg.solve(matrix[np.ix_(own, own)], effect[own])
        return units / (effect @ units)

    mix = least(score)
    rise, level = float(quality @ mix), float(mix @ matrix @ mix)
    beyond = quality - rise * score
    if (np.abs(beyond) <= 1e-9 * np.abs(quality))[own].all():
        return Sector(mix, 0 * mix, rise, level, 1.0, 0.0, 0.0) if (mix >= 0).all() else None
    swap = least(beyond)
    swap -= (score @ swap) * mix
    money = np.abs(swap) * np.sqrt(np.diag(matrix))
    swap[money < 1e-14 * money.max()] = 0.0
    low = float(np.max(-mix[swap > 0] / swap[swap > 0], initial=-np.inf))
    high = float(np.min(-mix[swap < 0] / swap[swap < 0], initial=np.inf))
    feasible = low <= high and (mix[swap == 0] >= 0).all()
    return Sector(mix, swap, rise, level, float(swap @ matrix @ swap), low, high) if feasible else None
