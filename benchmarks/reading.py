"""Loading: a million rows, and smooth input at the default tolerance."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import milp_mech as mm
from benchmarks.harness import Measurement, call

ROWS = 1_000_000


def run() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    score = rng.beta(3, 2.5, ROWS).round(6)
    frame = pd.DataFrame({"score": score, "repaid": 1 * (rng.random(ROWS) < score), "id": np.arange(ROWS)})
    with tempfile.TemporaryDirectory() as scratch:
        for name, separator, decimal in (("commas", ",", "."), ("semicolons", ";", ",")):
            path = Path(scratch, f"{name}.csv")
            frame.to_csv(path, sep=separator, decimal=decimal, index=False)
            yield _load(f"a million rows with {name}, and a logistic fit", _rows(path), 2)
    yield _load("a million rows in a DataFrame, and a logistic fit", _rows(frame), 2)
    yield _load("a beta population and a logistic curve, to 1e-8", {"tolerance": 1e-8}, 0.1)


def _rows(file: object) -> dict[str, object]:
    return {"groups.all.population": {"file": file}, "groups.all.likelihood": {"fit": "repaid"}}


def _load(name: str, overrides: dict[str, object], target: float) -> Measurement:
    smooth = mm.load("smooth")
    seconds, _ = call(lambda: mm.load(smooth, overrides))
    return Measurement(name, f"{seconds:.2f} s", f"{target:g} s", seconds <= target)
