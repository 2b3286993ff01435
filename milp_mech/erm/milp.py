"""Solving the mixed-integer models, and saying how little their bound proves."""

from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, value

from milp_mech import highs
from milp_mech.erm import game
from milp_mech.erm.clocks import share_of
from milp_mech.erm.formulations import MARGIN, RANGE, build
from milp_mech.erm.game import Classifier
from milp_mech.erm.heuristics import Learners
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.scoring import no_classifier, score
from milp_mech.erm.search import search
from milp_mech.erm.space import spaces
from milp_mech.result import Result
from milp_mech.settings import Settings
from milp_mech.status import Status

ROW_TOLERANCE = 1e-6
# Tighter than HiGHS's default, so that M times it stays far below the margin.
OPTIONS: dict[str, Any] = {"mip_feasibility_tolerance": 1e-7}
WITH_MARGIN = f"classifiers that keep every score {MARGIN / RANGE:g} of the scores' range from the boundary"


def solve_textbook(instance: ErmInstance, settings: Settings) -> Result:
    """One model, with a binary for each row and one M, and no help."""
    model = build(instance, "textbook", settings.clock, two_sided=False)
    answer = highs.solve(model, settings.clock, _gap(settings, 0), **OPTIONS)
    found = [game.majority(instance) if answer.values is None else _classifier(model)]
    return _with_margin(instance, found, answer.bound or 0, settings)


def solve_by_faces(instance: ErmInstance, settings: Settings) -> Result:
    """One model for each face of the dual norm's ball, each of which must beat the best so far."""
    model = build(instance, "milp", settings.clock, two_sided=False)
    found = [game.majority(instance), Learners(instance, settings.clock)["local-search"]]
    bounds = []
    for face in model.norm.faces:
        best = min(game.count_errors(instance, classifier) for classifier in found)
        settings.progress(best, None)
        if settings.clock.expired or best == 0:
            bounds.append(0.0)
            break
        model.del_component("cutoff")
        model.cutoff = Constraint(expr=model.errors <= best - 1)
        model.del_component("on_face")
        model.on_face = Constraint(range(len(face)), rule=dict(enumerate(face)))
        answer = highs.solve(model, settings.clock, _gap(settings, best), **OPTIONS)
        bounds.append(best if answer.status is Status.INFEASIBLE else min(answer.bound or 0, best))
        if answer.values is not None:
            found.append(_classifier(model))
    return _with_margin(instance, found, min(bounds), settings)


def _with_margin(instance: ErmInstance, found: list[Classifier], bound: float, settings: Settings) -> Result:
    """The result's own bound counts only the errors that nobody can avoid."""
    result = score(instance, min(found, key=lambda classifier: game.count_errors(instance, classifier)))
    margin_bound = min(max(int(np.ceil(bound - ROW_TOLERANCE)), 0), result.outcome.errors)
    result = replace(result, details={**result.details, "margin_bound": margin_bound})
    unavoidable = min(space.unavoidable for space in spaces(instance))
    result = result.certified(unavoidable, settings.tolerance(result.outcome.errors), settings.clock)
    if result.status is Status.OPTIMAL:
        return result
    return result.noting(
        f"the MILP's bound of {margin_bound} covers only {WITH_MARGIN}; the default has no margin"
    )


def solve_extended(instance: ErmInstance, formulation: str, settings: Settings) -> Result:
    """Added rows only remove classifiers, so the bound over all classifiers still holds."""
    assert settings.extend is not None
    model = build(instance, formulation, settings.clock)
    settings.extend(model)
    _, bound = search(instance, Settings(clock=share_of(settings.clock, 0.25)))
    model.proved = Constraint(expr=model.errors >= bound)
    return solve_model(instance, model, settings, bound)


def solve_model(
    instance: ErmInstance, model: ConcreteModel, settings: Settings, bound: int | None = None
) -> Result:
    own_objective = _minimises_errors(model)
    gap = _gap(settings, bound or 0) if own_objective else settings.tolerance(0)
    answer = highs.solve(model, settings.clock, gap, **OPTIONS)
    if answer.values is None:
        return _unsolved(instance, model, answer.status, settings)
    classifier = _classifier(model)
    result = replace(score(instance, classifier), violations=_broken_rows(instance, model, classifier))
    tolerance = settings.tolerance(result.outcome.errors)
    result = result.certified(bound if own_objective else None, tolerance, settings.clock)
    if result.status is Status.OPTIMAL:
        return result
    if own_objective and answer.bound is not None:
        margin_bound = min(int(np.ceil(answer.bound - ROW_TOLERANCE)), result.outcome.errors)
        result = replace(result, details={**result.details, "margin_bound": margin_bound})
    return result.noting(f"the model holds only {WITH_MARGIN}, and its bound says nothing of others")


def _minimises_errors(model: ConcreteModel) -> bool:
    objectives = model.component_data_objects(Objective, active=True)
    return all(objective.expr is model.errors and objective.is_minimizing() for objective in objectives)


def _unsolved(instance: ErmInstance, model: ConcreteModel, status: Status, settings: Settings) -> Result:
    """Only added rows that contradict each other, whatever the margin, prove that no classifier exists."""
    result = no_classifier(instance)
    if status is not Status.INFEASIBLE:
        return replace(result, status=status)
    bare = model.clone()
    bare.accept.deactivate()
    bare.reject.deactivate()
    if highs.solve(bare, settings.clock, np.inf).status is Status.INFEASIBLE:
        return replace(result, status=Status.INFEASIBLE)
    return replace(result, status=Status.GRID_OPTIMAL).noting(f"the added rows rule out all {WITH_MARGIN}")


def _broken_rows(instance: ErmInstance, model: ConcreteModel, classifier: Classifier) -> tuple[str, ...]:
    """Put the game's labels into the model, and check the rows that the user added."""
    points = model.scaled.points
    for i, label in enumerate(game.accepted(instance.cost, classifier, points.features, points.rewards)):
        model.accepted[i].set_value(int(label))
    added = [
        rows for rows in model.component_objects(Constraint, active=True) if rows.name not in model.own_rows
    ]
    return tuple(
        f"the added row {row.name}"
        for rows in added
        for row in rows.values()
        if row.active and min(row.lslack(), row.uslack()) < -ROW_TOLERANCE * max(1, abs(value(row.body)))
    )


def _classifier(model: ConcreteModel) -> Classifier:
    # The solver leaves specks where a weight must be 0, and on a free feature any weight changes the game.
    if value(model.gamed) < 0.5:
        for j, _ in model.uses:
            model.v[j].set_value(0)
    return Classifier(np.array([value(w) for w in model.weight.values()], float), value(model.intercept))


def _gap(settings: Settings, errors: int) -> float:
    """Errors are whole, so a gap under 1 is closed."""
    return max(settings.tolerance(errors), 0.99)
