"""The thresholds that need no mechanism: the paper's LS ("naive") and CS ("strategic") rules.

Utility is piecewise quadratic in the threshold, so the best one is a breakpoint or a vertex. Listing them all
can take rows times knots, so ranges of thresholds are halved, the most promising first. In each range the
pieces without a breakpoint are summed into one quadratic and dropped, and the others give a bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.tolerances import LAST_DIGIT, ROUNDING, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.best_first import BestFirst, Incumbent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification.game import Game

# A range is solved outright once its breakpoints times its pieces are this few.
_SMALL = 20_000


@dataclass(frozen=True, eq=False)
class UnaidedPieces:
    """Some pieces of one group. `score` and `quality` have one column a piece.

    Utility counts from the payoff of a true negative, so that its rounding follows the stakes.
    """

    score: Floats
    quality: Floats
    mass: Floats  # of the whole population
    label: Floats  # before anyone acts
    game: Game
    margin: float
    rise: float  # the quality that an unaided agent gains with each unit of score

    @classmethod
    def of(cls, instance: SubsidyInstance, group: Group, *, acting: bool) -> "UnaidedPieces":
        population = group.population
        game = Game(instance, group, max(population.score_range, key=abs))
        market, label = game.market, game.labels(population.quality)
        margin = market.margin if acting else 0.0
        rise = market.quality[market.cheapest] / market.score[market.cheapest] if margin else 0.0
        # In order of the quality at the threshold, look-ups in the likelihood are quicker.
        order = np.argsort(population.quality[:, 0] - rise * population.score[:, 0]) if rise else slice(None)
        ends = population.score[order].T.copy(), population.quality[order].T.copy()
        return cls(*ends, group.share * population.mass[order], label[order], game, margin, rise)

    @property
    def stakes(self) -> float:
        rates, labels = self.game.rates, np.array([0.0, 1.0])
        return float(np.abs([rates.if_accepted(labels), rates.if_rejected(labels)]).max())

    def take(self, kept: Flags) -> "UnaidedPieces":
        score, quality = self.score.compress(kept, axis=1), self.quality.compress(kept, axis=1)
        return replace(self, score=score, quality=quality, mass=self.mass[kept], label=self.label[kept])

    def utility(self, thresholds: Floats) -> Floats:
        rates, column = self.game.rates, thresholds[:, None]
        reached = self.score[1] + self.margin + self.game.score_tie >= column
        values = np.where(reached, rates.if_accepted(self.label), rates.if_rejected(self.label))
        changed = (self.score[0] < self.score[1]) & (self.score[0] + self.margin < column)
        if self.rise:
            changed |= self.score[0] < column
        row, piece = np.nonzero(reached & changed)
        values[row, piece] = self._mean_payoff(piece, thresholds[row])
        return (values * self.mass).sum(axis=1)

    def _mean_payoff(self, piece: Indices, threshold: Floats) -> Floats:
        """Over pieces whose far agents stay rejected, whose nearer ones act, and whose others need not."""
        score, quality = self.score[:, piece], self.quality[:, piece]
        rates, width = self.game.rates, score[1] - score[0]
        if not width.any():
            after = quality[0] + self.rise * (threshold - score[0])
            return rates.if_accepted(self.game.likelihood(after, self.game.quality_tie))
        with np.errstate(all="ignore"):
            far = np.where(width > 0, np.clip((threshold - self.margin - score[0]) / width, 0, 1), 0.0)
            near = np.where(width > 0, np.clip((threshold - score[0]) / width, 0, 1), 1.0)

        def label(start: Floats | int, end: Floats | int, rise: float = 0.0) -> Floats:
            ends = [
                quality[0] + along * (quality[1] - quality[0]) + rise * (threshold - score[0] - along * width)
                for along in (start, end)
            ]
            return self.game.labels(np.column_stack(ends))

        return (
            far * rates.if_rejected(label(0, far))
            + (near - far) * rates.if_accepted(label(far, near, self.rise))
            + (1 - near) * rates.if_accepted(label(near, 1))
        )

    def most(self, low: float, high: float) -> float:
        """A bound on the utility at every threshold in the range."""
        rates, curve, tie = self.game.rates, self.game.likelihood, self.game.quality_tie
        if not self.rise and (self.quality[0] == self.quality[1]).all():
            least = greatest = self.label
        else:
            moves = self.rise * np.clip([low - self.score[1], high - self.score[0]], 0, self.margin)
            moves[:, self.score[0] + self.margin < high] *= [[0], [1]]  # some may stay as they are
            bottom = self.quality.min(axis=0) + moves.min(axis=0) - tie
            top = self.quality.max(axis=0) + moves.max(axis=0) + tie
            falls = Curve(curve.x, np.cumsum(np.maximum(-np.diff(curve.y, prepend=curve.y[0]), 0)))
            dip = falls(top) - falls(bottom) if falls.y[-1] else 0.0
            least, greatest = curve(bottom) - dip, curve(top) + dip
        accepted = np.maximum(rates.if_accepted(least), rates.if_accepted(greatest))
        rejected = np.maximum(rates.if_rejected(least), rates.if_rejected(greatest))
        accepted[self.score[1] + self.margin + self.game.score_tie < low] = -np.inf
        rejected[self.score[0] + self.margin >= high] = -np.inf
        return float(self.mass @ np.maximum(accepted, rejected))

    def bends(self, low: float, high: float) -> Flags:
        """Which pieces have a breakpoint in the range."""
        edges = self._edges()
        found = np.logical_or.reduce((edges >= low) & (edges <= high))
        for piece, _, _, first, last in self._passes(low, high):
            found[piece[last > first]] = True
        return found

    def breakpoints(self, low: float, high: float) -> Floats:
        """The thresholds in the range at which a piece's utility changes its formula."""
        found = [self._edges().ravel()]
        for _, thresholds, qualities, first, last in self._passes(low, high):
            path, knot = spans(first, last)
            (start, end), (bottom, top) = thresholds[:, path], qualities[:, path]
            found.append(start + (self.game.likelihood.x[knot] - bottom) / (top - bottom) * (end - start))
        every = np.concatenate(found)
        return every[(every >= low) & (every <= high)]

    def _edges(self) -> Floats:
        return np.vstack([self.score, self.score + self.margin]) if self.rise else self.score + self.margin

    def _passes(self, low: float, high: float) -> Iterator[tuple[Indices, Floats, Floats, Indices, Indices]]:
        """For each kind of path: the pieces, its ends, and the range of knots that it passes in the range."""
        for thresholds, qualities in self._paths():
            start, end = thresholds
            piece = np.flatnonzero((start < end) & (start <= high) & (end >= low))
            thresholds, qualities = thresholds[:, piece], qualities[:, piece]
            along = (np.clip([[low], [high]], *thresholds) - thresholds[0]) / (thresholds[1] - thresholds[0])
            knots = self.game.likelihood.piece(qualities[0] + along * (qualities[1] - qualities[0]))
            yield piece, thresholds, qualities, knots.min(axis=0), knots.max(axis=0)

    def _paths(self) -> Iterator[tuple[Floats, Floats]]:
        """The qualities that move with the threshold, as segments in the plane of threshold and quality."""
        spread, move = (self.score[0] < self.score[1]).any(), np.array([[0.0], [self.margin]])
        if spread:
            yield self.score + self.margin, self.quality
        if spread and self.rise:
            yield self.score + self.margin, self.quality + self.rise * self.margin
            yield self.score, self.quality
            yield self.score[1] + move, self.quality[1] + self.rise * move
        if self.rise:
            yield self.score[0] + move, self.quality[0] + self.rise * move


