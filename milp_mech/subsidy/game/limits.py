"""The designer's limits, and the one check of whether a mechanism meets them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Accounts
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.play import Play, scales, scoring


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
    yield from _of_figures(play, rounding)
    if play.mechanism:
        yield from broken_terms(play.instance, play.mechanism)
        yield from _of_margins(play)


def broken_terms(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    """The part of `violations` that needs no figures: the rules about the offers themselves."""
    yield from list(_of_discounts(instance, mechanism)) or _of_sharing(instance, mechanism)


def deepest_discounts(instance: SubsidyInstance) -> Floats:
    """The largest discount on each action, one row a group. The cheapest group that may take it binds it."""
    costs = np.array([group.costs for group in instance.groups])
    shared = {"per-group": 0, "voluntary": 1, "uniform": len(costs)}[instance.design.offers]
    costs[:shared] = costs.min(axis=0)
    return instance.design.max_discount * costs * instance.improves


def _of_figures(play: Play, rounding: float) -> Iterator[str]:
    design, accounts = play.instance.design, play.accounts
    slack = rounding * scales(play.instance, play.baseline).money
    if -accounts.surplus > design.funds + slack + 8 * np.spacing(abs(accounts.total["payoff"])):
        subsidy, gain = accounts.total["subsidy"], accounts.total["payoff"] - play.unaided.accounts.utility
        yield (
            f"bb and ir: no tax both covers the subsidy ({subsidy:.6g}, with funds of {design.funds:g}) "
            f"and stays within the decision maker's gain ({gain:.6g})"
        )
    gap_slack = TIE * max(1.0, *(abs(group.quality_gain) for group in play.groups))
    for limit in limits(design, accounts):
        if limit.used > limit.most + (slack if limit.is_money else gap_slack):
            yield f"{limit.key}: the {limit.what} is {limit.used:.6g}, above {limit.most:g}"


def _of_discounts(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    for group, offer, deepest in zip(instance.groups, mechanism, deepest_discounts(instance), strict=True):
        if (offer.rates(instance) > deepest * (1 + TIE)).any():
            yield f"max_discount: a discount for {group.name} is deeper than is allowed"


def _of_sharing(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[str]:
    first = mechanism[0]
    for group, offer in zip(instance.groups[1:], mechanism[1:], strict=True):
        if instance.design.offers == "uniform":
            same_range = not offer.discount or (offer.floor, offer.cap) == (first.floor, first.cap)
            if not (same_range and (offer.rates(instance) == first.rates(instance)).all()):
                yield f"offers: {group.name} gets another offer than {instance.groups[0].name}"
        elif instance.design.offers == "voluntary":
            envy = scoring(instance).envy(instance, group, offer, first)
            if envy > TIE * (instance.budget or instance.reward):
                yield f"offers: an agent of {group.name} gains {envy:.3g} by not stating its group"


def _of_margins(play: Play) -> Iterator[str]:
    instance, margin = play.instance, play.instance.design.margin
    for group, offer in zip(instance.groups, play.mechanism, strict=True) if margin else ():
        least = scoring(instance).least_preference(instance, group, offer)
        if least < margin - TIE * max(margin, instance.budget or instance.reward):
            yield f"margin: an agent of {group.name} prefers its response by only {max(least, 0):.3g}"
