"""Every pattern of responses that an offer can bring about, with the conditions under which it does.

Measure each action by one unit of money at full price: it buys `reach` score, and a share `depth` of it is
discounted. Agents use only the actions on a chain of the convex hull of the points (reach, depth). Going
away from the threshold they overshoot with the deepest discount, mix neighbours on the chain to stay at the
floor, use the action with the best net return alone, and then mix neighbours to stay at the cap. A pattern
is a chain, its best action, and where in that sequence the takers start and end. A band is the agents
between two cutoffs. Ties get patterns of their own, whose bands hold several moves.

The filler is the best action that cannot be discounted. A chain's bottom has the best net return.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise, permutations, product
from typing import Literal, NamedTuple

import numpy as np

from milp_mech.core.tolerances import INDISTINCT, LAST_DIGITS, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.game.classification.responses import Market

Level = Literal["unpaid", "exact", "floor", "cap"]


class Move(NamedTuple):
    """One action bought exactly, or up to the floor; or two mixed so that the subsidy is at `level`."""

    first: int
    second: int | None
    level: Level

    @property
    def actions(self) -> tuple[int, ...]:
        return (self.first,) if self.second is None else (self.first, self.second)


class Cutoff(NamedTuple):
    """The distance at which a move's first action alone is at its level ("pure"), the move costs as much as
    going unaided ("even"), or it costs the whole reward ("spent")."""

    kind: Literal["pure", "even", "spent"]
    move: Move


class MoveBand(NamedTuple):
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

    bands: tuple[MoveBand, ...]
    at_least_zero: tuple[Floats, ...] = ()
    zero: tuple[Floats, ...] = ()
    conditions: tuple[Order | Affordable, ...] = ()
    measure: int | None = None  # the action whose outlay measures the floor and cap, if they matter
    capped: bool = True

    @property
    def key(self) -> Hashable:
        """Equal for two patterns that say the same."""
        rows = tuple(np.array(part).tobytes() for part in (self.at_least_zero, self.zero))
        return tuple(band[:2] for band in self.bands), self.conditions, self.measure, rows

    @property
    def cutoffs(self) -> list[Cutoff]:
        """Those that end a band, and those that a condition compares."""
        orders = (condition for condition in self.conditions if isinstance(condition, Order))
        return [*(band.end for band in self.bands), *(cutoff for order in orders for cutoff in order)]

    @property
    def has_ties(self) -> bool:
        return any(len(band.moves) > 1 for band in self.bands)

    @cached_property
    def levels(self) -> set[Level]:
        return {move.level for band in self.bands for move in (*band.moves, band.end.move)}

    def given(self, *conditions: Order | Affordable) -> "Pattern":
        return replace(self, conditions=(*self.conditions, *conditions))

    def with_rows(self, *rows: Floats) -> "Pattern":
        return replace(self, at_least_zero=(*self.at_least_zero, *rows))

    def then(self, moves: tuple[Move, ...], end: Cutoff) -> "Pattern":
        """With one more band."""
        return replace(self, bands=(*self.bands, MoveBand(moves, end)))


@dataclass(frozen=True)
class Scope:
    """Which patterns a proof needs."""

    advice: bool  # ties follow recommendations
    any_quality: bool  # at equal subsidy, less quality may be better
    shared: bool  # the floor and cap also serve agents with other costs, so neither can be assumed tight

    @property
    def all_ties(self) -> bool:
        """Whether advice needs ties between moves with the same subsidy. Otherwise most quality is best."""
        return self.advice and self.any_quality


class Hull:
    """The patterns of one market, when the actions in `discountable` may be discounted."""

    def __init__(self, market: Market, discountable: Sequence[int], scope: Scope) -> None:
        self.market, self.scope, self.discountable = market, scope, list(discountable)
        # Returns that the game takes as tied are made equal.
        returns = market.returns
        self.reach = np.array([returns[np.abs(returns - value) <= TIE * value].max() for value in returns])
        self.best, self.gain = float(self.reach.max()), market.quality / market.cost
        fixed = [i for i in market.useful if i not in discountable and self.reach[i] > 0]
        self.filler = max(fixed, key=lambda i: self.reach[i], default=None)
        self.filler_reach = 0.0 if self.filler is None else self.reach[self.filler]
        self.actions = [*discountable] if self.filler is None else [*discountable, self.filler]
        # Each action's depth, and the number 1, as rows.
        basis = np.eye(len(returns) + 1)
        self.depth = basis[:-1] * np.isin(np.arange(len(returns)), discountable)[:, None]
        self.one = basis[-1]
        tied = {self.gain[i]: i for i in market.useful if self.reach[i] == self.best}
        others = [i for i in tied.values() if i != market.cheapest and scope.all_ties]
        self.unaided = tuple(Move(i, None, "unpaid") for i in (market.cheapest, *others))
        self.margin = Cutoff("spent", self.unaided[0])
        self.nobody = Pattern((MoveBand(self.unaided, self.margin),))  # is paid
        self.baseline = Pattern((MoveBand(self.unaided[:1], self.margin),))  # nor advised

    @property
    def complete(self) -> bool:
        """With squared costs, agents past the cap can skip along a chain that descends through discounts."""
        return self.market.power == 1 or sum(self.reach[self.discountable] > self.filler_reach) <= 1

    def patterns(self) -> Iterator[Pattern]:
        """The patterns in which someone may be paid, and those in which the offer passes this market by."""
        if self.scope.shared:
            yield self.nobody.with_rows(*map(self._excess, self.discountable))
        for chain in self._chains():
            for bottom in self._bottoms(chain):
                for straight in self._straight_runs(chain, bottom):
                    for pattern in self._along(chain, bottom, straight):
                        yield from map(self._with_best_moves, (pattern, *self._with_twins(pattern, chain)))

    def minimum_discounts(self, limits: Floats) -> tuple[Pattern, Floats] | None:
        """Every action that can tie with the cheapest does, with no floor or cap: the widest such tie."""
        depth = 1 - self.reach / self.best
        tied = [i for i in self.actions if self.reach[i] > 0 and depth[i] <= limits[i] * (1 + TIE)]
        if not (self.scope.advice and depth[tied].any()):
            return None
        moves = tuple(Move(i, None, "exact") for i in sorted(tied, key=lambda i: depth[i]))
        return Pattern((MoveBand(moves, self.margin),)), np.where(
            np.isin(np.arange(len(depth)), tied), depth, 0
        )

    def _with_best_moves(self, pattern: Pattern) -> Pattern:
        """Add the rows under which each of a pattern's moves is a cheapest one. Opposite rows make a tie."""
        moves = [move for band in pattern.bands for move in band.moves]
        moves += [cutoff.move for cutoff in pattern.cutoffs if cutoff.kind == "even"]
        more = (row for move in dict.fromkeys(moves) for row in self._cheapest_if(move))
        rows = np.array([*pattern.at_least_zero, *more, 0 * self.one])
        rows = rows[np.abs(rows).max(axis=1) > LAST_DIGITS]
        rows /= np.abs(rows).max(axis=1, keepdims=True)
        rows = rows[np.unique(rows.round(11) + 0.0, axis=0, return_index=True)[1]]
        tied = (np.abs(rows[:, None] + rows).max(axis=2) < INDISTINCT).any(axis=1)
        return replace(pattern, at_least_zero=tuple(rows[~tied]), zero=(*pattern.zero, *rows[tied]))

    def _cheapest_if(self, move: Move) -> list[Floats]:
        i, j, level = move
        if level in ("unpaid", "exact"):
            return [self._dearer(i, k) for k in self.actions if level == "exact"]
        if j is None:
            return [self.depth[i] - self.depth[k] for k in self.actions]
        towards_best = self._dearer(j, i) if level == "floor" else self._dearer(i, j)
        on_hull = (self._turn(i, j, k) for k in self.actions)
        return [towards_best, self.depth[i] - self.depth[j], self._thriftier(i, j), *on_hull]

    def _excess(self, i: int) -> Floats:
        """How much more an action costs after its discount than the unaided way to the same score."""
        return self.one * (1 - self.reach[i] / self.best) - self.depth[i]

    def _turn(self, i: int, j: int, k: int) -> Floats:
        """Not negative where k is on the inner side of the edge from i to j."""
        reach, depth = self.reach / self.best, self.depth
        return (reach[k] - reach[i]) * (depth[j] - depth[i]) - (reach[j] - reach[i]) * (depth[k] - depth[i])

    def _dearer(self, i: int, k: int) -> Floats:
        """Not negative where k's net return is no better than i's."""
        net = self.one - self.depth
        return (net[k] * self.reach[i] - net[i] * self.reach[k]) / self.best

    def _thriftier(self, i: int, k: int) -> Floats:
        """Not negative where k draws no more subsidy for its score than i."""
        return (self.depth[i] * self.reach[k] - self.depth[k] * self.reach[i]) / self.best

    def _chains(self) -> Iterator[tuple[int, ...]]:
        """Reach rises to the cheapest action, and may fall again on the way to an undiscounted one."""
        reach, filler, least = self.reach, self.filler, self.filler_reach
        lower = sorted((i for i in self.discountable if reach[i] < self.best), key=lambda i: reach[i])
        top = [i for i in self.actions if reach[i] == self.best]
        for rising, peak in product(_monotone(lower, reach), [*permutations(top, 1), *permutations(top, 2)]):
            rest = [i for i in reversed(lower) if i not in rising and reach[i] >= least and reach[i] > 0]
            for falling in [()] if filler in peak else _monotone(rest, reach):
                chain = (*rising, *peak, *falling)
                if filler is not None and reach[chain[-1]] > least:
                    chain = (*chain, filler)
                if filler not in chain[:-1] and chain[0] != filler and self._ends_as_agents_would(chain[-1]):
                    yield chain

    def _ends_as_agents_would(self, last: int) -> bool:
        """An action as cheap as the filler ends a chain only undiscounted, if the tie rule picks it."""
        if self.filler in (None, last) or self.scope.all_ties:
            return True
        return self.gain[last] == max(
            self.gain[i] for i in self.actions if self.reach[i] == self.filler_reach
        )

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
        for count in range(len(places) + 1 if self.scope.all_ties else 1):
            yield from map(frozenset, combinations(places, count))

    def _along(
        self, chain: tuple[int, ...], bottom: tuple[int, int], straight: frozenset[int]
    ) -> Iterator[Pattern]:
        first, last = bottom
        base = Pattern((), measure=chain[0])
        for middle in _sweeps(chain[first : last + 1]):
            bands = [_edge_band(chain, place, "floor", straight) for place in range(first + 1)]
            bands += middle
            bands += [_edge_band(chain, place, "cap", straight) for place in range(last + 1, len(chain))]
            for start in range(first + 1):
                yield from self._from_start(base, bands, start)
            if self.scope.shared and self.reach[chain[last]] == self.best and last > first:
                yield from self._at_unaided_cost(base, bands[first].end, middle, chain[last])

    def _from_start(self, base: Pattern, bands: list[MoveBand], start: int) -> Iterator[Pattern]:
        """The nearest taker is in `bands[start]`, and is indifferent to going unaided."""
        move = bands[start].moves[0]
        if move.second is None and self.reach[move.first] > 0:
            base = base.with_rows(-self._excess(move.first))
        elif move.second is not None and self.reach[move.first] < self.best:
            base = base.with_rows(self._excess(move.first), -self._excess(move.second))
        else:
            return
        near = Cutoff("even", move)
        if self.scope.shared:
            yield base.then(self.unaided, self.margin).given(Order(self.margin, near))
        for end in range(start, len(bands)):
            taken = replace(base, bands=(MoveBand(self.unaided, near), *bands[start:end]))
            yield from self._to_end(taken.given(*_interleaving(bands[:end])), bands[end:])

    def _to_end(self, pattern: Pattern, rest: list[MoveBand]) -> Iterator[Pattern]:
        """The farthest taker is in `rest[0]`."""
        band, entry, shared = rest[0], pattern.bands[-1].end, self.scope.shared
        i, j, level = move = band.moves[0]
        if level == "floor" and j is None:
            return  # overshooting costs everyone the same
        reached = Order(entry, self.margin) if entry.kind == "even" else Affordable(entry.move, True)
        pattern = pattern.given(reached)
        if not shared and len(band.moves) == 1:
            # Outlays on earlier actions are shares of this one's, which stay tame as the discounts vanish.
            pattern = replace(pattern, measure=i)
        is_flat = level == "exact" or len({tied.level for tied in band.moves}) > 1
        spent = Cutoff("spent", Move(i, None, "exact") if is_flat else move)
        stops = self._stops(band)
        # Past the cheapest action the chain descends, and going unaided can be best again.
        peaked = any(self.reach[m.first] == self.best for b in (*pattern.bands[1:], band) for m in b.moves)
        descends = peaked and not is_flat and j is not None and bool(self.reach[j] < self.best)
        jumps = descends and self.market.power == 2

        # The takers may end where the band costs the reward,
        ended = pattern.then(band.moves, spent)
        if is_flat and len(band.moves) > 1 and not shared:
            # Everyone who is paid pays the same price here, so a cap could only take options away.
            if "cap" not in pattern.levels and level == "exact":
                yield replace(ended, capped=False).given(*(s for s in stops if s.move.level == "floor"))
        elif shared or level != "exact":
            ended = ended.given(*stops, Order(entry, spent)) if jumps else ended.given(*stops)
            yield ended.given(Order(self.margin, spent)) if descends else ended
        # or where it costs as much as going unaided,
        if descends and j is not None:
            even = Cutoff("even", move)
            ended = pattern.with_rows(-self._excess(i), self._excess(j)).then(band.moves, even)
            yield ended.given(Order(even, self.margin), Order(entry, even)).then(self.unaided, self.margin)
            for beyond in (spent, even) if jumps else ():
                yield from self._cut_short(pattern.given(Order(beyond, entry)))
        # or with the chain.
        if len(rest) == 1 and stops:
            last = pattern.with_rows(*(self._thriftier(k, band.end.move.first) for k in self.actions))
            yield from self._cut_short(last.then(band.moves, band.end).given(Affordable(band.end.move, True)))

    def _stops(self, band: MoveBand) -> tuple[Affordable, ...]:
        """The farthest taker is in this band only if nobody can afford to get past it."""
        exits = sorted((band.end.move, *band.pending), key=str)
        return tuple(Affordable(move, False) for move in exits if move.first != self.filler)

    def _cut_short(self, pattern: Pattern) -> Iterator[Pattern]:
        """No mix helps past the cap, so farther agents go unaided if they can."""
        end = pattern.bands[-1].end
        yield pattern.given(Order(self.margin, end))
        yield pattern.given(Order(end, self.margin)).then(self.unaided, self.margin)

    def _at_unaided_cost(
        self, base: Pattern, entry: Cutoff, middle: list[MoveBand], cheapest: int
    ) -> Iterator[Pattern]:
        """The best net return is the unaided one, so every agent in the margin may also decline."""
        base = replace(base, zero=(self.depth[cheapest],))
        bands = [MoveBand(self.unaided, entry)]
        bands += [band._replace(moves=(*self.unaided, *band.moves)) for band in middle]
        for end, band in enumerate(bands[1:], 1):
            taken = replace(base, bands=tuple(bands[:end])).then(band.moves, self.margin)
            stops = (stop for stop in self._stops(band) if stop.move.first != cheapest)
            yield taken.given(*_interleaving(bands[:end]), Affordable(bands[end - 1].end.move, True), *stops)
            if band.end.move.first == cheapest:
                return

    def _with_twins(self, pattern: Pattern, chain: tuple[int, ...]) -> Iterator[Pattern]:
        """Actions with the same reach and depth stand in for each other in any move."""
        reach, gain = self.reach, self.gain
        pairs = [
            (i, k)
            for i, k in product(chain, self.actions)
            if k not in (*chain, self.filler) and reach[i] == reach[k] and gain[i] != gain[k]
        ]
        for count in range(1, len(pairs) + 1 if self.scope.all_ties else 0):
            for twins in combinations(pairs, count):
                bands = tuple(MoveBand(_substituted(band.moves, twins), band.end) for band in pattern.bands)
                yield replace(pattern, bands=bands)


