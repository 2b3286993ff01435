"""Each figure on the design rows, beside its held-out value and interval."""

import math

from matplotlib.figure import Figure

from milp_mech.core.plotting import COLOURS, GREY, plain_axes, shared_legend, short
from milp_mech.studies.holdout.verdict import LEVEL, Holdout


def draw(holdout: Holdout, figure: Figure) -> None:
    table, methods = holdout.to_frame(), list(holdout.held_out)
    figures = table.groupby("figure", sort=False)
    down = math.ceil(len(figures) / 3)
    figure.set_size_inches(9, 1.2 + down * (1.1 + 0.3 * len(methods)))
    places = range(len(methods))
    for number, (name, rows) in enumerate(figures):
        axes = plain_axes(figure.add_subplot(down, 3, number + 1))
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.hlines(places, rows["low"], rows["high"], color=COLOURS[0], label=f"{LEVEL:.0%} interval")
        axes.plot(rows["held_out"], places, "o", color=COLOURS[0], label="held out")
        axes.plot(rows["design"], places, "D", color=COLOURS[3], fillstyle="none", label="design rows")
        axes.set_yticks(places, [short(method, 20) if number % 3 == 0 else "" for method in methods])
        axes.set(ylim=(len(methods) - 0.5, -0.5), title=name.replace("_", " "))
        axes.locator_params("x", nbins=4)
    figure.suptitle(short(holdout.title, 90) if methods else "No mechanism to score")
    shared_legend(figure)
