"""Best responses. An agent matters only through its distance below the threshold.

The cheapest way to cover a distance uses at most two actions: it buys one exactly, overshoots with one to
reach the floor, or mixes two so that the subsidy is exactly the floor or the cap. Each is a `Way`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.cutoffs import CutoffFormulas


@dataclass(frozen=True, eq=False)
class Market:
    """What one unit of each action costs a group, and adds to the score and to quality."""

    cost: Floats
    score: Floats
    quality: Floats
    improves: Flags
    power: int
    reward: float

    @classmethod
    def of(cls, instance: SubsidyInstance, group: Group) -> "Market":
        effects = instance.score_effects, instance.quality_effects, instance.improves
        return cls(group.costs, *effects, instance.cost_power, instance.reward)

    @cached_property
    def returns(self) -> Floats:
        """Score for each unit of money, at full price."""
        return self.score / self.cost

    @cached_property
    def outlay(self) -> float:
        """The most that an agent spends on actions: its cost is then exactly the reward."""
        return self.reward ** (1 / self.power)

    @cached_property
    def margin(self) -> float:
        """The manipulation margin: the farthest distance from which an agent acts unaided."""
        return self.outlay * float(self.returns.max())

    @cached_property
    def cheapest(self) -> int:
        """The action that unaided agents use: the most improving of those with the best return."""
        tied = self.returns >= self.returns.max() * (1 - TIE)
        return int(np.argmax(np.where(tied, self.quality / self.cost, -np.inf)))

    @cached_property
    def useful(self) -> list[int]:
        """The improvement actions and the best gaming action. No agent needs another."""
        gaming = np.flatnonzero(~self.improves & (self.score > 0))
        best = gaming[np.argsort(-self.returns[gaming], kind="stable")[:1]]
        return [*np.flatnonzero(self.improves).tolist(), *best.tolist()]


class Terms(NamedTuple):
    """Offers as arrays. `discount` has one row an action; all the other axes broadcast."""

    discount: Floats
    floor: Floats
    cap: Floats

    @classmethod
    def of(cls, instance: SubsidyInstance, *offers: Offer) -> "Terms":
        rates = np.array([offer.rates(instance) for offer in offers]).T
        return cls(rates, np.array([offer.floor for offer in offers]), np.array([o.ceiling for o in offers]))

    def take(self, offers: Indices) -> "Terms":
        if len(self.floor) == 1:
            return self
        return Terms(self.discount[:, offers], self.floor[offers], self.cap[offers])


class Response(NamedTuple):
    cost: Floats  # to the agent; infinite where the way does not reach the threshold
    paid: Floats
    gain: Floats  # in quality


@dataclass(frozen=True)
class Way:
    """Reach the threshold with `first`, or mix in `second` so as to hit an `aim`."""

    first: int
    second: int | None = None
    aim: Literal["floor", "cap", "quality"] | None = None
    root: int = 1  # squared costs can give two mixes with the same subsidy

    def respond(
        self, market: Market, terms: Terms, distance: Floats, level: Floats | None = None
    ) -> Response:
        """`level` is the subsidy or the quality gain aimed at; by default the floor or the cap."""
        second = self.first if self.second is None else self.second
        if level is None:
            # In a batch of offers, some may have no floor to aim at.
            level = terms.cap if self.aim == "cap" else np.where(terms.floor > 0, terms.floor, np.nan)
        with np.errstate(all="ignore"):
            units, extra = self.units(market, terms, distance, level)

            def total(each: Floats) -> Floats:
                return each[self.first] * units + each[second] * extra

            gross, saved = total(market.cost), total(terms.discount)
            amount = saved if market.power == 1 else saved * (2 * gross - saved)
            qualifies = (amount >= terms.floor * (1 - TIE)) & (amount <= terms.cap * (1 + TIE))
            paid = np.where(qualifies, amount, 0.0)
            least = np.minimum(market.cost[self.first] * units, market.cost[second] * extra)
            real = (least >= -TIE * gross) & (total(market.score) >= distance * (1 - TIE))
            return Response(np.where(real, gross**market.power - paid, np.inf), paid, total(market.quality))

    def units(self, market: Market, terms: Terms, distance: Floats, level: Floats) -> tuple[Floats, Floats]:
        """How much of `first` and of `second` is bought. Either is negative or NaN if no such mix exists."""
        i, j = self.first, self.second
        if j is None:
            units = distance / market.score[i] if self.aim is None else units_for(market, terms, i, level)
            return units + 0 * distance, 0 * distance
        alone, swap = distance / market.score[i], market.score[j] / market.score[i]

        def line(each: Floats) -> tuple[Floats, Floats]:
            """A total as a function of the units of `second`, with the score held at the threshold."""
            return each[i] * alone, each[j] - swap * each[i]

        start, slope = line(market.quality if self.aim == "quality" else terms.discount)
        if self.aim == "quality" or market.power == 1:
            extra = (level - start) / slope
        else:
            both, both_slope = line(2 * market.cost[:, None] - terms.discount)
            half = (start * both_slope + slope * both) / 2
            extra = root(slope * both_slope, half, start * both - level, self.root)
        return alone - swap * extra, extra


def units_for(market: Market, terms: Terms, action: int, amount: Floats) -> Floats:
    """The units of one action whose discount comes to `amount`."""
    rate = terms.discount[action]
    return amount / rate if market.power == 1 else np.sqrt(amount / (rate * (2 * market.cost[action] - rate)))


def root(a: Floats, half_b: Floats, c: Floats, sign: int) -> Floats:
    """A root of a x^2 + 2 half_b x + c, in whichever form avoids cancellation."""
    radical = sign * np.sqrt(half_b**2 - a * c)
    return np.where(half_b * sign > 0, -c / (half_b + radical), (radical - half_b) / a)


def ways(market: Market, terms: Terms) -> list[Way]:
    """Ways that include a best response at every distance, under every one of the offers."""
    discounted = [i for i in market.useful if terms.discount[i].any()]
    aims: list[Literal["floor", "cap"]] = []
    aims += ["floor"] if terms.floor.any() else []
    aims += ["cap"] if np.isfinite(terms.cap).any() else []
    found = [Way(i) for i in market.useful if market.score[i] > 0]
    found += [Way(i, aim="floor") for i in discounted if market.score[i] > 0 and "floor" in aims]
    for i, j in pairs(market):
        if i in discounted or j in discounted:
            found += [Way(i, j, aim, root) for aim in aims for root in (1, -1)[: market.power]]
    return found


def pairs(market: Market) -> Iterator[tuple[int, int]]:
    """Pairs of useful actions whose first raises the score."""
    for i, j in combinations(market.useful, 2):
        if market.score[i] > 0 or market.score[j] > 0:
            yield (i, j) if market.score[i] > 0 else (j, i)


def respond_all(market: Market, terms: Terms, distance: Floats, options: list[Way]) -> Response:
    """Every way's response, one row a way."""
    if not options:
        return Response(*np.full((3, 1, *np.shape(distance)), np.inf))
    by_way = (way.respond(market, terms, distance) for way in options)
    return Response(*map(np.array, zip(*by_way, strict=True)))


