"""Small instances for the tests of the game, the heuristics and the text."""

import numpy as np

import milp_mech as mm

UNIFORM = {"x": [0, 1], "cdf": [0, 1]}
CONVEX = {"x": [0, 0.3, 0.6, 1], "y": [0.0, 0.1, 0.9, 1.0]}


def spec(threshold=0.6, costs=(6, 4), population=UNIFORM, likelihood=CONVEX, **sections):
    """One attribute, which `study` improves and `cheat` games."""
    group = {
        "costs": dict(zip(("study", "cheat"), costs, strict=True)),
        "population": population,
        "likelihood": likelihood,
    }
    return {
        "problem": "classification",
        "quality": [1.0],
        "rule": {"threshold": threshold},
        "actions": {
            "study": {"kind": "improvement", "effect": [1.0]},
            "cheat": {"kind": "gaming", "effect": [1.0]},
        },
        "groups": {"all": group},
        **sections,
    }


def simple(*args, **options):
    return mm.load(spec(*args, **options))


def with_groups(groups, **options):
    """`spec` with several groups, each given by what it changes."""
    base = spec(**options)
    own = {name: {"share": 1, **base["groups"]["all"], **changes} for name, changes in groups.items()}
    return mm.load({**base, "groups": own})


def regression(costs=(1.0, 0.5), budget=1.0, weights=1.0, **sections):
    base = spec(costs=costs, **sections)
    del base["groups"]["all"]["likelihood"]
    agents = {"budget": budget, **sections.get("agents", {})}
    return {**base, "problem": "regression", "rule": {"weights": [weights]}, "agents": agents}


def random_curve(rng):
    """Rising, wavy or stepped."""
    kind, x = rng.integers(3), np.sort(rng.choice(np.arange(0, 1.55, 0.05), 5, replace=False))
    y = rng.random(5) if kind == 1 else np.sort(rng.random(5))
    if kind == 2:
        x[2] = x[1]
    return {"x": x.tolist(), "y": y.tolist()}


def random_population(rng, attributes, density, size):
    if density:
        x = np.sort(rng.choice(np.arange(0, 1.01, 0.01), 6, replace=False))
        return {"x": x.tolist(), "cdf": np.cumsum(rng.random(6) * [rng.integers(2), 1, 1, 1, 1, 1]).tolist()}
    points = rng.random((size, attributes))
    points = points.round(1) if rng.random() < 0.3 else points
    return {"points": points.tolist(), "weights": rng.uniform(0.2, 1, size).tolist()}


def random_spec(seed, density=False, power=1, groups=1, size=12, threshold=None):
    """Up to three improvements and two ways to game, with tied returns, idle actions and harmful ones."""
    rng = np.random.default_rng(seed)
    attributes = 1 if density else 3
    weights = np.array([1.0] if density else [0.6, 0.4, 0.0])
    quality = rng.choice([1.0, 0.7, -0.5], 1) if density else rng.choice([0.5, 0.3, 0.8, -0.3], 3)
    kinds = ["improvement"] * rng.integers(1, 4) + ["gaming"] * rng.integers(0, 3)
    effects = rng.choice([0.5, 1.0, 1.5], (len(kinds), attributes))
    if not density and len(kinds) > 1 and rng.random() < 0.4:
        effects[0, :2] = 0  # adds nothing to the score
    names = [f"a{index}" for index in range(len(kinds))]

    def group():
        costs = rng.uniform(2, 8, len(kinds))
        if rng.random() < 0.3 and (effects[-2:] @ weights).all():
            costs[-2:] = 3 * effects[-2:] @ weights
        return {
            "share": rng.uniform(0.5, 1),
            "costs": dict(zip(names, costs.tolist(), strict=True)),
            "population": random_population(rng, attributes, density, size),
            "likelihood": random_curve(rng),
        }

    stakes = ["true_positive", "false_positive", "true_negative", "false_negative"]
    money = dict(zip(stakes, (rng.random(4) * [3, -3, 1, -1]).tolist(), strict=True))
    return {
        "problem": "classification",
        "quality": quality.tolist(),
        "rule": {"weights": weights.tolist(), "threshold": threshold or round(rng.uniform(0.4, 0.9), 2)},
        "agents": {"cost_power": power, "reward": float(rng.choice([1.0, 0.6, 2.0]))},
        "payoffs": money if rng.random() < 0.5 else {},
        "actions": {
            name: {"kind": kind, "effect": effect.tolist()}
            for name, kind, effect in zip(names, kinds, effects, strict=True)
        },
        "groups": {f"g{index}": group() for index in range(groups)},
    }


def random_offer(rng, instance, group, ties=True):
    """Discounts on any improvements, some of them exactly the minimum effective one."""
    costs, score = group.costs, instance.score_effects
    rates = costs * rng.uniform(0.1, 0.8, len(costs)) * (rng.random(len(costs)) < 0.8)
    least = costs - score / (score / costs).max()
    tied = (rng.random(len(costs)) < 0.3 * ties) & (least > 1e-6) & (score > 0)
    floor, cap = np.sort(rng.uniform(0, 1, 2)) * instance.reward
    floor, cap = [(floor, cap), (0, cap), (floor, np.inf), (cap, cap)][rng.integers(4)]
    return mm.Offer.from_rates(instance, np.where(tied, least, rates) * instance.improves, floor, cap)
