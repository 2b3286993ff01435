"""Offers and recommendations, and their JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance


@dataclass(frozen=True)
class Band:
    """What a `share` of the agents with these scores, and these qualities if given, are told to do.

    They reach the threshold with the one or two actions in `use`. Two are mixed so that quality ends at
    `until_quality`, or the subsidy at `until_subsidy`. One action with `until_subsidy` overshoots.
    Both ends of a range count. Agents at a score that has a band of no width follow only such bands.
    """

    score: tuple[float, float]
    use: tuple[str, ...]
    until_quality: float | None = None
    until_subsidy: float | None = None
    quality: tuple[float, float] | None = None
    share: float = 1.0


@dataclass(frozen=True)
class Preference:
    """Advice by person: a `share` of agents take, of their cheapest bundles, the one that is worth most.

    `prefer` gives what one unit of each figure is worth.
    """

    prefer: Mapping[str, float]
    share: float = 1.0


@dataclass(frozen=True)
class Offer:
    """A discount on each unit of some actions, paid when its amount is between the floor and the cap.

    The recommendation is a sequence of bands in classification, and the units of each action in regression.
    By person, advice is given as `preferences` instead.
    """

    discount: Mapping[str, float] = field(default_factory=dict)
    floor: float = 0.0
    cap: float | None = None
    recommendation: Sequence[Band] | Mapping[str, float] | None = None
    preferences: Sequence[Preference] = ()

    @classmethod
    def from_rates(cls, instance: SubsidyInstance, rates: Floats, floor: float, cap: float) -> "Offer":
        """From a discount for each of the instance's actions, and a cap that may be infinite."""
        named = zip(instance.action_names, rates, strict=True)
        discount = {name: float(rate) for name, rate in named if rate > 0}
        return cls(discount, float(floor), float(cap) if np.isfinite(cap) else None) if discount else cls()

    def rates(self, instance: SubsidyInstance) -> Floats:
        return np.array([self.discount.get(name, 0.0) for name in instance.action_names])

    @property
    def ceiling(self) -> float:
        """The cap as a number."""
        return np.inf if self.cap is None else self.cap

    @property
    def advises(self) -> bool:
        """In regression, an empty recommendation is the advice to buy nothing."""
        return isinstance(self.recommendation, Mapping) or bool(self.recommendation or self.preferences)

    def covers(self, other: "Offer", instance: SubsidyInstance) -> bool:
        """Whether it pays at least as much for every purchase, whatever the costs."""
        ours, theirs = self.rates(instance), other.rates(instance)
        pays_any = self.cap is None or instance.design.terms.pays_cap
        is_deep_enough = (ours >= theirs if pays_any else ours == theirs).all()
        return bool(is_deep_enough and self.floor <= other.floor and self.ceiling >= other.ceiling)

    def without_advice(self) -> "Offer":
        return Offer(self.discount, self.floor, self.cap)

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {"discount": dict(self.discount), "floor": self.floor, "cap": self.cap}
        if isinstance(self.recommendation, Mapping):
            data["recommendation"] = dict(self.recommendation)
        elif self.recommendation:
            data["recommendation"] = [_band_to_dict(band) for band in self.recommendation]
        if self.preferences:
            data["preferences"] = [{"prefer": dict(p.prefer), "share": p.share} for p in self.preferences]
        return data


# One offer for each group, in the instance's order.
Mechanism = tuple[Offer, ...]

_Amount = Annotated[float, Field(ge=0)]
_Range = Annotated[list[float], Field(min_length=2, max_length=2)]


class _BandSpec(Schema):
    score: _Range
    use: Annotated[list[str], Field(min_length=1, max_length=2)]
    until_quality: float | None = None
    until_subsidy: _Amount | None = None
    quality: _Range | None = None
    share: Annotated[float, Field(gt=0, le=1)] = 1.0


class _PreferenceSpec(Schema):
    prefer: dict[Literal["payoff", "subsidy", "quality_gain", "take_up"], float]
    share: Annotated[float, Field(gt=0, le=1)] = 1.0


class _OfferSpec(Schema):
    discount: dict[str, _Amount] = Field(default_factory=dict)
    floor: _Amount = 0.0
    cap: _Amount | None = None
    recommendation: list[_BandSpec] | dict[str, _Amount] | None = None
    preferences: list[_PreferenceSpec] = Field(default_factory=list)


