"""The best recommendation for an offer, at given prices of quality and of subsidy.

Agents are advised in slots, which are narrow ranges of score. A policy gives each slot one instruction.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import PADDING, ROUNDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, Sums, along
from milp_mech.subsidy.game.classification.responses import Market, Terms, Way
from milp_mech.subsidy.game.classification.scoring import is_best_response

# Agents are advised in this many slots of score, and towards this many levels of quality besides the knots.
SLOTS, TARGETS = 2048, 256
# The places of the only two sums that a policy is chosen for.
GAIN_AND_SUBSIDY = [Sums._fields.index("quality_gain"), Sums._fields.index("subsidy")]


class Mixing(NamedTuple):
    """Agents who can end at any quality u in [low, high] for one net cost.

    Their outlay at full price is then `gross + slope * (u - origin)`. `gross` has a row for each case to try.
    """

    low: Floats
    high: Floats
    origin: Floats
    gross: Floats
    slope: float
    power: int


def outlay_for_quality(market: Market, i: int, j: int) -> float:
    """The extra outlay at full price for a unit of quality, when j replaces i at the same score."""
    gain = market.quality[j] / market.score[j] - market.quality[i] / market.score[i]
    return float((1 / market.returns[j] - 1 / market.returns[i]) / gain) if gain else np.inf


def peaks(curve: Curve, mix: Mixing, gain_price: Floats, pay_price: Floats) -> tuple[Floats, Floats]:
    """The best local maximum of `gain_price * l(u) - pay_price * outlay^p` inside each range.

    Returns its value without the term in `gross^p`, a row for each row of `gross` (-inf if the ends are
    best), and where it is for the first row. All rows choose from the same candidates, so the value is convex
    in `gross`.
    """
    is_step = np.diff(curve.x, prepend=-np.inf, append=np.inf) == 0
    possible = np.flatnonzero(_may_peak(curve, mix, gain_price, pay_price) | is_step[:-1] | is_step[1:])
    first = np.searchsorted(curve.x[possible], mix.low)
    stop = np.searchsorted(curve.x[possible], mix.high, "right")
    owner, knot = spans(np.maximum(first - 1, 0), np.where(np.isfinite(mix.high), stop, 0))
    knot = possible[knot]
    # Unlike indexing, `take` keeps each row contiguous, which makes the extremes below far quicker.
    low, high, origin, gross = mix.low[owner], mix.high[owner], mix.origin[owner], mix.gross.take(owner, 1)
    gain_price, pay_price, at = gain_price[owner], pay_price[owner], curve.x[knot]
    best, where = np.full(mix.gross.shape, -np.inf), np.full(len(mix.low), np.nan)

    def worth(pairs: Indices, quality: Floats, label: Floats) -> Floats:
        extra = mix.slope * (quality - origin[pairs])
        cost = pay_price[pairs] * extra * (2 * gross.take(pairs, 1) + extra) ** (mix.power - 1)
        return gain_price[pairs] * label - cost

    marginal = pay_price * mix.slope * (2 * (gross + mix.slope * (at - origin))) ** (mix.power - 1)
    before, after = gain_price * curve.slopes[knot], gain_price * curve.slopes[knot + 1]
    turns = (before >= marginal.min(axis=0)) & (after <= marginal.max(axis=0))
    pairs = np.flatnonzero((turns | is_step[knot] | is_step[knot + 1]) & (at >= low))
    candidates = [(owner[pairs], at[pairs], worth(pairs, at[pairs], curve.y[knot[pairs]]))]
    if mix.power == 2 and mix.slope:
        start, end = np.maximum(at, low), np.minimum(np.append(curve.x, np.inf)[knot + 1], high)
        with np.errstate(all="ignore"):
            level = origin + (after / (2 * pay_price * mix.slope) - gross) / mix.slope
        inside = (pay_price > 0) & (level.max(axis=0) >= start) & (level.min(axis=0) <= end) & (start <= end)
        pairs = np.flatnonzero(inside)
        level = np.clip(np.nan_to_num(level.take(pairs, 1)), start[pairs], end[pairs])
        candidates.insert(
            0, (owner[pairs], level[0], worth(pairs, level, curve.on_piece(knot[pairs] + 1, level)))
        )
    owner, places, values = (np.concatenate(parts, axis=-1) for parts in zip(*candidates, strict=True))
    for row, value in zip(best, values, strict=True):
        np.maximum.at(row, owner, value)
    won = np.isfinite(values[0]) & (values[0] == best[0, owner])
    where[owner[won]] = places[won]
    return best, where


def _may_peak(curve: Curve, mix: Mixing, gain_price: Floats, pay_price: Floats) -> Flags:
    """The knots at or just after which some agent's worth may peak. It spares most of the work."""
    live = np.isfinite(mix.high)
    if not (live.any() and (gain_price[live] > 0).all()):
        return np.ones(len(curve.x), dtype=bool)
    outlay = mix.gross[:, None, live] + mix.slope * (np.array([mix.low, mix.high]) - mix.origin)[:, live]
    marginal = (pay_price / gain_price)[live] * mix.slope * (2 * outlay) ** (mix.power - 1)
    before, after = curve.slopes[:-1], curve.slopes[1:]
    return (after <= marginal.max() + TIE) & (np.maximum(before, after) >= marginal.min() - TIE)


