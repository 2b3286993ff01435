"""From an instance as written to a checked SubsidyInstance."""

from typing import Any

import numpy as np

from milp_mech.source import Source
from milp_mech.subsidy.discretize.exact import cdf_moments, from_cdf, from_points, point_moments
from milp_mech.subsidy.instance import Action, Design, Group, Payoffs, SubsidyInstance
from milp_mech.subsidy.piecewise import Curve, Floats


def load(source: Source) -> SubsidyInstance:
    spec, rule = source.spec, source.spec.get("rule", {})
    quality = np.array(spec["quality"], float)
    weights = np.array(rule.get("weights", quality), float)
    design = dict(spec.get("design", {}))
    if design.get("objective") == "fairness":
        design.setdefault("fairness", {"dp" if spec["problem"] == "classification" else "quality": 1})
    design["fairness"] = {gap: float(weight) for gap, weight in design.get("fairness", {}).items() if weight}
    threshold = rule.get("threshold")
    return SubsidyInstance(
        problem=spec["problem"],
        source=source,
        attributes=tuple(f"x{index + 1}" for index in range(len(quality))),
        quality=quality,
        weights=weights,
        threshold=float(threshold) if isinstance(threshold, int) else threshold,
        actions=tuple(
            Action(name, action["kind"] == "improvement", np.array(action["effect"], float))
            for name, action in spec["actions"].items()
        ),
        groups=tuple(_group(name, source, weights, quality) for name in spec["groups"]),
        noise_variance=spec.get("noise_variance", 0.0),
        payoffs=Payoffs(**spec.get("payoffs", {})),
        design=Design(**design),
        **spec.get("agents", {}),
    )


def _group(name: str, source: Source, weights: Floats, quality: Floats) -> Group:
    groups = source.spec["groups"]
    spec = groups[name]
    share = spec.get("share", 1) / sum(group.get("share", 1) for group in groups.values())
    costs = np.array([spec["costs"][action] for action in source.spec["actions"]], float)
    curve = Curve(*_knots(spec["likelihood"], "y", source)) if "likelihood" in spec else None
    if "points" in spec["population"]:
        points = np.array(spec["population"]["points"], float)
        mass = np.array(spec["population"].get("weights", np.ones(len(points))), float)
        population = from_points(points @ weights, points @ quality, mass)
        return Group(name, share, costs, population, curve, *point_moments(points, mass), points, mass)
    x, cdf = _knots(spec["population"], "cdf", source)
    mean, variance = cdf_moments(x, cdf)
    population = from_cdf(x, cdf, weights[0], quality[0])
    return Group(name, share, costs, population, curve, np.array([mean]), np.array([[variance]]))


def _knots(spec: Any, height: str, source: Source) -> tuple[Floats, Floats]:
    x, y = spec["x"], spec[height]
    if "file" in spec:
        from milp_mech.tables import read_table

        table = read_table(source.folder / spec["file"], [x, y])
        x, y = table.numbers(x), table.numbers(y)
    x, y = np.array(x, float) * spec.get("x_scale", 1), np.array(y, float) * spec.get("y_scale", 1)
    return x, 1 - y if spec.get("complement") else y
