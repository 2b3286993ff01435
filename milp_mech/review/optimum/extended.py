"""Solving the `assignment` model as a whole, with whatever the user has added to it."""

import math

import numpy as np
from pyomo.core import ConcreteModel, value

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import HIGHS_RESOLUTION, ROUNDED_ROW, TIE
from milp_mech.review.data.instance import PartitionInstance
from milp_mech.review.game import PartitionResult, certify, score
from milp_mech.review.models.assignment import read_assignment
from milp_mech.search import highs
from milp_mech.search.edits import Changes
from milp_mech.search.program import compile_model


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
