"""One result type for every family."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from milp_mech.answer import Answer
from milp_mech.answer import dump_json as dump_json
from milp_mech.errors import SolverError
from milp_mech.families import family_of
from milp_mech.instance import Instance
from milp_mech.privacy import public, with_public_notes
from milp_mech.settings import Clock
from milp_mech.status import Status
from milp_mech.text import Block, result_blocks, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from milp_mech.provenance import Recipe

FORMAT = 1
# A solution may pass its bound by this share of the objective through rounding alone.
ROUNDING = 1e-7
UNPROVED = (Status.GRID_OPTIMAL, Status.TIME_LIMIT, Status.INTERRUPTED)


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


class Record(Mapping[str, Any]):
    """A read-only view of JSON data, by key or by attribute."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data

    def __getitem__(self, key: str) -> Any:
        value = self._data[key]
        return Record(value) if isinstance(value, Mapping) else value

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._data:
            raise AttributeError(key)
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return repr(self._data)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Answer):
    """A solution, re-scored on its instance. The keys of `details` read as attributes."""

    instance: Instance
    objective: float | None  # None when there is no solution
    maximise: bool
    reference: float  # the objective of doing nothing, from which shares of the optimum count
    details: Mapping[str, Any]  # the family's JSON: the solution and its figures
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

    def certified(self, bound: float | None, tolerance: float, clock: Clock) -> Result:
        """Attach a proved bound, and the status that it earns. Only this method says `optimal`."""
        if self.violations:
            raise SolverError(f"the solution fails when re-scored: {'; '.join(self.violations)}")
        status = clock.stop_status if clock.expired else Status.GRID_OPTIMAL
        if bound is not None and self.objective is not None:
            room = bound - self.objective if self.maximise else self.objective - bound
            if room < -ROUNDING * max(1.0, abs(self.objective)):
                raise SolverError(f"a solution with objective {self.objective} beats the bound {bound}")
            bound = self.objective if room < 0 else float(bound)
            status = Status.OPTIMAL if room <= tolerance else status
        return replace(self, status=status, bound=bound, tolerance=tolerance)

    def aiming_at(self, aim: Aim | None) -> Result:
        """Report the user's objective, if there is one. No bound on the instance's says anything of it."""
        if aim is None:
            return self
        replaced = Replaced(aim.name, self.objective, self.maximise)
        return replace(self, objective=aim.value, maximise=aim.maximise, bound=None, replaced=replaced)

    @property
    def _as_posed(self) -> Result:
        """With the instance's objective, which is the one that a family can describe."""
        if self.replaced is None:
            return self
        return replace(self, objective=self.replaced.objective, maximise=self.replaced.maximise)

    def noting(self, *notes: str) -> Result:
        return replace(self, notes=(*self.notes, *notes))

    def anonymous(self) -> Result:
        texts: dict[str, Any] = {"violations": public(self.violations), "notes": public(self.notes)}
        return replace(self, instance=with_public_notes(self.instance), shows_people=False, **texts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "problem": self.instance.problem,
            "status": self.status.value,
            "objective": self.objective,
            "bound": self.bound,
            "gap": self.gap,
            "violations": list(self.violations),
            **({"objective_name": self.replaced.by} if self.replaced else {}),
            **self.details,
            "notes": [*self.instance.notes, *self.notes],
        }

    def to_frame(self) -> DataFrame:
        return family_of(self.instance.problem).tabulate(self)

    @property
    def title(self) -> str:
        subject = "a given solution" if self.status == Status.EVALUATED else "the best solution"
        return f"{self.instance.name}: {subject}{' found' * (self.status in UNPROVED)}"

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.instance.inputs

    def text_blocks(self) -> list[Block]:
        if self.replaced is None:
            return result_blocks(self)
        verb = "maximises" if self.maximise else "minimises"
        lead = (
            f"The model {verb} your objective, {self.replaced.by}, which comes to {show(self.objective, 7)}."
        )
        return [lead, *result_blocks(self._as_posed)]

    def draw(self, figure: Figure) -> None:
        if self.objective is None:
            figure.text(0.5, 0.5, f"No solution to draw ({self.status})", ha="center")
        else:
            family_of(self.instance.problem).draw(self._as_posed, figure)

    def recipe(self) -> Recipe:
        from milp_mech.provenance import Recipe

        if self.status == Status.EVALUATED:
            return Recipe("evaluate", [self.instance], solution=self.to_dict())
        return Recipe("solve", [self.instance])

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key == "details":
            raise AttributeError(key)
        return getattr(Record(self.details), key)

    def __repr__(self) -> str:
        claim = f"{self.status}, objective {self.objective}, bound {self.bound}"
        return f"<Result of {self.instance.name!r}: {claim}>"
