"""The data of the `agents` model, in its units, and the way back from its solution to an offer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import STRICT_ROW, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.responses import Market, Terms
from milp_mech.subsidy.game.limits import deepest_discounts

MOST_TYPES = 2000


class AgentType(NamedTuple):
    """The agents at one point below the threshold."""

    mass: float
    score: float
    quality: float
    distance: float
    unaided: float  # the cost of acceptance without a subsidy
    acts: int  # 1 if it pays that cost
    label: float  # its likelihood after what it does unaided

    @property
    def outside(self) -> float:
        """What it gives up without a subsidy: that cost, or the reward."""
        return min(self.unaided, 1.0)


class Route(NamedTuple):
    """A unit of score from a discounted action, and from the `partner` that covers the rest."""

    price: float
    quality: float
    partner: int | None
    other: float
    other_quality: float
    improves_more: bool  # than going unaided, however much of it is bought


class RateGrid(NamedTuple):
    """The range of the discount on a unit of score."""

    least: float
    deepest: float
    reach: float  # the most score that anyone buys for the reward, at the deepest discount


@dataclass(frozen=True, eq=False)
class Cohort:
    """One group."""

    game: Game
    length: float  # the model's unit of score
    offer: int  # the group whose offer it gets
    open_offers: list[int]  # all that it could take
    grids: dict[int, RateGrid]  # of its offer, by action
    routes: dict[int, Route]
    types: list[AgentType]  # those whom some discount can reach
    unaided: Sums

    def label_pieces(self, agent: AgentType, least: float, most: float) -> tuple[Floats, Floats]:
        """The likelihood's pieces over these gains in quality: the gain and the label at their ends."""
        curve, tie = self.game.likelihood, self.game.quality_tie
        knots = curve.x - agent.quality
        cuts = np.unique([least, *knots[(least + tie < knots) & (knots < most - tie)], most])
        gain = np.column_stack([cuts, np.append(cuts[1:], most)])  # the last is a point, for a step there
        piece = curve.piece(agent.quality + gain[:, :1] + tie)
        # A step belongs to the piece above it, so the piece below stops short.
        ends = agent.quality + gain[:, 1]
        stepped = np.abs(curve.on_piece(piece[:, 0], ends) - curve(ends, tie)) > TIE
        gain[stepped, 1] = np.maximum(gain[:, 1] - STRICT_ROW / TIE * tie, gain[:, 0])[stepped]
        if len(gain) > 1 and not stepped[-2]:
            gain, piece = gain[:-1], piece[:-1]
        return gain, curve.on_piece(piece, agent.quality + gain)


def cohorts(instance: SubsidyInstance) -> list[Cohort]:
    refuse_unless_linear(instance)
    games = [Game(instance, group, instance.fixed_threshold) for group in instance.groups]
    length = max(game.market.margin for game in games) or 1.0
    routes = [_routes(game.market, length) for game in games]
    kind, unit = instance.design.offers, length / instance.reward
    grids = []
    for o, deepest in enumerate(deepest_discounts(instance)):
        rates = {j: deepest[j] / instance.score_effects[j] * unit for j in routes[o]}
        grids.append(_grids(rates, routes if kind == "uniform" else [routes[o]]))
    found = []
    for g, game in enumerate(games):
        offer = 0 if kind == "uniform" else g
        open_offers = sorted({offer, 0} if kind == "voluntary" else {offer})
        nets = [routes[g][j].price - grid.deepest for o in open_offers for j, grid in grids[o].items()]
        types, unaided = _types(game, length, 1 / min(nets) if nets else 0.0)
        found.append(Cohort(game, length, offer, open_offers, grids[offer], routes[g], types, unaided))
    if (count := sum(len(cohort.types) for cohort in found)) > MOST_TYPES:
        raise _refusal([f"at most {MOST_TYPES} types of agent within reach of the threshold, not {count}"])
    return found


def refuse_unless_linear(instance: SubsidyInstance) -> None:
    design = instance.design
    needs = [
        f"a population of points, which groups.{group.name}.population is not"
        for group in instance.groups
        if not group.population.is_atom.all()
    ]
    checks = {
        "agents.cost_power = 1": instance.cost_power == 1,
        "a rule.threshold that is not chosen with the mechanism": not isinstance(instance.threshold, str),
        "a design without the eo gap, which is a ratio": "eo" not in {*design.fairness, *design.max_gap},
        "design.margin = 0": not design.margin,
    }
    if needs := needs + [need for need, met in checks.items() if not met]:
        raise _refusal(needs)


def _refusal(needs: list[str]) -> InputError:
    return InputError(*(f"formulation: agents needs {need}; use the default, cutoffs" for need in needs))


