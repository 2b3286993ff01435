"""Calls spread over this machine's cores or over a dask cluster, and returned as they end."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import Any

from milp_mech.core.errors import InputError, SolverError

Call = Callable[[], Any]
# A call's number, with its value or the exception that says why its worker was lost.
Ended = tuple[int, Any]

MAX_JOBS = 1024
CONNECT_SECONDS = 10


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
