"""Planning the points of a study, and running those that its checkpoint lacks, on cores or on a cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError, SolverError, suggestion
from milp_mech.core.family import Heuristic
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import file_digest, strings_in, versions
from milp_mech.core.settings import Clock
from milp_mech.families import family_of
from milp_mech.studies.checkpoint import Checkpoint, digest, method_digest
from milp_mech.studies.point import FAILED, GIVEN, NOT_RUN, Row, StudyPlan, StudyPoint, failure

MAX_POINTS = 100_000

# A mapping adds the user's methods to the built-in ones. A list picks: names, and functions of the user's.
Methods = Mapping[str, Heuristic] | Iterable[str | Heuristic] | None
Progress = Callable[[int, int], None]
Changes = Sequence[Mapping[str, object]]  # the overrides of each point
Call = Callable[[], Any]
# A call's number, with its value or the exception that says why its worker was lost.
Ended = tuple[int, Any]

MAX_JOBS = 1024
CONNECT_SECONDS = 10


def with_methods(plan: StudyPlan, methods: Methods, instances: Sequence[Instance]) -> StudyPlan:
    _check_settings(plan, instances)
    if methods is None:
        return plan if plan.solution is None else replace(plan, solves=False, built_in=())
    if isinstance(methods, Mapping):
        return replace(plan, own=_by_name(methods.items()))
    listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
    names = tuple(dict.fromkeys(name for name in listed if isinstance(name, str) and name != OPTIMAL))
    known = sorted({name for each in instances for name in family_of(each.problem).heuristics(each)})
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
    stem = digest([vars(plan) | {"own": methods}, versions()])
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


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs: should be a whole number from 1 to {MAX_JOBS}, not {jobs!r}")
    if jobs is not None and scheduler is not None:
        raise InputError("jobs: a cluster decides how many points run at once; give jobs or a scheduler")


def as_they_end(
    calls: Mapping[int, Call], jobs: int | None, scheduler: str | None
) -> Generator[Ended, None, None]:
    from joblib import cpu_count

    if not calls:
        return
    if scheduler is not None:
        yield from _on_cluster(calls, scheduler)
    elif (processes := jobs or cpu_count()) == 1:
        yield from ((number, call()) for number, call in calls.items())
    else:
        yield from _on_cores(dict(calls), max(2, min(processes, len(calls))))


def _on_cores(waiting: dict[int, Call], processes: int) -> Iterator[Ended]:
    """A worker that dies takes the pool with it. The calls under way then run alone, to find the cause."""
    while waiting:
        try:
            for number, value in _in_pool(dict(waiting), processes):
                del waiting[number]
                yield number, value
        except BrokenExecutor:
            for number in list(waiting)[:processes]:
                try:
                    yield from _in_pool({number: waiting.pop(number)}, processes)
                except BrokenExecutor:
                    yield number, SolverError("its worker process died, perhaps for want of memory")


def _in_pool(calls: Mapping[int, Call], processes: int) -> Iterator[Ended]:
    from joblib import Parallel, delayed, parallel_config

    # Fresh processes, because a fork after a threaded solve hangs.
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(processes, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return pool(delayed(_in_worker)(os.getpid(), number, call) for number, call in calls.items())


def _in_worker(parent: int, number: int, call: Call) -> Ended:
    if os.getpid() != parent:  # joblib runs calls in place where it cannot start processes
        _defer_to_parent(parent)
    return number, call()


@cache
def _defer_to_parent(parent: int) -> None:
    """Ctrl-C reaches every process of the terminal, and is the parent's to act on. A worker ends with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    import psutil  # on Windows, `os.getppid` stays the same when the parent dies

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _on_cluster(calls: Mapping[int, Call], scheduler: str) -> Iterator[Ended]:
    """With dask's own futures, since joblib's dask backend gives up all calls when one is lost."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("scheduler: needs the dask extra, or `pip install distributed`") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: cannot reach {scheduler}: {error}") from None
    with client:
        numbers = {client.submit(call, pure=False): number for number, call in calls.items()}
        for future in as_completed(numbers, loop=client.loop):
            try:
                value = future.result()
            except Exception as error:
                value = SolverError(f"the cluster lost it ({type(error).__name__}: {error})")
            yield numbers[future], value
