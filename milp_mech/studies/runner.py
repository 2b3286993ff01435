"""Planning the points of a study, and running those that its checkpoint lacks."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError, SolverError, suggestion
from milp_mech.core.family import Heuristic
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import file_digest, strings_in, versions
from milp_mech.core.scored import FORMAT
from milp_mech.core.settings import Clock
from milp_mech.families import family_of
from milp_mech.studies.checkpoint import Checkpoint, digest, method_digest
from milp_mech.studies.point import FAILED, GIVEN, NOT_RUN, Row, StudyPlan, StudyPoint, failure
from milp_mech.studies.workers import as_they_end, check_workers

MAX_POINTS = 100_000

# A mapping adds the user's methods to the built-in ones. A list picks: names, and functions of the user's.
Methods = Mapping[str, Heuristic] | Iterable[str | Heuristic] | None
Progress = Callable[[int, int], None]
Changes = Sequence[Mapping[str, object]]  # the overrides of each point


def with_methods(plan: StudyPlan, methods: Methods, instances: Sequence[Instance]) -> StudyPlan:
    _check_settings(plan, instances)
    if methods is None:
        return plan if plan.solution is None else replace(plan, solves=False, built_in=())
    if isinstance(methods, Mapping):
        return replace(plan, own=_by_name(methods.items()))
    listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
    names = tuple(dict.fromkeys(name for name in listed if isinstance(name, str) and name != OPTIMAL))
    known = sorted({name for each in instances for name in plan.offered(each)})
    if unknown := [name for name in names if name not in known]:
        choice = ", ".join([OPTIMAL, *known])
        raise InputError(*(f"methods: {n!r} is not one of {choice}{suggestion(n, known)}" for n in unknown))
    named = [(getattr(f, "__name__", type(f).__name__), f) for f in listed if not isinstance(f, str)]
    return replace(plan, built_in=names, own=_by_name(named))


def _check_settings(plan: StudyPlan, instances: Sequence[Instance]) -> None:
    """Once, and not at every point. Only a family knows its formulations, so it gets a solve with no time."""
    settings = replace(plan.settings(), clock=Clock(interrupted=True))
    if plan.formulation:
        for problem, instance in {each.problem: each for each in instances}.items():
            with suppress(SolverError):
                family_of(problem).solve(instance, settings)


def _by_name(methods: Iterable[tuple[str, object]]) -> dict[str, Heuristic]:
    checked: dict[str, Heuristic] = {}
    for name, method in methods:
        if not isinstance(name, str) or not callable(method):
            raise InputError(f"methods: {name!r} should be the name of a function, not of {method!r:.60}")
        if name in (OPTIMAL, GIVEN, *checked):
            raise InputError(f"methods: the name {name!r} is taken; give a dict of functions by name")
        checked[name] = method
    return checked


def _points(instance: Instance, changes: Changes, plan: StudyPlan, stem: str) -> list[StudyPoint]:
    """One point for each set of overrides. `stem` is the plan's digest."""
    source = instance.source
    files = {*map(Path.resolve, instance.tables), *files_named(instance, list(changes))}
    tables = {path: file_digest(path) for path in sorted(files)}
    contents = [tables[path.resolve()] for path in instance.tables]
    stem = digest([stem, source.spec, source.overridden, contents])

    def key(change: Mapping[str, object]) -> str:
        return digest([stem, change, [tables[path] for path in files_named(instance, change)]])

    return [StudyPoint(key(change), source.with_overrides(change), tables, plan) for change in changes]


def files_named(instance: Instance, values: object) -> list[Path]:
    """The files that any text among the values could stand for."""
    paths = (instance.source.folder / text for text in dict.fromkeys(strings_in(values)))
    # Path.is_file raises on a name that is too long.
    return [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113


@dataclass(frozen=True)
class StudyRun:
    """The rows of each point, in the order of the points."""

    plan: StudyPlan
    points: Sequence[StudyPoint]
    rows: Sequence[Sequence[Row]]
    resumed: int  # how many came from the checkpoint
    inputs: tuple[Path, ...]

    def count(self, status: str) -> int:
        return sum(any(row["status"] == status for row in rows) for rows in self.rows)

    @property
    def complete(self) -> bool:
        return not self.count(FAILED) and not self.count(NOT_RUN)


def run(
    plan: StudyPlan,
    instances: Sequence[Instance],
    changes: Changes,
    inputs: tuple[Path, ...],
    checkpoint: Path | str | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> StudyRun:
    """A point that fails is not saved, and so is tried again on resuming. Ctrl-C returns those that ended."""
    methods = {name: method_digest(method) for name, method in plan.own.items()}
    stem = digest([vars(plan) | {"own": methods}, versions(), FORMAT])
    points = [point for instance in instances for point in _points(instance, changes, plan, stem)]
    check_workers(jobs, scheduler)
    store = None if checkpoint is None else Checkpoint(checkpoint, inputs)
    saved = store.read() if store else {}
    done = {number: saved[point.key] for number, point in enumerate(points) if point.key in saved}
    waiting = {number: point for number, point in enumerate(points) if number not in done}
    report = progress or (lambda done, total: None)
    with suppress(KeyboardInterrupt), warnings.catch_warnings():
        # joblib warns of the calls that Ctrl-C cancels.
        warnings.filterwarnings("ignore", ".*tasks", UserWarning, "joblib")
        report(len(done), len(points))
        with closing(as_they_end(waiting, jobs, scheduler)) as ended:
            for number, rows in ended:
                done[number] = [failure(plan.lead, rows)] if isinstance(rows, Exception) else rows
                if store and all(row["status"] != FAILED for row in done[number]):
                    store.save(points[number].key, rows)
                report(len(done), len(points))
    table = [done.get(number, [{"method": plan.lead, "status": NOT_RUN}]) for number in range(len(points))]
    return StudyRun(plan, points, table, len(points) - len(waiting), inputs)
