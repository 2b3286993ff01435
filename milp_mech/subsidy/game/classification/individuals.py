"""The paper's game on rows or points: the response of each one, where `scoring` gives only their sums."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification import responses, scoring
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms, Way


class Purchases(NamedTuple):
    """What some agents buy, each with some chance."""

    agent: Indices
    chance: Floats
    units: Floats  # by action
    cost: Floats
    paid: Floats
    gain: Floats


def purchases(game: Game, offer: Offer, score: Floats, quality: Floats) -> Iterator[Purchases]:
    """Of agents with these scores and qualities. Advice is left out wherever it is not obeyed."""
    market, terms = game.market, Terms.of(game.instance, offer)
    rejected = np.flatnonzero(score < game.threshold - game.score_tie)
    score, quality = score[rejected], quality[rejected]
    distance, free = game.threshold - score, np.ones(len(score))

    def buying(way: Way, agent: Indices, chance: Floats, level: Floats) -> Purchases:
        first, extra = way.units(market, terms, distance[agent], level)
        units = np.zeros((len(market.cost), len(agent)))
        units[way.first] = first
        units[way.first if way.second is None else way.second] += extra
        response = way.respond(market, terms, distance[agent], level)
        return Purchases(rejected[agent], chance, np.maximum(units, 0), *response)

    bands = offer.recommendation
    if bands and isinstance(bands, Sequence) and game.instance.takes_advice:
        atoms = Population(np.c_[score, score], np.c_[quality, quality], free)
        number, member = scoring.band_members(atoms, bands)
        shares, most = np.array([band.share for band in bands]), scoring.least_cost(game, terms, score)
        for ways, told, aims in scoring.advice_by_kind(game, bands, number):
            for way in ways:
                agent, share = member[told], shares[number[told]]
                level = aims - (way.aim == "quality") * quality[agent]
                obeys = way.respond(market, terms, distance[agent], level).cost <= most[agent] * (1 + TIE)
                yield buying(way, agent[obeys], share[obeys], level[obeys])
                free = free - np.bincount(agent[obeys], share[obeys], len(free))
                told, aims = told[~obeys], aims[~obeys]
    ways = responses.ways(market, terms)
    choice = responses.most_improving(market, responses.respond_all(market, terms, distance, ways))
    for place, way in enumerate(ways):
        agent = np.flatnonzero((choice == place) & (free > TIE))
        yield buying(way, agent, free[agent], terms.cap if way.aim == "cap" else terms.floor)
