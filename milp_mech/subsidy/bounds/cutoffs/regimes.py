"""Every pattern of responses that an offer can bring about, with the conditions under which it does.

Measure each action by one unit of money at full price: it buys `reach` score, and a share `depth` of it is
discounted. Agents use only the actions on a chain of the convex hull of the points (reach, depth). Going
away from the threshold they overshoot with the deepest discount, mix neighbours on the chain to stay at the
floor, use the action with the best net return alone, and then mix neighbours to stay at the cap. A pattern
is a chain, its best action, and where in that sequence the takers start and end. Ties get patterns of their
own, whose bands hold several moves.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise, permutations, product
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.game.classification.responses import Market

Level = Literal["unpaid", "exact", "floor", "cap"]


class Move(NamedTuple):
    """One action bought exactly, or up to the floor; or two mixed so that the subsidy is at `level`."""

    first: int
    second: int | None
    level: Level


class Cutoff(NamedTuple):
    """The distance at which a move's first action alone is at its level, it costs as much as going unaided,
    or it costs the whole reward."""

    kind: Literal["pure", "even", "spent"]
    move: Move


class Band(NamedTuple):
    moves: tuple[Move, ...]  # several where the agents are indifferent and follow advice
    end: Cutoff
    pending: tuple[Move, ...] = ()  # on a flat face, the other action that could reach a level next


class Order(NamedTuple):
    nearer: Cutoff
    farther: Cutoff


class Affordable(NamedTuple):
    """Whether an agent can pay for enough of one action to be at a level."""

    move: Move
    holds: bool


@dataclass(frozen=True, eq=False)
class Pattern:
    """Bands from the threshold outwards. Beyond the last, agents stay rejected.

    `at_least_zero` and `zero` hold rows r with r @ [*depth, 1] >= 0 and = 0.
    """

    bands: tuple[Band, ...]
    at_least_zero: tuple[Floats, ...] = ()
    zero: tuple[Floats, ...] = ()
    conditions: tuple[Order | Affordable, ...] = ()
    measure: int | None = None  # the action whose outlay measures the floor and cap, if they matter
    capped: bool = True

    @property
    def key(self) -> Hashable:
        """Equal for two patterns that say the same."""
        rows = tuple(np.array(own).tobytes() for own in (self.at_least_zero, self.zero))
        return tuple(band[:2] for band in self.bands), self.conditions, self.measure, rows

    @property
    def cutoffs(self) -> list[Cutoff]:
        """Those that end a band, and those that a condition compares."""
        compared = (
            cutoff for condition in self.conditions if isinstance(condition, Order) for cutoff in condition
        )
        return [*(band.end for band in self.bands), *compared]

    @cached_property
    def levels(self) -> set[Level]:
        return {move.level for band in self.bands for move in (*band.moves, band.end.move)}


@dataclass(frozen=True)
class Scope:
    """Which patterns a proof needs."""

    advice: bool  # ties follow recommendations
    any_quality: bool  # at equal subsidy, less quality may be better
    shared: bool  # the floor and cap also serve agents with other costs, so neither can be assumed tight


class Patterns:
    """The patterns of one market, when the actions in `discountable` may be discounted."""

    def __init__(self, market: Market, discountable: Sequence[int], scope: Scope) -> None:
        self.market, self.scope, self.discountable = market, scope, list(discountable)
        self.reach = snapped_returns(market)
        fixed = [i for i in market.useful if i not in discountable and self.reach[i] > 0]
        self.filler = max(fixed, key=lambda i: self.reach[i], default=None)
        self.actions = [*discountable] if self.filler is None else [*discountable, self.filler]
        self.best = float(self.reach.max())
        basis = np.eye(len(self.reach) + 1)
        self.depth, self.one = (
            basis[:-1] * np.isin(np.arange(len(self.reach)), discountable)[:, None],
            basis[-1],
        )
        tied = {market.quality[i] / market.cost[i]: i for i in market.useful if self.reach[i] == self.best}
        others = [i for i in tied.values() if i != market.cheapest and scope.advice and scope.any_quality]
        self.unaided = tuple(Move(i, None, "unpaid") for i in (market.cheapest, *others))
        self.margin = Cutoff("spent", self.unaided[0])
        self.nobody = Pattern((Band(self.unaided, self.margin),))

    @property
    def complete(self) -> bool:
        """With squared costs, agents past the cap can skip along a chain that descends through discounts."""
        rivals = [
            i
            for i in self.discountable
            if self.reach[i] > (0 if self.filler is None else self.reach[self.filler])
        ]
        return self.market.power == 1 or len(rivals) <= 1

    def all(self) -> Iterator[Pattern]:
        """The patterns in which someone may be paid, and those in which the offer passes this market by."""
        if self.scope.shared:
            yield replace(self.nobody, at_least_zero=tuple(self._excess(i) for i in self.discountable))
        for chain in self._chains():
            for bottom in self._bottoms(chain):
                for straight in self._straight_runs(chain, bottom):
                    for pattern in self._along(chain, bottom, straight):
                        yield from map(self._with_best_moves, (pattern, *self._with_twins(pattern, chain)))

    def minimum_discounts(self, limits: Floats) -> tuple[Pattern, Floats] | None:
        """Every action that can tie with the cheapest does, with no floor or cap.

        This widest tie holds all others.
        """
        depth = 1 - self.reach / self.best
        tied = [i for i in self.actions if self.reach[i] > 0 and depth[i] <= limits[i] * (1 + TIE)]
        if not (self.scope.advice and depth[tied].any()):
            return None
        moves = tuple(Move(i, None, "exact") for i in sorted(tied, key=lambda i: depth[i]))
        return Pattern((Band(moves, self.margin),)), np.where(np.isin(np.arange(len(depth)), tied), depth, 0)

    def _with_best_moves(self, pattern: Pattern) -> Pattern:
        """Add the conditions under which each of a pattern's moves is a cheapest one.

        Opposite conditions make a tie.
        """
        moves = {move for band in pattern.bands for move in band.moves} | {
            end.move for end in pattern.cutoffs if end.kind == "even"
        }
        rows = np.array(
            [
                *pattern.at_least_zero,
                *(row for move in moves for row in self._cheapest_if(move)),
                0 * self.one,
            ]
        )
        rows = rows[np.abs(rows).max(axis=1) > 1e-14]
        rows /= np.abs(rows).max(axis=1, keepdims=True)
        rows = rows[np.unique(rows.round(11) + 0.0, axis=0, return_index=True)[1]]
        tied = (np.abs(rows[:, None] + rows).max(axis=2) < 1e-10).any(axis=1)
        return replace(pattern, at_least_zero=tuple(rows[~tied]), zero=(*pattern.zero, *rows[tied]))

    def _cheapest_if(self, move: Move) -> list[Floats]:
        i, j, level = move
        if level in ("unpaid", "exact"):
            return [self._dearer(i, k) for k in self.actions if level == "exact"]
        if j is None:
            return [self.depth[i] - self.depth[k] for k in self.actions]
        towards_best = self._dearer(j, i) if level == "floor" else self._dearer(i, j)
        return [
            towards_best,
            self.depth[i] - self.depth[j],
            self._thriftier(i, j),
            *(self._turn(i, j, k) for k in self.actions),
        ]

    def _excess(self, i: int) -> Floats:
        """How much more an action costs after its discount than the unaided way to the same score."""
        return self.one * (1 - self.reach[i] / self.best) - self.depth[i]

    def _turn(self, i: int, j: int, k: int) -> Floats:
        """Not negative where k is on the inner side of the edge from i to j."""
        reach, depth = self.reach / self.best, self.depth
        return (reach[k] - reach[i]) * (depth[j] - depth[i]) - (reach[j] - reach[i]) * (depth[k] - depth[i])

    def _dearer(self, i: int, k: int) -> Floats:
        """Not negative where k's net return is no better than i's."""
        return (
            (self.one - self.depth[k]) * self.reach[i] - (self.one - self.depth[i]) * self.reach[k]
        ) / self.best

    def _thriftier(self, i: int, k: int) -> Floats:
        """Not negative where k draws no more subsidy for its score than i."""
        return (self.depth[i] * self.reach[k] - self.depth[k] * self.reach[i]) / self.best

    def _chains(self) -> Iterator[tuple[int, ...]]:
        """Reach rises to the cheapest action, and may fall again on the way to an undiscounted one."""
        reach, filler = self.reach, self.filler
        lower = sorted((i for i in self.discountable if reach[i] < self.best), key=lambda i: reach[i])
        top = [i for i in self.actions if reach[i] == self.best]
        least = 0.0 if filler is None else reach[filler]
        for rising, peak in product(_monotone(lower, reach), [*permutations(top, 1), *permutations(top, 2)]):
            rest = [i for i in reversed(lower) if i not in rising and reach[i] >= least and reach[i] > 0]
            for falling in [()] if filler in peak else _monotone(rest, reach):
                chain = (*rising, *peak, *falling)
                if filler is not None and reach[chain[-1]] > least:
                    chain = (*chain, filler)
                if filler not in chain[:-1] and chain[0] != filler and self._ends_as_agents_would(chain[-1]):
                    yield chain

    def _ends_as_agents_would(self, last: int) -> bool:
        """An action as cheap as the filler ends a chain only undiscounted.

        The tie rule then picks between them.
        """
        if self.filler is None or (self.scope.advice and self.scope.any_quality):
            return True
        gain = self.market.quality / self.market.cost
        twins = [i for i in self.actions if self.reach[i] == self.reach[self.filler]]
        return last == self.filler or gain[last] == gain[twins].max()

    def _bottoms(self, chain: tuple[int, ...]) -> Iterator[tuple[int, int]]:
        """The first and last places on the chain with the best net return."""
        peak = max(place for place, i in enumerate(chain) if self.reach[i] == self.best)
        for first in range(peak + 1):
            if chain[first] != self.filler and self.reach[chain[first]] > 0:
                for last in range(first, peak + 1 if self.scope.advice else first + 1):
                    distinct = len({self.reach[i] for i in chain[first : last + 1]}) == last + 1 - first
                    if distinct and (self.scope.shared or chain[last] != self.filler):
                        yield first, last

    def _straight_runs(self, chain: tuple[int, ...], bottom: tuple[int, int]) -> Iterator[frozenset[int]]:
        """The places where the chain may run straight on. At place 0, the two deepest discounts are equal."""
        places = [place for place in range(len(chain) - 1) if not bottom[0] <= place <= bottom[1]]
        for count in range(len(places) + 1 if self.scope.advice and self.scope.any_quality else 1):
            yield from map(frozenset, combinations(places, count))

    def _along(
        self, chain: tuple[int, ...], bottom: tuple[int, int], straight: frozenset[int]
    ) -> Iterator[Pattern]:
        first, last = bottom
        hull = Pattern((), measure=chain[0])
        for middle in _sweeps(chain[first : last + 1]):
            bands = [_edge_band(chain, place, "floor", straight) for place in range(first + 1)]
            bands += [
                *middle,
                *(_edge_band(chain, place, "cap", straight) for place in range(last + 1, len(chain))),
            ]
            for start in range(first + 1):
                yield from self._from_start(hull, bands, start)
            if self.scope.shared and self.reach[chain[last]] == self.best and last > first:
                yield from self._at_unaided_cost(hull, bands[first].end, middle, chain[last])

    def _from_start(self, hull: Pattern, bands: list[Band], start: int) -> Iterator[Pattern]:
        """The nearest taker is in `bands[start]`, and is indifferent to going unaided."""
        move = bands[start].moves[0]
        if move.second is None and self.reach[move.first] == 0:
            return
        rows: tuple[Floats, ...] = (-self._excess(move.first),)
        if move.second is not None:
            rows = (self._excess(move.first), -self._excess(move.second))
            if self.reach[move.first] == self.best:
                return
        near = Cutoff("even", move)
        hull = replace(hull, at_least_zero=(*hull.at_least_zero, *rows))
        if self.scope.shared:
            yield replace(hull, bands=self.nobody.bands, conditions=(Order(self.margin, near),))
        for end in range(start, len(bands)):
            taken = (Band(self.unaided, near), *bands[start:end])
            yield from self._to_end(
                replace(hull, bands=taken, conditions=_interleaving(bands[:end])), bands[end:]
            )

    def _to_end(self, pattern: Pattern, rest: list[Band]) -> Iterator[Pattern]:
        """The farthest taker is in `rest[0]`."""
        band, entry = rest[0], pattern.bands[-1].end
        move, is_flat = (
            band.moves[0],
            len({move.level for move in band.moves}) > 1 or band.moves[0].level == "exact",
        )
        if move.level == "floor" and move.second is None:
            return  # overshooting costs everyone the same
        reached = Order(entry, self.margin) if entry.kind == "even" else Affordable(entry.move, True)
        pattern = replace(pattern, conditions=(*pattern.conditions, reached))
        if not self.scope.shared and len(band.moves) == 1:
            # Outlays on earlier actions are shares of this one's, which stay tame as the discounts vanish.
            pattern = replace(pattern, measure=move.first)
        spent = Cutoff("spent", Move(move.first, None, "exact") if is_flat else move)
        stops = self._stops(band)
        peaked = any(self.reach[m.first] == self.best for b in (*pattern.bands[1:], band) for m in b.moves)
        descends = (
            peaked and not is_flat and move.second is not None and bool(self.reach[move.second] < self.best)
        )
        jumps = (Order(entry, spent),) if descends and self.market.power == 2 else ()
        if is_flat and len(band.moves) > 1 and not self.scope.shared:
            # Everyone who is paid pays the same price here, so a cap could only take options away.
            if "cap" not in pattern.levels and move.level == "exact":
                floors = (own for own in stops if own.move.level == "floor")
                yield replace(_ended(pattern, band, spent, *floors), capped=False)
        elif self.scope.shared or move.level != "exact":
            yield _ended(pattern, band, spent, *stops, *jumps, *[Order(self.margin, spent)] * descends)
        if descends and move.second is not None:
            even = Cutoff("even", move)
            rows = (*pattern.at_least_zero, -self._excess(move.first), self._excess(move.second))
            ended = _ended(
                replace(pattern, at_least_zero=rows), band, even, Order(even, self.margin), Order(entry, even)
            )
            yield replace(ended, bands=(*ended.bands, *self.nobody.bands))
            for beyond in (spent, even) if jumps else ():
                yield from self._cut_short(
                    replace(pattern, conditions=(*pattern.conditions, Order(beyond, entry)))
                )
        if len(rest) == 1 and stops:
            thriftiest = (self._thriftier(k, band.end.move.first) for k in self.actions)
            last = replace(pattern, at_least_zero=(*pattern.at_least_zero, *thriftiest))
            yield from self._cut_short(_ended(last, band, band.end, Affordable(band.end.move, True)))

    def _stops(self, band: Band) -> tuple[Affordable, ...]:
        """The farthest taker is in this band only if nobody can afford to get past it."""
        return tuple(
            Affordable(move, False)
            for move in sorted((band.end.move, *band.pending), key=str)
            if move.first != self.filler
        )

    def _cut_short(self, pattern: Pattern) -> Iterator[Pattern]:
        """No mix helps past the cap, so farther agents go unaided if they can."""
        end = pattern.bands[-1].end
        yield replace(pattern, conditions=(*pattern.conditions, Order(self.margin, end)))
        bands = (*pattern.bands, *self.nobody.bands)
        yield replace(pattern, bands=bands, conditions=(*pattern.conditions, Order(end, self.margin)))

    def _at_unaided_cost(
        self, hull: Pattern, entry: Cutoff, middle: list[Band], cheapest: int
    ) -> Iterator[Pattern]:
        """The best net return is the unaided one, so every agent in the margin may also decline."""
        hull = replace(hull, zero=(*hull.zero, self.depth[cheapest]))
        bands = [
            Band(self.unaided, entry),
            *(band._replace(moves=(*self.unaided, *band.moves)) for band in middle),
        ]
        for end in range(1, len(bands)):
            conditions = (*_interleaving(bands[:end]), Affordable(bands[end - 1].end.move, True))
            stop = bands[end].end.move
            taken = replace(hull, bands=tuple(bands[:end]), conditions=conditions)
            yield _ended(
                taken,
                bands[end],
                self.margin,
                *(own for own in self._stops(bands[end]) if own.move.first != cheapest),
            )
            if stop.first == cheapest:
                return

    def _with_twins(self, pattern: Pattern, chain: tuple[int, ...]) -> Iterator[Pattern]:
        """Actions with the same reach and depth stand in for each other in any move."""
        gain = self.market.quality / self.market.cost
        pairs = [
            (i, k)
            for i, k in product(chain, self.actions)
            if k not in (*chain, self.filler) and self.reach[i] == self.reach[k] and gain[i] != gain[k]
        ]
        for count in range(1, len(pairs) + 1 if self.scope.advice and self.scope.any_quality else 0):
            for twins in combinations(pairs, count):
                bands = tuple(Band(_substituted(band.moves, twins), band.end) for band in pattern.bands)
                yield replace(pattern, bands=bands)


def snapped_returns(market: Market) -> Floats:
    """Score for each unit of money, with returns that the game takes as tied made equal."""
    returns = market.returns
    return np.array([returns[np.abs(returns - own) <= TIE * own].max() for own in returns])


def _monotone(actions: list[int], reach: Floats) -> list[tuple[int, ...]]:
    """The subsequences in which no two have the same reach."""
    subsets = (subset for count in range(len(actions) + 1) for subset in combinations(actions, count))
    return [subset for subset in subsets if len({reach[i] for i in subset}) == len(subset)]


def _edge_band(chain: tuple[int, ...], place: int, level: Level, straight: frozenset[int]) -> Band:
    """The band that ends at `chain[place]`. On a straight run, any two actions that span it will do."""
    before, after = [place - 1], [place]
    while before[-1] in straight:
        before.append(before[-1] - 1)
    while after[-1] in straight:
        after.append(after[-1] + 1)
    moves = (
        Move(chain[j], None, level) if i < 0 else Move(chain[i], chain[j], level)
        for i, j in product(before, after)
    )
    return Band(tuple(moves), Cutoff("pure", Move(chain[place], None, level)))


def _sweeps(flat: tuple[int, ...], floored: int = 1, capped: int = 0) -> Iterator[list[Band]]:
    """The bands on a face of equally cheap actions, for each order in which they pass floor and cap."""
    if capped == len(flat):
        yield []
        return
    moves = [Move(i, None, "exact") for i in flat[capped:floored]]
    moves += [Move(i, j, "floor") for i, j in product(flat[:floored], flat[floored:])]
    moves += [Move(i, j, "cap") for i, j in product(flat[:capped], flat[capped:])]
    steps: list[tuple[Move, int, int]] = []
    if floored < len(flat):
        steps.append((Move(flat[floored], None, "floor"), floored + 1, capped))
    if capped < floored:
        steps.append((Move(flat[capped], None, "cap"), floored, capped + 1))
    for passing, *state in steps:
        for rest in _sweeps(flat, *state):
            others = tuple(other for other, *_ in steps if other != passing)
            yield [Band(tuple(moves), Cutoff("pure", passing), others), *rest]


def _interleaving(bands: list[Band]) -> tuple[Order | Affordable, ...]:
    """Only the order of one action's floor and another's cap is not settled by the chain."""
    ends = [band.end for band in bands]
    return tuple(
        Order(nearer, farther)
        for nearer, farther in pairwise(ends)
        if nearer.move.level != farther.move.level and nearer.move.first != farther.move.first
    )


def _ended(pattern: Pattern, band: Band, end: Cutoff, *conditions: Order | Affordable) -> Pattern:
    return replace(
        pattern, bands=(*pattern.bands, Band(band.moves, end)), conditions=(*pattern.conditions, *conditions)
    )


def _substituted(moves: tuple[Move, ...], twins: Sequence[tuple[int, int]]) -> tuple[Move, ...]:
    def stand_ins(action: int | None) -> list:
        return [action, *(twin for own, twin in twins if own == action)]

    return tuple(
        dict.fromkeys(
            Move(first, second, move.level)
            for move in moves
            for first, second in product(stand_ins(move.first), stand_ins(move.second))
        )
    )
