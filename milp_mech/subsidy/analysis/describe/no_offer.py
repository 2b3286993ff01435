"""Why a result makes no offer."""

from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Settings, Status
from milp_mech.core.shortening import EFFORT, shortest
from milp_mech.core.text import exact, show, show_bound
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.analysis.describe import leaflet
from milp_mech.subsidy.analysis.describe.accounts import outcome_of, tidy_gap
from milp_mech.subsidy.analysis.describe.stating import work
from milp_mech.subsidy.analysis.describe.words import capitalised, difference, how_many, percent, tidy
from milp_mech.subsidy.data.instance import Design, Group
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.heuristics.discounts import Discount, deepest_rates, minimum_rates
from milp_mech.subsidy.heuristics.on_means import nearest_allowed

# More groups than this are not each given their reason.
_MOST_REASONS = 4
# The shares of the deepest discounts that are tried as an example, by person.
_DEPTHS = (0.5, 0.75, 1.0)


def verdict(result: SubsidyResult, means: str = "subsidy") -> str:
    """That no `means` helps, where the bound proves it; or else what the bound still allows."""
    instance = result.instance
    design, aim = instance.design, instance.design.objective.benefit
    if result.extended:
        aim = "does better in the extended model"
    limits = design.max_gap, design.max_subsidy is not None, design.margin
    if any(limits) or design.max_discount != Design.max_discount:
        aim += " under these limits"
    if leaflet.allowed(instance):
        aim += " on the terms allowed"
    if design.offers != "per-group" and len(instance.groups) > 1:
        aim += f" with {design.offers} offers"
    if result.gap is None:
        return f"no {means} was found that {aim}, and no bound rules one out"
    # A wide gap may call a result optimal, but it rules no gain out.
    if result.status == Status.OPTIMAL and result.gap <= Tolerance.of(instance, Settings()).claimed(None):
        return f"no {means} {aim}"
    room = show_bound(result.gap, upper=True, digits=2)
    return f"no {means} was found that {aim}, but the bound allows an objective that is better by {room}"


def why_no_offer(result: SubsidyResult) -> str:
    instance = result.instance
    design = instance.design
    if result.status == Status.EVALUATED:
        return "No discount is offered."
    if not instance.improves.any():
        return "Make no offer: no action improves quality, so there is nothing to discount."
    if design.max_subsidy == 0:
        return f"Make no offer: {'the budget' if design.budget == 0 else 'max_subsidy'} is 0."
    if not any(group.eligible for group in instance.groups):
        return "Make no offer: no group is eligible."
    if not instance.aware:
        return "Make no offer: nobody would hear of it."
    if "worst_case" in result.details:  # the answer opens with why, and what follows is for the estimates
        return "Make no offer."
    # Only gaps are minimised.
    if design.objective.sign < 0 and not any(tidy_gap(outcome_of(result), gap) for gap in design.fairness):
        return "Make no offer: the gaps in the objective are already closed."
    if instance.by_person:
        return f"Make no offer: {verdict(result)}. {_reason_by_person(play_of(result).unaided)}".strip()

    def rank(group: Group) -> list[float]:
        """The worst off come first if the objective looks to them, and otherwise the largest."""
        figures = result.details["baseline"]["groups"][group.name]
        return [*(figures[name] for name in design.objective.reads_least), -group.share]

    sentences, idle = [f"Make no offer: {verdict(result)}."], play_of(result).unaided
    for group in sorted(instance.groups, key=rank)[:_MOST_REASONS]:
        why = _reason(idle, group)
        sentences.append(f"In {group.name}, {why}" if len(instance.groups) > 1 else capitalised(why))
    return " ".join(sentences)


