"""Seeded random regression instances."""

import numpy as np

import milp_mech as mm


def random_spec(seed, groups=1, improvements=1, power=1, ties="recommended", round_numbers=False, **design):
    """With `round_numbers`, returns often tie with each other and with doing nothing."""
    rng = np.random.default_rng(seed)

    def draw(low, high, size):
        numbers = rng.uniform(low, high, size)
        return (np.ceil(2 * numbers) / 2 if round_numbers else numbers).tolist()

    names = [f"study{j}" for j in range(improvements)] + ["cheat"] * (rng.random() < 0.9 or not improvements)
    agents = {"cost_power": power, "ties": ties}
    if power == 1 or rng.random() < 0.5:
        agents["budget"] = draw(0.3, 2, 1)[0]
    effects = np.eye(2)[rng.integers(2, size=len(names))] if round_numbers else draw(0, 1, (len(names), 2))
    return {
        "problem": "regression",
        "quality": draw(-0.2, 1.5, 2),
        "noise_variance": 0.1,
        "rule": {"weights": draw(0.3, 1.5, 2)},
        "agents": agents,
        "design": design,
        "actions": {
            name: {"kind": "gaming" if name == "cheat" else "improvement", "effect": list(map(float, effect))}
            for name, effect in zip(names, effects, strict=True)
        },
        "groups": {
            f"group{g}": {
                "share": rng.uniform(0.5, 2),
                "costs": {name: draw(0.2, 0.9 if name == "cheat" else 1.4, 1)[0] for name in names},
                "population": {"points": draw(0, 3, (4, 2))},
            }
            for g in range(groups)
        },
    }


def random_instance(seed, **options):
    return mm.load(random_spec(seed, **options))


def two_actions(**agents):
    """The setting of Theorem 4.4: the rule is right about quality, and gaming is cheaper than study."""
    return {
        "problem": "regression",
        "quality": [1.0],
        "noise_variance": 0.1,
        "agents": {"budget": 1.0, **agents},
        "actions": {
            "study": {"kind": "improvement", "effect": [1.0]},
            "cheat": {"kind": "gaming", "effect": [1.0]},
        },
        "groups": {"all": {"costs": {"study": 0.8, "cheat": 0.5}, "population": {"points": [[0.2], [0.8]]}}},
    }
