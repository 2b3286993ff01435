"""A lender's applicants, with their own costs, and an instance on them that is played by person."""

import numpy as np
import pandas as pd

import milp_mech as mm

STEPS = {"discount": {"step": 10}, "floor": False, "cap": {"step": 50, "max": 300}, "over_cap": "cap"}
OFFER = mm.Offer({"pay_off": 40.0}, cap=100.0)


def applicants(size=120, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "account": [f"A{number:04}" for number in rng.permutation(size)],
            "young": rng.integers(0, 2, size),
            "arrears": rng.integers(0, 6, size),
            "savings": rng.uniform(0, 4, size).round(2),
            "price": rng.uniform(90, 180, size).round(1),
            "need": rng.uniform(200, 600, size).round(),
            "count": rng.integers(0, 4, size),
        }
    )


def lender_spec(rows=None, groups=("all",), **population):
    """The groups `old` and `young` split the rows."""
    file = {"file": applicants() if rows is None else rows, "id": "account", **population}
    return {
        "problem": "classification",
        "attributes": ["arrears", "savings"],
        "quality": {"arrears": -0.8, "savings": 0.3},
        "rule": {"threshold": 0.45},
        "agents": {"reward": {"column": "need"}},
        "payoffs": {"true_positive": 400, "false_positive": -2000, "true_negative": 0, "currency": "EUR"},
        "actions": {
            "pay_off": {"kind": "improvement", "effect": {"arrears": -1}},
            "dispute": {"kind": "gaming", "effect": {"arrears": -1}, "limit": 2},
        },
        "groups": {
            name: {
                "costs": {"pay_off": {"column": "price"}, "dispute": 100},
                "population": file | ({} if name == "all" else {"where": {"young": int(name == "young")}}),
                "likelihood": {"x": [-4, -1.5, 0, 1.5], "y": [0.2, 0.6, 0.84, 0.97]},
            }
            for name in groups
        },
    }


def lender(changes=None, **options):
    return mm.load(lender_spec(**options), changes)


# With these changes, nothing but the default ranges goes beyond the paper's game.
ONLY_RANGES = {"agents.reward": 400, "groups.*.costs.pay_off": 130, "actions.dispute.limit": None}
