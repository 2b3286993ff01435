"""The subsidy paper's Figures 8 to 14 with the exact optimum added, and a test of each claim of Section 7."""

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
from milp_mech.core.tolerances import SAME_CURVE
from milp_mech.core.types import Axes, Figure, Floats
from milp_mech.studies.sweeping import Sweep, sweep
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.thresholds import best_threshold
from milp_mech.subsidy.reading import load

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
_GAPS = ("dp", "eo", "quality")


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


class Claim(NamedTuple):
    figure: int
    claim: str
    mechanism: str
    measured: str


def claims(experiments: Experiments) -> list[Claim]:
    found = [*_data(experiments), *_one_group(experiments), *_study_cost(experiments)]
    found += [*_scores(experiments), *_costs(experiments)]
    for figure, setting in enumerate(SETTINGS, 13):
        found += _third_party(experiments, setting, figure)
    return found


def _where(holds: Series) -> str:
    """The thresholds at which something holds, as runs."""
    if holds.all() or not holds.any():
        return "everywhere" if holds.all() else "nowhere"
    runs = holds[holds].groupby((~holds).cumsum()[holds])
    ends = (dict.fromkeys(f"{end:.3g}" for end in run.index[[0, -1]]) for _, run in runs)
    return f"at {', '.join(' to '.join(pair) for pair in ends)}"


def _signs(difference: Series) -> str:
    sides = {"higher": difference, "lower": -difference}
    parts = [
        f"{word} {_where(lead > SAME_CURVE)}, by up to {lead.max():.2g}"
        for word, lead in sides.items()
        if lead.max() > SAME_CURVE
    ]
    return "; ".join(parts) or "equal everywhere"


def _peaks(values: Series) -> str:
    steps = values.diff().dropna()
    rising = steps[steps.abs() > SAME_CURVE / 10] > 0
    tops = rising & ~rising.shift(-1, fill_value=False)
    return f"peaks at {', '.join(f'{top:.3g} ({values[top]:.4f})' for top in tops[tops].index) or 'none'}"


def _for_both(
    experiments: Experiments, sweep: str, figure: int, tests: dict[str, Callable[[Curves], str]]
) -> Iterator[Claim]:
    mechanisms = {"Algorithm 2": experiments.curves(sweep, PAPERS), "optimal": experiments.curves(sweep)}
    for claim, test in tests.items():
        yield from (Claim(figure, claim, name, test(curves)) for name, curves in mechanisms.items())


def _data(experiments: Experiments) -> Iterator[Claim]:
    white, hispanic = experiments.instance("scores-dm").groups
    assert white.likelihood is not None
    curve = white.likelihood
    half = np.interp(0.5, curve.y, curve.x)
    yield Claim(8, "Repayment reaches a half near 0.3", "", f"at {half:.3f}")
    slopes = ", ".join(f"{slope:.2f}" for slope in curve.slopes[1:][curve.x < 0.3])
    yield Claim(8, "Repayment is nearly convex up to 0.3", "", f"its slopes are {slopes}")
    for positives, who in ((False, "scores"), (True, "scores among repayers")):
        excess = cumulative(hispanic, positives=positives) - cumulative(white, positives=positives)
        measured = f"its CDF is {_signs(Series(excess, SCORES))}"
        yield Claim(9, f"The Hispanic group has lower {who}", "", measured)


def _one_group(experiments: Experiments) -> Iterator[Claim]:
    def correlation(curves: Curves) -> str:
        surplus, gain = curves.figure("surplus"), curves.figure("quality_gain")
        return f"{surplus.corr(gain):.3f}" if surplus.std() > 0 and gain.std() > 0 else "undefined"

    yield Claim(10, "CS utility has one peak", "", _peaks(experiments.baseline("utility").figure("utility")))
    tests: dict[str, Callable[[Curves], str]] = {
        "AS utility is always higher than CS utility": lambda curves: _signs(curves.figure("surplus")),
        "AS utility may have several peaks": lambda curves: _peaks(curves.figure("utility")),
        "Quality is higher under AS": lambda curves: _signs(curves.figure("quality_gain")),
        "Surplus and quality gain have a correlation of 0.92": correlation,
    }
    yield from _for_both(experiments, "utility", 10, tests)


