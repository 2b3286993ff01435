"""Steps in the likelihood, which no small box smooths away.

Three things settle which side of a step an agent lands on. A move cannot pass what its actions give alone. A
cell can be cut where one atom lands on the step, or on any knot, and then holds a landing: a record of the
side. And in a density, the agents who land on the step form one more cutoff.
"""

from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.likelihood import Likelihood
from milp_mech.subsidy.bounds.cutoffs.outline import View
from milp_mech.subsidy.bounds.cutoffs.regimes import Move
from milp_mech.subsidy.bounds.cutoffs.slabs import Boxes, Columns
from milp_mech.subsidy.bounds.cutoffs.zones import Correction, correction, run_starts

# A landing is these numbers: the cutoff that starts the band, the atom, the knot, and +1 above it
# or -1 below.
BAND, SCORE, QUALITY, KNOT, SIDE = range(5)


class Straddle(NamedTuple):
    """The slabs whose agents may land on either side of exactly one step."""

    slab: Indices
    step: Floats
    height: Floats


def reachable(view: View, move: Move, distance: Form, quality: Form, tie: float) -> tuple[Floats, Floats]:
    """The least and most quality with which an agent of this move's band can end."""
    i, j, level = move
    unlimited = np.full(len(quality.center), np.inf)
    if level in ("unpaid", "exact") or not view.reach[i]:
        return -unlimited, unlimited
    low, high = (quality + distance * (view.gain[i] / view.reach[i])).range
    if j is None:
        return (low, unlimited) if view.gain[i] >= 0 else (-unlimited, high)
    other_low, other_high = (quality + distance * (view.gain[j] / view.reach[j])).range
    # An agent past the cap buys some of j, so it falls short of what i alone gives.
    short = 2 * tie * (level == "cap" and view.gain[i] * view.reach[j] > view.gain[j] * view.reach[i])
    return np.minimum(low, other_low), np.maximum(high - short, other_high)


def decided(landings: Floats, band: int, slabs: Boxes, tie: float) -> tuple[Floats, Floats]:
    """The least and most quality that each slab's landings allow: they are (slab, slot, field)."""
    own = (landings[..., BAND] == band) & (landings[..., SCORE] == slabs.score[:, None])
    own &= landings[..., QUALITY] == slabs.quality[:, None]
    low = np.where(own & (landings[..., SIDE] > 0), landings[..., KNOT], -np.inf).max(axis=1)
    return low, np.where(own & (landings[..., SIDE] < 0), landings[..., KNOT] - 2 * tie, np.inf).min(axis=1)


def near_knots(
    likelihood: Likelihood, low: Floats, high: Floats, wanted: np.ndarray
) -> tuple[Indices, Floats]:
    """The wanted slabs whose range holds one knot or two, and the first."""
    first, stop = (likelihood.curve.piece(ends + likelihood.tie) for ends in (low, high))
    slab = np.flatnonzero(wanted & (stop > first) & (stop <= first + 2))
    return slab, likelihood.curve.x[first[slab]]


def straddling(likelihood: Likelihood, low: Floats, high: Floats, wanted: np.ndarray) -> Straddle:
    places, heights = likelihood.curve.steps
    first, stop = (np.searchsorted(places, ends + likelihood.tie, "right") for ends in (low, high))
    slab = np.flatnonzero(wanted & (stop == first + 1))
    return Straddle(slab, places[first[slab]], heights[first[slab]])


def crossing(
    straddle: Straddle, landing: Form, owner: Indices, slabs: Boxes, columns: Columns, count: int
) -> tuple[Indices, Correction] | None:
    """What steps add for the straddling slabs of a density, and which slabs that covers.

    Each slab gives the score at which its agents land on the step. They agree to second order, so the first
    one, widened to hold the others, is a cutoff like any other.
    """
    own, box = landing.take(straddle.slab), owner[straddle.slab]
    if not len(box):
        return None
    radius, starts = slabs.score_radius[straddle.slab], run_starts(box)
    first = np.repeat(starts, np.diff(starts, append=len(box)))
    rate = own.slope[-2] / np.maximum(radius, 1e-300)
    sound = (np.abs(own.slope[-2]) > own.error.sum(axis=0) + np.abs(own.slope[-1])) & (rate * rate[first] > 0)
    sound = np.logical_and.reduceat(sound & (straddle.step == straddle.step[first]), starts)[
        np.searchsorted(starts, first)
    ]
    if not sound.any():
        return None
    own.error[-1] += np.abs(own.slope[-1])
    own.slope[-2:] = 0
    score = (straddle.step - own) * (1 / np.where(sound, rate, 1)) + slabs.score[straddle.slab]
    apart = np.abs(score.slope - score.slope[:, first]) + score.error
    apart[-1] += np.abs(score.center - score.center[first])
    cutoff = Form(np.zeros(count), *np.zeros((2, len(apart), count)))
    cutoff.center[box[starts]], cutoff.slope[:, box[starts]] = score.center[starts], score.slope[:, starts]
    cutoff.error[:, box[starts]] = np.maximum.reduceat(apart, starts, axis=1)

    chosen = straddle.slab[sound]
    part = Boxes._make(values[chosen] for values in slabs)
    # Labels are counted from below the step. Where quality rises with score, all but those below
    # the cutoff pass it.
    height, rises = straddle.height[sound], rate[sound] > 0
    jump = Form.constant(np.where(rises, -height, height), len(apart))
    fix = correction([jump], box[sound], part, columns, cutoff, np.array(cutoff.range))
    fix.center[0] += np.bincount(box[sound], part.mass * height * rises, count)
    spread = cutoff.spread + np.eye(len(apart))[:, -1:] * 1e-300
    fix.error[0] += fix.window_error[0] * spread / spread.sum(axis=0)
    return sound, fix
