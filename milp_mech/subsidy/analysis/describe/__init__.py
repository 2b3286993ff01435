"""A result for people: what to offer, who takes it, what it costs and gains, and what is assumed."""

from milp_mech.core.text import Block, Table, show
from milp_mech.subsidy.analysis.describe import accounts, takers, terms
from milp_mech.subsidy.analysis.describe.no_offer import why_no_offer
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.game.outcome import SubsidyResult


def describe(result: SubsidyResult) -> list[Block]:
    instance = result.instance
    if result.details["mechanism"] is None:
        return [
            f"{terms.rule(instance)} {accounts.without_mechanism(result)}",
            *accounts.by_group(result, "baseline"),
        ]
    mechanism = read_mechanism(instance, result.details["mechanism"])
    if not any(offer.discount or offer.advises for offer in mechanism):
        verdict = f"{terms.rule(instance)} {why_no_offer(result)} {accounts.without_offers(result)}"
        return [verdict, *accounts.by_group(result, "outcome"), _assumptions(instance, [])]
    blocks: list[Block] = [f"{terms.rule(instance)} {accounts.gains(result)}"]
    beyond, several = [], len(instance.groups) > 1
    for group, offer in zip(instance.groups, mechanism, strict=True):
        cuts, conduct = terms.discounts(instance, group, offer), takers.conduct(instance, group, offer)
        advice, bands = terms.advice(result, group, offer)
        opening = f"For {group.name}, {cuts}" if several else cuts[0].upper() + cuts[1:]
        tables = conduct.tables
        if terms.hides_scores(result, group):
            tables = [Table(own.header[1:], [row[1:] for row in own.rows]) for own in tables]
        blocks += [" ".join([opening, *advice, *conduct.sentences]), *bands, *tables]
        beyond += [_beyond_data(group, conduct.qualities, several)] * conduct.leaves(group)
    return [*blocks, *accounts.by_group(result, "outcome"), _assumptions(instance, beyond)]


def _beyond_data(group: Group, qualities: tuple[float, float], several: bool) -> str:
    low, high = group.population.quality_range
    reached = qualities[1] if qualities[1] > high else qualities[0]
    data = f"span {show(low)} to {show(high)}" if low < high else f"have only {show(low)}"
    return f"{show(reached)}{f' in {group.name}' * several}, where the data {data}"


def _assumptions(instance: SubsidyInstance, beyond: list[str]) -> str:
    link = "the likelihood is" if instance.classifies else "the quality coefficients are"
    text = f"The model assumes that actions are divisible and unlimited, and that {link} causal."
    if beyond:
        text += f" Responses leave the range of the data: quality reaches {'; '.join(beyond[:3])}"
        text += f"; and so in {len(beyond) - 3} more groups." if len(beyond) > 3 else "."
    return text
