"""Heuristics as a check on the optimum, and as its replacement where the search was cut short."""

from collections.abc import Mapping
from dataclasses import replace

from milp_mech.core.errors import SolverError
from milp_mech.core.result import Result
from milp_mech.core.settings import Clock
from milp_mech.core.status import Status

# A lead below this share of the gap that was asked for is not worth a change of solution.
_LEAST_LEAD = 1e-4


def best_known(optimum: Result, rivals: Mapping[str, Result]) -> Result:
    """The optimum, or the best rival under its bound if it is unproved. No rival may beat that bound."""
    sign = 1 if optimum.maximise else -1
    values = {
        name: sign * rival.objective
        for name, rival in rivals.items()
        if rival.objective is not None
        and not rival.violations
        and rival.details.get("rule") == optimum.details.get("rule")
    }
    if not values:
        return optimum
    name = max(values, key=values.__getitem__)
    if optimum.status == Status.INFEASIBLE:
        raise SolverError(f"{name}: meets every limit, though the solver found them infeasible")
    try:
        adopted = rivals[name].certified(optimum.bound, optimum.tolerance, Clock())
    except SolverError as error:
        raise SolverError(f"{name}: {error}") from None
    if optimum.status == Status.OPTIMAL or (
        optimum.objective is not None
        and values[name] - sign * optimum.objective <= _LEAST_LEAD * optimum.tolerance
    ):
        return optimum
    kept = () if optimum.objective is None else optimum.notes
    return replace(
        adopted,
        status=Status.OPTIMAL if adopted.status == Status.OPTIMAL else optimum.status,
        details={**optimum.details, **adopted.details},
        notes=(*kept, f"This is the solution of {name}, which is better than any that the search found."),
    )
