"""What a group does under an offer, integrated exactly over its population."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import CLEAR_OF_TIES, ROUNDING, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, Payoffs, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.cutoffs import Quantity
from milp_mech.subsidy.game.classification.responses import Market, Response, Terms, Way

# Squared costs bend the responses between two cutoffs, so such a stretch is integrated in parts.
CURVED_PARTS = 128
# Responses are read just inside a piece's ends, where a neighbouring way cannot take over.
SAMPLES = np.array([[CLEAR_OF_TIES], [0.5], [1 - CLEAR_OF_TIES]])


class Sums(NamedTuple):
    """Integrals over agents, from which every figure follows."""

    accepted: Quantity
    true_positives: Quantity
    quality_gain: Quantity
    subsidy: Quantity
    take_up: Quantity
    cost: Quantity


class PayoffRates(NamedTuple):
    """The decision maker's payoff, as a linear function of three shares of a group."""

    base: float  # that of a true negative
    accepted: float
    positives: float
    true_positives: float

    @classmethod
    def of(cls, pay: Payoffs) -> "PayoffRates":
        base = pay.true_negative
        both = pay.true_positive - pay.false_positive - pay.false_negative + base
        return cls(base, pay.false_positive - base, pay.false_negative - base, both)

    def of_group(self, accepted: Quantity, positives: Quantity, true_positives: Quantity) -> Quantity:
        apart = self.base + self.accepted * accepted + self.positives * positives
        return apart + self.true_positives * true_positives

    def if_accepted(self, label: Floats) -> Floats:
        """What an agent with this chance of being positive adds to the base."""
        return self.accepted + (self.positives + self.true_positives) * label

    def if_rejected(self, label: Floats) -> Floats:
        return self.positives * label


@dataclass(frozen=True, eq=False)
class Stretches:
    """The agents within reach of the threshold, cut so that each piece has one set of best ways."""

    pieces: Population
    offer: Indices
    interval: Indices  # pieces between the same two cuts share a number
    terms: Terms  # of each piece's offer
    ways: list[Way]
    responses: Response  # at the middle of each piece, one row a way


