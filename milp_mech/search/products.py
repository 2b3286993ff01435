"""Products of two variables on a box: McCormick envelopes, tangent cuts and spatial branching."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.program import Program


class Box(NamedTuple):
    lower: Floats
    upper: Floats

    @property
    def width(self) -> Floats:
        return self.upper - self.lower

    @property
    def middle(self) -> Floats:
        return (self.lower + self.upper) / 2

    @property
    def size(self) -> Floats:
        """The magnitude of each variable, or 1 where it has none."""
        size = np.maximum(np.abs(self.lower), np.abs(self.upper))
        return np.where(np.isfinite(size) & (size > 0), size, 1.0)

    def narrowed(self, columns: int | list[int] | Flags, lower: ArrayLike, upper: ArrayLike) -> "Box":
        box = Box(self.lower.copy(), self.upper.copy())
        box.lower[columns] = lower
        box.upper[columns] = upper
        return box

    def halves(self, column: int, below: float, above: float) -> list["Box"]:
        return [
            self.narrowed(column, self.lower[column], below),
            self.narrowed(column, above, self.upper[column]),
        ]


class Planes(NamedTuple):
    """Tangent planes of some products, each touching where the two factors have these values."""

    product: Indices
    first: Floats
    second: Floats

    def joined(self, *others: "Planes") -> "Planes":
        return Planes(*map(np.concatenate, zip(self, *others, strict=True)))

    def take(self, kept: Flags | Indices | slice) -> "Planes":
        return Planes(self.product[kept], self.first[kept], self.second[kept])


NO_PLANES = Planes(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Products:
    """x[result] = x[first] * x[second], for each product."""

    result: Indices
    first: Indices
    second: Indices

    @cached_property
    def squares(self) -> Indices:
        return np.flatnonzero(self.first == self.second)

    def errors(self, point: Floats) -> Floats:
        """By how much each product's variable falls short of the product."""
        return point[self.first] * point[self.second] - point[self.result]

    def tangents(self, firsts: Floats, seconds: Floats) -> Planes:
        """One plane for each product, with each of its two factors read from a point."""
        return Planes(np.arange(len(self.first)), firsts[self.first], seconds[self.second])

    def mccormick(self, box: Box) -> list[Planes]:
        """The planes at the four corners of each product's box: two under it, and then two over it."""
        low, high = box
        return [self.tangents(*corner) for corner in ((low, low), (high, high), (low, high), (high, low))]

    def equations(self, planes: Planes) -> tuple[Indices, Indices, Floats, Floats]:
        """The planes as `A x = level`: the rows, columns and values of A's entries, and the levels."""
        k = planes.product
        is_square = self.first[k] == self.second[k]
        on_first = np.where(is_square, planes.first + planes.second, planes.second)
        on_second = np.where(is_square, 0.0, planes.first)
        rows = np.tile(np.arange(len(k)), 3)
        columns = np.concatenate([self.result[k], self.first[k], self.second[k]])
        values = np.concatenate([np.ones(len(k)), -on_first, -on_second])
        used = values != 0
        return rows[used], columns[used], values[used], -planes.first * planes.second

    def near_planes(
        self, program: Program, planes: Planes, below: Floats | float, above: Floats | float
    ) -> Program:
        """The program with rows that keep each product's variable within these distances of its planes."""
        rows, columns, values, level = self.equations(planes)
        return program.with_rows(rows, columns, values, level - below, level + above)

    def widths(self, box: Box, root: Box) -> Floats:
        """The share of its range in `root` that is left to each first factor, and to each second."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(box.width / root.width)[[self.first, self.second]]

    def branch(self, product: int, box: Box, root: Box, point: Floats) -> list[Box]:
        """Split a product's wider factor near the point, but leave each part at least a fifth."""
        first, second = self.widths(box, root)[:, product]
        column = int(self.first[product] if first >= second else self.second[product])
        low, high = box.lower[column], box.upper[column]
        at = np.clip(point[column], low + (high - low) / 5, high - (high - low) / 5)
        return box.halves(column, at, at)
