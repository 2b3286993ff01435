"""What agents are told to buy, and its JSON."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.piecewise import spans
from milp_mech.subsidy.variants.base import by_action

T = TypeVar("T")
Units = Annotated[float, Field(ge=0)]
_Pair = Annotated[list[T], Field(min_length=2, max_length=2)]


class TypeAdvice(NamedTuple):
    """Agents with exactly this score and quality buy these units."""

    score: Floats
    quality: Floats
    units: Floats


class BandAdvice(NamedTuple):
    """Ranges that hold their lower ends. Units are given at both end scores, and are linear between."""

    score: Floats
    quality: Floats
    units: Floats  # by band, end and action

    def take(self, kept: Flags | Indices) -> "BandAdvice":
        return BandAdvice(*(column[kept] for column in self))

    def units_at(self, along: Floats) -> Floats:
        """At these shares of the way from each band's lowest score to its highest."""
        return self.units[:, :1] + along[..., None] * np.diff(self.units, axis=1)


class GroupAdvice(NamedTuple):
    types: TypeAdvice
    bands: BandAdvice

    def to_dict(self, actions: Sequence[str]) -> dict[str, object]:
        types = [
            {"score": float(score), "quality": float(quality), "buy": by_action(actions, units)}
            for score, quality, units in zip(*self.types, strict=True)
        ]
        bands = []
        for score, quality, units in zip(*self.bands, strict=True):
            qualities = {"quality": quality.tolist()} if np.isfinite(quality).all() else {}
            buy = {name: ends.tolist() for name, ends in zip(actions, units.T, strict=True) if ends.any()}
            bands.append({"score": score.tolist(), **qualities, "buy": buy})
        return {key: rows for key, rows in (("types", types), ("bands", bands)) if rows}


class _TypeRow(Schema):
    score: float
    quality: float
    buy: dict[str, Units]


class _BandRow(Schema):
    score: _Pair[float]
    quality: _Pair[float] | None = None
    buy: dict[str, _Pair[Units]]


class _AdviceRows(Schema):
    types: list[_TypeRow] = Field(default_factory=list)
    bands: list[_BandRow] = Field(default_factory=list)


def in_order(buy: Mapping[str, T], actions: list[str], nothing: T, key: str) -> list[T]:
    for name in buy.keys() - actions:
        raise InputError(f"{key}: {name!r} is not an action{suggestion(name, actions)}")
    return [buy.get(name, nothing) for name in actions]


def read_advice(given: object, actions: list[str], key: str) -> GroupAdvice:
    spec, count = parse(_AdviceRows, given, key), len(actions)
    types = TypeAdvice(
        np.array([row.score for row in spec.types]),
        np.array([row.quality for row in spec.types]),
        np.reshape([in_order(row.buy, actions, 0.0, f"{key}.types") for row in spec.types], (-1, count)),
    )
    units = [in_order(row.buy, actions, [0.0, 0.0], f"{key}.bands") for row in spec.bands]
    bands = BandAdvice(
        np.reshape([row.score for row in spec.bands], (-1, 2)),
        np.reshape([row.quality or [-np.inf, np.inf] for row in spec.bands], (-1, 2)),
        np.reshape(units, (-1, count, 2)).transpose(0, 2, 1),
    )
    if (np.diff(bands.score) <= 0).any() or (np.diff(bands.quality) <= 0).any():
        raise InputError(f"{key}.bands: a range must give its lower end first, and not be empty")
    score, quality, _ = bands.take(np.argsort(bands.score[:, 0]))
    first, second = spans(np.arange(len(score)) + 1, np.searchsorted(score[:, 0], score[:, 1]))
    if ((quality[first, 0] < quality[second, 1]) & (quality[second, 0] < quality[first, 1])).any():
        raise InputError(f"{key}.bands: two bands overlap")
    return GroupAdvice(types, bands)
