"""A result for people: what to offer, who takes it, what it costs and gains, and what is assumed."""

from milp_mech.core.text import Block, TextTable, show
from milp_mech.core.tolerances import PADDING
from milp_mech.subsidy.analysis.describe import accounts, takers, terms
from milp_mech.subsidy.analysis.describe.no_offer import why_no_offer
from milp_mech.subsidy.analysis.describe.words import capitalised
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.outcome import SubsidyResult


def describe(result: SubsidyResult) -> list[Block]:
    instance = result.instance
    choice, rule = terms.weight_choice(result), terms.rule(instance)
    if result.details["mechanism"] is None:
        verdict = f"{rule} {accounts.without_mechanism(result)}"
        return [*choice, verdict, *accounts.by_group(result, "baseline")]
    mechanism = accounts.mechanism_of(result)
    blocks: list[Block] = []
    beyond: list[str] = []
    if any(offer.discount or offer.advises for offer in mechanism):
        blocks.append(f"{rule} {accounts.gains(result)}")
        for group, offer in zip(instance.groups, mechanism, strict=True):
            conduct = takers.conduct(instance, group, offer)
            blocks += _offer(result, group, offer, conduct)
            beyond += _beyond_data(instance, group, *conduct.qualities)
    else:
        blocks.append(f"{rule} {why_no_offer(result)} {accounts.without_offers(result)}")
    return [*choice, *blocks, *accounts.by_group(result, "outcome"), _assumptions(instance, beyond)]


def _offer(result: SubsidyResult, group: Group, offer: Offer, conduct: takers.Conduct) -> list[Block]:
    cuts = terms.discounts(result.instance, group, offer)
    opening = f"For {group.name}, {cuts}" if len(result.instance.groups) > 1 else capitalised(cuts)
    advice, bands = terms.advice(result, group, offer)
    blocks: list[Block] = [" ".join([opening, *advice, *conduct.sentences]), *bands]
    if table := conduct.table:
        first = 1 if terms.hides_scores(result, group) else 0
        blocks.append(TextTable(table.header[first:], [row[first:] for row in table.rows]))
    return blocks


def _beyond_data(instance: SubsidyInstance, group: Group, lowest: float, highest: float) -> list[str]:
    """A phrase, if responses that end between these qualities leave the group's range of quality."""
    low, high = group.population.quality_range
    slack = PADDING * max(high - low, abs(low), abs(high))
    if not (lowest < low - slack or highest > high + slack):
        return []
    whose = f" in {group.name}" if len(instance.groups) > 1 else ""
    data = f"span {show(low)} to {show(high)}" if low < high else f"have only {show(low)}"
    return [f"{show(highest if highest > high else lowest)}{whose}, where the data {data}"]


def _assumptions(instance: SubsidyInstance, beyond: list[str]) -> str:
    link = "the likelihood is" if instance.classifies else "the quality coefficients are"
    text = f"The model assumes that actions are divisible and unlimited, and that {link} causal."
    if beyond:
        text += f" Responses leave the range of the data: quality reaches {'; '.join(beyond[:3])}"
        text += f"; and so in {len(beyond) - 3} more groups." if len(beyond) > 3 else "."
    return text
