"""Boxes of offers, with what is known of a block's figures in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.boxes import Boxes
from milp_mech.subsidy.bounds.people.kernel.records import MOST_PARTS


@dataclass(eq=False)
class PeopleCells(Boxes):
    # Where a smaller box starts from
    codes: np.ndarray  # of objects: the entries of those who are not settled. Cells may share a list
    mass: Floats  # of those people
    has_ghosts: Flags
    settled: Floats  # the others' form of each sum: its slopes, its value at 0 and its error

    # The figures are within `error + spread` of `center + slope @ place`. Those with no form give `spread`.
    center: Floats
    slope: Floats
    error: Floats
    spread: Floats

    # At its own prices the cell is worth at most `top`.
    prices: Floats
    top: Floats
    best: Floats  # the offer at which it may be
    column: Floats  # figures there
    layers: Floats  # the top of each layer of its grid, by coordinate
    stride: Floats  # between those layers
    is_layer: Flags  # it was trimmed off a cell, and has only that cell's enclosure

    # What guides the split
    doubt: Floats  # half the priced range of the people who have no form
    blame: Floats  # for the error, by coordinate
    plane: Floats  # that most people share: slopes, constant, tolerance, share of the mass in doubt, people
    heaviest: Floats  # the most that one person's choice is worth, and the entry of their best option
    thickness: Floats  # the error of the slices that are too thick

    @classmethod
    def unknown(cls, box: Boxes, codes: np.ndarray, keys: int, parts: int, sums: int) -> "PeopleCells":
        """One box, in which nobody is settled."""
        width, lists = box.low.shape[1], np.empty(1, dtype=object)
        lists[0] = codes
        shapes: dict[str, tuple[int, ...]] = {
            **dict.fromkeys(("top", "doubt", "thickness"), ()),
            **dict.fromkeys(("center", "error", "spread", "prices", "column"), (keys,)),
            **dict.fromkeys(("blame", "best", "stride"), (width,)),
            "settled": (parts * sums, width + 2),
            "slope": (keys, width),
            "layers": (width, MOST_PARTS),
            "plane": (width + 4,),
            "heaviest": (2,),
        }
        arrays: dict[str, Any] = {name: np.zeros((1, *shape)) for name, shape in shapes.items()}
        flags = {name: np.zeros(1, dtype=bool) for name in ("has_ghosts", "is_layer")}
        return cls(**(vars(box) | arrays | flags), codes=lists, mass=np.full(1, float(parts)))

    @property
    def reach(self) -> Floats:
        return np.abs(self.slope).sum(axis=2) + self.error + self.spread

    @property
    def sizes(self) -> Indices:
        return np.fromiter(map(len, self.codes), np.intp, len(self))
