"""Advice for a whole population, from Equation 17: the way to the threshold with the most worth less cost.

The cost is convex in the quality reached, and the worth is piecewise linear, so each piece has a closed form.
Pieces are searched as a binary tree. A run of them lies under one line, whose closed form bounds them all.

Each atom gets its optimum. A density gets bands, split until they follow the agents' optima closely.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import INDISTINCT, LAST_DIGIT, PADDING
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import spans
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.game import BandAdvice, EuclideanGame, GroupAdvice, TypeAdvice

_MOST_BANDS = 4000
_GRID = 48  # bands along each axis, where quality is not a function of the score
_CHUNK = 20_000  # agents between two looks at the clock
_SAMPLES = np.r_[PADDING, (np.arange(8) + 0.5) / 8, 1 - PADDING]  # along a band


class UpperLines(NamedTuple):
    """Lines above runs of pieces: each is `level` at `low`."""

    low: Floats
    high: Floats
    slope: Floats
    level: Floats


@dataclass(frozen=True, eq=False)
class AgentOptimiser:
    """Chooses among the purchases of `frontier`, which may be fewer than the game's."""

    game: EuclideanGame
    frontier: CostFrontier

    @cached_property
    def knots(self) -> Floats:
        """The likelihood's, with each step made a ramp inside the game's tie tolerance."""
        x, tie = self.game.linear.likelihood.x.copy(), self.game.linear.quality_tie
        steps = np.flatnonzero(np.diff(x) == 0)
        x[steps + 1] -= tie / 2
        x[steps] -= 2 * tie
        return np.maximum.accumulate(x)

    @cached_property
    def accepted(self) -> Floats:
        """The payoff of accepting an agent at each knot: its worth."""
        pay = self.game.base.payoffs
        return pay.false_positive + (pay.true_positive - pay.false_positive) * self.game.linear.likelihood.y

    @cached_property
    def rejected(self) -> Floats:
        pay = self.game.base.payoffs
        return pay.true_negative + (pay.false_negative - pay.true_negative) * self.game.linear.likelihood.y

    @cached_property
    def stakes(self) -> float:
        return float(np.ptp(np.r_[self.accepted, self.rejected]))

    def if_accepted(self, quality: Floats) -> Floats:
        return np.interp(quality, self.knots, self.accepted)

    def if_rejected(self, quality: Floats) -> Floats:
        return np.interp(quality, self.knots, self.rejected)

    def unaided(self, distance: Floats, quality: Floats) -> Floats:
        """The decision maker's payoff from agents who get no advice."""
        reached = self.if_accepted(quality + self.game.frontier.unaided.rise * distance)
        return np.where(self.game.acts_unaided(distance), reached, self.if_rejected(quality))

    def value(self, distance: Floats, quality: Floats, units: Floats) -> Floats:
        """The payoff less the subsidy, from agents who buy these units."""
        worth = self.if_accepted(quality + units @ self.game.base.quality_effects)
        return worth - self.frontier.cost(units) + self.game.given_up(distance)

    def best(self, distance: Floats, quality: Floats) -> tuple[Floats, Floats]:
        """Each agent's best value and units. A tie goes to the cheapest purchase."""
        first, slack = self.frontier.unaided, INDISTINCT * self.stakes
        distance = np.maximum(distance, self.game.linear.score_tie / 8)
        gain, sector = first.rise * distance, np.zeros(len(distance), np.intp)
        best = self.if_accepted(quality + gain) - self.frontier.cost_of(first.level * distance**2)
        agent, node = np.arange(len(distance)), np.zeros(len(distance), np.intp)
        for lines in self._tree:
            agent, node = agent[node < len(lines.low)], node[node < len(lines.low)]
            low, high, slope, level = (column[node] for column in lines)
            start = quality[agent]
            found = self.frontier.best(distance[agent], slope, low - start, high - start)
            value = self.if_accepted(start + found.gain) + found.value - slope * found.gain
            leads = np.flatnonzero(value > best[agent] + slack / 2)
            leads = leads[np.argsort(value[leads], kind="stable")]  # the last of an agent's is kept
            told = agent[leads]
            best[told], gain[told], sector[told] = value[leads], found.gain[leads], found.sector[leads]
            open_ = level + slope * (start - low) + found.value > best[agent] + slack
            agent = np.repeat(agent[open_], 2)
            node = np.ravel(2 * node[open_, None] + np.arange(2))
        return best + self.game.given_up(distance), self.frontier.units(distance, gain, sector)

    @cached_property
    def _tree(self) -> list[UpperLines]:
        """From the root down. Flat pieces at both ends cover every quality that is worth its cost."""
        linear, worth = self.game.linear, self.accepted
        ends = np.r_[self.knots[[0, -1]], self.game.population.quality_range]
        room = np.ptp(ends) + linear.quality_tie + 2 * self.most_gain
        x = np.r_[ends.min() - room, self.knots, ends.max() + room]
        y = np.r_[worth[0], worth, worth[-1]]
        tree: list[UpperLines] = []
        pieces = np.arange(len(x) - 1)
        for height in range(len(pieces).bit_length(), -1, -1):
            firsts = pieces[:: 2**height]
            lasts = np.r_[firsts[1:], len(pieces)]
            run: Floats = x[lasts] - x[firsts]
            slope = np.divide(y[lasts] - y[firsts], run, out=np.zeros(len(run)), where=run > 0)
            owner = pieces >> height
            above = [y[knot] - slope[owner] * (x[knot] - x[firsts][owner]) for knot in (pieces, pieces + 1)]
            tree.append(
                UpperLines(x[firsts], x[lasts], slope, np.maximum.reduceat(np.maximum(*above), firsts))
            )
        return tree

    @cached_property
    def most_norm(self) -> float:
        """A purchase whose norm is larger costs more than the reward and the stakes together."""
        cost = self.game.base.reward + self.stakes
        return cost if self.frontier.power == 1 else float(np.sqrt(2 * cost))

    @cached_property
    def most_gain(self) -> float:
        effects = self.game.base.quality_effects
        return self.most_norm * float(np.sqrt(effects @ np.linalg.solve(self.frontier.matrix, effects)))


