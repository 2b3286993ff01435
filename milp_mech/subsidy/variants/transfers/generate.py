"""Random transfer instances, as plain data that JSON can hold."""

from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.variants.transfers.instance import MAX_TARGETS


def random_spec(problem: str, seed: int, targets: int = 6, **options: Any) -> dict[str, Any]:
    """A random classification instance with points. Each target asks for more of one or two attributes."""
    if not isinstance(targets, int) or not 1 <= targets <= MAX_TARGETS:
        raise InputError(f"targets: should be a whole number from 1 to {MAX_TARGETS}, not {targets!r}")
    spec = generate.random_spec(
        "classification", seed, **{"types": 12, "attributes": 2, "improvements": 2, **options}
    )
    rng = np.random.default_rng(seed)
    points = np.vstack([own["population"]["points"] for own in spec["groups"].values()])
    # Gaming moves one attribute, so that a target on another can tell it from improvement.
    for action in spec["actions"].values():
        if action["kind"] == "gaming":
            action["effect"] = [sum(action["effect"]), *[0.0] * (points.shape[1] - 1)]
    named = {}
    for number in range(targets):
        asked = rng.choice(points.shape[1], min(rng.integers(1, 3), points.shape[1]), replace=False)
        levels = {
            f"x{j + 1}": float(np.quantile(points[:, j], rng.uniform(0.4, 1)) + 0.1 * rng.random())
            for j in asked
        }
        named[f"target{number + 1}"] = levels
    # Under accuracy alone, a bonus seldom pays.
    return spec | {
        "problem": problem,
        "targets": named,
        "payoffs": {"true_positive": 4, "false_positive": -2},
    }
