"""Tables of people: two that are drawn, and the public ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
DATA = SHARED / "data"
ICLR = DATA / "iclr"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not shipped")


def people(count=200, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, 21, count) / 20
    repaid = 1 * (rng.random(count) < 1 / (1 + np.exp(-8 * (score - 0.45))))
    return pd.DataFrame({"score": score, "repaid": repaid, "kind": rng.choice(["a", "b"], count)})


def borrowers(size=400, seed=0):
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(size=(2, size)).round(4)
    return pd.DataFrame(
        {
            "income": income,
            "debt": debt,
            "age": rng.integers(20, 70, size),
            "region": rng.choice(["NA", "007", "7"], size),
            "count": rng.integers(1, 4, size),
            "repaid": (rng.random(size) < 1 / (1 + np.exp(-0.3 - income + 0.5 * debt))).astype(int),
        }
    )