@dataclass(frozen=True, eq=False)
class AdviceDesigner(AgentOptimiser):
    tolerance: float
    clock: Clock

    def advice(self) -> GroupAdvice:
        game, floor = self.game, 2 * INDISTINCT * self.stakes
        gains, units = self.atoms
        bands = self._bands()
        worth = game.surplus(game.band_changes(bands, game.atoms))
        bands = bands.take(worth > floor * self.moments(bands.score)[0] + LAST_DIGIT * self.stakes)
        told = gains > floor
        types = TypeAdvice(game.atoms.score[told, 0], game.atoms.quality[told, 0], units[told])
        return GroupAdvice(types, _around(bands, game.atoms.score[~told, 0]))

    def best_in_time(self, distance: Floats, quality: Floats) -> tuple[Floats, Floats]:
        """As `best`, with a value of NaN for the agents that there was no time for."""
        values = np.full(len(quality), np.nan)
        units = np.zeros((len(quality), len(self.frontier.matrix)))
        for start in range(0, len(quality), _CHUNK):
            if not self.clock.expired:
                part = slice(start, start + _CHUNK)
                values[part], units[part] = self.best(distance[part], quality[part])
        return values, units

    @cached_property
    def atoms(self) -> tuple[Floats, Floats]:
        """Each atom's surplus and units."""
        distance, quality = self.game.distance(self.game.atoms.score[:, 0]), self.game.atoms.quality[:, 0]
        values, units = self.best_in_time(distance, quality)
        return values - self.unaided(distance, quality), units

    def cuts(self, count: int) -> Floats:
        """Scores that span the density as far as advice can pay, with one at the edge of the margin."""
        linear, density = self.game.linear, self.game.density
        if not len(density.mass):
            return np.zeros(0)
        reach = self.most_norm / math.sqrt(self.game.frontier.unaided.level)
        scores = linear.threshold - np.r_[reach, linear.market.margin, 0]
        edges = np.unique(np.clip(scores, *density.score_range))
        return np.unique(np.linspace(edges[:-1], edges[1:], count + 1))

    def on_line(self, score: Floats) -> Floats:
        """The quality at each score, where the density lies along one line."""
        scores, qualities = self.game.density.score.ravel(), self.game.density.quality.ravel()
        ends = [scores.argmin(), scores.argmax()]
        return np.interp(score, scores[ends], qualities[ends])

    def _through(self, score: Floats, quality: Floats, ranges: Floats) -> BandAdvice:
        """Bands that join the optima of the agents at their two ends."""
        units = self.best(self.game.distance(score.ravel()), quality.ravel())[1]
        return BandAdvice(score, ranges, units.reshape(len(score), 2, len(self.frontier.matrix)))

    def _bands(self) -> BandAdvice:
        if self.game.population.error is None or len(self.cuts(1)) < 2:
            return self._grid()
        cuts = self.cuts(2)
        while True:
            score = pairs(cuts)
            bands = self._through(score, self.on_line(score), np.tile([-np.inf, np.inf], (len(score), 1)))
            loss = self._losses(bands)
            if loss.sum() <= self.tolerance / 8 or len(cuts) > _MOST_BANDS or self.clock.expired:
                return bands
            finer = np.union1d(cuts, score[loss >= loss.mean()].mean(axis=1))
            if len(finer) == len(cuts):
                return bands
            cuts = finer

    def _grid(self) -> BandAdvice:
        score = pairs(self.cuts(_GRID // 2))
        if not len(score):
            return self._through(score, score, score)
        pieces = self.game.density.within(score[:1, 0], score[-1:, 1])[1]
        shares = np.linspace(0, 1, _GRID + 1)
        levels = np.quantile(pieces.quality.mean(axis=1), shares, weights=pieces.mass, method="inverted_cdf")
        ranges = pairs(np.unique(np.r_[levels[:-1], levels[-1] + self.game.linear.quality_tie]))
        score, ranges = np.repeat(score, len(ranges), axis=0), np.tile(ranges, (len(score), 1))
        return self._through(score, np.repeat(ranges.mean(axis=1), 2), ranges)

    def _losses(self, bands: BandAdvice) -> Floats:
        """About how much surplus each band misses, whether it is offered or not."""
        score = bands.score[:, :1] + _SAMPLES * np.diff(bands.score)
        units = bands.units_at(_SAMPLES)
        distance, quality = self.game.distance(score), self.on_line(score)
        plain = self.unaided(distance, quality)
        best = np.maximum(self.best(distance.ravel(), quality.ravel())[0].reshape(score.shape), plain)
        reached = np.maximum(self.value(distance, quality, units).mean(axis=1), plain.mean(axis=1))
        return self.moments(bands.score)[0] * np.maximum(best.mean(axis=1) - reached, 0)

    def moments(self, score: Floats) -> tuple[Floats, Floats]:
        """The density's mass in each range, and that mass weighted by how far along the range it lies."""
        number, pieces = self.game.density.within(score[:, 0], score[:, 1])
        along = (pieces.score.mean(axis=1) - score[number, 0]) / np.diff(score)[number, 0]
        mass = np.bincount(number, pieces.mass, len(score)).astype(float)
        return mass, np.bincount(number, pieces.mass * along, len(score)).astype(float)


def _around(bands: BandAdvice, scores: Floats) -> BandAdvice:
    """The same bands, with a hole at each of these scores, whose atoms are best left alone."""
    holes = np.unique(scores)
    edges = np.sort(np.r_[holes, np.nextafter(holes, np.inf)])
    first = np.searchsorted(edges, bands.score[:, 0], "right")
    number, edge = spans(first, np.searchsorted(edges, bands.score[:, 1]) + 1)
    ends, quality, units = bands.take(number)
    score = np.clip(pairs(np.r_[-np.inf, edges, np.inf])[edge], ends[:, :1], ends[:, 1:])
    along = ((score - ends[:, :1]) / np.diff(ends))[:, :, None]
    parts = BandAdvice(score, quality, (1 - along) * units[:, :1] + along * units[:, 1:])
    return parts.take((edge % 2 == 0) & (score[:, 0] < score[:, 1]))


def pairs(cuts: Floats) -> Floats:
    return np.column_stack([cuts[:-1], cuts[1:]])
