"""The best guarantee when estimates may be wrong, and the guarantee of a given offer."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measurement, Run, command
from benchmarks.people_cases import applicants, lending

PEOPLE, SEED = 30_000, 1
STEPS = {"discount": {"step": 5}, "floor": {"step": 50, "max": 200}, "cap": {"step": 50, "max": 500}}
EVERY_ESTIMATE = {"costs": 0.1, "reward": 0.2, "quality": 0.3}


def run() -> Iterator[Measurement]:
    command("solve", "lender")  # so that the kernel is compiled
    fico = _solved("fico", repeats=3)
    is_enough = fico.json["status"] == "optimal" and fico.json["worst_case"]["surplus"] >= 0.0073
    yield fico.against(f"`fico`, costs 5% off: {fico.json['worst_case']['surplus']:.5f}", 5, right=is_enough)
    for name, share in (("lender", 0.05), ("regression", 0.05), ("fico", 0.2)):
        yield _proved(_solved(name, share), f"`{name}`, costs {share:.0%} off")
    with tempfile.TemporaryDirectory() as scratch:
        rows, instance = str(Path(scratch, "people.csv")), Path(scratch, "instance.json")
        applicants(PEOPLE, SEED).to_csv(rows, index=False)
        for name, spec in {
            "two actions, on steps, costs 5% off": lending(rows, terms=STEPS),
            "the same, with a budget that binds": lending(rows, terms=STEPS, budget=400_000),
            "the same, with no budget and free terms": lending(rows),
        }.items():
            instance.write_text(json.dumps(spec))
            yield _proved(_solved(instance), f"30,000 people, {name}")
        instance.write_text(json.dumps(lending(rows, terms=STEPS) | {"uncertainty": EVERY_ESTIMATE}))
        yield _proved(command("solve", instance, "--json"), "30,000 people on steps, every estimate off")


def _solved(instance: str | Path, share: float = 0.05, repeats: int = 1) -> Run:
    return command("solve", instance, "--uncertainty", str(share), "--json", repeats=repeats)


def _proved(run: Run, name: str) -> Measurement:
    return run.against(name, 60, right=run.json["status"] == "optimal")
