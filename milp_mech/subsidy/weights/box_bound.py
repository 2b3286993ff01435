"""The most that the decision maker can get from each agent, over a box of classification rules.

A box is a simplex of weights and a range of thresholds. Scores and returns are linear in the weights, so
their extremes are at the corners. Each agent is given the best outcome that any rule in the box allows it;
with a mechanism, it is also given its own offer, at the least subsidy that it would accept.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.tolerances import ROOT_OF_TINY, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.game.classification.game import Game

# The subsidies that a bound allows for. "modest" ones go only to agents in the margin, and pay none to
# overshoot: what the least effective discount can do.
Subsidies = Literal["none", "modest", "any"]
_Line = tuple[float, float, float, float]  # its two ends, its slope and its first value
_MOST_PIECES = 16


class RuleBoxes(NamedTuple):
    corners: Floats  # by box, corner and attribute
    thresholds: Floats  # the two ends, for each box

    def take(self, kept: Flags | Indices | slice) -> "RuleBoxes":
        return RuleBoxes(self.corners[kept], self.thresholds[kept])

    def joined(self, other: "RuleBoxes") -> "RuleBoxes":
        return RuleBoxes(*map(np.concatenate, zip(self, other, strict=True)))


class _GainCost(NamedTuple):
    """Beyond an agent's net outlay, a gain in quality g needs max(far + rate g, g / best - net_most)."""

    net_least: Floats  # the range of what the agent gives up unaided
    net_most: Floats
    far: Floats  # by how much its unaided outlay exceeds what it would bear
    rate: Floats  # the money that is wasted for each unit of gain
    best: float  # the most gain that a unit of money buys
    power: int

    @property
    def bend(self) -> Floats:
        return (self.far + self.net_most) / np.maximum(1 / self.best - self.rate, ROOT_OF_TINY)

    def paid(self, gain: Floats) -> Floats:
        extra = np.maximum(self.far + self.rate * gain, gain / self.best - self.net_most)
        return extra if self.power == 1 else extra * (2 * self.net_least + extra)

    def wanted(self, slope: float, bend: Floats) -> Floats:
        """The gain that maximises `slope` times itself, less what is paid."""
        if self.power == 1:
            return np.where(slope <= self.rate, 0.0, bend if slope <= 1 / self.best else 1 / ROOT_OF_TINY)
        rate = np.maximum(self.rate, ROOT_OF_TINY**0.5)
        near = (slope / (2 * rate) - self.net_least - self.far) / rate
        beyond = (slope * self.best / 2 - self.net_least + self.net_most) * self.best
        return np.maximum(np.where(near < bend, near, np.maximum(beyond, bend)), 0.0)


