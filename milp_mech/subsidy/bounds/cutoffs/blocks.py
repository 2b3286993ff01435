"""A block is one offer and the groups that get it. A point of a block has these coordinates, in order:

- the depth of each discount, as a share of the action's lowest cost;
- the outlay on the regime's reference action at which the cap is reached;
- the floor's outlay, as a share of that;
- the threshold, if it is chosen;
- for each group whose atoms advice can split, the share of an indifferent atom that declines;
- for each group that can be advised, the quality and the subsidy that advice adds.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import PADDING
from milp_mech.core.types import Floats
from milp_mech.search.affine import Affine
from milp_mech.subsidy.bounds.cutoffs.bins import Binning
from milp_mech.subsidy.bounds.cutoffs.likelihood import Likelihood
from milp_mech.subsidy.bounds.cutoffs.patterns import Hull, Pattern, Scope
from milp_mech.subsidy.bounds.cutoffs.regimes import Regime, TooManyRegimes, corner_of, list_regimes
from milp_mech.subsidy.data.figures import Scales
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.proof.goal import THRESHOLD, Goal, Key, Probe

# No more actions than this are discounted at once.
MOST_ACTIONS = 5
# How many times a cell can be split by the side of a knot on which an atom ends.
MOST_KNOT_SIDES = 12
# Only an atom heavier than this is worth such a split: at a step of the likelihood, and at a mere bend.
HEAVY_AT_STEP, HEAVY_AT_BEND = 1e-4, 2e-3


@dataclass(frozen=True)
class OfferSpace:
    """What all blocks of one search share."""

    instance: SubsidyInstance
    scales: Scales  # the units of the figures
    advice: bool
    any_quality: bool  # see Scope
    linear: bool  # the decision maker only maximises its utility, so it never needs to split agents
    thresholds: tuple[float, float]  # equal if the threshold is fixed
    margin: float  # the widest manipulation margin

    @property
    def chooses_threshold(self) -> bool:
        return self.thresholds[0] < self.thresholds[1]


@dataclass(frozen=True, eq=False)
class BlockGroup:
    """A group whose response to the block's offer is measured."""

    index: int  # in the instance
    game: Game
    binning: Binning
    market: int  # which of the block's markets it faces
    names: tuple[str, ...]  # the figures that are needed
    unaided: bool  # it is measured without the offer, as the baseline of a chosen threshold
    probes: tuple[float, ...]  # scores at which the cost of acceptance is needed

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.game.likelihood, self.game.quality_tie)

    @property
    def keys(self) -> list[Key]:
        figures = [Key(self.index, "baseline" if self.unaided else name) for name in self.names]
        cost = "cost" if self.names else "cost_unstated"
        return figures + [Key(self.index, cost, Probe(self.index, score)) for score in self.probes]

    @property
    def has_heavy_atom(self) -> bool:
        population = self.game.group.population
        heavy = HEAVY_AT_STEP if self.likelihood.has_steps else HEAVY_AT_BEND
        return bool((population.mass[population.is_atom] > heavy).any())


class ErrorSources(NamedTuple):
    """Places in an array of error by source. Each coordinate comes first, and then each cutoff's window."""

    knot: int  # an atom may end on either side of a knot of the likelihood
    cutoff_bins: int  # the bins near cutoffs are coarse
    band_bins: int  # those within bands are
    old_cuts: int  # advice was last bounded in another direction than the prices now want
    data: int  # the discretizer, and whatever else no refinement reduces

    @property
    def total(self) -> int:
        return self.data + 1


