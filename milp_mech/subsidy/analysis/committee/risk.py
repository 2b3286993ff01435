"""What becomes of the offer if the estimates are wrong, and whether that is proved or sampled."""

from milp_mech.core.memo import Section
from milp_mech.core.settings import Status
from milp_mech.core.text import Aside, Bar, Block, Cell, Numeral, TextTable
from milp_mech.subsidy.analysis.committee import offers, plain
from milp_mech.subsidy.analysis.describe.accounts import gaps_of, makes_offer, outcome_of, tidy_gap
from milp_mech.subsidy.analysis.describe.guarantee import errors_in_words, price_of_safety, worst_found
from milp_mech.subsidy.analysis.describe.risk import sensitivity_of, uncovered, undoes
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import listed, percent, tidy
from milp_mech.subsidy.game.guarantee.worst_case import WorstCase
from milp_mech.subsidy.game.limits import BALANCE
from milp_mech.subsidy.game.outcome import Sensitivity, SubsidyResult, play_of

# The error at which a comparison gives each method's gain.
_COMPARED = 0.05


def guarantee(result: SubsidyResult) -> WorstCase | None:
    return result.details.get("worst_case")


def _basis(proved: bool) -> str:
    return "proved" if proved else "sampled"


def _undone(result: SubsidyResult) -> Sensitivity | None:
    """The least error in the costs that was found to undo the gain, of those that no guarantee covers."""
    return next((row for row in uncovered(result) if undoes(result, row)), None)


def _harm(result: SubsidyResult, gain: float) -> str:
    units, gain = Units(result.instance), tidy(gain, abs(offers.gain_at_estimates(result)))
    if gain > 0:
        return "nearly all of the gain can be lost"
    if gain == 0 or result.instance.design.objective.third_party:
        return "the whole gain can be lost"
    return f"it can lose {units.money(-gain)}{units.each}"


def _at_error(result: SubsidyResult, row: Sensitivity) -> str:
    estimated = "" if row["everyone"] else ", to judge by a sample of the people"
    return f"if costs are {percent(row['error'])} off {_harm(result, row['gain'] or 0.0)}{estimated}"


def threat(result: SubsidyResult) -> str:
    """A clause on the errors that undo the gain, unless a guarantee covers small ones."""
    worst, undone = guarantee(result), _undone(result)
    if worst is not None and (result.improvement or 0.0) <= 0:
        return f"within the stated errors {_harm(result, min(worst['surplus_at_factors'], 0.0))}"
    if undone is None or (worst is not None and undone is not sensitivity_of(result)[0]):
        return ""
    return _at_error(result, undone)


def remedy(result: SubsidyResult) -> list[str]:
    if guarantee(result) is not None:
        return []
    return ["To find an offer that is safe if costs are 5% off, solve again with --uncertainty 0.05."]


def assurance(result: SubsidyResult) -> str:
    """The end of the recommendation's sentence."""
    worst, instance = guarantee(result), result.instance
    if worst is None or instance.design.objective.third_party:
        return ""
    least = f"{Units(instance).money(worst['surplus'], upper=False)}"
    return f", and at least {least} if {errors_in_words(worst['uncertainty'])} ({_basis(worst['proved'])})"


def beyond_guarantee(result: SubsidyResult) -> list[str]:
    if (undone := _undone(result)) is None:
        return []
    return [f"The guarantee does not cover larger errors: {_at_error(result, undone)}."]


def cautions(result: SubsidyResult) -> list[str]:
    """The least error that was found to break a limit or to cost most of the gain, with no guarantee."""
    units, hoped = Units(result.instance), offers.gain_at_estimates(result)
    for row in sensitivity_of(result) if guarantee(result) is None else ():
        opening = f"If costs are {percent(row['error'])} off"
        if row["subsidy"] is None:
            return [f"{opening}, a discount may be more than the cost."]
        if row["broken"]:
            spent = f"{units.money(row['subsidy'])}{units.each}"
            return [f"{opening}, it can break {_limits(row)}, and pay out {spent}."]
        if (row["gain"] or 0.0) < hoped / 2:
            return [f"{opening}, more than half of the gain can be lost."]
    return []


def _limits(row: Sensitivity) -> str:
    return listed([plain.limit(key) for key in row["broken"]])


def section(result: SubsidyResult) -> Section | None:
    worst, blocks = guarantee(result), list[Block]()
    if worst is not None and makes_offer(result):
        blocks += _worst_case(result, worst)
    if sensitivity_of(result):
        blocks += _sensitivity(result)
    return Section("If the estimates are wrong", blocks) if blocks else None


