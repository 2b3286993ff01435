"""The peer-review family, as the shared commands see it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from milp_mech.core.errors import InputError
from milp_mech.core.family import Family, Heuristic
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.review.analysis import appendix, describe, draw, headline
from milp_mech.review.data.instance import PartitionInstance
from milp_mech.review.game import score
from milp_mech.review.heuristics import greedy
from milp_mech.review.optimum.search import search
from milp_mech.review.reading import load
from milp_mech.review.reading.published import blocks_table as tabulate
from milp_mech.review.reading.published import read_partition

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel


def solve(instance: PartitionInstance, settings: Settings) -> AnyScored:
    if settings.extend is None and settings.chosen_formulation("levels", "assignment") == "levels":
        return search(instance, settings)
    from milp_mech.review.optimum import extended as modelling
    from milp_mech.search import edits

    if settings.formulation == "levels":
        raise InputError(modelling.REDUCED)
    model = build_model(instance, settings)
    return modelling.solve_assignment(instance, model, edits.extend(model, settings.extend), settings)


def evaluate(instance: PartitionInstance, solution: Any) -> AnyScored:
    return score(instance, read_partition(instance, solution))


def heuristics(instance: PartitionInstance) -> Mapping[str, Heuristic]:
    return {"greedy": greedy}


def build_model(instance: PartitionInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.review.optimum import extended as modelling

    return modelling.build_model(instance, settings.chosen_formulation("assignment", "levels"))


def solve_model(instance: PartitionInstance, model: ConcreteModel, settings: Settings) -> AnyScored:
    from milp_mech.review.optimum import extended as modelling

    return modelling.solve_model(instance, model, settings)


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    """A generated conference of `papers` papers. Other options are keys of the instance."""
    papers = options.pop("papers", 300)
    return {"problem": problem, "ownership": {"generate": papers, "seed": seed}, **options}


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=heuristics,
    appendix=appendix,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
    evaluates_tables=True,
)
