"""The constructions of Section 6: spending the surplus (Theorem 6.1), and equal costs (Theorem 6.4)."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from milp_mech.core.errors import NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.objectives import UTILITY
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.game.disadvantage import same_agents
from milp_mech.subsidy.game.limits import deepest_discounts, violations
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.regression import game as regression
from milp_mech.subsidy.game.regression.scoring import play
from milp_mech.subsidy.heuristics.discounts import (
    best_return,
    deepest_rates,
    effective_discounts,
    matching_rates,
    targets,
)
from milp_mech.subsidy.heuristics.estimates import bands_at, farthest_distance, menu_of, offers_at, stand_in
from milp_mech.subsidy.heuristics.menus import Chooser, Menu, table_of
from milp_mech.subsidy.heuristics.regression import moving

_RUNGS = np.linspace(0, 1, 101)[1:]
# The band widens until the whole margin improves; then the discount deepens, with no cap.
_DEEPER = [(depth**2, floor, np.inf) for depth in _RUNGS[1::2] for floor in (0, 0.5, 0.8, 1)]
_LADDER = np.array([*bands_at(0, 25), *_DEEPER])


def theorem_6_1(instance: SubsidyInstance, clock: Clock | None = None) -> Proposal:
    """Start from the offers with the most surplus, and spend it on the next cheapest agents."""
    instance = _with_own_offers(instance)
    if instance.classifies:
        menus = [_classification_ladder(instance, group) for group in instance.groups]
    else:
        menus = [_regression_ladder(instance, group, clock or Clock()) for group in instance.groups]
    chooser = Chooser(instance, menus, unaided(instance).baseline)
    selfish = replace(instance.design, objective=UTILITY, max_gap={})
    start = chooser.per_group(selfish, chooser.nothing)
    choices = [chooser.per_group(instance.design, begin) for begin in (start, chooser.nothing)]
    best = min(choices, key=lambda choice: chooser.standing(instance.design, choice))
    offers = _by_name(instance, chooser.mechanism(best))
    if chooser.standing(selfish, start)[2] >= -TIE:
        return Proposal(offers, False, "Theorem 6.1 promises nothing: this method finds no surplus to spend.")
    return Proposal(
        offers, True, "Theorem 6.1's condition holds: there is a surplus to spend within the budget."
    )


def _classification_ladder(instance: SubsidyInstance, group: Group) -> Menu:
    few = stand_in(instance, group, 192)
    return menu_of(group, few, offers_at(instance, group, farthest_distance(few), _LADDER))


def _regression_ladder(instance: SubsidyInstance, group: Group, clock: Clock) -> Menu:
    """It ends early, though never before the empty offer, when the clock runs out."""
    game, offers = regression.Game(instance, group), [Offer()]
    if instance.cost_power == 1:
        offers += [
            moving(game, own, alpha)[0] for own in effective_discounts(instance, group) for alpha in _RUNGS
        ]
    least = matching_rates(instance, group, best_return(instance, group))
    deepest = deepest_rates(instance, group)
    for j in targets(instance):
        rates = least[j] + _RUNGS * (deepest[j] - least[j]) if least[j] < deepest[j] else ()
        offers += [Offer({instance.action_names[j]: float(rate)}) for rate in rates]
    in_time = takewhile(lambda offer: not (offer.discount and clock.expired), offers)
    table = np.array([table_of(game.figures(play(game, offer))) for offer in in_time]).T
    return Menu(offers.__getitem__, table - table[:, :1])


def theorem_6_4(instance: SubsidyInstance) -> Proposal:
    """Discount one action until it gives every group the best return that any group has, with no cap."""
    instance = _with_own_offers(instance)
    if all((group.costs == instance.groups[0].costs).all() for group in instance.groups):
        raise NotApplicable("the groups' costs are already equal.")
    idle = unaided(
        replace(instance, design=replace(instance.design, max_gap={}, max_subsidy=None, margin=0.0))
    )
    plays = [idle.under(mechanism) for mechanism in _equalisers(instance)]
    if not plays:
        raise NotApplicable("no discount that is allowed makes the groups act alike.")
    best = max(plays, key=lambda own: own.accounts.utility)
    offers = _by_name(instance, best.mechanism)
    if not same_agents(instance):
        return Proposal(offers, False, "Theorem 6.4 promises nothing: the groups differ in more than costs.")
    if any(violations(replace(best, mechanism=()))):
        return Proposal(offers, False, "Theorem 6.4 promises nothing: the tax cannot pay for equal costs.")
    return Proposal(offers, True, "Theorem 6.4's conditions hold, so every gap closes within the budget.")


def _equalisers(instance: SubsidyInstance) -> list[Mechanism]:
    """One mechanism for each action that every group would then prefer."""
    markets = [Market.of(instance, group) for group in instance.groups]
    wanted = max(float(market.returns.max()) for market in markets)
    rival = max(
        market.quality[market.cheapest] / market.score[market.cheapest]
        for market in markets
        if market.returns.max() >= wanted * (1 - TIE)
    )
    rates = np.array([matching_rates(instance, group, wanted) for group in instance.groups])
    allowed = rates <= deepest_discounts(instance) * (1 + TIE)
    return [
        tuple(Offer({instance.action_names[j]: float(rate)} if rate else {}) for rate in rates[:, j])
        for j in targets(instance)
        if allowed[:, j].all() and instance.quality_effects[j] / instance.score_effects[j] >= rival
    ]


def _with_own_offers(instance: SubsidyInstance) -> SubsidyInstance:
    targets(instance)
    if instance.design.offers == "uniform" and len(instance.groups) > 1:
        raise NotApplicable("it makes each group its own offer.")
    return with_threshold(instance)


def _by_name(instance: SubsidyInstance, mechanism: Mechanism) -> dict[str, Offer]:
    return {group.name: offer for group, offer in zip(instance.groups, mechanism, strict=True)}
