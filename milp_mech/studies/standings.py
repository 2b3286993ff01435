"""Heuristics against the optimum, over many instances."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from milp_mech.core.plotting import COLOURS, DASHES, plain_axes, shared_legend, short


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
