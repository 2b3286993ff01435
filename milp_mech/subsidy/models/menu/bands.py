"""The agents under each offer, in bands that agree on which responses are best; and their envy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import DOUBTFUL_ENVY, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, Stretches, Sums, along
from milp_mech.subsidy.game.classification.responses import Terms, Way
from milp_mech.subsidy.game.classification.scoring import envy_by_score, least_cost
from milp_mech.subsidy.models.menu.sampling import batches

# Squared costs bend between cutoffs, so envy is also sought at this many even steps.
CURVED_STEPS = 512


class BandResponse(NamedTuple):
    """A response that every agent of a band could make."""

    way: Way | None  # None stays rejected
    sums: Floats  # of the band, if it does
    against: str | None  # the name of the rows that forbid it; None for the response that the band makes


def bands_of(game: Game, offers: Sequence[Offer]) -> list[list[list[BandResponse]]]:
    """For each offer, its bands from the farthest to the nearest. A band takes its first option."""
    terms = Terms.of(game.instance, *offers)
    bands: list[list[list[BandResponse]]] = [[] for _ in offers]
    # A way that aims at a floor of 0 repeats a plain way, with rounding that looks like a subsidy.
    kinds = np.flatnonzero(terms.floor == 0), np.flatnonzero(terms.floor > 0)
    for numbers in (kind[run] for kind in kinds if len(kind) for run in batches(game, len(kind))):
        batch = terms.take(numbers)
        for stretches in _out_of_reach(game, batch), game.stretches(batch):
            for offer, options in _bands(game, stretches):
                bands[numbers[offer]].append(options)
    return bands


def _out_of_reach(game: Game, terms: Terms) -> Stretches:
    """The agents whom `Game.stretches` leaves out as too far, with the ways that buy one action."""
    ways = [way for way in responses.ways(game.market, terms) if way.aim is None]
    reach = responses.cutoffs(game.market, terms, ways)[:, -1] * (1 + 10 * TIE) + game.score_tie
    offer, pieces = game.group.population.within(np.full(len(reach), -np.inf), game.threshold - reach)
    faced, distance = terms.take(offer), game.threshold - pieces.score.mean(axis=1)
    answers = responses.respond_all(game.market, faced, distance, ways)
    return Stretches(pieces, offer, offer, faced, ways, answers)


def _bands(game: Game, stretches: Stretches) -> Iterator[tuple[int, list[BandResponse]]]:
    if not len(stretches.offer) or not stretches.ways:
        return
    cost = stretches.responses.cost
    tied = responses.cheapest(game.market, cost)
    choice = responses.most_improving(game.market, stretches.responses)
    changes = (np.diff(stretches.offer) != 0) | (np.diff(choice) != 0) | np.diff(tied).any(axis=0)
    starts = np.flatnonzero(np.append(True, changes))
    band = np.cumsum(np.append(False, changes))
    possible = np.logical_and.reduceat(np.isfinite(cost), starts, axis=1)
    sums = np.zeros((len(cost), len(starts), len(Sums._fields)))
    for number, way in enumerate(stretches.ways):
        chosen = np.flatnonzero(possible[number, band])
        by_piece, _ = game.follow(stretches, chosen, way)
        sums[number] = np.transpose([np.bincount(band[chosen], row, len(starts)) for row in by_piece])
    stay = BandResponse(None, np.zeros(len(Sums._fields)), "ir")
    for b, first in enumerate(starts):
        taken, options = stay, [stay]
        if (k := choice[first]) >= 0:
            taken = BandResponse(stretches.ways[k], sums[k, b], None)
        for k in np.flatnonzero(possible[:, b]):
            if_it_acts = "tie_break" if tied[k, first] else "ic"
            options.append(BandResponse(stretches.ways[k], sums[k, b], "ir" if taken is stay else if_it_acts))
        # Two ways can be one response, as when the floor is the cap.
        distinct: dict[bytes, BandResponse] = {}
        for option in taken._replace(against=None), *options:
            distinct.setdefault(option.sums.astype(np.float32).tobytes(), option)
        yield int(stretches.offer[first]), list(distinct.values())


def unenvious(game: Game, stated: Sequence[Offer], unstated: Sequence[Offer]) -> Flags:
    """Whether no agent of the group prefers the row's `unstated` offer to the column's `stated` one."""
    scores = _critical_scores(game, Terms.of(game.instance, *stated, *unstated))
    mine, theirs = (
        np.array([least_cost(game, Terms.of(game.instance, offer), scores) for offer in offers])
        for offers in (stated, unstated)
    )
    envy = np.array([(mine - cost).max(axis=1, initial=0) for cost in theirs]) / game.market.reward
    for row, column in np.argwhere((envy > TIE / 10) & (envy < DOUBTFUL_ENVY)):
        exact = envy_by_score(game, stated[column], unstated[row])[1]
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
    starts = np.flatnonzero(np.diff(interval, prepend=-1))
    low, _, high = along(pieces.score)
    return np.unique([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)])