@dataclass(frozen=True, eq=False)
class Game:
    """One group facing one threshold."""

    instance: SubsidyInstance
    group: Group
    threshold: float

    @cached_property
    def market(self) -> Market:
        return Market.of(self.instance, self.group)

    @property
    def likelihood(self) -> Curve:
        assert self.group.likelihood is not None
        return self.group.likelihood

    @cached_property
    def rates(self) -> PayoffRates:
        return PayoffRates.of(self.instance.payoffs)

    @cached_property
    def score_tie(self) -> float:
        """Scores this close are equal, even after the rounding of a score far from 0."""
        return TIE * self.market.margin + 4 * float(np.spacing(abs(self.threshold)))

    @cached_property
    def quality_tie(self) -> float:
        """Qualities this close are equal. Outliers and long tails must not widen it."""
        typical = self.group.population.typical_quality
        moves = self.market.outlay * np.abs(self.market.quality / self.market.cost).max()
        return TIE * float(moves or typical) + 16 * float(np.spacing(typical))

    def labels(self, quality: Floats) -> Floats:
        """The share of positives in each piece with these end qualities."""
        return self.likelihood.mean(quality[:, 0], quality[:, 1], self.quality_tie)

    @cached_property
    def positives(self) -> float:
        """The share of positive labels before anyone acts."""
        return float(self.group.population.mass @ self.labels(self.group.population.quality))

    def above(self, score: float) -> tuple[float, float]:
        """The mass at or above a score, and the mass of its positives, before anyone acts."""
        _, above = self.group.population.within(np.array([score]), np.array([np.inf]))
        return float(above.mass.sum()), float(above.mass @ self.labels(above.quality))

    @cached_property
    def _settled(self) -> Floats:
        """The sums of those who are accepted as they are."""
        return np.array([*self.above(self.threshold - self.score_tie), 0, 0, 0, 0])

    @cached_property
    def baseline(self) -> Figures:
        return self.figures_of(self.unadvised(self.stretches(Terms.of(self.instance, Offer()))).sum(axis=1))

    def play_many(self, terms: Terms) -> Figures:
        """Score many offers without recommendations at once. Each figure is an array."""
        stretches = self.stretches(terms)
        sums = [np.bincount(stretches.offer, row, len(terms.floor)) for row in self.unadvised(stretches)]
        return self.figures(Sums(*(self._settled[:, None] + sums)))

    def figures(self, sums: Sums, *, with_ratio: bool = True) -> Figures:
        positives = self.positives + sums.quality_gain
        payoff = self.rates.of_group(sums.accepted, positives, sums.true_positives)
        welfare = self.market.reward * sums.accepted - sums.cost
        with np.errstate(all="ignore"):
            ratio = sums.true_positives / positives if with_ratio else None
        return Figures(payoff, sums.subsidy, sums.quality_gain, sums.take_up, welfare, sums.accepted, ratio)

    def figures_of(self, responders: Floats) -> Figures:
        """The group's figures, from the sums of the agents who act."""
        plain = Sums(*(self._settled + responders).tolist())
        return self.figures(plain, with_ratio=self.positives + plain.quality_gain > ROUNDING)

    def stretches(self, terms: Terms, edges: Floats | None = None) -> Stretches:
        """Cut the population at each offer's cutoffs, and at the scores in `edges`."""
        ways = responses.ways(self.market, terms)
        distances = responses.cutoffs(self.market, terms, ways)
        distances[:, -1] *= 1 + 10 * TIE  # takes in the agent who pays exactly the reward
        scores = np.minimum(self.threshold - distances[:, ::-1], self.threshold - self.score_tie)
        scores[:, 0] -= self.score_tie
        if self.market.power == 2 and not self.group.population.is_finite:
            inner = np.clip(scores, *self.group.population.score_range)
            parts = np.linspace(inner[:, :-1], inner[:, 1:], CURVED_PARTS, endpoint=False, axis=2)
            edges = parts.reshape(len(scores), -1) if edges is None else np.append(parts, edges)
        if edges is not None:
            within_reach = np.clip(np.atleast_2d(edges), scores[:, :1], scores[:, -1:])
            scores = np.sort(np.hstack([scores, within_reach]))
        interval, pieces = self.group.population.within(scores[:, :-1].ravel(), scores[:, 1:].ravel())
        offer = interval // (scores.shape[1] - 1)
        terms = terms.take(offer)
        at_middles = responses.respond_all(
            self.market, terms, self.threshold - pieces.score.mean(axis=1), ways
        )
        return Stretches(pieces, offer, interval, terms, ways, at_middles)

    def unadvised(self, stretches: Stretches) -> Floats:
        """The sums of each piece, one column a piece, when ties go to the most improvement."""
        choice = responses.most_improving(self.market, stretches.responses)
        sums = np.zeros((len(Sums._fields), len(choice)))
        for number in np.unique(choice[choice >= 0]):
            chosen = np.flatnonzero(choice == number)
            sums[:, chosen], _ = self.follow(stretches, chosen, stretches.ways[number])
        return sums

    def follow(
        self, stretches: Stretches, chosen: Indices, way: Way, aim: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The sums of the chosen pieces if they take `way`, and its costs at their ends and middles.

        `aim` is the final quality or the subsidy that a recommendation asks for.
        """
        pieces = stretches.pieces
        score, quality, mass = pieces.score[chosen], pieces.quality[chosen], pieces.mass[chosen]
        samples = SAMPLES[1:2] if pieces.is_atom[chosen].all() else SAMPLES
        distance, start = self.threshold - along(score, samples), along(quality, samples)
        level = aim - start if aim is not None and way.aim == "quality" else aim
        cost, paid, gain = way.respond(self.market, stretches.terms.take(chosen), distance, level)
        # A piece too thin to hold its samples apart takes its middle's response throughout.
        middle = len(samples) // 2
        sound = np.isfinite(cost) & ((paid > 0) == (paid[middle] > 0))
        spent, paid, gain = (np.where(sound, x, x[middle]) for x in (cost, paid, gain))
        with np.errstate(invalid="ignore"):
            rise = (gain[-1] - gain[0]) / (1 - 2 * CLEAR_OF_TIES)
            after = self.labels(quality + _simpson(gain)[:, None] + rise[:, None] * [-0.5, 0.5])
            gained = after - self.labels(quality)
            means = Sums(np.ones(len(mass)), after, gained, _simpson(paid), paid[middle] > 0, _simpson(spent))
        return mass * np.array(means), cost


def along(ends: Floats, samples: Floats = SAMPLES) -> Floats:
    """Values between each piece's two ends, one row a sample."""
    return ends[:, 0] + samples * (ends[:, 1] - ends[:, 0])


def _simpson(samples: Floats) -> Floats:
    """The mean over a piece, from its ends and middle; or an atom's one value."""
    return samples[0] if len(samples) == 1 else (samples[0] + 4 * samples[1] + samples[2]) / 6
