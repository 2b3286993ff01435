"""A checked instance of strategic classification: people, and what their moves cost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Instance
from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.core.types import Flags, Floats

Counts = NDArray[np.int64]
Norm = Literal["l1", "l2", "linf"]

ORDER = {"l1": 1.0, "l2": 2.0, "linf": np.inf}


def dual_norm(norm: Norm, vectors: Floats) -> Floats:
    """The dual norm along the last axis."""
    if norm == "l2":
        return np.sqrt(np.square(vectors).sum(axis=-1))
    return np.abs(vectors).max(axis=-1, initial=0.0) if norm == "l1" else np.abs(vectors).sum(axis=-1)


def steepest(norm: Norm, vector: Floats) -> Floats:
    """The move of cost 1 that raises `vector @ move` most. It is also a subgradient of the dual norm."""
    if not vector.any():
        return np.zeros_like(vector)
    if norm == "l2":
        return vector / dual_norm(norm, vector)
    return np.sign(vector) * (norm == "linf" or np.arange(len(vector)) == np.abs(vector).argmax())


@dataclass(frozen=True, eq=False)
class Cost:
    """A seminorm: a move costs the norm of the `priced` entries of `move @ basis`.

    Its `free` entries cost nothing, and the rest are immutable. Weights w have coordinates v, with
    w = basis @ v.
    """

    norm: Norm
    basis: Floats
    inverse: Floats
    priced: Flags
    free: Flags
    rotated: bool = False

    @classmethod
    def weighted(cls, norm: Norm, weights: Floats) -> Self:
        priced = (weights > 0) & np.isfinite(weights)
        scale = np.where(priced, weights, 1.0)
        return cls(norm, np.diag(scale), np.diag(1 / scale), priced, weights == 0)

    @classmethod
    def quadratic(cls, matrix: Floats) -> Self:
        """The cost sqrt(move' C move). Directions in the null space of C are free."""
        diagonal = np.diag(matrix)
        scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        unitless = matrix / np.outer(scale, scale)
        if np.abs(unitless - unitless.T).max() > TIE:
            raise InputError("must be symmetric")
        values, vectors = np.linalg.eigh(unitless)
        if values[0] < -ROUNDING or matrix[diagonal <= 0].any():
            raise InputError("must be positive semidefinite, so that every move has a cost")
        if not (matrix - np.diag(diagonal)).any():
            return cls.weighted("l2", np.sqrt(diagonal))
        free = values <= ROUNDING
        lengths = np.sqrt(np.where(free, 1.0, values))
        basis, inverse = scale[:, None] * vectors * lengths, (vectors / lengths / scale[:, None]).T
        return cls("l2", basis, inverse, ~free, free, rotated=True)

    def reach(self, weights: Floats) -> float:
        """|w|*: the score that one unit of cost buys. Infinite with weight on a free feature."""
        coordinates = self.inverse @ weights
        if self._free_part(coordinates).any():
            return np.inf
        return float(dual_norm(self.norm, coordinates[self.priced]))

    def cheapest_move(self, weights: Floats) -> Floats:
        """The cheapest move that raises the score by 1, or zeros if no move changes it."""
        coordinates = self.inverse @ weights
        step = self._free_part(coordinates)
        if not step.any():
            step = steepest(self.norm, coordinates * self.priced)
        return step @ self.inverse / (step @ coordinates or 1.0)

    def _free_part(self, coordinates: Floats) -> Floats:
        # Rotating by a matrix leaves noise where there should be nothing.
        noise = ROUNDING * np.abs(coordinates).max() if self.rotated else 0.0
        return np.where(self.free & (np.abs(coordinates) > noise), coordinates, 0.0)


@dataclass(frozen=True, eq=False)
class DistinctPoints:
    """The distinct pairs of features and reward, sorted, so that the order of the rows cannot matter."""

    features: Floats
    rewards: Floats
    positives: Counts  # the rows at each point with a positive label
    negatives: Counts
    of_row: Counts  # the point of each row

    @property
    def net(self) -> Counts:
        return self.positives - self.negatives

    def errors(self, accepted: Flags) -> int:
        return int(np.where(accepted, self.negatives, self.positives).sum())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ErmInstance(Instance):
    names: tuple[str, ...]  # of the features
    features: Floats  # x: one row a person
    labels: Flags  # y: true for the positive class
    rewards: Floats  # r: what a positive label is worth to each person, in the unit of the cost
    cost: Cost

    @cached_property
    def points(self) -> DistinctPoints:
        return merge(self.features, self.rewards, self.labels, ~self.labels)

    @property
    def baseline_errors(self) -> int:
        """The errors of giving everyone the commoner label."""
        return int(min(self.labels.sum(), (~self.labels).sum()))

    def subset(self, rows: Flags) -> Self:
        return replace(
            self, features=self.features[rows], labels=self.labels[rows], rewards=self.rewards[rows]
        )


def merge(features: Floats, rewards: Floats, positives: NDArray, negatives: NDArray) -> DistinctPoints:
    table = np.column_stack([features, rewards]) + 0.0  # no -0.0
    _, first, of_row = np.unique(_row_keys(table), return_index=True, return_inverse=True)
    positives = np.bincount(of_row, positives).astype(np.int64)
    negatives = np.bincount(of_row, negatives).astype(np.int64)
    return DistinctPoints(table[first, :-1], table[first, -1], positives, negatives, of_row)


def _row_keys(table: Floats) -> np.ndarray:
    """Bytes that sort as the rows do, and far faster than column by column."""
    bits = table.view(np.int64)
    ordered = bits ^ (bits >> 63 | np.int64(-(2**63)))
    return ordered.astype(">i8", order="C").view(f"V{8 * table.shape[1]}").ravel()
