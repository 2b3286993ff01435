"""Classification under the mechanism that pays the difference in cost: its advice, and how agents play.

An agent who reaches the threshold as advised pays what its own best response would have cost it, and at most
the reward. So no advice is worse for it than ignoring the mechanism, or than following another agent's
advice.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Population, spans
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.variants.base import by_action
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance

T = TypeVar("T")
Units = Annotated[float, Field(ge=0)]
_Pair = Annotated[list[T], Field(min_length=2, max_length=2)]
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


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


@dataclass(frozen=True, eq=False)
class EuclideanGame:
    """One group. `linear` is the game of its unaided agents."""

    base: SubsidyInstance
    linear: Game
    frontier: CostFrontier

    @classmethod
    def all_of(cls, instance: EuclideanInstance) -> list["EuclideanGame"]:
        unaided, threshold = instance.unaided, instance.base.fixed_threshold
        pairs = zip(unaided.groups, instance.frontiers, strict=True)
        return [cls(instance.base, Game(unaided, group, threshold), frontier) for group, frontier in pairs]

    @property
    def population(self) -> Population:
        return self.linear.group.population

    @cached_property
    def atoms(self) -> Population:
        """Those below the threshold."""
        whole = self.population
        below = whole.score[:, 0] < self.linear.threshold - self.linear.score_tie
        return whole.take(whole.is_atom & below)

    @cached_property
    def density(self) -> Population:
        return self.population.take(~self.population.is_atom)

    def distance(self, score: Floats) -> Floats:
        return self.linear.threshold - score

    def unaided_cost(self, distance: Floats) -> Floats:
        return self.frontier.cost_of(self.frontier.unaided.level * distance**2)

    def given_up(self, distance: Floats) -> Floats:
        """Without advice: the cost of acceptance, or the reward."""
        return np.minimum(self.unaided_cost(distance), self.base.reward)

    def acts_unaided(self, distance: Floats) -> Flags:
        return self.unaided_cost(distance) <= self.base.reward * (1 + TIE)

    def play(self, advice: GroupAdvice, *, forgive: bool = False) -> Figures:
        """Advice that does not end on the threshold is an InputError or, with `forgive`, is ignored."""
        types, bands = advice
        sound_types = self._ends_on_threshold(types.score, types.units)
        sound_bands = self._ends_on_threshold(bands.score, bands.units).min(axis=1)
        for name, sound in ("types", sound_types), ("bands", sound_bands):
            if not sound.all() and not forgive:
                key = f"mechanism.{self.linear.group.name}.{name}.{sound.argmin()}"
                raise InputError(f"{key}: the purchase does not end on the threshold")
        types = TypeAdvice(*(column[sound_types] for column in types))
        told, number = self._match(types)
        atoms = self.atoms.take(told)
        change = self.change(atoms, np.repeat(types.units[number, None], 2, axis=1)).sum(axis=1)
        change += self.band_changes(bands.take(sound_bands), atoms).sum(axis=1)
        unaided = self.linear.unadvised(self.linear.stretches(Terms.of(self.linear.instance, Offer())))
        return self.linear.figures_of(unaided.sum(axis=1) + change)

    def _ends_on_threshold(self, score: Floats, units: Floats) -> Flags:
        distance = self.distance(score)
        miss = np.abs(units @ self.base.score_effects - distance)
        return miss <= 2 * self.linear.score_tie + TIE * distance

    def _match(self, types: TypeAdvice) -> tuple[Indices, Indices]:
        """The atoms that are told something, and the type of each. Rounding may have moved them a little."""
        if not len(types.score) or not len(self.atoms.mass):
            return np.zeros(0, np.intp), np.zeros(0, np.intp)
        from scipy.spatial import KDTree

        unit = np.array([self.linear.score_tie, self.linear.quality_tie or 1.0]) / 100
        places = np.column_stack([self.atoms.score[:, 0], self.atoms.quality[:, 0]]) / unit
        miss, number = KDTree(np.column_stack(types[:2]) / unit).query(places, distance_upper_bound=1)
        return np.flatnonzero(np.isfinite(miss)), number[np.isfinite(miss)]

    def band_changes(self, bands: BandAdvice, told: Population) -> Floats:
        """How the sums change under each band, one column a band. The atoms in `told` follow no band."""
        linear = self.linear
        low, high = np.minimum(bands.score, linear.threshold - linear.score_tie).T
        edge = np.clip(linear.threshold - linear.market.margin, low, high)
        number, pieces = self.population.within(np.r_[low, edge], np.r_[edge, high])
        number %= max(len(low), 1)
        kept, pieces = _with_qualities(pieces, bands.quality[number])
        followed = bands.take(number[kept])
        along = (pieces.score - followed.score[:, :1]) / np.diff(followed.score)
        sums = self.change(pieces, followed.units_at(along))
        sums[:, pieces.is_atom & np.isin(_places(pieces), _places(told))] = 0
        return np.array([np.bincount(number[kept], row, len(low)) for row in sums])

    def unaided(self, pieces: Population) -> tuple[Flags, Floats]:
        """Whether each piece acts without advice, and its share of positives afterwards."""
        distance = self.distance(pieces.score)
        acts = self.acts_unaided(distance.mean(axis=1))
        gain = acts[:, None] * self.frontier.unaided.rise * distance
        return acts, self.linear.labels(pieces.quality + gain)

    def change(self, pieces: Population, units: Floats) -> Floats:
        """The sums of pieces that buy `units` (at their two ends), less their sums when unaided."""
        distance = self.distance(pieces.score)
        acts, alone = self.unaided(pieces)
        advised = self.linear.labels(pieces.quality + units @ self.base.quality_effects)
        paid, cost = np.zeros(len(acts)), np.zeros(len(acts))
        nodes = [(0.5, 1.0)] if pieces.is_atom.all() else zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True)
        for along, weight in nodes:
            cost += weight * self.frontier.cost((1 - along) * units[:, 0] + along * units[:, 1])
            paid -= weight * self.given_up(distance @ [1 - along, along])
        paid = np.maximum(paid + cost, 0)
        take_up, spent = paid > TIE * cost, ~acts * self.base.reward
        sums = Sums(~acts, advised - acts * alone, advised - alone, paid, take_up, spent)
        return pieces.mass * np.array(sums)

    def surplus(self, changes: Floats) -> Floats:
        """Of each column of changes in the sums."""
        after = self.linear.figures(Sums(*changes), with_ratio=False)
        before = self.linear.figures(Sums(*(0 * changes)), with_ratio=False)
        return after.payoff - before.payoff - after.subsidy


def _places(pieces: Population) -> np.ndarray:
    return pieces.score[:, 0] + 1j * pieces.quality[:, 0]


def _with_qualities(pieces: Population, ranges: Floats) -> tuple[Flags, Population]:
    """The part of each piece that lies in its range of qualities, after which pieces have such a part."""
    start, rise = pieces.quality[:, :1], np.diff(pieces.quality)
    inside = (start >= ranges[:, :1]) & (start < ranges[:, 1:])
    along = np.divide(ranges - start, rise, out=inside * np.array([0.0, 1.0]), where=rise != 0)
    along = np.sort(np.clip(along, 0, 1), axis=1)
    mass = pieces.mass * np.diff(along)[:, 0]
    score = pieces.score[:, :1] + along * np.diff(pieces.score)
    return mass > 0, Population(score, start + along * rise, mass).take(mass > 0)
