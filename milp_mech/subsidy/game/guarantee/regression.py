"""Bounds on a group's figures in a box of factors, in regression.

The agent takes the best purchase that the offer pays for, or else acts as it would unaided. The factor on
quality changes neither, so the responses are enclosed over the costs alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search import simplex
from milp_mech.search.affine import Form
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.uncertainty import COSTS, QUALITY
from milp_mech.subsidy.game.guarantee.enclosure import HIGH, LOW, Enclosure, FactorBox
from milp_mech.subsidy.game.guarantee.measures import ENVY
from milp_mech.subsidy.game.guarantee.regression_bases import (
    MISSED,
    Bases,
    Candidates,
    Effects,
    Problem,
    as_rows,
)
from milp_mech.subsidy.game.limits import takers
from milp_mech.subsidy.game.play import Play, scales
from milp_mech.subsidy.game.regression import RegressionGame

# The work of enclosing the responses to one offer, and of each candidate in it.
_BOX_WORK, _CANDIDATE_WORK = 30_000, 200


def enclosing(play: Play) -> tuple[Callable[[int, tuple[str, ...], float], Enclosure], bool]:
    instance, sizes = play.instance, scales(play.instance, play.baseline)
    assert instance.uncertainty is not None
    whole, games = FactorBox.of(instance.uncertainty), [RegressionGame(instance, g) for g in instance.groups]
    own = [Responses.to(offer, game, whole) for game, offer in zip(games, play.mechanism, strict=True)]

    def of_group(g: int, names: tuple[str, ...], _share: float) -> Enclosure:
        size = np.array([sizes.of("payoff" if name in ("surplus", ENVY) else name) for name in names])
        rival = (
            Responses.to(play.mechanism[takers(instance)[0][0]], games[g], whole) if ENVY in names else None
        )
        return RegressionEnclosure(names, size, whole, own[g], rival)

    return of_group, True


class Cases(NamedTuple):
    """What may happen somewhere in a box: a response to the offer, and to no offer at the same costs."""

    aided: Effects
    unaided: Effects
    takes: Flags  # otherwise the two are the same
    conditions: Floats  # by case, the rows that hold where it happens

    def take(self, items: Indices) -> "Cases":
        return Cases(
            self.aided.take(items), self.unaided.take(items), self.takes[items], self.conditions[items]
        )

    def _most(self, slopes: Floats) -> Floats:
        """By direction and case. -inf for a case whose conditions cannot hold together."""
        rows = np.tile(self.conditions, (len(slopes), 1, 1))
        most = simplex.maximise(np.concatenate(list(slopes)), rows[..., :-1], rows[..., -1]).bound
        return most.reshape(len(slopes), -1)

    def possible(self) -> "Cases":
        is_possible = self._most(np.ones((1, *self.aided.paid.slope.T.shape)))[0] > -np.inf
        return self.take(np.flatnonzero(is_possible)) if is_possible.any() else self

    def range(self, form: Form) -> Floats:
        """Of a figure of each case, where that case happens."""
        radius = np.abs(form.slope).sum(axis=0)
        most = self._most(np.array([-form.slope.T, form.slope.T]))
        most = np.where(most > -np.inf, np.minimum(most, radius), radius) + form.error.sum(axis=0)
        return form.center + np.array([[-1], [1]]) * most


@dataclass(frozen=True, eq=False)
class Responses:
    """One group's to one offer, in a box. Every search over the same play halves alike, so boxes are kept."""

    paid: Problem
    unpaid: Problem
    box: FactorBox
    bases: tuple[Bases, Bases]  # of the two problems, that a box around this one left
    _inside: dict[bytes, "Responses"] = field(default_factory=dict)

    @classmethod
    def to(cls, offer: Offer, game: RegressionGame, whole: FactorBox) -> "Responses":
        pays = offer.ceiling > 0 and (offer.rates(game.instance) * (game.limits > 0)).any()
        paid, unpaid = Problem(game, offer if pays else Offer(), whole), Problem(game, Offer(), whole)
        return cls(paid, unpaid, whole, (paid.bases, unpaid.bases))

    @property
    def is_point(self) -> bool:
        return not self.box.half[COSTS].any()

    def within(self, box: FactorBox) -> "Responses":
        key = np.concatenate([box.low[COSTS], box.high[COSTS], *box.cuts]).tobytes()
        if key not in self._inside:
            paid, unpaid = self.bases if self.is_point else (each.bases for each in self._candidates)
            self._inside[key] = Responses(self.paid, self.unpaid, box, (paid, unpaid))
        return self._inside[key]

    @cached_property
    def _candidates(self) -> tuple[Candidates, Candidates]:
        unpaid = self.unpaid.candidates(self.bases[1], self.box)
        if not len(unpaid.is_sure):  # the cuts leave nothing of the box, so any bounds will do
            unpaid = self.unpaid.candidates(self.unpaid.bases, FactorBox(self.box.low, self.box.high))
        return self.paid.candidates(self.bases[0], self.box) if self.paid.rates.any() else unpaid, unpaid

    @cached_property
    def cases(self) -> Cases:
        return self._played() if self.is_point else self._enclosed()

    def _played(self) -> Cases:
        game, rows = self.paid.game, len(self.paid.rates)
        instance = game.instance.at((*self.box.low[COSTS].tolist(), 1.0, 1.0))
        game = RegressionGame(instance, instance.groups[game.instance.groups.index(game.group)])
        aided, unaided = (
            Effects._make(Form.constant(np.array([getattr(each, name)]), rows) for name in Effects._fields)
            for each in (game.respond(self.paid.offer), game.unaided)
        )
        return Cases(aided, unaided, aided.paid.center > 0, np.zeros((1, 0, rows + 1)))

    def _enclosed(self) -> Cases:
        paid, unpaid = self._candidates
        # Under squared costs, a cap can make several local optima.
        may_lead = ~np.any(_Contest.of(paid.effects, paid.effects).wins[paid.is_sure], axis=0)
        contest = _Contest.of(paid.effects, unpaid.effects)
        is_given_up = np.any(contest.wins[paid.is_sure], axis=0)
        if self.paid.surely_reaches_floor(self.box):
            is_given_up |= np.all(contest.wins[may_lead], axis=0)
        # A purchase that saves nothing is no better than the best unaided one.
        taken, instead = np.nonzero((may_lead & self.paid.saves(paid.bases))[:, None] & ~contest.loses)
        declined = np.flatnonzero(~is_given_up | (len(taken) == 0))
        unaided = np.r_[instead, declined]
        rows = np.concatenate([paid.conditions[taken], contest.conditions[taken, instead, None]], axis=1)
        rows = np.concatenate([rows, np.zeros((len(declined), *rows.shape[1:]))])
        return Cases(
            aided=paid.effects.take(taken).joined(unpaid.effects.take(declined)),
            unaided=unpaid.effects.take(unaided),
            takes=np.arange(len(unaided)) < len(taken),
            conditions=np.concatenate([rows, unpaid.conditions[unaided]], axis=1),
        ).possible()

    @property
    def plane(self) -> Floats | None:
        if self.is_point:
            return None
        paid, unpaid = self._candidates
        return paid.plane if unpaid.plane is None and self.cases.takes.any() else unpaid.plane


