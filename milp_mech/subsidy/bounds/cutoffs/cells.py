"""Cells: parts of a block's regimes, each with a linear enclosure of its figures and of its conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Flags, Floats, Indices
from milp_mech.search import simplex
from milp_mech.subsidy.bounds.cutoffs.blocks import Block
from milp_mech.subsidy.bounds.cutoffs.conditions import ROUNDING, Conditions, Row, Table


class Prices(NamedTuple):
    """What some cells are worth when each figure has a price."""

    value: Floats  # no mechanism of the cell is worth more
    point: Floats  # where the enclosure is worth most, in [-1, 1], with advice that is known to exist
    figures: Floats  # the optimistic figures there
    blame: Floats  # how much of the value may be error, by cause
    aim: Floats  # the direction in which advice is worth most, for each advised member
    fan: Floats  # how far to each side of it further bounds would help
    column_value: Floats  # what `figures` are worth

    @property
    def error(self) -> Floats:
        return self.blame.sum(axis=1)

    def take(self, chosen: Indices | Flags) -> "Prices":
        return Prices(*(part[chosen] for part in self))


@dataclass(frozen=True, eq=False)
class Cells:
    """The first axis of every field is the cell."""

    regime: Indices
    low: Floats
    high: Floats
    window: Floats  # the least and greatest score of each cutoff; equal where it is pinned to an atom
    landings: Floats  # see `steps`; NaN in a free slot
    level: Indices  # of the slabs near cutoffs, and of those within bands, which is no finer
    size: Indices  # about how many slabs an enclosure visits
    aim: Floats  # the direction of the newest bound on advice
    fan: Floats  # how far to each side of it two more bounds are taken
    conditions: Conditions
    center: Floats
    slope: Floats
    error: Floats  # by figure and cause
    extent: Floats  # the least and most of each figure, where that is known apart from the above
    advice_error: Floats
    span: Floats  # the range of each cutoff
    cut_at: Floats  # a good place to split it, or NaN for its middle
    next_landing: Floats

    def __len__(self) -> int:
        return len(self.regime)

    def take(self, chosen: Indices | Flags | slice) -> "Cells":
        return Cells(*(getattr(self, part.name)[chosen] for part in fields(self)))

    @staticmethod
    def merged(several: Sequence["Cells"]) -> "Cells":
        names = (part.name for part in fields(Cells) if part.name != "conditions")
        arrays = {name: np.concatenate([getattr(cells, name) for cells in several]) for name in names}
        return Cells(**arrays, conditions=Conditions.merged([cells.conditions for cells in several]))

    @staticmethod
    def roots(block: Block) -> "Cells":
        """The first cells of every regime, not yet enclosed."""
        boxes = [
            (number, *box) for number, regime in enumerate(block.regimes) for box in block.root_boxes(regime)
        ]
        regime, low, high = map(np.array, zip(*boxes, strict=True))
        count, causes, cutoffs, advised = len(boxes), block.data + 1, block.windows[-1], len(block.advice)
        return Cells(
            regime=regime,
            low=low,
            high=high,
            window=np.tile([-np.inf, np.inf], (count, cutoffs, 1)),
            landings=np.full((count, block.landing_slots, 5), np.nan),
            level=np.zeros((count, 2), dtype=np.intp),
            size=np.zeros(count, dtype=np.intp),
            aim=np.full((count, advised), np.pi / 4),
            fan=np.full((count, advised), 2 * np.pi / 3),
            conditions=Conditions.none(count, block.width, causes),
            center=np.zeros((count, len(block.keys))),
            slope=np.zeros((count, len(block.keys), block.width)),
            error=np.zeros((count, len(block.keys), causes)),
            extent=np.tile([-1e30, 1e30], (count, len(block.keys), 1)),
            advice_error=np.zeros((count, advised, causes)),
            span=np.zeros((count, cutoffs, 2)),
            cut_at=np.full((count, cutoffs), np.nan),
            next_landing=np.full((count, 4), np.nan),
        )

    @property
    def half(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def reach(self) -> Floats:
        return np.abs(self.slope).sum(axis=2)

    @property
    def is_one_offer(self) -> Flags:
        """Advice has the last two coordinates for each member, and may still vary."""
        return ~np.any(self.half[:, : self.low.shape[1] - 2 * self.aim.shape[1]], axis=1)

    def at(self, point: Floats) -> Floats:
        """Coordinates, from points in [-1, 1]."""
        return np.where(point >= 1, self.high, self.low + (point + 1) * self.half)

    def limited(self, figure: int, least: float, most: float) -> "Cells":
        """The cells' parts in which a figure may lie between two values."""
        reach = np.abs(self.slope[:, figure]).sum(axis=1) + self.error[:, figure].sum(axis=1) + ROUNDING
        low, high = self.center[:, figure] - reach, self.center[:, figure] + reach
        within = (low >= least) & (high <= most)
        crossing = self.take(~within & (high >= least) & (low <= most))
        parts, sides = [self.take(within)], np.array([1.0, -1.0])
        for cells in map(crossing.take, crossing.conditions.alike()):
            error = np.repeat(cells.error[:, figure, None], 2, axis=1)
            slack = (
                np.minimum(sides * (cells.center[:, figure, None] - [least, most]), 1e30)
                + error.sum(axis=2)
                + ROUNDING
            )
            more = Table(
                sides[:, None] * cells.slope[:, figure, None],
                slack,
                error,
                np.full(slack.shape, Row.limit.value),
                np.zeros((*slack.shape, 2)),
            )
            parts.append(replace(cells, conditions=cells.conditions.table.joined(more).packed()))
        return Cells.merged(parts)

    def priced(self, block: Block, prices: Floats) -> Prices:
        gain, blame = (
            np.einsum("f,nfd->nd", prices, self.slope),
            np.einsum("f,nfe->ne", np.abs(prices), self.error),
        )
        value, point = self.center @ prices + blame.sum(axis=1), np.empty(gain.shape)
        for chosen, table in self.conditions.tables:
            optima = simplex.maximise(gain[chosen], table.rows, table.slack)
            value[chosen] += optima.bound
            point[chosen] = optima.point
            blame[chosen] += np.einsum("nc,nce->ne", optima.multipliers, table.blame)
        aim, fan = self._aim_advice(block, gain, value, point, blame)
        figures = (
            self.center
            + np.einsum("nfd,nd->nf", self.slope, point)
            + np.sign(prices) * self.error.sum(axis=2)
        )
        reach = np.abs(self.slope).sum(axis=2) + self.error.sum(axis=2)
        least, most = (
            np.maximum(self.extent[..., 0], self.center - reach),
            np.minimum(self.extent[..., 1], self.center + reach),
        )
        value = np.minimum(value, np.where(prices > 0, most, least) @ prices)
        return Prices(
            value,
            point,
            np.clip(figures, np.where(prices > 0, -np.inf, least), np.where(prices < 0, np.inf, most)),
            blame,
            aim,
            fan,
            value - blame[:, block.stale],
        )

    def _aim_advice(
        self, block: Block, gain: Floats, value: Floats, point: Floats, blame: Floats
    ) -> tuple[Floats, Floats]:
        """Where the next bounds on advice should look. Moves `point` to real advice, and adds to `blame`."""
        aim, fan = self.aim.copy(), self.fan / 2
        for place, start in enumerate(block.advice.values()):
            own = slice(start, start + 2)
            advised = np.flatnonzero(
                (self.high > self.low)[:, own].any(axis=1) & (value > -np.inf) & (self.conditions.counts > 0)
            )
            for chosen in (advised[alike] for alike in self.conditions[advised].alike()):
                cells = self.take(chosen)
                quality, subsidy = (gain[chosen, own] / np.maximum(cells.half[:, own], 1e-300)).T
                size = np.hypot(quality, subsidy)
                aim[chosen, place] = np.where(size > 0, np.arctan2(-subsidy, quality), aim[chosen, place])
                blame[chosen] += size[:, None] * cells.advice_error[:, place]
                # The corners of the bounds on advice need not exist. The best point that is known
                # to takes their place.
                touches, angles = cells.touches(start, point[chosen])
                worth = np.nan_to_num(
                    np.einsum("ncd,nd->nc", touches - point[chosen, None, own], gain[chosen, own]),
                    nan=-np.inf,
                    neginf=-np.inf,
                )
                best = np.arange(len(chosen)), worth.argmax(axis=1)
                found = (worth[best] > -np.inf) & (worth[best] <= 1e-5 * size)
                edge = cells.edge_angle(block, start, touches, point[chosen, start + 1])
                point[chosen[found], own] = touches[best][found]
                # A point from an old, loose bound can tie with a real one, so aim at the farthest.
                tied = worth >= (worth[best] - 1e-7 * size)[:, None]
                turns = np.where(tied, turn(angles, aim[chosen, place, None]), 0).max(axis=1)
                fan[chosen[found], place] = turns[found] / 2
                fan[chosen, place] = np.where(
                    np.isnan(edge), fan[chosen, place], turn(edge, aim[chosen, place])
                )
                unknown = size * turn(aim[chosen, place], cells.aim[:, place]) / 10
                blame[chosen, block.stale] += np.where(found, np.maximum(-worth[best], 0), unknown)
        return aim, fan

    def edge_angle(self, block: Block, start: int, touches: Floats, subsidy: Floats) -> Floats:
        """The direction that faces the edge between the touches on either side of a subsidy, or else NaN.

        It is for a fixed offer under a node's limits, where the prices say little of which edge matters.
        """
        limited = (self.conditions.table.kind == Row.limit).any(axis=1)
        fixed = ~self.half[:, : block.offer_width].any(axis=1)
        offset, every = touches[..., 1] - subsidy[:, None], np.arange(len(self))
        below = np.where(offset <= 0, offset, -np.inf).argmax(axis=1)
        above = np.where(offset > 0, offset, np.inf).argmin(axis=1)
        rise, run = ((touches[every, above] - touches[every, below]) * self.half[:, start : start + 2]).T
        between = (offset[every, below] <= 0) & (offset[every, above] > 0)
        return np.where(limited & fixed & between, np.arctan2(rise, run), np.nan)

    def touches(self, start: int, point: Floats) -> tuple[Floats, Floats]:
        """Where the best advice meets each bound on one member's advice, and that bound's direction.

        The offers are those at `point`. Other conditions give NaN.
        """
        rows, slack, _, kind, touch = self.conditions.table
        own = slice(start, start + 2)
        half, middle = np.maximum(self.half[:, None, own], 1e-100), (self.low + self.half)[:, None, own]
        mine = (kind == Row.tie_break) & rows[..., own].any(axis=2)
        size = np.where(mine, np.linalg.norm(rows[..., own] / half, axis=2), np.nan)
        inward = rows[..., own] / half / size[..., None]
        room = (
            np.einsum("ncd,nd->nc", rows, point)
            - np.einsum("ncd,nd->nc", rows[..., own], point[:, own])
            + slack
        ) / size
        touch = touch - middle
        touch = touch - inward * ((inward * touch).sum(axis=2) + room)[..., None]
        # An old bound is a loose one, and newer ones may cut its point off.
        excess = -np.nan_to_num(np.einsum("ncd,nkd->nck", touch, inward) + room[:, None]).min(
            axis=2, initial=0
        )
        inward[(excess > 1e-5) | (np.abs(touch) > half + 1e-5).any(axis=2)] = np.nan
        return (touch + inward * excess[..., None]) / half, np.arctan2(inward[..., 1], -inward[..., 0])

    def assured(self, prices: Floats) -> Floats:
        """What some point of each cell is sure to be worth: every error is taken against it. May be -inf."""
        worth = self.center @ prices - self.error.sum(axis=2) @ np.abs(prices)
        for chosen, table in self.conditions.tables:
            worth[chosen] += simplex.maximise(
                prices @ self.slope[chosen], table.rows, table.slack - 2 * table.blame.sum(axis=2)
            ).bound
        return worth

    def doubt(self, point: Floats) -> Floats:
        """By cause, the error of the conditions that the point may not really meet."""
        (rows, slack, blame, *_), owner = self.conditions.flat, self.conditions.owner
        unsure = (rows * point[owner]).sum(axis=1) + slack < 2 * blame.sum(axis=1)
        total = np.zeros((len(self), blame.shape[1]))
        np.add.at(total, owner[unsure], blame[unsure])
        return total


def turn(one: Floats, other: Floats) -> Floats:
    """The angle between two directions."""
    return np.abs((one - other + np.pi) % (2 * np.pi) - np.pi)
