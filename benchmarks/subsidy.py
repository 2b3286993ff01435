"""Optimal subsidies, proved, by the whole command: one to four groups, and several actions."""

from collections.abc import Iterator

import milp_mech as mm
from benchmarks.harness import Measurement, command
from benchmarks.subsidy_cases import FICO, SIZES, Spec, fico, group, one_group, proved_within, solved


def run() -> Iterator[Measurement]:
    yield command("--help", repeats=5).against("`--help`", 0.2, 400)
    yield proved_within("`solve fico`", command("solve", "fico", "--json", repeats=3), 1.5, 400)
    yield _proof(f"one group, {FICO}: a deep discount", one_group(), 1.5, 400)
    yield _proof("one group: advice at the least discount", one_group(0.4, 6), 1.5, 400)
    yield _proof("one group: squared costs", one_group(0.3, 8, power=2), 3, 400)
    yield _proof("one group: threshold optimised", one_group("optimal", 5), 6, 400)
    yield _proof("one group: squared costs, threshold optimised", one_group("optimal", 8, power=2), 10)

    two = {"white": group("white", 0.8, 6), "hispanic": group("hispanic", 0.2, 6)}
    four = {name: group(name, size, 6) for name, size in SIZES.items()}
    yield _proof("two groups: efficiency", fico(two, 0.45, objective="efficiency"), 3)
    for gap in ("dp", "eo"):
        yield _proof(
            f"two groups: fairness ({gap})", fico(two, 0.45, objective="fairness", fairness={gap: 1}), 10
        )
    yield _proof("four groups: efficiency", fico(four, 0.45, objective="efficiency"), 6)

    yield _proof("two improvement actions: 12 types", mm.load("two-actions").source.spec, 20)
    yield _proof(
        "two improvement actions: one FICO group", fico({"white": group("white", 1, 4.5, 6)}, 0.6), 20
    )
    three = mm.random_instance("classification", 0, improvements=3, attributes=3, aligned=False, types=25)
    yield proved_within(
        "three improvement actions: 25 types, to 1e-3", solved(three.source.spec, "--gap", 1e-3), 60
    )


def _proof(name: str, spec: Spec, seconds: float, megabytes: float = 1024) -> Measurement:
    """A run that misses its target gets some more time, to show by how much."""
    run = solved(spec, "--time-limit", seconds + 10, repeats=3 if seconds < 2 else 1)
    return proved_within(name, run, seconds, megabytes)
