"""The one module that talks to HiGHS. docs/reference/solver.md gives the reason for each guard."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.settings import Clock, Status
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.search.program import Program, compile_model

LARGEST_COEFFICIENT = 1e15
# HiGHS overlooks costs, and differences of costs, below about 1e-6. So the largest is scaled to this.
LARGEST_COST = 2.0**14
# HiGHS drops entries below this, which is the least value that its option allows.
SMALLEST_COEFFICIENT = 1e-12
# Below this many entries an LP ends sooner than a person can press Ctrl-C.
INTERRUPTIBLE_SIZE = 20_000

_MODEL = highspy.HighsModelStatus
_STOPPED = (_MODEL.kTimeLimit, _MODEL.kInterrupt, _MODEL.kSolutionLimit)


@dataclass(frozen=True)
class SolverAnswer:
    """Why HiGHS stopped, and separately what it has. `optimal` speaks of this program alone."""

    status: Status
    values: Floats | None = None  # integers rounded
    objective: float | None = None
    bound: float | None = None
    duals: Floats | None = None  # for an LP: the objective's change for each unit of a row's limit


def solve(
    model: ConcreteModel,
    clock: Clock,
    gap: float = 0.0,
    *,
    relaxed: bool = False,
    unit: Callable[[Any], float] | None = None,
    **options: Any,
) -> SolverAnswer:
    """Solve a Pyomo model, or its LP relaxation, to an absolute `gap`, and load the solution into it.

    HiGHS's tolerances are absolute, so give each variable's `unit` where that may be far from 1.
    """
    program, variables, _ = compile_model(model)
    if relaxed:
        program = replace(program, integer=np.zeros_like(program.integer))
    units = np.array([1.0 if unit is None else unit(variable) for variable in variables])
    answer = solve_program(program if unit is None else program.in_units(units), clock, gap, **options)
    if answer.values is not None:
        answer = replace(answer, values=answer.values * units, duals=answer.duals if unit is None else None)
        assert answer.values is not None
        for variable, value in zip(variables, answer.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
    return answer


def solve_program(
    program: Program, clock: Clock, gap: float = 0.0, size: float = 0.0, **options: Any
) -> SolverAnswer:
    """Solve a matrix. `options` are HiGHS's own; those in the objective's unit see it divided by `size`.

    Give `size` where the objective's largest coefficient is only a penalty.
    """
    size = size or _objective_unit(program, options)
    _check_numbers(program, size)
    if not len(program.cost):
        return _solve_constant(program)
    objective_scale = -size if program.maximise else size
    row_scale = np.zeros(len(program.row_lower))
    np.maximum.at(row_scale, program.rows, np.abs(program.values))
    # Powers of two scale exactly. Rows only grow, since shrinking one would loosen its tolerance.
    row_scale = 2.0 ** np.floor(np.log2(np.where(row_scale > 0, np.minimum(row_scale, 1), 1)))

    solver = highspy.Highs()
    _configure(solver, clock, {"mip_abs_gap": gap / size, **options})
    _pass_program(solver, program, objective_scale, row_scale)
    if program.integer.any() or len(program.values) > INTERRUPTIBLE_SIZE:
        for event in (solver.cbMipInterrupt, solver.cbSimplexInterrupt, solver.cbIpmInterrupt):
            event.subscribe(lambda call: call.interrupt(clock.expired))
    status = _run(solver)
    if status == _MODEL.kInfeasible:
        return SolverAnswer(Status.INFEASIBLE)
    return _read_answer(solver, program, objective_scale, row_scale, clock if status in _STOPPED else None)


def attempt(
    program: Program, clock: Clock, gap: float = 0.0, size: float = 0.0, **options: object
) -> SolverAnswer:
    """As `solve_program`, but a failure of the solver gives an answer with nothing in it."""
    try:
        return solve_program(program, clock, gap, size, **options)
    except SolverError:
        return SolverAnswer(Status.EVALUATED)


def _objective_unit(program: Program, options: Mapping[str, Any]) -> float:
    largest = float(np.abs(program.cost).max(initial=0))
    if program.squares is not None:
        return max(largest, float(program.squares.max(initial=0))) or 1.0
    # A caller's own tolerance is a share of the largest cost, and magnifying it would pass rounding error.
    return largest / (1 if "dual_feasibility_tolerance" in options else LARGEST_COST) or 1.0


def _check_numbers(program: Program, size: float) -> None:
    squares = () if program.squares is None else program.squares
    if not np.isfinite(np.concatenate([program.cost, squares, [program.offset]])).all():
        raise InputError("model: a coefficient of the objective is NaN or infinite")
    if not (np.abs(np.concatenate([program.cost / size, program.values])) < LARGEST_COEFFICIENT).all():
        raise InputError(f"model: a coefficient is NaN, or {LARGEST_COEFFICIENT:g} or more in size")
    if np.isnan(np.concatenate([program.lower, program.upper, program.row_lower, program.row_upper])).any():
        raise InputError("model: a limit of a row or variable is NaN")


def _solve_constant(program: Program) -> SolverAnswer:
    """HiGHS reports a model with no free variable as empty, without reading its rows."""
    if (program.row_lower > TIE).any() or (program.row_upper < -TIE).any():
        return SolverAnswer(Status.INFEASIBLE)
    return SolverAnswer(
        Status.OPTIMAL, np.zeros(0), program.offset, program.offset, np.zeros(len(program.row_lower))
    )


def _configure(solver: highspy.Highs, clock: Clock, options: Mapping[str, Any]) -> None:
    defaults = {
        "output_flag": False,
        # Serial search is reproducible. Unlike `threads`, this never conflicts with a running scheduler.
        "parallel": "off",
        "mip_rel_gap": 0.0,
        "small_matrix_value": SMALLEST_COEFFICIENT,
        "time_limit": clock.remaining,
    }
    for name, value in {**defaults, **options}.items():
        if solver.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise SolverError(f"HiGHS refused the option {name} = {value!r}")


def _pass_program(solver: highspy.Highs, program: Program, objective_scale: float, row_scale: Floats) -> None:
    order = np.argsort(program.rows, kind="stable")
    rows, count = program.rows[order], len(program.cost)
    # A missing `squares` is an empty Hessian.
    squares = np.zeros(0) if program.squares is None else 2 * program.squares / objective_scale
    diagonal = np.arange(len(squares), dtype=np.int32)
    starts = np.searchsorted(rows, np.arange(len(row_scale)))
    status = solver.passModel(
        count, len(row_scale), len(rows), len(squares),
        int(highspy.MatrixFormat.kRowwise), int(highspy.HessianFormat.kTriangular),
        int(highspy.ObjSense.kMinimize), 0.0,
        program.cost / objective_scale, program.lower, program.upper,
        program.row_lower / row_scale, program.row_upper / row_scale,
        starts, program.columns[order], program.values[order] / row_scale[rows],
        diagonal, diagonal, squares, program.integer,
    )  # fmt: skip
    if status == highspy.HighsStatus.kError:
        raise SolverError("HiGHS refused the model")


def _run(solver: highspy.Highs) -> Any:
    solver.run()
    if solver.getModelStatus() not in (_MODEL.kOptimal, *_STOPPED):
        # Presolve cannot tell infeasible from unbounded, and has called feasible models infeasible.
        solver.clearSolver()
        solver.setOptionValue("presolve", "off")
        solver.run()
    status = solver.getModelStatus()
    if status not in (_MODEL.kOptimal, _MODEL.kInfeasible, *_STOPPED):
        raise SolverError(f"HiGHS ended with the status: {solver.modelStatusToString(status).lower()}")
    return status


def _read_answer(
    solver: highspy.Highs, program: Program, objective_scale: float, row_scale: Floats, stopped: Clock | None
) -> SolverAnswer:
    info, solution = solver.getInfo(), solver.getSolution()
    status = Status.OPTIMAL if stopped is None else stopped.stop_status
    bound = duals = None
    if program.integer.any():
        bound = info.mip_dual_bound if np.isfinite(info.mip_dual_bound) and info.mip_node_count >= 0 else None
    elif stopped is None:
        bound = info.objective_function_value
        duals = np.array(solution.row_dual) * objective_scale / row_scale
    bound = None if bound is None else bound * objective_scale + program.offset
    if stopped is not None and info.primal_solution_status != highspy.kSolutionStatusFeasible:
        return SolverAnswer(status, bound=bound)
    values = np.where(program.integer, np.round(solution.col_value), solution.col_value)
    objective = program.cost @ values + program.offset
    objective += 0 if program.squares is None else program.squares @ values**2
    return SolverAnswer(status, values, float(objective), bound, duals)
