"""The paper's methods that serve the decision maker, and treat each group alone.

All offer the minimum effective discount. In classification (Algorithms 1 and 2) it is capped where one
agent's subsidy stops paying. In regression (Algorithm 3 and Theorem 4.4) the cap lets agents move a share
alpha of their budget to the discounted action.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.heuristics.discounts import Discount, cheapest_to_induce, effective_discounts, targets

_FINEST_STEP = 1e-5
LIMITED = "it assumes that actions have no limits"

# One group's offer, and a condition of the theorem that fails for it, if any does.
_Offered = tuple[Offer, str | None]


def algorithm_1(instance: SubsidyInstance) -> Proposal:
    """For any weights. It plans for the agent who reaches the threshold with the least quality."""
    return _propose(instance, _algorithm_1, "Theorem 3.6", "it loses no money")


def algorithm_2(instance: SubsidyInstance) -> Proposal:
    """For weights in proportion to quality, where agents game."""
    return _propose(instance, _algorithm_2, "Theorem 3.7", "it loses no money")


def algorithm_3(instance: SubsidyInstance, step: float = 0.01) -> Proposal:
    """The best action, and the best alpha in (0, 1] among the multiples of `step`."""
    if not _FINEST_STEP <= step <= 1:
        raise InputError(f"step: must be between 1e-5 and 1, not {step}")
    alphas = np.minimum(step * np.arange(1, np.ceil(1 / step) + 1), 1)
    return _propose(instance, partial(_algorithm_3, alphas=alphas), "Theorem 4.2", "any offer it makes gains")


def theorem_4_4(instance: SubsidyInstance) -> Proposal:
    """The closed form, for weights equal to quality where agents game."""
    return _propose(instance, _theorem_4_4, "Theorem 4.4", "no offer gains the decision maker more")


def _propose(
    instance: SubsidyInstance,
    method: Callable[[SubsidyInstance, Group], _Offered],
    theorem: str,
    promise: str,
) -> Proposal:
    """A group to which the method does not apply gets no offer. It must apply to some group."""
    if instance.has_limits and not instance.classifies:
        proposed = _propose(instance.averaged(), method, theorem, promise).solution
        kept = {g.name: obeyed(RegressionGame(instance, g), proposed[g.name]) for g in instance.groups}
        return Proposal(kept, False, f"{theorem} promises nothing: {LIMITED}.")
    instance = with_threshold(instance)
    offers, unmet, refusals = {}, {}, []
    for group in instance.groups:
        try:
            offers[group.name], unmet[group.name] = method(instance, group)
        except NotApplicable as refusal:
            refusals.append(refusal)
            offers[group.name] = Offer()
            unmet[group.name] = str(refusal).rstrip(".")
    if len(refusals) == len(offers):
        raise refusals[0]
    for name, condition in unmet.items():
        if condition:
            whose = f"for {name}, " if len(offers) > 1 else ""
            return Proposal(offers, False, f"{theorem} promises nothing: {whose}{condition}.")
    return Proposal(offers, True, f"{theorem}'s conditions hold, so {promise}.")


def _unadvised(instance: SubsidyInstance) -> str | None:
    return None if instance.takes_advice else "agents ignore its recommendation"


def _likelihood(group: Group) -> Curve:
    assert group.likelihood is not None, "only classification has one"
    return group.likelihood


def _algorithm_1(instance: SubsidyInstance, group: Group) -> _Offered:
    market, threshold = Market.of(instance, group), instance.fixed_threshold
    options = effective_discounts(instance, group)
    least = _least_quality_at_threshold(instance)
    stake = instance.payoffs.true_positive - instance.payoffs.false_positive
    unaided = market.quality[market.cheapest] / market.score[market.cheapest]
    for option in options:
        rise = market.quality[option.action] / option.score
        if rise <= unaided:
            continue
        _, ends = _paying(option, least, rise - unaided, stake * float(_likelihood(group)(least)), -stake)
        farthest = float(ends.max(initial=0))
        if farthest > TIE * market.margin:
            far = min(farthest, market.margin)
            lowest = threshold - far * (1 + TIE)
            _, takers = group.population.within(np.array([lowest]), np.array([threshold]))
            final = np.append(takers.quality + rise * (threshold - takers.score), least)
            unmet = _unmet(instance, group, least - (rise - unaided) * farthest, final.max())
            if final.min() < least - TIE * max(np.abs(final).max(), group.population.typical_quality):
                unmet = "some agents reach the threshold with negative attributes"
            return option.up_to(far), unmet
    return Offer(), _unmet(instance, group, least, least)


def _weighted_sum_needed(instance: SubsidyInstance) -> float:
    """The paper's tau, whose scores have no intercept."""
    return instance.fixed_threshold - instance.intercept


def _least_quality_at_threshold(instance: SubsidyInstance) -> float:
    """min theta.x over x >= 0 with w.x = tau, from its dual: max m tau subject to m w <= theta."""
    weights, quality, threshold = instance.weights, instance.quality, _weighted_sum_needed(instance)
    most = (quality[weights > 0] / weights[weights > 0]).min(initial=np.inf)
    least = (quality[weights < 0] / weights[weights < 0]).max(initial=-np.inf)
    slope = most if threshold > 0 else least
    best = threshold * slope if threshold else 0.0
    if least - most > TIE * abs(most) or (quality[weights == 0] < 0).any() or not np.isfinite(best):
        raise NotApplicable("quality has no minimum over the non-negative attributes at the threshold.")
    return float(best)