def _reason_by_person(idle: Play) -> str:
    """What comes of the shallowest of a few offers that anyone takes, with the loosest floor and cap."""
    instance = idle.instance
    deepest = deepest_discounts(instance) * (instance.score_effects > 0)
    for depth in _DEPTHS:
        offers = tuple(Offer.from_rates(instance, depth * rates, 0.0, np.inf) for rates in deepest)
        play = idle.under(nearest_allowed(instance, offers))
        if play.accounts.total["take_up"]:
            break
    else:
        if play.mechanism == idle.mechanism:
            return "No discount is allowed on an improvement action that raises the score."
        return "Nobody takes even the deepest discounts that are allowed."
    subsidy = play.accounts.total["subsidy"]
    earned = difference(instance, play.accounts.total["payoff"], idle.accounts.total["payoff"])
    if tidy(earned - subsidy, subsidy) > 0:  # it was passed over for a limit or for another aim
        return ""
    return (
        f"For example, discounts of about {percent(depth)} of the deepest allowed are taken by "
        f"{how_many(instance, play.accounts.total['take_up'])}. They cost {show(subsidy)} an applicant, and "
        f"the decision maker {'gains' if earned >= 0 else 'loses'} {show(abs(earned))}."
    )


def _reason(idle: Play, group: Group) -> str:
    """The numbers of the action that is cheapest to induce."""
    instance = idle.instance
    usable = np.flatnonzero(instance.improves & (instance.score_effects > 0))
    if not len(usable):
        return "no improvement action raises the score."
    rates = minimum_rates(instance, group)
    options = [Discount(instance, group, int(j), float(rates[j])) for j in usable]
    option = min(options, key=lambda option: option.price)
    cost, deepest = group.costs[option.action], deepest_rates(instance, group)[option.action]
    if not option.rate:
        rate, trial = _trial(idle, replace(option, rate=float(min(cost / 10, deepest))))
        why = "already worth buying" if instance.has_limits else "already the cheapest way to raise the score"
        text = f"{option.name} is {why}, so a plain discount also pays those who improve anyway."
        return f"{text} At {exact(rate)} off a unit, {trial}" if trial else text
    rate, trial = _trial(idle, option)
    needs = f"agents switch to {option.name} only at {exact(rate)} off a unit ({percent(rate / cost)})"
    if option.rate > deepest * (1 + TIE):
        return f"{needs}, and max_discount allows {show(deepest)}."
    text = f"{needs}.{_slope(option)}"
    return f"{text} At that discount, {trial}" if trial else text


def _trial(idle: Play, option: Discount) -> tuple[float, str]:
    """The discount to print, and what comes of it with no floor or cap."""
    instance, group = option.instance, option.group
    g = instance.groups.index(group)

    def played(rate: float) -> tuple[str, bool]:
        if rate >= group.costs[option.action]:
            return "", False
        after = idle.with_offers({g: Offer({option.name: rate})}).groups[g]
        if not after.take_up:
            return "nobody takes it up.", False
        earned = difference(instance, after.payoff, idle.baseline[g].payoff)
        words = (
            f"with no floor or cap, the subsidy costs {show(after.subsidy)} an applicant and the decision "
            f"maker {'gains' if earned >= 0 else 'loses'} {show(abs(earned))}."
        )
        return words, tidy(earned - after.subsidy, after.subsidy) > 0

    words, pays = played(option.rate)
    trials = EFFORT / _MOST_REASONS / work(instance, idle.mechanism, [g])
    rate = shortest(option.rate, lambda shorter: played(shorter)[0] == words, trials, fewest=4)
    # A discount that pays was passed over for a limit or for another aim, so its figures explain nothing.
    return rate, "" if pays else words


def _slope(option: Discount) -> str:
    """Where even the steepest part of the likelihood cannot repay the discount."""
    instance, curve = option.instance, option.group.likelihood
    if curve is None or instance.cost_power != 1 or len(curve.steps[0]):
        return ""
    stake = instance.payoffs.true_positive - instance.payoffs.false_positive
    most = (stake * instance.quality_effects[option.action] * curve.slopes).max() + 0.0
    if most >= option.rate:
        return ""
    limit = show_bound(max(most, 0.0), upper=True, digits=4)
    return f" From those who act anyway, a unit earns at most {limit}, even where the likelihood is steepest."
