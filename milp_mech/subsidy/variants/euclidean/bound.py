"""A bound on the surplus of any advice to a group.

Take the agents of a short range of scores, all buying one mix. Their value is linear along the range, but for
the bends of the worth and of a squared cost. So it lies under its chord plus a small amount, the *bulge*, and
the chord lies under that of the best values at the two ends. A step has no small bulge, so there a
better-placed agent is used.
"""

import math
from collections.abc import Iterator

import numpy as np

from milp_mech.core.tolerances import INDISTINCT, TINY
from milp_mech.core.types import Floats
from milp_mech.subsidy.variants.euclidean.design import AdviceDesigner, pairs

_MOST_CUTS = 2_000_000


def surplus_bound(designer: AdviceDesigner, reached: float) -> float:
    """Refined until it is near the surplus `reached`. Inf if the population is inexact, or time ran out."""
    game, gains = designer.game, designer.atoms[0]
    if game.population.error is None or np.isnan(gains).any():
        return math.inf
    atoms = float(game.atoms.mass @ np.maximum(gains, 0)) + INDISTINCT * designer.stakes
    best = math.inf
    for bound in _density_bounds(designer):
        best = float(np.fmin(best, atoms + bound))
        if best <= reached + 0.9 * designer.tolerance or designer.clock.expired:
            break
    return best


def _density_bounds(designer: AdviceDesigner) -> Iterator[float]:
    """Ever tighter, each from several times as many ranges as the last; NaN if there was no time for one."""
    cuts, tried = designer.cuts(256), 0
    if len(cuts) < 2:
        yield 0.0
        return
    curve = designer.game.linear.likelihood
    steps = (np.diff(curve.x) == 0).any() and (np.diff([designer.accepted, curve.y]) >= 0).all()
    unaided = _unaided(designer)
    while tried <= _MOST_CUTS and not designer.clock.expired:
        score = pairs(cuts)
        mass, moment = designer.moments(score)
        slack = mass * (np.diff(cuts) if steps else _bulge(designer, score))
        finer = np.union1d(cuts, score[slack >= slack.mean() / 2].mean(axis=1))
        if len(cuts) > min(4 * tried, _MOST_CUTS) or len(finer) == len(cuts):
            tried = len(cuts) if len(finer) > len(cuts) else _MOST_CUTS + 1
            if steps:
                yield float(mass @ _better_placed(designer, score)) - unaided
            else:
                chords = _ends(designer, cuts) * np.column_stack([mass - moment, moment])
                yield float(chords.sum() + slack.sum()) - unaided
        cuts = finer


def _ends(designer: AdviceDesigner, cuts: Floats) -> Floats:
    """The best value at both ends of each range. Beyond the margin, agents may also be left rejected."""
    distance, quality = designer.game.distance(cuts), designer.on_line(cuts)
    best = pairs(designer.best_in_time(distance, quality)[0])
    inside = designer.game.acts_unaided(pairs(distance).mean(axis=1))
    return np.where(inside[:, None], best, np.maximum(best, pairs(designer.if_rejected(quality))))


def _better_placed(designer: AdviceDesigner, score: Floats) -> Floats:
    """Where worth never falls, no agent of a range beats one as near as any, and with more quality."""
    game, quality = designer.game, designer.on_line(score)
    far, near = game.distance(score).T
    better = quality.max(axis=1) + np.minimum(_shift(designer, score), designer.most_gain)
    best = designer.best_in_time(near, better)[0] + game.given_up(far) - game.given_up(near)
    rejected = designer.if_rejected(quality).max(axis=1)
    return np.where(game.acts_unaided((far + near) / 2), best, np.maximum(best, rejected))


def _relative_width(designer: AdviceDesigner, score: Floats) -> Floats:
    nearest = np.maximum(designer.game.distance(score[:, 1]), designer.game.linear.score_tie)
    return np.diff(score)[:, 0] / nearest


def _shift(designer: AdviceDesigner, score: Floats) -> Floats:
    """The most that the gain in quality changes along each range, under any mix worth its cost."""
    by_mix = np.abs(designer.frontier.rises).max() * np.diff(score)[:, 0]
    return np.minimum(by_mix, designer.most_gain * _relative_width(designer, score))


def _bulge(designer: AdviceDesigner, score: Floats) -> Floats:
    rise = np.diff(designer.on_line(score))
    before = np.abs(rise[:, 0])  # the spread of qualities along each range
    # Nearer agents start with more quality and gain less, so the two changes partly cancel.
    after = np.abs(rise - np.diff(score) * designer.frontier.rises).max(axis=1)
    after = np.minimum(after, before + _shift(designer, score))
    bulge = _above_chord(designer.knots, designer.accepted, after)
    if designer.frontier.power == 2:
        by_mix = designer.frontier.dearest * np.diff(score)[:, 0] ** 2
        bulge += np.minimum(by_mix, (designer.most_norm * _relative_width(designer, score)) ** 2) / 8
    return np.maximum(bulge, _above_chord(designer.knots, designer.rejected, before))


def _above_chord(x: Floats, y: Floats, lengths: Floats) -> Floats:
    """The most that the curve exceeds a chord this long: a quarter of it times the slope lost along it."""
    slopes = np.r_[0, np.diff(y) / np.maximum(np.diff(x), TINY), 0]
    lost = np.r_[0, np.cumsum(np.maximum(-np.diff(slopes), 0))]
    classes, position = np.unique(np.ceil(4 * np.log2(np.maximum(lengths, TINY))), return_inverse=True)
    most = [(lost[np.searchsorted(x, x + 2 ** (size / 4), "right")] - lost[:-1]).max() for size in classes]
    return np.minimum(lengths * np.array(most)[position] / 4, np.ptp(y))


def _unaided(designer: AdviceDesigner) -> float:
    """The exact payoff from the density within reach, with no advice."""
    pay, edges = designer.game.base.payoffs, designer.cuts(1)
    pieces = designer.game.density.within(edges[:-1], edges[1:])[1]
    acts, label = designer.game.unaided(pieces)
    positive = np.where(acts, pay.true_positive, pay.false_negative)
    negative = np.where(acts, pay.false_positive, pay.true_negative)
    return float(pieces.mass @ (label * positive + (1 - label) * negative))
