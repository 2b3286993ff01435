"""The thresholds that need no mechanism: the paper's LS ("naive") and CS ("strategic") rules.

Utility is piecewise quadratic in the threshold, so the best one is a breakpoint or a vertex. Listing them all
can take rows times knots, so ranges of thresholds are halved, the most promising first. In each range the
pieces without a breakpoint are summed into one quadratic and dropped, and the others give a bound.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.tolerances import LAST_DIGIT, ROUNDING, TIE, TINY
from milp_mech.core.types import Floats
from milp_mech.search.best_first import BestFirst, Incumbent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.thresholds import UnaidedPieces
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.thresholds import unaided_pieces
from milp_mech.subsidy.game.play import unaided

# A range is solved outright once its breakpoints times its pieces are this few.
_SMALL = 20_000


def with_threshold(instance: SubsidyInstance, chosen: float | None = None) -> SubsidyInstance:
    """The instance with a number for its threshold: `chosen`, or else the best without a mechanism."""
    if not isinstance(instance.threshold, str):
        return instance
    if instance.threshold != "optimal":
        threshold = best_threshold(instance, instance.threshold) if chosen is None else chosen
        return replace(instance, threshold=threshold)
    strategic = best_threshold(instance, "strategic")
    utility = unaided(replace(instance, threshold=strategic)).accounts.utility
    return replace(instance, threshold=strategic if chosen is None else chosen, strategic_utility=utility)


def best_threshold(instance: SubsidyInstance, rule: Literal["naive", "strategic"]) -> float:
    """The threshold with the most utility if nobody acts ("naive"), or if agents act unaided ("strategic").

    On a plateau it is the lowest, though never below the lowest score. A plateau that starts just above an
    atom has no lowest point, and gives its first breakpoint.
    """
    groups = [_pieces(instance, group, acting=rule == "strategic") for group in instance.groups]
    low = min(group.population.score_range[0] for group in instance.groups)
    high = max(pieces.stop.max() for pieces in groups)
    # A step that leaves an atom behind, clear of the game's tie tolerance.
    nudge = 20 * max(*(_widest_tie(pieces) for pieces in groups), TINY)
    # Utilities that differ by less than this are on one plateau.
    plateau = ROUNDING * max(_stakes(instance, group) for group in instance.groups)
    whole = _ThresholdRange(low, high + 2 * nudge, groups, np.zeros(3), nudge)
    everyone = _Thresholds(np.array([low]), whole.utility(np.array([low])), np.zeros(1))
    found = np.hstack([everyone, *_search(whole, plateau)])
    thresholds, _, nudged = found[:, found[1] >= found[1].max() - plateau]
    return float(thresholds[np.lexsort((thresholds, nudged))[0]])


def _pieces(instance: SubsidyInstance, group: Group, *, acting: bool) -> UnaidedPieces:
    farthest = max(group.population.score_range, key=abs)
    if instance.by_person:
        return unaided_pieces(PeopleGame(instance, group, farthest), acting=acting)
    return UnaidedPieces.of(Game(instance, group, farthest), acting=acting)


def _widest_tie(pieces: UnaidedPieces) -> float:
    """A person's ties grow with their own distance, which may be far beyond the mean margin."""
    game = pieces.game
    if not game.instance.by_person:
        return game.score_tie
    return max(game.score_tie, TIE * (pieces.stop.max() - game.group.population.score_range[0]))


def _stakes(instance: SubsidyInstance, group: Group) -> float:
    """How far a payoff can be from that of a true negative, on average."""
    if group.people is None:
        return max(abs(pay - instance.payoffs.true_negative) for pay in instance.payoffs.by_decision.values())
    payoffs = group.people.payoffs
    return float((np.abs(payoffs - payoffs[2]).max(axis=0) * group.people.mass).sum())


class _Thresholds(NamedTuple):
    threshold: Floats
    utility: Floats
    nudged: Floats  # 1 where the threshold only approaches a supremum