def _worst_case(result: SubsidyResult, worst: WorstCase) -> list[Block]:
    instance, outcome, units = result.instance, outcome_of(result), Units(result.instance)
    rows: list[list[Cell]] = [
        [
            f"Gain in {units.earnings}",
            units.gain(offers.surplus_of(result)),
            units.gain(worst["surplus"], upper=False),
        ],
        ["Paid out", units.money(outcome["subsidy"]), units.money(worst["subsidy"], upper=True)],
    ]
    if instance.design.objective.third_party:
        values = play_of(result).objective, result.objective or 0.0
        cells = offers.in_aim(instance, values[0]), offers.in_aim(instance, values[1], not result.maximise)
        rows.insert(0, [offers.level_heading(instance), *map(Numeral, cells)])
    for gap in gaps_of(instance):
        sizes = units.gap(tidy_gap(outcome, gap)), units.gap(worst["gaps"][gap], upper=True)
        rows.append([f"Gap between groups in {plain.GAPS[gap]}", *sizes])
    claim = "No such errors give a worse figure: that is proved."
    if not worst["proved"]:
        claim = "These are the worst figures for an approximation of the population, and are not proved."
    return [
        f"The stated errors are that {errors_in_words(worst['uncertainty'])}. {claim}",
        TextTable(["", "At the estimates", f"At worst ({_basis(worst['proved'])})"], rows, key_row=0),
        Aside(f"{worst_found(instance, worst, offers.aim(instance))}."),
        *_price_of_safety(result, worst),
    ]


def _price_of_safety(result: SubsidyResult, worst: WorstCase) -> list[str]:
    instance, forgone = result.instance, price_of_safety(result, worst)
    if forgone <= 0:
        return []
    each = "" if instance.design.objective.third_party else Units(instance).each
    return [
        f"If the estimates were sure to be right, another offer would improve the {offers.aim(instance)} by "
        f"about {offers.in_aim(instance, forgone)}{each}. That is the price of safety."
    ]


def no_safe_offer(result: SubsidyResult, worst: WorstCase) -> list[str]:
    """What a search that makes no offer found under smaller errors, and under none."""
    smaller = []
    if safe := worst.get("largest_safe"):
        smaller = [f"An offer was found that is safe if {errors_in_words(safe['uncertainty'])}."]
    elif "largest_safe" in worst:
        smaller = ["No offer was found to be safe under smaller errors either."]
    price = _price_of_safety(result, worst)
    if not price and result.status == Status.OPTIMAL and "best_at_estimates" in worst:
        price = ["None was found to gain if the estimates are right, either."]
    return [*price, *smaller]


def _sensitivity(result: SubsidyResult) -> list[Block]:
    instance, trials, units = result.instance, sensitivity_of(result), Units(result.instance)
    hoped, spent = offers.gain_at_estimates(result), units.money(outcome_of(result)["subsidy"])
    rows: list[list[Cell]] = [["as estimated", Bar(offers.gain_in_aim(instance, hoped), hoped), spent, ""]]
    for row in trials:
        error = f"up to {percent(row['error'])} off"
        if row["subsidy"] is None:
            rows.append([error, None, None, "a discount may pass the cost"])
            continue
        spent = units.money(row["subsidy"], upper=row["proved"] or None)
        # A loss in the row already says that it does not pay for itself.
        is_plain = row["broken"] == [BALANCE] and not instance.design.objective.third_party
        broken = f"; can break {_limits(row)}" if row["broken"] and not is_plain else ""
        gain = Bar(_least_gain(result, row), row["gain"] or 0.0)
        rows.append([error, gain, spent, _basis(_is_proved(result, row)) + broken])
    header = ["If costs are", f"Least {offers.gain_name(instance)}", "Most paid out", "Basis"]
    remark = (
        "Each action's cost may be higher or lower by that much, for everyone alike, and nobody follows "
        "advice. A sampled figure is the worst of a few such errors that were tried, so the truth may be "
        "worse. A proved figure holds for all of them."
    )
    if not all(row["everyone"] for row in trials):
        remark += " The sampled figures are estimated from a sample of the people."
    return [TextTable(header, rows), Aside(remark)]


def _is_proved(result: SubsidyResult, row: Sensitivity) -> bool:
    """A row's proof covers the surplus, which is not what a third party gains."""
    return row["proved"] and not result.instance.design.objective.third_party


def _least_gain(result: SubsidyResult, row: Sensitivity) -> Numeral:
    gain = tidy(row["gain"] or 0.0, abs(offers.gain_at_estimates(result)))
    return offers.gain_in_aim(result.instance, gain, False if _is_proved(result, row) else None)


def in_brief(result: SubsidyResult) -> dict[str, Cell]:
    """A column for a comparison."""
    worst, instance = guarantee(result), result.instance
    if worst is not None:
        gain = offers.gain_in_aim(instance, result.improvement or 0.0, upper=False)
        return {"At worst, within the stated errors": Numeral(f"{gain} ({_basis(worst['proved'])})")}
    return {
        f"Least gain if costs are {percent(_COMPARED)} off (sampled)": _least_gain(result, row)
        for row in sensitivity_of(result)
        if row["error"] == _COMPARED and row["gain"] is not None
    }
