"""Subsidies at scale: a million rows, twenty groups, and how soon a long search stops when told to."""

import json
import math
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import milp_mech as mm
from benchmarks.harness import Measurement, call
from benchmarks.subsidy_cases import Spec, proved_within, saved, scratch, solved, twenty_groups, with_rows

ROWS = (10**4, 10**5, 10**6)
# When a search is told to stop, and how long it may then take.
STOP_AFTER, LATENCY = 4, 2


def run() -> Iterator[Measurement]:
    with scratch() as folder:
        specs = [with_rows(count, folder) for count in ROWS]
        yield from _growth(specs)
        yield proved_within("twenty groups: efficiency, to 1e-4", solved(twenty_groups(), "--gap", 1e-4), 60)
        for name, spec in (("a million rows", specs[-1]), ("twenty groups", twenty_groups())):
            yield _time_limit(name, spec)
            yield _interrupt(name, saved(spec, folder))


def _growth(specs: list[Spec]) -> Iterator[Measurement]:
    runs = [solved(spec, "--time-limit", 30) for spec in specs]
    for count, own in zip(ROWS, runs, strict=True):
        yield proved_within(f"{count:,} rows", own, 20)
    for few, many, before, after in zip(ROWS, ROWS[1:], runs, runs[1:], strict=False):
        allowed = many * math.log(many) / (few * math.log(few))
        slower, larger = after.seconds / before.seconds, after.megabytes / before.megabytes
        yield Measurement(
            f"growth from {few:,} to {many:,} rows",
            f"time x{slower:.1f}, memory x{larger:.1f}",
            f"x{allowed:.1f} (n log n)",
            max(slower, larger) <= allowed and after.json["status"] == "optimal",
        )


def _time_limit(name: str, spec: Spec) -> Measurement:
    """No search reaches a gap of 0, so it runs until it is stopped."""
    instance = mm.load(spec)
    seconds, result = call(lambda: mm.solve(instance, gap=0, time_limit=STOP_AFTER))
    return _latency(f"time limit: {name}", seconds - STOP_AFTER, result.to_dict(), "time-limit")


def _interrupt(name: str, path: Path) -> Measurement:
    arguments = [sys.executable, "-m", "milp_mech", "solve", str(path), "--json", "--gap", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        time.sleep(STOP_AFTER)
        process.send_signal(signal.SIGINT)
        seconds, (output, _) = call(process.communicate)
    return _latency(f"Ctrl-C: {name}", seconds, json.loads(output or "{}"), "interrupted")


def _latency(name: str, seconds: float, answer: Spec, status: str) -> Measurement:
    """The target is met only by a search that was stopped, and that returns a mechanism and a bound."""
    complete = answer.get("status") == status and answer["gap"] is not None
    outcome = (
        f"gap {answer['gap']:.1e}" if complete else f"status {answer.get('status')}, gap {answer.get('gap')}"
    )
    return Measurement(
        name, f"{seconds:.2f} s late, {outcome}", f"{LATENCY} s", complete and seconds <= LATENCY
    )
