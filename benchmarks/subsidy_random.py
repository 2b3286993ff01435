"""100 random one-action instances: how many close in 10 s, and how often differential evolution misses."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import milp_mech as mm
from benchmarks.harness import Measurement, call
from benchmarks.peers import evolution
from benchmarks.subsidy_cases import random_one_action

COUNT, TARGET, TIME_LIMIT = 100, 98, 10
# Evolution is cut off after this long, and no instance is started after BUDGET. Those left count as open.
EVOLUTION_LIMIT, BUDGET = 1, 170
MISS = 1e-5


class Trial(NamedTuple):
    seed: int
    seconds: float
    ours: mm.Result
    theirs: mm.Result

    @property
    def closed(self) -> bool:
        return self.ours.status == "optimal" and self.seconds <= TIME_LIMIT


def run() -> Iterator[Measurement]:
    mm.solve("fico")  # imports are not timed
    deadline = time.monotonic() + BUDGET
    trials = [_trial(seed) for seed in range(COUNT) if time.monotonic() < deadline]
    closed, seconds = [own for own in trials if own.closed], [own.seconds for own in trials]
    still_open = [own.seed for own in trials if not own.closed]
    yield Measurement(
        f"closed within {TIME_LIMIT} s",
        f"{len(closed)} of {len(trials)}" + (f" (open: seeds {still_open})" if still_open else ""),
        f"{TARGET} of {COUNT}",
        len(closed) >= TARGET,
    )
    yield Measurement("time, median and longest", f"{statistics.median(seconds):.2f} s, {max(seconds):.2f} s")
    beaten = [
        own.seed
        for own in trials
        if own.ours.bound is not None and own.theirs.objective > own.ours.bound + 1e-9
    ]
    yield Measurement(
        "bounds that evolution beats", f"seeds {beaten}" if beaten else "none", "none", not beaten
    )
    for ties in ("recommended", "most-improving"):
        paying = [own for own in closed if own.ours.instance.ties == ties and own.ours.outcome.surplus > MISS]
        missed = sum(own.theirs.objective < own.ours.objective - MISS for own in paying)
        yield Measurement(
            f"evolution misses by over {MISS:g}, {ties} ties",
            f"{missed} of the {len(paying)} where a subsidy pays",
        )


def _trial(seed: int) -> Trial:
    instance = random_one_action(seed)
    seconds, ours = call(partial(mm.solve, instance, time_limit=TIME_LIMIT))
    return Trial(seed, seconds, ours, evolution.solve(instance, seed, EVOLUTION_LIMIT))