def thinned(curve: Curve, knots: int) -> Curve:
    """The curve on about so many of its knots, with its distance from the full one. Steps stay."""
    stride = len(curve.x) // knots
    if stride < 2:
        return Curve(curve.x, curve.y)
    same = np.diff(curve.x, prepend=curve.x[0], append=curve.x[-1]) == 0
    kept = (np.arange(len(curve.x)) % stride == 0) | same[:-1] | same[1:]
    thin = Curve(curve.x[kept], curve.y[kept])
    return Curve(thin.x, thin.y, float(np.abs(thin(curve.x) - curve.y)[~kept].max(initial=0)))


@dataclass(frozen=True, eq=False)
class Policy:
    """One instruction for each slot: a way (-1 for none) and, for a mix, the quality to reach."""

    way: Indices
    target: Floats
    sums: Floats  # of all who act, when they follow it


class Adviser:
    """Knows which ways are tied for each slot of agents under one offer."""

    def __init__(self, game: Game, offer: Offer, fineness: float = 1.0) -> None:
        self.game, self.offer, self.fineness = game, offer, fineness
        terms = Terms.of(game.instance, offer)
        stretches = game.stretches(terms)
        tied = stretches.pieces.score[
            responses.cheapest(game.market, stretches.responses.cost).sum(axis=0) > 1
        ]
        if len(tied):
            edges = np.linspace(tied.min(), tied.max(), int(SLOTS * fineness))
            stretches = game.stretches(terms, np.append(edges, self._step_scores()))
        self.stretches, self.unadvised = stretches, game.unadvised(stretches)
        self.finite, pieces = game.group.population.is_finite, stretches.pieces
        # Each atom is a slot, unless there are many and their quality follows their score as in a density.
        apart = np.diff(stretches.interval, prepend=-1) > 0
        if not (
            self.finite and len(pieces.mass) > 4 * SLOTS * fineness and _is_monotone(pieces.quality[:, 0])
        ):
            apart |= pieces.is_atom
            apart[1:] |= pieces.is_atom[:-1]
        self.slot, self.starts = np.cumsum(apart) - 1, np.flatnonzero(apart)
        possible = np.isfinite(stretches.responses.cost)
        self.fixed = [self._follow(way, where) for way, where in zip(stretches.ways, possible, strict=True)]
        mixes = {Way(i, j, "quality"): self._mixing(i, j) for i, j in responses.pairs(game.market)}
        self.mixes = {way: mix for way, mix in mixes.items() if mix is not None}
        self.ways = [*stretches.ways, *self.mixes]
        self.curve = thinned(game.likelihood, int(4 * TARGETS * fineness))

    def best(self, gain_price: float, pay_price: float) -> Policy:
        """Each slot does what is worth most at these prices, and of equals what takes the least subsidy."""
        count, reward = len(self.starts), self.game.market.reward
        unadvised = self._by_slot(self.unadvised)
        options = [unadvised, *self.fixed]
        targets = [np.zeros(count)] * len(options)
        for way, mix in self.mixes.items():
            _, target = peaks(self.curve, mix, np.full(count, gain_price), np.full(count, pay_price))
            target = self._snapped(target, mix)
            options.append(self._follow(way, np.isfinite(target)[self.slot], target[self.slot]))
            targets.append(np.nan_to_num(target))
        sums = np.array(options)
        gain, paid = (sums[:, place] for place in GAIN_AND_SUBSIDY)
        pay_price += TIE * abs(gain_price) / reward
        worth = np.nan_to_num(gain_price * gain - pay_price * paid, nan=-np.inf)
        # Say what to do wherever there is a choice, even if agents would do it unadvised.
        least = TIE * Sums(*unadvised).accepted
        differs = (np.abs(gain - gain[0]) > least) | (np.abs(paid - paid[0]) > least * reward)
        worth[0] = np.where(differs.any(axis=0), -np.inf, np.inf)
        choice, slots = worth.argmax(axis=0), np.arange(count)
        return Policy(choice - 1, np.array(targets)[choice, slots], sums[choice, :, slots].sum(axis=0))

    def recommend(self, policies: Sequence[Policy], shares: Sequence[float]) -> tuple[Band, ...]:
        """The bands that tell each share of the agents to follow its policy."""
        if not len(self.starts):
            return ()
        pieces, starts = self.stretches.pieces, self.starts
        low = np.minimum.reduceat(pieces.score[:, 0], starts)
        high = np.maximum.reduceat(pieces.score[:, 1], starts)
        differs = np.diff([part for policy in policies for part in (policy.way, policy.target)]).any(axis=0)
        same_score = (low[1:] == high[:-1]) & (low[:-1] == high[1:])
        # Agents who share a score but not an instruction are told apart by their quality.
        tie = np.append(0, np.cumsum(~same_score))
        by_quality = np.isin(tie, tie[1:][differs & same_score])
        alone = by_quality | ((low == high) & (not self.finite))
        runs = np.flatnonzero(differs | alone[1:] | alone[:-1]) + 1
        bands = []
        for first, stop in pairwise([0, *runs.tolist(), len(low)]):
            quality = float(pieces.quality[starts[first], 0])
            scores = float(low[first]), float(high[stop - 1])
            qualities = (quality, quality) if by_quality[first] else None
            told: dict[tuple[int, float], float] = defaultdict(float)
            for policy, share in zip(policies, shares, strict=True):
                told[int(policy.way[first]), float(policy.target[first])] += share
            for (number, target), share in told.items():
                if number >= 0:
                    share = 1.0 if share > 1 - ROUNDING else float(share)
                    bands.append(
                        Band(scores, *self._instruction(self.ways[number], target), qualities, share)
                    )
        return tuple(dict.fromkeys(bands))

    def _instruction(self, way: Way, target: float) -> tuple[tuple[str, ...], float | None, float | None]:
        """A band's `use`, `until_quality` and `until_subsidy`."""
        use = tuple(self.game.instance.action_names[i] for i in (way.first, way.second) if i is not None)
        subsidy = {"floor": self.offer.floor, "cap": self.offer.cap}.get(way.aim or "")
        return use, target if way.aim == "quality" else None, subsidy

    def _step_scores(self) -> Floats:
        """Where a step of the likelihood comes within reach, or is left behind."""
        game, market, pieces = self.game, self.game.market, self.game.group.population
        rates = [0.0, *(market.quality[i] / market.score[i] for i in market.useful if market.score[i])]
        after = (replace(pieces, quality=pieces.quality + r * (game.threshold - pieces.score)) for r in rates)
        steps, _ = game.likelihood.steps
        return np.concatenate([moved.scores_at(steps) for moved in after]) if len(steps) else steps

    def _by_slot(self, sums: Floats) -> Floats:
        return np.add.reduceat(sums, self.starts, axis=1)

    def _follow(self, way: Way, possible: Flags, aim: Floats | None = None) -> Floats:
        """Each slot's sums under a way: NaN unless that is a best response for all of the slot."""
        chosen, sums = np.flatnonzero(possible), np.full(self.unadvised.shape, np.nan)
        found, cost = self.game.follow(self.stretches, chosen, way, None if aim is None else aim[chosen])
        sums[:, chosen] = np.where(is_best_response(self.game, self.stretches, chosen, cost), found, np.nan)
        return self._by_slot(sums)

    def _mixing(self, i: int, j: int) -> Mixing | None:
        """The qualities that a whole slot can reach by mixing two actions that cost it the same."""
        market, pieces, terms = self.game.market, self.stretches.pieces, self.stretches.terms
        net = (market.cost - terms.discount[:, 0])[[i, j]] * market.score[[j, i]]
        if not market.score[[i, j]].all() or abs(net[0] - net[1]) > TIE * net[0]:
            return None
        if np.isinf(slope := outlay_for_quality(market, i, j)):
            return None
        score, quality = along(pieces.score), along(pieces.quality)
        ways = [way for way in self.stretches.ways if {way.first, way.second} <= {i, j, None}]
        cost, paid, gain = responses.respond_all(market, terms, self.game.threshold - score, ways)
        tied = responses.cheapest(market, cost) & ((paid > 0) | (self.offer.floor == 0))
        least = quality + np.where(tied, gain, np.inf).min(axis=0)
        most = quality + np.where(tied, gain, -np.inf).max(axis=0)
        low = np.maximum.reduceat(least.max(axis=0), self.starts)
        high = np.minimum.reduceat(most.min(axis=0), self.starts)
        with np.errstate(invalid="ignore"):
            high = high - PADDING * (high - low) - self.game.quality_tie  # the far end is a plain way
        low, high = np.where(low < high, [low, high], np.inf)
        middle = (self.starts + np.append(self.starts[1:], len(pieces.mass))) // 2
        units = (self.game.threshold - score[1, middle]) / market.score[i]
        origin, gross = quality[1, middle] + units * market.quality[i], units * market.cost[i]
        return Mixing(low, high, origin, gross[None], slope, market.power)

    def _snapped(self, target: Floats, mix: Mixing) -> Floats:
        """Round the targets between knots, so that neighbouring slots share a band."""
        can_mix = mix.low < mix.high
        step = (mix.high[can_mix] - mix.low[can_mix]).max(initial=0) / (TARGETS * self.fineness)
        if not step or mix.power == 1:
            return target
        rounded = np.round(target / step) * step
        stays = np.isin(target, self.curve.x) | (rounded < mix.low) | (rounded > mix.high)
        return np.where(stays, target, rounded)


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
