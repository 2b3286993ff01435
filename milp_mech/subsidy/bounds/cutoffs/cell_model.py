"""The MILP of a refinement round: choose one cell for each block, and a point within it.

For cell c, with `pick[c]` binary and `step[c, d]` the move along coordinate d:

    choice      the picks of a block sum to 1
    box         low * pick <= step <= high * pick
    ic          the cell's order of returns holds, and the agents at its cutoffs are indifferent
    ir          the farthest taker pays at most the reward, and the next agent would pay more
    tie_break   advice stays within what indifferent agents would obey
    totals      figure = sum over the block's cells of value * pick + slope @ step

The designer's rows (`bb`, its own `ir`, the limits and the user's rows) come from `Goal.rows`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, ConcreteModel, Constraint, NonNegativeReals, Reals, Var
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.types import Floats, Indices
from milp_mech.search import highs
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells, RowKind
from milp_mech.subsidy.bounds.cutoffs.pricing import support_points
from milp_mech.subsidy.proof.goal import Goal
from milp_mech.subsidy.proof.master import TIGHT


@dataclass(frozen=True, eq=False)
class Patch:
    """A linear picture of the mechanisms near one point."""

    value: Floats
    slope: Floats
    low: Floats
    high: Floats
    rows: Floats
    slack: Floats
    kind: Indices
    # By the first of a group's two advice coordinates: the steps that real recommendations take in them.
    advice: Mapping[int, Floats]

    @cached_property
    def moving(self) -> list[int]:
        return np.flatnonzero(self.high > self.low).tolist()


class PatchChoice(NamedTuple):
    patch: int
    step: Floats
    shares: dict[int, Floats]  # of each recommendation in `Patch.advice`


def cell_patch(block: OfferBlock, cell: OfferCells) -> Patch:
    """One cell as it is enclosed. If its offer is fixed, its advice mixes the points known to exist."""
    moving, mixed = (cell.half[0] > 0) * 1.0, {}
    for advice in block.advice.values():
        if cell.is_one_offer[0] and moving[advice].all():
            supports = support_points(cell, advice, 0 * cell.low)[0][0]
            if not np.isnan(supports).all():
                mixed[advice.start] = supports[~np.isnan(supports[:, 0])]
    rows, slack, _, kind, _ = cell.conditions.flat
    kept = (kind != RowKind.tie_break) | (not mixed)
    reach = moving * (2 if mixed else 1)
    return Patch(cell.center[0], cell.slope[0], -reach, reach, rows[kept], slack[kept], kind[kept], mixed)


def choose(
    goal: Goal, blocks: Sequence[OfferBlock], patches: Sequence[Sequence[Patch]], clock: Clock
) -> tuple[float, list[PatchChoice]] | None:
    """The best choice for each block and what it promises, or None if none meets the rows."""
    linked = goal.rows()
    model = linked.model
    model.pick = Var([(b, c) for b in range(len(blocks)) for c in range(len(patches[b]))], domain=Binary)
    model.step = Var(AnyIndex, dense=False, domain=Reals)
    model.share = Var(AnyIndex, dense=False, domain=NonNegativeReals)
    model.choice, model.box = Constraint(AnyIndex), Constraint(AnyIndex)
    for b, block in enumerate(blocks):
        _add_block(model, b, patches[b])
        for f, key in enumerate(block.keys):
            parts = (_affine(model, b, c, p, p.value[f], p.slope[f]) for c, p in enumerate(patches[b]))
            model.totals[b, f] = linked.link[key] == goal.unit(key) * sum(parts)
    program, variables = goal.compile(linked)
    options = {"mip_max_nodes": 200, "mip_heuristic_effort": 0.0} if program.integer.any() else TIGHT
    try:
        answer = highs.solve_program(program, clock, **options)
    except SolverError:
        return None  # only a candidate is lost: the bound does not rest on this model
    if answer.values is None or answer.objective is None:
        return None
    for variable, value in zip(variables, answer.values.tolist(), strict=True):
        variable.set_value(value, skip_validation=True)
    return answer.objective, [_read(model, b, patches[b]) for b in range(len(blocks))]


def _add_block(model: ConcreteModel, b: int, patches: Sequence[Patch]) -> None:
    if len(patches) == 1:
        model.pick[b, 0].fix(1)
    else:
        model.choice[b] = sum(model.pick[b, c] for c in range(len(patches))) == 1
    for c, patch in enumerate(patches):
        pick = model.pick[b, c]
        for d in patch.moving:
            step = model.step[b, c, d]
            if pick.fixed:
                step.bounds = float(patch.low[d]), float(patch.high[d])
            else:
                model.box[b, c, d, "low"] = step >= float(patch.low[d]) * pick
                model.box[b, c, d, "high"] = step <= float(patch.high[d]) * pick
        for number, (row, slack, kind) in enumerate(zip(patch.rows, patch.slack, patch.kind, strict=True)):
            if kind != RowKind.limit and row[patch.moving].any():
                model.component(RowKind(kind).name)[b, c, number] = (
                    _affine(model, b, c, patch, slack, row) >= 0
                )
        for start, steps in patch.advice.items():
            shares = [model.share[b, c, start, k] for k in range(len(steps))]
            model.tie_break[b, c, start, "shares"] = sum(shares) == pick
            for d, column in enumerate(steps.T.tolist(), start):
                mixed = sum(x * share for x, share in zip(column, shares, strict=True))
                model.tie_break[b, c, d, "mix"] = model.step[b, c, d] == mixed


def _affine(
    model: ConcreteModel, b: int, c: int, patch: Patch, value: float, slope: Floats
) -> LinearExpression:
    steps = [(float(slope[d]), model.step[b, c, d]) for d in patch.moving]
    terms = [(float(value), model.pick[b, c]), *steps]
    return LinearExpression([MonomialTermExpression(term) for term in terms])


def _read(model: ConcreteModel, b: int, patches: Sequence[Patch]) -> PatchChoice:
    c = max(range(len(patches)), key=lambda c: model.pick[b, c].value)
    patch, step = patches[c], np.zeros(len(patches[c].low))
    step[patch.moving] = [model.step[b, c, d].value or 0.0 for d in patch.moving]
    shares = {
        start: np.array([model.share[b, c, start, k].value for k in range(len(steps))])
        for start, steps in patch.advice.items()
    }
    return PatchChoice(c, np.clip(step, patch.low, patch.high), shares)
