"""Euclidean costs, as core.family describes a family."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Family, Proposal
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.variants.base import headline, tabulate
from milp_mech.subsidy.variants.euclidean import classification, regression
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, EuclideanResult, load
from milp_mech.subsidy.variants.euclidean.report import describe, draw, stated


def solve(instance: EuclideanInstance, settings: Settings) -> EuclideanResult:
    settings.chosen_formulation("frontier")
    if settings.extend is not None:
        refuse_model(instance)
    return (classification.solve if instance.base.classifies else regression.solve)(instance, settings)


def evaluate(instance: EuclideanInstance, solution: Mapping[str, object]) -> EuclideanResult:
    score = classification.evaluate if instance.base.classifies else regression.evaluate
    result = score(instance, solution)
    changed = "Under changed keys, agents ignore any advice that no longer gives them the right score."
    return result.noting(changed) if instance.source.overridden and "format" in solution else result


def equation_19(instance: EuclideanInstance) -> Proposal:
    """Advise the cheapest mix that has no gaming, to the agents for whom that pays."""
    base = instance.base
    if not base.score_effects[base.improves].any():
        raise NotApplicable("no improvement action raises the score")
    effects = base.score_effects, base.quality_effects
    honest = [frontier.only_cheapest(base.improves, *effects) for frontier in instance.frontiers]
    best_along = classification.best_along if base.classifies else regression.best_along
    offers = zip(base.groups, best_along(instance, honest), strict=True)
    holds = base.classifies and bool(np.allclose(base.weights, base.quality, TIE, 0))
    guarantee = (
        "Assumption 1 holds, so no advice without gaming does better."
        if holds
        else "Assumption 1 needs classification with weights equal to quality, so nothing is guaranteed."
    )
    return Proposal({group.name: offer for group, offer in offers}, holds, guarantee)


def refuse_model(instance: EuclideanInstance, *_: object) -> NoReturn:
    raise InputError(
        f"problem: {instance.problem} is solved in closed form, so it has no MILP to build or extend"
    )


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    return generate.random_spec(problem.removeprefix("euclidean-"), seed, **options) | {"problem": problem}


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=refuse_model,
    solve_model=refuse_model,
    evaluate=evaluate,
    heuristics=lambda instance: {"equation-19": equation_19},
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
