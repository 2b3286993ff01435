"""Solving the mixed-integer models, and saying how little their bound proves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from pyomo.common.modeling import unique_component_name
from pyomo.core import ConcreteModel, Constraint, Objective, value

from milp_mech import highs
from milp_mech.erm import game
from milp_mech.erm.directions import Incumbent
from milp_mech.erm.formulations import MARGIN, RANGE, build
from milp_mech.erm.game import Classifier
from milp_mech.erm.heuristics import Learners
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.scoring import no_classifier, score
from milp_mech.erm.search import search
from milp_mech.erm.space import spaces
from milp_mech.result import Result
from milp_mech.settings import Settings, share_of
from milp_mech.status import Status

ROW_TOLERANCE = 1e-6
# Tighter than HiGHS's default, so that M times it stays far below the margin.
OPTIONS: dict[str, Any] = {"mip_feasibility_tolerance": 1e-7}
WITH_MARGIN = f"classifiers that keep every score {MARGIN / RANGE:g} of the scores' range from the boundary"


def solve_textbook(instance: ErmInstance, settings: Settings) -> Result:
    """One model, with a binary for each row and one M, and no help."""
    model = build(instance, "textbook", settings.clock, two_sided=False)
    answer = highs.solve(model, settings.clock, _gap(settings, 0), **OPTIONS)
    result = score(instance, game.majority(instance) if answer.values is None else _classifier(model))
    return _claim(result, _unavoidable(instance), answer.bound or 0, settings)


def solve_by_faces(instance: ErmInstance, settings: Settings) -> Result:
    """One model for each face of the dual norm's ball, each of which must beat the best so far."""
    model = build(instance, "milp", settings.clock, two_sided=False)
    best, bounds = Incumbent(instance), []
    best.keep(Learners(instance, settings.clock)["local-search"])
    for face in model.norm.faces:
        settings.progress(best.errors, None)
        if settings.clock.expired:
            bounds.append(0.0)
            break
        with _rows(model, [*face, model.errors <= best.errors - 1]):
            answer = highs.solve(model, settings.clock, _gap(settings, best.errors), **OPTIONS)
        bounds.append(best.errors if answer.status is Status.INFEASIBLE else answer.bound or 0)
        if answer.values is not None:
            best.keep(_classifier(model))
    return _claim(score(instance, best.classifier), _unavoidable(instance), min(bounds), settings)


def solve_extended(instance: ErmInstance, formulation: str, settings: Settings) -> Result:
    """Added rows only remove classifiers, so the bound over all classifiers still holds."""
    assert settings.extend is not None
    model = build(instance, formulation, settings.clock)
    settings.extend(model)
    if not _minimises_errors(model):
        return solve_model(instance, model, settings)
    unlimited, bound = search(instance, Settings(clock=share_of(settings.clock, 0.25)))
    with _rows(model, [model.errors >= bound]):
        # Moving only the threshold of the unlimited optimum is quick, and often meets the rows well.
        with _rows(model, _ranking(instance, model, unlimited)):
            answer = highs.solve(model, share_of(settings.clock, 0.25), _gap(settings, bound), **OPTIONS)
        if answer.values is None:
            return solve_model(instance, model, settings, bound)
        result = _checked(instance, model)
        with _rows(model, [model.errors <= result.outcome.errors - 1]):
            answer = highs.solve(model, settings.clock, _gap(settings, bound), **OPTIONS)
    result = result if answer.values is None else _checked(instance, model)
    margin_bound = result.outcome.errors if answer.status is Status.INFEASIBLE else answer.bound or 0
    return _claim(result, bound, max(margin_bound, bound), settings)


def solve_model(
    instance: ErmInstance, model: ConcreteModel, settings: Settings, bound: int | None = None
) -> Result:
    counts_errors = _minimises_errors(model)
    gap = _gap(settings, 0) if counts_errors else settings.tolerance(0)
    answer = highs.solve(model, settings.clock, gap, **OPTIONS)
    if answer.values is None:
        return _unsolved(instance, model, answer.status, settings)
    return _claim(_checked(instance, model), bound, answer.bound if counts_errors else None, settings)


def _claim(result: Result, bound: int | None, margin_bound: float | None, settings: Settings) -> Result:
    """`bound` holds for every classifier. HiGHS's own is kept apart, since it needs the margin."""
    errors, note = result.outcome.errors, f"the model holds only {WITH_MARGIN}"
    if margin_bound is not None:
        margin_bound = int(np.clip(np.ceil(margin_bound - ROW_TOLERANCE), 0, errors))
        result = replace(result, details={**result.details, "margin_bound": margin_bound})
        note = f"the MILP's bound of {margin_bound} covers only {WITH_MARGIN}"
    result = result.certified(bound, settings.tolerance(errors), settings.clock)
    return result if result.status is Status.OPTIMAL else result.noting(note)


def _unavoidable(instance: ErmInstance) -> int:
    return min(space.unavoidable for space in spaces(instance))


@contextmanager
def _rows(model: ConcreteModel, rows: Sequence[Any]) -> Iterator[None]:
    """Add rows of the search's own for a while."""
    name = unique_component_name(model, "search")
    model.add_component(name, Constraint(range(len(rows)), rule=lambda _, index: rows[index]))
    model.own_rows.append(name)
    yield
    model.del_component(model.own_rows.pop())


def _ranking(instance: ErmInstance, model: ConcreteModel, classifier: Classifier) -> list[Any]:
    """Rows that accept points in the order of the classifier's scores."""
    points, reach = model.scaled.points, instance.cost.reach(classifier.weights)
    order = np.argsort(game.final_scores(classifier, points.features, points.rewards, reach)[0]).tolist()
    return [model.accepted[low] <= model.accepted[high] for low, high in pairwise(order)]


def _checked(instance: ErmInstance, model: ConcreteModel) -> Result:
    classifier = _classifier(model)
    return replace(score(instance, classifier), violations=_broken_rows(instance, model, classifier))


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
