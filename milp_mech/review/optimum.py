"""The default solve: reduce, split into components, and close each one's gap by the cheapest means.

Item prices bound the components that are too large or too tangled for the solver to bound in time.
For any prices pi >= 0, no partition gains more than

    sum_i pi[i] + sum_c max_l (g(l) - the price of c's l cheapest items).

The best prices give the bound of the `levels` relaxation, and subgradient steps approach them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock, Settings, Status
from milp_mech.core.tolerances import LONG_ROUNDING, PAST_THE_BOUND, STEP_SLACK, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.review.data import Items, Partition, PartitionInstance, Wellness, components, reduce_candidates
from milp_mech.review.game import PartitionResult, certify, gain_of, score
from milp_mech.review.heuristics import improved, in_turn, largest_first

# With more entries than this, the relaxation may not end in time, so prices bound the component first.
PRICED_ENTRIES = 10_000
# HiGHS does not keep its time limit on models with more entries than this.
MAX_ENTRIES = 300_000
# A relaxation whose bound is this many times the best gain is far from integral.
LOOSE_RELAXATION = 1.02
# A bound of more steps than this is too inexact to be rounded down to a whole number of them.
MAX_ROUNDED_STEPS = 1e8
ROUNDS = 12  # of subgradient steps
STEPS_IN_ROUND = 40
_COOLING = 0.6  # of the step length, from one round to the next
_MOMENTUM = 0.7  # the share of the last direction that a step keeps


def search(instance: PartitionInstance, settings: Settings) -> PartitionResult:
    wellness, clock = instance.wellness, settings.clock
    groups = list(components(reduce_candidates(instance.candidates, clock)))
    settled = [group[0] for group in groups if len(group) == 1]
    base = instance.reference + gain_of(settled, wellness.gains)
    parts = [Component(group, wellness, clock) for group in sorted(groups, key=len) if len(group) > 1]
    gain, bound = sum(part.gain for part in parts), sum(part.bound for part in parts)
    # A share of each component's own gain, so that the wellness's unit does not matter.
    gap = min(settings.tolerance(0), settings.tolerance(base + gain) / (bound or 1)) / 2
    for stage in (Component.price, Component.relax, Component.branch):
        for part in parts:
            if part.bound - part.gain > gap * part.gain and not clock.expired:
                gain, bound = gain - part.gain, bound - part.bound
                stage(part, gap)
                gain, bound = gain + part.gain, bound + part.bound
                settings.progress(base + gain, base + bound)
    found = [*settled, *(block for part in parts for block in part.partition)]
    # A search that was cut short must still not lose to the heuristic.
    best = max(found, largest_first(instance.candidates), key=lambda blocks: gain_of(blocks, wellness.gains))
    result = certify(score(instance, best), base + math.fsum(part.bound for part in parts), settings)
    if result.status == Status.GRID_OPTIMAL and any(part.entries > MAX_ENTRIES for part in parts):
        return result.noting(
            "the owners overlap too much for the solver, so the bound comes from item prices"
        )
    return result


class Component:
    """Candidates that share items, with their best partition so far and a bound on its gain."""

    def __init__(self, candidates: Sequence[Items], wellness: Wellness, clock: Clock) -> None:
        self.candidates, self.wellness, self.clock = candidates, wellness, clock
        self.partition = largest_first(candidates)
        self.gain = gain_of(self.partition, wellness.gains)
        self.bound = math.inf
        self._tighten(share_bound(candidates, wellness.gains))

    @cached_property
    def entries(self) -> int:
        from milp_mech.review.models.levels import count_entries

        return count_entries(self.candidates, self.wellness.bends)

    def price(self, gap: float) -> None:
        if self.entries > PRICED_ENTRIES:
            self._follow_prices(gap)

    def relax(self, gap: float) -> None:
        """The relaxation is usually integral, and ten times as quick as the MILP's root."""
        self._solve(gap, integer=False)
        # Where it is far from integral, the MILP may find little in its time.
        if self.bound > LOOSE_RELAXATION * self.gain and PRICED_ENTRIES / 5 < self.entries <= PRICED_ENTRIES:
            self._follow_prices(gap)

    def branch(self, gap: float) -> None:
        self._solve(gap, integer=True)

    def _follow_prices(self, gap: float) -> None:
        self._offer(self.partition)
        for bound, sizes in falling_bounds(self.candidates, self.wellness.gains, self.gain):
            self._tighten(bound)
            if self.clock.expired or self.bound - self.gain <= gap * self.gain:
                return
            if sizes is not None:
                self._offer(in_turn(self.candidates, sizes.tolist()))

    def _solve(self, gap: float, *, integer: bool) -> None:
        from milp_mech.review.models.levels import build_levels, read_levels
        from milp_mech.search import highs

        if self.entries > MAX_ENTRIES:
            return
        model = build_levels(self.candidates, self.wellness.bends)
        if self.clock.expired:
            return
        answer = highs.solve(model, self.clock, relaxed=not integer, mip_rel_gap=gap)
        if answer.values is not None:
            self._offer(read_levels(model, self.candidates))
        if answer.bound is not None:
            self._tighten(answer.bound)

    def _offer(self, partition: Partition) -> None:
        partition = improved(partition, self.candidates, self.wellness.gains, self.clock)
        gain = gain_of(partition, self.wellness.gains)
        if gain > self.gain:
            self.partition, self.gain = partition, gain
            self._tighten(self.bound)

    def _tighten(self, bound: float) -> None:
        step = self.wellness.step
        if step and bound < MAX_ROUNDED_STEPS * step:
            bound = step * math.floor(bound / step * (1 + TIE) + STEP_SLACK)
        if bound < self.gain * (1 - PAST_THE_BOUND):
            raise SolverError(f"a partition with the gain {self.gain} beats its component's bound {bound}")
        self.bound = self.gain if bound <= self.gain * (1 + LONG_ROUNDING) else min(self.bound, bound)


