"""Small instances to vary."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.source import Source

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not shipped")

CLASSIFICATION = {
    "problem": "classification",
    "quality": [1.0],
    "rule": {"threshold": 0.5},
    "actions": {
        "study": {"kind": "improvement", "effect": [1.0]},
        "cheat": {"kind": "gaming", "effect": [1.0]},
    },
    "groups": {
        "all": {
            "costs": {"study": 6, "cheat": 4},
            "population": {"x": [0, 1], "cdf": [0, 1]},
            "likelihood": {"x": [0, 1], "y": [0.1, 0.9]},
        }
    },
}
REGRESSION = {
    "problem": "regression",
    "rule": {},
    "agents": {"budget": 1},
    "groups.all": {"costs": [0.8, 0.5], "population": {"points": [0.2, 0.8]}},
}
POPULATION, LIKELIHOOD = "groups.all.population", "groups.all.likelihood"
TWO = {
    "quality": {"income": 1.0, "debt": -0.5},
    "actions.study.effect": {"income": 1},
    "actions.cheat.effect": {"debt": -1},
}


def spec(*changes):
    source = Source(CLASSIFICATION)
    for change in changes:
        source = source.with_overrides(change)
    return copy.copy(source.spec)


def load(*changes):
    return mm.load(spec(*changes))


def group(*changes):
    return load(*changes).groups[0]


def problems(*changes):
    with pytest.raises(mm.InputError) as caught:
        load(*changes)
    return caught.value.problems


def people(size=400, seed=0):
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


def row_groups(file, **conditions):
    return {
        "groups": {
            name: {
                "costs": [6, 4],
                "population": {
                    "file": file,
                    "attributes": ["income", "debt"],
                    "weight": "count",
                    "where": where,
                },
                "likelihood": {"fit": "repaid"},
            }
            for name, where in conditions.items()
        }
    }
