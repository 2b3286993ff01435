"""Which methods survive error: how much of its own gain each keeps, over many instances, if costs are off."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

from milp_mech.core.text import Block, Cell, TextTable
from milp_mech.studies.point import Row
from milp_mech.subsidy.analysis.describe.risk import KEPT, column
from milp_mech.subsidy.data.uncertainty import COST_ERRORS

_COUNT = "gains_at_estimates"
# A loss can be a thousand times a small gain, so there is no mean of the shares.
_SUMMARIES = {
    "median_kept": median,
    "still_gains": lambda kept: fmean(share > 0 for share in kept),
    "loses": lambda kept: fmean(share < 0 for share in kept),
}


def by_method(rows: Mapping[str, Sequence[Row]]) -> dict[str, Row]:
    """From each method's rows, its further columns in the summary. There are none if no offer gains."""
    summaries = {method: _summary(own) for method, own in rows.items()}
    return summaries if any(summary[_COUNT] for summary in summaries.values()) else {}


def _summary(rows: Sequence[Row]) -> Row:
    gaining = [row for row in rows if row.get(column(KEPT, COST_ERRORS[0])) is not None]
    summary: Row = {_COUNT: len(gaining)}
    for name, summarise in _SUMMARIES.items():
        for error in COST_ERRORS:
            kept = [row[column(KEPT, error)] for row in gaining]
            summary[column(name, error)] = summarise(kept) if kept else None
    return summary


def text_blocks(summaries: Mapping[str, Row]) -> list[Block]:
    if not summaries:
        return []
    first, *later = (f"{error:.0%}" for error in COST_ERRORS)
    header = ["method", "instances"]
    for name in _SUMMARIES:
        header += [f"{name.removeprefix('median_').removeprefix('still_')} at {first}", *later]
    lines: list[list[Cell]] = []
    for method, summary in summaries.items():
        count, *shares = summary.values()
        if count:
            lines.append([method, count, *(f"{share:z.0%}" for share in shares)])
    legend = (
        "If each cost may be off by so much and nobody follows advice, over the instances on which a method "
        "gains at the estimates: the median share of that gain which is kept, how often it still gains, and "
        "how often it loses against no offer. These are sampled: the worst of a few such errors, so the "
        "truth may be worse."
    )
    return [legend, TextTable(header, lines)]
