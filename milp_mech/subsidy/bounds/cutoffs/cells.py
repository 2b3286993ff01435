"""Cells: boxes of offers in one regime, each with a linear enclosure of its figures and of its conditions.

A point of a cell is given as e in [-1, 1] across its box. Every mechanism of the cell meets its rows,
`rows @ e + slack >= 0`, and has figures within `error` of `center + slope @ e`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import CELL_ROUNDING, HUGE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock
from milp_mech.subsidy.data.piecewise import spans

# The first three cuts on advice are a third of a turn apart.
FIRST_DIRECTION, FIRST_SPREAD = np.pi / 4, 2 * np.pi / 3


class RowKind(IntEnum):
    """What a row expresses. The first three are the names of rows in the Pyomo model."""

    ic = 0
    ir = 1
    tie_break = 2  # a cut on advice
    limit = 3  # on a figure, from a branch of the designer's search


class RowTable(NamedTuple):
    """Rows side by side, as (cell, row, ...). Cells with fewer are padded with rows that always hold."""

    rows: Floats
    slack: Floats
    error: Floats  # how much of the slack is the enclosure's error, by source
    kind: Indices
    support: Floats  # of a cut on advice: the quality and subsidy that the best advice in its direction adds

    def joined(self, other: "RowTable") -> "RowTable":
        return RowTable(*(np.concatenate(parts, axis=1) for parts in zip(self, other, strict=True)))

    def packed(self, wanted: Flags | bool = True) -> "PackedRows":
        """Only the wanted rows that may cut a box, scaled."""
        error, size = self.error.sum(axis=2), np.abs(self.rows).sum(axis=2)
        cuts = (self.slack - 2 * error < size) & wanted
        scale = 1 / np.maximum((size + error)[cuts], CELL_ROUNDING)
        rows, slack, error, kind, support = (part[cuts] for part in self)
        flat = RowTable(rows * scale[:, None], slack * scale, error * scale[:, None], kind, support)
        return PackedRows(flat, cuts.sum(axis=1))


@dataclass(frozen=True, eq=False)
class PackedRows:
    """The same end to end, since most cells have a few and a cell with advice can have a hundred."""

    flat: RowTable
    counts: Indices

    def __getitem__(self, chosen: Indices | Flags | slice) -> "PackedRows":
        stop, counts = np.cumsum(self.counts)[chosen], self.counts[chosen]
        _, row = spans(stop - counts, stop)
        return PackedRows(RowTable._make(part[row] for part in self.flat), counts)

    @cached_property
    def table(self) -> RowTable:
        used = np.arange(self.counts.max(initial=0)) < self.counts[:, None]
        table = RowTable._make(np.zeros((*used.shape, *part.shape[1:]), part.dtype) for part in self.flat)
        table.slack[:] = 1
        for padded, part in zip(table, self.flat, strict=True):
            padded[used] = part
        return table

    def alike(self) -> Iterator[Indices]:
        """Sets of cells with about as many rows, whose table wastes little."""
        sizes = np.searchsorted([3, 10], self.counts) if len(self.counts) > 300 else self.counts > 10
        return (np.flatnonzero(sizes == size) for size in np.unique(sizes))

    @cached_property
    def tables(self) -> list[tuple[Indices, RowTable]]:
        return [(chosen, self[chosen].table) for chosen in self.alike()]


@dataclass(frozen=True, eq=False)
class OfferCells:
    """The first axis of every field is the cell."""

    # Which mechanisms a cell holds
    regime: Indices
    low: Floats
    high: Floats
    window: Floats  # the least and greatest score of each cutoff; equal where it is pinned to an atom
    knot_sides: Floats  # see `likelihood`; NaN in a free slot
    # How it is to be enclosed
    level: Indices  # of the bins near cutoffs, and of those within bands, which is no finer
    size: Indices  # about how many bins that visits
    direction: Floats  # for each advised group: the angle of the newest cut on advice
    spread: Floats  # how far to each side of it two more cuts are taken
    # Its enclosure
    conditions: PackedRows
    center: Floats
    slope: Floats
    error: Floats  # by figure and source
    extent: Floats  # the least and most of each figure, where that is known apart from the above
    advice_error: Floats  # of the newest cut, by advised group and source
    cutoff_range: Floats
    # Where it would best be split
    cut_at: Floats  # in each cutoff's range, or NaN for its middle
    next_knot: Floats  # a knot side, but for the side

    @staticmethod
    def roots(block: OfferBlock) -> "OfferCells":
        """The first cells of every regime, not yet enclosed."""
        boxes = [(r, *box) for r, regime in enumerate(block.regimes) for box in block.root_boxes(regime)]
        regime, low, high = map(np.array, zip(*boxes, strict=True))
        count, figures, sources = len(boxes), len(block.keys), block.sources.total
        cutoffs, advised = block.first_cutoff[-1], len(block.advice)
        no_rows = RowTable(
            np.zeros((0, block.width)), np.zeros(0), np.zeros((0, sources)), regime[:0], np.zeros((0, 2))
        )
        return OfferCells(
            regime=regime,
            low=low,
            high=high,
            window=np.tile([-np.inf, np.inf], (count, cutoffs, 1)),
            knot_sides=np.full((count, block.knot_slots, 5), np.nan),
            level=np.zeros((count, 2), dtype=np.intp),
            size=np.zeros(count, dtype=np.intp),
            direction=np.full((count, advised), FIRST_DIRECTION),
            spread=np.full((count, advised), FIRST_SPREAD),
            conditions=PackedRows(no_rows, np.zeros(count, dtype=np.intp)),
            center=np.zeros((count, figures)),
            slope=np.zeros((count, figures, block.width)),
            error=np.zeros((count, figures, sources)),
            extent=np.tile([-HUGE, HUGE], (count, figures, 1)),
            advice_error=np.zeros((count, advised, sources)),
            cutoff_range=np.zeros((count, cutoffs, 2)),
            cut_at=np.full((count, cutoffs), np.nan),
            next_knot=np.full((count, 4), np.nan),
        )

    @staticmethod
    def joined(several: Sequence["OfferCells"]) -> "OfferCells":
        names = (part.name for part in fields(OfferCells) if part.name != "conditions")
        arrays = {name: np.concatenate([getattr(cells, name) for cells in several]) for name in names}
        flat = RowTable(*map(np.concatenate, zip(*(cells.conditions.flat for cells in several), strict=True)))
        counts = np.concatenate([cells.conditions.counts for cells in several])
        return OfferCells(**arrays, conditions=PackedRows(flat, counts))

    def __len__(self) -> int:
        return len(self.regime)

    def take(self, chosen: Indices | Flags | slice) -> "OfferCells":
        return OfferCells(*(getattr(self, part.name)[chosen] for part in fields(self)))

    @property
    def half(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def reach(self) -> Floats:
        return np.abs(self.slope).sum(axis=2)

    @property
    def is_one_offer(self) -> Flags:
        """Advice has the last two coordinates for each advised group, and may still vary."""
        return ~np.any(self.half[:, : self.low.shape[1] - 2 * self.direction.shape[1]], axis=1)

    def at(self, point: Floats) -> Floats:
        """Coordinates, from points in [-1, 1]."""
        return np.where(point >= 1, self.high, self.low + (point + 1) * self.half)

    def limited(self, figure: int, least: float, most: float) -> "OfferCells":
        """The cells' parts in which a figure may lie between two values."""
        reach = np.abs(self.slope[:, figure]).sum(axis=1) + self.error[:, figure].sum(axis=1) + CELL_ROUNDING
        low, high = self.center[:, figure] - reach, self.center[:, figure] + reach
        within = (low >= least) & (high <= most)
        crossing = self.take(~within & (high >= least) & (low <= most))
        parts, sides = [self.take(within)], np.array([1.0, -1.0])
        for cells in map(crossing.take, crossing.conditions.alike()):
            rows = sides[:, None] * cells.slope[:, figure, None]
            error = np.repeat(cells.error[:, figure, None], 2, axis=1)
            room = np.minimum(sides * (cells.center[:, figure, None] - [least, most]), HUGE)
            slack = room + error.sum(axis=2) + CELL_ROUNDING
            kind = np.full(slack.shape, RowKind.limit.value)
            limits = RowTable(rows, slack, error, kind, np.zeros((*slack.shape, 2)))
            parts.append(replace(cells, conditions=cells.conditions.table.joined(limits).packed()))
        return OfferCells.joined(parts)
