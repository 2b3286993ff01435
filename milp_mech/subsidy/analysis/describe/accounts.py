"""What a mechanism costs and gains, in all and by group."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from milp_mech.core.status import Status
from milp_mech.core.text import Block, Table, render, show
from milp_mech.subsidy.analysis.describe.words import difference, listed, money, tidy
from milp_mech.subsidy.data.figures import GAP_FIGURES
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyResult

if TYPE_CHECKING:
    from pandas import DataFrame

_GAP_WORDS = {"dp": "positive rates (dp)", "eo": "true-positive rates (eo)", "quality": "quality gains"}


def gaps_of(instance: SubsidyInstance) -> list[str]:
    """The gaps that the instance has."""
    if len(instance.groups) == 1:
        return []
    return list(GAP_FIGURES) if instance.classifies else ["quality"]


def headline(result: SubsidyResult) -> dict[str, float | None]:
    instance, outcome = result.instance, result.details["outcome"]
    names = ["gain_over_strategic"] * (instance.strategic_utility is not None)
    names += ["surplus", "subsidy", "quality_gain"]
    if outcome is None:
        return dict.fromkeys([*names, *(f"{gap}_gap" for gap in gaps_of(instance))])
    figures: dict[str, float | None] = {name: outcome[name] for name in names}
    for name in names[:-2]:
        figures[name] = (
            difference(instance, outcome["utility"], outcome["utility"] - outcome[name]) and outcome[name]
        )
    return figures | {f"{gap}_gap": tidy_gap(outcome, gap) for gap in gaps_of(instance)}


def tidy_gap(summary: dict[str, Any], gap: str) -> float | None:
    if summary["gaps"][gap] is None:
        return None
    largest = max(abs(own[GAP_FIGURES[gap]]) for own in summary["groups"].values())
    return tidy(summary["gaps"][gap], 10 * largest)


def tabulate(result: SubsidyResult) -> DataFrame:
    """One row a group: its offer, its figures, and its figures without the mechanism."""
    from pandas import DataFrame

    actions = [action.name for action in result.instance.actions if action.improves]
    rows = []
    for name, before in result.details["baseline"]["groups"].items():
        row = {"group": name, "share": before["share"]}
        if result.details["mechanism"] is not None:
            offer = result.details["mechanism"][name]
            row |= {f"discount_{action}": offer["discount"].get(action, 0.0) for action in actions}
            row |= {"floor": offer["floor"], "cap": offer["cap"], **result.details["outcome"]["groups"][name]}
        unpaid = (figure for figure in before if figure not in ("share", "subsidy", "take_up"))
        rows.append(row | {f"baseline_{figure}": before[figure] for figure in unpaid})
    absent = ["positive_rate", "true_positive_rate"] * (not result.instance.classifies)
    unwanted = [*absent, *(f"baseline_{figure}" for figure in absent)]
    return DataFrame(rows).drop(columns=unwanted, errors="ignore").set_index("group")


def gains(result: SubsidyResult) -> str:
    instance = result.instance
    before, after = result.details["baseline"], result.details["outcome"]
    earned = difference(instance, after["payoff"], before["payoff"])
    surplus = difference(instance, after["utility"], before["utility"])
    flows = (
        f"the subsidy costs {money(instance, after['subsidy'])} and {_payoff_word(instance)} "
        f"{'gain' if earned >= 0 else 'lose'} {money(instance, abs(earned))}: "
        f"a {'surplus' if surplus >= 0 else 'deficit'} of {money(instance, abs(surplus))}"
    )
    text = f"{_over_strategic(result)}{_for_each(instance)}, {flows}"
    text += " over the same threshold with no offer." if "gain_over_strategic" in after else "."
    left, unaided = (
        _balance(instance, difference(instance, own["payoff"], own["subsidy"])) for own in (after, before)
    )
    text += f" Net of the subsidy, that leaves {left}, against {unaided} with no offer."
    text += _squared_error(instance, before, after)
    link = "The share with a good outcome" if instance.classifies else "Mean quality"
    moved = after["quality_gain"]
    text += f" {link} {'rises' if moved >= 0 else 'falls'} by {show(abs(moved))}"
    text += (
        f", against a change of {show(before['quality_gain'])} with no offer."
        if before["quality_gain"]
        else "."
    )
    return text + _tax(instance, after)


def _for_each(instance: SubsidyInstance) -> str:
    applicants = instance.payoffs.applicants
    return f"For each of {show(applicants)} applicants" if applicants else "For each applicant"


def _payoff_word(instance: SubsidyInstance) -> str:
    return "decisions" if instance.classifies else "predictions"


def _balance(instance: SubsidyInstance, utility: float) -> str:
    """A surplus is only a difference, so a book with one can still lose money."""
    kind = "loss" if utility < 0 else "profit" if instance.payoffs.currency else "utility"
    return f"a {kind} of {money(instance, abs(utility))}"


def _squared_error(instance: SubsidyInstance, *summaries: dict[str, Any]) -> str:
    if instance.classifies:
        return ""
    errors = list(dict.fromkeys(show(-own["payoff"] / instance.error_cost) for own in summaries))
    size = f"goes from {errors[0]} to {errors[1]}" if errors[1:] else f"is {errors[0]}"
    price = f"{show(instance.error_cost)} {instance.payoffs.currency or ''}".strip()
    return f" The mean squared error {size}, and each unit of it costs {price}."


def _over_strategic(result: SubsidyResult) -> str:
    instance = result.instance
    if instance.strategic_utility is None:
        return ""
    gain = difference(instance, result.details["outcome"]["utility"], instance.strategic_utility)
    verb = "gains" if gain >= 0 else "loses"
    return (
        f"Against the best threshold with no offer, this {verb} {money(instance, abs(gain))} an applicant. "
    )


def _tax(instance: SubsidyInstance, after: dict[str, Any]) -> str:
    design = instance.design
    if not design.objective.third_party and not design.funds:
        return ""
    least, most = (tidy(after["tax"][end], after["subsidy"]) for end in ("least", "most"))
    funds = f", with funds of {money(instance, design.funds)}," if design.funds else ""
    if tidy(difference(instance, after["payoff"] + most, after["payoff"] + least), after["subsidy"]) < 0:
        return (
            f" No tax works: the budget{funds} needs {money(instance, least)}, "
            f"and the decision maker accepts at most {money(instance, most)}."
        )
    ends = money(instance, least), money(instance, most)
    amount = f"A tax of {ends[0]}" if ends[0] == ends[1] else f"Any tax from {ends[0]} to {ends[1]}"
    negative = " A negative tax is paid to the decision maker." * (least < 0)
    return f" {amount}{funds} balances the budget and leaves the decision maker no worse off.{negative}"


def without_offers(result: SubsidyResult) -> str:
    gain = result.details["outcome"].get("gain_over_strategic", 0.0)
    compared = (
        _over_strategic(result) if abs(gain) > 1e-9 * abs(result.details["baseline"]["utility"]) else ""
    )
    return compared + _unaided(result)


def _unaided(result: SubsidyResult) -> str:
    instance, baseline = result.instance, result.details["baseline"]
    balance = _balance(instance, baseline["utility"])
    return f"{_for_each(instance)}, making no offer leaves {balance}.{_squared_error(instance, baseline)}"


def without_mechanism(result: SubsidyResult) -> str:
    found = (
        "No mechanism meets" if result.status == Status.INFEASIBLE else "No mechanism was found that meets"
    )
    return f"{found} every limit. {_unaided(result)}"


def printed_figures(result: SubsidyResult) -> str:
    """What the text, a comparison or a plot says that a mechanism earns."""
    figures = [tidy(result.objective or 0.0, abs(result.reference)), *headline(result).values()]
    return render(by_group(result, "outcome")) + " ".join([gains(result), *map(show, figures)])


def by_group(result: SubsidyResult, key: str) -> list[Block]:
    """The table and the gaps of the "outcome" or the "baseline". Empty with one group."""
    instance, summary = result.instance, result.details[key]
    if len(instance.groups) == 1:
        return []
    rates = ["positive_rate", "true_positive_rate"] * (instance.classifies)
    figures = ["share", "take_up", "subsidy", "quality_gain", "welfare", *rates]
    table = Table(
        ["group", *(figure.replace("_", " ") for figure in figures)],
        [[name, *(own[figure] for figure in figures)] for name, own in summary["groups"].items()],
    )
    return [table, "\n".join(_gap(summary, result.details["baseline"], gap) for gap in gaps_of(instance))]


def _gap(summary: dict[str, Any], baseline: dict[str, Any], gap: str) -> str:
    values = {name: own[GAP_FIGURES[gap]] for name, own in summary["groups"].items()}
    size, before = tidy_gap(summary, gap), tidy_gap(baseline, gap)
    if size is None:
        lacking = listed([name for name, value in values.items() if value is None])
        return f"Gap in {_GAP_WORDS[gap]}: undefined, as there are no positives in {lacking}."
    ranked = sorted(values, key=values.__getitem__)
    favoured = f", favouring {ranked[-1]} over {ranked[0]}" if size else ""
    earlier = f" ({show(before)} with no offer)" if show(before) != show(size) else ""
    return f"Gap in {_GAP_WORDS[gap]}: {show(size)}{favoured}{earlier}."
