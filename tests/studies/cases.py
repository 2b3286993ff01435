"""Small instances, and the command run in this process."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from milp_mech.cli import main

ODD_NAMES = ("<b>&", "=1+1", "_$x^$")
COST = "groups.all.costs.study"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def spec(names=("all",), **groups):
    group = {
        "share": 1,
        "costs": {"study": 5, "cheat": 4},
        "population": {"points": [0.3, 0.4, 0.45, 0.7]},
        "likelihood": {"x": [0.3, 0.5], "y": [0.1, 0.9]},
    }
    return {
        "problem": "classification",
        "attributes": ["score"],
        "quality": [1.0],
        "rule": {"threshold": 0.5},
        "actions": {
            "study": {"kind": "improvement", "effect": [1.0]},
            "cheat": {"kind": "gaming", "effect": [1.0]},
        },
        "groups": dict.fromkeys(names, group | groups),
    }


def people(count=200, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, 21, count) / 20
    repaid = 1 * (rng.random(count) < 1 / (1 + np.exp(-8 * (score - 0.45))))
    return pd.DataFrame({"score": score, "repaid": repaid, "kind": rng.choice(["a", "b"], count)})


def on_rows(file):
    return spec(population={"file": file}, likelihood={"fit": "repaid"})


def saved(path, data):
    path.write_text(json.dumps(data))
    return path
