"""What each type does if it goes for each target.

A bonus is paid for the best target that an agent meets. So every best response is the cheapest way to meet
one target or none, with or without reaching the threshold. Each such way is an LP, and all are solved as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LP_TIGHT, ROUNDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance, Ties
from milp_mech.subsidy.data.piecewise import rounding
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.weights import cones


class BonusTarget(NamedTuple):
    name: str
    low: Floats  # for each attribute; infinite where there is no limit
    high: Floats


class Bonuses(NamedTuple):
    """One group's bonuses, in money, and the option that each type takes. `bonus[0]` is 0."""

    bonus: Floats
    choice: Indices


@dataclass(frozen=True, eq=False)
class TargetOptions:
    """One row a type. Column 0 is what the type does unaided, and column k is for the k-th target."""

    game: Game
    points: Floats
    mass: Floats
    spent: Floats  # money on each action, along a third axis
    cost: Floats  # infinite where the target cannot be met
    accepted: Flags

    @cached_property
    def gain(self) -> Floats:
        return self.spent @ (self.game.market.quality / self.game.market.cost)

    @cached_property
    def reservation(self) -> Floats:
        """The bonus at which each option is as good as the unaided one, in units of the reward."""
        payoff = self.accepted - self.cost / self.game.market.reward
        shortfall = payoff[:, :1] - payoff
        return np.where(shortfall > TIE / 10, shortfall, 0.0)

    def rank(self, ties: Ties) -> Indices:
        """A higher rank wins a tie: acceptance; then, without advice, most quality and least bonus."""
        if ties is Ties.RECOMMENDED:
            return self.accepted.astype(int)
        gain = np.round(self.gain / (self.game.quality_tie or 1.0))
        keys = np.stack([self.accepted, gain, -np.round(self.reservation / TIE)], axis=2)
        return np.unique(keys.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(self.cost.shape)

    def best_responses(self, bonus: Floats) -> Flags:
        """Which options each type likes most. One who is indifferent to acceptance takes it."""
        rent = bonus / self.game.market.reward - self.reservation
        tied = rent >= rent.max(axis=1, keepdims=True) - TIE
        return tied & (self.accepted | ~(tied & self.accepted).any(axis=1, keepdims=True))

    def unadvised(self, bonus: Floats) -> Bonuses:
        ranks = np.where(self.best_responses(bonus), self.rank(Ties.MOST_IMPROVING), -1)
        return Bonuses(bonus, ranks.argmax(axis=1))

    @property
    def no_bonus(self) -> Bonuses:
        return Bonuses(np.zeros(self.cost.shape[1]), np.zeros(len(self.mass), np.intp))

    @cached_property
    def labels(self) -> tuple[Floats, Floats]:
        """The likelihood before acting, and after each option."""
        quality, tie = (self.points @ self.game.instance.quality)[:, None], self.game.quality_tie
        return self.game.likelihood(quality, tie), self.game.likelihood(quality + self.gain, tie)

    def means(self, paid: Floats | float, take_up: Flags | float) -> Sums:
        """What each option adds to the group's sums, for each unit of mass."""
        before, label = self.labels
        cost = np.where(np.isfinite(self.cost), self.cost, 0.0)
        return Sums(1.0 * self.accepted, self.accepted * label, label - before, paid, take_up, cost - paid)

    def figures(self, menu: Bonuses) -> Figures:
        paid = np.broadcast_to(menu.bonus, self.cost.shape)
        each = np.array(self.means(paid, paid > 0))[:, np.arange(len(menu.choice)), menu.choice]
        sums = Sums(*(each @ self.mass).tolist())
        return self.game.figures(sums, with_ratio=self.game.positives + sums.quality_gain > ROUNDING)


def options_of(
    instance: SubsidyInstance, group: Group, points: Floats, mass: Floats, targets: Sequence[BonusTarget]
) -> TargetOptions:
    game = Game(instance, group, instance.fixed_threshold)
    market, returns = game.market, cones.return_rows(instance, group).T
    low = np.array([np.full(points.shape[1], -np.inf), *(target.low for target in targets)])
    high = np.array([np.full(points.shape[1], np.inf), *(target.high for target in targets)])
    needs = np.concatenate([low - points[:, None], points[:, None] - high], axis=2)
    needs[np.abs(needs) <= rounding(np.tile(points, 2))[:, None]] = 0.0
    distance = game.threshold - points @ instance.weights
    distance[np.abs(distance) <= game.score_tie] = 0.0
    # The first axis is whether the threshold must be reached too, and the last need is for the score.
    every = np.full((2, *needs.shape[:2], needs.shape[2] + 1), -np.inf)
    every[..., :-1] = needs
    every[1, :, :, -1] = distance[:, None]
    rows = np.vstack([returns, -returns, market.returns])
    spent = _cheapest(rows, every.reshape(-1, len(rows)), market.quality / market.cost)
    spent = spent.reshape(*every.shape[:3], -1)
    cost = np.nan_to_num(spent.sum(axis=3) ** market.power, nan=np.inf)
    accepted = np.isfinite(cost[1]) & (cost[1] <= cost[0] + market.reward * (1 + TIE))
    chosen = np.nan_to_num(np.where(accepted[..., None], spent[1], spent[0]))
    return TargetOptions(game, points, mass, chosen, np.where(accepted, cost[1], cost[0]), accepted)


def _cheapest(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """For each row of `needs`, the least outlay x with `rows @ x >= needs`, then the most gain; or NaN."""
    size = np.abs(rows).max(axis=1)
    blocked = needs[:, size == 0].max(axis=1, initial=0.0) > 0
    rows, needs = rows[size > 0] / size[size > 0, None], needs[:, size > 0] / size[size > 0]
    # Outlays are never negative, so some needs are met whatever is bought.
    needs[(needs <= 0) & (rows >= 0).all(axis=1)] = -np.inf
    scale = needs.max(axis=1, initial=0.0)
    spent = np.where(blocked[:, None], np.nan, np.zeros(len(gains)))
    open_ = (scale > 0) & ~blocked
    if open_.any():
        scaled, position = np.unique(needs[open_] / scale[open_, None], axis=0, return_inverse=True)
        spent[open_] = _solve_blocks(rows, scaled, gains)[position.ravel()] * scale[open_, None]
    return spent


def _solve_blocks(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """Shortfall, outlay and gain in turn, each on the optimal face of the one before."""
    from milp_mech.search.highs import solve_program
    from milp_mech.search.program import Program

    block, row = np.nonzero(np.isfinite(needs))
    width, lower = len(gains) + 1, needs[block, row]  # a block's last column is its shortfall
    entries = np.column_stack([rows[row], np.ones(len(row))])
    at, column = np.nonzero(entries)
    zeros = np.zeros(len(needs) * width)
    matrix = at, block[at] * width + column, entries[at, column]
    program = Program(False, zeros, zeros, zeros + np.inf, zeros > 0, *matrix, lower, lower + np.inf)
    shortfall = np.eye(width)[-1]
    for objective in shortfall, 1 - shortfall, np.r_[-gains / (np.abs(gains).max() or 1), 0]:
        program = replace(program, cost=np.tile(objective, len(needs)))
        answer = solve_program(
            program, Clock(), primal_feasibility_tolerance=LP_TIGHT, dual_feasibility_tolerance=LP_TIGHT
        )
        if answer.values is None or answer.duals is None:
            raise SolverError("HiGHS could not find the cheapest ways to meet the targets")
        values = np.maximum(answer.values, 0).reshape(-1, width)
        priced = np.bincount(program.columns, program.values * answer.duals[program.rows], len(zeros))
        program = replace(
            program,
            upper=np.where(program.cost - priced > TIE, 0.0, program.upper),
            row_upper=np.where(answer.duals > TIE, lower, program.row_upper),
        )
    return np.where(values[:, -1:] > TIE, np.nan, values[:, :-1])
