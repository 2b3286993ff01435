"""A bound on what advice can add, for agents who are indifferent between several moves.

At any prices of quality and subsidy, the best advice is each agent's best tied response. Its worth is the
support function, in that direction, of the set of all that advice can do.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import ROUNDING, TINY
from milp_mech.core.types import Floats
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.bins import QUALITY_ROW
from milp_mech.subsidy.bounds.cutoffs.forms import Effect
from milp_mech.subsidy.bounds.cutoffs.patterns import Move
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.classification.advice import Mixing, outlay_for_quality, peaks
from milp_mech.subsidy.game.classification.responses import Market


class TiedMove(NamedTuple):
    """A move, as some agents would make it."""

    move: Move
    effect: Effect
    quality: Form
    low: Floats  # the range of that quality
    high: Floats
    label: Form

    def worth(self, gain_price: Floats, pay_price: Floats) -> Form:
        return self.label * gain_price - self.effect.paid * pay_price

    @property
    def outcome(self) -> Floats:
        """The label and the subsidy, at the center."""
        paid = self.effect.paid
        return np.array([self.label.center, paid.center if isinstance(paid, Form) else 0 * self.low])


class Advised(NamedTuple):
    worth: Form  # its upper side is at least the worth of every option, and of every mix that is as cheap
    outcome: Floats  # of the best choice


def best(
    options: Sequence[TiedMove], market: Market, curve: Curve, gain_price: Floats, pay_price: Floats
) -> Advised:
    """`curve` may be a thinned likelihood."""
    choices = [Advised(option.worth(gain_price, pay_price), option.outcome) for option in options]
    for one, other, slope in _mixes(options, market):
        choices.append(_peak(one, other, slope, market.power, curve, gain_price, pay_price, choices[0]))
    chosen = best_of(choices)
    if curve.error:
        # Finer bins get a finer curve, so they are the source of its error.
        slack = np.abs(gain_price) * curve.error
        chosen.worth.center += slack
        chosen.worth.error[QUALITY_ROW] += slack
    return chosen


def best_of(choices: Sequence[Advised]) -> Advised:
    """The worth that is highest at the center, lifted until its upper side is at least each of the others."""
    forms = [choice.worth for choice in choices]
    top = forms[0]
    for form in forms[1:]:
        top = form.where(form.center > top.center, top)
    lift, error = np.zeros(len(top.center)), np.zeros(top.error.shape)
    for form in forms:
        spread = np.abs(form.slope - top.slope) + form.error
        total = spread.sum(axis=0)
        needed = form.center - top.center + total - top.error.sum(axis=0)
        error = np.where(needed > lift, spread * (needed / np.maximum(total, TINY)), error)
        lift = np.maximum(lift, needed)
    winner = np.argmax([form.center for form in forms], axis=0)
    outcome = np.array([choice.outcome for choice in choices])[winner, :, np.arange(len(winner))].T
    return Advised(Form(top.center + lift / 2, top.slope, top.error + error / 2), outcome)


def _mixes(options: Sequence[TiedMove], market: Market) -> Iterator[tuple[TiedMove, TiedMove, float]]:
    """The edges of the set of cheapest responses, each with its outlay for a unit of quality along it."""
    for one, other in combinations(options, 2):
        levels = {one.move.level, other.move.level}
        actions = {*one.move.actions, *other.move.actions}
        if len(levels) == 1 and levels != {"exact"}:
            yield one, other, 0.0
        elif "unpaid" not in levels and len(actions) == 2:
            slope = outlay_for_quality(market, *actions) / market.outlay
            if np.isfinite(slope):
                yield one, other, slope


def _peak(
    one: TiedMove,
    other: TiedMove,
    slope: float,
    power: int,
    curve: Curve,
    gain_price: Floats,
    pay_price: Floats,
    fallback: Advised,
) -> Advised:
    """The best mix strictly between two options. Where there is none, `fallback`."""
    origin = one.quality.center
    gross = one.effect.outlay - (one.quality - origin) * slope
    ends = np.array(gross.range)
    mix = Mixing(np.minimum(one.low, other.low), np.maximum(one.high, other.high), origin, ends, slope, power)
    values, target = peaks(curve, mix, gain_price, pay_price)
    found = np.isfinite(values[0])
    start, end = np.where(found, values, 0)
    target = np.where(found, target, origin)
    width = np.maximum(ends[1] - ends[0], ROUNDING)
    # The chord of a convex function lies above it, by about its bend times a quarter of the width squared.
    sag = np.abs(pay_price) * width**2 / 8 if power == 2 and slope else np.zeros(len(width))
    chord = gross.mapped(ends[0], start - sag, (end - start) / width, sag)
    paid, paid_at_target = one.effect.paid, one.outcome[1]
    if slope:
        net = one.effect.net**power
        paid = gross**power - net
        paid_at_target = (gross.center + slope * (target - origin)) ** power - net.center
    worth = (chord - paid * pay_price).where(found, fallback.worth)
    return Advised(worth, np.where(found, [curve(target), paid_at_target], fallback.outcome))
