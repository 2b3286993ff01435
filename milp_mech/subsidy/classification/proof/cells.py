"""Cells: parts of a block's regimes, each with a linear enclosure of its figures and of its conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milp_mech.subsidy.classification.proof import simplex
from milp_mech.subsidy.classification.proof.blocks import Block
from milp_mech.subsidy.piecewise import Floats, Indices

# Conditions may be missed by this much, for rounding. It is far below the game's tolerance.
ROUNDING = 2e-13


class Row(IntEnum):
    """What a condition expresses. The first three are the names of rows in the Pyomo model."""

    ic = 0
    ir = 1
    tie_break = 2
    limit = 3


class Conditions(NamedTuple):
    """`rows @ e + slack >= 0` for every mechanism of a cell, with e in [-1, 1] across its box."""

    rows: Floats
    slack: Floats
    blame: Floats  # how much of the slack is the enclosure's error, by cause
    kind: Indices

    def joined(self, *others: "Conditions") -> "Conditions":
        return Conditions(*(np.concatenate(parts, axis=1) for parts in zip(self, *others, strict=True)))

    def compact(self, wanted: Any = True) -> "Conditions":
        """Scale the rows, and keep only the wanted ones that may cut a box."""
        error, size = self.blame.sum(axis=2), np.abs(self.rows).sum(axis=2)
        cuts = (self.slack - 2 * error < size) & wanted
        order = np.argsort(~cuts, axis=1, kind="stable")[:, : cuts.sum(axis=1).max(initial=0)]
        at = np.arange(len(order))[:, None], order
        scale = np.where(cuts, 1 / np.maximum(size + error, ROUNDING), 0)[at]
        slack = np.where(cuts[at], self.slack[at] * scale, 1.0)
        return Conditions(
            self.rows[at] * scale[..., None], slack, self.blame[at] * scale[..., None], self.kind[at]
        )

    def padded(self, count: int) -> "Conditions":
        more = count - self.slack.shape[1]
        extra = (
            np.full((len(part), more, *part.shape[2:]), fill, part.dtype)
            for part, fill in zip(self, (0, 1, 0, 0), strict=True)
        )
        return self.joined(Conditions(*extra)) if more else self


class Prices(NamedTuple):
    """What some cells are worth when each figure has a price."""

    value: Floats  # no mechanism of the cell is worth more
    point: Floats  # where the enclosure is worth most, in [-1, 1]
    figures: Floats  # the optimistic figures there
    blame: Floats  # how much of the value may be error, by cause
    aim: Floats  # the direction in which advice is worth most, for each advised member


@dataclass(frozen=True, eq=False)
class Cells:
    """The first axis of every field is the cell."""

    regime: Indices
    low: Floats
    high: Floats
    window: Floats  # the least and greatest score of each cutoff; equal where it is pinned to an atom
    landings: Floats  # see `steps`; NaN in a free slot
    level: Indices  # of the slabs
    size: Indices  # about how many slabs an enclosure visits
    aim: Floats  # the direction of the newest bound on advice
    fan: Floats  # how far to each side of it two more bounds are taken
    conditions: Conditions
    center: Floats
    slope: Floats
    error: Floats  # by figure and cause
    advice_error: Floats
    span: Floats  # the range of each cutoff
    cut_at: Floats  # a good place to split it, or NaN for its middle
    next_landing: Floats

    def __len__(self) -> int:
        return len(self.regime)

    def take(self, chosen: Indices | NDArray[np.bool_] | slice) -> "Cells":
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        conditions = Conditions(*(values[chosen] for values in parts.pop("conditions")))
        return Cells(conditions=conditions, **{name: values[chosen] for name, values in parts.items()})

    @staticmethod
    def merged(several: Sequence["Cells"]) -> "Cells":
        count = max(cells.conditions.slack.shape[1] for cells in several)
        padded = (cells.conditions.padded(count) for cells in several)
        names = [part.name for part in fields(Cells) if part.name != "conditions"]
        joined = {name: np.concatenate([getattr(cells, name) for cells in several]) for name in names}
        return Cells(conditions=Conditions(*map(np.concatenate, zip(*padded, strict=True))), **joined)

    @staticmethod
    def roots(block: Block) -> "Cells":
        """One cell for each regime, not yet enclosed."""
        count, causes, cutoffs, advised = (
            len(block.regimes),
            block.data + 1,
            block.windows[-1],
            len(block.advice),
        )
        low, high = np.array([block.box(regime) for regime in block.regimes]).transpose(1, 0, 2)
        none = np.zeros((count, 0), dtype=np.intp)
        return Cells(
            regime=np.arange(count),
            low=low,
            high=high,
            window=np.tile([-np.inf, np.inf], (count, cutoffs, 1)),
            landings=np.full((count, block.landing_slots, 5), np.nan),
            level=np.zeros(count, dtype=np.intp),
            size=np.zeros(count, dtype=np.intp),
            aim=np.full((count, advised), np.pi / 4),
            fan=np.full((count, advised), 2 * np.pi / 3),
            conditions=Conditions(
                np.zeros((count, 0, block.width)), none * 1.0, np.zeros((count, 0, causes)), none
            ),
            center=np.zeros((count, len(block.keys))),
            slope=np.zeros((count, len(block.keys), block.width)),
            error=np.zeros((count, len(block.keys), causes)),
            advice_error=np.zeros((count, advised, causes)),
            span=np.zeros((count, cutoffs, 2)),
            cut_at=np.full((count, cutoffs), np.nan),
            next_landing=np.full((count, 4), np.nan),
        )

    @property
    def half(self) -> Floats:
        return (self.high - self.low) / 2

    def at(self, point: Floats) -> Floats:
        """Coordinates, from points in [-1, 1]."""
        return np.where(point >= 1, self.high, self.low + (point + 1) * self.half)

    def limited(self, figure: int, least: float, most: float) -> "Cells":
        """The cells' parts in which a figure may lie between two values."""
        center, slope, error = self.center[:, figure], self.slope[:, figure], self.error[:, figure]
        sides = np.array([1.0, -1.0])
        slack = (
            np.minimum(sides * (center[:, None] - [least, most]), 1e30)
            + error.sum(axis=1)[:, None]
            + ROUNDING
        )
        kind = np.full(slack.shape, Row.limit.value)
        more = Conditions(sides[:, None] * slope[:, None], slack, np.repeat(error[:, None], 2, axis=1), kind)
        inside = (slack + np.abs(slope).sum(axis=1)[:, None] >= 0).all(axis=1)
        return replace(self, conditions=self.conditions.joined(more).compact()).take(inside)

    def priced(self, block: Block, prices: Floats) -> Prices:
        gain = prices @ self.slope
        optima = simplex.maximise(gain, self.conditions.rows, self.conditions.slack)
        blame, spare = np.abs(prices) @ self.error, self.error.sum(axis=2)
        value = self.center @ prices + blame.sum(axis=1) + optima.bound
        figures = self.center + np.einsum("nfd,nd->nf", self.slope, optima.point) + np.sign(prices) * spare
        blame += np.einsum("nc,nce->ne", optima.multipliers, self.conditions.blame)
        aim = self.aim.copy()
        for place, start in enumerate(block.advice.values()):
            half = self.half[:, start : start + 2]
            quality, subsidy = (gain[:, start : start + 2] / np.maximum(half, 1e-300)).T
            size = np.hypot(quality, subsidy)
            aim[:, place] = np.where(size > 0, np.arctan2(-subsidy, quality), aim[:, place])
            blame += size[:, None] * self.advice_error[:, place]
            blame[:, block.stale] += size * turn(aim[:, place], self.aim[:, place]) * half.sum(axis=1)
        return Prices(value, optima.point, figures, blame, aim)

    def assured(self, prices: Floats) -> Floats:
        """What some point of each cell is sure to be worth: every error is taken against it. May be -inf."""
        known = self.conditions
        inner = simplex.maximise(prices @ self.slope, known.rows, known.slack - 2 * known.blame.sum(axis=2))
        return self.center @ prices - self.error.sum(axis=2) @ np.abs(prices) + inner.bound

    def doubt(self, point: Floats) -> Floats:
        """By cause, the error of the conditions that the point may not really meet."""
        known = self.conditions
        room = np.einsum("ncd,nd->nc", known.rows, point) + known.slack
        return np.einsum("nc,nce->ne", room < 2 * known.blame.sum(axis=2), known.blame)


def turn(one: Floats, other: Floats) -> Floats:
    """The angle between two directions."""
    return np.abs((one - other + np.pi) % (2 * np.pi) - np.pi)