def _pairs(mine: Effects, theirs: Effects) -> tuple[Indices, Indices]:
    i, j = np.indices((len(mine.score.center), len(theirs.score.center)))
    return i.ravel(), j.ravel()


class _Contest(NamedTuple):
    """By one of my purchases and one of theirs: whether the agent surely prefers mine, or surely theirs."""

    wins: Flags
    loses: Flags
    conditions: Floats  # the row that holds where mine is as good

    @classmethod
    def of(cls, mine: Effects, theirs: Effects) -> "_Contest":
        i, j = _pairs(mine, theirs)
        lead, quality = (
            mine.payoff.take(i) - theirs.payoff.take(j),
            mine.quality.take(i) - theirs.quality.take(j),
        )
        (low, high), (least, most) = lead.range, quality.range
        scores = mine.score.take(i).range, theirs.score.take(j).range
        tied, clear = (
            TIE / 2 * np.maximum(scores[0][0], scores[1][0]),
            2 * TIE * np.maximum(scores[0][1], scores[1][1]),
        )
        more = MISSED * (np.abs(mine.quality.center[i]) + np.abs(theirs.quality.center[j]))
        wins = (low > clear) | ((low >= -tied) & (least > more))
        loses = (high < -clear) | ((high <= tied) & (most < -more))
        shape = len(mine.score.center), len(theirs.score.center)
        return cls(
            wins.reshape(shape),
            loses.reshape(shape),
            as_rows(lead + clear).reshape(*shape, len(lead.slope) + 1),
        )


class _Figure(NamedTuple):
    bounds: Floats  # by LOW and HIGH, end of the factor on quality, and case
    spread: Floats  # by cost and case
    bend: float = 0.0  # the part of the width that is due to the factor on quality

    @classmethod
    def level(cls, ends: Floats, form: Form) -> "_Figure":
        """One that the factor on quality does not move."""
        return cls(ends[:, None].repeat(2, axis=1), form.spread)


