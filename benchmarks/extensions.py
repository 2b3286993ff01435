"""The weights, Euclidean costs, bonuses and learning, as whole commands."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import milp_mech as mm
from benchmarks.harness import Measurement, command

ROWS, ATTRIBUTES = 30_000, 20


def run() -> Iterator[Measurement]:
    for name in ("weights", "euclidean", "bonus"):
        own = command("compare", name, "--json")
        yield own.against(f"compare {name}", 10, right=own.json["methods"]["optimal"]["status"] == "optimal")
    yield command("inspect", "two-actions").against("inspect two-actions", 10)
    yield command("learn", "study", "regression").against("learn study regression", 10)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "instance.json")
        for rule in ("strategic", "optimal"):
            yield _solve(f"{rule} regression weights, 30,000 rows", _rows(Path(scratch), rule), path, 5)
        for seed, ties in enumerate(["recommended", "most-improving"] * 2):
            spec = mm.random_instance("transfer", 10 + seed, types=50, targets=25, ties=ties).source.spec
            yield _solve(f"bonuses, 50 types and 25 targets, seed {10 + seed}, {ties}", spec, path, 60)


def _solve(name: str, spec: Any, path: Path, seconds: float) -> Measurement:
    path.write_text(json.dumps(spec))
    own = command("solve", path, "--json")
    return own.against(name, seconds, right=own.json["status"] == "optimal")


def _rows(folder: Path, rule: str) -> dict[str, Any]:
    """Correlated attributes, a fitted quality, and two actions of each kind. Gaming is the cheaper."""
    rng, names = np.random.default_rng(0), [f"x{number}" for number in range(ATTRIBUTES)]
    points = (
        3
        * rng.normal(size=(ROWS, ATTRIBUTES))
        @ (np.eye(ATTRIBUTES) + 0.2 * rng.normal(size=(ATTRIBUTES,) * 2))
    )
    theta, effects = rng.uniform(0.1, 1, ATTRIBUTES), rng.dirichlet(np.full(ATTRIBUTES, 0.5), 4)
    frame = pd.DataFrame(points, columns=names).assign(outcome=points @ theta + rng.normal(size=ROWS))
    frame.round(4).to_csv(folder / "people.csv", index=False)
    kinds = ["improvement", "improvement", "gaming", "gaming"]
    costs = (effects @ theta * [0.7, 0.8, 0.45, 0.5]).tolist()
    return {
        "problem": "regression",
        "attributes": names,
        "quality": {"fit": "outcome"},
        "rule": {"weights": rule},
        "agents": {"budget": 1},
        "actions": {
            f"action{j}": {"kind": kind, "effect": effects[j].tolist()} for j, kind in enumerate(kinds)
        },
        "groups": {"all": {"costs": costs, "population": {"file": "people.csv"}}},
    }