class OfferBlock:
    def __init__(
        self, space: OfferSpace, groups: Sequence[BlockGroup], markets: Sequence[Market], deepest: Floats
    ) -> None:
        """`deepest` is the largest discount on each action."""
        self.space, self.groups, self.markets = space, groups, markets
        self.keys = [key for group in groups for key in group.keys]
        self.keys += [THRESHOLD] if space.chooses_threshold else []
        self.power = space.instance.cost_power
        self.actions = np.flatnonzero(deepest > 0).tolist()
        self.unit_cost = np.min([market.cost for market in markets], axis=0)
        self.deepest = (deepest / self.unit_cost)[self.actions]
        self.least_price = 1 - float(self.deepest.max(initial=0))  # the share of a cost that is still paid
        scope = Scope(space.advice, space.any_quality, shared=len(markets) > 1)
        self.hulls = [Hull(market, self.actions, scope) for market in markets]
        self.regimes = list_regimes(self.hulls, self.unit_cost, self.deepest)
        self.corners = {regime: corner_of(regime, self.hulls, self.unit_cost) for regime in self.regimes}

        # The place of each coordinate. `declines` and `advice` are by the group's number in the block.
        self.cap, self.floor, self.threshold = range(len(self.actions), len(self.actions) + 3)
        self.width = self.threshold + space.chooses_threshold
        self.declines: dict[int, int] = {}
        for number, group in enumerate(groups):
            if space.advice and not space.linear and group.game.group.population.is_atom.any():
                self.declines[number] = self.width
                self.width += 1
        self.offer_width = self.width
        self.advice: dict[int, slice] = {}
        for number, group in enumerate(groups):
            has_ties = any(self.pattern(regime, group).has_ties for regime in self.regimes)
            if group.names and not group.unaided and (has_ties or number in self.declines):
                self.advice[number] = slice(self.width, self.width + 2)
                self.width += 2

        # The groups' cutoffs are numbered end to end. The first of each group is the threshold.
        counts = [max(len(self.pattern(r, group).bands) for r in self.regimes) + 1 for group in groups]
        self.first_cutoff = np.cumsum([0, *counts]).tolist()
        self.sources = ErrorSources(*(self.width + sum(counts) + n for n in range(5)))
        self.knot_slots = MOST_KNOT_SIDES if any(group.has_heavy_atom for group in groups) else 0

    def pattern(self, regime: Regime, group: BlockGroup) -> Pattern:
        return self.hulls[group.market].baseline if group.unaided else regime.patterns[group.market]

    def cutoffs(self, regime: Regime, number: int) -> slice:
        """The numbers of one group's cutoffs."""
        first = self.first_cutoff[number]
        return slice(first, first + len(self.pattern(regime, self.groups[number]).bands) + 1)

    @cached_property
    def advice_limits(self) -> Floats:
        """The most that advice can change a group's quality gain and subsidy."""
        return np.array(
            [1, self.space.instance.reward / self.least_price**self.power / self.space.scales.money]
        )

    def depths(self, regime: Regime, point: Sequence[Affine] | Floats) -> list[Affine]:
        """The depth of each discount, from numbers or forms for the coordinates."""
        depths = list(point[: self.cap])
        if corner := self.corners[regime]:
            i, j = corner.places
            ties, scales = corner.ties.tolist(), corner.scales.tolist()
            dearer = point[i] * point[j]
            depths[i] = (ties[0] - dearer) * scales[0]
            depths[j] = (point[i] - dearer + ties[1]) * scales[1]
        return depths

    def box(self, regime: Regime) -> tuple[Floats, Floats]:
        """The least and most of each coordinate in a regime."""
        low, high = np.zeros((2, self.width))
        if regime.depths is None:
            high[: self.cap] = self.deepest
        else:
            low[: self.cap] = high[: self.cap] = regime.depths
        if corner := self.corners[regime]:
            high[corner.places] = corner.ties[0] - corner.ties[1], 1
        if regime.reference is not None:
            costs = np.array([market.cost[self.actions] for market in self.markets])
            dearest = (costs.max(axis=0) / costs.min(axis=0)).max()
            high[self.cap] = dearest ** (1 / self.power) / self.least_price
            high[self.floor] = 1
            # Where there is no cap, or nobody gets past the floor, one coordinate serves for both.
            only_floor = regime.patterns[0].levels <= {"unpaid", "floor"} or not regime.capped
            if len(self.markets) == 1 and only_floor:
                low[self.floor] = 1
        if self.space.chooses_threshold:
            low[self.threshold], high[self.threshold] = self.space.thresholds
        for number, advice in self.advice.items():
            if self.pattern(regime, self.groups[number]).has_ties:
                low[advice], high[advice] = -self.advice_limits, self.advice_limits
        return low, high

    def root_boxes(self, regime: Regime) -> Iterator[tuple[Floats, Floats]]:
        """Parts of the regime's box that hold a match for each of its mechanisms.

        With one market, a cap can come down until it meets the floor or the farthest agent just reaches it.
        That changes no response, so it holds for any objective. Only a decision maker without limits is also
        known never to set a floor above the most that one decision can gain.
        """
        low, high = self.box(regime)
        space, pattern, market = self.space, regime.patterns[0], self.markets[0]
        ends = (band.end.move for band in pattern.bands if band.end.kind == "pure")
        first = next((move.first for move in ends if move.level == "cap"), pattern.measure)
        if len(self.markets) > 1 or first is None or not market.score[first]:
            yield low, high
            return
        farthest = space.thresholds[1] - min(g.game.group.population.score_range[0] for g in self.groups)
        # A discount of less than half leaves an outlay of at most 2. A deeper one pays at least half of it.
        at_floor = (
            2 * max(1.0, space.scales.money / market.reward) ** (1 / self.power) if space.linear else 2.0
        )
        useful = max(at_floor, farthest / (market.returns[first] * market.outlay) * (1 + PADDING))
        if first != pattern.measure:
            useful *= 2
        yield low, np.where(np.arange(self.width) == self.cap, np.minimum(high, useful), high)
        if not space.linear and useful < high[self.cap]:
            low = low.copy()
            low[[self.cap, self.floor]] = useful, 1
            yield low, high

    def offer(self, regime: Regime, point: Floats) -> Offer:
        rates = np.zeros(len(self.unit_cost))
        rates[self.actions] = np.clip(self.depths(regime, point), 0, self.deepest)
        rates *= self.unit_cost
        if regime.reference is None:
            return Offer.from_rates(self.space.instance, rates, 0.0, np.inf)
        market, action = self.markets[regime.reference[0]], regime.reference[1]
        depth = rates[action] / market.cost[action]
        paid_share = depth if self.power == 1 else depth * (2 - depth)
        cap = market.reward * paid_share * point[self.cap] ** self.power
        floor = cap * min(point[self.floor], 1) ** self.power
        return Offer.from_rates(self.space.instance, rates, floor, cap if regime.capped else np.inf)


