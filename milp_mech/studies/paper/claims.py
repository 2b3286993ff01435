"""Each claim of Section 7, with what is measured for Algorithm 2 and for the optimum."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pandas import Series

from milp_mech.core.tolerances import SAME_CURVE
from milp_mech.studies.paper.experiments import DESIGNERS, PAPERS, SETTINGS, STUDY_COST, Curves, Experiments
from milp_mech.studies.paper.pictures import SCORES, cumulative
from milp_mech.subsidy.game.thresholds import best_threshold
from milp_mech.subsidy.reading import load

_GAPS = ("dp", "eo", "quality")


class Claim(NamedTuple):
    figure: int
    claim: str
    mechanism: str
    measured: str


def claims(experiments: Experiments) -> list[Claim]:
    found = [*_data(experiments), *_utility(experiments), *_study_cost(experiments)]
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


def _utility(experiments: Experiments) -> Iterator[Claim]:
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