class _ClassificationOfferSpec(_OfferSpec):
    recommendation: list[_BandSpec] | None = None


class _RegressionOfferSpec(_OfferSpec):
    recommendation: dict[str, _Amount] | None = None


def read_mechanism(instance: SubsidyInstance, offers: object) -> Mechanism:
    """Check a table of offers by group name. A group that is not named gets no offer."""
    if not isinstance(offers, Mapping):
        raise InputError("mechanism: should be a table of offers, keyed by group name")
    problems = Problems()
    names = [group.name for group in instance.groups]
    for name in offers.keys() - names:
        problems.add(f"mechanism.{name}", f"the instance has no such group{suggestion(str(name), names)}")
    mechanism = []
    for group in instance.groups:
        with problems.under():
            mechanism.append(_read_offer(instance, group, offers.get(group.name) or {}))
    problems.raise_any()
    return tuple(mechanism)


def _read_offer(instance: SubsidyInstance, group: Group, given: object) -> Offer:
    key, problems = f"mechanism.{group.name}", Problems()
    schema = _ClassificationOfferSpec if instance.classifies else _RegressionOfferSpec
    terms = parse(schema, given.to_dict() if isinstance(given, Offer) else given, key)
    costs = dict(zip(instance.action_names, instance.lowest_costs(group), strict=True))
    improvements = [action.name for action in instance.actions if action.improves]
    cost = "lowest cost" if instance.by_person or instance.uncertainty else "cost"
    for name, rate in terms.discount.items():
        if name not in improvements:
            hint = suggestion(name, improvements)
            problems.add(f"{key}.discount.{name}", f"is not an improvement action{hint}")
        elif rate >= costs[name]:
            problems.add(f"{key}.discount.{name}", f"must be below the action's {cost}, {costs[name]:g}")
    if terms.cap is not None and terms.cap < terms.floor:
        problems.add(f"{key}.cap", f"is below the floor, {terms.floor:g}")

    recommendation: Sequence[Band] | Mapping[str, float] | None
    if isinstance(terms.recommendation, list):
        bands = enumerate(terms.recommendation)
        recommendation = tuple(_read_band(band, f"{key}.recommendation.{n}", problems) for n, band in bands)
        named = {name for band in recommendation for name in band.use}
    else:
        recommendation = terms.recommendation
        named = set(recommendation or ())
    for name in sorted(named - set(costs)):
        problems.add(f"{key}.recommendation", f"{name!r} is not an action{suggestion(name, list(costs))}")
    if instance.by_person and recommendation:
        lift = "" if instance.departures else ', or lift the default ranges with ranges = "none"'
        problems.add(
            f"{key}.recommendation", f"bands do not tell people apart; give preferences instead{lift}"
        )
    preferences = _read_preferences(instance, terms.preferences, f"{key}.preferences", problems)
    problems.raise_any()
    return Offer(terms.discount, terms.floor, terms.cap, recommendation, preferences)


def _read_preferences(
    instance: SubsidyInstance, given: Sequence[_PreferenceSpec], key: str, problems: Problems
) -> tuple[Preference, ...]:
    if given and not instance.by_person:
        problems.add(key, "are advice for an instance that is played by person; give a recommendation")
    if sum(preference.share for preference in given) > 1 + TIE:
        problems.add(key, "have shares that add up to more than 1")
    return tuple(Preference({str(name): x for name, x in one.prefer.items()}, one.share) for one in given)


def _read_band(band: _BandSpec, key: str, problems: Problems) -> Band:
    aims = (band.until_quality is not None) + (band.until_subsidy is not None)
    if len(band.use) == 2 and (aims != 1 or band.use[0] == band.use[1]):
        problems.add(key, "a mix needs two different actions, and one of until_quality and until_subsidy")
    if len(band.use) == 1 and band.until_quality is not None:
        problems.add(key, "until_quality needs two actions to mix")
    if any(ends[0] > ends[1] for ends in (band.score, band.quality) if ends):
        problems.add(key, "a range must give its lower end first")
    quality = None if band.quality is None else (band.quality[0], band.quality[1])
    score = (band.score[0], band.score[1])
    return Band(score, tuple(band.use), band.until_quality, band.until_subsidy, quality, band.share)


def _band_to_dict(band: Band) -> dict[str, object]:
    given = {key: value for key, value in vars(band).items() if value is not None}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}
