"""Algorithms 1 and 2: the minimum effective discount, capped where one agent's subsidy stops paying."""

from typing import cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.heuristics.by_group import Verdict, propose, unadvised
from milp_mech.subsidy.heuristics.discounts import (
    Discount,
    cheapest_to_induce,
    effective_discounts,
    targets,
    threshold_of,
)


def algorithm_1(instance: SubsidyInstance) -> Proposal:
    """For any weights. It plans for the agent who reaches the threshold with the least quality."""
    return propose(instance, _algorithm_1, "Theorem 3.6", "it loses no money")


def algorithm_2(instance: SubsidyInstance) -> Proposal:
    """For weights in proportion to quality, where agents game."""
    return propose(instance, _algorithm_2, "Theorem 3.7", "it loses no money")


def _algorithm_1(instance: SubsidyInstance, group: Group) -> Verdict:
    market, curve, threshold = (
        Market.of(instance, group),
        cast(Curve, group.likelihood),
        threshold_of(instance),
    )
    options, least = effective_discounts(instance, group), _least_quality_at_threshold(instance)
    stake = instance.payoffs.true_positive - instance.payoffs.false_positive
    unaided = market.quality[market.cheapest] / market.score[market.cheapest]
    for option in options:
        rise = market.quality[option.action] / option.score
        if rise <= unaided:
            continue
        _, ends = _paying(option, least, rise - unaided, stake * float(curve(least)), -stake)
        farthest = float(ends.max(initial=0))
        if farthest > TIE * market.margin:
            far = min(farthest, market.margin)
            _, takers = group.population.within(
                np.array([threshold - far * (1 + TIE)]), np.array([threshold])
            )
            final = np.append(takers.quality + rise * (threshold - takers.score), least)
            unmet = _unmet(instance, group, least - (rise - unaided) * farthest, final.max())
            if final.min() < least - TIE * max(np.abs(final).max(), group.population.typical_quality):
                unmet = "some agents reach the threshold with negative attributes"
            return Verdict(option.for_band(0.0, far), unmet)
    return Verdict(Offer(), _unmet(instance, group, least, least))


def _least_quality_at_threshold(instance: SubsidyInstance) -> float:
    """min theta.x over x >= 0 with w.x = tau, from its dual: max m tau subject to m w <= theta."""
    weights, quality, threshold = instance.weights, instance.quality, threshold_of(instance)
    most = (quality[weights > 0] / weights[weights > 0]).min(initial=np.inf)
    least = (quality[weights < 0] / weights[weights < 0]).max(initial=-np.inf)
    best = threshold * (most if threshold > 0 else least) if threshold else 0.0
    if least - most > TIE * abs(most) or (quality[weights == 0] < 0).any() or not np.isfinite(best):
        raise NotApplicable("quality has no minimum over the non-negative attributes at the threshold.")
    return float(best)


def _algorithm_2(instance: SubsidyInstance, group: Group) -> Verdict:
    market, curve, pay = Market.of(instance, group), cast(Curve, group.likelihood), instance.payoffs
    targets(instance)
    rise = float(instance.quality @ instance.weights / (instance.weights @ instance.weights))
    miss = np.abs(rise * instance.weights - instance.quality).max()
    if rise <= 0 or miss > TIE * np.abs(instance.quality).max():
        raise NotApplicable("it needs weights in proportion to quality.")
    if market.improves[market.cheapest]:
        raise NotApplicable("the cheapest action already improves.")
    option, top = cheapest_to_induce(instance, group), rise * threshold_of(instance)
    stake, regret = pay.true_positive - pay.false_positive, pay.true_negative - pay.false_negative
    earned, break_even = stake * float(curve(top)), pay.true_negative - pay.false_positive
    # s_1 sets improving against gaming, and s_2 sets it against rejection.
    far = _farthest_agent(option, *_paying(option, top, rise, earned, -stake))
    if (stake + regret) * curve(top - rise * far) < break_even:
        far = _farthest_agent(option, *_paying(option, top, rise, earned - break_even, regret))
    offer = option.for_band(0.0, far) if far > TIE * market.margin else Offer()
    return Verdict(offer, _unmet(instance, group, top, top))


def _paying(option: Discount, top: float, fall: float, base: float, weight: float) -> tuple[Floats, Floats]:
    """The ranges of distance d on which base + weight * l(top - fall * d) covers the subsidy."""
    curve = cast(Curve, option.group.likelihood)
    knots = np.unique(np.maximum(np.append((top - curve.x) / fall, 0), 0))
    start, end = knots, np.append(knots[1:], np.inf)
    piece = curve.piece(top - fall * np.append((knots[:-1] + knots[1:]) / 2, 2 * knots[-1] + 1 / fall))
    height = base + weight * curve.on_piece(piece, top)
    slope = -weight * fall * curve.slopes[piece]
    with np.errstate(all="ignore"):
        if option.instance.cost_power == 1:
            slope -= option.price
            level = np.abs(slope) <= TIE * option.price
            root = np.where(level, np.where(height >= -TIE * abs(weight), np.inf, -np.inf), -height / slope)
            rising = (slope > 0) & ~level
            low, high = np.where(rising, root, 0), np.where(rising, np.inf, root)
        else:
            radical = np.sqrt(slope**2 + 4 * option.price * height)
            low, high = (slope - radical) / (2 * option.price), (slope + radical) / (2 * option.price)
    low, high = np.maximum(low, start), np.minimum(high, end)
    return low[low <= high], high[low <= high]


def _farthest_agent(option: Discount, near: Floats, far: Floats) -> float:
    """The greatest distance in these ranges at which there are agents, or 0."""
    threshold, population = threshold_of(option.instance), option.group.population
    hair = 1e-12 * max(abs(threshold), *map(abs, population.score_range))
    _, agents = population.within(threshold - far - hair, threshold - near + hair)
    return min(threshold - float(agents.score.min(initial=threshold)), float(far.max(initial=0)))


def _unmet(instance: SubsidyInstance, group: Group, bottom: float, top: float) -> str | None:
    """The first condition, of those that both theorems share, that fails."""
    pay, bottom = instance.payoffs, min(bottom, 0.0, group.population.quality_range[0])
    if pay.true_positive < pay.false_positive or pay.true_negative < pay.false_negative:
        return "a wrong decision pays more than a right one"
    if not _rises_convexly(cast(Curve, group.likelihood), bottom, top):
        return f"the likelihood is not convex and rising up to {top:.4g}"
    return unadvised(instance)


def _rises_convexly(curve: Curve, bottom: float, top: float) -> bool:
    inside = (curve.x > bottom) & (curve.x <= top)
    run = np.diff(np.r_[bottom, curve.x[inside], top])
    rise = np.diff(np.r_[curve(bottom), curve.y[inside], curve(top)])
    real = (run > TIE * (top - bottom)) | (np.abs(rise) > TIE)
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.append(0, rise[real] / run[real]) * (top - bottom)
        return bool((slopes[1:] >= slopes[:-1] * (1 - TIE) - TIE).all())
