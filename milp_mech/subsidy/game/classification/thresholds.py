"""What agents who get no offer are worth to the decision maker, as its threshold moves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import HUGE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification.game import Game

# A range is bounded in this many parts, so that the stages of one agent seldom count together.
_PARTS = 32


class Stages(NamedTuple):
    """Ranges of the distance to the threshold, in which an agent is accepted and its quality is linear.

    The first three have a row for each end of the agent's piece, or one row for both.
    """

    start: Floats  # -HUGE where the agent is accepted as it is
    stop: Floats
    gain: Floats  # in quality, at the start
    rise: Floats  # of the gain, with each unit of distance
    closed: Flags  # whether the start, and the stop, belong to the stage
    piece: Indices

    @classmethod
    def steady(cls, count: int, margin: float = 0.0, rise: float = 0.0) -> "Stages":
        """Of agents who all cross the same margin with one action."""
        stages = [(-HUGE, 0, 0, 0), (0, margin, 0, rise)] if rise else [(-HUGE, margin, 0, 0)]
        start, stop, gain, rises = np.repeat(np.transpose(stages), count, axis=1)
        closed = np.tile([[False], [True]], len(start))
        return cls(start[None], stop[None], gain[None], rises, closed, np.arange(len(start)) % count)


@dataclass(frozen=True, eq=False)
class UnaidedPieces:
    """Some pieces of one group, each in one stage. Arrays with two rows have one for each end of the piece.

    Utility counts from rejecting everybody, so that its rounding follows the stakes.
    """

    start: Floats  # the thresholds between which the stage lasts
    stop: Floats
    closed: Flags
    before: Floats  # quality
    after: Floats  # at the start
    rise: Floats
    payoffs: Floats  # by mass: of accepting a negative, and what a positive adds if accepted and if rejected
    label: Floats  # before anyone acts
    game: Game

    @classmethod
    def of(cls, game: Game, *, acting: bool) -> "UnaidedPieces":
        """In the paper's game."""
        population, market = game.group.population, game.market
        margin = market.margin if acting else 0.0
        rise = market.quality[market.cheapest] / market.score[market.cheapest] if margin else 0.0
        payoffs = np.outer(list(game.instance.payoffs.by_decision.values()), population.mass)
        stages = Stages.steady(len(population.mass), margin, rise)
        return cls.staged(game, population.score.T, population.quality.T, payoffs, stages)

    @classmethod
    def staged(
        cls, game: Game, score: Floats, quality: Floats, payoffs: Floats, stages: Stages
    ) -> "UnaidedPieces":
        """`payoffs` are each piece's four, times its mass."""
        true_positive, false_positive, true_negative, false_negative = game.group.share * payoffs
        rates = [
            false_positive - true_negative,
            true_positive - false_positive,
            false_negative - true_negative,
        ]
        piece, label = stages.piece, game.labels(quality.T)
        start, stop, before = score[:, piece] + stages.start, score[:, piece] + stages.stop, quality[:, piece]
        arrays = start, stop, stages.closed, before, before + stages.gain, stages.rise
        pieces = cls(*arrays, np.array(rates)[:, piece], label[piece], game)
        # In order of the quality at the threshold, look-ups in the likelihood are quicker.
        return pieces.take(np.argsort(pieces.after[0] - pieces.rise * start[0], kind="stable"))

    def __len__(self) -> int:
        return len(self.rise)

    def take(self, kept: Flags | Indices) -> "UnaidedPieces":
        chosen = np.flatnonzero(kept) if kept.dtype == bool else kept
        names = "start", "stop", "closed", "before", "after", "rise", "payoffs", "label"
        return replace(self, **{name: getattr(self, name).take(chosen, axis=-1) for name in names})

    @cached_property
    def _are_atoms(self) -> bool:
        return self.game.group.population.is_finite

    @cached_property
    def _grace(self) -> Floats:
        """By how much a tie moves the start and the stop."""
        return np.where(self.closed, [[-1], [1]], [[1], [-1]]) * self.game.score_tie

    @cached_property
    def _acts(self) -> Flags:
        return (self.rise != 0) | (self.after[0] != self.before[0]) | (self.after[1] != self.before[1])

    @cached_property
    def _window(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Some of a piece is in its stage between the outer two, and all of it between the inner two."""
        (early, late), start, stop = self._grace, self.start, self.stop
        opens, shuts = np.minimum(*start) + early, np.maximum(*stop) + late
        return opens, np.maximum(*start) + early, np.minimum(*stop) + late, shuts

    def _worth(self, piece: Indices | slice, before: Floats, after: Floats) -> Floats:
        """Of accepting agents, for their labels before and after they act."""
        base, if_accepted, if_rejected = self.payoffs[:, piece]
        return base + if_accepted * after - if_rejected * before

    def utility(self, thresholds: Floats) -> Floats:
        (opens, full, emptying, shuts), column = self._window, thresholds[:, None]
        reached = (column > opens) & (column <= shuts)
        plain = reached & ~self._acts & (column > full) & (column <= emptying)
        values = np.where(plain, self._worth(slice(None), self.label, self.label), 0.0)
        row, piece = np.nonzero(reached & ~plain)
        values[row, piece] = self._mean_worth(piece, thresholds[row])
        return values.sum(axis=1)

    def _mean_worth(self, piece: Indices, threshold: Floats) -> Floats:
        """Over pieces of which some part is in its stage."""
        game, rise = self.game, self.rise[piece]
        if self._are_atoms:
            quality = self.after[0, piece] + rise * (threshold - self.start[0, piece])
            return self._worth(piece, self.label[piece], game.likelihood(quality, game.quality_tie))
        start, stop = self.start[:, piece], self.stop[:, piece]
        first, last = np.zeros(len(piece)), np.ones(len(piece))
        for side, sign in ((start, -1), (stop, 1)):
            width = side[1] - side[0]
            with np.errstate(all="ignore"):
                place = np.clip((threshold - side[0]) / width, 0, 1)
            first = np.where(sign * width > 0, np.maximum(first, place), first)
            last = np.where(sign * width < 0, np.minimum(last, place), last)

        def label(ends: Floats) -> Floats:
            return game.labels(ends[0, :, None] + (ends[1] - ends[0])[:, None] * np.c_[first, last])

        after = self.after[:, piece] + rise * (threshold - start)
        return np.maximum(last - first, 0) * self._worth(piece, label(self.before[:, piece]), label(after))

    def most(self, low: float, high: float) -> Floats:
        """A bound on the utility at every threshold in each of some equal parts of the range."""
        before = after = self.label, self.label
        if not self._are_atoms:
            before = after = self._labels_between(np.minimum(*self.before), np.maximum(*self.before))
        if self._acts.any():
            longest = np.maximum(*(self.stop - self.start))
            near, far = low - np.maximum(*self.start), high - np.minimum(*self.start)
            moves = self.rise * np.clip([near, far], 0, longest)
            bottom, top = np.minimum(*self.after), np.maximum(*self.after)
            after = self._labels_between(bottom + np.minimum(*moves), top + np.maximum(*moves))
        _, if_accepted, if_rejected = self.payoffs
        worst_before = np.where(if_rejected > 0, *before)
        worth = self._worth(slice(None), worst_before, np.where(if_accepted < 0, *after))
        # A gain counts in every part where it may be made, and a loss only where it must.
        opens, full, emptying, shuts = self._window
        ends = np.where(worth > 0, [opens, shuts], [full, emptying])
        places = np.clip((ends - low) * (_PARTS / (high - low)), -1, _PARTS + 1)
        first, stop = np.floor(places).clip(0, _PARTS), np.floor(places + 1).clip(0, _PARTS)
        first, stop = np.where(worth > 0, [first[0], stop[1]], [stop[0], first[1]]).astype(np.intp)
        changes = [np.bincount(part, worth, _PARTS + 1) for part in (first, np.maximum(first, stop))]
        return np.cumsum(changes[0] - changes[1])[:-1]

    def _labels_between(self, bottom: Floats, top: Floats) -> tuple[Floats, Floats]:
        """Bounds on the likelihood over each range of qualities."""
        curve, tie = self.game.likelihood, self.game.quality_tie
        falls = Curve(curve.x, np.cumsum(np.maximum(-np.diff(curve.y, prepend=curve.y[0]), 0)))
        dip = falls(top + tie) - falls(bottom - tie) if falls.y[-1] else 0.0
        return curve(bottom - tie) - dip, curve(top + tie) + dip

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
        ends = slice(1 if self._are_atoms else 2)
        return np.vstack([self.start[ends], self.stop[ends]])

    def _passes(self, low: float, high: float) -> Iterator[tuple[Indices, Floats, Floats, Indices, Indices]]:
        """For each kind of path: the pieces, its ends, and the range of knots that it passes in the range."""
        for thresholds, qualities in self._paths():
            start, end = np.minimum(*thresholds), np.maximum(*thresholds)
            piece = np.flatnonzero((start < end) & (start <= high) & (end >= low) & np.not_equal(*qualities))
            thresholds, qualities = thresholds[:, piece], qualities[:, piece]
            along = np.clip(([[low], [high]] - thresholds[0]) / (thresholds[1] - thresholds[0]), 0, 1)
            knots = self.game.likelihood.piece(qualities[0] + along * (qualities[1] - qualities[0]))
            yield piece, thresholds, qualities, np.minimum(*knots), np.maximum(*knots)

    def _paths(self) -> Iterator[tuple[Floats, Floats]]:
        """The qualities that move with the threshold, as segments in the plane of threshold and quality."""
        acts = self._acts.any()
        at_stop = self.after + self.rise * (self.stop - self.start) if acts else self.after
        if not self._are_atoms:
            yield from ((self.start, self.before), (self.stop, self.before))
        if not self._are_atoms and acts:
            yield from ((self.start, self.after), (self.stop, at_stop))
        for end in range(acts * (1 if self._are_atoms else 2)):
            yield np.array([self.start[end], self.stop[end]]), np.array([self.after[end], at_stop[end]])
