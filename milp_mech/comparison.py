"""The optimum beside each heuristic."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from milp_mech.errors import NotApplicable
from milp_mech.families import Appendix, Heuristic, Proposal, family_of
from milp_mech.instance import Instance
from milp_mech.result import FORMAT, Result, dump_json
from milp_mech.text import Block, Table, render, result_blocks

if TYPE_CHECKING:
    from pandas import DataFrame

OPTIMAL = "optimal"


@dataclass(frozen=True)
class Entry:
    result: Result
    seconds: float
    conditions_hold: bool | None = None
    guarantee: str = ""


def run_heuristics(
    instance: Instance, methods: Mapping[str, Heuristic]
) -> tuple[dict[str, Entry], dict[str, str]]:
    """Score each method with the family's own game. Returns the entries, and why the others do not apply."""
    entries, skipped = {}, {}
    for name, method in methods.items():
        start = time.perf_counter()
        try:
            answer = method(instance)
        except NotApplicable as reason:
            skipped[name] = str(reason)
            continue
        seconds = time.perf_counter() - start
        proposal = answer if isinstance(answer, Proposal) else Proposal(answer)
        result = family_of(instance.problem).evaluate(instance, proposal.solution)
        entries[name] = Entry(result, seconds, proposal.conditions_hold, proposal.guarantee)
    return entries, skipped


@dataclass(frozen=True, repr=False)
class Comparison:
    entries: Mapping[str, Entry]  # the optimum first
    skipped: Mapping[str, str]
    appendix: Appendix

    @property
    def methods(self) -> dict[str, Result]:
        return {name: entry.result for name, entry in self.entries.items()}

    @property
    def optimum(self) -> Result:
        return self.entries[OPTIMAL].result

    def __getitem__(self, method: str) -> Result:
        return self.entries[method].result

    def standing(self, method: str) -> dict[str, Any]:
        """A method's share of the optimum's improvement and its regret: null if it breaks a limit."""
        entry = self.entries[method]
        best, own = self.optimum.improvement, entry.result.improvement
        share = regret = None
        if best is not None and own is not None and not entry.result.violations:
            regret = best - own
            share = own / best if best > self.optimum.tolerance else None
        return {
            "share": share,
            "regret": regret,
            "seconds": entry.seconds,
            "conditions_hold": entry.conditions_hold,
        }

    def rows(self) -> list[dict[str, Any]]:
        family = family_of(self.optimum.instance.problem)
        return [
            {
                "method": name,
                "status": result.status.value,
                "objective": result.objective,
                "bound": result.bound,
                **family.headline(result),
                **self.standing(name),
                "violations": "; ".join(result.violations),
            }
            for name, result in self.methods.items()
        ]

    def to_frame(self) -> DataFrame:
        from pandas import DataFrame

        return DataFrame(self.rows()).set_index("method")

    def to_dict(self) -> dict[str, Any]:
        methods = {
            name: {**entry.result.to_dict(), **self.standing(name), "guarantee": entry.guarantee}
            for name, entry in self.entries.items()
        }
        return {"format": FORMAT, "methods": methods, "skipped": dict(self.skipped), **self.appendix.data}

    def to_json(self, path: Path | str | None = None) -> str:
        return dump_json(self.to_dict(), path, self.optimum.instance.inputs)

    def blocks(self) -> list[Block]:
        figures = ["objective", *family_of(self.optimum.instance.problem).headline(self.optimum)]
        table = Table(
            ["method", *(figure.replace("_", " ") for figure in figures), "share of optimum", "regret"],
            [
                [row["method"], *(row[figure] for figure in figures), _share(row), _rounded(row["regret"])]
                for row in self.rows()
            ],
        )
        remarks = [f"{name}: {entry.guarantee}" for name, entry in self.entries.items() if entry.guarantee]
        remarks += [
            f"{name} breaks {broken}" for name, result in self.methods.items() for broken in result.violations
        ]
        remarks += [f"{name} does not apply: {reason}" for name, reason in self.skipped.items()]
        return [
            table,
            *["\n".join(remarks)] * bool(remarks),
            *result_blocks(self.optimum),
            *self.appendix.blocks,
        ]

    def __str__(self) -> str:
        return render(self.blocks())

    __repr__ = __str__


def _share(row: Mapping[str, Any]) -> str:
    if row["violations"]:
        return "breaks a limit"
    return "-" if row["share"] is None else f"{row['share']:z.1%}"


def _rounded(regret: float | None) -> float | None:
    return None if regret is None else round(regret, 10)