def _monotone(actions: list[int], reach: Floats) -> list[tuple[int, ...]]:
    """The subsequences in which no two have the same reach."""
    subsets = (subset for count in range(len(actions) + 1) for subset in combinations(actions, count))
    return [subset for subset in subsets if len({reach[i] for i in subset}) == len(subset)]


def _edge_band(chain: tuple[int, ...], place: int, level: Level, straight: frozenset[int]) -> MoveBand:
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
    return MoveBand(tuple(moves), Cutoff("pure", Move(chain[place], None, level)))


def _sweeps(flat: tuple[int, ...], floored: int = 1, capped: int = 0) -> Iterator[list[MoveBand]]:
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
            yield [MoveBand(tuple(moves), Cutoff("pure", passing), others), *rest]


def _interleaving(bands: list[MoveBand]) -> tuple[Order | Affordable, ...]:
    """Only the order of one action's floor and another's cap is not settled by the chain."""
    ends = [band.end for band in bands]
    return tuple(
        Order(nearer, farther)
        for nearer, farther in pairwise(ends)
        if nearer.move.level != farther.move.level and nearer.move.first != farther.move.first
    )


def _substituted(moves: tuple[Move, ...], twins: Sequence[tuple[int, int]]) -> tuple[Move, ...]:
    def stand_ins(action: int | None) -> list:
        return [action, *(twin for original, twin in twins if original == action)]

    every = (Move(a, b, level) for i, j, level in moves for a, b in product(stand_ins(i), stand_ins(j)))
    return tuple(dict.fromkeys(every))
