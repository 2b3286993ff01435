"""What a comparison adds to the memo: the simpler methods, and other aims and rules."""

from collections.abc import Iterator, Mapping
from typing import Any

from milp_mech.core.comparison import OPTIMAL, Comparison, percent_share
from milp_mech.core.memo import Section
from milp_mech.core.settings import Status
from milp_mech.core.text import Aside, Bar, Block, Bullets, Cell, Numeral, TextTable, said_once, show
from milp_mech.subsidy.analysis.committee import offers, plain, risk
from milp_mech.subsidy.analysis.describe.accounts import gaps_of, outcome_of
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import capitalised, tidy
from milp_mech.subsidy.analysis.five_outcomes import disadvantages_in_words
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.disadvantage import Disadvantage
from milp_mech.subsidy.game.outcome import SubsidyResult

_METHODS = {
    "algorithm-1": "the least discount that works, with a cap",
    "algorithm-2": "the same, for a score that follows true quality",
    "algorithm-3": "the least discount that works, with the best cap",
    "algorithm-4": "the best of a grid of offers",
    "theorem-4.4": "a formula for the cap",
    "theorem-6.1": "spend the surplus step by step",
    "theorem-6.4": "give every group the same return",
}
_DESIGNERS = {
    "baseline": "No offer, under the present rule",
    "AS-dm": "The offer that earns the decision maker most",
    "AS-eff": "The offer that raises quality most",
    "AS-fair": "The offer with the least gap between groups",
    OPTIMAL: "The offer on this page",
    "uniform": "The best single offer to all groups",
}
# By whether the instance classifies.
_RULES = {
    True: {
        "LS": "No offer, at the best threshold if nobody acted",
        "CS": "No offer, at the best threshold given that people act",
    },
    False: {"LS": "No offer, with a score that equals true quality", "CS": _DESIGNERS["baseline"]},
}
_PROOFS = {Status.OPTIMAL: "", Status.EVALUATED: "", Status.INFEASIBLE: " (proved infeasible)"}


def method_name(method: str, result: SubsidyResult) -> str:
    if method == OPTIMAL:
        return "This page's answer" + " (not proved optimal)" * (result.status not in _PROOFS)
    return f"{method}: {_METHODS[method]}" if method in _METHODS else method


def sections(comparison: Comparison, results: Mapping[str, SubsidyResult]) -> Iterator[Section]:
    instance = results[OPTIMAL].instance
    rows = [_row(row["method"], results[row["method"]], percent_share(row)) for row in comparison.rows()]
    blocks: list[Block] = [
        "Each method's offer is scored on the same applicants and estimates as this page's answer.",
        _table(rows, key_row=0),
    ]
    remarks = [
        f"{name} {plain.breach(violation)}."
        for name, result in results.items()
        for violation in (result.violations if name != OPTIMAL else ())
    ]
    remarks += [f"{name} does not apply: {why}" for name, why in comparison.skipped.items()]
    blocks += [Bullets(plain.without_keys("\n".join(remarks)))] * bool(remarks)
    promises = said_once({name: one.guarantee for name, one in comparison.entries.items() if one.guarantee})
    source = "Algorithms and theorems are numbered as in the paper that the model follows."
    blocks.append(Aside(plain.without_keys("\n".join([source, *promises]))))
    yield Section("What simpler methods would do", blocks)
    if outcomes := comparison.appendix.data.get("outcomes"):
        table = _table([_outcome_row(instance, *named) for named in outcomes.items()])
        behind = [Disadvantage(**pair) for pair in comparison.appendix.data["disadvantages"]]
        remark = Aside(disadvantages_in_words(instance, behind))
        yield Section("Other aims and rules", ["Each offer keeps to the same limits.", table, remark])


def _table(rows: list[dict[str, Cell]], key_row: int | None = None) -> TextTable:
    header = list(dict.fromkeys(title for row in sorted(rows, key=len, reverse=True) for title in row))
    return TextTable(header, [[row.get(title) for title in header] for row in rows], key_row)


def _row(method: str, result: SubsidyResult, share: str) -> dict[str, Cell]:
    instance = result.instance
    compared = "Share of the best" + " guarantee" * (instance.uncertainty is not None)
    row: dict[str, Cell] = {"Method": method_name(method, result)}
    if result.details["outcome"] is None:
        return row | {compared: Numeral("no solution")}
    gain = offers.gain_at_estimates(result)
    return row | {
        capitalised(offers.gain_name(instance)): Bar(offers.gain_in_aim(instance, gain), gain),
        "Paid out": Units(instance).money(outcome_of(result)["subsidy"]),
        **risk.in_brief(result),
        compared: Numeral(share),
    }


def _outcome_row(instance: SubsidyInstance, name: str, result: Mapping[str, Any]) -> dict[str, Cell]:
    """From the comparison's JSON, where an outcome that was not solved has only a status."""
    units, outcome = Units(instance), result["outcome"]
    words = (_DESIGNERS | _RULES[instance.classifies])[name]
    if instance.classifies and name in _RULES[True]:
        words += f" (about {show(result['rule']['threshold'])})"
    doubt = " (not proved optimal)" if outcome else " (none found)"
    row: dict[str, Cell] = {"Choice": words + _PROOFS.get(result["status"], doubt)}
    if outcome is None:
        return row
    row[capitalised(units.earnings)] = units.money(outcome["utility"])
    row["Paid out"] = units.money(outcome["subsidy"])
    row[offers.quality_heading(instance)] = units.quality(outcome["quality_gain"])
    gap = gaps_of(instance)[0]
    row[f"Gap in {plain.GAPS[gap]}"] = units.gap(tidy(outcome["gaps"][gap]))
    return row
