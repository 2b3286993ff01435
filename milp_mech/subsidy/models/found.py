"""What a formulation returns."""

from dataclasses import dataclass

from milp_mech.core.scored import Aim
from milp_mech.subsidy.data.offers import Mechanism


@dataclass(frozen=True)
class Found:
    """Without a mechanism it is `infeasible` only if that was proved."""

    mechanism: Mechanism | None
    bound: float | None = None  # for every mechanism of the instance as written
    infeasible: bool = False
    threshold: float | None = None  # where the formulation chose it
    notes: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()  # rows that the mechanism meets in the model, but not when re-scored
    allowance: float = 0.0  # the gap that the search settled for, where that is wider than the usual one
    aim: Aim | None = None  # where the user replaced the objective
