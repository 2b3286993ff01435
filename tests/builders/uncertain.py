"""Boxes of factors drawn from a seed, and the game's own figures at many points of one."""

import itertools

import numpy as np

import milp_mech as mm


def drawn_uncertainty(seed, spec):
    rng = np.random.default_rng([seed, 3])
    costs = {name: float(rng.choice([0, 0.1, 0.2], p=[0.2, 0.4, 0.4])) for name in list(spec["actions"])[:3]}
    return {"costs": costs, "reward": float(rng.choice([0, 0.15])), "quality": float(rng.choice([0, 0.4]))}


def corners(instance):
    box = instance.uncertainty
    return sorted(set(itertools.product(*zip(box.low.tolist(), box.high.tolist(), strict=True))))


def drawn_factors(instance, count, seed=0):
    """Corners, and points on faces and inside."""
    box, rng = instance.uncertainty, np.random.default_rng(seed)
    drawn = np.clip(
        1 + np.array(box.shares) * rng.uniform(-1.4, 1.4, (count, len(box.shares))), box.low, box.high
    )
    return [*corners(instance)[:: 1 + len(corners(instance)) // (count + 1)], *map(tuple, drawn.tolist())]


def as_factors(named):
    return (*named["costs"].values(), named["reward"], named["quality"])


def studying(people, uncertainty, **design):
    """Each has a cost, a reward and a profit. They need one unit of study, and are then sure positives."""
    groups = {
        f"group{g}": {
            "costs": {"study": cost},
            "reward": reward,
            "payoffs": {"true_positive": profit, "false_positive": -profit, "true_negative": 0},
            "population": {"points": [[0.0]]},
            "likelihood": {"x": [0, 1], "y": [0, 1]},
        }
        for g, (cost, reward, profit) in enumerate(people)
    }
    actions = {"study": {"kind": "improvement", "effect": [1.0]}}
    spec = {"problem": "classification", "quality": [1.0], "rule": {"threshold": 1.0}, "actions": actions}
    return mm.load(spec | {"groups": groups, "uncertainty": uncertainty, "design": design})
