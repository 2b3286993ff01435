"""What classification agents are told to buy, and its JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, parse
from milp_mech.core.source import suggestion
from milp_mech.subsidy.data.piecewise import spans

T = TypeVar("T")
Units = Annotated[float, Field(ge=0)]
_Pair = Annotated[list[T], Field(min_length=2, max_length=2)]


class Types(NamedTuple):
    """Agents with exactly this score and quality buy these units."""

    score: Floats
    quality: Floats
    units: Floats


class Bands(NamedTuple):
    """Ranges that hold their lower ends. Units are given at both end scores, and are linear between."""

    score: Floats
    quality: Floats
    units: Floats  # by band, end and action

    def take(self, kept: np.ndarray) -> "Bands":
        return Bands(*(column[kept] for column in self))


@dataclass(frozen=True, eq=False)
class Advice:
    types: Types
    bands: Bands

    def to_dict(self, actions: Sequence[str]) -> dict[str, Any]:
        types = [
            {"score": score, "quality": quality, "buy": by_action(actions, units)}
            for score, quality, units in zip(*(column.tolist() for column in self.types), strict=True)
        ]
        bands = [
            {"score": score.tolist()}
            | ({"quality": quality.tolist()} if np.isfinite(quality).all() else {})
            | {
                "buy": {
                    name: ends.tolist() for name, ends in zip(actions, units.T, strict=True) if ends.any()
                }
            }
            for score, quality, units in zip(*self.bands, strict=True)
        ]
        return {key: rows for key, rows in (("types", types), ("bands", bands)) if rows}


class _Type(Schema):
    score: float
    quality: float
    buy: dict[str, Units]


class _Band(Schema):
    score: _Pair[float]
    quality: _Pair[float] | None = None
    buy: dict[str, _Pair[Units]]


class _Advice(Schema):
    types: list[_Type] = Field(default_factory=list)
    bands: list[_Band] = Field(default_factory=list)


def by_action(actions: Sequence[str], units: Sequence[float]) -> dict[str, float]:
    return {name: float(amount) for name, amount in zip(actions, units, strict=True) if amount}


def in_order(buy: Mapping[str, T], actions: list[str], nothing: T, key: str) -> list[T]:
    for name in buy.keys() - actions:
        raise InputError(f"{key}: {name!r} is not an action{suggestion(name, actions)}")
    return [buy.get(name, nothing) for name in actions]


def read_advice(given: Any, actions: list[str], key: str) -> Advice:
    spec, count = parse(_Advice, given, key), len(actions)
    types = Types(
        np.array([own.score for own in spec.types]),
        np.array([own.quality for own in spec.types]),
        np.reshape([in_order(own.buy, actions, 0.0, f"{key}.types") for own in spec.types], (-1, count)),
    )
    units = [in_order(own.buy, actions, [0.0, 0.0], f"{key}.bands") for own in spec.bands]
    bands = Bands(
        np.reshape([own.score for own in spec.bands], (-1, 2)),
        np.reshape([own.quality or [-np.inf, np.inf] for own in spec.bands], (-1, 2)),
        np.reshape(units, (-1, count, 2)).transpose(0, 2, 1),
    )
    if (np.diff(bands.score) <= 0).any() or (np.diff(bands.quality) <= 0).any():
        raise InputError(f"{key}.bands: a range must give its lower end first, and not be empty")
    if _overlap(bands.take(np.argsort(bands.score[:, 0]))):
        raise InputError(f"{key}.bands: two bands overlap")
    return Advice(types, bands)


def _overlap(bands: Bands) -> bool:
    first, second = spans(
        np.arange(len(bands.score)) + 1, np.searchsorted(bands.score[:, 0], bands.score[:, 1])
    )
    quality = bands.quality
    return bool(((quality[first, 0] < quality[second, 1]) & (quality[second, 0] < quality[first, 1])).any())
