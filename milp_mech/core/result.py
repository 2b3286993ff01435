"""What users get back: a scored solution, with its family's words, table and picture."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from milp_mech.core.answer import Answer
from milp_mech.core.deferred import plain
from milp_mech.core.family import Family
from milp_mech.core.instance import Instance
from milp_mech.core.memo import Memo
from milp_mech.core.privacy import public, with_public_notes
from milp_mech.core.provenance import Recipe
from milp_mech.core.scored import AnyScored, Scored
from milp_mech.core.settings import UNPROVED, Status
from milp_mech.core.text import Block, Doubt, show, show_bound
from milp_mech.core.types import DataFrame, Figure


class Record(Mapping[str, Any]):
    """A read-only view of JSON data, by key or by attribute."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data

    def __getitem__(self, key: str) -> Any:
        value = plain(self._data[key])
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
class Result(Scored[Instance, Mapping[str, Any]], Answer):
    """A solution, re-scored on its instance. The keys of `details` read as attributes."""

    family: Family

    @classmethod
    def of(cls, family: Family, scored: AnyScored) -> Self:
        return cls(**{**vars(scored), "family": family})

    @property
    def _as_posed(self) -> Self:
        """With the instance's objective, which is the one that a family can describe."""
        if self.replaced is None:
            return self
        return replace(self, objective=self.replaced.objective, maximise=self.replaced.maximise)

    def anonymous(self) -> Self:
        texts: dict[str, Any] = {"violations": public(self.violations), "notes": public(self.notes)}
        return replace(self, instance=with_public_notes(self.instance), shows_people=False, **texts)

    def to_frame(self) -> DataFrame:
        return self.family.tabulate(self)

    def people(self) -> DataFrame:
        """One row a person, with the solution and without."""
        self.family.check_people(self.instance)
        return self.family.people(self)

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

    def memo(self) -> Memo | None:
        """A family cannot recommend anything for the user's own objective."""
        return self.family.memo(self) if self.replaced is None else None

    def draw(self, figure: Figure) -> None:
        if self.objective is None:
            figure.text(0.5, 0.5, f"No solution to draw ({self.status})", ha="center")
        else:
            self.family.draw(self._as_posed, figure)

    def recipe(self) -> Recipe:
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


def result_blocks(result: Result, *, cautious: bool = False, standings: Sequence[Block] = ()) -> list[Block]:
    """Be `cautious` with the printed terms where more than the result's own figures depend on them.

    A comparison's `standings` follow what the family leads with, and take the place of the result's own risk.
    """
    family = result.family
    result = Result.of(family, family.stated(result, cautious or result.extended))
    doubts = [f"Check {note}" for note in result.instance.notes if isinstance(note, Doubt)]
    risk = [] if standings else family.risk(result)
    blocks = [*doubts, *family.lead(result), *standings, *family.describe(result), *risk, proof(result)]
    broken = [f"Broken: {violation}" for violation in result.violations]
    notes = [
        f"Note: {note}" for note in (*result.instance.notes, *result.notes) if not isinstance(note, Doubt)
    ]
    # A terminal shows the end of a long answer, so the checks stand there too.
    closing = [*broken, *notes, *doubts]
    return [*blocks, "\n".join(closing)] if closing else blocks


def proof(result: Result) -> str:
    """How sure the answer is, in one sentence."""
    bound = "no bound is proved"
    if result.bound is not None:
        best = show_bound(result.bound, upper=result.maximise)
        bound = f"the bound is {best}"
        if result.gap is not None:
            bound = f"no solution beats {best} (gap {show(result.gap, 1 if result.gap < 1 else 2)})"
    return {
        Status.OPTIMAL: f"Proved optimal: {bound}.",
        Status.GRID_OPTIMAL: f"Best of the solutions searched, not proved optimal: {bound}.",
        Status.TIME_LIMIT: f"Stopped at the time limit, not proved optimal: {bound}.",
        Status.INTERRUPTED: f"Interrupted, not proved optimal: {bound}.",
        Status.INFEASIBLE: "Proved infeasible: no solution meets every limit.",
        Status.EVALUATED: "Scored as given, with no claim that it is optimal.",
    }[result.status]
