"""The picture of a sweep of `uncertainty`: the guarantee against the size of the error."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from pandas import DataFrame
from pandas.api.types import is_numeric_dtype

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.instance import Instance
from milp_mech.core.plotting import GREY, literal, plain_axes, shared_legend, short
from milp_mech.core.text import show
from milp_mech.studies.curves import draw_curve
from milp_mech.studies.grid import Grid
from milp_mech.studies.point import GIVEN
from milp_mech.studies.uncertain import AT_ESTIMATES, IGNORING_ERROR, IS_PROVED
from milp_mech.subsidy.analysis.committee import offers
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading import load

_PREFIX = "uncertainty."
_ESTIMATES = {"costs": "each cost", "reward": "the reward", "quality": "the gain in quality"}
# By method and column, in the order of their colours.
_CURVES = {
    (OPTIMAL, "objective"): "best guarantee",
    (OPTIMAL, AT_ESTIMATES): "that offer, if the estimates are right",
    (GIVEN, "objective"): "guarantee of the given offer",
    (IGNORING_ERROR, "objective"): "guarantee of the offer that ignores error",
}
# A loss beyond this many times the largest gain would flatten the gains. The axis then ends at the second.
_FLATTENING, _FOOT = 3.0, 0.6


def suits(grid: Grid, frame: DataFrame) -> bool:
    key, *others = grid
    return not others and key.startswith(_PREFIX) and is_numeric_dtype(frame[key]) and AT_ESTIMATES in frame


def draw(figure: Figure, instance: Instance, frame: DataFrame, key: str) -> None:
    assert isinstance(instance, SubsidyInstance)
    axes, frame = plain_axes(figure.subplots()), _as_drawn(instance, frame.sort_values(key, kind="stable"))
    for number, ((method, column), name) in enumerate(_CURVES.items()):
        rows = frame[frame["method"] == method]
        if rows[column].notna().any():
            draw_curve(axes, rows, key, column, name, number, joined=True)
            sampled = rows[rows[IS_PROVED].eq(False)]
            if column == "objective" and len(sampled):
                axes.plot(sampled[key], sampled[column], "ks", ms=11, mfc="none", label="sampled, not proved")
    idle = frame.dropna(subset="baseline").drop_duplicates(key)
    axes.plot(idle[key], idle["baseline"], color=GREY, linewidth=1, zorder=1, label="no offer")
    if instance.design.objective.third_party:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: literal(offers.in_aim(instance, y))))
        axes.set_ylabel(literal(textwrap.fill(offers.level_heading(instance), 28)))
    else:
        _label_money(axes, Units(instance))
        _cut_losses(axes, Units(instance), frame, key)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:z.4g}%"))
    axes.set_xlabel(f"How far {_estimate(instance, key)} may be off (nobody follows advice)")
    title = f"{short(instance.name)}: what can be guaranteed if the estimates are wrong"
    figure.suptitle(title + "\n(with the instance's other errors throughout)" * _has_others(instance, key))
    shared_legend(figure, 2)


def _as_drawn(instance: SubsidyInstance, frame: DataFrame) -> DataFrame:
    """For the decision maker, gains over no offer, as totals where the applicants are counted."""
    if instance.design.objective.third_party:
        return frame
    scale, columns = Units(instance).applicants or 1, ("objective", AT_ESTIMATES, "baseline")
    gains = frame.assign(**{name: scale * (frame[name] - frame["baseline"]) for name in columns})
    # A loss needs no mark to say that the offer does not pay for itself.
    return gains.assign(violations=gains["violations"].mask(gains["objective"] < 0, ""))


def _label_money(axes: Axes, units: Units) -> None:
    currency = units.instance.payoffs.currency
    whom = f"all {show(units.applicants)} applicants" if units.applicants else "each applicant"
    axes.set_ylabel(f"Gain in {units.earnings}{f' ({short(currency)})' if currency else ''}\nfor {whom}")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: show(round(y, 12) + 0.0)))


def _cut_losses(axes: Axes, units: Units, frame: DataFrame, key: str) -> None:
    """Marks at the foot of the picture stand for the losses that lie below it."""
    drawn = frame[frame["method"].isin([method for method, _ in _CURVES])]
    paying = drawn[drawn["subsidy"] > 0]
    top = paying[AT_ESTIMATES].where(paying["method"] == OPTIMAL, paying["objective"]).max()
    if top > 0 and drawn["objective"].min() < -_FLATTENING * top:
        foot, deepest = -_FOOT * top, units.price(-drawn["objective"].min())
        below = drawn[drawn["objective"] < foot]
        axes.set_ylim(foot, 1.08 * top)
        label = f"off the scale: a loss of up to {short(deepest)}"
        axes.plot(below[key], [foot] * len(below), "kv", clip_on=False, label=label)


def _estimate(instance: SubsidyInstance, key: str) -> str:
    name, _, action = key.removeprefix(_PREFIX).partition(".")
    if action.isdigit() and action not in instance.action_names:
        action = instance.action_names[int(action)]
    return f"the cost of {short(action)}" if action in instance.action_names else _ESTIMATES[name]


def _has_others(instance: SubsidyInstance, key: str) -> bool:
    """Whether the instance states an error that the sweep leaves as it is."""
    box = load(instance.source.with_overrides({key: 0})).uncertainty
    return box is not None and any(box.shares)
