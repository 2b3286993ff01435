"""Figures 8 to 14 with the exact optimum added, and the sweeps behind them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame, Series

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.plotting import COLOURS, GREY, new_figure, plain_axes, shared_legend
from milp_mech.core.settings import UNPROVED
from milp_mech.core.types import Axes, Figure, Floats
from milp_mech.studies.sweeping import Sweep, sweep
from milp_mech.subsidy.data.instance import Group, SubsidyInstance

THRESHOLD = "rule.threshold"
STUDY_COST = "groups.white.costs.study"
PAPERS = "algorithm-2"  # the paper's own method for the decision maker's offer
SETTINGS = {"scores": "paper-scores", "costs": "paper-costs"}
# The paper gives no weights for the fairness designer's gaps.
DESIGNERS = {
    "dm": {"objective": "utility"},
    "eff": {"objective": "efficiency"},
    "fair": {"objective": "fairness", "fairness": {"dp": 1, "eo": 1, "quality": 1}},
}
FINER = 5  # one group is quick, and gets this many times the thresholds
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


class Curves(NamedTuple):
    """One method's figures by threshold: those of its outcome, or else those of the baseline."""

    table: DataFrame
    part: str = "outcome"

    def figure(self, name: str) -> Series:
        return self.table[f"{self.part}.{name}"]

    def of_group(self, group: str, name: str) -> Series:
        return self.figure(f"groups.{group}.{name}")


@dataclass(frozen=True)
class Experiments:
    sweeps: Mapping[str, Sweep]

    def curves(self, name: str, method: str = OPTIMAL) -> Curves:
        table = self.sweeps[name].to_frame()
        return Curves(table[table["method"] == method].set_index(next(iter(self.sweeps[name].grid))))

    def baseline(self, name: str) -> Curves:
        return self.curves(name)._replace(part="baseline")

    def instance(self, name: str) -> SubsidyInstance:
        instance = self.sweeps[name].instance
        assert isinstance(instance, SubsidyInstance)
        return instance

    def groups(self, name: str) -> list[str]:
        return [group.name for group in self.instance(name).groups]


def run_sweeps(
    points: int, progress: Callable[[str, int, int], None], **options: Any
) -> Iterator[tuple[str, Sweep]]:
    """Each sweep, with `points` thresholds up to 1. The options are those of `sweep`."""
    coarse, fine = ({THRESHOLD: [step / n for step in range(1, n + 1)]} for n in (points, FINER * points))
    sweeps: dict[str, tuple[str, Mapping[str, object], Mapping[str, object], str]] = {
        "utility": ("paper", {}, fine, PAPERS),
        "study-cost": ("paper", {THRESHOLD: "optimal"}, {STUDY_COST: [5, 6, 7, 8, 9, 10]}, OPTIMAL),
    }
    for setting, instance in SETTINGS.items():
        for designer, design in DESIGNERS.items():
            method = PAPERS if designer == "dm" else OPTIMAL
            sweeps[f"{setting}-{designer}"] = (instance, {"design": design}, coarse, method)
    for name, (instance, changes, vary, method) in sweeps.items():
        loaded = api.load(instance, changes)
        yield name, sweep(loaded, vary, method, details=True, progress=partial(progress, name), **options)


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
