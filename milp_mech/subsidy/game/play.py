"""One play of the game: a mechanism, and each group's figures with and without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol
from weakref import WeakKeyDictionary

from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.figures import TOTALS, Accounts, Figures, Scales, gaps
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.data.uncertainty import Factors
from milp_mech.subsidy.game import regression
from milp_mech.subsidy.game.classification import scoring as classification
from milp_mech.subsidy.game.people import scoring as by_person

_BASELINES: WeakKeyDictionary[SubsidyInstance, Sequence[Figures]] = WeakKeyDictionary()


class Scoring(Protocol):
    """How one group responds to an offer."""

    def score_group(
        self, instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False
    ) -> Figures:
        """Advice that is no best response raises InputError, or is ignored if it is forgiven."""

    def envy(self, instance: SubsidyInstance, group: Group, own: Offer, other: Offer, /) -> float:
        """The most that an agent would gain from the other offer."""

    def least_preference(self, instance: SubsidyInstance, group: Group, offer: Offer) -> float:
        """By how little an agent prefers its response."""


def scoring(instance: SubsidyInstance) -> Scoring:
    if instance.by_person:
        return by_person
    if instance.classifies:
        return classification
    return regression


@dataclass(frozen=True, eq=False)
class Play:
    instance: SubsidyInstance  # its threshold is a number
    groups: Sequence[Figures]
    baseline: Sequence[Figures]
    mechanism: Mechanism = ()  # empty in a variant, whose offers are of another kind

    @cached_property
    def accounts(self) -> Accounts:
        totals = {name: total(self.instance, self.groups, name) for name in TOTALS}
        utility = totals["payoff"] - totals["subsidy"]
        return Accounts(
            total=totals,
            least={name: min(getattr(group, name) for group in self.groups) for name in TOTALS},
            gap={name: gap or 0.0 for name, gap in gaps(self.groups).items()},
            weights=self.instance.design.fairness,
            utility=utility,
            surplus=utility - total(self.instance, self.baseline, "payoff"),
        )

    def at(self, factors: Factors) -> "Play":
        """The same offers, without their advice, if the estimates are off by these factors."""
        return self._in(unaided(self.instance.at(factors)))

    def _in(self, other: "Play") -> "Play":
        plain = {g: offer.without_advice() for g, offer in enumerate(self.mechanism) if offer.discount}
        return other.with_offers(plain)

    @cached_property
    def scenarios(self) -> list["Play"]:
        return [self._in(unaided(game, baseline_of(game))) for game in self.instance.in_scenarios]

    @property
    def seats(self) -> list[Figures]:
        """The figures of each of the instance's seats."""
        return [figures for play in self.scenarios or [self] for figures in play.groups]

    def accounts_at(self, factors: Factors) -> Accounts:
        return self._rebased(self.at(factors))

    def _rebased(self, other: "Play") -> Accounts:
        """Under other factors, the utility is the baseline's at the estimates plus the surplus there."""
        return replace(other.accounts, utility=self.unaided.accounts.utility + other.accounts.surplus)

    @cached_property
    def _cases(self) -> list[Accounts]:
        return [self._rebased(play) for play in self.scenarios] or [self.accounts]

    @property
    def objective(self) -> float:
        return self.instance.design.objective.sign * self.value

    @property
    def value(self) -> float:
        """The objective, signed so that more is better. Of several scenarios, the worst counts."""
        objective = self.instance.design.objective
        return min(objective.sign * objective.first(accounts) for accounts in self._cases)

    @property
    def second(self) -> float:
        return min(map(self.instance.design.objective.second, self._cases))

    @cached_property
    def unaided(self) -> "Play":
        return unaided(self.instance, self.baseline)

    def with_offers(self, offers: Mapping[int, Offer], *, forgive: bool = False) -> "Play":
        """The play in which these groups, by number, get other offers."""
        instance, mechanism, groups = self.instance, list(self.mechanism), list(self.groups)
        for g, offer in offers.items():
            mechanism[g] = offer
            groups[g] = scoring(instance).score_group(instance, instance.groups[g], offer, forgive=forgive)
        return replace(self, mechanism=tuple(mechanism), groups=groups)

    def under(self, mechanism: Mechanism, *, forgive: bool = False) -> "Play":
        return self.with_offers(dict(enumerate(mechanism)), forgive=forgive)


def unaided(instance: SubsidyInstance, baseline: Sequence[Figures] | None = None) -> Play:
    """The play with no offer, from which all others are made. Give its figures if they are known."""
    if baseline is None:
        baseline = [scoring(instance).score_group(instance, group, Offer()) for group in instance.groups]
    return Play(instance, baseline, baseline, no_offers(instance))


def baseline_of(instance: SubsidyInstance) -> Sequence[Figures]:
    """It is kept for as long as the instance is."""
    if instance not in _BASELINES:
        _BASELINES[instance] = unaided(instance).baseline
    return _BASELINES[instance]


def no_offers(instance: SubsidyInstance) -> Mechanism:
    return (Offer(),) * len(instance.groups)


def total(instance: SubsidyInstance, groups: Sequence[Figures], name: str) -> float:
    return sum(
        group.share * getattr(figures, name) for group, figures in zip(instance.groups, groups, strict=True)
    )


def scales(instance: SubsidyInstance, baseline: Sequence[Figures]) -> Scales:
    design = instance.design
    weight = sum(design.fairness.values())
    if instance.classifies:
        money = instance.stake or instance.reward
        if design.objective.third_party:
            # It spends its funds too, however little the decision maker has at stake.
            money = max(money, min(design.funds, instance.reward))
        welfare = instance.reward if "welfare" in design.objective.reads else money
        return Scales(money, 1.0, welfare, weight)  # gains in quality are shares
    loss, noise = -total(instance, baseline, "payoff"), instance.error_cost * instance.noise_variance
    money = max(loss - noise if loss > noise * (1 + TIE) else 0.0, instance.budget or 0.0) or 1.0
    rate = max(abs(instance.quality_effects / group.costs).max() for group in instance.groups)
    quality = float(money ** (1 / instance.cost_power) * rate) or 1.0
    return Scales(money, quality, money, weight * quality)
