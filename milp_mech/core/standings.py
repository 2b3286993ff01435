"""The picture of a comparison."""

from collections.abc import Mapping

from milp_mech.core.plotting import COLOURS, GREY, plain_axes, shared_legend, short
from milp_mech.core.result import Result
from milp_mech.core.settings import Status
from milp_mech.core.text import show
from milp_mech.core.types import Figure


def draw_standings(results: Mapping[str, Result], shares: Mapping[str, str], figure: Figure) -> None:
    """One bar a method: what it gains on doing nothing. The optimum comes first."""
    best = next(iter(results.values()))
    figure.set_figheight(1.7 + 0.45 * len(results))
    axes = plain_axes(figure.subplots())
    for place, (method, result) in enumerate(results.items()):
        gain = result.improvement or 0.0
        colour = COLOURS[1 if place else 0]
        broken = bool(result.violations)
        axes.barh(
            place, gain, 0.65, color="white" if broken else colour, edgecolor=colour, hatch="//" * broken
        )
        share = "" if shares[method] == "-" else f" ({shares[method]})"
        words = "no solution" if result.objective is None else f"{show(round(gain, 12))}{share}"
        axes.annotate(words, (max(gain, 0), place), (5, 0), textcoords="offset points", va="center")
    if best.status != Status.OPTIMAL and best.bound is not None:
        limit = (best.bound - best.reference) * (1 if best.maximise else -1)
        axes.axvline(limit, color=GREY, linestyle="--", label="no solution passes this bound")
    names = [short(method) for method in results]
    if best.status not in (Status.OPTIMAL, Status.INFEASIBLE):
        names[0] = "best found"
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(results)), names)
    axes.margins(x=0.3)
    axes.invert_yaxis()
    axes.set_xlabel(f"gain in the objective over doing nothing ({show(best.reference)})")
    axes.set_title(f"{short(best.instance.name)}: what each method gains", loc="left")
    shared_legend(figure)
