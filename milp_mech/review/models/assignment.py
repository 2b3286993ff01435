"""The `assignment` formulation: every partition is one of its solutions, so added rows keep the proof."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from pyomo.core import (
    Binary,
    ConcreteModel,
    Constraint,
    Expression,
    Objective,
    RangeSet,
    UnitInterval,
    Var,
    maximize,
    value,
)
from pyomo.core.expr import InequalityExpression, NumericValue

from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import HIGHS_RESOLUTION, ROUNDED_ROW, TIE
from milp_mech.review.data import Items, Partition, PartitionInstance, components, holders_of
from milp_mech.review.game import PartitionResult, certify, score
from milp_mech.search import highs
from milp_mech.search.edits import Changes
from milp_mech.search.program import compile_model

MAX_ASSIGNMENTS = 150_000


class _Place(NamedTuple):
    component: int
    members: Items  # the items that it could hold
    room: int  # how many of them at once


def build_assignment(instance: PartitionInstance) -> ConcreteModel:
    """Notation:
        b            a place for a block. A candidate of m items has m // 2 of them, since added rows may
                     split it, and the j-th largest of its blocks has at most m // j items
        assign[b,i]  item i is in block b
        large[b,t]   block b has more than t items, so used[b] = large[b,1]

    Equations:
        size[b]    = used[b] + sum_t large[b,t]
        wellness   = (number of items) w(1) + sum_b sum_t (g(t + 1) - g(t)) large[b,t]
        once:      sum_b assign[b,i] <= 1
        fill:      sum_i assign[b,i] = size[b]
        in_use:    assign[b,i] <= used[b]
        nested:    large[b,t+1] <= large[b,t]

    The rows of `_add_level_cuts` remove no partition, and make the relaxation as tight as that of `levels`.
    """
    count = sum(len(items) * (len(items) // 2) for items in instance.candidates)
    if count > MAX_ASSIGNMENTS:
        raise InputError(
            f"formulation: the assignment model would have {count:,} assignments, and the limit is "
            f"{MAX_ASSIGNMENTS:,}; the formulation levels is far smaller, but takes no added rows"
        )
    places = [
        _Place(component, items, len(items) // j)
        for component, candidates in enumerate(components(instance.candidates))
        for items in candidates
        for j in range(1, len(items) // 2 + 1)
    ]
    model = ConcreteModel("partition")
    _add_blocks(model, instance, places)
    _add_level_cuts(model, instance, places)
    rises = (instance.wellness.gains[1:] - instance.wellness.gains[:-1]).tolist()
    gain = sum(rises[t] * large for (_, t), large in model.large.items())
    model.block_count = Expression(expr=sum(model.used.values()))
    model.papers_in_blocks = Expression(expr=sum(model.size.values()))
    model.wellness = Expression(expr=instance.reference + gain)
    model.objective = Objective(expr=model.wellness, sense=maximize)
    return model


def read_assignment(model: ConcreteModel) -> Partition:
    blocks = defaultdict(list)
    for (b, i), assign in model.assign.items():
        if (assign.value or 0) > 0.5:
            blocks[b].append(i)
    return list(map(tuple, blocks.values()))


def _add_blocks(model: ConcreteModel, instance: PartitionInstance, places: list[_Place]) -> None:
    members = [place.members for place in places]
    holders = holders_of(members)
    model.number = dict(instance.ownership.item_numbers)
    model.blocks_of = tuple(tuple(holders.get(i, ())) for i in range(len(model.number)))
    model.members = tuple(members)

    model.blocks = RangeSet(0, len(members) - 1)
    model.assign = Var([(b, i) for b in model.blocks for i in members[b]], domain=Binary)
    model.large = Var([(b, t) for b in model.blocks for t in range(1, places[b].room)], domain=Binary)
    model.used = Expression(model.blocks, rule=lambda m, b: m.large[b, 1])
    model.size = Expression(model.blocks, rule=lambda m, b: _items_above(m, b, 1, places[b].room))

    model.once = Constraint(sorted(holders), rule=lambda m, i: sum(m.assign[b, i] for b in holders[i]) <= 1)
    model.fill = Constraint(
        model.blocks, rule=lambda m, b: sum(m.assign[b, i] for i in members[b]) == m.size[b]
    )
    model.in_use = Constraint(list(model.assign), rule=lambda m, b, i: m.assign[b, i] <= m.used[b])
    steps = [(b, t) for b, t in model.large if t + 1 < places[b].room]
    model.nested = Constraint(steps, rule=lambda m, b, t: m.large[b, t + 1] <= m.large[b, t])


def _add_level_cuts(model: ConcreteModel, instance: PartitionInstance, places: list[_Place]) -> None:
    """For each component k and level t, with covered[i,t] in [0, 1]:
    cover:  covered[i,t] <= sum of large[b,t] over the blocks b that could hold i
    level:  the items in k's blocks of more than t items <= sum of covered[i,t] over k's items
    """
    coverers, blocks = defaultdict(list), defaultdict(list)
    for (b, t), large in model.large.items():
        if instance.wellness.bends[t] > 0:
            blocks[places[b].component, t].append(b)
            for i in model.members[b]:
                coverers[i, t].append(large)
    model.covered = Var(list(coverers), domain=UnitInterval)
    model.cover = Constraint(list(coverers), rule=lambda m, i, t: m.covered[i, t] <= sum(coverers[i, t]))

    def level(m: ConcreteModel, k: int, t: int) -> InequalityExpression:
        items = sorted({i for b in blocks[k, t] for i in m.members[b]})
        placed = sum(_items_above(m, b, t, places[b].room) for b in blocks[k, t])
        return placed <= sum(m.covered[i, t] for i in items)

    model.level = Constraint(list(blocks), rule=level)


def _items_above(model: ConcreteModel, b: int, t: int, room: int) -> NumericValue:
    """The size of block b if that is more than t, and otherwise 0."""
    return t * model.large[b, t] + sum(model.large[b, u] for u in range(t, room))


def solve_assignment(
    instance: PartitionInstance, model: ConcreteModel, changes: Changes, settings: Settings
) -> PartitionResult:
    # HiGHS measures its gap on the gain, which is at most the wellness unless w(1) is negative.
    gap = settings.tolerance(0) / 2 if instance.reference >= 0 and changes.objective is None else 0.0
    answer = highs.solve(model, settings.clock, mip_rel_gap=gap)
    doubt = _doubt(instance, changes, answer.bound)
    bound = None if doubt else answer.bound
    if answer.values is None:
        return PartitionResult(
            instance=instance,
            objective=None,
            maximise=True,
            reference=instance.reference,
            details={},
            status=answer.status,
            bound=bound,
        )
    result = score(instance, read_assignment(model))
    _check_rows(model, result)
    if doubt:
        result = result.noting(f"{doubt}, so no bound is claimed")
    return certify(result, bound, settings).aiming_at(changes.aim())


def _check_rows(model: ConcreteModel, result: PartitionResult) -> None:
    """The rounded solution must meet every row, the user's too, and be the partition that was scored."""
    program, variables, rows = compile_model(model)
    terms = program.values * np.array([variable.value for variable in variables])[program.columns]
    totals = np.bincount(program.rows, terms, len(rows))
    sizes = np.bincount(program.rows, np.abs(terms), len(rows))
    excess = np.maximum(program.row_lower - totals, totals - program.row_upper)
    for row in np.flatnonzero(excess > ROUNDED_ROW * np.maximum(sizes, 1))[:1]:
        raise SolverError(f"the solution breaks the row {rows[row].name} once it is rounded")
    claimed, scale = value(model.wellness), abs(result.reference)
    if result.objective is None or not math.isclose(claimed, result.objective, abs_tol=TIE * scale):
        raise SolverError(f"the model's wellness {claimed} re-scores as {result.objective}")


def _doubt(instance: PartitionInstance, changes: Changes, bound: float | None) -> str:
    """Why HiGHS's bound may not hold for the wellness, or else nothing."""
    if changes.objective is not None:
        return "the model's objective is not the wellness"
    rises = np.diff(instance.wellness.gains)
    faint = ((rises > 0) & (rises < HIGHS_RESOLUTION * rises[-1])).any()
    if faint and bound is not None and bound - instance.reference < rises[-1]:
        return "the wellness is too steep for HiGHS to weigh the small blocks that the added rows leave"
    return ""
