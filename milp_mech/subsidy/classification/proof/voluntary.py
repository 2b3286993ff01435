"""Voluntary offers: no agent may gain by not stating its group.

That is one condition for every score. The search imposes it at a few probes, which relaxes it and so keeps
the bound valid, and is run again with a new probe wherever its optimum still tempts someone.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.scoring import envy_by_score, play
from milp_mech.subsidy.offers import Offer
from milp_mech.subsidy.piecewise import TIE

Probe = tuple[int, float]


def games_of(goal: Goal, candidate: Candidate) -> list[Game]:
    return [Game(goal.instance, group, candidate.threshold) for group in goal.instance.groups]


def temptations(goal: Goal, candidate: Candidate) -> list[Probe]:
    """For each group that would rather take the first offer, the score at which it gains most."""
    found = []
    if goal.instance.design.offers == "voluntary":
        for g, (game, offer) in list(
            enumerate(zip(games_of(goal, candidate), candidate.mechanism, strict=True))
        )[1:]:
            scores, envy = envy_by_score(game, offer, candidate.mechanism[0])
            if envy.max(initial=0) > TIE * game.market.reward / 2:
                worst = np.flatnonzero(envy >= envy.max() * (1 - 1e-6))
                found.append((g, float(scores[worst[len(worst) // 2]])))
    return found


def repairs(goal: Goal, candidate: Candidate) -> Iterator[Candidate]:
    """Nearby mechanisms that tempt nobody.

    The tempted groups get the first offer, or a sweeter one of their own.
    """
    tempted, games = [g for g, _ in temptations(goal, candidate)], games_of(goal, candidate)
    first = replace(candidate.mechanism[0], recommendation=None)
    changes: list[Callable[[Game, Offer], Offer]] = [
        lambda game, offer: first,
        lambda game, offer: _sweetened(game, offer, first),
    ]
    for change in changes if tempted else ():
        mechanism, groups = list(candidate.mechanism), list(candidate.groups)
        for g in tempted:
            mechanism[g] = change(games[g], mechanism[g])
            groups[g] = play(games[g], mechanism[g])
        yield candidate._replace(mechanism=tuple(mechanism), groups=groups)


def _sweetened(game: Game, offer: Offer, rival: Offer) -> Offer:
    """About the least scaling of an offer's discounts, floor and cap at which it is as good as its rival."""
    rates = offer.rates(game.instance)
    with np.errstate(divide="ignore"):
        most = (game.instance.design.max_discount * game.market.cost / rates).min()
    for scale in 1 + np.geomspace(1e-7, 1, 15):
        sweeter = Offer.from_rates(game.instance, rates * scale, offer.floor * scale, offer.ceiling * scale)
        if scale <= most and envy_by_score(game, sweeter, rival)[1].max(initial=0) <= 0:
            return sweeter
    return rival
