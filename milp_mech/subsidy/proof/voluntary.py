"""Voluntary offers: no agent may gain by not stating its group.

That is one condition for every score. The search imposes it at a few probes, which relaxes it and so keeps
the bound valid, and is run again with a new probe wherever its optimum still tempts someone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import envy_by_score
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Probe

# Scores whose envy is within this share of the most are equally tempted.
_AS_TEMPTED = 1e-6
# The shares by which an offer's terms are raised in turn.
_SWEETENINGS = np.geomspace(1e-7, 1, 15)


def temptations(play: Play) -> list[Probe]:
    """For each group that would rather take the first offer, the score at which it gains most."""
    found = []
    for g, offer in list(enumerate(play.mechanism))[1:]:
        scores, envy = envy_by_score(_game(play, g), offer, play.mechanism[0])
        if envy.max(initial=0) > TIE * play.instance.reward / 2:
            worst = np.flatnonzero(envy >= envy.max() * (1 - _AS_TEMPTED))
            found.append(Probe(g, float(scores[worst[len(worst) // 2]])))
    return found


def repairs(play: Play) -> Iterator[Play]:
    """Nearby plays that tempt nobody: the tempted get the first offer, or a sweeter one of their own."""
    if tempted := [probe.group for probe in temptations(play)]:
        first = replace(play.mechanism[0], recommendation=None)
        yield play.with_offers(dict.fromkeys(tempted, first))
        yield play.with_offers({g: _sweetened(_game(play, g), play.mechanism[g], first) for g in tempted})


def _game(play: Play, g: int) -> Game:
    return Game(play.instance, play.instance.groups[g], play.instance.fixed_threshold)


def _sweetened(game: Game, offer: Offer, rival: Offer) -> Offer:
    """About the least scaling of an offer's discounts, floor and cap at which it is as good as its rival."""
    rates = offer.rates(game.instance)
    with np.errstate(divide="ignore"):
        most = (game.instance.design.max_discount * game.market.cost / rates).min()
    for scale in 1 + _SWEETENINGS:
        sweeter = Offer.from_rates(game.instance, rates * scale, offer.floor * scale, offer.ceiling * scale)
        if scale <= most and envy_by_score(game, sweeter, rival)[1].max(initial=0) <= 0:
            return sweeter
    return rival
