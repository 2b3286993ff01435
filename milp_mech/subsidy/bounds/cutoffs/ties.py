"""A bound on what advice can add, for agents who are indifferent between several moves."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.outline import Effect
from milp_mech.subsidy.bounds.cutoffs.regimes import Move
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.classification.advice import Mixing, outlay_for_quality, peaks
from milp_mech.subsidy.game.classification.responses import Market


class Option(NamedTuple):
    """A move, as some agents would make it."""

    move: Move
    effect: Effect
    quality: Form
    low: Floats  # the range of that quality
    high: Floats
    label: Form


def worth(option: Option, gain_price: Floats, pay_price: Floats) -> Form:
    return option.label * gain_price - option.effect.paid * pay_price


class Best(NamedTuple):
    worth: Form  # its upper side is at least the worth of every option, and of every mix that is as cheap
    outcome: Floats  # the label and the subsidy of the best choice, at the center


def best(
    options: Sequence[Option], market: Market, curve: Curve, gain_price: Floats, pay_price: Floats
) -> Best:
    choices = [Best(worth(option, gain_price, pay_price), outcome(option)) for option in options]
    for one, other, slope in _mixes(options, market):
        choices.append(_peak(one, other, slope, market.power, curve, gain_price, pay_price, choices[0]))
    upper, chosen = best_of(choices)
    if curve.error:
        # `curve` is a thinned likelihood. Finer slabs get a finer one, so they take the blame.
        slack = np.abs(gain_price) * curve.error
        upper = Form(
            upper.center + slack, upper.slope, upper.error + np.eye(len(upper.error))[:, -1:] * slack
        )
    return Best(upper, chosen)


def outcome(option: Option) -> Floats:
    paid = option.effect.paid
    return np.array([option.label.center, paid.center if isinstance(paid, Form) else 0 * option.label.center])


def best_of(choices: Sequence[Best]) -> Best:
    winner = np.argmax([choice.worth.center for choice in choices], axis=0)
    outcomes = np.array([choice.outcome for choice in choices])
    return Best(_highest([choice.worth for choice in choices]), outcomes[winner, :, np.arange(len(winner))].T)


def _highest(forms: Sequence[Form]) -> Form:
    """A form whose upper side is at least each of these: the one that is highest at the center, lifted."""
    best = forms[0]
    for form in forms[1:]:
        best = form.where(form.center > best.center, best)
    lift, blame = np.zeros(len(best.center)), np.zeros(best.error.shape)
    for form in forms:
        spread = np.abs(form.slope - best.slope) + form.error
        total = spread.sum(axis=0)
        needed = form.center - best.center + total - best.error.sum(axis=0)
        blame = np.where(needed > lift, spread * (needed / np.maximum(total, 1e-300)), blame)
        lift = np.maximum(lift, needed)
    return Form(best.center + lift / 2, best.slope, best.error + blame / 2)


def _mixes(options: Sequence[Option], market: Market) -> Iterator[tuple[Option, Option, float]]:
    """The edges of the set of cheapest responses, each with its outlay for a unit of quality along it."""
    for one, other in combinations(options, 2):
        levels = {one.move.level, other.move.level}
        actions = {one.move.first, one.move.second, other.move.first, other.move.second} - {None}
        if len(levels) == 1 and levels != {"exact"}:
            yield one, other, 0.0
        elif "unpaid" not in levels and len(actions) == 2:
            slope = outlay_for_quality(market, *actions) / market.outlay  # type: ignore[arg-type]
            if np.isfinite(slope):
                yield one, other, slope


def _peak(
    one: Option,
    other: Option,
    slope: float,
    power: int,
    curve: Curve,
    gain_price: Floats,
    pay_price: Floats,
    fallback: Best,
) -> Best:
    """The best mix strictly between two options. Where there is none, `fallback`."""
    gross = one.effect.outlay - (one.quality - one.quality.center) * slope
    ends = np.array(gross.range)
    mix = Mixing(
        np.minimum(one.low, other.low),
        np.maximum(one.high, other.high),
        one.quality.center,
        ends,
        slope,
        power,
    )
    values, target = peaks(curve, mix, gain_price, pay_price)
    found = np.isfinite(values[0])
    start, end = np.where(found, values, 0)
    width = np.maximum(ends[1] - ends[0], 1e-12)
    # The chord of a convex function lies above it, by about its bend times a quarter of the width squared.
    sag = (power - 1) * (slope != 0) * np.abs(pay_price) * width**2 / 8
    chord = gross.mapped(ends[0], start - sag, (end - start) / width, sag)
    net = one.effect.net**power
    target = np.where(found, target, one.quality.center)
    paid = (
        (gross.center + slope * (target - one.quality.center)) ** power - net.center
        if slope
        else outcome(one)[1]
    )
    value = (chord - (gross**power - net if slope else one.effect.paid) * pay_price).where(
        found, fallback.worth
    )
    return Best(value, np.where(found, [curve(target), paid], fallback.outcome))
