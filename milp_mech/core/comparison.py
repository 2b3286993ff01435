"""The optimum beside each heuristic."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from milp_mech.core.answer import Answer
from milp_mech.core.errors import InputError, NotApplicable, SolverError
from milp_mech.core.family import Appendix, Family, Heuristic, Proposal
from milp_mech.core.instance import Instance
from milp_mech.core.memo import Memo
from milp_mech.core.provenance import Recipe
from milp_mech.core.result import Result, result_blocks
from milp_mech.core.scored import FORMAT
from milp_mech.core.settings import Clock, Status
from milp_mech.core.text import Block, OfSolution, TextTable, said_once, show
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import DataFrame, Figure, data_frame

OPTIMAL = "optimal"
# A lead below this share of the gap that was asked for is not worth a change of solution.
_LEAST_LEAD = 1e-4


@dataclass(frozen=True)
class Entry:
    result: Result
    seconds: float
    conditions_hold: bool | None = None
    guarantee: str = ""


def check_methods(methods: Mapping[str, Heuristic] | None) -> None:
    if methods and not (isinstance(methods, Mapping) and all(map(callable, methods.values()))):
        raise InputError("methods: should map each name to a function of the instance")
    if methods and OPTIMAL in methods:
        raise InputError(f"methods: the name {OPTIMAL!r} is taken by the optimum")


def run_heuristics(
    family: Family, instance: Instance, methods: Mapping[str, Heuristic]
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
        result = Result.of(family, family.evaluate(instance, proposal.solution))
        entries[name] = Entry(result, seconds, proposal.conditions_hold, proposal.guarantee)
    return entries, skipped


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
    kept = [] if optimum.objective is None else [x for x in optimum.notes if not isinstance(x, OfSolution)]
    kept += adopted.notes
    return replace(
        adopted,
        status=Status.OPTIMAL if adopted.status == Status.OPTIMAL else optimum.status,
        details={**optimum.details, **adopted.details},
        notes=(*kept, f"This is the solution of {name}, which is better than any that the search found."),
    )


def standing(entry: Entry, optimum: Result | None) -> dict[str, Any]:
    """A method's share of the optimum's improvement and its regret, null if it breaks a limit; its loss."""
    result = entry.result
    share = regret = loss = None
    # All count from the optimum's baseline, even where a given solution brings a rule of its own.
    reference = (result if optimum is None else optimum).reference
    gain = replace(result, reference=reference).improvement
    if optimum is not None and not result.violations:
        best = optimum.improvement
        if best is not None and gain is not None:
            regret = best - gain
            share = gain / best if best > optimum.tolerance else None
    if gain is not None:
        loss = -gain if -gain > ROUNDING * abs(reference) else 0.0
    return {
        "share": share,
        "regret": regret,
        "loss": loss,
        "seconds": entry.seconds,
        "conditions_hold": entry.conditions_hold,
    }


def row_of(method: str, entry: Entry, optimum: Result | None) -> dict[str, Any]:
    result = entry.result
    return {
        "method": method,
        "status": result.status.value,
        "objective": result.objective,
        "bound": result.bound,
        **result.family.headline(result),
        **standing(entry, optimum),
        "violations": "; ".join(result.violations),
    }


@dataclass(frozen=True, repr=False)
class Comparison(Answer):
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

    @property
    def title(self) -> str:
        return f"{self.optimum.instance.name}: the optimum beside the heuristics"

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.optimum.inputs

    def anonymous(self) -> Self:
        entries = {
            name: replace(entry, result=entry.result.anonymous()) for name, entry in self.entries.items()
        }
        return replace(self, entries=entries)

    def standing(self, method: str) -> dict[str, Any]:
        return standing(self.entries[method], self.optimum)

    def rows(self) -> list[dict[str, Any]]:
        return [row_of(name, entry, self.optimum) for name, entry in self.entries.items()]

    def to_frame(self) -> DataFrame:
        risks = self.optimum.family.risks(self.methods).data
        return data_frame([row | risks.get(row["method"], {}) for row in self.rows()]).set_index("method")

    def people(self) -> DataFrame:
        return self.optimum.people()

    def to_dict(self) -> dict[str, Any]:
        methods = {
            name: {**entry.result.to_dict(), **self.standing(name), "guarantee": entry.guarantee}
            for name, entry in self.entries.items()
        }
        return {"format": FORMAT, "methods": methods, "skipped": dict(self.skipped), **self.appendix.data}

    def text_blocks(self) -> list[Block]:
        figures = ["objective", *self.optimum.family.headline(self.optimum)]
        table = TextTable(
            ["method", *(figure.replace("_", " ") for figure in figures), "share of optimum", "regret"],
            [
                [
                    row["method"],
                    *(row[figure] for figure in figures),
                    share_and_loss(row),
                    _rounded(row["regret"]),
                ]
                for row in self.rows()
            ],
        )
        remarks = said_once({name: one.guarantee for name, one in self.entries.items() if one.guarantee})
        remarks += [
            f"{name} breaks {broken}" for name, result in self.methods.items() for broken in result.violations
        ]
        remarks += [f"{name} does not apply: {reason}" for name, reason in self.skipped.items()]
        risks = self.optimum.family.risks(self.methods)
        standings = [table, *["\n".join(remarks)] * bool(remarks), *risks.blocks]
        return [*result_blocks(self.optimum, standings=standings), *self.appendix.blocks]

    def draw(self, figure: Figure) -> None:
        from milp_mech.core.standings import draw_standings

        shares = {row["method"]: percent_share(row) for row in self.rows()}
        draw_standings(self.methods, shares, figure)

    def memo(self) -> Memo | None:
        return self.optimum.family.comparison_memo(self)

    def pictures(self) -> list[Figure]:
        return [self.plot(), self.optimum.plot()]

    def recipe(self) -> Recipe:
        instance = self.optimum.instance
        built_in = (OPTIMAL, *self.optimum.family.heuristics(instance))
        return Recipe("compare", [instance], own_methods=[m for m in self.entries if m not in built_in])


def percent_share(row: Mapping[str, Any]) -> str:
    if row.get("violations"):
        return "breaks a limit"
    return "-" if row.get("share") is None else f"{row['share']:z.1%}"


def share_and_loss(row: Mapping[str, Any]) -> str:
    return percent_share(row) + (f" (loses {show(row['loss'])})" if row.get("loss") else "")


def _rounded(regret: float | None) -> float | None:
    return None if regret is None else round(regret, 10)
