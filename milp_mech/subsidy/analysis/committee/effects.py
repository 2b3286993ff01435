"""The figures with and without the offer: for everyone, and by group."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.memo import Section
from milp_mech.core.text import Aside, Block, Cell, Numeral, TextTable
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.analysis.committee import offers
from milp_mech.subsidy.analysis.committee.plain import GAPS
from milp_mech.subsidy.analysis.describe.accounts import gaps_of, makes_offer, outcome_of, tidy_gap
from milp_mech.subsidy.analysis.describe.by_person import FEWEST_SHOWN
from milp_mech.subsidy.analysis.describe.units import Units, figure, points, signed
from milp_mech.subsidy.analysis.describe.words import capitalised, difference, percent, tidy
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, Payoffs, SubsidyInstance
from milp_mech.subsidy.data.objectives import EFFICIENCY
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.game.play import Play, total

_NONE = Numeral("-")


class Line(NamedTuple):
    name: str
    without: Numeral
    with_offer: Numeral
    change: Numeral


class Approvals(NamedTuple):
    """Shares of all applicants."""

    approved: float
    bad: float  # approved, with a negative label

    @classmethod
    def of(cls, play: Play) -> "Approvals":
        instance = play.instance
        good = [_true_positives(instance, *pair) for pair in zip(instance.groups, play.groups, strict=True)]
        approved = total(instance, play.groups, "positive_rate")
        return cls(approved, tidy(approved - float(instance.shares @ good)))

    @property
    def bad_rate(self) -> float:
        return self.bad / self.approved if self.approved else 0.0


def _true_positives(instance: SubsidyInstance, group: Group, figures: Figures) -> float:
    game = game_of(instance, group) if instance.by_person else Game(instance, group, instance.fixed_threshold)
    return float((figures.true_positive_rate or 0.0) * (game.positives + figures.quality_gain))


def overall(result: SubsidyResult) -> Section:
    instance, play = result.instance, play_of(result)
    lines = [*_aim_lines(play), *_money_lines(play)]
    lines += _approval_lines(play) if instance.classifies else _error_lines(play)
    remark = Aside(" ".join(_remarks(instance)))
    if not makes_offer(result):
        rows = [line[:2] for line in lines]
        return Section("With no offer", [TextTable(["", "No offer"], rows, key_row=0), remark])
    table = TextTable(["", "No offer", "With it", "Change"], [*lines, *_payment_lines(result)], key_row=0)
    return Section("With and without the offer", [table, *_who_pays(result), remark])


def _number_line(name: str, before: float, after: float, cell: Callable[[float], str] = figure) -> Line:
    change = tidy(after - before, abs(before))
    return Line(name, Numeral(cell(before)), Numeral(cell(after)), signed(cell(change), change))


def _money_line(instance: SubsidyInstance, name: str, before: float, after: float) -> Line:
    units, change = Units(instance), difference(instance, after, before)
    return Line(name, units.money(before), units.money(after), units.gain(change))


def _people_line(instance: SubsidyInstance, name: str, before: float, after: float) -> Line:
    units = Units(instance)
    return Line(name, units.people(before), units.people(after), units.more_people(before, after))


def _rate_line(name: str, before: float, after: float) -> Line:
    return Line(name, Numeral(percent(before)), Numeral(percent(after)), points(after - before))


def _aim_lines(play: Play) -> list[Line]:
    """A third party's objective. The decision maker's own is the first of the lines of money."""
    instance, objective = play.instance, play.instance.design.objective
    if not objective.third_party:
        return []
    name, values = offers.level_heading(instance), (play.unaided.objective, play.objective)
    if objective == EFFICIENCY and instance.classifies:
        return [_people_line(instance, name, *values)]
    return [_number_line(name, *values, lambda value: offers.in_aim(instance, tidy(value)))]


def _money_lines(play: Play) -> list[Line]:
    instance, before, after = play.instance, play.unaided.accounts, play.accounts
    if not instance.classifies:
        return [_money_line(instance, "Cost of errors and of the offer", -before.utility, -after.utility)]
    name = f"{capitalised(Units(instance).earnings)}, after paying for any offer"
    return [_money_line(instance, name, before.utility, after.utility)]


def _approval_lines(play: Play) -> list[Line]:
    instance, before, after = play.instance, Approvals.of(play.unaided), Approvals.of(play)
    return [
        _people_line(instance, "Approvals", before.approved, after.approved),
        _people_line(instance, "Bad outcomes", before.bad, after.bad),
        _rate_line("Bad outcomes, as a share of approvals", before.bad_rate, after.bad_rate),
    ]


def _error_lines(play: Play) -> list[Line]:
    instance, totals = play.instance, (play.unaided.accounts.total, play.accounts.total)
    lines = [_number_line("Mean squared error", *(-each["payoff"] / instance.error_cost for each in totals))]
    if instance.design.objective != EFFICIENCY:
        gains = (each["quality_gain"] for each in totals)
        lines.append(_number_line(offers.quality_heading(instance), *gains))
    return lines


def _payment_lines(result: SubsidyResult) -> list[Line]:
    instance, outcome = result.instance, outcome_of(result)
    mean = Units(instance).price(outcome["subsidy"] / outcome["take_up"]) if outcome["take_up"] else _NONE
    if outcome["take_up"] and not result.shows_people and _may_be_few(result):
        mean = Numeral("too few to show")
    return [
        _people_line(instance, "People paid", 0.0, outcome["take_up"]),
        _money_line(instance, "Paid out", 0.0, outcome["subsidy"]),
        Line("Cost for each person paid", _NONE, mean, Numeral("")),
    ]


def _may_be_few(result: SubsidyResult) -> bool:
    """Whether so few rows may be paid that their mean tells of a person. In regression all are paid alike."""
    rows = 0.0
    for group, figures in zip(result.instance.groups, play_of(result).groups, strict=True):
        if figures.take_up:
            weights = group.point_weights if result.instance.classifies else None
            rows += np.inf if weights is None else figures.take_up * weights.sum() / weights.max()
    return rows < FEWEST_SHOWN * (1 - TIE)


def _who_pays(result: SubsidyResult) -> list[str]:
    design, units, outcome = result.instance.design, Units(result.instance), outcome_of(result)
    if not design.objective.third_party and not design.funds:
        return []
    gain = difference(result.instance, outcome["payoff"], result.details["baseline"]["payoff"])
    sentences = [
        f"Before the cost of {units.money(outcome['subsidy'])}{units.each}, "
        f"the decision maker {'gains' if gain >= 0 else 'loses'} {units.money(abs(gain))}."
    ]
    if design.objective.third_party:
        sentences.insert(0, "A third party makes the offer, and may charge the decision maker what it gains.")
    if design.funds:
        sentences.append(f"Outside funds cover up to {units.money(design.funds)}{units.each}.")
    return [" ".join(sentences)]


def _remarks(instance: SubsidyInstance) -> list[str]:
    units = Units(instance)
    scope = f"totals for {figure(units.applicants)} applicants" if units.applicants else "for each applicant"
    remarks = [f"These are rounded, expected figures if the estimates are right, and amounts are {scope}."]
    if not instance.payoffs.currency:
        remarks.append("No currency is stated: amounts are in the unit of the payoffs and costs.")
    if instance.classifies and instance.payoffs.by_decision == Payoffs().by_decision:
        remarks.append("A right decision counts 1, so the net payoff is the accuracy less what is paid out.")
    if instance.classifies:
        remarks.append(f"A bad outcome is an approved person who turns out not to have {units.good_outcome}.")
    else:
        remarks.append("A gain in net payoff is a fall in the cost of errors and of the offer.")
    return remarks


def by_group(result: SubsidyResult) -> Section | None:
    instance = result.instance
    if len(instance.groups) == 1:
        return _for_one_group(result)
    play, offered = play_of(result), makes_offer(result)
    triples = zip(instance.groups, play.baseline, play.groups, strict=True)
    rows = [_group_row(instance, *triple, offered) for triple in triples]
    blocks: list[Block] = [TextTable(list(rows[0]), [list(row.values()) for row in rows])]
    if offered:
        blocks.append(Aside(_gain_meaning(instance)))
    return Section("Who gains, by group" if offered else "By group", [*blocks, _gaps(result, offered)])


def _for_one_group(result: SubsidyResult) -> Section | None:
    if not makes_offer(result):
        return None
    instance, units = result.instance, Units(result.instance)
    gain = tidy(outcome_of(result)["welfare"] - result.details["baseline"]["welfare"], instance.reward)
    change = "are as well off as with no offer"
    if gain:
        change = f"{'gain' if gain > 0 else 'lose'} {units.money(abs(gain))}{units.each}"
    text = f"There is one group, {instance.groups[0].name}. Its members {change}."
    return Section("Who gains", [text, Aside(_gain_meaning(instance))])


def _gain_meaning(instance: SubsidyInstance) -> str:
    worth = "what approval is worth to them" if instance.classifies else "their score"
    return f"People's own gain is the rise in {worth}, less what they spend after the discount."


def _group_row(
    instance: SubsidyInstance, group: Group, before: Figures, after: Figures, offered: bool
) -> dict[str, Cell]:
    """Money is the group's total where applicants are counted, and otherwise each member's mean."""
    units = Units(instance)
    scale, each = (group.share, "") if units.applicants else (1.0, ", each")
    row: dict[str, Cell] = {"Group": group.name, "Applicants": units.people(group.share)}
    if instance.classifies:
        name, states = "Approved", [percent(figures.positive_rate) for figures in (before, after)]
    else:
        name, states = "Rise in true quality", [figure(tidy(x.quality_gain)) for x in (before, after)]
    if not offered:
        return row | {name: Numeral(states[0])}
    own = tidy(after.welfare - before.welfare, abs(before.welfare))
    kept = difference(instance, after.payoff - after.subsidy, before.payoff)
    return row | {
        f"{name}, without → with": Numeral(" → ".join(states)),
        "People paid": units.people(scale * after.take_up),
        f"Paid out{each}": units.money(scale * after.subsidy),
        f"Their own gain{each}": units.gain(scale * own),
        f"Change in {units.earnings}{each}": units.gain(scale * kept),
    }


def _gaps(result: SubsidyResult, offered: bool) -> TextTable:
    instance, baseline = result.instance, result.details["baseline"]
    summaries = [baseline, outcome_of(result)] if offered else [baseline]
    rows: Sequence[Sequence[Cell]] = [
        [capitalised(GAPS[gap]), *(Units(instance).gap(tidy_gap(summary, gap)) for summary in summaries)]
        for gap in gaps_of(instance)
    ]
    header = ["Gap between the highest group and the lowest", "No offer", "With it"]
    return TextTable(header[: 1 + len(summaries)], rows)
