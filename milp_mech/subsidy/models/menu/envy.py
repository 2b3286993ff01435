"""Which pairs of offers can stand together when stating one's group is voluntary."""

from collections.abc import Sequence

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, along
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.classification.scoring import envy_by_score, least_cost

# Squared costs bend between cutoffs, so they are also compared at this many even steps.
CURVED_STEPS = 512
# Envy below this share of the reward is left to the game to judge.
CLOSE = 1e-5


def unenvious(game: Game, own: Sequence[Offer], unstated: Sequence[Offer]) -> Flags:
    """Whether no agent of the group prefers the row's `unstated` offer to the column's `own` one."""
    scores = _critical_scores(game, Terms.of(game.instance, *own, *unstated))
    mine, theirs = (
        np.array([least_cost(game, Terms.of(game.instance, offer), scores) for offer in offers])
        for offers in (own, unstated)
    )
    envy = np.array([(mine - cost).max(axis=1, initial=0) for cost in theirs]) / game.market.reward
    for row, column in np.argwhere((envy > TIE / 10) & (envy < CLOSE)):
        exact = envy_by_score(game, own[column], unstated[row])[1]
        envy[row, column] = exact.max(initial=0) / game.market.reward
    return envy <= TIE


def _critical_scores(game: Game, terms: Terms) -> Floats:
    """The first and the last agent between each two neighbouring cutoffs of any offers."""
    distances = responses.cutoffs(game.market, terms, responses.ways(game.market, terms))
    steps = np.linspace(0, distances.max() * (1 + 10 * TIE), CURVED_STEPS if game.market.power == 2 else 2)
    cuts = np.unique(game.threshold - np.append(distances, steps))
    interval, pieces = game.group.population.within(cuts[:-1], cuts[1:])
    if not len(interval):
        return np.zeros(0)
    starts, (low, _, high) = np.flatnonzero(np.diff(interval, prepend=-1)), along(pieces.score)
    return np.unique([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)])