def blocks_for(goal: Goal, games: Sequence[Game]) -> tuple[list[OfferBlock], bool]:
    """The blocks, and whether they hold every mechanism. Raises TooManyRegimes if one action is too many."""
    instance, design = goal.instance, goal.instance.design
    margin = max(game.market.margin for game in games)
    reach = margin / (1 - design.max_discount) * (1 + PADDING)
    ends = [end for game in games for end in game.group.population.score_range]
    thresholds = (min(ends), max(ends) + reach) if goal.chooses_threshold else (games[0].threshold,) * 2
    # Tied moves cost an agent the same, so its welfare has no say in which of them is better.
    more_quality_is_better = (
        goal.is_plain
        and design.objective.welcomes_quality
        and instance.payoffs.true_positive >= instance.payoffs.false_positive
        and all((np.diff(game.likelihood.y) >= 0).all() for game in games)
    )
    advice = instance.takes_advice and not design.margin
    space = OfferSpace(
        instance, goal.scales, advice, not more_quality_is_better, goal.is_linear, thresholds, margin
    )
    lowest = thresholds[0] - reach * (1 + design.margin / instance.reward)
    binnings = [
        Binning(game, lowest, np.inf if goal.chooses_threshold else game.threshold - game.score_tie)
        for game in games
    ]
    everyone = range(len(games))
    blocks, complete = [], True
    for indices in [everyone] if design.offers == "uniform" else [[g] for g in everyone]:
        deepest = deepest_discounts(instance)[indices[0]]
        block = _largest_block(space, *_groups(goal, binnings, indices), deepest)
        blocks.append(block)
        complete &= len(block.actions) == (deepest > 0).sum() and all(hull.complete for hull in block.hulls)
    return blocks, complete


def _groups(
    goal: Goal, binnings: Sequence[Binning], indices: Sequence[int]
) -> tuple[list[BlockGroup], list[Market]]:
    """The groups that get an offer and, for the first, those who might claim it by not stating theirs."""
    markets: dict[bytes, Market] = {}

    def group(g: int, names: tuple[str, ...], *, unaided: bool = False) -> BlockGroup:
        game = binnings[g].game
        costs = game.market.cost.tobytes()
        markets.setdefault(costs, game.market)
        probes = tuple(probe.score for probe in goal.probes or () if probe.group == g and not unaided)
        return BlockGroup(g, game, binnings[g], list(markets).index(costs), names, unaided, probes)

    groups = [group(g, goal.names) for g in indices]
    if goal.follows_baseline:
        groups += [group(g, ("payoff",), unaided=True) for g in indices]
    if indices[0] == 0:
        groups += [group(g, ()) for g in sorted({probe.group for probe in goal.probes or ()})]
    return groups, list(markets.values())


def _largest_block(
    space: OfferSpace, groups: list[BlockGroup], markets: list[Market], deepest: Floats
) -> OfferBlock:
    """Discount as many of the actions as the search can hold, those with the best return first."""
    ranked = sorted(np.flatnonzero(deepest > 0), key=lambda i: -markets[0].returns[i])

    def block(count: int) -> OfferBlock:
        return OfferBlock(space, groups, markets, deepest * np.isin(np.arange(len(deepest)), ranked[:count]))

    for count in range(min(len(ranked), MOST_ACTIONS), 1, -1):
        with suppress(TooManyRegimes):
            return block(count)
    return block(1)