def share_bound(candidates: Sequence[Items], gains: Floats) -> float:
    """The bound with each item priced at its share of the largest block that could hold it."""
    largest = {item: len(items) for items in sorted(candidates, key=len) for item in items}
    sizes = np.array(list(largest.values()))
    return float((gains[sizes] / sizes).sum())


def falling_bounds(
    candidates: Sequence[Items], gains: Floats, known_gain: float
) -> Iterator[tuple[float, Floats | None]]:
    """Yield a bound at each step, and after each round the mean size that each candidate chose in it."""
    count, groups = _by_size(candidates)
    prices, direction = np.zeros(count), np.zeros(count)
    for size, (_, members) in sorted(groups.items()):
        prices[members] = gains[size] / size
    for round_number in range(ROUNDS):
        sizes = np.zeros(len(candidates))
        for step in range(1, STEPS_IN_ROUND + 1):
            bound, demand = float(prices.sum()), np.zeros(count)
            for positions, members in groups.values():
                profit, chosen, bought = _best_purchases(members, prices, gains)
                bound += profit
                sizes[positions] += chosen / STEPS_IN_ROUND
                np.add.at(demand, bought, 1)
            yield bound, sizes if step == STEPS_IN_ROUND else None
            direction = _MOMENTUM * direction + np.where(prices > 0, demand - 1, np.maximum(demand - 1, 0))
            length = _COOLING**round_number * (bound - known_gain) / max(float(direction @ direction), 1)
            prices = np.maximum(prices + length * direction, 0)


def _by_size(candidates: Sequence[Items]) -> tuple[int, dict[int, tuple[list[int], Indices]]]:
    """The number of items, and for each size its candidates' positions and renumbered items."""
    number = {item: index for index, item in enumerate(sorted(set().union(*candidates)))}
    positions = defaultdict(list)
    for position, items in enumerate(candidates):
        positions[len(items)].append(position)
    return len(number), {
        size: (group, np.array([[number[item] for item in candidates[position]] for position in group]))
        for size, group in positions.items()
    }


def _best_purchases(members: Indices, prices: Floats, gains: Floats) -> tuple[float, Indices, Indices]:
    """The total profit of equal-sized candidates, how many items each buys, and the items bought."""
    cheapest = np.take_along_axis(members, prices[members].argsort(axis=1), axis=1)
    profits = gains[1 : members.shape[1] + 1] - prices[cheapest].cumsum(axis=1)
    best = profits.max(axis=1)
    chosen = np.where(best > 0, profits.argmax(axis=1) + 1, 0)
    return float(best[best > 0].sum()), chosen, cheapest[np.arange(members.shape[1]) < chosen[:, None]]
