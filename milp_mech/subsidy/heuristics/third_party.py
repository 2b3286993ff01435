"""The constructions of Section 6: spending the surplus (Theorem 6.1), and equal costs (Theorem 6.4)."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from milp_mech.core.errors import NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.disadvantage import same_agents
from milp_mech.subsidy.game.limits import deepest_discounts, violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.heuristics import discounts
from milp_mech.subsidy.heuristics.by_group import LIMITED, moving, obeyed
from milp_mech.subsidy.heuristics.menus import (
    Chooser,
    OfferMenu,
    bands_at,
    by_name,
    farthest_distance,
    menu_of,
    offers_at,
    stand_in,
    table_of,
)

_RUNGS = np.linspace(0, 1, 101)[1:]
# The band widens until the whole margin improves; then the discount deepens, with no cap.
_DEEPER = [(depth**2, floor, np.inf) for depth in _RUNGS[1::2] for floor in (0, 0.5, 0.8, 1)]
_LADDER = np.array([*bands_at(0, 25), *_DEEPER])


def theorem_6_1(instance: SubsidyInstance, clock: Clock | None = None) -> Proposal:
    """Start from the offers with the most surplus, and spend it on the next cheapest agents."""
    instance = _prepared(instance)
    design, idle = instance.design, unaided(instance)
    if instance.classifies:
        menus = [_classification_ladder(instance, group) for group in instance.groups]
    else:
        menus = [_regression_ladder(idle, g, clock or Clock()) for g in range(len(instance.groups))]
    chooser = Chooser(idle, menus)
    start = chooser.most_surplus(design)
    choices = [chooser.per_group(design, begin) for begin in (start, chooser.nothing)]
    best = min(choices, key=lambda choice: chooser.standing(design, choice))
    offers = by_name(instance, chooser.mechanism(best))
    # The paper's third party reads only quality gains and gaps.
    if design.objective.is_beyond_paper:
        scope = f"it covers efficiency and fairness, not the {design.objective.label}"
        return Proposal(offers, False, f"Theorem 6.1 promises nothing: {scope}.")
    if instance.has_limits:
        return Proposal(offers, False, f"Theorem 6.1 promises nothing: {LIMITED}.")
    *_, deficit = chooser.standing(design, start)
    if deficit >= -TIE:
        return Proposal(offers, False, "Theorem 6.1 promises nothing: this method finds no surplus to spend.")
    promise = "Theorem 6.1's condition holds: there is a surplus to spend within the budget."
    return Proposal(offers, True, promise)


def _classification_ladder(instance: SubsidyInstance, group: Group) -> OfferMenu:
    sample = stand_in(instance, group, 192)
    return menu_of(group, sample, offers_at(instance, group, farthest_distance(sample), _LADDER))


def _regression_ladder(idle: Play, g: int, clock: Clock) -> OfferMenu:
    """Group g's. It ends early, though never before the empty offer, when the clock runs out."""
    instance, group = idle.instance, idle.instance.groups[g]
    game, offers = RegressionGame(instance, group), [Offer()]
    if instance.cost_power == 1:
        for option in discounts.effective_discounts(instance, group):
            offers += [obeyed(game, moving(game, option, alpha)[0]) for alpha in _RUNGS]
    least, deepest = discounts.minimum_rates(instance, group), discounts.deepest_rates(instance, group)
    for j in discounts.targets(instance):
        rates = least[j] + _RUNGS * (deepest[j] - least[j]) if least[j] < deepest[j] else ()
        offers += [Offer({instance.action_names[j]: float(rate)}) for rate in rates]
    in_time = takewhile(lambda offer: not (offer.discount and clock.expired), offers)
    table = np.array([table_of(idle.with_offers({g: offer}).groups[g]) for offer in in_time]).T
    return OfferMenu(offers.__getitem__, table - table[:, :1])


def theorem_6_4(instance: SubsidyInstance) -> Proposal:
    """Discount one action until it gives every group the best return that any group has, with no cap."""
    instance = _prepared(instance)
    if all((group.costs == instance.groups[0].costs).all() for group in instance.groups):
        raise NotApplicable("the groups' costs are already equal.")
    unlimited = replace(instance.design, max_gap={}, max_subsidy=None, margin=0.0)
    idle = unaided(replace(instance, design=unlimited))
    plays = [idle.under(mechanism) for mechanism in _equalisers(instance)]
    if not plays:
        raise NotApplicable("no discount that is allowed makes the groups act alike.")
    best = max(plays, key=lambda play: play.accounts.utility)
    offers = by_name(instance, best.mechanism)
    if instance.has_limits:
        return Proposal(offers, False, f"Theorem 6.4 promises nothing: {LIMITED}.")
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
    rates = np.array([discounts.matching_rates(instance, group, wanted) for group in instance.groups])
    allowed = rates <= deepest_discounts(instance) * (1 + TIE)
    return [
        tuple(Offer({instance.action_names[j]: float(rate)} if rate else {}) for rate in rates[:, j])
        for j in discounts.targets(instance)
        if allowed[:, j].all() and instance.quality_effects[j] / instance.score_effects[j] >= rival
    ]


def _prepared(instance: SubsidyInstance) -> SubsidyInstance:
    """With its threshold fixed, if the two constructions apply to it."""
    discounts.targets(instance)
    if instance.design.offers == "uniform" and len(instance.groups) > 1:
        raise NotApplicable("it makes each group its own offer.")
    return with_threshold(instance)
