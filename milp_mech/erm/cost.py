"""What a move costs: a seminorm, held as a plain norm in coordinates of its own."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.errors import InputError

Counts = NDArray[np.int64]
Norm = Literal["l1", "l2", "linf"]

ORDER = {"l1": 1.0, "l2": 2.0, "linf": np.inf}

# Rotating by a matrix leaves this share of a vector where there should be nothing.
ROTATION_NOISE = 1e-12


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
    """A move costs the norm of the `priced` entries of `move @ basis`.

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
        if np.abs(unitless - unitless.T).max() > 1e-9:
            raise InputError("must be symmetric")
        values, vectors = np.linalg.eigh(unitless)
        if values[0] < -ROTATION_NOISE or matrix[diagonal <= 0].any():
            raise InputError("must be positive semidefinite, so that every move has a cost")
        if not (matrix - np.diag(diagonal)).any():
            return cls.weighted("l2", np.sqrt(diagonal))
        free = values <= ROTATION_NOISE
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
        noise = ROTATION_NOISE * np.abs(coordinates).max() if self.rotated else 0.0
        return np.where(self.free & (np.abs(coordinates) > noise), coordinates, 0.0)
