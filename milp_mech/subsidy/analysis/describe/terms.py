"""The rule and the offers in words, with every digit that they have."""

from collections.abc import Mapping, Sequence

from milp_mech.core.text import SOUND_DIGITS, Block, Table, exact, rounded
from milp_mech.subsidy.analysis.describe.words import IN_JSON, amounts, listed, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.outcome import SubsidyResult

# Longer advice is left to the JSON.
_MOST_BANDS = 6


def chose_weights(instance: SubsidyInstance) -> bool:
    return isinstance(instance.source.spec.get("rule", {}).get("weights"), str)


def rule(instance: SubsidyInstance) -> str:
    if not isinstance(instance.threshold, float | int):
        chosen = chose_weights(instance)
        weights = [exact(own if chosen else rounded(own, SOUND_DIGITS)) for own in instance.weights]
        pairs = [f"{name} by {weight}" for name, weight in zip(instance.attributes, weights, strict=True)]
        return f"The score weighs {listed(pairs, most=6)}."
    return f"Accept scores of {exact(instance.threshold)} or more."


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
        count = f"{len(given):,} band{'s' * (len(given) > 1)}"
        return [f"The table only summarises a recommendation of {count}. {IN_JSON}"], []
    return [], [Table(["rejected scores", "advice"], [[_addressed(band), _told(band)] for band in given])]


def _addressed(band: Band) -> str:
    quality = "" if band.quality is None else f", with quality {_range(*band.quality)}"
    return _range(*band.score) + quality + f", a share of {exact(band.share)}" * (band.share < 1)


def _range(low: float, high: float) -> str:
    return exact(low) if low == high else f"{exact(low)} to {exact(high)}"


def _told(band: Band) -> str:
    deed = f"{'mix' if len(band.use) > 1 else 'use'} {listed(band.use)}"
    if band.until_quality is not None:
        return f"{deed} until quality is {exact(band.until_quality)}"
    return deed if band.until_subsidy is None else f"{deed} until the subsidy is {exact(band.until_subsidy)}"