def _algorithm_2(instance: SubsidyInstance, group: Group) -> _Offered:
    market, curve, pay = Market.of(instance, group), _likelihood(group), instance.payoffs
    targets(instance)
    rise = float(instance.quality @ instance.weights / (instance.weights @ instance.weights))
    miss = np.abs(rise * instance.weights - instance.quality).max()
    if rise <= 0 or miss > TIE * np.abs(instance.quality).max():
        raise NotApplicable("it needs weights in proportion to quality.")
    if market.improves[market.cheapest]:
        raise NotApplicable("the cheapest action already improves.")
    option = cheapest_to_induce(instance, group)
    top = rise * _weighted_sum_needed(instance)
    stake = pay.true_positive - pay.false_positive
    regret = pay.true_negative - pay.false_negative
    break_even = pay.true_negative - pay.false_positive
    earned = stake * float(curve(top))
    # s_1 sets improving against gaming, and s_2 sets it against rejection.
    far = _farthest_agent(option, *_paying(option, top, rise, earned, -stake))
    if (stake + regret) * curve(top - rise * far) < break_even:
        far = _farthest_agent(option, *_paying(option, top, rise, earned - break_even, regret))
    offer = option.up_to(far) if far > TIE * market.margin else Offer()
    return offer, _unmet(instance, group, top, top)


def _paying(option: Discount, top: float, fall: float, base: float, weight: float) -> tuple[Floats, Floats]:
    """The ranges of distance d on which base + weight * l(top - fall * d) covers the subsidy."""
    curve = _likelihood(option.group)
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
    threshold, population = option.instance.fixed_threshold, option.group.population
    slack = ROUNDING * max(abs(threshold), *map(abs, population.score_range))
    _, agents = population.within(threshold - far - slack, threshold - near + slack)
    return min(threshold - float(agents.score.min(initial=threshold)), float(far.max(initial=0)))


def _unmet(instance: SubsidyInstance, group: Group, bottom: float, top: float) -> str | None:
    """The first condition, of those that both theorems share, that fails."""
    pay, bottom = instance.payoffs, min(bottom, 0.0, group.population.quality_range[0])
    if pay.true_positive < pay.false_positive or pay.true_negative < pay.false_negative:
        return "a wrong decision pays more than a right one"
    if not _rises_convexly(_likelihood(group), bottom, top):
        return f"the likelihood is not convex and rising up to {top:.4g}"
    return _unadvised(instance)


def _rises_convexly(curve: Curve, bottom: float, top: float) -> bool:
    inside = (curve.x > bottom) & (curve.x <= top)
    run = np.diff(np.r_[bottom, curve.x[inside], top])
    rise = np.diff(np.r_[curve(bottom), curve.y[inside], curve(top)])
    real = (run > TIE * (top - bottom)) | (np.abs(rise) > TIE)
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.append(0, rise[real] / run[real]) * (top - bottom)
        return bool((slopes[1:] >= slopes[:-1] * (1 - TIE) - TIE).all())


def moving(game: RegressionGame, option: Discount, alpha: float) -> tuple[Offer, Floats]:
    """The offer that moves a share `alpha` of the budget, and the units of each action that it recommends."""
    bought = alpha * game.budget / option.net
    units = (1 - alpha) * game.unaided.units
    units[option.action] += bought
    advice = {game.instance.action_names[j]: float(units[j]) for j in np.flatnonzero(units)}
    return Offer({option.name: option.rate}, 0.0, float(option.rate * bought), advice), units


def obeyed(game: RegressionGame, offer: Offer) -> Offer:
    """The offer, without its advice if limits keep that from being a best response."""
    advised = game.advised(offer) if game.instance.has_limits else None
    return offer if advised is None or game.obeys(offer, advised) else replace(offer, recommendation=None)


def _linear_game(instance: SubsidyInstance, group: Group) -> RegressionGame:
    targets(instance)
    if instance.cost_power != 1:
        raise NotApplicable("it needs linear costs.")
    return RegressionGame(instance, group)


def _algorithm_3(instance: SubsidyInstance, group: Group, alphas: Floats) -> _Offered:
    game = _linear_game(instance, group)
    baseline = game.figures(game.unaided).payoff
    best, utility = Offer(), baseline + TIE * abs(baseline)
    for option in effective_discounts(instance, group):
        for alpha in alphas:
            offer, units = moving(game, option, alpha)
            figures = game.figures(game.buy(offer, units))
            if figures.payoff - figures.subsidy > utility:
                best, utility = offer, figures.payoff - figures.subsidy
    return best, _unadvised(instance)


def _theorem_4_4(instance: SubsidyInstance, group: Group) -> _Offered:
    game = _linear_game(instance, group)
    if np.abs(instance.weights - instance.quality).max() > TIE * np.abs(instance.quality).max():
        raise NotApplicable("it needs weights equal to quality.")
    gamed = float(instance.score_effects @ (game.unaided.units * ~instance.improves))
    if gamed == 0:
        raise NotApplicable("agents do not game, so no subsidy lowers the error (Lemma 4.3).")
    option = cheapest_to_induce(instance, group)
    alpha = 1 - game.budget * option.rate / option.net / (2 * instance.error_cost * gamed**2)
    offer = moving(game, option, alpha)[0] if alpha > 0 else Offer()
    return offer, "agents gain nothing by gaming" if gamed <= game.budget * (1 + TIE) else None
