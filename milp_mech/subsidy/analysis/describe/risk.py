"""The sensitivity in words: a warning where a small error does harm, and its tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from milp_mech.core.commands import UNCERTAIN_COSTS, solve_command
from milp_mech.core.family import Appendix
from milp_mech.core.text import Block, Cell, TextTable, show
from milp_mech.subsidy.analysis.describe.accounts import outcome_of
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import limits_named, listed, percent, tidy
from milp_mech.subsidy.data.uncertainty import COST_ERRORS
from milp_mech.subsidy.game.limits import BALANCE
from milp_mech.subsidy.game.outcome import Sensitivity, SubsidyResult, play_of
from milp_mech.subsidy.game.play import scales

# An error undoes the gain if it leaves at most this share of it.
_LEFT = 0.1
# The command for a safe offer allows for at least this error.
_ADVISED = 0.05
KEPT = "kept"
_PAST_COST = "a discount can cover an action's whole cost"


def sensitivity_of(result: SubsidyResult) -> Sequence[Sensitivity]:
    return result.details.get("sensitivity", ())


def warning(result: SubsidyResult, *, has_remedy: bool = True) -> list[Block]:
    """On the least errors that undo the gain and that break a limit, unless a guarantee speaks for them."""
    worst, rows = result.details.get("worst_case"), uncovered(result)
    if not rows or (worst is not None and result.violations):
        return []
    undoing = [row for row in rows if row["gain"] is None or undoes(result, row)]
    breaking = [row for row in rows if _newly_broken(result, row)]
    harms = [(row["error"], _loss(result, row)) for row in undoing[:1]]
    harms += [(row["error"], _breach(result, row)) for row in breaking[:1]]
    if not harms:
        return []
    by_error = {error: [harm for at, harm in harms if at == error] for error, _ in sorted(harms)}
    clauses = [f"costs are {percent(error)} off, {', and '.join(own)}" for error, own in by_error.items()]
    opening = "Risk" if worst is None else "Beyond the guarantee"
    opening += "" if rows[0]["everyone"] else ", by a sample of the agents"
    text = f"{opening}: if {'. If '.join(clauses)}."
    if worst is not None or not has_remedy:
        return [text]
    share = max(min(by_error), _ADVISED)
    command = solve_command(result.instance, {UNCERTAIN_COSTS: share}, private=not result.shows_people)
    return [f"{text} To find an offer that is safe if costs are {percent(share)} off:", command]


def uncovered(result: SubsidyResult) -> list[Sensitivity]:
    """The rows whose error is larger than a guarantee speaks for."""
    worst = result.details.get("worst_case")
    covered = 0.0 if worst is None else min(worst["uncertainty"]["costs"].values())
    return [row for row in sensitivity_of(result) if row["error"] > covered]


def undoes(result: SubsidyResult, row: Sensitivity) -> bool:
    hoped = _hoped(result)
    return row["gain"] is not None and hoped > 0 and row["gain"] <= _LEFT * hoped


def _hoped(result: SubsidyResult) -> float:
    """The gain in the objective at the estimates, or 0 if there is none to speak of."""
    play = play_of(result)
    size, _ = result.instance.design.objective.sizes(scales(result.instance, play.baseline))
    return max(tidy(play.value - play.unaided.value, size), 0.0)


def _newly_broken(result: SubsidyResult, row: Sensitivity) -> list[str]:
    """For the decision maker, a deficit is already told of as a loss."""
    known = {violation.partition(":")[0] for violation in result.violations}
    if not result.instance.design.objective.third_party:
        known.add(BALANCE)
    return [key for key in row["broken"] if key not in known]


def _loss(result: SubsidyResult, row: Sensitivity) -> str:
    if row["gain"] is None:
        return _PAST_COST
    units, objective, hoped = Units(result.instance), result.instance.design.objective, _hoped(result)
    left = tidy(row["gain"], hoped)
    if objective.third_party:
        return f"the offer's improvement in the {objective.label} can fall from {show(hoped)} to {show(left)}"
    fate = f"become a loss of {units.money(-left)}" if left < 0 else f"fall to {units.money(left)}"
    return f"the surplus of {units.money(hoped)}{units.each} can {fate}"


def _breach(result: SubsidyResult, row: Sensitivity) -> str:
    units, design, parts = Units(result.instance), result.instance.design, []
    for key in _newly_broken(result, row):
        if key in ("budget", "max_subsidy"):
            spent, most = units.money(row["subsidy"] or 0.0), units.money(design.max_subsidy or 0.0)
            parts.append(f"the subsidy can reach {spent}{units.each}, above {limits_named([key])} of {most}")
        elif key == BALANCE:
            deficit = units.money(-(row["surplus"] or 0.0) - design.funds)
            parts.append(f"the tax can fall short of the subsidy by {deficit}{units.each}")
        else:
            parts.append(f"the offer can break {key}")
    return listed(parts)


def table(result: SubsidyResult) -> list[Block]:
    rows, units, objective = sensitivity_of(result), Units(result.instance), result.instance.design.objective
    if not rows:
        return []
    lines = []
    for row in rows:
        line: dict[str, Cell] = {"costs off by": percent(row["error"])}
        for title, name, upper in (("least surplus", "surplus", False), ("most subsidy", "subsidy", True)):
            amount = _figure(result, row, name)
            line[title] = None if amount is None else units.money(amount, upper if row["proved"] else None)
        if objective.third_party:
            line["least improvement"] = _figure(result, row, "gain")
        lines.append(line | {"basis": _basis(result, row)})
    legend = f"If each cost may be off and nobody follows advice, for {'all' if units.applicants else 'each'}"
    legend += " applicants." if units.applicants else " applicant."
    if objective.third_party:
        legend += f" The improvement is in the {objective.label}, over no offer."
    grid = TextTable(list(lines[0]), [list(line.values()) for line in lines])
    return [f"{legend} Sampled means {_sampling(rows)}", grid]


def _figure(result: SubsidyResult, row: Mapping[str, Any], name: str) -> float | None:
    scale = _hoped(result) if name == "gain" else outcome_of(result)["subsidy"]
    return None if row[name] is None else tidy(row[name], scale)


def _basis(result: SubsidyResult, row: Sensitivity) -> str:
    if row["surplus"] is None:
        return _PAST_COST
    basis = "proved" if row["proved"] else "sampled"
    if row["proved"] and result.instance.design.objective.third_party:
        basis += ", but for the improvement"
    broken = _newly_broken(result, row)
    return f"{basis}; breaks {limits_named(broken)}" if broken else basis


def _sampling(rows: Sequence[Sensitivity]) -> str:
    on_whom = "" if all(row["everyone"] for row in rows) else ", scaled up from a sample of the agents"
    return f"the worst of a few such errors{on_whom}, so the truth may be worse."


def by_method(results: Mapping[str, SubsidyResult]) -> Appendix:
    """For a comparison, whose figures are for each applicant."""
    objective = next(iter(results.values())).instance.design.objective
    names = ["gain"] * objective.third_party + ["surplus", "subsidy"]
    columns = {
        method: {
            column(name, error): figure
            for name in (*names, KEPT)
            for error, figure in zip(COST_ERRORS, _figures(result, name), strict=True)
        }
        for method, result in results.items()
    }
    rows = [row for result in results.values() for row in sensitivity_of(result)]
    if not rows:
        return Appendix(columns)
    # A third party's surplus is left to the columns, for the sake of width.
    shown, (first, *later) = (names[0], "subsidy"), map(percent, COST_ERRORS)
    header = ["method", *(title for name in shown for title in (f"{name} at {first}", *later)), "breaks"]
    lines: list[list[Cell]] = [
        [method, *(x for name in shown for x in _figures(result, name)), _first_breach(result)]
        for method, result in results.items()
    ]
    width = len(header) - (not any(line[-1] for line in lines))
    least = f"gain over no offer in the {objective.label}" if objective.third_party else "surplus"
    proved = {percent(row["error"]) for row in rows if row["proved"]}
    proved -= {percent(row["error"]) for row in rows if not row["proved"]}
    basis = f"Money at {proved.pop()} is proved, and the rest is sampled" if proved else "All are sampled"
    legend = f"The least {least} and the most subsidy, if each cost may be off by so much. {basis}: "
    return Appendix(
        columns, [legend + _sampling(rows), TextTable(header[:width], [x[:width] for x in lines])]
    )


def column(name: str, error: float) -> str:
    return f"{name}_{error * 100:.0f}pct_off"


def _kept(result: SubsidyResult) -> list[float | None]:
    """The share of its gain at the estimates that an offer keeps. One that cannot stand keeps nothing."""
    if not (sensitivity_of(result) and (hoped := _hoped(result))):
        return [None] * len(COST_ERRORS)
    shares = [(tidy(row["gain"] or 0.0, hoped) / hoped, row["broken"]) for row in sensitivity_of(result)]
    return [min(share, 0.0) if broken else share for share, broken in shares]


def _figures(result: SubsidyResult, name: str) -> list[float | None]:
    """No offer earns and spends nothing, whatever the costs."""
    if name == KEPT:
        return _kept(result)
    if not sensitivity_of(result):
        return [None if result.details["mechanism"] is None else 0.0] * len(COST_ERRORS)
    return [_figure(result, row, name) for row in sensitivity_of(result)]


def _first_breach(result: SubsidyResult) -> str:
    for row in sensitivity_of(result):
        if broken := _newly_broken(result, row):
            return f"{limits_named(broken)} at {percent(row['error'])}"
    return ""
