"""Either formulation through HiGHS, for a wellness of any unit and steepness."""

from dataclasses import replace

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech import highs
from milp_mech.program import compile_model
from milp_mech.settings import Clock

# A steep wellness has costs many orders apart. At its default tolerances HiGHS overlooks those below a
# millionth of the largest, and reports a bound that real partitions beat.
TOLERANCE = 1e-9


def solve_loaded(
    model: ConcreteModel, clock: Clock, gap: float, *, integer: bool = True, tolerance: float = TOLERANCE
) -> highs.Answer:
    """Solve to a `gap` relative to the objective's variable part, and load the solution into the model."""
    program, variables, _ = compile_model(model)
    unit = float(np.abs(program.cost).max(initial=0)) or 1.0
    scaled = replace(program, cost=program.cost / unit, offset=0.0, integer=program.integer & integer)
    answer = highs.solve_program(
        scaled,
        clock,
        mip_rel_gap=gap,
        mip_feasibility_tolerance=tolerance,
        dual_feasibility_tolerance=tolerance / 10,
    )
    if answer.values is not None:
        for variable, value in zip(variables, answer.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
    objective, bound = (
        None if x is None else x * unit + program.offset for x in (answer.objective, answer.bound)
    )
    return highs.Answer(answer.status, answer.values, objective, bound)
