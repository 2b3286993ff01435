"""A block is one offer and the groups that get it.

Its regimes are boxes of offers, each with one pattern a market.

A point has these coordinates: the depth of each discount, as a share of the lowest cost; the outlay on one
action at which the cap is reached; the floor's outlay as a share of that; the threshold, if it is chosen; the
share of a tied atom that declines; and,
for each group that can be advised, the quality and the subsidy that advice adds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.search import simplex
from milp_mech.subsidy.bounds.cutoffs.likelihood import Likelihood
from milp_mech.subsidy.bounds.cutoffs.regimes import Affordable, Move, Pattern, Patterns, Scope
from milp_mech.subsidy.bounds.cutoffs.slabs import Slabs
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.proof.goal import THRESHOLD, Key

# Beyond this many regimes a block is too large to search.
MOST_REGIMES = 4000
# How many times a cell can be cut where an atom lands on a step of the likelihood.
LANDINGS = 12


class TooManyRegimes(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Member:
    """A group whose response to the block's offer is measured."""

    group: int
    game: Game
    slabs: Slabs
    view: int  # which of the block's markets it faces
    names: tuple[str, ...]  # the figures that are needed
    unaided: bool = False  # it is measured without the offer, as the baseline of a chosen threshold
    probes: tuple[float, ...] = ()  # scores at which the cost of acceptance is needed

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.game.likelihood, self.game.quality_tie)

    @property
    def can_land(self) -> bool:
        """Whether one atom can matter enough to cut a cell where it lands on a knot."""
        population = self.game.group.population
        return bool(
            population.mass[population.is_atom].max(initial=0) > (1e-4 if self.likelihood.has_steps else 2e-3)
        )


@dataclass(frozen=True, eq=False)
class Regime:
    patterns: tuple[Pattern, ...]  # one a market
    at_least_zero: Floats  # rows on the depths and 1
    zero: Floats
    depths: Floats | None = None  # if they are fixed

    @cached_property
    def reference(self) -> tuple[int, int] | None:
        """The market and action whose outlay measures the floor and the cap. None if there are neither."""
        return next(
            ((view, own.measure) for view, own in enumerate(self.patterns) if own.measure is not None), None
        )


class Corner(NamedTuple):
    """Where the nearest taker mixes a dearer and a cheaper action than going unaided, its place depends on
    the ratio of their two differences, even as both vanish. So their depths give way to two other
    coordinates: the sum of the differences, and the dearer action's share of it."""

    view: int
    move: Move
    places: list[int]
    ties: Floats  # the depth at which each action ties with going unaided
    scales: Floats


@dataclass(frozen=True)
class Frame:
    """What all blocks of one search share."""

    instance: SubsidyInstance
    money: float  # the unit of money figures
    advice: bool
    any_quality: bool  # see Scope
    linear: bool  # the designer only maximises one weighted sum, so it never needs to split agents
    thresholds: tuple[float, float]  # equal if the threshold is fixed

    @property
    def chooses_threshold(self) -> bool:
        return self.thresholds[0] < self.thresholds[1]

    @cached_property
    def span(self) -> float:
        """The unit in which the threshold is a figure."""
        return max(Market.of(self.instance, group).margin for group in self.instance.groups)


