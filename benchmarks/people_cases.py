"""Generated applicants with their own costs, and the instances on them that the benchmarks solve."""

from typing import Any

import numpy as np
import pandas as pd

LIKELIHOOD = {"x": [-6, -3, -1.5, 0, 1.5, 3, 6], "y": [0.05, 0.3, 0.6, 0.84, 0.94, 0.975, 0.99]}
_TYPICAL_COSTS = {"pay_off": 200, "dispute": 135, "save": 85, "borrow": 60, "course": 250}


def applicants(count: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    table = {
        "region": rng.integers(0, 5, count),
        "arrears": rng.poisson(2.2, count),
        "savings": rng.gamma(3, 1.1, count).round(2),
        "trained": 1 * (rng.random(count) < 0.4),
        "need": rng.lognormal(np.log(520), 0.3, count).round(2),
        "profit": rng.lognormal(np.log(480), 0.3, count).round(2),
        "travel": rng.uniform(10, 60, count).round(2),
        "spare": rng.uniform(0.5, 3, count).round(2),
    }
    for action, cost in _TYPICAL_COSTS.items():
        by_region = 1 + 0.06 * table["region"] * (action == "pay_off")
        table[action] = (cost * by_region * rng.uniform(0.78, 1.25, count)).round(2)
    return pd.DataFrame(table)


def lending(file: Any, actions: int = 2, groups: int = 1, **design: Any) -> dict[str, Any]:
    """With two actions, of which one can be discounted, or five, of which three can."""
    known = {
        "pay_off": {"kind": "improvement", "effect": {"arrears": -1}},
        "dispute": {"kind": "gaming", "effect": {"arrears": -1}} | ({"limit": 2} if actions > 2 else {}),
        "save": {"kind": "improvement", "effect": {"savings": 1}, "limit": {"column": "spare"}},
        "borrow": {"kind": "gaming", "effect": {"savings": 1}, "limit": 3},
        "course": {
            "kind": "improvement",
            "effect": {"trained": 1},
            "whole": True,
            "limit": 1,
            "fixed_cost": {"column": "travel"},
        },
    }
    chosen = dict(list(known.items())[:actions])
    group = {"costs": {name: {"column": name} for name in chosen}, "likelihood": LIKELIHOOD}
    rows = [{"file": file} | ({"where": {"region": g}} if groups > 1 else {}) for g in range(groups)]
    return {
        "problem": "classification",
        "attributes": ["arrears", "savings", "trained"],
        "quality": {"arrears": -0.8, "savings": 0.3, "trained": 1.1},
        "rule": {"threshold": 0.45},
        "agents": {"reward": {"column": "need"}},
        "payoffs": {
            "true_positive": {"column": "profit"},
            "false_positive": {"column": "profit", "scale": -5},
            "true_negative": 0,
        },
        "actions": chosen,
        "groups": {f"region{g}": group | {"population": rows[g]} for g in range(groups)},
        "design": design,
    }


# 16 x 14 x 20 discounts, and the pairs of a floor and a cap: over 100,000 offers.
STEPS = {
    "discount": {"pay_off": {"step": 10}, "save": {"step": 5}, "course": {"step": 10}},
    "floor": {"step": 100, "max": 200},
    "cap": {"step": 50, "max": 500},
}
