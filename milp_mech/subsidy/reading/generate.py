"""Random subsidy instances, as plain data that JSON can hold."""

from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, parse
from milp_mech.core.types import Floats
from milp_mech.subsidy.reading import schemas

_MOST_NUMBERS = 10_000_000


class RandomSubsidySpec(Schema):
    groups: Annotated[int, Field(ge=1, le=schemas.MAX_GROUPS)] = 1
    improvements: Annotated[int, Field(ge=0, le=schemas.MAX_ACTIONS // 2)] = 1
    gaming: Annotated[int, Field(ge=0, le=schemas.MAX_ACTIONS // 2)] = 1
    attributes: Annotated[int, Field(ge=1, le=schemas.MAX_ATTRIBUTES)] = 1
    # Points in each group. With none, one attribute has a piecewise-linear CDF and several are normal.
    types: Annotated[int, Field(ge=1)] | None = None
    knots: Annotated[int, Field(ge=2, le=100_000)] = 8
    likelihood: Literal["rising", "convex", "concave", "non-monotone", "step", "logistic"] = "rising"
    aligned: bool = True  # whether the rule's weights are theta
    cost_power: Literal[1, 2] = 1
    ties: schemas.TiesName = "recommended"
    objective: schemas.ObjectiveName = "utility"
    offers: schemas.OffersName = "per-group"
    threshold: object = None  # drawn unless given


def random_spec(problem: str, seed: int, **options: object) -> dict[str, Any]:
    """Scores lie near [0, 1], and improving costs a little more than gaming, so that subsidies often pay."""
    rng, chosen = generator(seed), parse(RandomSubsidySpec, options)
    if chosen.improvements + chosen.gaming == 0:
        raise InputError("improvements: should be at least 1 when gaming is 0")
    if chosen.groups * chosen.attributes * (chosen.types or chosen.knots) > _MOST_NUMBERS:
        raise InputError(f"types: the populations would hold more than {_MOST_NUMBERS:,} numbers")
    classifies = problem == "classification"
    quality = _direction(rng, chosen.attributes)
    weights = quality if chosen.aligned else _direction(rng, chosen.attributes) * rng.uniform(0.8, 1.25)
    effects = {
        f"{kind}{index + 1}": _direction(rng, chosen.attributes) * chosen.attributes
        for kind, count in (("improve", chosen.improvements), ("game", chosen.gaming))
        for index in range(count)
    }
    gains = {name: float(weights @ effect) for name, effect in effects.items()}
    cut = round(rng.uniform(0.45, 0.7), 3)
    threshold = cut if chosen.threshold is None and classifies else chosen.threshold
    return {
        "problem": problem,
        "quality": _rounded(quality),
        "rule": {"weights": _rounded(weights)} | ({} if threshold is None else {"threshold": threshold}),
        "agents": {"cost_power": chosen.cost_power, "ties": chosen.ties}
        | ({} if classifies else {"budget": round(rng.uniform(0.3, 1.5), 3)}),
        "design": {"objective": chosen.objective, "offers": chosen.offers},
        "actions": {
            name: {"kind": "gaming" if name.startswith("game") else "improvement", "effect": _rounded(effect)}
            for name, effect in effects.items()
        },
        "groups": {
            f"group{index + 1}": {
                "share": round(rng.uniform(0.2, 1), 3),
                "costs": _costs(rng, gains, classifies),
                "population": _population(rng, chosen),
            }
            | ({"likelihood": _likelihood(rng, chosen, cut)} if classifies else {})
            for index in range(chosen.groups)
        },
    }


def generator(seed: int) -> Generator:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed: should be a whole number of at least 0, not {seed!r}")
    return np.random.default_rng(seed)


def _rounded(values: Floats) -> object:
    return np.round(values, 6).tolist()


def _direction(rng: Generator, size: int) -> Floats:
    return rng.dirichlet(np.full(size, 2.0))


def _costs(rng: Generator, gains: dict[str, float], classifies: bool) -> dict[str, float]:
    # For a unit of score. In regression an agent acts only where that is below 1.
    gaming = rng.uniform(3, 6) if classifies else rng.uniform(0.4, 1.1)
    markups = {
        name: rng.uniform(1, 1.2) if name.startswith("game") else rng.uniform(1.2, 1.6) for name in gains
    }
    return {name: float(f"{gaming * markups[name] * gain:.4g}") for name, gain in gains.items()}


def _grid(rng: Generator, size: int) -> Floats:
    """Uneven steps from 0 to 1."""
    steps = np.r_[0, rng.uniform(0.3, 1, size - 1).cumsum()]
    return steps / steps[-1]


def _population(rng: Generator, chosen: RandomSubsidySpec) -> dict[str, object]:
    size, tilt = chosen.attributes, rng.uniform(0.7, 1.4)
    if chosen.types is not None:
        points = rng.random((chosen.types, size)) ** tilt
        return {"points": _rounded(points), "weights": _rounded(rng.uniform(0.2, 1, chosen.types))}
    if size == 1:
        return {"x": _rounded(_grid(rng, chosen.knots)), "cdf": _rounded(_grid(rng, chosen.knots) ** tilt)}
    common = rng.uniform(0, 0.2, size)
    return {
        "distribution": "multivariate_normal",
        "mean": _rounded(rng.uniform(0.4, 0.6, size)),
        "cov": _rounded(np.outer(common, common) + np.diag(rng.uniform(0.01, 0.04, size))),
    }


def _likelihood(rng: Generator, chosen: RandomSubsidySpec, threshold: float) -> dict[str, object]:
    low, high = round(rng.uniform(0, 0.2), 3), round(rng.uniform(0.85, 1), 3)
    middle, slope = round(threshold - rng.uniform(0, 0.2), 3), round(rng.uniform(8, 25), 1)
    if chosen.likelihood == "step":
        return {"curve": "step", "at": middle, "low": low, "high": high}
    if chosen.likelihood == "logistic":
        return {"curve": "logistic", "midpoint": middle, "slope": slope, "low": low, "high": high}
    x, bend = _grid(rng, chosen.knots), rng.uniform(1.5, 3)
    rising = 1 / (1 + np.exp(-slope * (x - middle)))
    shape = {
        "rising": rising,
        "convex": x**bend,
        "concave": 1 - (1 - x) ** bend,
        "non-monotone": 0.5 * rising + 0.5 * rng.uniform(0.6, 1, len(x)) * (np.arange(len(x)) % 2 == 0),
    }[chosen.likelihood]
    return {"x": _rounded(x), "y": _rounded(low + (high - low) * shape)}
