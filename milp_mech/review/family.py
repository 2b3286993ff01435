"""The peer-review family, as the shared commands see it."""

from milp_mech.core.errors import InputError
from milp_mech.core.family import Family, Heuristic
from milp_mech.core.settings import Clock, Settings
from milp_mech.core.types import ConcreteModel
from milp_mech.review.analysis import appendix, describe, draw, headline
from milp_mech.review.data import PartitionInstance, reduce_candidates
from milp_mech.review.game import PartitionResult, score
from milp_mech.review.heuristics import greedy
from milp_mech.review.optimum import search
from milp_mech.review.reading import load
from milp_mech.review.reading.generate import random_spec
from milp_mech.review.reading.published import blocks_table, read_partition

_REDUCED = "formulation: levels is reduced, and added rows would make its reductions invalid; use assignment"


def solve(instance: PartitionInstance, settings: Settings) -> PartitionResult:
    if settings.extend is None and settings.chosen_formulation("levels", "assignment") == "levels":
        return search(instance, settings)
    if settings.formulation == "levels":
        raise InputError(_REDUCED)
    from milp_mech.review.models.assignment import solve_assignment
    from milp_mech.search.edits import extend

    model = build_model(instance, settings)
    return solve_assignment(instance, model, extend(model, settings.extend), settings)


def build_model(instance: PartitionInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.review.models.assignment import build_assignment
    from milp_mech.review.models.levels import build_levels
    from milp_mech.search.edits import seal

    if settings.chosen_formulation("assignment", "levels") == "assignment":
        return seal(build_assignment(instance))
    candidates = reduce_candidates(instance.candidates, Clock())
    return seal(build_levels(candidates, instance.wellness.bends, instance.reference))


def solve_model(instance: PartitionInstance, model: ConcreteModel, settings: Settings) -> PartitionResult:
    from milp_mech.review.models.assignment import solve_assignment
    from milp_mech.search.edits import changes_to

    changes = changes_to(model)
    if model.component("assign") is not None:
        return solve_assignment(instance, model, changes, settings)
    if changes:
        raise InputError(_REDUCED)
    return search(instance, settings)


def evaluate(instance: PartitionInstance, solution: object) -> PartitionResult:
    return score(instance, read_partition(instance, solution))


def heuristics(instance: PartitionInstance) -> dict[str, Heuristic]:
    return {"greedy": greedy}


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
    tabulate=blocks_table,
    draw=draw,
    evaluates_tables=True,
)
