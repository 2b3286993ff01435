"""What the figures rest on: the assumptions, the method and the proof."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING

import numpy as np

from milp_mech.core.memo import Section
from milp_mech.core.settings import Status
from milp_mech.core.text import Block, Bullets, Cell, Doubt, TextTable, rounded, show
from milp_mech.subsidy.analysis.committee import offers, plain
from milp_mech.subsidy.analysis.describe import leaflet, terms
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import listed, percent
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyResult

_MOST_NAMED = 4
_STOPS = {
    Status.GRID_OPTIMAL: "This is the best of the offers searched.",
    Status.TIME_LIMIT: "The search stopped at its time limit.",
    Status.INTERRUPTED: "The search was interrupted.",
}
_SHARING = {
    "uniform": "one offer for all eligible groups",
    "voluntary": "no gain for anyone from hiding their group",
}


def assumptions(result: SubsidyResult, beyond_data: Sequence[str]) -> Section:
    instance = result.instance
    premises = [terms.rule(instance), _stakes(instance), *_behaviour(instance)]
    if beyond_data:
        reached = "; ".join(beyond_data[:3])
        premises.append(f"Some people go beyond what the data cover: true quality reaches {reached}.")
    notes = [plain.note(note) for note in (*instance.notes, *result.notes) if not isinstance(note, Doubt)]
    return Section("Assumptions", [_actions(instance), Bullets("\n".join([*premises, *notes]))])


def _actions(instance: SubsidyInstance) -> TextTable:
    rows: list[list[Cell]] = []
    for place, action in enumerate(instance.actions):
        pairs = zip(instance.attributes, action.effect, strict=True)
        changes = [f"{name} by {'+' * bool(change > 0)}{show(change)}" for name, change in pairs if change]
        kind = "improves" if action.improves else "games the score"
        rows.append([action.name, kind, listed(changes or ["nothing"], _MOST_NAMED), _cost(instance, place)])
    return TextTable(["Action", "Kind", "One unit changes", "Cost of a unit"], rows)


def _cost(instance: SubsidyInstance, place: int) -> str:
    units, groups = Units(instance), instance.groups
    ends = [end(group.costs[place] for group in groups) for end in (min, max)]
    text = " to ".join(dict.fromkeys(map(units.price, ends)))
    text += ", by group" * (" to " in text)
    people = [group.people for group in groups if group.people is not None]
    if any(np.ptp(some.cost[place]) for some in people):
        text += ", on average"
    if fixed := [(some.mass * some.fixed_cost[place]).sum() for some in people]:
        mean = float(instance.shares @ fixed)
        text += f", and on average {units.price(mean)} to start" if mean else ""
    return text


def _stakes(instance: SubsidyInstance) -> str:
    price, pay = Units(instance).price, instance.payoffs
    if not instance.classifies:
        return f"Each unit of squared error in a prediction costs {price(instance.error_cost)}."
    people = [group.people for group in instance.groups if group.people is not None]

    def mean_of(name: str) -> str:
        values = [getattr(some, name) for some in people]
        return ", on average" * bool(values and np.ptp(np.hstack(values), axis=-1).any())

    good, bad = price(pay.true_positive), price(pay.false_positive)
    text = f"An approval earns {good} if the outcome is good and {bad} if it is bad"
    if pay.true_negative or pay.false_negative:
        good, bad = price(pay.false_negative), price(pay.true_negative)
        text += f". A rejection earns {good} if it would be good and {bad} if it would be bad"
    worth = f"The reward, or what approval is worth to an applicant, is {price(instance.reward)}"
    return f"{text}{mean_of('payoffs')}. {worth}{mean_of('reward')}."


def _behaviour(instance: SubsidyInstance) -> Iterator[str]:
    heard = "Everyone hears" if instance.aware == 1 else f"{percent(instance.aware)} of people hear"
    if instance.classifies:
        yield (
            f"{heard} of an offer. Each person takes the cheapest way to approval that is open to them, "
            "if it costs no more than approval is worth to them."
        )
    else:
        budget = f", within a budget of {Units(instance).price(instance.budget)}" if instance.budget else ""
        yield f"{heard} of an offer. Each person buys the actions that are best for them{budget}."
    if instance.cost_power == 2:
        yield "What a purchase costs a person is the square of its price."
    if instance.uncertainty is not None:
        yield "Where an estimate is off, it is off by the same share for everybody."
    if not instance.by_person:
        yield f"Actions can be bought in any amount{' up to their limits' * instance.has_limits}."
    link = "the chance of a good outcome" if instance.classifies else "true quality"
    yield f"Improving changes {link} just as the estimates say: the link is causal, and no mere correlation."


def method(result: SubsidyResult) -> Section:
    blocks: list[Block] = [proof(result), *terms.weight_choice(result)]
    if result.status != Status.EVALUATED:
        blocks.append(_search(result.instance))
    if result.extended:
        blocks.append("The model was extended in code, which may have added limits that are not listed here.")
    blocks.append(
        "The figures come from working out every applicant's best response, with the offer and without. "
        "A proof is about that model: it cannot vouch for the assumptions."
    )
    return Section("Proof and method", blocks)


def proof(result: SubsidyResult) -> str:
    if result.status == Status.INFEASIBLE:
        return "Proved infeasible: no offer meets every limit."
    if result.status == Status.EVALUATED:
        return "Scored as given, with no claim that it is the best offer."
    instance, room = result.instance, "Nothing is proved about how much better another offer could be."
    if result.gap is not None:
        aim = f"{'guaranteed ' * (instance.uncertainty is not None)}{offers.aim(instance)}"
        # Two digits say enough of a gap.
        gap = offers.in_aim(instance, rounded(result.gap, 2, ROUND_CEILING), upper=True)
        each = "" if instance.design.objective.third_party else Units(instance).each
        margin = f" by more than {gap}{each}" if result.gap else ""
        room = f"No offer within the limits improves on the {aim}{margin}."
        if result.status != Status.OPTIMAL:
            room = f"Another offer may improve on the {aim} by up to {gap}{each}."
    if result.status == Status.OPTIMAL:
        return f"Proved optimal. {room}"
    return f"Not proved optimal. {_STOPS[result.status] * (result.objective is not None)} {room}"


def _search(instance: SubsidyInstance) -> str:
    design, units = instance.design, Units(instance)
    limits = ["an offer that pays for itself" + ", with the outside funds" * bool(design.funds)]
    if design.budget is not None:
        limits.append(f"a budget of {units.price(design.budget)}")
    elif design.max_subsidy is not None:
        limits.append(f"spending of at most {units.money(design.max_subsidy)}{units.each}")
    limits += [f"a gap of at most {show(most)} in {plain.GAPS[gap]}" for gap, most in design.max_gap.items()]
    if len(instance.groups) > 1 and design.offers in _SHARING:
        limits.append(_SHARING[design.offers])
    limits.append(f"discounts of at most {percent(design.max_discount)} of the lowest cost")
    if design.margin:
        limits.append(f"a margin of {units.price(design.margin)} by which people prefer what they do")
    limits += filter(None, [leaflet.allowed(instance)])
    best = "highest" if design.objective.sign > 0 else "lowest"
    worst = " in the worst case of the stated errors" * (instance.uncertainty is not None)
    return f"The search was for the {best} {offers.aim(instance)}{worst}. Its limits: {'; '.join(limits)}."
