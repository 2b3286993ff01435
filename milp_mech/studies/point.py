"""One point of a study: an instance, solved and scored into one row for each method."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL, Entry, best_known, row_of, run_heuristics
from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.family import Caveat, Heuristic
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import file_digest, release
from milp_mech.core.result import Result
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings
from milp_mech.core.source import Source
from milp_mech.families import family_of
from milp_mech.studies import uncertain

GIVEN = "given"
FAILED, NOT_APPLICABLE, NOT_RUN = "failed", "not-applicable", "not-run"
Row = dict[str, Any]

# A worker keeps its last instance alive, so that the next point reuses the tables that it read.
_recent: list[Instance] = []


@dataclass(frozen=True)
class StudyPlan:
    """What is done at every point. The names and the order of its fields go into the keys of checkpoints."""

    built_in: tuple[str, ...] | None = None  # the heuristics to run; None for all that suit the instance
    own: Mapping[str, Heuristic] = field(default_factory=dict)  # the user's methods
    solution: object = None  # a fixed one to score
    solves: bool = True
    gap: float | None = None
    time_limit: float = DEFAULT_TIME_LIMIT
    formulation: str | None = None
    risks: bool = False  # whether a row says how its solution fares if costs are off
    release: str = field(default_factory=release)

    @property
    def lead(self) -> str:
        """The method that the study is about."""
        return OPTIMAL if self.solution is None else GIVEN

    def settings(self) -> Settings:
        clock = Clock.lasting(self.time_limit)
        return Settings(self.gap, self.formulation, clock=clock, seeks_safe_error=False)

    def solve(self, instance: Instance) -> Result:
        """Ctrl-C stops the solver through its clock. What it then has is no answer to keep."""
        settings, family = self.settings(), family_of(instance.problem)
        with settings.clock.catching_interrupts():
            result = Result.of(family, family.solve(instance, settings))
        if settings.clock.interrupted:
            raise KeyboardInterrupt
        return result

    def offered(self, instance: Instance) -> dict[str, Heuristic]:
        """The built-in methods that suit the instance."""
        methods = dict(family_of(instance.problem).heuristics(instance))
        if uncertain.has_uncertainty(instance):
            methods[uncertain.IGNORING_ERROR] = partial(uncertain.ignoring_error, self.solve)
        return methods

    def heuristics(self, instance: Instance) -> dict[str, Heuristic]:
        offered = self.offered(instance)
        chosen = offered if self.built_in is None else [name for name in self.built_in if name in offered]
        return {name: offered[name] for name in chosen} | dict(self.own)


@dataclass(frozen=True, eq=False)
class StudyPoint:
    key: str  # a digest of all that decides the answer
    source: Source
    tables: Mapping[Path, str]  # the digest of each data file when the study began
    plan: StudyPlan

    def __call__(self) -> list[Row]:
        try:
            return list(self._rows(self._load()))
        except Exception as error:
            return [failure(self.plan.lead, error)]

    def _load(self) -> Instance:
        if self.plan.release != release():
            raise SolverError(f"the worker has milp-mech {release()}, not {self.plan.release}")
        instance = family_of(self.source.problem).load(self.source)
        _recent[:] = [instance]
        for table in instance.tables:
            if file_digest(table) != self.tables.get(table.resolve()):
                raise InputError(f"{table.name}: is not the file that the study began with")
        return instance

    def _rows(self, instance: Instance) -> Iterator[Row]:
        plan, best, rivals = self.plan, None, {}
        if plan.solves:
            optimum = _timed(lambda: plan.solve(instance))
            methods = plan.heuristics(instance)
            rivals = {name: _rival(name, method, optimum.result) for name, method in methods.items()}
            scored = {name: rival.result for name, rival in rivals.items() if isinstance(rival, Entry)}
            best = best_known(optimum.result, scored)
            yield _row(plan, OPTIMAL, Entry(best, optimum.seconds), best)
        if plan.solution is not None:
            try:
                yield _row(plan, GIVEN, _timed(lambda: api.evaluate(instance, plan.solution)), best)
            except InputError as error:
                yield failure(GIVEN, error)
        for name, rival in rivals.items():
            yield _row(plan, name, rival, best) if isinstance(rival, Entry) else rival


def failure(method: str, error: Exception) -> Row:
    expected = isinstance(error, InputError | SolverError)
    reason = str(error) if expected else f"{type(error).__name__}: {error}"
    return {"method": method, "status": FAILED, "note": reason.replace("\n", "; ")}


def _timed(answer: Callable[[], Result]) -> Entry:
    start = time.perf_counter()
    return Entry(answer(), time.perf_counter() - start)


def _rival(name: str, method: Heuristic, best: Result) -> Entry | Row:
    """What a heuristic found, or the row that says why it found nothing."""
    try:
        # The optimum's instance has its rule fixed, so every method faces the same one.
        entries, skipped = run_heuristics(best.family, best.instance, {name: method})
    except Exception as error:
        return failure(name, error)
    if skipped:
        return {"method": name, "status": NOT_APPLICABLE, "note": skipped[name]}
    return entries[name]


def _row(plan: StudyPlan, method: str, entry: Entry, best: Result | None) -> Row:
    result = entry.result
    row = row_of(method, entry, best) | {"baseline": result.reference, "note": " ".join(result.notes)}
    if plan.risks:
        row |= result.family.risks({method: result}).data.get(method, {})
    if isinstance(entry.guarantee, Caveat):
        row |= {"caveat": str(entry.guarantee), "note": f"{entry.guarantee} {row['note']}".strip()}
    # Plain numbers, so that a row is the same whether it was just found or read from a checkpoint.
    plain = {name: value.item() if hasattr(value, "item") else value for name, value in row.items()}
    return plain | {"details": dict(_numbers(result.details)) | uncertain.at_estimates(result)}


def _numbers(data: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, float | None]]:
    """The single figures in a result's JSON, under dotted names."""
    for name, value in data.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", float(value) if isinstance(value, float) else value