@dataclass(frozen=True, eq=False)
class _ThresholdRange:
    low: float
    high: float
    groups: list[UnaidedPieces]  # the pieces that have a breakpoint here
    smooth: Floats  # the utility from all other pieces, at the two ends and the middle
    nudge: float

    def _smooth_at(self, thresholds: Floats) -> Floats:
        along = 2 * (thresholds - self.low) / (self.high - self.low) - 1
        first, middle, last = self.smooth
        return middle + along * (last - first) / 2 + along**2 * ((first + last) / 2 - middle)

    def utility(self, thresholds: Floats) -> Floats:
        return self._smooth_at(thresholds) + sum(pieces.utility(thresholds) for pieces in self.groups)

    @cached_property
    def bound(self) -> float:
        peak = _vertices(np.array([self.low]), np.array([self.high]), self.smooth[:, None])
        smooth = np.nanmax(np.r_[self.smooth, self._smooth_at(np.clip(peak, self.low, self.high))])
        return smooth + np.max(sum(pieces.most(self.low, self.high) for pieces in self.groups))

    def narrowed(self, low: float, high: float) -> "_ThresholdRange":
        samples = np.linspace(low, high, 3)
        smooth, groups = self._smooth_at(samples), []
        for pieces in self.groups:
            bends = pieces.bends(low - 2 * self.nudge, high + 2 * self.nudge)
            smooth += pieces.take(~bends).utility(samples)
            groups += [pieces.take(bends)] if bends.any() else []
        return _ThresholdRange(low, high, groups, smooth, self.nudge)

    def few_breakpoints(self) -> Floats | None:
        """The breakpoints, unless halving the range is quicker than trying them all."""
        count = sum(len(pieces) for pieces in self.groups)
        narrow = self.high - self.low < 8 * self.nudge
        if count**2 > _SMALL and not narrow:
            return None
        found = np.unique(np.concatenate([[], *(p.breakpoints(self.low, self.high) for p in self.groups)]))
        return found if narrow or len(found) * count <= _SMALL else None

    def candidates(self, breakpoints: Floats) -> _Thresholds:
        ends = np.unique(np.r_[self.low, breakpoints, self.high])
        inner = np.linspace(ends[:-1], ends[1:], 5)[1:4]
        peaks = _vertices(inner[0], inner[2], self.utility(inner.ravel()).reshape(3, -1))
        peaks = peaks[(peaks > ends[:-1] - self.nudge) & (peaks < ends[1:] + self.nudge)]
        beside = np.r_[breakpoints + self.nudge, np.maximum(breakpoints - self.nudge, self.low)]
        thresholds = np.r_[breakpoints, peaks, beside]
        nudged = np.arange(len(thresholds)) >= len(thresholds) - len(beside)
        return _Thresholds(thresholds, self.utility(thresholds), nudged.astype(float))


def _vertices(low: Floats, high: Floats, values: Floats) -> Floats:
    """Where each parabola through `values` (at low, the middle and high) peaks; NaN if it does not."""
    bend = values[0] + values[2] - 2 * values[1]
    curved = bend < -LAST_DIGIT * np.abs(values).max(axis=0)
    shift = np.divide(values[0] - values[2], 4 * bend, out=np.full(len(bend), np.nan), where=curved)
    return (low + high) / 2 + shift * (high - low)


def _search(whole: _ThresholdRange, plateau: float) -> list[_Thresholds]:
    """Candidates from every range that may hold the best threshold, or another on its plateau."""
    best: Incumbent[_Thresholds] = Incumbent(gap_at=lambda value: -plateau)
    found = []

    def expand(part: _ThresholdRange) -> list[_ThresholdRange]:
        breakpoints = part.few_breakpoints()
        if breakpoints is None:
            middle = (part.low + part.high) / 2
            return [part.narrowed(part.low, middle), part.narrowed(middle, part.high)]
        found.append(part.candidates(breakpoints))
        best.offer(found[-1], found[-1].utility.max(initial=-np.inf))
        return []

    search = BestFirst(expand, best)
    search.add(expand(whole))
    search.run()
    return found
