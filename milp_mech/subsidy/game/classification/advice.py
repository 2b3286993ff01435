"""The best recommendation for an offer, at given prices of quality and of subsidy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification import responses
from milp_mech.subsidy.game.classification.game import Game, Sums, along
from milp_mech.subsidy.game.classification.responses import Market, Terms, Way
from milp_mech.subsidy.game.classification.scoring import is_best_response

# Agents are advised in this many slots of score, and towards this many levels of quality besides the knots.
SLOTS, TARGETS = 2048, 256
_GAIN, _SUBSIDY = Sums._fields.index("quality_gain"), Sums._fields.index("subsidy")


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
    first, stop = (
        np.searchsorted(curve.x[possible], mix.low),
        np.searchsorted(curve.x[possible], mix.high, "right"),
    )
    owner, knot = spans(np.maximum(first - 1, 0), np.where(np.isfinite(mix.high), stop, 0))
    knot = possible[knot]
    low, high, origin, gross = mix.low[owner], mix.high[owner], mix.origin[owner], mix.gross[:, owner]
    gain_price, pay_price, at = gain_price[owner], pay_price[owner], curve.x[knot]

    def worth(quality: Floats, label: Floats) -> Floats:
        extra = mix.slope * (quality - origin)
        return gain_price * label - pay_price * extra * (2 * gross + extra) ** (mix.power - 1)

    marginal = pay_price * mix.slope * (2 * (gross + mix.slope * (at - origin))) ** (mix.power - 1)
    before, after = gain_price * curve.slopes[knot], gain_price * curve.slopes[knot + 1]
    turns = (
        (before >= marginal.min(axis=0)) & (after <= marginal.max(axis=0)) | is_step[knot] | is_step[knot + 1]
    )
    values, places = np.where(turns & (at >= low), worth(at, curve.y[knot]), -np.inf), at
    if mix.power == 2 and mix.slope:
        start, end = np.maximum(at, low), np.minimum(np.append(curve.x, np.inf)[knot + 1], high)
        with np.errstate(all="ignore"):
            level = origin + (after / (2 * pay_price * mix.slope) - gross) / mix.slope
        inside = (pay_price > 0) & (level.max(axis=0) >= start) & (level.min(axis=0) <= end) & (start <= end)
        level = np.clip(np.nan_to_num(level), start, end)
        smooth = np.where(inside, worth(level, curve.on_piece(knot + 1, level)), -np.inf)
        values, places = np.maximum(values, smooth), np.where(smooth[0] > values[0], level[0], at)
    best, where = np.full(mix.gross.shape, -np.inf), np.full(len(mix.low), np.nan)
    for row, value in zip(best, values, strict=True):
        np.maximum.at(row, owner, value)
    won = np.isfinite(values[0]) & (values[0] == best[0, owner])
    where[owner[won]] = places[won]
    return best, where


def _may_peak(curve: Curve, mix: Mixing, gain_price: Floats, pay_price: Floats) -> np.ndarray:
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
        terms, population = Terms.of(game.instance, offer), game.group.population
        coarse = game.stretches(terms)
        open_scores = coarse.pieces.score[
            responses.cheapest(game.market, coarse.responses.cost).sum(axis=0) > 1
        ]
        edges = (
            np.linspace(open_scores.min(), open_scores.max(), int(SLOTS * fineness))
            if len(open_scores)
            else None
        )
        self.stretches = stretches = game.stretches(
            terms, None if edges is None else np.append(edges, self._step_scores())
        )
        pieces, self.unadvised = stretches.pieces, game.unadvised(stretches)
        # A crowd of atoms whose quality follows their score is advised like a density.
        self.finite = bool(population.is_atom.all())
        crowd = self.finite and len(pieces.mass) > 4 * SLOTS * fineness and _is_monotone(pieces.quality[:, 0])
        apart = (np.diff(stretches.interval, prepend=-1) > 0) | (pieces.is_atom & (not crowd))
        apart[1:] |= pieces.is_atom[:-1] & (not crowd)
        self.slot, self.starts = np.cumsum(apart) - 1, np.flatnonzero(apart)
        self.ways = list(stretches.ways)
        self.fixed = [
            self._follow(way, np.isfinite(cost))
            for way, cost in zip(self.ways, stretches.responses.cost, strict=True)
        ]
        self.mixes = [
            (way, mix) for way, mix in map(self._mixing, responses.pairs(game.market)) if mix is not None
        ]
        self.ways += [way for way, _ in self.mixes]
        self.curve = thinned(game.likelihood, int(4 * TARGETS * fineness))

    def best(self, gain_price: float, pay_price: float) -> Policy:
        """Each slot does what is worth most at these prices, and of equals what takes the least subsidy."""
        count = len(self.starts)
        own = self._by_slot(self.unadvised)
        options, targets = [own, *self.fixed], [np.zeros(count)] * (1 + len(self.fixed))
        for way, mix in self.mixes:
            _, target = peaks(self.curve, mix, np.full(count, gain_price), np.full(count, pay_price))
            target = self._snapped(target, mix)
            options.append(self._follow(way, np.isfinite(target)[self.slot], target[self.slot]))
            targets.append(np.nan_to_num(target))
        sums = np.array(options)
        pay_price += TIE * abs(gain_price) / self.game.market.reward
        worth = np.nan_to_num(gain_price * sums[:, _GAIN] - pay_price * sums[:, _SUBSIDY], nan=-np.inf)
        # Say what to do wherever there is a choice, even if agents would do it unadvised.
        changes = np.abs(sums - own)[:, [_GAIN, _SUBSIDY]] > TIE * own[0] * np.array(
            [[1], [self.game.market.reward]]
        )
        worth[0] = np.where(changes.any(axis=(0, 1)), -np.inf, np.inf)
        choice, slots = worth.argmax(axis=0), np.arange(count)
        return Policy(choice - 1, np.array(targets)[choice, slots], sums[choice, :, slots].sum(axis=0))

    def recommend(self, policies: Sequence[Policy], shares: Sequence[float]) -> tuple[Band, ...]:
        """The bands that tell each share of the agents to follow its policy."""
        if not len(self.starts):
            return ()
        pieces, starts = self.stretches.pieces, self.starts
        low, high = (
            np.minimum.reduceat(pieces.score[:, 0], starts),
            np.maximum.reduceat(pieces.score[:, 1], starts),
        )
        told = np.array([part for policy in policies for part in (policy.way, policy.target)])
        differs, same_score = (
            (np.diff(told) != 0).any(axis=0),
            (low[1:] == high[:-1]) & (low[:-1] == high[1:]),
        )
        # Agents who share a score but not an instruction are told apart by their quality.
        tie = np.append(0, np.cumsum(~same_score))
        by_quality = np.isin(tie, tie[1:][differs & same_score])
        alone = by_quality | ((low == high) & (not self.finite))
        runs = np.flatnonzero(differs | alone[1:] | alone[:-1]) + 1
        bands = []
        for first, stop in pairwise([0, *runs.tolist(), len(low)]):
            quality = float(pieces.quality[starts[first], 0])
            where = (
                (float(low[first]), float(high[stop - 1])),
                (quality, quality) if by_quality[first] else None,
            )
            instructions: dict[tuple[int, float], float] = {}
            for policy, share in zip(policies, shares, strict=True):
                instruction = int(policy.way[first]), float(policy.target[first])
                instructions[instruction] = instructions.get(instruction, 0.0) + share
            bands += [
                self._band(*where, *told, share) for told, share in instructions.items() if told[0] >= 0
            ]
        return tuple(dict.fromkeys(bands))

    def _band(
        self,
        score: tuple[float, float],
        quality: tuple[float, float] | None,
        number: int,
        target: float,
        share: float,
    ) -> Band:
        way, names = self.ways[number], self.game.instance.action_names
        use = tuple(names[i] for i in (way.first, way.second) if i is not None)
        subsidy = {"floor": self.offer.floor, "cap": self.offer.cap}.get(way.aim or "")
        share = 1.0 if share > 1 - 1e-12 else float(share)
        return Band(score, use, target if way.aim == "quality" else None, subsidy, quality, share)

    def _step_scores(self) -> Floats:
        """Where a step of the likelihood comes within reach, or is left behind."""
        game, pieces = self.game, self.game.group.population
        rates = [
            0.0,
            *(
                game.market.quality[i] / game.market.score[i]
                for i in game.market.useful
                if game.market.score[i]
            ),
        ]
        landed = (
            replace(pieces, quality=pieces.quality + rate * (game.threshold - pieces.score)) for rate in rates
        )
        return np.concatenate(
            [own.scores_at(game.likelihood.steps[0]) for own in landed if len(game.likelihood.steps[0])]
            or [np.zeros(0)]
        )

    def _by_slot(self, sums: Floats) -> Floats:
        return np.add.reduceat(sums, self.starts, axis=1)

    def _follow(self, way: Way, possible: np.ndarray, aim: Floats | None = None) -> Floats:
        """Each slot's sums under a way: NaN unless that is a best response for all of the slot."""
        chosen, sums = np.flatnonzero(possible), np.full(self.unadvised.shape, np.nan)
        own, cost = self.game.follow(self.stretches, chosen, way, None if aim is None else aim[chosen])
        sums[:, chosen] = np.where(is_best_response(self.game, self.stretches, chosen, cost), own, np.nan)
        return self._by_slot(sums)

    def _mixing(self, pair: tuple[int, int]) -> tuple[Way, Mixing | None]:
        """The qualities that a whole slot can reach by mixing two actions that cost it the same."""
        market, pieces, terms = self.game.market, self.stretches.pieces, self.stretches.terms
        way, both = Way(*pair, "quality"), list(pair)
        net = (market.cost - terms.discount[:, 0])[both] * market.score[both[::-1]]
        if (
            not market.score[both].all()
            or abs(net[0] - net[1]) > TIE * net[0]
            or np.isinf(outlay_for_quality(market, *pair))
        ):
            return way, None
        score, quality = along(pieces.score), along(pieces.quality)
        within = [other for other in self.stretches.ways if {other.first, other.second} <= {*pair, None}]
        cost, paid, gain = responses.respond_all(market, terms, self.game.threshold - score, within)
        tied = responses.cheapest(market, cost) & ((paid > 0) | (self.offer.floor == 0))
        low = np.maximum.reduceat(
            (quality + np.where(tied, gain, np.inf).min(axis=0)).max(axis=0), self.starts
        )
        high = np.minimum.reduceat(
            (quality + np.where(tied, gain, -np.inf).max(axis=0)).min(axis=0), self.starts
        )
        with np.errstate(invalid="ignore"):
            high = high - 1e-6 * (high - low) - self.game.quality_tie  # the far end is one of the plain ways
        low, high = np.where(low < high, [low, high], np.inf)
        middle = (self.starts + np.append(self.starts[1:], len(pieces.mass))) // 2
        units = (self.game.threshold - score[1, middle]) / market.score[pair[0]]
        origin, gross = quality[1, middle] + units * market.quality[pair[0]], units * market.cost[pair[0]]
        return way, Mixing(low, high, origin, gross[None], outlay_for_quality(market, *pair), market.power)

    def _snapped(self, target: Floats, mix: Mixing) -> Floats:
        """Round the targets between knots, so that neighbouring slots share a band."""
        step = np.subtract(mix.high, mix.low, out=np.zeros(len(target)), where=mix.low < mix.high).max(
            initial=0
        ) / (TARGETS * self.fineness)
        if not step or mix.power == 1:
            return target
        rounded = np.round(target / step) * step
        return np.where(
            np.isin(target, self.curve.x) | (rounded < mix.low) | (rounded > mix.high), target, rounded
        )


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
