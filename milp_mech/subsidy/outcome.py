"""A mechanism's result: the figures of the game, and the limits that it breaks."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from milp_mech.result import Result
from milp_mech.subsidy import figures
from milp_mech.subsidy.figures import Figures, total
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism, Offer
from milp_mech.subsidy.piecewise import TIE, Floats


def scoring(instance: SubsidyInstance) -> ModuleType:
    """The module with `score_group`, `envy` and `least_preference` for the instance's problem."""
    return import_module(f"milp_mech.subsidy.{instance.problem}.scoring")


def score_groups(instance: SubsidyInstance, mechanism: Mechanism, *, forgive: bool = False) -> list[Figures]:
    score_group = scoring(instance).score_group
    pairs = zip(instance.groups, mechanism, strict=True)
    return [score_group(instance, group, offer, forgive=forgive) for group, offer in pairs]


def no_offers(instance: SubsidyInstance) -> Mechanism:
    return (Offer(),) * len(instance.groups)


def baseline_figures(instance: SubsidyInstance) -> list[Figures]:
    return score_groups(instance, no_offers(instance))


def score(instance: SubsidyInstance, mechanism: Mechanism, *, forgive: bool = False) -> Result:
    """Play the game on an instance whose threshold is a number."""
    before, after = baseline_figures(instance), score_groups(instance, mechanism, forgive=forgive)
    result = result_of(instance, before, after, [offer.to_dict() for offer in mechanism])
    broken = (*broken_terms(instance, mechanism), *broken_margins(instance, mechanism))
    return replace(result, violations=(*result.violations, *broken))


def result_of(
    instance: SubsidyInstance, before: Sequence[Figures], after: Sequence[Figures], offers: Sequence[Any]
) -> Result:
    """The result of offers with this JSON and these figures."""
    baseline, outcome = _summary(instance, before), _summary(instance, after)
    outcome["surplus"] = outcome["utility"] - baseline["utility"]
    outcome["tax"] = {
        "least": outcome["subsidy"] - instance.design.funds,
        "most": outcome["payoff"] - baseline["utility"],
    }
    if instance.strategic_utility is not None:
        outcome["gain_over_strategic"] = outcome["utility"] - instance.strategic_utility
    rule: dict[str, Any] = {"weights": instance.weights.tolist()}
    if instance.threshold is not None:
        rule["threshold"] = instance.threshold
    by_name = {group.name: offer for group, offer in zip(instance.groups, offers, strict=True)}
    return Result(
        instance=instance,
        objective=figures.objective(instance, after),
        maximise=instance.design.objective != "fairness",
        reference=figures.objective(instance, before),
        details={"rule": rule, "mechanism": by_name, "baseline": baseline, "outcome": outcome},
        violations=tuple(broken_limits(instance, before, after)),
    )


def without_mechanism(result: Result) -> Result:
    """Only the rule and the baseline, for a search that found nothing."""
    return replace(result, objective=None, details={**result.details, "mechanism": None, "outcome": None})


def _summary(instance: SubsidyInstance, groups: Sequence[Figures]) -> dict[str, Any]:
    totals = {name: total(instance, groups, name) for name in figures.TOTALS}
    by_name = {
        group.name: {"share": group.share, **vars(own)}
        for group, own in zip(instance.groups, groups, strict=True)
    }
    return {
        "utility": totals["payoff"] - totals["subsidy"],
        **totals,
        "gaps": figures.gaps(groups),
        "groups": by_name,
    }


def money_scale(instance: SubsidyInstance, baseline: Sequence[Figures]) -> float:
    """The size of the sums of money in play, against which rounding is judged."""
    if instance.problem == "regression":
        loss, noise = -total(instance, baseline, "payoff"), instance.error_cost * instance.noise_variance
        return max(loss - noise if loss > noise * (1 + TIE) else 0.0, instance.budget or 0.0) or 1.0
    stakes = instance.payoffs.by_decision.values()
    return max(stakes) - min(stakes) or instance.reward


def broken_limits(
    instance: SubsidyInstance, before: Sequence[Figures], after: Sequence[Figures], rounding: float = TIE
) -> list[str]:
    """The designer's rows that these figures break. Sums of money may be off by the share `rounding`."""
    design, slack = instance.design, rounding * money_scale(instance, before)
    subsidy = total(instance, after, "subsidy")
    payoff = total(instance, after, "payoff")
    gain = payoff - total(instance, before, "payoff")
    broken = []
    if subsidy > gain + design.funds + slack + 8 * np.spacing(abs(payoff)):
        broken.append(
            f"bb and ir: no tax both covers the subsidy ({subsidy:.6g}, with funds of {design.funds:g}) "
            f"and stays within the decision maker's gain ({gain:.6g})"
        )
    if design.max_subsidy is not None and subsidy > design.max_subsidy + slack:
        broken.append(f"max_subsidy: the subsidy is {subsidy:.6g}, above {design.max_subsidy:g}")
    for name, limit in design.max_gap.items():
        gap = figures.gaps(after)[name] or 0.0
        if gap > limit + TIE * max(1.0, *(abs(own.quality_gain) for own in after)):
            broken.append(f"max_gap.{name}: the gap is {gap:.6g}, above {limit:g}")
    return broken


def broken_margins(instance: SubsidyInstance, mechanism: Mechanism) -> list[str]:
    """The groups in which someone is nearer to indifference than `design.margin` allows."""
    margin, broken = instance.design.margin, []
    for group, offer in zip(instance.groups, mechanism, strict=True) if margin else ():
        least = scoring(instance).least_preference(instance, group, offer)
        if least < margin - TIE * max(margin, instance.budget or instance.reward):
            broken.append(
                f"margin: an agent of {group.name} prefers its response by only {max(least, 0):.3g}"
            )
    return broken


def deepest_discounts(instance: SubsidyInstance) -> Floats:
    """The largest discount on each action, one row a group. The cheapest group that may take it binds it."""
    costs = np.array([group.costs for group in instance.groups])
    shared = {"per-group": 0, "voluntary": 1, "uniform": len(costs)}[instance.design.offers]
    costs[:shared] = costs.min(axis=0)
    return instance.design.max_discount * costs * instance.improves


def broken_terms(instance: SubsidyInstance, mechanism: Mechanism) -> list[str]:
    """The rules about the offers themselves that a mechanism breaks."""
    broken, first = [], mechanism[0]
    for group, offer, deepest in zip(instance.groups, mechanism, deepest_discounts(instance), strict=True):
        if (offer.rates(instance) > deepest * (1 + TIE)).any():
            broken.append(f"max_discount: a discount for {group.name} is deeper than is allowed")
    if broken:
        return broken
    for group, offer in zip(instance.groups[1:], mechanism[1:], strict=True):
        same = (offer.rates(instance) == first.rates(instance)).all() and (
            not offer.discount or (offer.floor, offer.cap) == (first.floor, first.cap)
        )
        if instance.design.offers == "uniform" and not same:
            broken.append(f"offers: {group.name} gets another offer than {instance.groups[0].name}")
        if instance.design.offers == "voluntary":
            envy = scoring(instance).envy(instance, group, offer, first)
            if envy > TIE * (instance.budget or instance.reward):
                broken.append(f"offers: an agent of {group.name} gains {envy:.3g} by not stating its group")
    return broken
