"""What each type does if it goes for each target.

A bonus is paid for the best target that an agent meets. So every best response is the cheapest way to meet
one target or none, with or without reaching the threshold. Each such way is an LP, and all are solved as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import SolverError
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.weights import cones


class Target(NamedTuple):
    name: str
    low: Floats  # for each attribute; infinite where there is no limit
    high: Floats


@dataclass(frozen=True, eq=False)
class Options:
    """One row a type. Column 0 is what the type does unaided, and column k is for the k-th target."""

    game: Game
    points: Floats
    mass: Floats
    spent: Floats  # money on each action, along a third axis
    cost: Floats  # infinite where the target cannot be met
    accepted: np.ndarray

    @cached_property
    def gain(self) -> Floats:
        return self.spent @ (self.game.market.quality / self.game.market.cost)

    @cached_property
    def label(self) -> Floats:
        quality = self.points @ self.game.instance.quality
        return self.game.likelihood(quality[:, None] + self.gain, self.game.quality_tie)

    @cached_property
    def reservation(self) -> Floats:
        """The bonus at which each option is as good as the unaided one, in units of the reward."""
        payoff = self.accepted - self.cost / self.game.market.reward
        shortfall = payoff[:, :1] - payoff
        return np.where(shortfall > TIE / 10, shortfall, 0.0)

    def rank(self, ties: str) -> np.ndarray:
        """A higher rank wins a tie: acceptance; then, without advice, most quality and least bonus."""
        if ties == "recommended":
            return self.accepted.astype(int)
        keys = (
            self.accepted,
            np.round(self.gain / (self.game.quality_tie or 1.0)),
            -np.round(self.reservation / TIE),
        )
        order = np.unique(np.stack(keys, axis=2).reshape(-1, 3), axis=0, return_inverse=True)[1]
        return order.reshape(self.cost.shape)


def options_of(
    instance: SubsidyInstance, group: Group, points: Floats, mass: Floats, targets: Sequence[Target]
) -> Options:
    game, returns = (
        Game(instance, group, cast(float, instance.threshold)),
        cones.return_rows(instance, group).T,
    )
    low = np.array([np.full(points.shape[1], -np.inf), *(target.low for target in targets)])
    high = np.array([np.full(points.shape[1], np.inf), *(target.high for target in targets)])
    needs = np.concatenate([low - points[:, None], points[:, None] - high], axis=2)
    needs[np.abs(needs) <= 4 * np.spacing(np.abs(np.tile(points, 2)))[:, None]] = 0.0
    distance = game.threshold - points @ instance.weights
    distance = np.where(np.abs(distance) <= game.score_tie, 0.0, distance)[:, None]
    # The first axis is whether the threshold must be reached too.
    to_threshold = np.broadcast_to(
        np.array([distance - np.inf, distance])[..., None], (2, *needs.shape[:2], 1)
    )
    every = np.concatenate([np.array([needs, needs]), to_threshold], axis=3)
    rows, market = np.vstack([returns, -returns, game.market.returns]), game.market
    spent = _cheapest(rows, every.reshape(-1, len(rows)), market.quality / market.cost).reshape(
        *every.shape[:3], -1
    )
    cost = np.nan_to_num(spent.sum(axis=3) ** market.power, nan=np.inf)
    accepted = np.isfinite(cost[1]) & (cost[1] <= cost[0] + market.reward * (1 + TIE))
    chosen = np.nan_to_num(np.where(accepted[..., None], spent[1], spent[0]))
    return Options(game, points, mass, chosen, np.where(accepted, cost[1], cost[0]), accepted)


def _cheapest(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """For each row of `needs`, the least outlay x with `rows @ x >= needs`, then the most gain; or NaN."""
    size = np.abs(rows).max(axis=1)
    blocked = needs[:, size == 0].max(axis=1, initial=0.0) > 0
    rows, needs = rows[size > 0] / size[size > 0, None], needs[:, size > 0] / size[size > 0]
    # Outlays are never negative, so some needs are met whatever is bought.
    needs[(needs <= 0) & (rows >= 0).all(axis=1)] = -np.inf
    scale = needs.max(axis=1, initial=0.0)
    spent, open_ = np.where(blocked[:, None], np.nan, np.zeros(len(gains))), (scale > 0) & ~blocked
    if open_.any():
        scaled, position = np.unique(needs[open_] / scale[open_, None], axis=0, return_inverse=True)
        spent[open_] = _solve_blocks(rows, scaled, gains)[position.ravel()] * scale[open_, None]
    return spent


def _solve_blocks(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """Shortfall, outlay and gain in turn, each on the optimal face of the one before."""
    from milp_mech.core.settings import Clock
    from milp_mech.search.highs import solve_program
    from milp_mech.search.program import Program

    (block, row), width = np.nonzero(np.isfinite(needs)), len(gains) + 1
    entries, columns = (
        np.column_stack([rows[row], np.ones(len(row))]),
        block[:, None] * width + np.arange(width),
    )
    zeros, lower = np.zeros(len(needs) * width), needs[block, row]
    program = Program(
        False, zeros, zeros, zeros + np.inf, zeros > 0, np.nonzero(entries)[0], columns[entries != 0],
        entries[entries != 0], lower, np.full(len(lower), np.inf),
    )  # fmt: skip
    for objective in (
        np.r_[0 * gains, 1],
        np.r_[0 * gains + 1, 0],
        np.r_[-gains / (np.abs(gains).max() or 1), 0],
    ):
        program = replace(program, cost=np.tile(objective, len(needs)))
        answer = solve_program(
            program, Clock(), primal_feasibility_tolerance=1e-10, dual_feasibility_tolerance=1e-10
        )
        if answer.values is None or answer.duals is None:
            raise SolverError("HiGHS could not find the cheapest ways to meet the targets")
        priced = np.bincount(program.columns, program.values * answer.duals[program.rows], len(zeros))
        program = replace(
            program,
            upper=np.where(program.cost - priced > TIE, 0.0, program.upper),
            row_upper=np.where(answer.duals > TIE, lower, program.row_upper),
        )
    values = np.maximum(cast(Floats, answer.values), 0).reshape(-1, width)
    return np.where(values[:, -1:] > TIE, np.nan, values[:, :-1])
