"""Every subsidy command and call, on a small and a large generated instance of each problem."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import milp_mech as mm
from benchmarks.harness import Measurement, call, command
from benchmarks.subsidy_cases import saved, scratch

INPUTS = {
    "classification, 12 types": ("classification", {"types": 12}),
    "classification, 2 groups of 20,000": ("classification", {"types": 20_000, "groups": 2}),
    "regression, 12 types": ("regression", {"types": 12}),
    "regression, 4 groups of 20,000, 3 attributes": (
        "regression",
        {"types": 20_000, "groups": 4, "attributes": 3},
    ),
}
SEED, TIME_LIMIT = 2, 10


def run() -> Iterator[Measurement]:
    yield Measurement("`examples`", f"{command('examples').seconds:.2f} s")
    with scratch() as folder:
        mm.export("fico", folder / "warm.lp")  # imports are not timed in the calls
        mm.solve("regression").to_frame()
        for name, (problem, options) in INPUTS.items():
            path = saved(mm.random_instance(problem, SEED, **options).source.spec, folder)
            yield Measurement(f"{name}: commands", ", ".join(_commands(path)))
            yield Measurement(f"{name}: calls", ", ".join(_calls(path)))


def _commands(path: Path) -> Iterator[str]:
    result, limit = path.with_name("result.json"), ("--time-limit", TIME_LIMIT)
    for name, *options in (
        ("solve", "--output", result, *limit),
        ("compare", *limit),
        ("evaluate", result),
        ("inspect",),
        ("export", path.with_suffix(".lp")),
    ):
        own = command(name, path, *options)
        yield f"`{name}` {own.seconds:.2f} s ({own.megabytes:.0f} MB)"


def _calls(path: Path) -> list[str]:
    rows = []

    def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        seconds, value = call(lambda: function(*arguments, **options))
        rows.append(f"`{function.__name__}` {seconds:.3f} s")
        return value

    instance = timed(mm.load, path)
    result = timed(mm.solve, instance, time_limit=TIME_LIMIT)
    rows[-1] += f" ({result.status})"
    for function in (mm.discretize, mm.inspect):
        timed(function, instance)
    timed(mm.compare, instance, time_limit=TIME_LIMIT)
    timed(mm.evaluate, instance, result)
    timed(mm.solve_model, timed(mm.build_model, instance), time_limit=TIME_LIMIT)
    timed(repr, result)
    timed(result.to_json)
    timed(result.to_frame)
    return rows
