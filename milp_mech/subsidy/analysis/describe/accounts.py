"""What a mechanism costs and gains, in all and by group."""

from typing import Literal

from milp_mech.core.settings import Status
from milp_mech.core.text import Block, render, show
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import DataFrame, data_frame
from milp_mech.subsidy.analysis.describe.words import difference, listed, money, percent, rows_table, tidy
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, read_mechanism
from milp_mech.subsidy.game.outcome import Outcome, SubsidyResult, Summary, play_of
from milp_mech.subsidy.game.play import Play, scales

_GAP_WORDS = {"dp": "positive rates (dp)", "eo": "true-positive rates (eo)", "quality": "quality gains"}
_RATES = ("positive_rate", "true_positive_rate")  # only classification has them


def outcome_of(result: SubsidyResult) -> Outcome:
    assert result.details["outcome"] is not None, "the result has no mechanism"
    return result.details["outcome"]


def mechanism_of(result: SubsidyResult) -> Mechanism:
    return read_mechanism(result.instance, result.details["mechanism"])


def makes_offer(result: SubsidyResult) -> bool:
    """Advice alone counts, since it can gain from ties."""
    if result.details["mechanism"] is None:
        return False
    return any(any(offer.discount.values()) or offer.advises for offer in mechanism_of(result))


def gaps_of(instance: SubsidyInstance) -> list[str]:
    """The gaps that the instance has."""
    if len(instance.groups) == 1:
        return []
    return list(GAP_FIGURES) if instance.classifies else ["quality"]


def headline(result: SubsidyResult) -> dict[str, float | None]:
    instance, outcome = result.instance, result.details["outcome"]
    gaps = {f"{gap}_gap": tidy_gap(outcome, gap) if outcome else None for gap in gaps_of(instance)}
    names = ["surplus", "subsidy", "quality_gain"]
    if instance.strategic_utility is not None:
        names.insert(0, "gain_over_strategic")
    if instance.uncertainty is not None:
        names.insert(0, "guaranteed_surplus")
    if outcome is None:
        return dict.fromkeys([*names, *gaps])

    def tidy_gain(gain: float) -> float:
        return gain if difference(instance, outcome["utility"], outcome["utility"] - gain) else 0.0

    figures = {
        "gain_over_strategic": tidy_gain(outcome.get("gain_over_strategic", 0.0)),
        "surplus": tidy_gain(outcome["surplus"]),
        "subsidy": outcome["subsidy"],
        "quality_gain": outcome["quality_gain"],
    }
    if "worst_case" in result.details:
        figures["guaranteed_surplus"] = tidy_gain(result.details["worst_case"]["surplus"])
    return {name: figures.get(name) for name in names} | gaps


def tidy_gap(summary: Summary, gap: str) -> float | None:
    size = summary["gaps"][gap]
    if size is None:
        return None
    return tidy(size, 10 * max(abs(group[GAP_FIGURES[gap]]) for group in summary["groups"].values()))


def tidy_objective(play: Play) -> float:
    size, _ = play.instance.design.objective.sizes(scales(play.instance, play.baseline))
    return tidy(play.objective, size)


def tabulate(result: SubsidyResult) -> DataFrame:
    """One row a group: its offer, its figures, and its figures without the mechanism."""
    instance, offers = result.instance, result.details["mechanism"]
    actions = [action.name for action in instance.actions if action.improves]
    figures = [figure for figure in FIGURES if instance.classifies or figure not in _RATES]
    unpaid = [figure for figure in figures if figure not in ("subsidy", "take_up")]
    rows = []
    for name, before in result.details["baseline"]["groups"].items():
        row = {"group": name, "share": before["share"]}
        if offers is not None:
            offer, after = offers[name], outcome_of(result)["groups"][name]
            row |= {f"discount_{action}": offer["discount"].get(action, 0.0) for action in actions}
            row |= {"floor": offer["floor"], "cap": offer["cap"]}
            row |= {figure: after[figure] for figure in figures}
        rows.append(row | {f"baseline_{figure}": before[figure] for figure in unpaid})
    return data_frame(rows).set_index("group")


def gains(result: SubsidyResult) -> str:
    instance = result.instance
    before, after = result.details["baseline"], outcome_of(result)
    earned = difference(instance, after["payoff"], before["payoff"])
    surplus = difference(instance, after["utility"], before["utility"])
    text = (
        f"{_over_strategic(instance, after)}{_for_each(instance)}, "
        f"the subsidy costs {money(instance, after['subsidy'])} and "
        f"{'decisions' if instance.classifies else 'predictions'} "
        f"{'gain' if earned >= 0 else 'lose'} {money(instance, abs(earned))}: "
        f"a {'surplus' if surplus >= 0 else 'deficit'} of {money(instance, abs(surplus))}"
    )
    text += " over the same threshold with no offer." if "gain_over_strategic" in after else "."
    left = _balance(instance, difference(instance, after["payoff"], after["subsidy"]))
    unaided = _balance(instance, difference(instance, before["payoff"], before["subsidy"]))
    text += f" Net of the subsidy, that leaves {left}, against {unaided} with no offer."
    text += _squared_error(instance, before, after)
    subject = "The share with a good outcome" if instance.classifies else "Mean quality"
    text += f" {subject} {_moves(after['quality_gain'])}"
    if before["quality_gain"]:
        text += f", against a change of {show(before['quality_gain'])} with no offer"
    return f"{text}.{_objective(result)}{_tax(instance, after)}{_budget(instance, after)}"


def _budget(instance: SubsidyInstance, after: Outcome) -> str:
    budget, applicants = instance.design.budget, instance.payoffs.applicants
    if not budget or not applicants:
        return ""
    stated = f"{show(budget)} {instance.payoffs.currency or ''}".strip()
    return f" The subsidy uses {percent(after['subsidy'] * applicants / budget)} of the budget of {stated}."


