"""Timing for the benchmarks: whole commands with their peak memory, and calls in this process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# The public data sets are not shipped. Benchmarks that need them are skipped without this folder.
DATA = Path(os.environ.get("MILP_MECH_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Measurement:
    name: str
    measured: str
    target: str = ""
    met: bool | None = None  # None where there is no target


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def against(
        self, name: str, seconds: float, megabytes: float = 1024, *, right: bool = True
    ) -> Measurement:
        """Compare with a target. A run whose answer is not `right` meets none."""
        measured = f"{self.seconds:.2f} s, {self.megabytes:.0f} MB" + (
            "" if right else ", answer falls short"
        )
        met = right and self.seconds <= seconds and self.megabytes <= megabytes
        return Measurement(name, measured, f"{seconds:g} s, {megabytes:g} MB", met)


def command(*arguments: object, repeats: int = 1) -> Run:
    """Run `milp-mech` in a new process, and return the run with the median time."""
    runs = sorted((_run_once(arguments) for _ in range(repeats)), key=lambda run: run.seconds)
    return runs[len(runs) // 2]


def call(function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median seconds of a call, and its value."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), value


# A child inherits its parent's peak memory, so a small process in between starts and measures the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "milp_mech", *sys.argv[2:]], check=True)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=report)
"""


def _run_once(arguments: tuple[object, ...]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "usage")
        launch = [sys.executable, "-c", _LAUNCHER, str(report), *map(str, arguments)]
        output = subprocess.run(launch, check=True, stdout=subprocess.PIPE, text=True).stdout
        seconds, peak = map(float, report.read_text().split())
    return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output)
