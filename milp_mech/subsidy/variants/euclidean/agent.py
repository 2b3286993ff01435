"""Equation 17 for many agents at once: the way to the threshold with the most worth less cost.

The cost is convex in the quality reached, and the worth is piecewise linear, so each piece has a closed form.
Pieces are searched as a binary tree. A run of them lies under one line, whose closed form bounds them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import INDISTINCT
from milp_mech.core.types import Floats
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.game import EuclideanGame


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
