"""Boxes of directions, and the fewest errors that any direction in a box can make.

Each point takes its most favourable score in the box. One sweep of the threshold over those scores then
gives a bound for every direction in the box and every threshold.
"""

import numpy as np

from milp_mech.core.tolerances import LEAST_PADDING, SCORE_NOISE
from milp_mech.core.types import Floats
from milp_mech.erm.data import Counts
from milp_mech.erm.space import Space

# Scores are swept this many at a time, which keeps them in the processor's cache.
CHUNK = 50_000
# This many closed boxes are remembered.
REMEMBERED = 4096


def cube_faces(dimension: int) -> np.ndarray:
    """The first boxes: every direction is a positive multiple of a point on a face of the cube.

    A box has a `centre`, `half` of each side, a `bound`, and an `age`: the splits since that bound last rose.
    """
    fields = [("centre", float, (dimension,)), ("half", float, (dimension,)), ("bound", int), ("age", int)]
    boxes = np.zeros(2 * dimension, fields)
    boxes["centre"] = np.concatenate([np.eye(dimension), -np.eye(dimension)])
    boxes["half"] = 1 - np.abs(boxes["centre"])
    return boxes


def joined(parts: list[np.ndarray]) -> np.ndarray:
    # As raw bytes, which skips numpy's slow matching of fields.
    return np.concatenate([boxes.view(np.uint8) for boxes in parts]).view(parts[0].dtype)


def halves(boxes: np.ndarray, spreads: Floats) -> np.ndarray:
    """Split each box across the side along which scores change most."""
    side = np.repeat((boxes["half"] * (spreads + np.finfo(float).tiny)).argmax(axis=1), 2)
    children = np.repeat(boxes, 2)
    rows = np.arange(len(children))
    children["half"][rows, side] /= 2
    children["centre"][rows, side] += children["half"][rows, side] * (rows % 2 * 2 - 1)
    children["age"] += 1
    return children


def doubled(centre: Floats, half: Floats) -> tuple[Floats, Floats]:
    """The box from which halving every side gives this one."""
    side = np.where(half > 0, 4 * half, 1.0)
    return np.where(half > 0, (np.floor((centre + 1) / side) + 0.5) * side - 1, centre), 2 * half


def facets(box: np.void) -> np.ndarray:
    """The boundary of a box, as boxes with one side fewer."""
    side = np.repeat(np.flatnonzero(box["half"]), 2)
    children = np.full(len(side), box, box.dtype)
    rows = np.arange(len(children))
    children["centre"][rows, side] += box["half"][side] * (rows % 2 * 2 - 1)
    children["half"][rows, side] = 0
    return children


def reach_range(space: Space, centre: Floats, half: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest reach in each box."""
    return space.reach(np.maximum(np.abs(centre) - half, 0)), space.reach(np.abs(centre) + half)


class Sweeper:
    """Sweeps thresholds for many boxes at once.

    Each point's `net` rides in the last bits of its score, so a plain sort replaces the far slower argsort.
    Scores are padded by more than those bits can change them.
    """

    def __init__(self, space: Space, direction: Floats) -> None:
        """Scores are measured from a point near the boundary of `direction`, so contested ones vary least."""
        self.space = space
        self._offset = int(np.abs(space.net).max())
        self._codes = space.net + self._offset
        self._mask = (1 << (2 * self._offset).bit_length()) - 1
        lifted = np.column_stack([space.points, space.rewards])
        pivot = space.pivot(direction)
        lifted -= pivot
        padding = (8 * SCORE_NOISE + self._mask * 2.0**-49) * (space.sizes + np.abs(pivot)) + LEAST_PADDING
        sign = np.sign(space.net)[:, None]
        self._terms = np.ascontiguousarray(np.hstack([lifted, sign * np.abs(lifted), sign * padding]).T)

    def bounds(self, boxes: np.ndarray) -> Counts:
        """No direction in a box makes fewer errors."""
        low, high = reach_range(self.space, boxes["centre"], boxes["half"])
        centre = np.column_stack([boxes["centre"], (low + high) / 2])
        half = np.column_stack([boxes["half"], (high - low) / 2])
        return self._sweep(np.hstack([centre, half, np.abs(centre) + half]))

    def errors(self, directions: Floats) -> Counts:
        """Each direction makes at most this many errors."""
        centre = np.column_stack([directions, self.space.reach(directions)])
        return self._sweep(np.hstack([centre, np.zeros_like(centre), -np.abs(centre)]))

    def _sweep(self, factors: Floats) -> Counts:
        step = max(CHUNK // max(len(self._codes), 1), 1)
        extra = np.empty(len(factors), dtype=np.int64)
        for start in range(0, len(factors), step):
            scores = factors[start : start + step] @ self._terms
            bits = scores.view(np.int64)
            bits &= ~self._mask
            bits |= self._codes
            scores.sort(axis=1)
            bits &= self._mask
            bits -= self._offset
            extra[start : start + step] = np.cumsum(bits, axis=1, out=bits).min(axis=1, initial=0)
        return self.space.accepting_all + extra


class ClosedBoxes:
    """The latest boxes that were shown to hold no better direction."""

    def __init__(self, dimension: int) -> None:
        self._limits = np.full((2 * dimension, REMEMBERED), -np.inf)
        self._count = 0

    def add(self, centre: Floats, half: Floats) -> None:
        self._limits[:, self._count % REMEMBERED] = np.append(half + centre, half - centre)
        self._count += 1

    def cover(self, centre: Floats, half: Floats) -> bool:
        limits = np.append(half + centre, half - centre)[:, None]
        return bool((limits <= self._limits[:, : self._count]).all(axis=0).any())
