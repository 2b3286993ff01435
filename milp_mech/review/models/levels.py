"""The `levels` formulation: a convex wellness as a stack of covering problems."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pyomo.core import Binary, ConcreteModel, Constraint, Expression, Objective, UnitInterval, Var, maximize

from milp_mech.core.types import Floats
from milp_mech.review.data import Items, Partition, holders_of
from milp_mech.review.heuristics import in_turn


def build_levels(candidates: Sequence[Items], bends: Floats, constant: float = 0.0) -> ConcreteModel:
    """Notation:
        d[t]         the bend of w at size t, so that a block of l items gains sum_t d[t] max(l - t, 0)
        j, n[j]      a class of shared items that have the same candidates, and its size
        p[c]         the items that only candidate c holds
        large[c,t]   c's block has more than t items; the constant 1 for t <= p[c], where it costs nothing
        covered[j,t] class j is in a block of more than t items

    Equations, for the levels t with d[t] > 0:
        wellness  = constant + sum_t d[t] (sum_j n[j] covered[j,t] - sum_c (t - p[c]) large[c,t])
        cover:    covered[j,t] <= sum of large[c,t] over the candidates c of j
        nested:   large[c,t'] <= large[c,t], where t' is the level after t

    No row sets a block's size. Each item goes to its candidate with the most levels, and a block that
    then misses its level is undervalued, never overvalued, so the optimum is exact.
    """
    classes, private = _classes(candidates)
    levels = [t for t in range(1, max(map(len, candidates), default=0)) if bends[t] > 0]
    bend = bends.tolist()

    model = ConcreteModel("partition")
    choices = [[t for t in levels if private[c] < t < len(items)] for c, items in enumerate(candidates)]
    model.large = Var([(c, t) for c, options in enumerate(choices) for t in options], domain=Binary)
    steps = {(c, t): low for c, options in enumerate(choices) for low, t in pairwise(options)}
    model.nested = Constraint(list(steps), rule=lambda m, c, t: m.large[c, t] <= m.large[c, steps[c, t]])

    coverers, counts = defaultdict(list), list(classes.values())
    for j, holders in enumerate(classes):
        sure = max(private[c] for c in holders)
        constant += counts[j] * sum(bend[t] for t in levels if t <= sure)
        for c in holders:
            for t in choices[c][bisect(choices[c], sure) :]:
                coverers[j, t].append(model.large[c, t])
    constant += sum(bend[t] * (p - t) for p in private for t in levels if t < p)
    model.covered = Var(list(coverers), domain=UnitInterval)
    model.cover = Constraint(list(coverers), rule=lambda m, j, t: m.covered[j, t] <= sum(coverers[j, t]))

    won = sum(bend[t] * counts[j] * covered for (j, t), covered in model.covered.items())
    paid = sum(bend[t] * (t - private[c]) * large for (c, t), large in model.large.items())
    model.wellness = Expression(expr=constant + won - paid)
    model.objective = Objective(expr=model.wellness, sense=maximize)
    return model


def read_levels(model: ConcreteModel, candidates: Sequence[Items]) -> Partition:
    """The candidates take their items in the order of their highest levels. This rounds a relaxation too."""
    _, private = _classes(candidates)
    heights = list(map(float, private))
    last = list(private)
    for (c, t), large in model.large.items():
        heights[c] += (t - last[c]) * (large.value or 0)
        last[c] = t
    return in_turn(candidates, heights)


def count_entries(candidates: Sequence[Items], bends: Floats) -> int:
    """About the number of entries in the model's matrix, without building it."""
    classes, private = _classes(candidates)
    below = np.cumsum(bends > 0).tolist()
    return sum(
        max(below[len(candidates[c]) - 1] - below[private[c]], 0) for holders in classes for c in holders
    )


def _classes(candidates: Sequence[Items]) -> tuple[Counter[tuple[int, ...]], list[int]]:
    """How many items each set of two or more candidates shares, and how many each holds alone."""
    classes = Counter(map(tuple, holders_of(candidates).values()))
    return classes, [classes.pop((c,), 0) for c in range(len(candidates))]
