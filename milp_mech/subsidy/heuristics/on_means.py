"""The paper's algorithms by person: they propose on the means, and their offers are made to fit the terms."""

import math
from dataclasses import replace

import numpy as np

from milp_mech.core.family import Caveat, Heuristic, Proposal
from milp_mech.core.text import SOUND_DIGITS, rounded
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, Steps, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer, Preference
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.heuristics.menus import by_name

FOR_DECISION_MAKER = Preference({"payoff": 1.0, "subsidy": -1.0})


def on_means(method: Heuristic, instance: SubsidyInstance) -> Proposal:
    """An offer that overruns a limit on the figures is left so, and is shown with what it breaks."""
    instance = with_threshold(instance)
    offers = method(_as_the_paper_sees(instance)).solution
    proposed = tuple(offers.get(group.name, Offer()) for group in instance.groups)
    allowed = nearest_allowed(instance, proposed)
    words = ["It was given mean costs and no limits or ranges, so no theorem's conditions hold."]
    pairs = zip(proposed, allowed, strict=True)
    if any(replace(old, recommendation=None) != replace(new, preferences=()) for old, new in pairs):
        words.append("Its terms were moved to the nearest that are allowed.")
    if any(offer.preferences for offer in allowed):
        words.append("In place of its bands, people are advised to do what is best for the decision maker.")
    return Proposal(by_name(instance, allowed), False, Caveat(" ".join(words)))


def _as_the_paper_sees(instance: SubsidyInstance) -> SubsidyInstance:
    """A group that is not eligible may have no discount, and has no part in an offer that others share."""
    plain = instance.averaged()
    pairs = zip(plain.groups, instance.groups, strict=True)
    groups = tuple(replace(group, eligible=real.eligible) for group, real in pairs)
    if instance.design.offers != "per-group":
        groups = tuple(group for group in groups if group.eligible) or groups
    return replace(plain, groups=groups)


def nearest_allowed(instance: SubsidyInstance, mechanism: Mechanism) -> Mechanism:
    """Each term is moved by itself. A group that is not eligible is left with no offer."""
    pairs = zip(mechanism, deepest_discounts(instance), strict=True)
    return tuple(_fitted(instance, offer, deepest) for offer, deepest in pairs)


def _fitted(instance: SubsidyInstance, offer: Offer, deepest: Floats) -> Offer:
    terms = instance.design.terms
    steps = [terms.discount_steps.get(name, 0.0) for name in instance.action_names]
    triples = zip(steps, deepest, offer.rates(instance), strict=True)
    rates = np.array([_nearest(Steps(step, 0.0, most), rate) for step, most, rate in triples])
    cap = offer.ceiling
    if terms.cap.step and math.isinf(cap):
        cap = max(_above_every_amount(instance, group) for group in instance.groups) + terms.cap.step
    cap = _nearest(replace(terms.cap, least=max(terms.cap.least, terms.floor.least)), cap)
    floor = _nearest(replace(terms.floor, most=min(terms.floor.most, cap)), offer.floor)
    fitted = Offer.from_rates(instance, rates, floor, cap)
    advises = fitted.discount and offer.recommendation and instance.takes_advice
    return replace(fitted, preferences=(FOR_DECISION_MAKER,)) if advises else fitted


def _above_every_amount(instance: SubsidyInstance, group: Group) -> float:
    """The full price of a bundle that costs the highest reward, at the deepest discount."""
    assert group.people is not None
    return float(group.people.reward.max() / (1 - instance.design.max_discount) ** instance.cost_power)


def _nearest(steps: Steps, value: float) -> float:
    value = min(max(value, steps.least), steps.most)
    if not steps.step:
        return float(value)
    fewest = np.ceil(steps.least / steps.step * (1 - TIE))
    most = np.floor(steps.most / steps.step * (1 + TIE))
    # Three steps of 0.1 must read as 0.3.
    return rounded(float(np.clip(round(value / steps.step), fewest, most)) * steps.step, SOUND_DIGITS)
