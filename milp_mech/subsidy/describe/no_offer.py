"""Why a result makes no offer."""

from typing import cast

import numpy as np

from milp_mech.result import Result
from milp_mech.status import Status
from milp_mech.subsidy import outcome
from milp_mech.subsidy.describe.words import difference, percent
from milp_mech.subsidy.heuristics.discounts import Discount, best_return, deepest_rates, matching_rates
from milp_mech.subsidy.instance import Group, SubsidyInstance
from milp_mech.subsidy.offers import Offer
from milp_mech.subsidy.piecewise import TIE
from milp_mech.text import show

# More groups than this are not each given their reason.
_MOST_REASONS = 4
_AIMS = {
    "utility": "pays",
    "efficiency": "raises quality within the budget",
    "fairness": "narrows the gaps within the budget",
}


def why_no_offer(result: Result) -> str:
    instance = cast(SubsidyInstance, result.instance)
    design = instance.design
    if result.status == Status.EVALUATED:
        return "No discount is offered."
    if not instance.improves.any():
        return "Make no offer: no action improves quality, so there is nothing to discount."
    if design.max_subsidy == 0:
        return "Make no offer: max_subsidy is 0."
    if (
        design.objective == "fairness"
        and result.objective is not None
        and result.objective <= result.tolerance
    ):
        return "Make no offer: the gaps are already closed."
    aim = _AIMS[design.objective] + " under these limits" * bool(design.max_gap or design.max_subsidy)
    if design.offers != "per-group" and len(instance.groups) > 1:
        aim += f" with {design.offers} offers"
    verdict = f"no subsidy {aim}" if result.status == Status.OPTIMAL else f"no subsidy was found that {aim}"
    largest = sorted(instance.groups, key=lambda group: -group.share)[:_MOST_REASONS]
    reasons = [(group.name, _reason(instance, group)) for group in largest]
    told = [
        f"In {name}, {why}" if len(instance.groups) > 1 else why[0].upper() + why[1:] for name, why in reasons
    ]
    return " ".join([f"Make no offer: {verdict}.", *told])


def _reason(instance: SubsidyInstance, group: Group) -> str:
    """The numbers of the action that is cheapest to induce."""
    usable = np.flatnonzero(instance.improves & (instance.score_effects > 0))
    if not len(usable):
        return "no improvement action raises the score."
    rates = matching_rates(instance, group, best_return(instance, group))
    option = min(
        (Discount(instance, group, int(j), float(rates[j])) for j in usable), key=lambda own: own.price
    )
    cost, deepest = group.costs[option.action], deepest_rates(instance, group)[option.action]
    if not option.rate:
        trial = Discount(instance, group, option.action, min(cost / 10, deepest))
        return (
            f"{option.name} is already the cheapest way to raise the score, so a discount also pays those "
            f"who improve anyway. At {percent(trial.rate / cost)} off, {_tried(trial)}"
        )
    off = f"{show(option.rate)} off a unit ({percent(option.rate / cost)})"
    needs = f"agents switch to {option.name} only at {off}"
    if option.rate > deepest * (1 + TIE):
        return f"{needs}, and max_discount allows {show(deepest)}."
    return f"{needs}.{_slope(option)} At that discount, {_tried(option)}"


def _tried(option: Discount) -> str:
    score_group, instance = outcome.scoring(option.instance).score_group, option.instance
    before, after = (
        score_group(instance, option.group, own) for own in (Offer(), Offer({option.name: option.rate}))
    )
    if not after.take_up:
        return "nobody takes it up."
    earned = difference(after.payoff, before.payoff)
    return (
        f"with no floor or cap, the subsidy costs {show(after.subsidy)} an applicant and the decision maker "
        f"{'gains' if earned >= 0 else 'loses'} {show(abs(earned))}."
    )


def _slope(option: Discount) -> str:
    """Where even the steepest part of the likelihood cannot repay the discount."""
    instance, curve = option.instance, option.group.likelihood
    if curve is None or instance.cost_power != 1 or ((np.diff(curve.x) == 0) & (np.diff(curve.y) != 0)).any():
        return ""
    stake = instance.payoffs.true_positive - instance.payoffs.false_positive
    most = (stake * instance.quality_effects[option.action] * curve.slopes).max() + 0.0
    if most >= option.rate:
        return ""
    return f" A unit earns at most {show(most)}, even where the likelihood is steepest."
