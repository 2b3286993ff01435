"""The linear conditions of many cells.

`rows @ e + slack >= 0` for every mechanism, with e in [-1, 1] across its box.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.subsidy.data.piecewise import spans

# Conditions may be missed by this much, for rounding. It is far below the game's tolerance.
ROUNDING = 2e-13


class Row(IntEnum):
    """What a condition expresses. The first three are the names of rows in the Pyomo model."""

    ic = 0
    ir = 1
    tie_break = 2
    limit = 3


class Table(NamedTuple):
    """Conditions side by side: (cell, condition, ...).

    Cells with fewer are padded with ones that always hold.
    """

    rows: Floats
    slack: Floats
    blame: Floats  # how much of the slack is the enclosure's error, by cause
    kind: Indices
    touch: Floats  # for a bound on advice: the quality and subsidy that the best advice in its direction adds

    def joined(self, other: "Table") -> "Table":
        return Table(*(np.concatenate(parts, axis=1) for parts in zip(self, other, strict=True)))

    def packed(self, wanted: Any = True) -> "Conditions":
        """Only the wanted conditions that may cut a box, scaled."""
        error, size = self.blame.sum(axis=2), np.abs(self.rows).sum(axis=2)
        cuts = (self.slack - 2 * error < size) & wanted
        scale = 1 / np.maximum((size + error)[cuts], ROUNDING)
        flat = Table(
            self.rows[cuts] * scale[:, None],
            self.slack[cuts] * scale,
            self.blame[cuts] * scale[:, None],
            self.kind[cuts],
            self.touch[cuts],
        )
        return Conditions(flat, cuts.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Conditions:
    """The same end to end, since most cells have a few and a cell with advice can have a hundred."""

    flat: Table
    counts: Indices

    @staticmethod
    def none(cells: int, width: int, causes: int) -> "Conditions":
        flat = Table(
            np.zeros((0, width)),
            np.zeros(0),
            np.zeros((0, causes)),
            np.zeros(0, dtype=np.intp),
            np.zeros((0, 2)),
        )
        return Conditions(flat, np.zeros(cells, dtype=np.intp))

    @staticmethod
    def merged(several: Sequence["Conditions"]) -> "Conditions":
        flat = Table(*map(np.concatenate, zip(*(own.flat for own in several), strict=True)))
        return Conditions(flat, np.concatenate([own.counts for own in several]))

    def __getitem__(self, chosen: Any) -> "Conditions":
        stop, counts = np.cumsum(self.counts)[chosen], self.counts[chosen]
        _, row = spans(stop - counts, stop)
        return Conditions(Table._make(part[row] for part in self.flat), counts)

    @cached_property
    def owner(self) -> Indices:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def table(self) -> Table:
        used = np.arange(self.counts.max(initial=0)) < self.counts[:, None]
        table = Table(
            *(
                np.full((*used.shape, *part.shape[1:]), fill, part.dtype)
                for part, fill in zip(self.flat, (0, 1, 0, 0, 0), strict=True)
            )
        )
        for padded, part in zip(table, self.flat, strict=True):
            padded[used] = part
        return table

    def alike(self) -> Iterator[Indices]:
        """Groups of cells with about as many conditions, whose table wastes little."""
        size = np.searchsorted([3, 10], self.counts) if len(self.counts) > 300 else self.counts > 10
        return (np.flatnonzero(size == own) for own in np.unique(size))

    @cached_property
    def tables(self) -> list[tuple[Indices, Table]]:
        return [(chosen, self[chosen].table) for chosen in self.alike()]
