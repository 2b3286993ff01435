"""The designer's limits, and the one check of whether a mechanism meets them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Accounts
from milp_mech.subsidy.data.instance import Design, Group, Steps, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.play import Play, scales, scoring

BALANCE = "bb and ir"  # the key, in a violation, of the rule that an offer pays for itself


class Limit(NamedTuple):
    """`used <= most`. Models make a row of each, heuristics steer by them, and `violations` checks them."""

    name: str  # its index in `model.limits`
    key: str  # in the instance
    what: str
    used: Any
    most: float
    is_money: bool


def limits(design: Design, accounts: Accounts) -> Iterator[Limit]:
    """Those on the figures, besides budget balance."""
    if design.max_subsidy is not None:
        yield Limit("subsidy", "max_subsidy", "subsidy", accounts.total["subsidy"], design.max_subsidy, True)
    for gap, most in design.max_gap.items():
        yield Limit(gap, f"max_gap.{gap}", "gap", accounts.gap[gap], most, False)


def overruns(design: Design, accounts: Accounts, money: float) -> list[Any]:
    """By how much each limit is passed, in units of its scale."""
    return [
        (limit.used - limit.most) / (money if limit.is_money else 1.0) for limit in limits(design, accounts)
    ]


def violations(play: Play, rounding: float = TIE) -> Iterator[str]:
    """Each rule that the play breaks, quick checks first. Money may be off by the share `rounding`."""
    for each in play.scenarios or [play]:
        yield from _of_figures(each, rounding)
    if play.mechanism:
        yield from broken_terms(play.instance, play.mechanism)
        yield from _of_margins(play)


def broken_terms(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    """The part of `violations` that needs no figures: the rules about the offers themselves."""
    sharing = (text for game in instance.in_scenarios or [instance] for text in _of_sharing(game, mechanism))
    yield from list(_of_discounts(instance, mechanism)) or sharing
    yield from _of_steps(instance, mechanism)


def deepest_discounts(instance: SubsidyInstance) -> Floats:
    """The largest discount on each action, one row a group. The cheapest group that may take it binds it."""
    costs = np.array([instance.lowest_costs(group) for group in instance.groups])
    eligible = [g for g, group in enumerate(instance.groups) if group.eligible]
    shared = {"per-group": [], "voluntary": eligible[:1], "uniform": eligible}[instance.design.offers]
    costs[shared] = costs[eligible].min(axis=0, initial=np.inf)
    costs[[not group.eligible for group in instance.groups]] = 0
    return instance.design.max_discount * costs * instance.improves


def takers(instance: SubsidyInstance) -> list[list[int]]:
    """For each offer that the designer makes, the groups that get it."""
    eligible = [g for g, group in enumerate(instance.groups) if group.eligible]
    return [eligible] if instance.design.offers == "uniform" and eligible else [[g] for g in eligible]


def _of_figures(play: Play, rounding: float) -> Iterator[str]:
    design, accounts = play.instance.design, play.accounts
    slack = rounding * scales(play.instance, play.baseline).money
    if -accounts.surplus > design.funds + slack + 8 * np.spacing(abs(accounts.total["payoff"])):
        subsidy, gain = accounts.total["subsidy"], accounts.total["payoff"] - play.unaided.accounts.utility
        yield (
            f"{BALANCE}: no tax both covers the subsidy ({subsidy:.6g}, with funds of {design.funds:g}) "
            f"and stays within the decision maker's gain ({gain:.6g})"
        )
    gap_slack = TIE * max(1.0, *(abs(group.quality_gain) for group in play.groups))
    for limit in limits(design, accounts):
        if limit.used > limit.most + (slack if limit.is_money else gap_slack):
            yield _overrun(play.instance, limit)


def _overrun(instance: SubsidyInstance, limit: Limit) -> str:
    """A budget is held as a limit on the mean, but was given as a total."""
    budget, people = instance.design.budget, instance.payoffs.applicants
    if limit.is_money and budget is not None and people and limit.used * people > budget:
        return f"budget: the subsidy is {limit.used * people:,.7g} in all, above {budget:,.9g}"
    return f"{limit.key}: the {limit.what} is {limit.used:.6g}, above {limit.most:g}"


def _of_discounts(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    for group, offer, deepest in zip(instance.groups, mechanism, deepest_discounts(instance), strict=True):
        if not group.eligible and (offer.rates(instance).any() or offer.advises):
            yield f"eligible: {group.name} gets an offer, but is not eligible"
        elif (offer.rates(instance) > deepest * (1 + TIE)).any():
            yield f"max_discount: a discount for {group.name} is deeper than is allowed"


def _of_sharing(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    offered = [(instance.groups[g], mechanism[g]) for groups in takers(instance) for g in groups]
    for group, offer in offered[1:]:
        leader, first = offered[0]
        if instance.design.offers == "uniform":
            same_range = not offer.discount or (offer.floor, offer.cap) == (first.floor, first.cap)
            if not (same_range and (offer.rates(instance) == first.rates(instance)).all()):
                yield f"offers: {group.name} gets another offer than {leader.name}"
        elif instance.design.offers == "voluntary":
            envy = scoring(instance).envy(instance, group, offer, first)
            if envy > TIE * (instance.budget or instance.reward):
                yield f"offers: an agent of {group.name} gains {envy:.3g} by not stating its group"


def _of_steps(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    allowed = instance.design.terms
    for group, offer in zip(instance.groups, mechanism, strict=True):
        for action, step in allowed.discount_steps.items():
            if not Steps(step).allows(offer.discount.get(action, 0.0)):
                yield f"terms.discount: that on {action} for {group.name} is not a multiple of {step:g}"
        for name, steps, value in (
            ("floor", allowed.floor, offer.floor),
            ("cap", allowed.cap, offer.ceiling),
        ):
            if any(offer.discount.values()) and not steps.allows(value):
                given = f"a {name} of {value:g}" if np.isfinite(value) else "no cap"
                yield f"terms.{name}: {group.name} has {given}, which the terms do not allow"


def _of_margins(play: Play) -> Iterator[str]:
    instance = play.instance
    for group, offer in zip(instance.groups, play.mechanism, strict=True) if instance.design.margin else ():
        if (least := misses_margin(instance, group, offer)) is not None:
            yield f"margin: an agent of {group.name} prefers its response by only {max(least, 0):.3g}"


def misses_margin(instance: SubsidyInstance, group: Group, offer: Offer) -> float | None:
    """The least by which an agent prefers its response, if that is short of the design's margin."""
    least, margin = scoring(instance).least_preference(instance, group, offer), instance.design.margin
    return least if least < margin - TIE * max(margin, instance.budget or instance.reward) else None
