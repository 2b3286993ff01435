"""A regime is one pattern for each market that faces an offer. Between them, regimes cover all offers.

`unit_cost` is each action's lowest cost in any market. Depths are shares of it, and `deepest` holds the
largest depth of each discountable action.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from milp_mech.core.types import Floats
from milp_mech.search import simplex
from milp_mech.subsidy.bounds.cutoffs.patterns import Affordable, Hull, Move, Pattern

# Beyond this many regimes a block is too large to search.
MOST_REGIMES = 4000


class TooManyRegimes(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Regime:
    patterns: tuple[Pattern, ...]  # one a market
    at_least_zero: Floats  # rows on the depths and 1
    zero: Floats
    depths: Floats | None = None  # if they are fixed

    @cached_property
    def reference(self) -> tuple[int, int] | None:
        """The market and action whose outlay measures the floor and the cap. None if there are neither."""
        for market, pattern in enumerate(self.patterns):
            if pattern.measure is not None:
                return market, pattern.measure
        return None

    @property
    def capped(self) -> bool:
        return self.reference is not None and self.patterns[0].capped


class Corner(NamedTuple):
    """A change of coordinates around the depths at which two actions both tie with going unaided.

    Where the nearest taker mixes a dearer and a cheaper action than going unaided, its place depends on the
    ratio of their two differences, even as both vanish. So their depths give way to two other coordinates:
    the sum of the differences, and the dearer action's share of it.
    """

    market: int
    move: Move
    places: list[int]  # of the two actions' coordinates
    ties: Floats  # the depth at which each action ties with going unaided
    scales: Floats


def corner_of(regime: Regime, hulls: Sequence[Hull], unit_cost: Floats) -> Corner | None:
    for market, (hull, pattern) in enumerate(zip(hulls, regime.patterns, strict=True)):
        near = next((c.move for c in pattern.cutoffs if c.kind == "even" and c.move.level == "floor"), None)
        if near and near.second is not None and hull.reach[near.second] < hull.best:
            pair = [near.first, near.second]
            places = [hull.discountable.index(i) for i in pair]
            ties = 1 - hull.reach[pair] / hull.best
            return Corner(market, near, places, ties, (hull.market.cost / unit_cost)[pair])
    return None


def list_regimes(hulls: Sequence[Hull], unit_cost: Floats, deepest: Floats) -> list[Regime]:
    """The first is that of no offer."""
    actions = hulls[0].discountable
    no_rows = np.zeros((0, len(actions) + 1))
    regimes = [Regime(tuple(hull.nobody for hull in hulls), no_rows, no_rows, np.zeros(len(actions)))]
    if not actions:
        return regimes
    partial = [Regime((), no_rows, no_rows)]
    for hull in hulls:
        every = list(islice(hull.patterns(), 4 * MOST_REGIMES))
        patterns = {pattern.key: pattern for pattern in every}.values()
        if len(every) == 4 * MOST_REGIMES or len(patterns) * len(partial) > MOST_REGIMES * len(hulls):
            raise TooManyRegimes
        longer = [_extended(regime, pattern, hull, unit_cost) for regime in partial for pattern in patterns]
        partial = _feasible(longer, deepest)
    if len(partial) > MOST_REGIMES:
        raise TooManyRegimes
    regimes += filter(_is_needed, partial)
    limits = np.zeros(len(unit_cost))
    limits[actions] = deepest
    if len(hulls) == 1 and (tie := hulls[0].minimum_discounts(limits)):
        regimes.append(Regime((tie[0],), no_rows, no_rows, tie[1][actions]))
    return regimes


def _extended(regime: Regime, pattern: Pattern, hull: Hull, unit_cost: Floats) -> Regime:
    """With one more market's pattern."""
    if not hull.scope.shared and pattern.measure is not None:
        # A cap that no agent can afford to reach does what the highest affordable one does.
        pattern = pattern.given(Affordable(Move(pattern.measure, None, "cap"), True))
    scale = np.append(unit_cost / hull.market.cost, 1)

    def joined(known: Floats, more: tuple[Floats, ...]) -> Floats:
        scaled = np.reshape(more, (-1, len(scale))) * scale
        return np.unique(np.vstack([known, scaled[:, [*hull.discountable, -1]]]), axis=0)

    at_least_zero = joined(regime.at_least_zero, pattern.at_least_zero)
    return Regime((*regime.patterns, pattern), at_least_zero, joined(regime.zero, pattern.zero))


def _feasible(regimes: list[Regime], deepest: Floats) -> list[Regime]:
    """Those whose conditions on the depths can be met."""
    systems = [np.vstack([regime.at_least_zero, regime.zero, -regime.zero]) for regime in regimes]
    rows = np.zeros((len(regimes), max(map(len, systems), default=0) + 1, len(deepest) + 1))
    for padded, system in zip(rows, systems, strict=True):
        padded[: len(system)] = system
    half, no_gain = deepest / 2, np.zeros((len(regimes), len(deepest)))
    optima = simplex.maximise(no_gain, rows[:, :, :-1] * half, rows @ np.append(half, 1))
    return [regime for regime, bound in zip(regimes, optima.bound, strict=True) if bound > -np.inf]


def _is_needed(regime: Regime) -> bool:
    """Not if nobody is paid, nor if no market meets the cap: it could come down and change no response."""
    levels = set().union(*(pattern.levels for pattern in regime.patterns))
    has_ties = any(pattern.has_ties for pattern in regime.patterns)
    return levels != {"unpaid"} and (has_ties or "cap" in levels or "exact" not in levels)
