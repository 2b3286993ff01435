"""The paper's algorithms under an uncertainty, of which they know nothing."""

from dataclasses import replace

from milp_mech.core.family import Caveat, Heuristic, Proposal
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.heuristics.menus import by_name
from milp_mech.subsidy.heuristics.on_means import nearest_allowed

_DESIGNED = "It designs at the estimates and is scored by its guarantee, of which no theorem speaks."


def at_estimates(method: Heuristic, instance: SubsidyInstance) -> Proposal:
    """A discount counts from the lowest cost in the box, so it may have to be made shallower."""
    proposal = method(replace(instance, uncertainty=None))
    offers = tuple(proposal.solution.get(group.name, Offer()) for group in instance.groups)
    words = [_DESIGNED, *[proposal.guarantee] * isinstance(proposal.guarantee, Caveat)]
    pairs = zip(offers, deepest_discounts(instance), strict=True)
    if any((offer.rates(instance) > deepest * (1 + TIE)).any() for offer, deepest in pairs):
        offers = nearest_allowed(instance, tuple(replace(offer, recommendation=None) for offer in offers))
        words.append("Its discounts were cut to the deepest that are allowed, and its advice was dropped.")
    return Proposal(by_name(instance, offers), False, Caveat(" ".join(words)))
