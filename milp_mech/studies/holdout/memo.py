"""What the held-out rows add to the committee's memo."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.memo import Memo, Recommendation, Section
from milp_mech.core.text import Aside, Cell, Numeral, TextTable
from milp_mech.subsidy.analysis.committee import offers, plain
from milp_mech.subsidy.analysis.committee.rivals import method_name
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import capitalised
from milp_mech.subsidy.game.outcome import SubsidyResult

Line = Mapping[str, Any]  # one of `Holdout.figures`
_UNCONFIRMED = "Not confirmed on held-out rows"


def with_verdict(memo: Memo, held_out: SubsidyResult, lines: Sequence[Line], level: str) -> Memo:
    """The recommendation rests on the design rows, so it must say what the others show."""
    units, advice = Units(held_out.instance), memo.recommendation
    line = next(line for line in lines if (line["method"], line["figure"]) == (OPTIMAL, "surplus"))
    interval = "" if line["low"] is None else f" ({level} interval: {_interval(units, line)})"
    text = f"On rows that had no part in its design, it {units.effect(line['held_out'])}{interval}."
    least = line["held_out"] if line["low"] is None else min(line["held_out"], line["low"])
    if least <= 0 and not held_out.instance.design.objective.third_party:
        advice = replace(advice, label=_UNCONFIRMED).warned(text)
    else:
        advice = replace(advice, details=(text, *advice.details))
    advice = _with_guarantee(advice, held_out)
    broken = [f"On the held-out rows it {plain.breach(violation)}." for violation in held_out.violations]
    return replace(memo, recommendation=advice.warned(*broken))


def _with_guarantee(advice: Recommendation, held_out: SubsidyResult) -> Recommendation:
    """The sentence gives a guarantee, which is for the design rows alone."""
    if "worst_case" not in held_out.details:
        return advice
    instance, least = held_out.instance, held_out.improvement or 0.0
    amount = f"{offers.gain_in_aim(instance, least, upper=False)}"
    amount += "" if instance.design.objective.third_party else Units(instance).each
    text = "The guarantee is for the design rows. "
    text += f"On the held-out rows, the guaranteed {offers.gain_name(instance)} is {amount}."
    if least <= 0:
        return replace(advice, label=_UNCONFIRMED).warned(text)
    return replace(advice, details=(text, *advice.details))


def section(
    designed: Mapping[str, SubsidyResult], lines: Sequence[Line], level: str, opening: str, remarks: list[str]
) -> Section:
    units, rows = Units(designed[OPTIMAL].instance), list[list[Cell]]()
    for line in lines:
        name = _name(units, line["figure"])
        if len(designed) > 1:
            name = f"{method_name(line['method'], designed[line['method']])}. {name}"
        cells = [_cell(units, line["figure"], line[side]) for side in ("design", "held_out")]
        rows.append([name, *cells, _interval(units, line)])
    table = TextTable(["", "Design rows", "Held out", f"{level} interval"], rows)
    scale = "The rest of this page is from the design rows."
    scale += " Totals on both sides are scaled to all applicants." * bool(units.applicants)
    return Section("On held-out rows", [f"{opening} {scale}", table, Aside("\n".join(remarks))])


def _name(units: Units, figure: str) -> str:
    instance = units.instance
    return {
        "objective": capitalised(offers.aim(instance)),
        "gain_over_strategic": "Gain over the best threshold with no offer",
        "guaranteed_surplus": f"Least gain in {units.earnings} within the stated errors",
        "surplus": f"Gain in {units.earnings}",
        "subsidy": "Paid out",
        "quality_gain": offers.quality_heading(instance),
        **{f"{gap}_gap": f"Gap between groups in {words}" for gap, words in plain.GAPS.items()},
    }[figure]


def _cell(units: Units, figure: str, value: float | None) -> Numeral:
    if value is None:
        return Numeral("-")
    if figure == "objective":
        return Numeral(offers.in_aim(units.instance, value))
    if figure == "quality_gain":
        return units.quality(value)
    return units.gap(value) if figure.endswith("_gap") else units.money(value)


def _interval(units: Units, line: Line) -> str:
    ends = [_cell(units, line["figure"], line[end]) for end in ("low", "high")]
    return "-" if line["low"] is None else " to ".join(ends)
