"""An offer to people as a leaflet would put it, its advice, and the terms that offers may have."""

import math
from collections.abc import Sequence

import numpy as np

from milp_mech.core.text import exact
from milp_mech.subsidy.analysis.describe.words import listed
from milp_mech.subsidy.data.instance import AllowedTerms, Group, Steps, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer, Preference
from milp_mech.subsidy.heuristics.on_means import FOR_DECISION_MAKER


def by_offer(instance: SubsidyInstance, mechanism: Mechanism) -> list[tuple[list[Group], Offer]]:
    """Each different offer that is made, after the groups that get it."""
    pairs = list(zip(instance.groups, mechanism, strict=True))
    made = [offer for offer in mechanism if any(offer.discount.values()) or offer.advises]
    different = [offer for place, offer in enumerate(made) if offer not in made[:place]]
    return [([group for group, own in pairs if own == offer], offer) for offer in different]


def wording(instance: SubsidyInstance, groups: Sequence[Group], offer: Offer) -> str:
    opening = "Offer"
    if len(instance.groups) > 1:
        everyone = len(groups) == len(instance.groups)
        opening = "Offer everyone" if everyone else f"For {listed([group.name for group in groups])}, offer"
    cuts = [
        f"{_sum(instance, rate)} off each unit of {name}" for name, rate in offer.discount.items() if rate
    ]
    if not cuts:
        return f"{opening} no discount."
    limit, unpaid = "", [f"less than {_sum(instance, offer.floor)}"] * bool(offer.floor)
    if offer.cap is None:
        limit = ", with no cap"
    elif instance.design.terms.pays_cap:
        limit = f", up to {_sum(instance, offer.cap)} a person"
    else:
        unpaid.append(f"more than {_sum(instance, offer.cap)}")
    sentences = [f"{opening} {listed(cuts)}{limit}."]
    if unpaid:
        sentences.append(f"Nothing is paid to a person whose discount comes to {' or '.join(unpaid)}.")
    return " ".join(sentences)


def _sum(instance: SubsidyInstance, amount: float) -> str:
    return f"{exact(amount)} {instance.payoffs.currency or ''}".strip()


def advice(instance: SubsidyInstance, offer: Offer) -> list[str]:
    if not offer.preferences:
        return []
    if not instance.takes_advice:
        return ["People ignore the advice: ties go to the most improvement."]
    told = "; ".join(f"advise {_whom(one)} to take {_choice(one)}" for one in offer.preferences)
    table = ["The table of people (--people) has each person's purchase."]
    rows = all(group.points is not None for group in instance.groups)
    return [f"Where several purchases cost people the same, {told}.", *table * rows]


def _whom(preference: Preference) -> str:
    return "them" if preference.share == 1 else f"a random share of {exact(preference.share)}"


def _choice(preference: Preference) -> str:
    prices = {name: price for name, price in preference.prefer.items() if price}
    if prices == FOR_DECISION_MAKER.prefer:
        return "the one that leaves the decision maker most, net of the subsidy"
    parts = [f"{exact(price)} for {name}" for name, price in prices.items()]
    return f"the one that is worth most, counting {listed(parts)}" if parts else "the most improving one"


def left_out(instance: SubsidyInstance, mechanism: Mechanism) -> list[str]:
    """Sentences on the groups that get no offer."""
    offered = [group for groups, _ in by_offer(instance, mechanism) for group in groups]
    sentences = []
    for eligible, words in ((True, "No offer is made to {}."), (False, "Not eligible for an offer: {}.")):
        if names := [g.name for g in instance.groups if g not in offered and g.eligible == eligible]:
            sentences.append(words.format(listed(names, most=8)))
    return sentences


def allowed(instance: SubsidyInstance) -> str:
    """What the terms allow, or nothing if they allow any offer."""
    terms, free = instance.design.terms, AllowedTerms()
    steps = {name: exact(step) for name, step in terms.discount_steps.items() if step}
    parts = [f"discounts on {name} in steps of {step}" for name, step in steps.items()]
    if len(set(steps.values())) == 1 and len(steps) >= np.count_nonzero(instance.improves):
        parts = [f"discounts in steps of {next(iter(steps.values()))}"]
    parts += [_level("floor", terms.floor)] * (terms.floor != free.floor)
    parts += [_level("cap", terms.cap)] * (terms.cap != free.cap)
    return listed(parts) if parts else ""


def _level(name: str, steps: Steps) -> str:
    if steps.least == steps.most:
        return f"a {name} of {exact(steps.most)}" if 0 < steps.most < math.inf else f"no {name}"
    step = f" in steps of {exact(steps.step)}" if steps.step else ""
    return f"a {name}{step}{f' up to {exact(steps.most)}' if steps.most < math.inf else ''}"