@dataclass(frozen=True, eq=False)
class GroupBound:
    """The bound on one group, in the coordinates in which the boxes are given."""

    game: Game
    points: Floats
    quality: Floats
    mass: Floats  # of the whole population
    return_rows: Floats

    @cached_property
    def _gains(self) -> Floats:
        return self.game.market.quality / self.game.market.cost

    @cached_property
    def _worth(self) -> tuple[Floats, Floats]:
        """The payoff of accepting an agent, at each knot of the likelihood."""
        rates, curve = self.game.rates, self.game.likelihood
        return curve.x, rates.base + rates.if_accepted(curve.y)

    @cached_property
    def _falls(self) -> Floats:
        return np.r_[0, np.cumsum(np.minimum(np.diff(self._worth[1]), 0))]

    def _most_worth(self, low: Floats, high: Floats) -> Floats:
        """At least the highest worth between two qualities: all its rises, and only its sure falls."""
        (knots, worth), tie = self._worth, 2 * self.game.quality_tie
        rises = np.interp(high + tie, knots, worth - self._falls)
        return rises + np.interp(low - tie, knots, self._falls) if self._falls[-1] else rises

    @cached_property
    def _accepted(self) -> Floats:
        return self._most_worth(self.quality, self.quality)

    @cached_property
    def _rejected(self) -> Floats:
        rates, label = self.game.rates, self.game.likelihood(self.quality, self.game.quality_tie)
        return rates.base + rates.if_rejected(label)

    def most(self, boxes: RuleBoxes, subsidies: Subsidies) -> Floats:
        """A bound on the group's part of the utility in each box. Unaided, it is exact for one rule."""
        scores, returns = boxes.corners @ self.points.T, boxes.corners @ self.return_rows.T
        tie = 4 * TIE * (1 + self.game.market.outlay * np.abs(self.return_rows).sum(axis=1).max())
        low, high = boxes.thresholds[:, :1] - tie, boxes.thresholds[:, 1:]
        if subsidies != "none":
            return (
                self._aided(low - scores.max(axis=1), high - scores.min(axis=1), returns, subsidies)
                @ self.mass
            )
        totals = np.full(len(low), -np.inf)
        for j in range(len(self._gains)):
            b = np.flatnonzero(self._may_choose(returns, j))
            values = self._unaided(scores[b], returns[b, :, j, None], low[b], high[b], self._gains[j])
            totals[b] = np.maximum(totals[b], values @ self.mass)
        return totals

    def _may_choose(self, returns: Floats, j: int) -> Flags:
        """Whether no action beats j throughout each box. A tie goes to the more improving."""
        slack = np.where(self._gains > self._gains[j], 1 - TIE / 2, 1 + 2 * TIE)
        leads = returns - slack * np.maximum(returns[:, :, j, None], 0)
        return leads.min(axis=1).max(axis=1) <= 0

    def _unaided(self, scores: Floats, returns: Floats, low: Floats, high: Floats, gain: float) -> Floats:
        outlay = self.game.market.outlay
        reached, accepted = scores + outlay * returns, self._accepted
        if gain:
            least = (low - scores.max(axis=1)) / np.maximum(returns.max(axis=1), ROOT_OF_TINY)
            most = (high - scores.min(axis=1)) / np.maximum(returns.min(axis=1), ROOT_OF_TINY)
            ends = [self.quality + gain * np.clip(spent, 0, outlay) for spent in (least, most)]
            accepted = self._most_worth(*(ends if gain > 0 else ends[::-1]))
        return np.maximum(
            np.where(reached.max(axis=1) >= low, accepted, -np.inf),
            np.where(reached.min(axis=1) < high, self._rejected, -np.inf),
        )

    def _aided(self, nearest: Floats, farthest: Floats, returns: Floats, subsidies: Subsidies) -> Floats:
        market = self.game.market
        best_most = np.maximum(returns.max(axis=(1, 2)), ROOT_OF_TINY)[:, None]
        best_least = np.maximum(returns.min(axis=1).max(axis=1), ROOT_OF_TINY)[:, None]
        least, most = np.maximum(nearest, 0) / best_most, farthest / best_least
        values = np.where(most > market.outlay, self._rejected, -np.inf)
        values = np.maximum(values, np.where(nearest <= 0, self._accepted, -np.inf))
        overshoots = subsidies == "any" and market.improves.any()
        reach = 1 / (1 - self.game.instance.design.max_discount) if overshoots else 1
        box, agent = np.nonzero((farthest > 0) & (least <= market.outlay * reach))
        least, most = least[box, agent], most[box, agent]
        net_least, net_most = np.minimum(least, market.outlay), np.minimum(most, market.outlay)
        no_gain = np.zeros(len(agent))
        cost = _GainCost(net_least, net_most, least - net_least, no_gain, 1.0, market.power)
        acting = self._accepted[agent] - cost.paid(no_gain)
        # A unit of money on an action that is not the cheapest wastes this share of itself.
        waste = np.clip(1 - returns.max(axis=1) / best_least, 0, 1)
        for sign in (1, -1):
            if (useful := sign * self._gains > 0).any():
                gains = sign * self._gains[useful]
                cost = cost._replace(rate=(waste[:, useful] / gains).min(axis=1)[box], best=gains.max())
                acting = np.maximum(acting, self._improved(agent, cost, sign, subsidies))
        values[box, agent] = np.maximum(values[box, agent], acting)
        return values

    def _improved(self, agent: Indices, cost: _GainCost, sign: int, subsidies: Subsidies) -> Floats:
        """The most that worth less subsidy can be, when quality moves the way of `sign`."""
        start, bend = sign * self.quality[agent], cost.bend
        best = np.full(len(agent), -np.inf)
        deepest = 1 - self.game.instance.design.max_discount
        limit = np.minimum(bend if subsidies == "modest" else np.inf, cost.best * cost.net_most / deepest)
        lines, steepest = self._overestimators[sign]
        for low, high, slope, level in lines:
            gain = np.minimum(np.clip(cost.wanted(slope, bend), low - start, high - start), limit)
            value = level + slope * (start + gain - low) - cost.paid(np.maximum(gain, 0))
            best = np.where((gain >= 0) & (limit >= low - start), np.maximum(best, value), best)
        # The lines lie a little above the worth, which must not make a useless subsidy look useful.
        gain = np.minimum(cost.wanted(steepest, bend), limit)
        return np.minimum(best, self._accepted[agent] + steepest * gain - cost.paid(gain))

    @cached_property
    def _overestimators(self) -> dict[int, tuple[list[_Line], float]]:
        """For quality and for its negative: a few lines that lie above the worth, and its steepest slope."""
        by_sign, tie = {}, 2 * self.game.quality_tie
        for sign in (1, -1):
            x, y = sign * self._worth[0][::sign], self._worth[1][::sign]
            steepest = float(np.max(np.diff(y) / np.maximum(np.diff(x), tie * TIE + ROOT_OF_TINY), initial=0))
            cuts = np.unique(np.linspace(0, len(x) - 1, _MOST_PIECES + 1).round().astype(int))
            lines = [_raised_chord(x[i : j + 1], y[i : j + 1], tie) for i, j in pairwise(cuts) if x[j] > x[i]]
            lines += [(-1 / ROOT_OF_TINY, x[0] + tie, 0.0, y[0]), (x[-1] - tie, 1 / ROOT_OF_TINY, 0.0, y[-1])]
            by_sign[sign] = lines, steepest
        return by_sign


def _raised_chord(x: Floats, y: Floats, tie: float) -> _Line:
    """The chord, raised until it clears every knot."""
    slope = (y[-1] - y[0]) / (x[-1] - x[0])
    return x[0] - tie, x[-1] + tie, slope, (y - slope * (x - x[0])).max()
