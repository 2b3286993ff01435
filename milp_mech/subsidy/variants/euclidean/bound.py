"""A bound on the surplus of any advice to a group.

Take the agents of a short range of scores, all buying one mix. Their value is linear along the range, but for
the bends of the worth and of a squared cost. So it lies under its chord plus a `bulge`, and the chord lies
under that of the best values at the two ends. A step has no small bulge, so there a better-placed agent is
used.
"""

import math
from collections.abc import Iterator

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.variants.euclidean.agent import PRECISION
from milp_mech.subsidy.variants.euclidean.design import CHUNK, Designer, pairs

_MOST_CUTS = 2_000_000


def surplus_bound(designer: Designer, reached: float) -> float | None:
    """Refined until it is near the surplus `reached`. None if the population is inexact, or time ran out."""
    game, gains = designer.adviser.game, designer.atoms[0]
    if game.population.error is None or np.isnan(gains).any():
        return None
    atoms, best = (
        float(game.atoms.mass @ np.maximum(gains, 0)) + PRECISION * designer.adviser.stakes,
        math.inf,
    )
    for bound in _density_bounds(designer):
        best = float(np.fmin(best, atoms + bound))
        if best <= reached + 0.9 * designer.tolerance or designer.clock.expired:
            break
    return best if best < math.inf else None


def _density_bounds(designer: Designer) -> Iterator[float]:
    """Ever tighter, each from several times as many ranges as the last; NaN if there was no time for one."""
    cuts, tried = designer.cuts(256), 0
    if len(cuts) < 2:
        yield 0.0
        return
    steps = (np.diff(designer.adviser.game.linear.likelihood.x) == 0).any() and _rises(designer)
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


def _rises(designer: Designer) -> bool:
    adviser = designer.adviser
    return bool((np.diff([adviser.accepted, adviser.game.linear.likelihood.y]) >= 0).all())


def _best(designer: Designer, distance: Floats, quality: Floats) -> Floats:
    values = np.full(len(distance), np.nan)
    for start in range(0, len(values), CHUNK):
        if not designer.clock.expired:
            part = slice(start, start + CHUNK)
            values[part] = designer.adviser.best(distance[part], quality[part])[0]
    return values


def _ends(designer: Designer, cuts: Floats) -> Floats:
    """The best value at both ends of each range. Beyond the margin, agents may also be left rejected."""
    adviser, distance, quality = designer.adviser, designer.distance(cuts), designer.on_line(cuts)
    best, rejected = (
        pairs(_best(designer, distance, quality)),
        pairs(np.interp(quality, adviser.knots, adviser.rejected)),
    )
    inside = adviser.game.acts_unaided(pairs(distance).mean(axis=1))
    return np.where(inside[:, None], best, np.maximum(best, rejected))


def _better_placed(designer: Designer, score: Floats) -> Floats:
    """Where worth never falls, no agent of a range beats one as near as any, and with more quality."""
    adviser, game = designer.adviser, designer.adviser.game
    far, near = designer.distance(score).T
    quality = designer.on_line(score)
    lead = np.minimum(_shift(designer, score), adviser.most_gain)
    best = _best(designer, near, quality.max(axis=1) + lead) + game.given_up(far) - game.given_up(near)
    rejected = np.interp(quality, adviser.knots, adviser.rejected).max(axis=1)
    return np.where(game.acts_unaided((far + near) / 2), best, np.maximum(best, rejected))


def _relative_width(designer: Designer, score: Floats) -> Floats:
    return np.diff(score)[:, 0] / np.maximum(
        designer.distance(score[:, 1]), designer.adviser.game.linear.score_tie
    )


def _shift(designer: Designer, score: Floats) -> Floats:
    """The most that the gain in quality changes along each range, under any mix worth its cost."""
    adviser = designer.adviser
    by_mix = np.abs(adviser.frontier.rises).max() * np.diff(score)[:, 0]
    return np.minimum(by_mix, adviser.most_gain * _relative_width(designer, score))


def _bulge(designer: Designer, score: Floats) -> Floats:
    adviser, own = designer.adviser, np.diff(designer.on_line(score))
    # Nearer agents start with more quality and gain less, so the two changes partly cancel.
    moved = np.abs(own - np.diff(score) * adviser.frontier.rises).max(axis=1)
    own = np.abs(own[:, 0])
    bulge = _above_chord(adviser.knots, adviser.accepted, np.minimum(moved, own + _shift(designer, score)))
    if adviser.frontier.power == 2:
        by_mix = adviser.frontier.dearest * np.diff(score)[:, 0] ** 2
        bulge += np.minimum(by_mix, (adviser.most_norm * _relative_width(designer, score)) ** 2) / 8
    return np.maximum(bulge, _above_chord(adviser.knots, adviser.rejected, own))


def _above_chord(x: Floats, y: Floats, lengths: Floats) -> Floats:
    """The most that the curve exceeds a chord this long: a quarter of it times the slope lost along it."""
    slopes = np.r_[0, np.diff(y) / np.maximum(np.diff(x), 1e-300), 0]
    lost = np.r_[0, np.cumsum(np.maximum(-np.diff(slopes), 0))]
    classes, position = np.unique(np.ceil(4 * np.log2(np.maximum(lengths, 1e-300))), return_inverse=True)
    most = np.array(
        [(lost[np.searchsorted(x, x + 2 ** (size / 4), "right")] - lost[:-1]).max() for size in classes]
    )
    return np.minimum(lengths * most[position] / 4, np.ptp(y))


def _unaided(designer: Designer) -> float:
    """The exact payoff from the density within reach, with no advice."""
    game, pay = designer.adviser.game, designer.adviser.game.base.payoffs
    edges = designer.cuts(1)
    pieces = designer.density.within(edges[:-1], edges[1:])[1]
    distance = designer.distance(pieces.score)
    acts = game.acts_unaided(distance.mean(axis=1))
    label = game.linear.labels(pieces.quality + acts[:, None] * game.frontier.unaided.rise * distance)
    positive = np.where(acts, pay.true_positive, pay.false_negative)
    return float(
        pieces.mass @ (label * positive + (1 - label) * np.where(acts, pay.false_positive, pay.true_negative))
    )
