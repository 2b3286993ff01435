"""A result for people: what to offer, who takes it, what it costs and gains, and what is assumed."""

from collections.abc import Sequence

from milp_mech.core.settings import Status
from milp_mech.core.text import Block, TextTable, show
from milp_mech.core.tolerances import PADDING
from milp_mech.subsidy.analysis.describe import accounts, by_person, guarantee, leaflet, risk, takers, terms
from milp_mech.subsidy.analysis.describe.no_offer import why_no_offer
from milp_mech.subsidy.analysis.describe.words import capitalised, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.outcome import SubsidyResult


def lead(result: SubsidyResult) -> list[Block]:
    """What a reader must know before the figures: what is guaranteed, and what a small error would do."""
    return [*guarantee.lead(result), *risk.warning(result)]


def describe(result: SubsidyResult) -> list[Block]:
    instance = result.instance
    choice, rule = terms.weight_choice(result), terms.rule(instance)
    if result.details["mechanism"] is None:
        verdict = f"{rule} {accounts.without_mechanism(result)}"
        return [*choice, verdict, *accounts.by_group(result, "baseline")]
    blocks: list[Block] = []
    beyond: list[str] = []
    if accounts.makes_offer(result):
        blocks += [f"{rule} {accounts.gains(result)}", *guarantee.worst_case(result)]
        offers, beyond = offers_in_words(result)
        blocks += offers
    else:
        blocks.append(f"{rule} {why_no_offer(result)} {accounts.without_offers(result)}")
    closing = _assumptions(instance, beyond) + _scope(result)
    return [*choice, *blocks, *accounts.by_group(result, "outcome"), closing]


def offers_in_words(result: SubsidyResult) -> tuple[list[Block], list[str]]:
    wording = _to_people if result.instance.by_person else _to_groups
    return wording(result, accounts.mechanism_of(result))


def _to_groups(result: SubsidyResult, mechanism: Mechanism) -> tuple[list[Block], list[str]]:
    """The offers with what agents do, and where their responses leave the data."""
    instance, blocks, beyond = result.instance, [], []
    for group, offer in zip(instance.groups, mechanism, strict=True):
        conduct = takers.conduct(instance, group, offer)
        blocks += _offer(result, group, offer, conduct)
        whose = f" in {group.name}" if len(instance.groups) > 1 else ""
        beyond += _beyond_data([group], whose, *conduct.qualities)
    return blocks, beyond


def _to_people(result: SubsidyResult, mechanism: Mechanism) -> tuple[list[Block], list[str]]:
    instance, reached = result.instance, []
    blocks: list[Block] = []
    for groups, offer in leaflet.by_offer(instance, mechanism):
        conduct, qualities = by_person.conduct(result, groups, offer)
        wording = leaflet.wording(instance, groups, offer)
        blocks.append(" ".join([wording, *conduct.sentences, *leaflet.advice(instance, offer)]))
        blocks += [conduct.table] if conduct.table else []
        reached += [qualities.min(), qualities.max()] if len(qualities) else []
    others = leaflet.left_out(instance, mechanism)
    # A group may be a band of scores, which people are meant to leave, so the data are those of all groups.
    beyond = _beyond_data(instance.groups, "", min(reached), max(reached)) if reached else []
    return [*blocks, " ".join(others)] if others else blocks, beyond


def _offer(result: SubsidyResult, group: Group, offer: Offer, conduct: takers.Conduct) -> list[Block]:
    cuts = terms.discounts(result.instance, group, offer)
    opening = f"For {group.name}, {cuts}" if len(result.instance.groups) > 1 else capitalised(cuts)
    advice, bands = terms.advice(result, group, offer)
    blocks: list[Block] = [" ".join([opening, *advice, *conduct.sentences]), *bands]
    if table := conduct.table:
        first = 1 if terms.hides_scores(result, group) else 0
        blocks.append(TextTable(table.header[first:], [row[first:] for row in table.rows]))
    return blocks


def _beyond_data(groups: Sequence[Group], whose: str, lowest: float, highest: float) -> list[str]:
    """A phrase, if responses that end between these qualities leave the groups' range of quality."""
    ends = [end for group in groups for end in group.population.quality_range]
    low, high = min(ends), max(ends)
    slack = PADDING * max(high - low, abs(low), abs(high))
    if not (lowest < low - slack or highest > high + slack):
        return []
    data = f"span {show(low)} to {show(high)}" if low < high else f"have only {show(low)}"
    return [f"{show(highest if highest > high else lowest)}{whose}, where the data {data}"]


def _assumptions(instance: SubsidyInstance, beyond: list[str]) -> str:
    link = "the likelihood is" if instance.classifies else "the quality coefficients are"
    premise = "actions are divisible and unlimited"
    if instance.by_person:
        heard = "everyone hears" if instance.aware == 1 else f"{percent(instance.aware)} of people hear"
        stated = "as stated" if instance.uncertainty is None else "within the stated errors"
        premise = (
            f"{heard} of an offer, that each person takes the cheapest way to acceptance that is open to "
            f"them if it costs at most their reward, that the costs and effects are {stated}"
        )
    elif instance.has_limits:
        premise = "actions are divisible up to their limits"
    text = f"The model assumes that {premise}, and that {link} causal."
    if instance.uncertainty is not None:
        text += " Each estimate is off by the same share for everybody."
    if beyond:
        text += f" Responses leave the range of the data: quality reaches {'; '.join(beyond[:3])}"
        text += f"; and so in {len(beyond) - 3} more groups." if len(beyond) > 3 else "."
    return text


def _scope(result: SubsidyResult) -> str:
    allowed = leaflet.allowed(result.instance)
    if not allowed or result.status == Status.EVALUATED:
        return ""
    return f" The search and its bound cover only the offers that the terms allow: {allowed}."
