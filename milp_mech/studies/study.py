"""What sweeps and benchmarks share: a tidy table with one row for each point and method."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from milp_mech.core.answer import Answer
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.provenance import typed
from milp_mech.core.scored import FORMAT
from milp_mech.core.settings import Status
from milp_mech.core.text import said_once
from milp_mech.core.types import DataFrame, data_frame
from milp_mech.studies import uncertain
from milp_mech.studies.grid import Label
from milp_mech.studies.point import FAILED, NOT_APPLICABLE, NOT_RUN, Row
from milp_mech.studies.runner import StudyRun

_FIRST = ("method", "status", "objective", "bound", "baseline")
_LAST = ("share", "regret", "loss", "conditions_hold", "violations", "note")
PROVED = (Status.OPTIMAL, Status.INFEASIBLE)
_SHOWN_FAILURES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Study(Answer):
    run: StudyRun
    seconds: bool  # whether the table has timings, which differ from run to run
    details: bool  # whether it has every figure of each result

    @property
    @abstractmethod
    def places(self) -> Sequence[Mapping[str, Label]]:
        """The columns that say which point a row belongs to, for each point."""

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.run.inputs

    @property
    def point_rows(self) -> Sequence[Sequence[Row]]:
        """The rows of each point, as the table gives them."""
        return self.run.rows

    @property
    def figures(self) -> list[str]:
        """The family's headline figures."""
        names = dict.fromkeys(name for rows in self.run.rows for row in rows for name in row)
        return [name for name in names if name not in (*_FIRST, *_LAST, "seconds", "details", "caveat")]

    def anonymous(self) -> Self:
        """The reason for a failure may quote any of the data."""
        rows = [
            [row | {"note": "the table's note says why"} if row["status"] == FAILED else row for row in point]
            for point in self.run.rows
        ]
        return replace(self, run=replace(self.run, rows=rows))

    def rows(self, *, seconds: bool | None = None, details: bool | None = None) -> list[Row]:
        timed = self.seconds if seconds is None else seconds
        detailed = self.details if details is None else details
        columns = [*_FIRST, *self.figures, *_LAST]
        if timed:
            columns.append("seconds")
        table = []
        for place, rows in zip(self.places, self.point_rows, strict=True):
            for row in rows:
                line: Row = {**place, **{name: row.get(name) for name in columns}}
                line |= {name: row.get(name, "") for name in ("violations", "note")}
                more = row.get("details", {}) if detailed else {}
                table.append(line | {f"result.{k}" if k in line else k: value for k, value in more.items()})
        return table

    def to_frame(self, *, seconds: bool | None = None, details: bool | None = None) -> DataFrame:
        frame = data_frame(self.rows(seconds=seconds, details=details))
        numbers = ["objective", "bound", "baseline", *self.figures, "share", "regret", "loss"]
        return frame.astype({name: float for name in numbers if frame[name].dtype == object})

    def to_csv(self, path: Path | str) -> None:
        from milp_mech.tables import write_csv

        write_csv(self.to_frame(), path, self.inputs)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "rows": self.rows()}

    def account(self, noun: str) -> str:
        """How far the answers are proved, and what failed."""
        rows, total = self.rows(details=False), len(self.run.points)
        proved = sum(row["method"] == OPTIMAL and row["status"] in PROVED for row in rows)
        claim = f"The optimum is proved, or proved not to exist, at {proved:,} of {total:,} {noun}."
        lines = [claim if self.run.plan.solves else "Scored as given, with no claim that it is optimal."]
        lines += uncertain.account([row for point in self.run.rows for row in point])
        if left := self.run.count(NOT_RUN):
            lines.append(f"Interrupted, with {left:,} of {total:,} {noun} not run.")
        skipped = {row["method"]: row["note"] for row in reversed(rows) if row["status"] == NOT_APPLICABLE}
        for method, reason in sorted(skipped.items()):
            count = sum((row["method"], row["status"]) == (method, NOT_APPLICABLE) for row in rows)
            lines.append(f"{method} does not apply at {count:,} of them; at the first, {reason}")
        caveats: dict[str, str] = {}
        for row in (row for point in self.run.rows for row in point if "caveat" in row):
            caveats.setdefault(row["method"], row["caveat"])
        lines += said_once(caveats, "{} (the first such case)")
        failed = [row for row in rows if row["status"] == FAILED]
        for row in failed[:_SHOWN_FAILURES]:
            place = ", ".join(f"{key} = {row[key]}" for key in self.places[0])
            lines.append(f"Failed: {row['method']} at {place}: {row['note']}")
        if len(failed) > _SHOWN_FAILURES:
            lines.append(f"{len(failed) - _SHOWN_FAILURES:,} more failed; the table's notes say why.")
        return "\n".join(lines)

    def options(self) -> list[str]:
        """The plan, as the command takes it."""
        plan = self.run.plan
        words = []
        if plan.solves and plan.built_in is not None:
            words = [word for name in plan.built_in or [OPTIMAL] for word in ("--method", name)]
        return words + typed(gap=plan.gap, time_limit=plan.time_limit, formulation=plan.formulation)
