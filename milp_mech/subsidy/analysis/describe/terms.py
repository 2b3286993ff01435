"""The rule and the offers in words, with every digit that they have."""

import math
from collections.abc import Mapping, Sequence

from milp_mech.core.settings import Status
from milp_mech.core.text import SOUND_DIGITS, Block, Cell, TextTable, exact, rounded, show, show_bound
from milp_mech.subsidy.analysis.describe.words import IN_JSON, amounts, listed, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.outcome import SubsidyResult, WeightChoice

# Longer advice is left to the JSON.
_MOST_BANDS = 6


def chose_weights(instance: SubsidyInstance) -> bool:
    return isinstance(instance.source.spec.get("rule", {}).get("weights"), str)


def rule(instance: SubsidyInstance) -> str:
    if not isinstance(instance.threshold, float | int):
        chosen = chose_weights(instance)
        weights = [exact(weight if chosen else rounded(weight, SOUND_DIGITS)) for weight in instance.weights]
        pairs = [f"{name} by {weight}" for name, weight in zip(instance.attributes, weights, strict=True)]
        return f"The score weighs {listed(pairs, most=6)}."
    if isinstance(stated := instance.source.spec.get("rule", {}).get("threshold"), Mapping):
        chance = stated["probability"]
        if math.isclose(instance.threshold, math.log(chance / (1 - chance))):
            return f"Accept a probability of {exact(chance)} or more: a score of {show(instance.threshold)}."
    return f"Accept scores of {exact(instance.threshold)} or more."


def weight_choice(result: SubsidyResult) -> list[Block]:
    """Empty unless the weights were chosen."""
    choice, instance = result.details.get("weight_choice"), result.instance
    if choice is None:
        return []
    triples = zip(instance.attributes, instance.weights, instance.quality, strict=True)
    weights = listed([f"{name} {exact(w)} (quality: {show(theta)})" for name, w, theta in triples])
    if instance.by_person:
        return [
            f"The weights are {weights}. They were chosen for mean costs with no limits or ranges, so others "
            "may do better on these people."
        ]
    joint, compared = choice["rule"] == "optimal", choice["compared"]
    columns = {"unaided": "utility with no offer"}
    if joint:
        columns["aided"] = "with the best offer found"
    rules = {"quality": "equal to quality", "strategic": "strategic"}
    rows: list[list[Cell]] = [[name, *map(compared[rule].get, columns)] for rule, name in rules.items()]
    if joint:
        rows.append(["optimal", None, choice["utility"]])
    opening = f"The weights, chosen {'with' if joint else 'without'} a mechanism, are {weights}."
    return [f"{opening} {_claim(choice, instance)}", TextTable(["weights", *columns.values()], rows)]


def _claim(choice: WeightChoice, instance: SubsidyInstance) -> str:
    unaided = "" if choice["rule"] == "optimal" else " with no offer"
    unaided += " at the estimates" * (instance.uncertainty is not None)
    if choice["status"] == Status.OPTIMAL:
        return f"They are proved best{unaided}."
    if choice["bound"] is not None:
        most = show_bound(choice["bound"], upper=True)
        return f"They are the best found, and none give a utility above {most}{unaided}."
    if choice["status"] != Status.GRID_OPTIMAL:
        return "They are the best found, with no bound."
    needs = "attributes that vary independently"
    if instance.classifies:
        needs = "one attribute, or rows or points with at most three"
    return f"They are the best found, with no bound, which needs {needs}."


def discounts(instance: SubsidyInstance, group: Group, offer: Offer) -> str:
    costs = dict(zip(instance.action_names, group.costs, strict=True))
    cuts = [
        f"{name} by {exact(rate)} a unit ({_part(rate / costs[name])} of its cost)"
        for name, rate in offer.discount.items()
        if rate
    ]
    if not cuts:
        return "offer no discount."
    floor, cap = exact(offer.floor), exact(offer.cap or 0.0)
    if offer.cap is None and not offer.floor:
        when = "with no floor or cap"
    elif offer.cap is None:
        when = f"if that comes to at least {floor} (the floor), with no cap"
    elif floor == cap:
        when = f"if that comes to exactly {cap} (both floor and cap)"
    elif offer.floor:
        when = f"if that comes to between {floor} (the floor) and {cap} (the cap)"
    else:
        when = f"if that comes to at most {cap} (the cap), with no floor"
    return f"discount {listed(cuts)}, {when}."


def _part(share: float) -> str:
    words = percent(share)
    return f"about {words}" if words[0].isdigit() and rounded(share, 3) != rounded(share, 8) else words


def leaves_advice_to_json(result: SubsidyResult, group: Group, offer: Offer) -> bool:
    """Where it is long, or may give the score of a person whom the result must not show."""
    bands = offer.recommendation
    return isinstance(bands, Sequence) and len(bands) > (0 if hides_scores(result, group) else _MOST_BANDS)


def hides_scores(result: SubsidyResult, group: Group) -> bool:
    """Among rows or points, each end of a range of scores is some person's."""
    return group.points is not None and not result.shows_people


def advice(result: SubsidyResult, group: Group, offer: Offer) -> tuple[list[str], list[Block]]:
    """The recommendation, as sentences and tables."""
    given = offer.recommendation
    if isinstance(given, Mapping):
        bought = {name: units for name, units in given.items() if units}
        return [f"Advise agents to buy {amounts(bought, number=exact)}."], []
    if not given:
        return [], []
    if leaves_advice_to_json(result, group, offer):
        count = f"{len(given):,} {'bands' if len(given) > 1 else 'band'}"
        return [f"The table only summarises a recommendation of {count}. {IN_JSON}"], []
    return [], [TextTable(["rejected scores", "advice"], [[_addressed(band), _told(band)] for band in given])]


def _addressed(band: Band) -> str:
    quality = "" if band.quality is None else f", with quality {_range(*band.quality)}"
    share = f", a share of {exact(band.share)}" if band.share < 1 else ""
    return _range(*band.score) + quality + share


def _range(low: float, high: float) -> str:
    return exact(low) if low == high else f"{exact(low)} to {exact(high)}"


def _told(band: Band) -> str:
    deed = f"{'mix' if len(band.use) > 1 else 'use'} {listed(band.use)}"
    if band.until_quality is not None:
        return f"{deed} until quality is {exact(band.until_quality)}"
    return deed if band.until_subsidy is None else f"{deed} until the subsidy is {exact(band.until_subsidy)}"
