"""A result for people: what to offer, who takes it, what it costs and gains, and what is assumed."""

from typing import cast

from milp_mech.result import Result
from milp_mech.subsidy.describe import accounts, takers
from milp_mech.subsidy.describe.no_offer import why_no_offer
from milp_mech.subsidy.describe.words import listed, percent
from milp_mech.subsidy.instance import Group, SubsidyInstance
from milp_mech.subsidy.offers import Offer, read_mechanism
from milp_mech.text import Block, show


def describe(result: Result) -> list[Block]:
    instance = cast(SubsidyInstance, result.instance)
    if result.details["mechanism"] is None:
        return [
            f"{_rule(instance)} {accounts.without_mechanism(result)}",
            *accounts.by_group(result, "baseline"),
        ]
    mechanism = read_mechanism(instance, result.details["mechanism"])
    if not any(offer.discount or offer.recommendation for offer in mechanism):
        verdict = f"{_rule(instance)} {why_no_offer(result)} {accounts.without_offers(result)}"
        return [verdict, *accounts.by_group(result, "outcome"), _assumptions(instance, [])]
    blocks: list[Block] = [f"{_rule(instance)} {accounts.gains(result)}"]
    beyond, several = [], len(instance.groups) > 1
    for group, offer in zip(instance.groups, mechanism, strict=True):
        terms = _terms(instance, group, offer)
        conduct = takers.conduct(instance, group, offer)
        blocks += [f"For {group.name}, {terms}" if several else terms[0].upper() + terms[1:]]
        blocks[-1] = " ".join([str(blocks[-1]), *conduct.sentences])
        blocks += conduct.tables
        beyond += [_beyond_data(group, conduct.qualities, several)] * conduct.leaves(group)
    return [*blocks, *accounts.by_group(result, "outcome"), _assumptions(instance, beyond)]


def _rule(instance: SubsidyInstance) -> str:
    if instance.problem == "regression":
        weights = zip(instance.attributes, instance.weights, strict=True)
        shown = listed([f"{name} by {show(weight)}" for name, weight in weights], most=6)
        return f"The score weighs {shown}."
    return f"Accept scores of {show(instance.threshold, 6)} or more."


def _terms(instance: SubsidyInstance, group: Group, offer: Offer) -> str:
    costs = dict(zip(instance.action_names, group.costs, strict=True))
    cuts = [
        f"{name} by {show(rate)} a unit ({percent(rate / costs[name])} of its cost)"
        for name, rate in offer.discount.items()
        if rate
    ]
    if not cuts:
        return "offer no discount."
    floor, cap = show(offer.floor), show(offer.cap)
    if offer.cap is None:
        when = (
            f"if that comes to at least {floor} (the floor), with no cap"
            if offer.floor
            else "with no floor or cap"
        )
    elif floor == cap:
        when = f"if that comes to exactly {cap} (both floor and cap)"
    elif offer.floor:
        when = f"if that comes to between {floor} (the floor) and {cap} (the cap)"
    else:
        when = f"if that comes to at most {cap} (the cap), with no floor"
    return f"discount {listed(cuts)}, {when}."


def _beyond_data(group: Group, qualities: tuple[float, float], several: bool) -> str:
    low, high = group.population.quality_range
    reached = qualities[1] if qualities[1] > high else qualities[0]
    data = f"span {show(low)} to {show(high)}" if low < high else f"have only {show(low)}"
    return f"{show(reached)}{f' in {group.name}' * several}, where the data {data}"


def _assumptions(instance: SubsidyInstance, beyond: list[str]) -> str:
    link = "the likelihood is" if instance.problem == "classification" else "the quality coefficients are"
    text = f"The model assumes that actions are divisible and unlimited, and that {link} causal."
    if beyond:
        text += f" Responses leave the range of the data: quality reaches {'; '.join(beyond[:3])}"
        text += f"; and so in {len(beyond) - 3} more groups." if len(beyond) > 3 else "."
    return text
