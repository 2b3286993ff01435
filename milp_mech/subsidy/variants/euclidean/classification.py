"""Solving and scoring classification under Euclidean costs, with a bound on the surplus of any advice.

Take the agents of a short range of scores, all buying one mix. Their value is linear along the range, but for
the bends of the worth and of a squared cost. So it lies under its chord plus a small amount, the *bulge*, and
the chord lies under that of the best values at the two ends. A step has no small bulge, so there a
better-placed agent is used.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock, Settings
from milp_mech.core.tolerances import INDISTINCT, TINY
from milp_mech.core.types import Floats
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.variants.base import offers_in
from milp_mech.subsidy.variants.euclidean.design import AdviceDesigner, pairs
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier
from milp_mech.subsidy.variants.euclidean.game import EuclideanGame, GroupAdvice, read_advice
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, EuclideanResult, result_of

# A rough pass, to this share of the stakes, tells how much is to be gained and so how fine advice must be.
_ROUGH = 1e-4
# The bound's work grows in step with its accuracy, so even one group stops at this share of the gain.
_OF_GAIN = 1e-4
_MOST_CUTS = 2_000_000  # between ranges of scores


def solve(instance: EuclideanInstance, settings: Settings) -> EuclideanResult:
    games, clock = EuclideanGame.all_of(instance), settings.clock
    tolerance = Tolerance.of(instance.unaided, settings)
    tolerance = replace(tolerance, of_gain=tolerance.of_gain and _OF_GAIN)
    rough = [AdviceDesigner(game, game.frontier, _ROUGH * tolerance.size, clock).advice() for game in games]
    gap = min(tolerance.sought(_play(games, rough).objective), tolerance.of_parts)
    designers = [AdviceDesigner(game, game.frontier, gap, clock) for game in games]
    advice = [designer.advice() for designer in designers]
    play = _play(games, advice)
    bounds = [
        surplus_bound(designer, after.payoff - after.subsidy - before.payoff)
        for designer, after, before in zip(designers, play.groups, play.baseline, strict=True)
    ]
    bound = tolerance.reference + float(instance.base.shares @ bounds) if max(bounds) < math.inf else None
    result = result_of(instance, play, _offers(instance, advice))
    return result.certified(bound, tolerance.claimed(result.objective), clock)


def best_along(instance: EuclideanInstance, frontiers: Sequence[CostFrontier]) -> list[dict[str, object]]:
    """Each group's best offer, if it may only be advised to buy from its one of `frontiers`."""
    pairs = zip(EuclideanGame.all_of(instance), frontiers, strict=True)
    gap = Tolerance.of(instance.unaided, Settings()).of_parts
    return _offers(instance, [AdviceDesigner(*pair, gap, Clock()).advice() for pair in pairs])


def evaluate(instance: EuclideanInstance, solution: object) -> EuclideanResult:
    actions = instance.base.action_names
    advice = [read_advice(offer, actions, key) for key, offer in offers_in(instance, solution)]
    play = _play(EuclideanGame.all_of(instance), advice, forgive=bool(instance.source.overridden))
    return result_of(instance, play, _offers(instance, advice))


def _play(games: Sequence[EuclideanGame], advice: Sequence[GroupAdvice], *, forgive: bool = False) -> Play:
    after = [game.play(told, forgive=forgive) for game, told in zip(games, advice, strict=True)]
    return Play(games[0].base, after, [game.linear.baseline for game in games])


def _offers(instance: EuclideanInstance, advice: Sequence[GroupAdvice]) -> list[dict[str, object]]:
    return [told.to_dict(instance.base.action_names) for told in advice]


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