def _moves(change: float) -> str:
    return f"{'rises' if change >= 0 else 'falls'} by {show(abs(change))}"


def _objective(result: SubsidyResult) -> str:
    objective = result.instance.design.objective
    if not objective.is_beyond_paper:
        return ""
    # A rule that is shortened for print has a baseline of its own, which `result.reference` does not follow.
    play = play_of(result)
    before, after = tidy_objective(play.unaided), tidy_objective(play)
    change = tidy(after - before, abs(before))
    if not change:
        return f" The {objective.label} stays at {show(before)}."
    return f" The {objective.label} {_moves(change)}, from {show(before)} with no offer to {show(after)}."


def _for_each(instance: SubsidyInstance) -> str:
    applicants = instance.payoffs.applicants
    each = f"each of {show(applicants)} applicants" if applicants else "each applicant"
    return f"For {each}" if instance.uncertainty is None else f"At the estimates, for {each}"


def _balance(instance: SubsidyInstance, utility: float) -> str:
    """A surplus is only a difference, so a book with one can still lose money."""
    gain = "profit" if instance.payoffs.currency else "utility"
    return f"a {'loss' if utility < 0 else gain} of {money(instance, abs(utility))}"


def _squared_error(instance: SubsidyInstance, *summaries: Summary) -> str:
    if instance.classifies:
        return ""
    errors = list(dict.fromkeys(show(-summary["payoff"] / instance.error_cost) for summary in summaries))
    size = f"goes from {errors[0]} to {errors[1]}" if errors[1:] else f"is {errors[0]}"
    price = f"{show(instance.error_cost)} {instance.payoffs.currency or ''}".strip()
    return f" The mean squared error {size}, and each unit of it costs {price}."


def _over_strategic(instance: SubsidyInstance, outcome: Outcome) -> str:
    if instance.strategic_utility is None:
        return ""
    gain = difference(instance, outcome["utility"], instance.strategic_utility)
    change = f"{'gains' if gain >= 0 else 'loses'} {money(instance, abs(gain))}"
    return f"Against the best threshold with no offer, this {change} an applicant. "


def _tax(instance: SubsidyInstance, after: Outcome) -> str:
    design = instance.design
    if not design.objective.third_party and not design.funds:
        return ""
    least = tidy(after["tax"]["least"], after["subsidy"])
    most = tidy(after["tax"]["most"], after["subsidy"])
    funds = f", with funds of {money(instance, design.funds)}," if design.funds else ""
    if tidy(difference(instance, after["payoff"] + most, after["payoff"] + least), after["subsidy"]) < 0:
        return (
            f" No tax works: the budget{funds} needs {money(instance, least)}, "
            f"and the decision maker accepts at most {money(instance, most)}."
        )
    ends = money(instance, least), money(instance, most)
    amount = f"A tax of {ends[0]}" if ends[0] == ends[1] else f"Any tax from {ends[0]} to {ends[1]}"
    negative = " A negative tax is paid to the decision maker." if least < 0 else ""
    return f" {amount}{funds} balances the budget and leaves the decision maker no worse off.{negative}"


def without_offers(result: SubsidyResult) -> str:
    outcome = outcome_of(result)
    if abs(outcome.get("gain_over_strategic", 0.0)) > TIE * abs(result.details["baseline"]["utility"]):
        return _over_strategic(result.instance, outcome) + _unaided(result)
    return _unaided(result)


def _unaided(result: SubsidyResult) -> str:
    instance, baseline = result.instance, result.details["baseline"]
    balance = _balance(instance, baseline["utility"])
    text = f"{_for_each(instance)}, making no offer leaves {balance}."
    return text + _squared_error(instance, baseline) + _objective(result)


def without_mechanism(result: SubsidyResult) -> str:
    meets = "meets" if result.status == Status.INFEASIBLE else "was found that meets"
    return f"No mechanism {meets} every limit. {_unaided(result)}"


def printed_figures(result: SubsidyResult) -> str:
    """What the text, a comparison or a plot says that a mechanism earns."""
    figures = [tidy(result.objective or 0.0, abs(result.reference)), *headline(result).values()]
    return render(by_group(result, "outcome")) + " ".join([gains(result), *map(show, figures)])


def by_group(result: SubsidyResult, key: Literal["outcome", "baseline"]) -> list[Block]:
    """The table of groups, and the gaps. Empty with one group."""
    instance, baseline = result.instance, result.details["baseline"]
    if len(instance.groups) == 1:
        return []
    summary = outcome_of(result) if key == "outcome" else baseline
    columns = ["group", "share", "take_up", "subsidy", "quality_gain", "welfare"]
    if instance.classifies:
        columns += _RATES
    table = rows_table([{"group": name, **figures} for name, figures in summary["groups"].items()], columns)
    return [table, "\n".join(_gap(summary, baseline, gap) for gap in gaps_of(instance))]


def _gap(summary: Summary, baseline: Summary, gap: str) -> str:
    values = {name: group[GAP_FIGURES[gap]] for name, group in summary["groups"].items()}
    size, before = tidy_gap(summary, gap), tidy_gap(baseline, gap)
    if size is None:
        lacking = listed([name for name, value in values.items() if value is None])
        return f"Gap in {_GAP_WORDS[gap]}: undefined, as there are no positives in {lacking}."
    ranked = sorted(values, key=values.__getitem__)
    favoured = f", favouring {ranked[-1]} over {ranked[0]}" if size else ""
    earlier = f" ({show(before)} with no offer)" if show(before) != show(size) else ""
    return f"Gap in {_GAP_WORDS[gap]}: {show(size)}{favoured}{earlier}."
