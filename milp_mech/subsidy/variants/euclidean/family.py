"""Euclidean costs, as core.family describes a family."""

from __future__ import annotations

from dataclasses import replace
from types import ModuleType
from typing import Any, NoReturn, cast

import numpy as np

from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Family, Heuristic, Proposal
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.variants.base import headline, tabulate
from milp_mech.subsidy.variants.euclidean import classification, regression
from milp_mech.subsidy.variants.euclidean.advice import by_action
from milp_mech.subsidy.variants.euclidean.frontier import Frontier, cheapest_mix
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, load
from milp_mech.subsidy.variants.euclidean.report import describe, draw, stated


def solve(instance: EuclideanInstance, settings: Settings) -> AnyScored:
    settings.chosen_formulation("frontier")
    if settings.extend is not None:
        build_model(instance, settings)
    return _with_unaided(_problem(instance).solve(instance, settings))


def evaluate(instance: EuclideanInstance, solution: Any) -> AnyScored:
    result = _with_unaided(_problem(instance).evaluate(instance, solution))
    changed = "Under changed keys, agents ignore any advice that no longer gives them the right score."
    return result.noting(changed) if instance.source.overridden and "format" in solution else result


def _problem(instance: EuclideanInstance) -> ModuleType:
    return classification if instance.base.classifies else regression


def _with_unaided(result: AnyScored) -> AnyScored:
    instance = cast(EuclideanInstance, result.instance)
    mixes = {
        group.name: by_action(instance.base.action_names, own.unaided.mix.tolist())
        for group, own in zip(instance.base.groups, instance.frontiers, strict=True)
    }
    return replace(result, details={**result.details, "unaided_mix": mixes})


def heuristics(instance: EuclideanInstance) -> dict[str, Heuristic]:
    return {"equation-19": equation_19}


def equation_19(instance: EuclideanInstance) -> Proposal:
    """Advise the cheapest mix that has no gaming, to the agents for whom that pays."""
    base, honest = instance.base, instance.base.improves
    if not base.score_effects[honest].any():
        raise NotApplicable("no improvement action raises the score")
    frontiers = []
    for own in instance.frontiers:
        mix = np.zeros(len(honest))
        mix[honest] = cheapest_mix(own.matrix[np.ix_(honest, honest)], base.score_effects[honest])
        frontiers.append(
            Frontier.of_mix(own.matrix, own.power, mix / (base.score_effects @ mix), base.quality_effects)
        )
    offers = zip(base.groups, _problem(instance).best_along(instance, frontiers), strict=True)
    holds = base.classifies and bool(np.allclose(base.weights, base.quality, 1e-9, 0))
    guarantee = (
        "Assumption 1 holds, so no advice without gaming does better."
        if holds
        else "Assumption 1 needs classification with weights equal to quality, so nothing is guaranteed."
    )
    return Proposal({group.name: offer for group, offer in offers}, holds, guarantee)


def build_model(instance: EuclideanInstance, settings: Settings) -> NoReturn:
    raise InputError(
        f"problem: {instance.problem} is solved in closed form, so it has no MILP to build or extend"
    )


def solve_model(instance: EuclideanInstance, model: Any, settings: Settings) -> NoReturn:
    build_model(instance, settings)


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    return generate.random_spec(problem.removeprefix("euclidean-"), seed, **options) | {"problem": problem}


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=heuristics,
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
