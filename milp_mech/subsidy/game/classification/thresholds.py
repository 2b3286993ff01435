"""The thresholds that need no mechanism: the paper's LS ("naive") and CS ("strategic") rules.

Utility is piecewise quadratic in the threshold, so the best one is a breakpoint or a vertex. Listing them all
can take rows times knots, so ranges of thresholds are halved, the most promising first. In each range the
pieces without a breakpoint are summed into one quadratic and dropped, and the others give a bound.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.classification.crowd import Crowd
from milp_mech.subsidy.game.classification.game import Game

# A range is solved outright once its breakpoints times its pieces are this few.
_SMALL = 20_000
# Utilities that differ by less than this share of the stakes are on one plateau.
_PLATEAU = 1e-12


def with_threshold(instance: SubsidyInstance, chosen: float | None = None) -> SubsidyInstance:
    """The instance with a number for its threshold: `chosen`, or else the best without a mechanism."""
    if not isinstance(instance.threshold, str):
        return instance
    if instance.threshold != "optimal":
        return replace(
            instance, threshold=best_threshold(instance, instance.threshold) if chosen is None else chosen
        )
    strategic = best_threshold(instance, "strategic")
    utility = sum(group.share * Game(instance, group, strategic).baseline.payoff for group in instance.groups)
    return replace(instance, threshold=strategic if chosen is None else chosen, strategic_utility=utility)


def best_threshold(instance: SubsidyInstance, rule: Literal["naive", "strategic"]) -> float:
    """The threshold with the most utility if nobody acts ("naive"), or if agents act unaided ("strategic").

    On a plateau it is the lowest, though never below the lowest score. A plateau that starts just above an
    atom has no lowest point, and gives its first breakpoint.
    """
    crowds = [Crowd.of(instance, group, acting=rule == "strategic") for group in instance.groups]
    low = min(crowd.score[0].min() for crowd in crowds)
    high = max(crowd.score[1].max() + crowd.margin for crowd in crowds)
    # A step that leaves an atom behind, clear of the game's tie tolerance.
    nudge = 20 * max(*(crowd.tie for crowd in crowds), 1e-300)
    plateau = _PLATEAU * max(crowd.stakes for crowd in crowds)
    whole = _Range(low, high + 2 * nudge, crowds, np.zeros(3), nudge)
    everyone = _Candidates(np.array([low]), whole.utility(np.array([low])), np.zeros(1))
    found = np.hstack([everyone, *_search(whole, plateau)])
    thresholds, _, nudged = found[:, found[1] >= found[1].max() - plateau]
    return float(thresholds[np.lexsort((thresholds, nudged))[0]])


class _Candidates(NamedTuple):
    threshold: Floats
    utility: Floats
    nudged: Floats  # 1 where the threshold only approaches a supremum


@dataclass(frozen=True, eq=False)
class _Range:
    low: float
    high: float
    crowds: list[Crowd]  # the pieces that have a breakpoint here
    calm: Floats  # the utility from all other pieces, at the two ends and the middle
    nudge: float

    def _calm_at(self, thresholds: Floats) -> Floats:
        along = 2 * (thresholds - self.low) / (self.high - self.low) - 1
        first, middle, last = self.calm
        return middle + along * (last - first) / 2 + along**2 * ((first + last) / 2 - middle)

    def utility(self, thresholds: Floats) -> Floats:
        return self._calm_at(thresholds) + sum(crowd.utility(thresholds) for crowd in self.crowds)

    def bound(self) -> float:
        peak = _vertices(np.array([self.low]), np.array([self.high]), self.calm[:, None])
        calm = np.nanmax(np.r_[self.calm, self._calm_at(np.clip(peak, self.low, self.high))])
        return calm + sum(crowd.most(self.low, self.high) for crowd in self.crowds)

    def narrowed(self, low: float, high: float) -> "_Range":
        samples = np.linspace(low, high, 3)
        calm, crowds = self._calm_at(samples), []
        for crowd in self.crowds:
            bends = crowd.bends(low - 2 * self.nudge, high + 2 * self.nudge)
            calm += crowd.take(~bends).utility(samples)
            crowds += [crowd.take(bends)] if bends.any() else []
        return _Range(low, high, crowds, calm, self.nudge)

    def few_breakpoints(self) -> Floats | None:
        """The breakpoints, unless halving the range is quicker than trying them all."""
        pieces, narrow = sum(len(crowd.mass) for crowd in self.crowds), self.high - self.low < 8 * self.nudge
        if pieces**2 > _SMALL and not narrow:
            return None
        found = np.unique(np.concatenate([[], *(c.breakpoints(self.low, self.high) for c in self.crowds)]))
        return found if narrow or len(found) * pieces <= _SMALL else None

    def candidates(self, breakpoints: Floats) -> _Candidates:
        ends = np.unique(np.r_[self.low, breakpoints, self.high])
        inner = np.linspace(ends[:-1], ends[1:], 5)[1:4]
        peaks = _vertices(inner[0], inner[2], self.utility(inner.ravel()).reshape(3, -1))
        peaks = peaks[(peaks > ends[:-1] - self.nudge) & (peaks < ends[1:] + self.nudge)]
        beside = np.r_[breakpoints + self.nudge, np.maximum(breakpoints - self.nudge, self.low)]
        thresholds = np.r_[breakpoints, peaks, beside]
        nudged = np.arange(len(thresholds)) >= len(thresholds) - len(beside)
        return _Candidates(thresholds, self.utility(thresholds), nudged.astype(float))


def _vertices(low: Floats, high: Floats, values: Floats) -> Floats:
    """Where each parabola through `values` (at low, the middle and high) peaks; NaN if it does not."""
    bend = values[0] + values[2] - 2 * values[1]
    curved = bend < -1e-15 * np.abs(values).max(axis=0)
    shift = np.divide(values[0] - values[2], 4 * bend, out=np.full(len(bend), np.nan), where=curved)
    return (low + high) / 2 + shift * (high - low)


def _search(whole: _Range, plateau: float) -> Iterator[_Candidates]:
    """Candidates from every range that may hold the best threshold."""
    best, order = -np.inf, count()
    queue = [(-np.inf, next(order), whole)]
    while queue and -queue[0][0] >= best - plateau:
        part = heapq.heappop(queue)[2]
        breakpoints = part.few_breakpoints()
        if breakpoints is None:
            middle = (part.low + part.high) / 2
            for half in part.narrowed(part.low, middle), part.narrowed(middle, part.high):
                heapq.heappush(queue, (-half.bound(), next(order), half))
        else:
            found = part.candidates(breakpoints)
            best = max(best, found.utility.max(initial=-np.inf))
            yield found
