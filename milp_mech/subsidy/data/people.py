"""Agents who differ in more than their attributes, as arrays whose last axis is the person."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.piecewise import Population


class RangeEnd(NamedTuple):
    """One end of an attribute's range."""

    attribute: str
    is_max: bool
    value: float
    is_default: bool  # it was read off the column, and not stated


@dataclass(frozen=True, eq=False)
class People:
    """One group. From `reward` on, an array whose last axis has length 1 is the same for everybody.

    A bundle is the units bought of each action. It keeps within the ranges if `use @ bundle <= room`.
    Where a cost or the reward is spread, one row or piece is listed once for each combination of values.
    """

    mass: Floats  # positive, and summing to 1
    score: Floats
    quality: Floats
    source: Indices  # the row of `Group.points`, or the piece of `Group.population`
    room: Floats  # by end of a range; never negative
    # Only for a density: half of what the score, the quality and each room change along a piece, whose middle
    # the other arrays describe. The score never falls.
    span: Floats | None
    reward: Floats
    payoffs: Floats  # in the order of `Payoffs.by_decision`
    cost: Floats  # by action, as are the next four
    fixed_cost: Floats
    limit: Floats  # inf for none
    score_effect: Floats  # never negative
    quality_effect: Floats  # 0 for gaming
    use: Floats  # by end of a range, and by action
    ends: Sequence[RangeEnd] = ()

    @classmethod
    def of_pieces(cls, pieces: Population, **shared: Any) -> "People":
        """With no ranges."""
        return cls(*pieces.as_entries(), room=np.zeros((0, len(pieces.mass))), span=pieces.span, **shared)

    def __len__(self) -> int:
        return len(self.mass)

    def scaled(self, costs: Floats, reward: float, quality: float) -> "People":
        return replace(
            self,
            cost=self.cost * costs[:, None],
            reward=self.reward * reward,
            quality_effect=self.quality_effect * quality,
        )

    @property
    def arrays(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in given.items() if isinstance(value, np.ndarray)}

    @cached_property
    def stake(self) -> float:
        """The mean of each person's best payoff less their worst."""
        return float((self.mass * np.ptp(self.payoffs, axis=0)).sum())

    def take(self, chosen: Indices | Flags | slice) -> "People":
        everyone = (
            np.arange(*chosen.indices(len(self)))
            if isinstance(chosen, slice)
            else np.arange(len(self))[chosen]
        )
        own = {name: value for name, value in self.arrays.items() if value.shape[-1] == len(self)}
        return replace(self, **{name: value.take(everyone, axis=-1) for name, value in own.items()})

    def sliced(self, piece: Indices, start: Floats, stop: Floats) -> "People":
        """Parts of a density's pieces. Places along a piece run from -1 to 1."""
        taken = self.take(piece)
        assert taken.span is not None
        shift, half = taken.span * (start + stop) / 2, (stop - start) / 2
        return replace(
            taken,
            mass=taken.mass * half,
            score=taken.score + shift[0],
            quality=taken.quality + shift[1],
            room=np.maximum(taken.room + shift[2:], 0),
            span=taken.span * half,
        )

    def at(self, place: float) -> "People":
        """The agents at one place along every piece, with no mass."""
        places = np.full(len(self), place)
        return self.sliced(np.arange(len(self)), places, places)

    def merged(self) -> "People":
        """With equal people as one."""
        arrays = [
            value.reshape(-1, len(self))
            for name, value in self.arrays.items()
            if value.size and value.shape[-1] == len(self) and name not in ("mass", "source")
        ]
        if not arrays:
            return self
        _, first, kind = np.unique(np.vstack(arrays), axis=1, return_index=True, return_inverse=True)
        return replace(self.take(first), mass=np.bincount(kind.ravel(), self.mass).astype(float))


def of_each(values: Floats, person: Indices) -> Floats:
    """One of the arrays of `People`, for these people. A value that all share is not repeated."""
    return values if values.shape[-1] == 1 else values.take(person, axis=-1)
