"""A play of the game as a result. docs/reference/results.md gives the meaning of each key."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict, TypeVar

from milp_mech.core.instance import Instance
from milp_mech.core.scored import Scored
from milp_mech.subsidy.data.figures import FIGURES, Figures, gaps
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY, Guarantee, WorstCase
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play, unaided


class Rule(TypedDict):
    weights: list[float]
    intercept: NotRequired[float]
    threshold: NotRequired[float]


class Summary(TypedDict):
    utility: float
    payoff: float
    subsidy: float
    quality_gain: float
    take_up: float
    welfare: float
    gaps: dict[str, float | None]
    groups: dict[str, dict[str, Any]]  # each group's share, and the fields of its Figures


class Tax(TypedDict):
    least: float
    most: float


class Outcome(Summary):
    surplus: float
    tax: Tax
    gain_over_strategic: NotRequired[float]


class Margin(TypedDict):
    size: float
    cost: float
    objective_without: float
    status_without: str


class WeightChoice(TypedDict):
    rule: str | None
    status: str
    utility: float | None
    bound: float | None
    compared: dict[str, dict[str, float | None]]


class Sensitivity(TypedDict):
    """The worst that was found if each cost may be off by the share `error`."""

    error: float
    surplus: float | None  # None, as are the next two, where a discount would pass the lowered cost
    subsidy: float | None
    gain: float | None  # in the objective, over no offer under the same costs
    factors: dict[str, float]  # at the least surplus
    broken: list[str]  # the keys of the limits that were passed
    proved: bool  # whether the surplus and the subsidy are bounds
    everyone: bool  # false where a sample of the people or groups was played


class SubsidyDetails(TypedDict):
    rule: Rule
    mechanism: dict[str, Any] | None  # each group's offer, as JSON
    baseline: Summary
    outcome: Outcome | None
    worst_case: NotRequired[WorstCase]
    sensitivity: NotRequired[Sequence[Sensitivity]]  # empty with no offer
    default_ranges: NotRequired[bool]  # false where an earlier format was scored without them
    margin: NotRequired[Margin]
    nearest: NotRequired[Mapping[str, float]]
    weight_choice: NotRequired[WeightChoice]


SubsidyResult = Scored[SubsidyInstance, SubsidyDetails]
_Result = TypeVar("_Result", bound=Scored[Instance, SubsidyDetails])  # a variant's too


def score(
    instance: SubsidyInstance, mechanism: Mechanism, *, forgive: bool = False, accuracy: float = ACCURACY
) -> SubsidyResult:
    """Play the game on an instance whose threshold is a number."""
    play = unaided(instance).under(mechanism, forgive=forgive)
    return result_of(play) if instance.uncertainty is None else guaranteed(Guarantee(play, accuracy))


def guaranteed(guarantee: Guarantee, idle: Guarantee | None = None) -> SubsidyResult:
    """Its objective is the worst in the box, and its `outcome` is at the estimates. `idle` is of no offer."""
    play, sign = guarantee.play, guarantee.play.instance.design.objective.sign
    result = result_of(play).detailing({"worst_case": guarantee.record})
    is_idle = not any(offer.discount for offer in play.mechanism)
    idle = guarantee if is_idle else idle or replace(guarantee, play=play.unaided)
    known = {text.partition(":")[0] for text in result.violations}
    further = [text for text in guarantee.violations() if text.partition(":")[0] not in known]
    return replace(
        result,
        objective=sign * guarantee.objective.bound + 0.0,
        reference=sign * idle.objective.bound + 0.0,
        violations=(*result.violations, *further),
    )


def result_of(play: Play, offers: Sequence[Any] | None = None) -> SubsidyResult:
    """A variant gives the JSON of its own `offers`."""
    instance, accounts, baseline = play.instance, play.accounts, _summary(play.unaided)
    tax = Tax(
        least=accounts.total["subsidy"] - instance.design.funds,
        most=accounts.total["payoff"] - baseline["utility"],
    )
    outcome = Outcome(**_summary(play), surplus=accounts.utility - baseline["utility"], tax=tax)
    if instance.strategic_utility is not None:
        outcome["gain_over_strategic"] = accounts.utility - instance.strategic_utility
    rule = Rule(weights=instance.weights.tolist())
    if instance.intercept:
        rule["intercept"] = instance.intercept
    if instance.classifies:
        rule["threshold"] = instance.fixed_threshold
    offers = [offer.to_dict() for offer in play.mechanism] if offers is None else offers
    mechanism = {group.name: offer for group, offer in zip(instance.groups, offers, strict=True)}
    return Scored(
        instance=instance,
        objective=play.objective,
        maximise=instance.design.objective.sign > 0,
        reference=play.unaided.objective,
        details=SubsidyDetails(rule=rule, mechanism=mechanism, baseline=baseline, outcome=outcome),
        violations=tuple(violations(play)),
    )


def play_of(result: SubsidyResult, mechanism: Mechanism = ()) -> Play:
    """The figures that a result records, without playing again. With no outcome, they are the baseline's."""

    def figures(summary: Summary) -> list[Figures]:
        return [Figures(*(group[name] for name in FIGURES)) for group in summary["groups"].values()]

    baseline = result.details["baseline"]
    return Play(result.instance, figures(result.details["outcome"] or baseline), figures(baseline), mechanism)


def without_mechanism(result: _Result) -> _Result:
    """Only the rule and the baseline, for a search that found nothing."""
    return replace(result, objective=None).detailing({"mechanism": None, "outcome": None})


def _summary(play: Play) -> Summary:
    total, pairs = play.accounts.total, zip(play.instance.groups, play.groups, strict=True)
    return Summary(
        utility=play.accounts.utility,
        payoff=total["payoff"],
        subsidy=total["subsidy"],
        quality_gain=total["quality_gain"],
        take_up=total["take_up"],
        welfare=total["welfare"],
        gaps=gaps(play.groups),
        groups={group.name: {"share": group.share, **vars(figures)} for group, figures in pairs},
    )
