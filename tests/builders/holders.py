"""Card holders with their own costs, for the tests of reading by person."""

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm


def holders(size=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "late": rng.integers(0, 5, size),
            "saved": rng.uniform(0, 6, size).round(2),
            "trained": rng.integers(0, 2, size),
            "young": rng.integers(0, 2, size),
            "price": rng.uniform(80, 160, size).round(2),
            "need": rng.uniform(200, 500, size).round(2),
            "count": rng.integers(1, 4, size),
        }
    )
    return frame.assign(repaid=1 * (0.5 - 0.8 * frame.late + 0.4 * frame.saved > rng.logistic(size=size)))


def holder_spec(frame):
    """The paper's game: its actions only raise savings."""
    return {
        "problem": "classification",
        "quality": {"late": -0.8, "saved": 0.4, "trained": 1.0},
        "rule": {"threshold": 0.9},
        "agents": {"reward": 300, "ties": "most-improving"},
        "payoffs": {"true_positive": 400, "false_positive": -1500, "true_negative": 0},
        "actions": {
            "save": {"kind": "improvement", "effect": {"saved": 1}},
            "borrow": {"kind": "gaming", "effect": {"saved": 1}},
        },
        "groups": {
            "all": {
                "costs": {"save": 100, "borrow": 70},
                "population": {"file": frame},
                "likelihood": {"x": [-3, 0, 2], "y": [0.1, 0.6, 0.98]},
            }
        },
    }


def load(*changes, frame=None):
    overrides = {key: value for change in changes for key, value in change.items()}
    return mm.load(holder_spec(holders() if frame is None else frame), overrides)


def refusal(*changes, frame=None):
    with pytest.raises(mm.InputError) as caught:
        load(*changes, frame=frame)
    return str(caught.value)


def split(frame, **conditions):
    group = holder_spec(frame)["groups"]["all"]
    tables = {name: {"file": frame, "where": where} for name, where in conditions.items()}
    return {"groups": {name: group | {"population": table} for name, table in tables.items()}}


def figures(instance, discount=45):
    """Those of one offer to every group."""
    result = mm.evaluate(
        instance, {group.name: {"discount": {"save": discount}} for group in instance.groups}
    )
    return np.array(
        [result.baseline.utility, *(result.outcome[key] for key in ("surplus", "subsidy", "take_up"))]
    )