def _routes(market: Market, length: float) -> dict[int, Route]:
    scoring = np.flatnonzero(market.score > 0).tolist()
    price = {j: market.cost[j] / market.score[j] * length / market.reward for j in scoring}
    quality = {j: market.quality[j] / market.score[j] * length for j in scoring}
    routes = {}
    for j in (j for j in scoring if market.improves[j]):
        without = replace(market, score=np.where(np.arange(len(market.score)) == j, 0.0, market.score))
        if len(scoring) == 1:
            routes[j] = Route(price[j], quality[j], None, 0.0, 0.0, False)
            continue
        partner = without.cheapest
        more = partner == market.cheapest and quality[j] > max(quality[partner], 0)
        routes[j] = Route(price[j], quality[j], partner, price[partner], quality[partner], more)
    return routes


def _grids(deepest: Mapping[int, float], takers: list[dict[int, Route]]) -> dict[int, RateGrid]:
    """The rates of each action that can be made as cheap as going unaided for one of the takers."""
    grids = {}
    for j, rate in deepest.items():
        least = max(min(routes[j].price - (routes[j].other or np.inf) for routes in takers), 0.0)
        if least <= rate:
            grids[j] = RateGrid(least, rate, 1 / (min(routes[j].price for routes in takers) - rate))
    return grids


def _types(game: Game, length: float, reach: float) -> tuple[list[AgentType], Sums]:
    """The types within `reach` of the threshold, and the whole group's sums without a mechanism."""
    market, population = game.market, game.group.population
    score, quality, mass = population.score[:, 0], population.quality[:, 0], population.mass
    below = game.threshold - score > game.score_tie
    distance = np.where(below, game.threshold - score, 0.0)
    unaided = distance / market.margin if market.margin else np.where(below, np.inf, 0.0)
    acts = unaided <= 1 + TIE
    spent = np.where(acts, unaided, 0.0) * market.reward
    gain = spent * market.quality[market.cheapest] / market.cost[market.cheapest]
    before, label = (game.likelihood(q, game.quality_tie) for q in (quality, quality + gain))
    sums = Sums(*(float(mass @ x) for x in (acts, acts * label, label - before, 0 * mass, 0 * mass, spent)))
    columns = mass, score, quality, distance / length, unaided, acts.astype(int), label
    within = below & (distance / length <= reach * (1 + TIE))
    return [
        AgentType(*row) for row in zip(*(column[within].tolist() for column in columns), strict=True)
    ], sums


def offer_for(
    cohort: Cohort, j: int, rate: float, ends: tuple[float, float], bought: Mapping[int, float]
) -> Offer:
    """A scheme as an offer. Types are advised only where they would do otherwise by themselves."""
    instance, market = cohort.game.instance, cohort.game.market
    rates = np.eye(len(market.cost))[j] * rate * market.reward * market.score[j] / cohort.length
    offer = Offer.from_rates(instance, rates, *(max(end, 0) * rate * market.reward for end in ends))
    if not instance.takes_advice or not cohort.types:
        return offer
    terms = Terms.of(instance, offer)
    distance = np.array([agent.distance for agent in cohort.types]) * cohort.length
    options = responses.respond_all(market, terms, distance, responses.ways(market, terms))
    bands = []
    for i, choice in enumerate(responses.most_improving(market, options)):
        if choice >= 0:
            band, gain, paid = _advice(cohort, cohort.types[i], j, rate, bought.get(i))
            same = abs(options.gain[choice, i] - gain) <= cohort.game.quality_tie
            if not (same and abs(options.paid[choice, i] - paid) <= TIE * market.reward):
                bands.append(band)
    return replace(offer, recommendation=tuple(bands) or None)


def _advice(
    cohort: Cohort, agent: AgentType, j: int, rate: float, bought: float | None
) -> tuple[Band, float, float]:
    """What the model has a type do, with its gain in quality and its subsidy."""
    market, route, names = cohort.game.market, cohort.routes[j], cohort.game.instance.action_names
    band = Band((agent.score, agent.score), (names[j],), quality=(agent.quality, agent.quality))
    if bought is None:
        gain = agent.unaided * market.reward * market.quality[market.cheapest] / market.cost[market.cheapest]
        return replace(band, use=(names[market.cheapest],)), gain, 0.0
    rest, paid = agent.distance - bought, bought * rate * market.reward
    gain = route.quality * bought + route.other_quality * max(rest, 0)
    if rest > TIE * agent.distance and route.partner is not None:
        mix = replace(band, use=(names[j], names[route.partner]))
        band = replace(mix, until_subsidy=paid) if rate else replace(mix, until_quality=agent.quality + gain)
    elif rest < -TIE * agent.distance:
        band = replace(band, until_subsidy=paid)
    return band, gain, paid
