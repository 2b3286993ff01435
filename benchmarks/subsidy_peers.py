"""The default optimiser against big-M on HiGHS, the bilinear model on SCIP and differential evolution."""

import statistics
from collections.abc import Iterator
from functools import partial

import milp_mech as mm
from benchmarks.harness import Measurement, call
from benchmarks.peers import bilinear, evolution
from benchmarks.subsidy_cases import FICO, Spec, one_group, with_types

TIME_LIMIT, SEEDS = 20, 20
# An answer this far below the proved optimum has missed it.
MISS = 1e-5


def run() -> Iterator[Measurement]:
    mm.solve("fico")  # imports are not timed
    for types in (25, 50):
        yield from _exact_peers(types)
    yield from _evolution(f"{FICO}, a deep discount", one_group())
    yield from _evolution(f"{FICO}, advice", one_group(0.4, 6))


def _exact_peers(types: int) -> Iterator[Measurement]:
    instance = mm.load(with_types(types))
    seconds, ours = call(lambda: mm.solve(instance), repeats=5)
    yield Measurement(
        f"{types} types: default", f"{seconds:.3f} s, {ours.status}, surplus {ours.outcome.surplus:.6f}"
    )
    highs_seconds, grid = call(lambda: mm.solve(instance, formulation="agents", time_limit=TIME_LIMIT))
    yield _peer(f"{types} types: big-M on HiGHS, 8 bits", highs_seconds, grid, grid.status == "grid-optimal")
    scip_seconds, scip = call(lambda: bilinear.solve(instance, TIME_LIMIT))
    yield _peer(f"{types} types: bilinear on SCIP", scip_seconds, scip.result, scip.proved)
    ratio, finished = min(highs_seconds, scip_seconds) / seconds, scip.proved or grid.status == "grid-optimal"
    yield Measurement(
        f"{types} types: against the faster exact peer",
        f"{'' if finished else 'over '}{ratio:.1f} times as fast",
        "20 times",
        ratio >= 20 and ours.status == "optimal",
    )


def _peer(name: str, seconds: float, result: mm.Result, finished: bool) -> Measurement:
    found = "no mechanism" if result.objective is None else f"surplus {result.improvement:.6f}"
    return Measurement(name, f"{seconds:.2f} s, {'finished' if finished else 'stopped'}, {found}")


def _evolution(name: str, spec: Spec) -> Iterator[Measurement]:
    instance = mm.load(spec)
    seconds, ours = call(lambda: mm.solve(instance), repeats=5)
    runs = [call(partial(evolution.solve, instance, seed, TIME_LIMIT)) for seed in range(SEEDS)]
    theirs = statistics.median(own for own, _ in runs)
    regrets = [ours.objective - result.objective for _, result in runs]
    yield Measurement(
        f"{name}: against differential evolution",
        f"{seconds:.3f} s against {theirs:.3f} s: {seconds / theirs:.1f} times as slow",
        "3 times",
        seconds <= 3 * theirs and ours.status == "optimal",
    )
    yield Measurement(
        f"{name}: evolution misses by over {MISS:g}",
        f"{sum(regret > MISS for regret in regrets)} of {SEEDS} runs, "
        f"by up to {max(0, *regrets) / ours.outcome.surplus:.1%} of the surplus",
    )