def cheapest(market: Market, cost: Floats) -> Flags:
    """Which rows are best responses. None is, for an agent who would rather stay rejected."""
    least = cost.min(axis=0)
    return (cost <= least * (1 + TIE)) & (least <= market.reward * (1 + TIE))


def most_improving(market: Market, responses: Response) -> Indices:
    """The row that each agent takes unadvised: most quality, then least subsidy. -1 if it stays."""
    tied = cheapest(market, responses.cost)
    gain = np.where(tied, responses.gain, -np.inf)
    size = np.abs(np.where(tied, responses.gain, 0)).max(axis=0)
    tied &= gain >= gain.max(axis=0) - TIE * size
    return np.where(tied.any(axis=0), np.where(tied, responses.paid, np.inf).argmin(axis=0), -1)


def cutoffs(market: Market, terms: Terms, options: list[Way]) -> Floats:
    """Distances between which the best ways do not change: a sorted row an offer, ending at its reach."""
    formulas = _OfferCutoffs(market, terms)
    reach = market.outlay * (market.score[:, None] / (market.cost[:, None] - terms.discount)).max(axis=0)
    found = [0 * reach, reach, market.margin + 0 * reach]
    with np.errstate(all="ignore"):
        for way in options:
            if way.aim is None:
                found += [formulas.spent(way.first), *(formulas.pure(way.first, x) for x in ("floor", "cap"))]
            elif way.second is None:
                found.append(formulas.even(way.first, way.aim))
            elif way.root == 1:
                found.extend(formulas.of_mix(way.first, way.second, way.aim))
    return np.sort(np.clip(np.nan_to_num(np.array(found)), 0, reach), axis=0).T


class _OfferCutoffs(CutoffFormulas):
    """The formulas on arrays of offers. A cutoff that no agent's choice turns on does no harm."""

    def __init__(self, market: Market, terms: Terms) -> None:
        per_unit = list(market.cost), list(market.score), list(terms.discount)
        super().__init__(*per_unit, market.returns.max(), market.power, market.outlay)
        self.market, self.terms = market, terms

    def amount(self, level: str) -> Floats:
        return self.terms.cap if level == "cap" else self.terms.floor

    def alone(self, i: int, level: str) -> Floats:
        return units_for(self.market, self.terms, i, self.amount(level))

    def of_mix(self, first: int, second: int, level: str) -> Floats:
        """Where a mix costs the reward, and where it costs as much as going unaided."""
        found = np.zeros((2, len(self.terms.floor)))
        for i, j in ((first, second), (second, first)):
            is_deeper = self.discount[i] / self.cost[i] >= self.discount[j] / self.cost[j]
            if is_deeper.any():
                part = np.abs(self.excess(i)) / (np.abs(self.excess(i)) + np.abs(self.excess(j)))
                found = np.where(
                    is_deeper, [self.mix_spent(i, j, level), self.mix_paid(i, j, level, part)], found
                )
        return found