def _study_cost(experiments: Experiments) -> Iterator[Claim]:
    best, instance = experiments.curves("study-cost"), experiments.instance("study-cost")
    costs = best.table.index
    changed = (load(instance.source.with_overrides({STUDY_COST: cost})) for cost in costs)
    strategic = [best_threshold(each, "strategic") for each in changed]
    distance = (best.table["rule.threshold"] - strategic).abs()
    measures = {
        "Dearer improvement narrows the difference in utility": best.figure("gain_over_strategic"),
        "Dearer improvement brings the best thresholds closer": distance,
    }
    for claim, values in measures.items():
        measured = f"{', '.join(f'{round(v, 6) + 0:.2g}' for v in values)} at costs {costs[0]} to {costs[-1]}"
        yield Claim(10, claim, "optimal", measured)


def _scores(experiments: Experiments) -> Iterator[Claim]:
    base, groups = experiments.baseline("scores-dm"), experiments.groups("scores-dm")

    def hispanic(curves: Curves, name: str) -> str:
        white, other = (curves.of_group(group, name) for group in groups)
        return f"the Hispanic one is {_signs(other - white)}"

    def change(curves: Curves, name: str) -> str:
        return ". ".join(f"{g}: {_signs(curves.of_group(g, name) - base.of_group(g, name))}" for g in groups)

    def is_one(curves: Curves, name: str) -> str:
        return _where(np.minimum(*(curves.of_group(group, name) for group in groups)) > 1 - SAME_CURVE)

    def falls(curves: Curves) -> str:
        return _where(np.maximum(*(curves.of_group(group, "positive_rate").diff() for group in groups)) < 0)

    tests: dict[str, Callable[[Curves], str]] = {
        "The Hispanic group gains more quality at low thresholds, and less at high ones": (
            lambda curves: hispanic(curves, "quality_gain")
        ),
        "AS and CS have the same positive rates": lambda curves: change(curves, "positive_rate"),
        "Positive rates are 1 below 0.25": lambda curves: is_one(curves, "positive_rate"),
        "Positive rates fall above 0.25": falls,
        "The Hispanic positive rate is lower": lambda curves: hispanic(curves, "positive_rate"),
        "True-positive rates are 1 below 0.3": lambda curves: is_one(curves, "true_positive_rate"),
        "True-positive rates are always higher under AS": lambda curves: change(curves, "true_positive_rate"),
        "The Hispanic true-positive rate is lower": lambda curves: hispanic(curves, "true_positive_rate"),
    }
    yield from _for_both(experiments, "scores-dm", 11, tests)


def _costs(experiments: Experiments) -> Iterator[Claim]:
    base, instance = experiments.baseline("costs-dm"), experiments.instance("costs-dm")
    thresholds = base.table.index.to_numpy()
    cheap, dear = (thresholds - 1 / group.costs.min() for group in instance.groups)
    step, parts = instance.groups[0].population.within(cheap, dear)
    between = np.bincount(step, parts.mass, len(thresholds))

    def widening(gap: str) -> Callable[[Curves], str]:
        return lambda curves: _signs(curves.figure(f"gaps.{gap}") - base.figure(f"gaps.{gap}"))

    tests: dict[str, Callable[[Curves], str]] = {
        "The mechanism widens the quality gap": widening("quality"),
        "The mechanism widens the eo gap": widening("eo"),
        "The dp gap is the mass between the two margins": lambda c: _signs(c.figure("gaps.dp") - between),
    }
    yield from _for_both(experiments, "costs-dm", 12, tests)


def _third_party(experiments: Experiments, setting: str, figure: int) -> Iterator[Claim]:
    maker, efficient, fair = (experiments.curves(f"{setting}-{designer}") for designer in DESIGNERS)
    base = experiments.baseline(f"{setting}-dm")

    def gaps(curves: Curves) -> Series:
        return sum(curves.figure(f"gaps.{gap}") for gap in _GAPS)

    def gain(curves: Curves) -> Series:
        return curves.figure("quality_gain")

    removed = _where((gaps(fair) < SAME_CURVE) & (gaps(base) > SAME_CURVE))
    others = np.maximum(np.maximum(gaps(maker), gaps(base)), gaps(fair))
    measured = {
        "AS-fair cuts the gaps, or removes them": (
            f"against CS, their sum is {_signs(gaps(fair) - gaps(base))}. Removed {removed}"
        ),
        "AS-eff has the most gap": f"against the widest other, it is {_signs(gaps(efficient) - others)}",
        "AS-eff gains the most quality": _signs(gain(efficient) - np.maximum(gain(maker), gain(fair))),
        "AS-fair gains more quality than AS-dm": _signs(gain(fair) - gain(maker)),
    }
    yield from (Claim(figure, claim, "optimal", words) for claim, words in measured.items())
