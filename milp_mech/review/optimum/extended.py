"""The whole instance as one Pyomo model, which users extend and export."""

import math
from dataclasses import replace

import numpy as np
from pyomo.core import ConcreteModel, value

from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.scored import AnyScored, Scored
from milp_mech.core.settings import Clock, Settings
from milp_mech.core.status import Status
from milp_mech.review.data.candidates import reduce_candidates
from milp_mech.review.data.instance import PartitionInstance
from milp_mech.review.game import certify, score
from milp_mech.review.models.assignment import build_assignment, read_assignment
from milp_mech.review.models.levels import build_levels
from milp_mech.review.optimum.search import search
from milp_mech.search import highs
from milp_mech.search.edits import Changes, changes_to, seal
from milp_mech.search.program import compile_model

REDUCED = "formulation: levels is reduced, and added rows would make its reductions invalid; use assignment"


def build_model(instance: PartitionInstance, formulation: str) -> ConcreteModel:
    if formulation == "assignment":
        return seal(build_assignment(instance))
    candidates = reduce_candidates(instance.candidates, Clock())
    return seal(build_levels(candidates, instance.wellness.bends, instance.reference))


def solve_model(instance: PartitionInstance, model: ConcreteModel, settings: Settings) -> AnyScored:
    changes = changes_to(model)
    if model.component("assign") is not None:
        return solve_assignment(instance, model, changes, settings)
    if changes:
        raise InputError(REDUCED)
    return search(instance, settings)


def solve_assignment(
    instance: PartitionInstance, model: ConcreteModel, changes: Changes, settings: Settings
) -> AnyScored:
    # HiGHS measures its gap on the gain, which is at most the wellness unless w(1) is negative.
    gap = settings.tolerance(0) / 2 if instance.reference >= 0 and changes.objective is None else 0.0
    answer = highs.solve(model, settings.clock, mip_rel_gap=gap)
    doubt = _doubt(instance, changes, answer.bound)
    bound = None if doubt else answer.bound
    if answer.values is None:
        nothing = Scored(
            instance=instance, objective=None, maximise=True, reference=instance.reference, details={}
        )
        if answer.status == Status.INFEASIBLE:
            return replace(nothing, status=Status.INFEASIBLE)
        return replace(nothing, status=answer.status, bound=bound)
    result = score(instance, read_assignment(model))
    _check_rows(model, result)
    result = result.noting(f"{doubt}, so no bound is claimed") if doubt else result
    return certify(result, bound, settings).aiming_at(changes.aim())


def _check_rows(model: ConcreteModel, result: AnyScored) -> None:
    """The rounded solution must meet every row, the user's too, and be the partition that was scored."""
    program, variables, rows = compile_model(model)
    terms = program.values * np.array([variable.value for variable in variables])[program.columns]
    totals, sizes = (np.bincount(program.rows, weights, len(rows)) for weights in (terms, np.abs(terms)))
    excess = np.maximum(program.row_lower - totals, totals - program.row_upper)
    for row in np.flatnonzero(excess > 1e-5 * np.maximum(sizes, 1))[:1]:
        raise SolverError(f"the solution breaks the row {rows[row].name} once it is rounded")
    claimed, scale = value(model.wellness), abs(result.reference)
    if result.objective is None or not math.isclose(claimed, result.objective, abs_tol=1e-9 * scale):
        raise SolverError(f"the model's wellness {claimed} re-scores as {result.objective}")


def _doubt(instance: PartitionInstance, changes: Changes, bound: float | None) -> str:
    """Why HiGHS's bound may not hold for the wellness, or else nothing."""
    if changes.objective is not None:
        return "the model's objective is not the wellness"
    rises = np.diff(instance.wellness.gains)
    faint = ((rises > 0) & (rises < 1e-6 * rises[-1])).any()
    if faint and bound is not None and bound - instance.reference < rises[-1]:
        return "the wellness is too steep for HiGHS to weigh the small blocks that the added rows leave"
    return ""
