"""A bound from item prices, for components too large or too tangled for the solver to bound in time.

For any prices pi >= 0, no partition gains more than

    sum_i pi[i] + sum_c max_l (g(l) - the price of c's l cheapest items).

The best prices give the bound of the `levels` relaxation, and subgradient steps approach them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from milp_mech.core.types import Floats, Indices
from milp_mech.review.data.instance import Items

ROUNDS = 12
STEPS_IN_ROUND = 40
_COOLING = 0.6  # of the step length, from one round to the next
_MOMENTUM = 0.7  # the share of the last direction that a step keeps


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