class Block:
    def __init__(
        self, frame: Frame, members: Sequence[Member], markets: Sequence[Market], deepest: Floats
    ) -> None:
        """`deepest` is the largest discount on each action."""
        self.frame, self.members, self.markets = frame, list(members), list(markets)
        self.actions = np.flatnonzero(deepest > 0).tolist()
        self.unit_cost = np.min([market.cost for market in markets], axis=0)
        self.deepest = (deepest / self.unit_cost)[self.actions]
        scope = Scope(frame.advice, frame.any_quality, shared=len(markets) > 1)
        self.views = [Patterns(market, self.actions, scope) for market in markets]
        self.regimes = self._regimes()
        self.cap, self.floor, self.threshold = (len(self.actions) + n for n in range(3))
        self.splits = [
            frame.advice and not frame.linear and bool(member.game.group.population.is_atom.any())
            for member in members
        ]
        # For each member that can be split: the share of an atom at the near cutoff that is told to decline.
        first_share = self.threshold + frame.chooses_threshold
        self.declines = dict(zip(np.flatnonzero(self.splits).tolist(), count(first_share), strict=False))
        self.offer_width = first_share + len(self.declines)
        advised = [
            number
            for number, member in enumerate(members)
            if member.names
            and not member.unaided
            and (self.splits[number] or any(self.has_ties(r, member) for r in self.regimes))
        ]
        # Where each advised member's two coordinates start, and where each member's cutoffs do.
        self.advice = {number: self.offer_width + 2 * place for place, number in enumerate(advised)}
        self.width = self.offer_width + 2 * len(advised)
        counts = [
            max(len(self.pattern(regime, member).bands) for regime in self.regimes) + 1 for member in members
        ]
        self.windows = np.cumsum([0, *counts]).tolist()
        # An error is blamed on a coordinate, a window, a step, the slabs' detail, old advice, or
        # the discretizer.
        self.landing, self.zone_detail, self.band_detail, self.stale, self.data = (
            self.width + self.windows[-1] + n for n in range(5)
        )
        self.landing_slots = LANDINGS * any(m.can_land for m in members)

    def pattern(self, regime: Regime, member: Member) -> Pattern:
        if member.unaided:
            nobody = self.views[member.view].nobody
            return replace(nobody, bands=(nobody.bands[0]._replace(moves=nobody.bands[0].moves[:1]),))
        return regime.patterns[member.view]

    def has_ties(self, regime: Regime, member: Member) -> bool:
        return any(len(band.moves) > 1 for band in self.pattern(regime, member).bands)

    @cached_property
    def keys(self) -> list[Key]:
        keys = []
        for member in self.members:
            keys += [Key(member.group, "baseline" if member.unaided else name) for name in member.names]
            keys += [Key(member.group, "cost" if member.names else "cost_unstated", s) for s in member.probes]
        return keys + [THRESHOLD] * self.frame.chooses_threshold

    @cached_property
    def least_price(self) -> float:
        """The least share of an action's cost that an agent still pays."""
        return 1 - float(self.deepest.max(initial=0))

    @cached_property
    def advice_limits(self) -> Floats:
        """The most that advice can change a group's quality gain and subsidy."""
        market = self.markets[0]
        return np.array([1, market.reward / self.least_price**market.power / self.frame.money])

    @cached_property
    def corners(self) -> dict[Regime, "Corner"]:
        found = {}
        for regime in self.regimes:
            for view, pattern in reversed(list(enumerate(regime.patterns))):
                near = next(
                    (own for own in pattern.cutoffs if own.kind == "even" and own.move.level == "floor"), None
                )
                if (
                    near
                    and near.move.second is not None
                    and self.views[view].reach[near.move.second] < self.views[view].best
                ):
                    pair = near.move.first, near.move.second
                    places = [self.actions.index(i) for i in pair]
                    ties = [1 - self.views[view].reach[i] / self.views[view].best for i in pair]
                    scales = [self.markets[view].cost[i] / self.unit_cost[i] for i in pair]
                    found[regime] = Corner(view, near.move, places, np.array(ties), np.array(scales))
        return found

    def depths(self, regime: Regime, point: Sequence[Any] | Floats) -> list[Any]:
        """The depth of each discount, from numbers or forms for the coordinates."""
        depths = list(point[: self.cap])
        if corner := self.corners.get(regime):
            (i, j), (tie_i, tie_j), (scale_i, scale_j) = (
                corner.places,
                corner.ties.tolist(),
                corner.scales.tolist(),
            )
            dearer = point[i] * point[j]
            depths[i], depths[j] = (tie_i - dearer) * scale_i, (point[i] - dearer + tie_j) * scale_j
        return depths

    def box(self, regime: Regime) -> tuple[Floats, Floats]:
        low, high = np.zeros((2, self.width))
        low[: self.cap], high[: self.cap] = (
            (0, self.deepest) if regime.depths is None else (regime.depths,) * 2
        )
        if corner := self.corners.get(regime):
            high[corner.places] = corner.ties[0] - corner.ties[1], 1
        if regime.reference is not None:
            costs = np.array([market.cost[self.actions] for market in self.markets])
            high[self.cap] = (costs.max(axis=0) / costs.min(axis=0)).max() ** (
                1 / self.markets[0].power
            ) / self.least_price
            # Where there is no cap, or nobody gets past the floor, one coordinate serves for both.
            low[self.floor], high[self.floor] = (
                len(self.markets) == 1
                and (regime.patterns[0].levels <= {"unpaid", "floor"} or not regime.patterns[0].capped),
                1,
            )
        if self.frame.chooses_threshold:
            low[self.threshold], high[self.threshold] = self.frame.thresholds
        for number, start in self.advice.items():
            if self.has_ties(regime, self.members[number]):
                low[start : start + 2], high[start : start + 2] = -self.advice_limits, self.advice_limits
        return low, high

    def root_boxes(self, regime: Regime) -> Iterator[tuple[Floats, Floats]]:
        """Parts of the regime's box that hold a match for each of its mechanisms.

        With one market, a cap can come down until it meets the floor or the farthest agent just reaches it.
        And a decision maker without limits never sets a floor above the most that one decision can gain.
        """
        low, high = self.box(regime)
        pattern, market = regime.patterns[0], self.markets[0]
        ends = (band.end.move for band in pattern.bands if band.end.kind == "pure")
        first = next((move.first for move in ends if move.level == "cap"), pattern.measure)
        if len(self.markets) > 1 or first is None or not market.score[first]:
            yield low, high
            return
        farthest = self.frame.thresholds[1] - min(
            member.game.group.population.score_range[0] for member in self.members
        )
        # A discount of less than half leaves an outlay of at most 2. A deeper one pays at least
        # half of the outlay.
        at_floor = (
            2 * max(1.0, self.frame.money / market.reward) ** (1 / market.power) if self.frame.linear else 2.0
        )
        useful = max(at_floor, farthest / (market.returns[first] * market.outlay) * (1 + 1e-6)) * (
            1 if first == pattern.measure else 2
        )
        yield low, np.where(np.arange(self.width) == self.cap, np.minimum(high, useful), high)
        if not self.frame.linear and useful < high[self.cap]:
            low = low.copy()
            low[[self.cap, self.floor]] = useful, 1
            yield low, high

    def offer(self, regime: Regime, point: Floats) -> Offer:
        rates = np.zeros(len(self.unit_cost))
        rates[self.actions] = (
            np.clip(self.depths(regime, point), 0, self.deepest) * self.unit_cost[self.actions]
        )
        if regime.reference is None:
            return Offer.from_rates(self.frame.instance, rates, 0.0, np.inf)
        view, action = regime.reference
        market = self.markets[view]
        depth = rates[action] / market.cost[action]
        cap = (
            market.reward
            * (depth if market.power == 1 else depth * (2 - depth))
            * point[self.cap] ** market.power
        )
        return Offer.from_rates(
            self.frame.instance,
            rates,
            cap * min(point[self.floor], 1) ** market.power,
            cap if regime.patterns[0].capped else np.inf,
        )

    def _regimes(self) -> list[Regime]:
        none = np.zeros((0, len(self.actions) + 1))
        regimes = [Regime(tuple(view.nobody for view in self.views), none, none, np.zeros(len(self.actions)))]
        if not self.actions:
            return regimes
        partial = [Regime((), none, none)]
        for view in self.views:
            every = list(islice(view.all(), 4 * MOST_REGIMES))
            patterns = list({pattern.key: pattern for pattern in every}.values())
            if len(every) == 4 * MOST_REGIMES or len(patterns) * len(partial) > MOST_REGIMES * len(
                self.views
            ):
                raise TooManyRegimes
            partial = self._feasible(
                [self._extended(regime, view, own) for regime in partial for own in patterns]
            )
        if len(partial) > MOST_REGIMES:
            raise TooManyRegimes
        regimes += [regime for regime in partial if _is_needed(regime)]
        limits = np.zeros(len(self.unit_cost))
        limits[self.actions] = self.deepest
        if len(self.views) == 1 and (tie := self.views[0].minimum_discounts(limits)):
            regimes.append(Regime((tie[0],), none, none, tie[1][self.actions]))
        return regimes

    def _extended(self, regime: Regime, view: Patterns, pattern: Pattern) -> Regime:
        if len(self.views) == 1 and pattern.measure is not None:
            # A cap that no agent can afford to reach does what the highest affordable one does.
            pattern = replace(
                pattern,
                conditions=(*pattern.conditions, Affordable(Move(pattern.measure, None, "cap"), True)),
            )
        columns, scale = [*self.actions, -1], np.append((self.unit_cost / view.market.cost)[self.actions], 1)
        more = (
            np.reshape(rows, (-1, len(self.unit_cost) + 1))[:, columns] * scale
            for rows in (pattern.at_least_zero, pattern.zero)
        )
        merged = (
            np.unique(np.vstack(rows), axis=0)
            for rows in zip((regime.at_least_zero, regime.zero), more, strict=True)
        )
        return Regime((*regime.patterns, pattern), *merged)

    def _feasible(self, regimes: list[Regime]) -> list[Regime]:
        """Those whose conditions on the depths can be met."""
        systems = [np.vstack([regime.at_least_zero, regime.zero, -regime.zero]) for regime in regimes]
        rows = np.zeros((len(regimes), max(map(len, systems), default=0) + 1, len(self.actions) + 1))
        for padded, system in zip(rows, systems, strict=True):
            padded[: len(system)] = system
        half = self.deepest / 2
        optima = simplex.maximise(
            np.zeros((len(regimes), len(half))), rows[:, :, :-1] * half, rows @ np.append(half, 1)
        )
        return [regime for regime, bound in zip(regimes, optima.bound, strict=True) if bound > -np.inf]


def _is_needed(regime: Regime) -> bool:
    """Not if nobody is paid, nor if no market meets the cap: it could come down until one does."""
    levels = set().union(*(own.levels for own in regime.patterns))
    has_ties = any(len(band.moves) > 1 for own in regime.patterns for band in own.bands)
    return levels != {"unpaid"} and (has_ties or "cap" in levels or "exact" not in levels)