def with_threshold(instance: SubsidyInstance, chosen: float | None = None) -> SubsidyInstance:
    """The instance with a number for its threshold: `chosen`, or else the best without a mechanism."""
    if not isinstance(instance.threshold, str):
        return instance
    if instance.threshold != "optimal":
        threshold = best_threshold(instance, instance.threshold) if chosen is None else chosen
        return replace(instance, threshold=threshold)
    strategic = best_threshold(instance, "strategic")
    utility = sum(group.share * Game(instance, group, strategic).baseline.payoff for group in instance.groups)
    return replace(instance, threshold=strategic if chosen is None else chosen, strategic_utility=utility)


def best_threshold(instance: SubsidyInstance, rule: Literal["naive", "strategic"]) -> float:
    """The threshold with the most utility if nobody acts ("naive"), or if agents act unaided ("strategic").

    On a plateau it is the lowest, though never below the lowest score. A plateau that starts just above an
    atom has no lowest point, and gives its first breakpoint.
    """
    groups = [UnaidedPieces.of(instance, group, acting=rule == "strategic") for group in instance.groups]
    low = min(pieces.score[0].min() for pieces in groups)
    high = max(pieces.score[1].max() + pieces.margin for pieces in groups)
    # A step that leaves an atom behind, clear of the game's tie tolerance.
    nudge = 20 * max(*(pieces.game.score_tie for pieces in groups), TINY)
    # Utilities that differ by less than this are on one plateau.
    plateau = ROUNDING * max(pieces.stakes for pieces in groups)
    whole = _ThresholdRange(low, high + 2 * nudge, groups, np.zeros(3), nudge)
    everyone = _Thresholds(np.array([low]), whole.utility(np.array([low])), np.zeros(1))
    found = np.hstack([everyone, *_search(whole, plateau)])
    thresholds, _, nudged = found[:, found[1] >= found[1].max() - plateau]
    return float(thresholds[np.lexsort((thresholds, nudged))[0]])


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
        return smooth + sum(pieces.most(self.low, self.high) for pieces in self.groups)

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
        count = sum(len(pieces.mass) for pieces in self.groups)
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
