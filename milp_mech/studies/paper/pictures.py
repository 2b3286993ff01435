"""Figures 8 to 14, with the exact optimum added."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from milp_mech.core.plotting import COLOURS, GREY, new_figure, plain_axes, shared_legend
from milp_mech.core.settings import UNPROVED
from milp_mech.core.types import Axes, Figure, Floats
from milp_mech.studies.paper.experiments import PAPERS, Curves, Experiments
from milp_mech.subsidy.data.instance import Group

SCORES = np.linspace(0, 1, 401)
_RATES = {
    "quality_gain": "quality gain",
    "positive_rate": "positive rate",
    "true_positive_rate": "true-positive rate",
}
_WELL_BEING = {
    "quality_gain": "quality gain",
    "gaps.quality": "quality gap",
    "gaps.dp": "dp gap",
    "gaps.eo": "eo gap",
}


def figures(experiments: Experiments) -> Iterator[tuple[int, Figure]]:
    groups = experiments.instance("scores-dm").groups
    shares = {
        "share of the group below x": partial(cumulative, positives=False),
        "share of its repayers below x": partial(cumulative, positives=True),
    }
    yield 8, _by_score("Figure 8: repayment", groups, {"repayment rate l(x)": _repayment})
    yield 9, _by_score("Figure 9: scores by group", groups, shares)
    yield 10, _utility(experiments)
    yield 11, _by_group(experiments, "scores", 11)
    yield 12, _by_group(experiments, "costs", 12)
    yield 13, _by_designer(experiments, "scores", 13)
    yield 14, _by_designer(experiments, "costs", 14)


def cumulative(group: Group, *, positives: bool) -> Floats:
    """The share of the group, or of its positives, below each of SCORES."""
    assert group.likelihood is not None
    step, parts = group.population.within(np.r_[-np.inf, SCORES[:-1]], SCORES)
    mass = parts.mass * (group.likelihood.mean(*parts.quality.T) if positives else 1)
    return np.bincount(step, mass, len(SCORES)).cumsum() / mass.sum()


def _panels(title: str, labels: Mapping[str, str], across: str) -> tuple[Figure, dict[str, Axes]]:
    figure = new_figure()
    figure.set_size_inches(max(5.5, 3.2 * len(labels)), 3.7)
    figure.suptitle(title)
    panels = dict(zip(labels, figure.subplots(1, len(labels), squeeze=False)[0], strict=True))
    for name, axes in panels.items():
        plain_axes(axes).set(xlabel=across, ylabel=labels[name])
    return figure, panels


def _by_score(title: str, groups: Sequence[Group], curves: Mapping[str, Callable[[Group], Floats]]) -> Figure:
    figure, panels = _panels(title, {label: label for label in curves}, "score x")
    for label, axes in panels.items():
        for group, colour, dashes in zip(groups, COLOURS, ("-", "--"), strict=False):
            axes.plot(SCORES, curves[label](group), dashes, color=colour, label=group.name)
    shared_legend(figure)
    return figure


def _repayment(group: Group) -> Floats:
    assert group.likelihood is not None
    return group.likelihood(SCORES)


def _line(axes: Axes, curves: Curves, name: str, **style: Any) -> None:
    values = curves.figure(name)
    axes.plot(values, **style)
    unproved = curves.table["status"].isin(UNPROVED) & (curves.part == "outcome")
    if unproved.any():
        doubtful = values[unproved]
        axes.plot(doubtful, "ko", markersize=5, fillstyle="none", zorder=3, label="not proved optimal")


def _utility(experiments: Experiments) -> Figure:
    labels = {"utility": "utility", "surplus": "surplus", "quality_gain": "quality gain"}
    figure, panels = _panels("Figure 10: the decision maker, on the white group", labels, "threshold")
    baseline = experiments.baseline("utility")
    _line(panels["utility"], baseline, "utility", color=GREY, linestyle=":", label="CS")
    for name, axes in panels.items():
        _line(axes, experiments.curves("utility"), name, color=COLOURS[0], linewidth=2, label="AS, optimal")
        paper = experiments.curves("utility", PAPERS)
        _line(axes, paper, name, color=COLOURS[1], linestyle="--", label="AS, Algorithm 2")
    shared_legend(figure)
    return figure


def _by_group(experiments: Experiments, setting: str, number: int) -> Figure:
    figure, panels = _panels(f"Figure {number}: groups whose {setting} differ", _RATES, "threshold")
    sweep = f"{setting}-dm"
    outcomes = {
        "CS": (experiments.baseline(sweep), ":"),
        "AS-dm, Algorithm 2": (experiments.curves(sweep, PAPERS), "--"),
        "AS-dm, optimal": (experiments.curves(sweep), "-"),
    }
    for name, axes in panels.items():
        for words, (curves, dashes) in outcomes.items():
            for group, colour in zip(experiments.groups(sweep), COLOURS, strict=False):
                label = f"{group}: {words}"
                _line(axes, curves, f"groups.{group}.{name}", color=colour, linestyle=dashes, label=label)
    shared_legend(figure)
    return figure


def _by_designer(experiments: Experiments, setting: str, number: int) -> Figure:
    title = f"Figure {number}: each designer's optimum, for groups whose {setting} differ"
    figure, panels = _panels(title, _WELL_BEING, "threshold")
    looks = {"dm": (COLOURS[0], "-"), "eff": (COLOURS[3], "--"), "fair": (COLOURS[2], "-.")}
    for name, axes in panels.items():
        _line(axes, experiments.baseline(f"{setting}-dm"), name, color=GREY, linestyle=":", label="CS")
        for designer, (colour, dashes) in looks.items():
            curves = experiments.curves(f"{setting}-{designer}")
            _line(axes, curves, name, color=colour, linestyle=dashes, label=f"AS-{designer}")
    shared_legend(figure, 5)
    return figure
