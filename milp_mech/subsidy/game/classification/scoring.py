"""Scoring whole offers: recommendations are followed only where they are best responses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.data.piecewise import Population, rounding, spans
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import SAMPLES, Game, Stretches, along
from milp_mech.subsidy.game.classification.responses import Terms, Way


def score_group(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Figures:
    return play(Game(instance, group, instance.fixed_threshold), offer, forgive=forgive)


def play(game: Game, offer: Offer, *, forgive: bool = False) -> Figures:
    """Advice that an agent would not obey is an InputError or, with `forgive`, is ignored by that agent."""
    bands = offer.recommendation if game.instance.takes_advice and offer.recommendation else ()
    assert not isinstance(bands, Mapping), "that is advice for a regression"
    stretches = game.stretches(Terms.of(game.instance, offer), band_edges(game, bands) if bands else None)
    sums = game.unadvised(stretches)
    change = _advised_change(game, stretches, sums, bands, forgive) if bands else 0
    return game.figures_of(sums.sum(axis=1) + change)


def obeyed(game: Game, offer: Offer) -> tuple[Offer, Figures]:
    """For offers that a search made up: advice that `play` would refuse is withdrawn."""
    try:
        return offer, play(game, offer)
    except InputError:
        plain = replace(offer, recommendation=None)
        return plain, play(game, plain)


def envy(instance: SubsidyInstance, group: Group, offer: Offer, other: Offer) -> float:
    """The most that an agent of the group would gain by taking the other offer instead of its own."""
    _, gains = envy_by_score(Game(instance, group, instance.fixed_threshold), offer, other)
    return float(gains.max(initial=0))


def envy_by_score(game: Game, offer: Offer, other: Offer) -> tuple[Floats, Floats]:
    """The scores at which envy can peak, and the envy at each."""
    mine, theirs = Terms.of(game.instance, offer), Terms.of(game.instance, other)
    edges = game.threshold - responses.cutoffs(game.market, mine, responses.ways(game.market, mine))[0]
    scores = np.unique(along(game.stretches(theirs, edges).pieces.score))
    return scores, least_cost(game, mine, scores) - least_cost(game, theirs, scores)


def least_preference(instance: SubsidyInstance, group: Group, offer: Offer) -> float:
    """By how much, at least, the agents prefer taking the offer or declining it, whichever they do.

    Among finitely many agents that covers every one. A density always has someone indifferent at a cutoff, so
    there it covers those whom the offer takes exactly to the threshold. A recommendation needs indifference,
    and gives 0.
    """
    game, terms = Game(instance, group, instance.fixed_threshold), Terms.of(instance, offer)
    market, ways = game.market, responses.ways(game.market, terms)
    if offer.recommendation and instance.takes_advice:
        return 0.0
    if not offer.discount or not ways:
        return np.inf

    def gains(distance: Floats) -> Floats:
        cost, paid, _ = responses.respond_all(market, terms, distance, ways)
        unaided = np.minimum(distance / market.margin, 1) ** market.power * market.reward
        return unaided - np.where(paid > 0, cost, np.inf).min(axis=0)

    if group.population.is_finite:
        distance = game.threshold - group.population.score[:, 0]
        return float(np.abs(gains(distance[distance > game.score_tie])).min(initial=np.inf))
    cutoffs = responses.cutoffs(market, terms, ways)[0]
    if gains(np.append(cutoffs, (cutoffs[1:] + cutoffs[:-1]) / 2)).max() < -TIE * market.reward:
        return np.inf
    discount = terms.discount[:, 0]
    best = int(np.argmax(market.score / (market.cost - discount) * (1 + TIE * (discount > 0))))
    if not discount[best] or offer.cap is None or not offer.floor:
        return 0.0
    units = responses.units_for(market, terms, best, np.array([offer.floor, offer.cap]))
    return float(gains(market.score[best] * units).min())


def least_cost(game: Game, terms: Terms, scores: Floats) -> Floats:
    """What agents at these scores give up: the cost of acceptance, or the reward if that is less."""
    ways = responses.ways(game.market, terms)
    cost = responses.respond_all(game.market, terms, np.maximum(game.threshold - scores, 0), ways).cost
    return np.minimum(cost.min(axis=0), game.market.reward)


def band_edges(game: Game, bands: Sequence[Band]) -> Floats:
    qualities = np.unique([end for band in bands for end in band.quality or ()])
    scores = [end for band in bands for end in band.score]
    return np.union1d(scores, game.group.population.scores_at(qualities))


def _advised_change(
    game: Game, stretches: Stretches, sums: Floats, bands: Sequence[Band], forgive: bool
) -> Floats:
    """How the sums of the pieces change when the bands are followed."""
    number, piece = band_members(stretches.pieces, bands)
    share = np.array([band.share for band in bands])[number]
    key = f"mechanism.{game.group.name}.recommendation"
    if np.bincount(piece, share).max(initial=0) > 1 + TIE:
        raise InputError(f"{key}: bands overlap, with shares that add up to more than 1")
    change, obeyed = np.zeros(len(sums)), np.zeros(len(piece), dtype=bool)
    for ways, told, aims in advice_by_kind(game, bands, number):
        for way in ways:
            advised, cost = game.follow(stretches, piece[told], way, aims)
            fits = is_best_response(game, stretches, piece[told], cost) & ~obeyed[told]
            change += (advised - sums[:, piece[told]])[:, fits] @ share[told[fits]]
            obeyed[told[fits]] = True
    refused = np.flatnonzero(~obeyed & (stretches.pieces.mass[piece] > TIE))
    if len(refused) and not forgive:
        score = stretches.pieces.score[piece[refused[0]]].mean()
        raise InputError(
            f"{key}.{number[refused[0]]}: an agent with score {score:.6g} would not obey this band"
        )
    return change


def is_best_response(game: Game, stretches: Stretches, chosen: Indices, cost: Floats) -> Flags:
    """Whether `cost`, sampled along each chosen piece as in `Game.follow`, is the least and worth paying."""
    scores = along(stretches.pieces.score[chosen], SAMPLES if len(cost) > 1 else SAMPLES[1:2])
    return np.all(cost <= least_cost(game, stretches.terms, scores) * (1 + TIE), axis=0)


def band_members(pieces: Population, bands: Sequence[Band]) -> tuple[Indices, Indices]:
    """Each pair of a band and a piece that lies in it."""
    scores = _widened(np.array([band.score for band in bands]))
    qualities = _widened(np.array([band.quality or (-1e300, 1e300) for band in bands]))
    middle = pieces.score.mean(axis=1)
    order = np.argsort(middle, kind="stable")
    ranked = middle[order]
    first, stop = np.searchsorted(ranked, scores[:, 0]), np.searchsorted(ranked, scores[:, 1], "right")
    number, rank = spans(first, stop)
    piece = order[rank]
    quality = pieces.quality[piece].mean(axis=1)
    inside = (quality >= qualities[number, 0]) & (quality <= qualities[number, 1])
    # A sliver no wider than rounding would count in the bands on both of its sides.
    width = np.ptp(pieces.score[piece], axis=1)
    inside &= (width == 0) | (width > 4 * rounding(middle[piece]))
    at_point = np.array([band.score[0] == band.score[1] for band in bands])[number]
    claimed = piece[inside & at_point & pieces.is_atom[piece]]
    inside &= at_point == np.isin(piece, claimed)
    return number[inside], piece[inside]


def _widened(ranges: Floats) -> Floats:
    """Ranges that take in a value which differs from an end only by rounding."""
    return ranges + rounding(ranges) * [-1, 1]


def advice_by_kind(
    game: Game, bands: Sequence[Band], number: Indices
) -> Iterator[tuple[list[Way], Indices, Floats]]:
    """For each kind of advice: the ways to follow it, the places in `number` that give it, and their aims."""
    kinds = [(band.use, band.until_quality is not None, band.until_subsidy is not None) for band in bands]
    aims = np.array([band.until_quality or band.until_subsidy or 0.0 for band in bands])
    for kind in dict.fromkeys(kinds):
        told = np.flatnonzero(np.array([other == kind for other in kinds])[number])
        yield band_ways(game, *kind), told, aims[number[told]]


def band_ways(game: Game, use: tuple[str, ...], for_quality: bool, for_subsidy: bool) -> list[Way]:
    actions = sorted(map(game.instance.action_names.index, use), key=lambda i: game.market.score[i] == 0)
    if len(actions) == 1:
        return [Way(actions[0], aim="floor" if for_subsidy else None)]
    if for_quality:
        return [Way(actions[0], actions[1], "quality")]
    return [Way(actions[0], actions[1], "floor", root) for root in (1, -1)[: game.market.power]]
