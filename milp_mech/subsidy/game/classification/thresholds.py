"""What agents who get no offer are worth to the decision maker, as its threshold moves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification.game import Game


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