@dataclass(frozen=True, eq=False)
class RegressionEnclosure:
    names: tuple[str, ...]
    sizes: Floats  # of each figure
    box: FactorBox
    own: Responses
    rival: Responses | None  # to the offer that the group might envy

    @property
    def _offers(self) -> Iterator[Responses]:
        return (each for each in (self.own, self.rival) if each is not None)

    @property
    def size(self) -> int:
        return sum(_BOX_WORK + _CANDIDATE_WORK * len(each.bases[0].level) for each in self._offers)

    @property
    def plane(self) -> Floats | None:
        return self.own.plane

    def within(self, box: FactorBox) -> "RegressionEnclosure":
        rival = None if self.rival is None else self.rival.within(box)
        return RegressionEnclosure(self.names, self.sizes, box, self.own.within(box), rival)

    @cached_property
    def bounds(self) -> dict[str, Floats]:
        return {
            name: np.array([figure.bounds[LOW].min(axis=1), figure.bounds[HIGH].max(axis=1)])
            for name, figure in self._figures.items()
        }

    @cached_property
    def blame(self) -> Floats:
        blame = np.zeros(len(self.box.half))
        doubt = sum(np.abs(each.cases.conditions[..., :-1]).sum(axis=(0, 1)) for each in self._offers)
        for (name, figure), size in zip(self._figures.items(), self.sizes, strict=True):
            width = np.diff(self.bounds[name], axis=0).max()
            blame[COSTS] += (figure.spread.max(axis=1) + width / 2 * doubt / (np.sum(doubt) + TINY)) / size
            blame[QUALITY] += figure.bend / size
        return blame

    @cached_property
    def _figures(self) -> dict[str, _Figure]:
        return {name: getattr(self, f"_{name}")() for name in self.names}

    @property
    def _ends(self) -> Floats:
        return np.array([self.box.low[QUALITY], self.box.high[QUALITY]])

    def _subsidy(self) -> _Figure:
        return _paid(self.own)

    def _take_up(self) -> _Figure:
        bounds, spread, _ = _paid(self.own)
        return _Figure(np.where(bounds > 0, 1.0, 0.0), 0 * spread)

    def _welfare(self) -> _Figure:
        welfare = self.own.cases.aided.payoff + self.own.paid.game.mean_score
        return _Figure.level(self.own.cases.range(welfare), welfare)

    def _quality_gain(self) -> _Figure:
        quality = self.own.cases.aided.quality
        return _Figure(self.own.cases.range(quality)[:, None] * self._ends[:, None], quality.spread)

    def _surplus(self) -> _Figure:
        """It is a parabola in the factor on quality, which leaves its chord on one side."""
        (aided, unaided, takes, *_), game = self.own.cases, self.own.paid.game

        def loss(effects: Effects, factor: float) -> Form:
            return (effects.score - effects.quality * factor + game.bias) ** 2 * game.instance.error_cost

        ends = {end: loss(unaided, end) - loss(aided, end) - aided.paid for end in set(self._ends.tolist())}
        bounds, bend = (
            np.stack([self.own.cases.range(ends[end]) for end in self._ends], axis=1),
            np.zeros((2, len(takes))),
        )
        if half := self.box.half[QUALITY]:
            least, most = (aided.quality**2 - unaided.quality**2).range
            bend = game.instance.error_cost * half**2 * np.array([np.minimum(least, 0), np.maximum(most, 0)])
        spread = ends[self._ends[0]].spread
        return _Figure((bounds + bend[:, None]) * takes, spread * takes, float(np.abs(bend * takes).max()))

    def _envy(self) -> _Figure:
        """Nobody envies a purchase that its own offer would pay for alike."""
        assert self.rival is not None
        own, mine, theirs = self.own.paid, self.own.cases.aided, self.rival.cases.aided
        least, most = _paid(self.rival).bounds[:, 0]
        is_alike = (
            (own.rates == self.rival.paid.rates).all()
            & (least >= own.offer.floor)
            & (most <= own.offer.ceiling)
        )
        i, j = _pairs(mine, theirs)
        tempts = (self.rival.cases.takes & ~is_alike)[j]
        gain = (theirs.payoff.take(j) - mine.payoff.take(i)) * (1.0 * tempts)
        return _Figure.level(np.maximum(gain.range, 0), gain)


def _paid(responses: Responses) -> _Figure:
    offer, cases = responses.paid.offer, responses.cases
    paid = np.clip(cases.range(cases.aided.paid), offer.floor, offer.ceiling)
    return _Figure.level(paid * cases.takes, cases.aided.paid)
