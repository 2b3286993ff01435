"""Each group's menu, sized so that the model stays quick to build and to solve.

Its recommendations form a *ladder*: even steps of the subsidy along the frontier between that and quality.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Mechanism, Offer
from milp_mech.subsidy.game.classification.advice import Adviser, Policy
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.scoring import play
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.models.menu.sampling import Sampler, pieces_to_score, rates_for_reach

# Offers on all the menus together, and the fewest and the most on one.
OFFERS, FEWEST, MOST = 400, 12, 200
# Pieces scored exactly, over all the menus. Large populations get shorter menus.
PIECES = 6_000_000
# Samples screened each round, over all the groups.
SAMPLES, ROUNDS = 900, 10
# A chord of the frontier is split if a policy beats it by this share.
_BEND = 1e-4


class ListedAdvice(NamedTuple):
    figures: Figures  # of the group, when it obeys
    bands: Callable[[], Sequence[Band]]  # written out only if the advice is chosen


class GroupMenu(NamedTuple):
    game: Game
    offers: list[Offer]  # without recommendations; the first is no offer
    advice: dict[int, list[ListedAdvice]]  # by the number of the offer

    def number(self, offer: Offer) -> int:
        """The offer's place on the menu, to which it is added if it is new."""
        terms = replace(offer, recommendation=None)
        if terms not in self.offers:
            self.offers.append(terms)
        return self.offers.index(terms)

    @property
    def advised_surplus(self) -> float:
        """The most that the decision maker gains with any of the advice."""
        advised = (advice.figures for ladder in self.advice.values() for advice in ladder)
        utilities = [figures.payoff - figures.subsidy for figures in advised]
        return max(utilities, default=-np.inf) - self.game.baseline.payoff


def menus(instance: SubsidyInstance, known: Sequence[Mechanism]) -> list[GroupMenu]:
    games = [Game(instance, group, instance.fixed_threshold) for group in instance.groups]
    uniform, voluntary = (instance.design.offers == kind for kind in ("uniform", "voluntary"))
    shared = [Offer()]
    listed = [GroupMenu(game, shared if uniform else [Offer()], {}) for game in games]
    if not instance.score_effects.any():
        return listed
    lists = 1 + len(games) // 10 if uniform else len(games)
    size = min(OFFERS // lists, PIECES // sum(map(pieces_to_score, games)))
    size = int(np.clip(size // 2 if voluntary else size, FEWEST, MOST))
    deepest, rungs = deepest_discounts(instance), min(size, OFFERS // len(games)) // 2
    for g, menu in enumerate(listed):
        _add_advised(menu, [mechanism[g] for mechanism in known], deepest[g], rungs)
    _add_sampled(listed[:1] if uniform else listed, _samplers(listed, deepest, uniform), size)
    for menu in listed[1:] if voluntary else ():
        # Giving everyone the first group's offer always meets the rule.
        for offer in listed[0].offers:
            menu.number(offer)
    return listed


def _add_advised(menu: GroupMenu, given: Sequence[Offer], deepest: Floats, rungs: int) -> None:
    """The minimum effective discount and the given offers, each with its advice."""
    game = menu.game
    # With that discount on every action that allows it, all mixes cost the same.
    rates = rates_for_reach(game.market, game.market.margin)[:, 0]
    tied = Offer.from_rates(game.instance, np.where(rates <= deepest, rates, 0), 0, np.inf)
    numbers = [menu.number(offer) for offer in (tied, *given)]
    if not game.instance.takes_advice:
        return
    menu.advice[numbers[0]] = _ladder(game, tied, rungs)
    for number, offer in zip(numbers[1:], given, strict=True):
        if (bands := offer.recommendation) and isinstance(bands, Sequence):
            menu.advice.setdefault(number, []).append(ListedAdvice(play(game, offer), partial(tuple, bands)))


def _samplers(listed: Sequence[GroupMenu], deepest: Floats, uniform: bool) -> list[Sampler]:
    count = SAMPLES // len(listed)
    if uniform:
        return [Sampler([menu.game for menu in listed], deepest[0], listed[0].offers, max(count, 300))]
    return [Sampler([menu.game], deepest[g], menu.offers, max(count, 60)) for g, menu in enumerate(listed)]


def _add_sampled(listed: Sequence[GroupMenu], samplers: Sequence[Sampler], size: int) -> None:
    for spread in np.geomspace(0.3, 0.02, ROUNDS):
        for sampler, allowance in zip(samplers, _allowances(listed, samplers), strict=True):
            sampler.evolve(size, allowance, spread)
    for menu, sampler, allowance in zip(listed, samplers, _allowances(listed, samplers), strict=True):
        for offer in sampler.offers(size, allowance):
            menu.number(offer)


def _allowances(listed: Sequence[GroupMenu], samplers: Sequence[Sampler]) -> Iterator[float]:
    """An offer may lose what the funds and the other groups' best offers could make up for."""
    gains = [
        sampler.share * max(sampler.table["surplus"].max(), menu.advised_surplus)
        for menu, sampler in zip(listed, samplers, strict=True)
    ]
    for sampler, gain in zip(samplers, gains, strict=True):
        yield (sampler.instance.design.funds + sum(gains) - gain) / sampler.share


def _ladder(game: Game, offer: Offer, rungs: int) -> list[ListedAdvice]:
    """The best policies at several prices, and mixes of neighbours at even steps of the subsidy."""
    adviser = Adviser(game, offer, fineness=0.25)
    if not len(adviser.starts):
        return []
    policies = _frontier(adviser, rungs // 4)
    mixes: list[tuple[list[Policy], list[float]]] = [([policy], [1.0]) for policy in policies]
    steps = np.linspace(_point(policies[0])[0], _point(policies[-1])[0], rungs)
    for cheap, dear in pairwise(policies):
        low, high = _point(cheap)[0], _point(dear)[0]
        shares = (steps[(steps > low) & (steps < high)] - low) / (high - low)
        mixes += [([cheap, dear], [1 - share, share]) for share in shares.tolist()]
    ladder = []
    for mixed, weights in mixes:
        figures = game.figures_of(np.dot(weights, [policy.sums for policy in mixed]))
        ladder.append(ListedAdvice(figures, partial(adviser.recommend, mixed, weights)))
    return ladder


def _frontier(adviser: Adviser, most: int) -> list[Policy]:
    """From the least subsidy to the most quality. A new policy is the best at a chord's slope."""
    payoffs, reward = adviser.game.instance.payoffs, adviser.game.market.reward
    cheapest, best = adviser.best(TIE * reward, 1), adviser.best(1, 0)
    found = [cheapest, adviser.best(payoffs.true_positive - payoffs.false_positive, 1), best]
    chords = list(pairwise(found))
    while chords and len(found) < most:
        chords.sort(key=lambda ends: np.prod(_point(ends[1]) - _point(ends[0])))
        cheap, dear = chords.pop()
        subsidy, gain = _point(dear) - _point(cheap)
        if subsidy > TIE * reward and gain > TIE:
            found.append(between := adviser.best(subsidy, gain))
            if (_point(between) - _point(cheap)) @ [-gain, subsidy] > _BEND * subsidy * gain:
                chords += [(cheap, between), (between, dear)]
    distinct = {tuple(_point(policy)): policy for policy in found}
    return [distinct[point] for point in sorted(distinct)]


def _point(policy: Policy) -> Floats:
    sums = Sums(*policy.sums)
    return np.array([sums.subsidy, sums.quality_gain])
