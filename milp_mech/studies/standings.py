"""Pictures of heuristics against the optimum, on one instance and on many."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from milp_mech.comparison import OPTIMAL, Comparison, percent_share
from milp_mech.figures import COLOURS, DASHES, GREY, plain_axes, shared_legend, short
from milp_mech.status import Status
from milp_mech.text import show


def draw_standings(comparison: Comparison, figure: Figure) -> None:
    """One bar a method: what it gains on doing nothing."""
    best, rows = comparison.optimum, comparison.rows()
    figure.set_figheight(1.7 + 0.45 * len(rows))
    axes = plain_axes(figure.subplots())
    for place, row in enumerate(rows):
        result = comparison[row["method"]]
        gain = result.improvement or 0.0
        colour = COLOURS[0] if row["method"] == OPTIMAL else COLOURS[1]
        broken = bool(row["violations"])
        axes.barh(
            place, gain, 0.65, color="white" if broken else colour, edgecolor=colour, hatch="//" * broken
        )
        share = "" if percent_share(row) == "-" else f" ({percent_share(row)})"
        words = "no solution" if result.objective is None else f"{show(round(gain, 12))}{share}"
        axes.annotate(words, (max(gain, 0), place), (5, 0), textcoords="offset points", va="center")
    if best.status != Status.OPTIMAL and best.bound is not None:
        limit = (best.bound - best.reference) * (1 if best.maximise else -1)
        axes.axvline(limit, color=GREY, linestyle="--", label="no solution passes this bound")
    names = [short(row["method"]) for row in rows]
    names[0] = OPTIMAL if best.status in (Status.OPTIMAL, Status.INFEASIBLE) else "best found"
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), names)
    axes.margins(x=0.3)
    axes.invert_yaxis()
    axes.set_xlabel(f"gain in the objective over doing nothing ({show(best.reference)})")
    axes.set_title(f"{short(best.instance.name)}: what each method gains", loc="left")
    shared_legend(figure)


def draw_profiles(shares: Mapping[str, Sequence[float]], figure: Figure) -> None:
    """For each method and share of the optimum, on how many instances the method reaches that share."""
    axes = plain_axes(figure.subplots())
    for number, (method, values) in enumerate(shares.items(), 1):
        if values:
            reached = np.r_[-np.inf, np.sort(values), np.inf]
            fraction = np.r_[np.linspace(1, 0, len(values) + 1), 0]
            axes.step(
                np.clip(reached, -0.02, 1.02),
                fraction,
                where="post",
                color=COLOURS[number % len(COLOURS)],
                linestyle=DASHES[(number - 1) % len(DASHES)],
                label=f"{short(method)} ({len(values):,} instances)",
            )
    if not any(shares.values()):
        axes.text(0.5, 0.5, "No instance gives a share of the optimum", ha="center")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.03))
    axes.set(xlabel="share of the optimum", ylabel="instances on which it is reached")
    axes.set_title("How near each method comes to the optimum", loc="left")
    shared_legend(figure, 3)
