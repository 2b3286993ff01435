"""A good mechanism for some scenarios, from the game alone. The bilinear search drops little without one.

Each offer in turn is replaced by the best on a ladder, and then moved by a compass search.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import deepest_discounts, limits, takers
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.models.regression.menu import least_effective
from milp_mech.subsidy.proof.goal import Goal

# The net costs on the ladder, as shares of one that just works. The first is clear of the tie.
_NET_COSTS = (0.9999, 0.7, 0.4, 0.15, 0.0)
# Its floors and caps, as shares of the most that a discount would pay without them, or of the money at stake.
_LEVELS = (0.02, 0.06, 0.15, 0.4, 0.8)
# The shares by which the compass search moves the terms, in turn, and how often at most by each.
_STRIDES, _SWEEPS = (0.3, 0.1, 0.03, 0.01, 0.003), 3


def good_start(goal: Goal, known: Iterable[Mechanism], clock: Clock) -> Play:
    """No offer, if nothing that was tried keeps the limits."""
    instance, deepest = goal.instance, deepest_discounts(goal.instance)
    best = max([goal.unaided, *map(goal.unaided.under, known)], key=lambda play: _merit(goal, play))
    merit, audiences = _merit(goal, best), takers(instance)
    if instance.design.offers == "voluntary" and len(audiences) > 1:
        audiences.insert(0, [g for (g,) in audiences])  # one offer for all tempts nobody

    def improves(groups: Sequence[int], offers: Iterable[Offer]) -> bool:
        nonlocal best, merit
        before = merit
        for offer in () if clock.expired else offers:
            play = best.with_offers(dict.fromkeys(groups, offer))
            if (new := _merit(goal, play, merit)) > merit:
                best, merit = play, new
        return merit > before

    for groups in audiences:
        improves(groups, _ladder(goal, groups, deepest[groups[0]]))
    for stride in _STRIDES:
        for _ in range(_SWEEPS):
            moved = [
                improves(groups, _around(instance, best.mechanism[groups[0]], stride, deepest[groups[0]]))
                for groups in audiences
            ]
            if not any(moved):
                break
    return max(goal.unaided, best, key=goal.value)


def _merit(goal: Goal, play: Play, rival: tuple[float, float] = (-math.inf, 0.0)) -> tuple[float, float]:
    """First come the limits, less their reserve, and then the objective. Only a winner is checked in full."""
    design, overrun = goal.instance.design, 0.0
    for accounts in (each.accounts for each in play.scenarios):
        overrun += max(goal.reserve * accounts.total["subsidy"] - accounts.surplus - design.funds, 0)
        overrun += sum(max(x.used - x.most * (1 - goal.reserve), 0) for x in limits(design, accounts))
    merit = -overrun, play.value
    return merit if overrun or merit <= rival or goal.allows(play) else (-math.inf, 0.0)


def _ladder(goal: Goal, groups: Sequence[int], deepest: Floats) -> Iterator[Offer]:
    """Discounts on one action, from one that just moves a group in every scenario, with floors and caps."""
    instance = goal.instance
    money = min(goal.scales.money + instance.design.funds, instance.design.max_subsidy or math.inf)
    games = [[RegressionGame(game, game.groups[g]) for game in instance.in_scenarios] for g in groups]
    for seats, j in ((seats, j) for seats in games for j in np.flatnonzero(deepest).tolist()):
        least, cost = max(least_effective(game, j) for game in seats), min(g.group.costs[j] for g in seats)
        for rate in sorted({min(cost - (cost - least) * share, deepest[j]) for share in _NET_COSTS}):
            plain = Offer.from_rates(instance, rate * np.eye(len(deepest))[j], 0, math.inf)
            yield plain
            most = min(max(game.respond(plain).paid for game in seats), money / seats[0].group.share)
            for level in (most * share for share in _LEVELS if most):
                yield from (replace(plain, cap=level), replace(plain, floor=level, cap=level))


def _around(instance: SubsidyInstance, offer: Offer, stride: float, deepest: Floats) -> Iterator[Offer]:
    """With one term moved, or the floor and the cap, or all."""
    terms = np.r_[offer.rates(instance), offer.floor, offer.ceiling]
    each, is_used = np.eye(len(terms)), (terms > 0) & (terms < math.inf)
    moves = np.unique(np.vstack([each, each[-2] + each[-1], each.sum(axis=0)]) * is_used, axis=0)
    for move in moves[moves.any(axis=1)]:
        for *rates, floor, cap in (terms * (1 + sign * stride * move) for sign in (1, -1)):
            yield Offer.from_rates(instance, np.minimum(rates, deepest), min(floor, cap), cap)
