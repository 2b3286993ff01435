"""Each group's menu, sized so that the model stays quick to build and to solve."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.models.menu.advising import Advice, as_given, ladder, tied_offer
from milp_mech.subsidy.models.menu.sampling import Sampler, pieces_to_score

# Offers on all the menus together, and the fewest and the most on one.
OFFERS, FEWEST, MOST = 400, 12, 200
# Pieces scored exactly, over all the menus. Large populations get shorter menus.
PIECES = 6_000_000
# Samples screened each round, over all the groups.
SAMPLES, ROUNDS = 900, 10


class Menu(NamedTuple):
    game: Game
    offers: list[Offer]  # without recommendations; the first is no offer
    advice: dict[int, list[Advice]]  # by the number of the offer

    def number(self, offer: Offer) -> int:
        """The offer's place on the menu, to which it is added if it is new."""
        terms = replace(offer, recommendation=None)
        if terms not in self.offers:
            self.offers.append(terms)
        return self.offers.index(terms)

    @property
    def advised_surplus(self) -> float:
        """The most that the decision maker gains with any of the advice."""
        utilities = [
            own.figures.payoff - own.figures.subsidy for told in self.advice.values() for own in told
        ]
        return max(utilities, default=-np.inf) - self.game.baseline.payoff


def menus(instance: SubsidyInstance, known: Sequence[Mechanism]) -> list[Menu]:
    games = [Game(instance, group, cast(float, instance.threshold)) for group in instance.groups]
    uniform, voluntary = (instance.design.offers == kind for kind in ("uniform", "voluntary"))
    shared = [Offer()]
    listed = [Menu(game, shared if uniform else [Offer()], {}) for game in games]
    if not instance.score_effects.any():
        return listed
    size = min(
        OFFERS // (1 + len(games) // 10 if uniform else len(games)),
        PIECES // sum(map(pieces_to_score, games)),
    )
    size = int(np.clip(size // (1 + voluntary), FEWEST, MOST))
    deepest = deepest_discounts(instance)
    for g, menu in enumerate(listed):
        _add_advised(
            menu, [mechanism[g] for mechanism in known], deepest[g], min(size, OFFERS // len(games)) // 2
        )
    _add_sampled(listed[:1] if uniform else listed, _samplers(listed, deepest, uniform), size)
    for menu in listed[1:] if voluntary else ():
        # Giving everyone the first group's offer always meets the rule.
        for offer in listed[0].offers:
            menu.number(offer)
    return listed


def _add_advised(menu: Menu, given: Sequence[Offer], deepest: Floats, rungs: int) -> None:
    """The minimum effective discount and the given offers, each with its advice."""
    game, tied = menu.game, tied_offer(menu.game, deepest)
    numbers = [menu.number(offer) for offer in (tied, *given)]
    if not game.instance.takes_advice:
        return
    menu.advice[numbers[0]] = ladder(game, tied, rungs)
    for number, offer in zip(numbers[1:], given, strict=True):
        if offer.recommendation:
            menu.advice.setdefault(number, []).append(as_given(game, offer))


def _samplers(listed: Sequence[Menu], deepest: Floats, uniform: bool) -> list[Sampler]:
    count = SAMPLES // len(listed)
    if uniform:
        return [Sampler([menu.game for menu in listed], deepest[0], listed[0].offers, max(count, 300))]
    return [Sampler([menu.game], deepest[g], menu.offers, max(count, 60)) for g, menu in enumerate(listed)]


def _add_sampled(listed: Sequence[Menu], samplers: Sequence[Sampler], size: int) -> None:
    for spread in np.geomspace(0.3, 0.02, ROUNDS):
        for sampler, allowance in zip(samplers, _allowances(listed, samplers), strict=True):
            sampler.evolve(size, allowance, spread)
    for menu, sampler, allowance in zip(listed, samplers, _allowances(listed, samplers), strict=True):
        for offer in sampler.offers(size, allowance):
            menu.number(offer)


def _allowances(listed: Sequence[Menu], samplers: Sequence[Sampler]) -> Iterator[float]:
    """An offer may lose what the funds and the other groups' best offers could make up for."""
    gains = [
        sampler.share * max(sampler.table["surplus"].max(), menu.advised_surplus)
        for menu, sampler in zip(listed, samplers, strict=True)
    ]
    for sampler, gain in zip(samplers, gains, strict=True):
        yield (sampler.instance.design.funds + sum(gains) - gain) / sampler.share
