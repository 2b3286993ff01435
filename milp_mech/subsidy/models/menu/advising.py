"""Recommendations for the menu: a ladder along the frontier between quality and subsidy."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification.advice import Adviser, Policy
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.scoring import play
from milp_mech.subsidy.models.menu.sampling import rates_for_reach


class Advice(NamedTuple):
    figures: Figures  # of the group, when it obeys
    bands: Callable[[], Sequence[Band]]  # written out only if the advice is chosen


def tied_offer(game: Game, deepest: Floats) -> Offer:
    """The minimum effective discount on every action that allows it, so that all mixes cost the same."""
    rates = rates_for_reach(game.market, game.market.margin)[:, 0]
    return Offer.from_rates(game.instance, np.where(rates <= deepest, rates, 0), 0, np.inf)


def as_given(game: Game, offer: Offer) -> Advice:
    return Advice(play(game, offer), partial(tuple, offer.recommendation or ()))  # type: ignore[arg-type]


def ladder(game: Game, offer: Offer, rungs: int) -> list[Advice]:
    """The best policies at several prices, and mixes of neighbours at even steps of the subsidy."""
    adviser = Adviser(game, offer, fineness=0.25)
    if not len(adviser.starts):
        return []
    policies = _frontier(adviser, rungs // 4)
    mixes: list[tuple[list[Policy], list[float]]] = [([policy], [1.0]) for policy in policies]
    steps = np.linspace(_point(policies[0])[0], _point(policies[-1])[0], rungs)
    for cheap, dear in pairwise(policies):
        low, high = _point(cheap)[0], _point(dear)[0]
        shares = (steps[(steps > low) & (steps < high)] - low) / (high - low)
        mixes += [([cheap, dear], [1 - share, share]) for share in shares.tolist()]
    return [
        Advice(
            game.figures_of(np.dot(shares, [policy.sums for policy in mixed])),
            partial(adviser.recommend, mixed, shares),
        )
        for mixed, shares in mixes
    ]


def _frontier(adviser: Adviser, most: int) -> list[Policy]:
    """From the least subsidy to the most quality. A new policy is the best at a chord's slope."""
    payoffs, reward = adviser.game.instance.payoffs, adviser.game.market.reward
    cheapest, best = adviser.best(TIE * reward, 1), adviser.best(1, 0)
    found = [cheapest, adviser.best(payoffs.true_positive - payoffs.false_positive, 1), best]
    chords = list(pairwise(found))
    while chords and len(found) < most:
        chords.sort(key=lambda ends: np.prod(_point(ends[1]) - _point(ends[0])))
        cheap, dear = chords.pop()
        subsidy, gain = _point(dear) - _point(cheap)
        if subsidy > TIE * reward and gain > TIE:
            found.append(between := adviser.best(subsidy, gain))
            if (_point(between) - _point(cheap)) @ [-gain, subsidy] > 1e-4 * subsidy * gain:
                chords += [(cheap, between), (between, dear)]
    distinct = {tuple(_point(policy)): policy for policy in found}
    return [distinct[point] for point in sorted(distinct)]


def _point(policy: Policy) -> Floats:
    sums = Sums(*policy.sums)
    return np.array([sums.subsidy, sums.quality_gain])
