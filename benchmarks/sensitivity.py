"""What the figures for costs that are off add to the time of a whole command."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import milp_mech as mm
from benchmarks.harness import Measurement, call, command
from benchmarks.people_cases import applicants, lending
from milp_mech.core.result import Result

MOST_ADDED = 0.2
DISCOUNTS = {2: {"pay_off": 100}, 5: {"pay_off": 100, "save": 40, "course": 130}}


def run() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as scratch:
        rows, instance, offer = (Path(scratch, name) for name in ("people.csv", "case.json", "offer.json"))

        def evaluated(name: str, given: str | Path) -> Measurement:
            seconds = command("evaluate", given, offer, repeats=3).seconds
            return _added(f"`evaluate` {name}", mm.evaluate(given, offer), seconds)

        for name in ("fico", "fico-groups", "regression", "lender"):
            solved = mm.solve(name)
            yield _added(f"`solve {name}`", solved, command("solve", name, "--output", offer).seconds)
            yield evaluated(f"on `{name}`", name)
        for people in (30_000, 1_000_000):
            applicants(people).to_csv(rows, index=False)
            for actions, discount in DISCOUNTS.items():
                instance.write_text(json.dumps(lending(str(rows), actions)))
                offer.write_text(json.dumps({"region0": {"discount": discount, "floor": 50, "cap": 500}}))
                yield evaluated(f"on {people:,} people, {actions} actions", instance)
        instance.write_text(json.dumps(mm.random_instance("classification", 1, groups=40).source.spec))
        seconds = command("solve", instance, "--output", offer).seconds
        yield _added("`solve` for 40 groups", mm.solve(instance), seconds)
        yield evaluated("for 40 groups", instance)


def _added(name: str, unread: Result, whole: float) -> Measurement:
    seconds, _ = call(lambda: unread.sensitivity)
    share = seconds / (whole - seconds)
    return Measurement(name, f"{seconds:.2f} s, or {share:.0%}", f"{MOST_ADDED:.0%}", share <= MOST_ADDED)
