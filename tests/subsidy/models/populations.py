"""Seeded classification instances with a few types of agent."""

import numpy as np

import milp_mech as mm


def random_spec(seed, types=4, groups=1, improvements=1, ties="recommended", steps=False, **design):
    """Gaming is usually the cheapest action, sometimes is not, and sometimes is missing."""
    rng = np.random.default_rng(seed)
    actions = {
        f"study{j}": {"kind": "improvement", "effect": [rng.uniform(0.7, 1.3)]} for j in range(improvements)
    }
    if rng.random() < 0.9:
        actions["cheat"] = {"kind": "gaming", "effect": [1.0]}

    def likelihood():
        x = np.sort(rng.uniform(0.3, 0.8, 4))
        if steps:
            x[2] = x[1]
        y = np.array([0.0, 0.15, 0.9, 1.0]) if rng.random() < 0.7 else rng.uniform(0, 1, 4)
        return {"x": x.tolist(), "y": y.tolist()}

    return {
        "problem": "classification",
        "quality": [1.0],
        "rule": {"threshold": 0.6},
        "agents": {"ties": ties},
        "design": {"max_discount": 0.8, **design},
        "actions": actions,
        "groups": {
            f"group{g}": {
                "share": rng.uniform(0.5, 2),
                "costs": {name: rng.uniform(*(3, 5) if name == "cheat" else (4, 7)) for name in actions},
                "population": {
                    "points": rng.uniform(0.25, 0.65, (types, 1)).tolist(),
                    "weights": rng.uniform(0.5, 2, types).tolist(),
                },
                "likelihood": likelihood(),
            }
            for g in range(groups)
        },
    }


def random_instance(seed, **options):
    return mm.load(random_spec(seed, **options))
