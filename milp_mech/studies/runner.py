"""Planning the points of a study, and running those that its checkpoint lacks."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.family import Heuristic
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import file_digest, strings_in, versions
from milp_mech.core.settings import Clock
from milp_mech.core.source import suggestion
from milp_mech.families import family_of
from milp_mech.studies.checkpoint import Checkpoint, digest
from milp_mech.studies.point import FAILED, GIVEN, NOT_RUN, Plan, Point, Row, failure
from milp_mech.studies.workers import as_they_end, check_workers

MAX_POINTS = 100_000

# A mapping adds the user's methods to the built-in ones. A list picks: names, and functions of the user's.
Methods = Mapping[str, Heuristic] | Iterable[str | Heuristic] | None
Progress = Callable[[int, int], None]


def with_methods(plan: Plan, methods: Methods, instances: Sequence[Instance]) -> Plan:
    _check_settings(plan, instances)
    if methods is None:
        return plan if plan.solution is None else replace(plan, solves=False, built_in=())
    if isinstance(methods, Mapping):
        return replace(plan, own=_own(list(methods.items())))
    listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
    names = tuple(dict.fromkeys(name for name in listed if isinstance(name, str) and name != OPTIMAL))
    known = sorted({name for own in instances for name in family_of(own.problem).heuristics(own)})
    if unknown := [name for name in names if name not in known]:
        choice = ", ".join([OPTIMAL, *known])
        raise InputError(*(f"methods: {n!r} is not one of {choice}{suggestion(n, known)}" for n in unknown))
    own = [(getattr(one, "__name__", type(one).__name__), one) for one in listed if not isinstance(one, str)]
    return replace(plan, built_in=names, own=_own(own))


def _check_settings(plan: Plan, instances: Sequence[Instance]) -> None:
    """Once, and not at every point. Only a family knows its formulations, so it gets a solve with no time."""
    settings = replace(plan.settings(), clock=Clock(interrupted=True))
    for problem, instance in {own.problem: own for own in instances}.items() if plan.formulation else ():
        with suppress(SolverError):
            family_of(problem).solve(instance, settings)


def _own(methods: Sequence[tuple[str, Any]]) -> dict[str, Heuristic]:
    own: dict[str, Heuristic] = {}
    for name, method in methods:
        if not isinstance(name, str) or not callable(method):
            raise InputError(f"methods: {name!r} should be the name of a function, not of {method!r:.60}")
        if name in (OPTIMAL, GIVEN, *own):
            raise InputError(f"methods: the name {name!r} is taken; give a dict of functions by name")
        own[name] = method
    return own


def plan_digest(plan: Plan) -> str:
    return digest([vars(plan) | {"own": {n: _code(method) for n, method in plan.own.items()}}, versions()])


def _code(method: Any) -> Any:
    """A function of a script or notebook is pickled whole, and one of a module by name: so add its file."""
    from milp_mech.studies.fingerprint import fingerprint

    try:
        pickled = fingerprint(method)
    except Exception as error:
        raise InputError(f"methods: {method!r:.60} cannot be sent to a worker: {error}") from None
    while isinstance(method, partial):
        method = method.func
    file = getattr(inspect.getmodule(method), "__file__", None)
    return [pickled, file_digest(Path(file)) if file and Path(file).is_file() else None]


def points_of(instance: Instance, changes: Sequence[Mapping[str, Any]], plan: Plan, stem: str) -> list[Point]:
    """One point for each set of overrides. `stem` is the plan's digest."""
    source = instance.source
    files = {*map(Path.resolve, instance.tables), *files_named(instance, list(changes))}
    tables = {path: file_digest(path) for path in sorted(files)}
    stem = digest(
        [stem, source.spec, source.overridden, [tables[path.resolve()] for path in instance.tables]]
    )

    def key(change: Mapping[str, Any]) -> str:
        return digest([stem, change, [tables[path] for path in files_named(instance, change)]])

    return [Point(key(change), source.with_overrides(change), tables, plan) for change in changes]


def files_named(instance: Instance, values: Any) -> list[Path]:
    """The files that any text among the values could stand for."""
    paths = (instance.source.folder / text for text in dict.fromkeys(strings_in(values)))
    return [path.resolve() for path in paths if _is_file(path)]


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.is_file()
    return False


@dataclass(frozen=True)
class Run:
    """The rows of each point, in the order of the points."""

    points: Sequence[Point]
    rows: Sequence[Sequence[Row]]
    resumed: int  # how many came from the checkpoint

    def count(self, status: str) -> int:
        return sum(any(row["status"] == status for row in rows) for rows in self.rows)

    @property
    def complete(self) -> bool:
        return not self.count(FAILED) and not self.count(NOT_RUN)


def run(
    points: Sequence[Point],
    inputs: Iterable[Path],
    *,
    checkpoint: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Run:
    """A point that fails is not saved, and so is tried again on resuming. Ctrl-C returns those that ended."""
    check_workers(jobs, scheduler)
    store = None if checkpoint is None else Checkpoint(checkpoint, inputs)
    saved = store.read() if store else {}
    done = {number: saved[point.key] for number, point in enumerate(points) if point.key in saved}
    waiting = {number: point for number, point in enumerate(points) if number not in done}
    report = progress or (lambda done, total: None)
    with suppress(KeyboardInterrupt), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".*tasks", UserWarning, "joblib"
        )  # on the calls that Ctrl-C cancels
        report(len(done), len(points))
        with closing(as_they_end(waiting, jobs, scheduler)) as ended:
            for number, rows in ended:
                lost = isinstance(rows, Exception)
                done[number] = [failure(points[number].plan.lead, rows)] if lost else rows
                if store and all(row["status"] != FAILED for row in done[number]):
                    store.save(points[number].key, rows)
                report(len(done), len(points))
    rows = [done.get(n, [{"method": point.plan.lead, "status": NOT_RUN}]) for n, point in enumerate(points)]
    return Run(points, rows, len(points) - len(waiting))
