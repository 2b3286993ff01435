"""Each group's menu, sized so that the model stays quick to build and to solve."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from milp_mech.subsidy import outcome
from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.menu.advising import Advice, as_given, ladder, tied_offer
from milp_mech.subsidy.classification.menu.sampling import Sampler, pieces_to_score
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism, Offer

# Offers on all the menus together, and the fewest and the most on one.
OFFERS, FEWEST, MOST = 400, 12, 200
# Pieces scored exactly, over all the menus. Large populations get shorter menus.
PIECES = 6_000_000
# Samples screened in each round, over all the groups.
SAMPLES, ROUNDS = 900, 10


class Menu(NamedTuple):
    game: Game
    offers: list[Offer]  # without recommendations; the first is no offer
    advice: dict[int, list[Advice]]  # by the number of the offer


def menus(instance: SubsidyInstance, known: Sequence[Mechanism]) -> list[Menu]:
    games = [Game(instance, group, cast(float, instance.threshold)) for group in instance.groups]
    size = min(OFFERS // len(games), PIECES // sum(map(pieces_to_score, games)))
    size = int(np.clip(size // (2 if instance.design.offers == "voluntary" else 1), FEWEST, MOST))
    if not instance.score_effects.any():
        return [Menu(game, [Offer()], {}) for game in games]
    deepest = outcome.deepest_discounts(instance)
    tied = [tied_offer(*own) for own in zip(games, deepest, strict=True)]
    given = [[mechanism[g] for mechanism in known] for g in range(len(games))]
    if instance.design.offers == "uniform":
        every = [offer for own in given for offer in own]
        sampler = Sampler(games, deepest[0], every, max(SAMPLES // len(games), 150))
        listed = [_distinct([*every, *tied, *_sampled([sampler], size)[0]])] * len(games)
    else:
        count = max(SAMPLES // len(games), 60)
        samplers = [Sampler([game], *own, count) for game, *own in zip(games, deepest, given, strict=True)]
        sampled = _sampled(samplers, size)
        listed = [_distinct([*given[g], tied[g], *own]) for g, own in enumerate(sampled)]
    if instance.design.offers == "voluntary":
        # Giving everyone the first group's offer always meets the rule.
        listed = [_distinct([*own, *listed[0]]) for own in listed]
    return [
        Menu(game, offers, _advice(game, offers, given[g], tied[g], size // 2))
        for g, (game, offers) in enumerate(zip(games, listed, strict=True))
    ]


def _sampled(samplers: Sequence[Sampler], size: int) -> list[list[Offer]]:
    for spread in np.geomspace(0.3, 0.02, ROUNDS):
        for sampler, allowance in _allowances(samplers):
            sampler.evolve(size, allowance, spread)
    return [sampler.offers(size, allowance) for sampler, allowance in _allowances(samplers)]


def _allowances(samplers: Sequence[Sampler]) -> Iterator[tuple[Sampler, float]]:
    """An offer may lose what the funds and the other groups' best offers could make up for."""
    gains = [sampler.share * sampler.table["surplus"].max() for sampler in samplers]
    for sampler, gain in zip(samplers, gains, strict=True):
        yield sampler, (sampler.instance.design.funds + sum(gains) - gain) / sampler.share


def _plain(offer: Offer) -> Offer:
    return replace(offer, recommendation=None)


def _distinct(offers: Sequence[Offer]) -> list[Offer]:
    kept = [Offer()]
    for offer in map(_plain, offers):
        if offer not in kept:
            kept.append(offer)
    return kept


def _advice(
    game: Game, offers: list[Offer], given: Sequence[Offer], tied: Offer, rungs: int
) -> dict[int, list[Advice]]:
    if game.instance.ties != "recommended":
        return {}
    advice = {offers.index(tied): ladder(game, tied, rungs)}
    for offer in given:
        if offer.recommendation:
            advice.setdefault(offers.index(_plain(offer)), []).append(as_given(game, offer))
    return advice
