"""The agents under each offer, in bands that agree on which responses are best."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, Stretches, Sums
from milp_mech.subsidy.game.classification.responses import Terms, Way
from milp_mech.subsidy.models.menu.sampling import batches

Rows = Literal["ic", "ir", "tie_break"]


class Option(NamedTuple):
    """A response that every agent of a band could make."""

    way: Way | None  # None stays rejected
    sums: Floats  # of the band, if it does
    against: Rows | None  # the rows that forbid it; None for the response that the band makes


def bands_of(game: Game, offers: Sequence[Offer]) -> list[list[list[Option]]]:
    """For each offer, its bands from the farthest to the nearest. A band takes its first option."""
    terms = Terms.of(game.instance, *offers)
    bands: list[list[list[Option]]] = [[] for _ in offers]
    # A way that aims at a floor of 0 repeats a plain way, with rounding that looks like a subsidy.
    kinds = np.flatnonzero(terms.floor == 0), np.flatnonzero(terms.floor > 0)
    for numbers in (kind[run] for kind in kinds if len(kind) for run in batches(game, len(kind))):
        own = terms.take(numbers)
        for offer, options in chain(
            _bands(game, _out_of_reach(game, own)), _bands(game, game.stretches(own))
        ):
            bands[numbers[offer]].append(options)
    return bands


def _out_of_reach(game: Game, terms: Terms) -> Stretches:
    """The agents whom `Game.stretches` leaves out as too far, with the ways that buy one action."""
    ways = [way for way in responses.ways(game.market, terms) if way.aim is None]
    reach = responses.cutoffs(game.market, terms, ways)[:, -1] * (1 + 10 * TIE) + game.score_tie
    offer, pieces = game.group.population.within(np.full(len(reach), -np.inf), game.threshold - reach)
    own, distance = terms.take(offer), game.threshold - pieces.score.mean(axis=1)
    return Stretches(pieces, offer, offer, own, ways, responses.respond_all(game.market, own, distance, ways))


def _bands(game: Game, stretches: Stretches) -> Iterator[tuple[int, list[Option]]]:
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
        own, _ = game.follow(stretches, chosen, way)
        sums[number] = np.transpose([np.bincount(band[chosen], row, len(starts)) for row in own])
    for b, first in enumerate(starts):
        others = [
            Option(way, sums[k, b], "ir" if choice[first] < 0 else "tie_break" if tied[k, first] else "ic")
            for k, way in enumerate(stretches.ways)
            if possible[k, b]
        ]
        stay = Option(None, np.zeros(len(Sums._fields)), "ir")
        taken = (
            stay if choice[first] < 0 else Option(stretches.ways[choice[first]], sums[choice[first], b], None)
        )
        yield int(stretches.offer[first]), _distinct([taken._replace(against=None), stay, *others])


def _distinct(options: Sequence[Option]) -> list[Option]:
    """Two ways can be one response, as when the floor is the cap."""
    kept: dict[bytes, Option] = {}
    for option in options:
        kept.setdefault(option.sums.astype(np.float32).tobytes(), option)
    return list(kept.values())
