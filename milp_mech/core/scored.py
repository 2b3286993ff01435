"""A solution as its game scored it, and what is proved about it. Every family returns one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

from milp_mech.core.deferred import Deferred, plain
from milp_mech.core.errors import SolverError
from milp_mech.core.instance import Instance
from milp_mech.core.settings import Clock, Status
from milp_mech.core.tolerances import PAST_THE_BOUND

FORMAT = 2

InstanceT = TypeVar("InstanceT", bound=Instance, covariant=True)
DetailsT = TypeVar("DetailsT", bound=Mapping[str, object], covariant=True)


class Aim(NamedTuple):
    """A user's objective, and its value at a solution."""

    name: str
    value: float
    maximise: bool


class Replaced(NamedTuple):
    """The instance's objective at a solution, where a model had another."""

    by: str
    objective: float | None
    maximise: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scored(Generic[InstanceT, DetailsT]):
    instance: InstanceT
    objective: float | None  # None when there is no solution
    maximise: bool
    reference: float  # the objective of doing nothing, from which shares of the optimum count
    details: DetailsT  # the family's JSON, as a TypedDict: the solution and its figures
    status: Status = Status.EVALUATED
    bound: float | None = None
    tolerance: float = 0.0  # the gap that was asked for, in the objective's unit
    extended: bool = False  # the user may have added rows, which the game does not know
    replaced: Replaced | None = None  # if set, `objective` is the user's
    violations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    shows_people: bool = True  # whether its words and picture may show individuals

    @property
    def gap(self) -> float | None:
        return None if self.bound is None or self.objective is None else abs(self.bound - self.objective)

    @property
    def improvement(self) -> float | None:
        """How much better the objective is than doing nothing."""
        if self.objective is None or self.replaced:
            return None
        return self.objective - self.reference if self.maximise else self.reference - self.objective

    def certified(self, bound: float | None, tolerance: float, clock: Clock) -> Self:
        """Attach a proved bound, and the status that it earns. Only this method says `optimal`."""
        if self.violations:
            raise SolverError(f"the solution fails when re-scored: {'; '.join(self.violations)}")
        status = clock.stop_status if clock.expired else Status.GRID_OPTIMAL
        if bound is not None and self.objective is not None:
            room = bound - self.objective if self.maximise else self.objective - bound
            if room < -PAST_THE_BOUND * max(1.0, abs(self.objective)):
                raise SolverError(f"a solution with objective {self.objective} beats the bound {bound}")
            bound = self.objective if room < 0 else float(bound)
            status = Status.OPTIMAL if room <= tolerance else status
        return replace(self, status=status, bound=bound, tolerance=tolerance)

    def aiming_at(self, aim: Aim | None) -> Self:
        """Report the user's objective, if there is one. No bound on the instance's says anything of it."""
        if aim is None:
            return self
        replaced = Replaced(aim.name, self.objective, self.maximise)
        return replace(self, objective=aim.value, maximise=aim.maximise, bound=None, replaced=replaced)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def detailing(self, more: Mapping[str, object]) -> Self:
        """With these keys added to the details, or changed in them."""
        merged: Any = {**self.details, **more}
        return replace(self, details=merged)

    def as_solution(self) -> dict[str, Any]:
        """Its JSON, less the deferred parts, which scoring it again has no use for."""
        ready: Any = {key: value for key, value in self.details.items() if not isinstance(value, Deferred)}
        return replace(self, details=ready).to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "problem": self.instance.problem.value,
            "status": self.status.value,
            "objective": self.objective,
            "bound": self.bound,
            "gap": self.gap,
            "violations": list(self.violations),
            **({"objective_name": self.replaced.by} if self.replaced else {}),
            **{key: plain(value) for key, value in self.details.items()},
            "notes": [*self.instance.notes, *self.notes],
        }


AnyScored = Scored[Instance, Mapping[str, Any]]
