"""Menus of classification offers, scored together on a few agents who stand for the group."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from milp_mech.core.tolerances import PADDING, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market, Terms
from milp_mech.subsidy.heuristics.discounts import deepest_rates, effective_discounts, minimum_rates, targets
from milp_mech.subsidy.heuristics.menus import OfferMenu, table_of

# The most pairs of an offer and an agent that are scored at once.
_BATCH = 100_000


def stand_in(instance: SubsidyInstance, group: Group, size: int) -> Game:
    """The group's game, with those below the threshold replaced by `size` agents at even quantiles."""
    threshold, population = instance.fixed_threshold, group.population
    side, pieces = population.within(np.array([-np.inf, threshold]), np.array([threshold, np.inf]))
    parts = [_quantiles(pieces, side == 0, size), _quantiles(pieces, side == 1, size)]
    score, quality, mass = np.hstack(parts)
    order = np.argsort(score, kind="stable")
    both_ends = np.column_stack([order, order])
    sample = Population(score[both_ends], quality[both_ends], mass[order], None)
    return Game(instance, replace(group, population=sample), threshold)


def _quantiles(pieces: Population, chosen: Flags, size: int) -> Floats:
    """The scores, qualities and masses of at most `size` atoms."""
    score, quality, mass = pieces.score[chosen], pieces.quality[chosen], pieces.mass[chosen]
    if len(mass) <= size and pieces.is_atom[chosen].all():
        return np.array([score[:, 0], quality[:, 0], mass])
    reached = np.cumsum(mass)
    levels = (np.arange(size) + 0.5) / size * reached[-1]
    piece = np.searchsorted(reached, levels)
    short = (reached[piece] - levels) / mass[piece]
    at = [ends[piece, 1] - short * (ends[piece, 1] - ends[piece, 0]) for ends in (score, quality)]
    return np.array([*at, np.full(size, reached[-1] / size)])


def bands_at(depth: float, steps: int) -> list[tuple[float, float, float]]:
    """Shapes for `offers_at`, with the floor and the cap in equal steps."""
    bands = combinations_with_replacement(np.linspace(0, 1, steps + 1), 2)
    return [(depth, floor, cap) for floor, cap in bands if cap > 0]


def offers_at(instance: SubsidyInstance, group: Group, farthest: float, shapes: Floats) -> Terms:
    """An offer on each improvement action for each row of `shapes`: a depth, a floor and a cap.

    Depth 0 is the minimum effective discount, and depth 1 lets an agent at the distance `farthest` afford
    the action. The floor and the cap are the subsidies at those shares of the distance that is affordable.
    """
    market, found = Market.of(instance, group), []
    least, deepest = minimum_rates(instance, group), deepest_rates(instance, group)
    depth, floor, cap = shapes.T
    for action in targets(instance):
        cost, score = market.cost[action], market.score[action]
        limit = min(max(farthest, 1.5 * market.margin), market.outlay * score / (cost - deepest[action]))
        if limit < market.margin * (1 - TIE):
            continue
        reach = market.margin + depth * (limit - market.margin)
        affordable = np.minimum(cost - market.outlay * score / reach, deepest[action])
        rate = np.where(depth > 0, affordable, least[action])
        most = (cost * reach / score) ** market.power - market.reward
        rates = np.outer(np.arange(len(market.cost)) == action, rate)
        offers = np.vstack([rates, most * floor**market.power, most * cap**market.power])
        found.append(offers[:, rate > TIE * cost])
    table = np.hstack([np.zeros((len(market.cost) + 2, 0)), *found])
    return Terms(table[:-2], table[-2], table[-1])


def farthest_distance(sample: Game) -> float:
    """Just beyond the farthest agent, so that it does not sit on a tie."""
    return (sample.threshold - sample.group.population.score_range[0]) * (1 + PADDING)


def menu_of(group: Group, sample: Game, terms: Terms) -> OfferMenu:
    """At the group's minimum effective discount, agents beyond the cap are told to act as in the baseline."""
    instance = sample.instance
    options = {option.action: option for option in effective_discounts(instance, group)}
    action, advised = terms.discount.argmax(axis=0), np.zeros(len(terms.floor), dtype=bool)
    for j, option in options.items() if instance.takes_advice else ():
        advised |= np.isclose(terms.discount[j], option.rate, rtol=TIE / 10, atol=0) & np.isfinite(terms.cap)
    # Such an offer moves those above its floor, less those above its cap.
    changes = _changes(sample, terms._replace(cap=np.where(advised, np.inf, terms.cap)))
    caps = terms.cap[advised]
    beyond = Terms(terms.discount[:, advised], caps * (1 + 3 * TIE), caps + np.inf)
    changes[:, advised] -= _changes(sample, beyond)

    def offer(position: int) -> Offer:
        if position == 0:
            return Offer()
        k = position - 1
        plain = Offer.from_rates(instance, terms.discount[:, k], terms.floor[k], terms.cap[k])
        if not advised[k]:
            return plain
        option = options[action[k]]
        far = (plain.ceiling / option.price) ** (1 / instance.cost_power)
        return replace(plain, recommendation=option.up_to(far).recommendation)

    return OfferMenu(offer, np.hstack([np.zeros((len(changes), 1)), changes]))


def _changes(sample: Game, terms: Terms) -> Floats:
    baseline, count = table_of(sample.baseline)[:, None], len(terms.floor)
    step = max(_BATCH // len(sample.group.population.mass), 1)
    batches = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
    changes = [table_of(sample.play_many(terms.take(batch))) - baseline for batch in batches]
    return np.hstack([baseline[:, :0], *changes])
