"""A checked instance of strategic classification."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.instance import Instance
from milp_mech.erm.cost import Cost, Counts


@dataclass(frozen=True, eq=False)
class Points:
    """The distinct pairs of features and reward, sorted, so that the order of the rows cannot matter."""

    features: Floats
    rewards: Floats
    positives: Counts  # the rows at each point with a positive label
    negatives: Counts
    of_row: Counts  # the point of each row


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ErmInstance(Instance):
    names: tuple[str, ...]  # of the features
    features: Floats  # x: one row a person
    labels: Flags  # y: true for the positive class
    rewards: Floats  # r: what a positive label is worth to each person, in the unit of the cost
    cost: Cost

    @cached_property
    def points(self) -> Points:
        return merge(self.features, self.rewards, self.labels, ~self.labels)

    @property
    def baseline_errors(self) -> int:
        """The errors of giving everyone the commoner label."""
        return int(min(self.labels.sum(), (~self.labels).sum()))

    def subset(self, rows: Flags) -> Self:
        return replace(
            self, features=self.features[rows], labels=self.labels[rows], rewards=self.rewards[rows]
        )


def merge(features: Floats, rewards: Floats, positives: Flags | Counts, negatives: Flags | Counts) -> Points:
    table = np.column_stack([features, rewards]) + 0.0  # no -0.0
    _, first, of_row = np.unique(_row_keys(table), return_index=True, return_inverse=True)
    totals = (np.bincount(of_row, counts).astype(np.int64) for counts in (positives, negatives))
    return Points(table[first, :-1], table[first, -1], next(totals), next(totals), of_row)


def _row_keys(table: Floats) -> np.ndarray:
    """Bytes that sort as the rows do, and far faster than column by column."""
    bits = table.view(np.int64)
    ordered = bits ^ (bits >> 63 | np.int64(-(2**63)))
    return ordered.astype(">i8", order="C").view(f"V{8 * table.shape[1]}").ravel()
