"""Strategic classification: against the textbook big-M model, and whole commands on the credit data."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import milp_mech as mm
from benchmarks.harness import DATA, Measurement, call, command
from milp_mech.erm.family import heuristics

CREDIT = DATA / "credit"
SPEEDUP = 20
# The textbook model is stopped after this long, or once it has taken well over SPEEDUP times as long.
TEXTBOOK_SECONDS = 8.0
# The cost of one unit of each feature: about one over its standard deviation.
PRICES = {
    "german": {
        "LoanDuration": 0.083,
        "LoanAmount": 0.00035,
        "Age": 0.088,
        "LoanRateAsPercentOfIncome": 0.89,
        "YearsAtCurrentHome": 0.91,
    },
    "credit": {
        "TotalMonthsOverdue": 0.28,
        "MaxPaymentAmountOverLast6Months": 0.00086,
        "MaxBillAmountOverLast6Months": 0.00042,
        "MonthsWithHighSpendingOverLast6Months": 0.49,
        "MostRecentPaymentAmount": 0.002,
    },
}
# Each is a file, how many of its features to use, and a norm.
SMALL = [
    *(("german_n100_d2", 2, norm) for norm in ("l1", "l2", "linf")),
    ("credit_n100_d2", 2, "l1"),
    ("credit_n100_d5", 5, "l1"),
]
SAMPLES = [
    ("credit_n200_d3", 3, "l1"),
    ("credit_n500_d2", 2, "l1"),
    ("german_n200_d3", 3, "l2"),
    ("german_n200_d5", 5, "l1"),
    ("german_n500_d2", 2, "l1"),
    ("german_n500_d5", 5, "l1"),
]
LARGE = [("credit_full", 2, "l1"), ("credit_full", 3, "l1")]


def run() -> Iterator[Measurement]:
    mm.solve(mm.random_instance("erm", 0, rows=10), formulation="textbook")  # imports are not timed
    generated = mm.random_instance("erm", 0, rows=300, features=3, norm="linf")
    yield _against_textbook("generated, 300 rows, 3 features, linf", generated)
    if not CREDIT.is_dir():
        return
    for sample in SAMPLES:
        yield _against_textbook(_name(*sample), mm.load(_spec(*sample)))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "instance.json")
        for sample in [*SMALL, *SAMPLES, *LARGE]:
            path.write_text(json.dumps(_spec(*sample)))
            solved = command("solve", path, "--json")
            yield solved.against(f"solve {_name(*sample)}", 10, right=solved.json["status"] == "optimal")
        yield _many_features(path)


def _name(file: str, features: int, norm: str) -> str:
    return f"{file}, {features} features, {norm}"


def _spec(file: str, features: int, norm: str) -> dict[str, Any]:
    prices = dict(list(PRICES[file.partition("_")[0]].items())[:features])
    data = {"file": str(CREDIT / f"{file}.csv"), "features": list(prices), "reward": "reward"}
    return {"problem": "erm", "data": data, "cost": {"norm": norm, "weights": prices}}


def _against_textbook(name: str, instance: Any) -> Measurement:
    ours, result = call(partial(mm.solve, instance), repeats=3)
    limit = max(TEXTBOOK_SECONDS, 1.25 * SPEEDUP * ours)
    theirs, peer = call(partial(mm.solve, instance, formulation="textbook", time_limit=limit))
    over = "over " * (peer.status == "time-limit")
    return Measurement(
        f"{name}: against the textbook model",
        f"{ours:.3f} s against {over}{theirs:.1f} s: {over}{theirs / ours:,.0f} times",
        f"{SPEEDUP} times",
        result.status == "optimal" and result.objective <= peer.objective and theirs >= SPEEDUP * ours,
    )


def _many_features(path: Path) -> Measurement:
    data = {"file": str(CREDIT / "credit_full.csv"), "reward": "reward"}
    path.write_text(json.dumps({"problem": "erm", "data": data, "cost": {"norm": "l1", "weights": "1/std"}}))
    solved, instance = command("solve", path, "--json", "--time-limit", 30), mm.load(path)
    rival = min(mm.evaluate(instance, method(instance)).objective for method in heuristics(instance).values())
    errors, bound = solved.json["objective"], solved.json["bound"]
    name = f"credit_full, 17 features, 30 s: {errors:,} errors, bound {bound:,.0f}, heuristics {rival:,}"
    return solved.against(name, 32, right=errors <= rival)
