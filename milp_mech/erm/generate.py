"""Seeded instances: two overlapping clouds of people with mixed rewards."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from milp_mech.core.schema import Schema, parse
from milp_mech.erm.cost import Norm
from milp_mech.erm.loading import MAX_FEATURES, MAX_ROWS


class _Options(Schema):
    seed: Annotated[int, Field(ge=0)]
    rows: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 100
    features: Annotated[int, Field(ge=1, le=MAX_FEATURES)] = 2
    norm: Norm = "l2"
    separation: Annotated[float, Field(ge=0, le=1e6)] = 2.0  # between the clouds, in standard deviations
    rewards: Annotated[list[float], Field(min_length=1)] = [-0.5, 0.0, 0.5, 1.0]  # noqa: RUF012
    decimals: Annotated[int, Field(ge=0, le=15)] = 3


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    chosen = parse(_Options, {"seed": seed, **options})
    random = np.random.default_rng(chosen.seed)
    labels = random.integers(2, size=chosen.rows)
    axis = random.normal(size=chosen.features)
    shift = np.outer(labels - 0.5, chosen.separation * axis / np.linalg.norm(axis))
    features = (shift + random.normal(size=shift.shape)).round(chosen.decimals)
    columns = {f"x{index + 1}": column.tolist() for index, column in enumerate(features.T)}
    columns |= {"label": labels.tolist(), "reward": random.choice(chosen.rewards, chosen.rows).tolist()}
    return {
        "problem": problem,
        "data": {"columns": columns, "label": "label", "reward": "reward"},
        "cost": {"norm": chosen.norm, "weights": random.uniform(0.5, 2, chosen.features).round(2).tolist()},
    }
