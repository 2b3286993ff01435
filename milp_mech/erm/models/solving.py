"""Solving the mixed-integer models, and saying how little their bound proves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
from pyomo.common.modeling import unique_component_name
from pyomo.core import ConcreteModel, Constraint, value
from pyomo.core.expr.relational_expr import RelationalExpression

from milp_mech.core.settings import Settings, Status
from milp_mech.core.tolerances import BIG_M_INTEGRALITY, COUNT_SLACK
from milp_mech.erm import game
from milp_mech.erm.bounds.directions import BestClassifier
from milp_mech.erm.data import DistinctPoints, ErmInstance
from milp_mech.erm.game import Classifier, ErmResult, no_classifier, score, unpack
from milp_mech.erm.heuristics import Learners
from milp_mech.erm.models.formulations import MARGIN, RANGE, build, faces_of
from milp_mech.erm.optimum import search
from milp_mech.erm.space import spaces
from milp_mech.search import highs
from milp_mech.search.attached import attached
from milp_mech.search.edits import Changes, changes_to, extend

WITH_MARGIN = f"classifiers that keep every score {MARGIN / RANGE:g} of the scores' range from the boundary"


def solve_textbook(instance: ErmInstance, settings: Settings) -> ErmResult:
    """One model, with a binary for each row and one M, and no help."""
    model = build(instance, "textbook", settings.clock, two_sided=False)
    answer = _run(model, settings, 0)
    result = score(instance, game.majority(instance) if answer.values is None else _classifier(model))
    return _claim(result, _unavoidable(instance), answer.bound or 0, settings)


def solve_by_faces(instance: ErmInstance, settings: Settings) -> ErmResult:
    """One model for each face of the dual norm's ball, each of which must beat the best so far."""
    model = build(instance, "milp", settings.clock, two_sided=False)
    best = BestClassifier(instance)
    best.try_classifier(Learners(instance, settings.clock)["local-search"])
    bounds = []
    for face in faces_of(model.norm, instance.cost.priced.sum()):
        settings.progress(best.errors, None)
        if settings.clock.expired:
            bounds.append(0.0)
            break
        with _rows(model, [*face, model.errors <= best.errors - 1]):
            answer = _run(model, settings, best.errors)
        bounds.append(best.errors if answer.status is Status.INFEASIBLE else answer.bound or 0)
        if answer.values is not None:
            best.try_classifier(_classifier(model))
    return _claim(score(instance, best.solution), _unavoidable(instance), min(bounds), settings)


def solve_extended(instance: ErmInstance, formulation: str, settings: Settings) -> ErmResult:
    """Added rows only remove classifiers, so the bound over all classifiers still holds."""
    model = build(instance, formulation, settings.clock)
    changes = extend(model, settings.extend)
    if changes.objective is not None:
        return solve_model(instance, model, settings, changes)
    unlimited, bound = search(instance, Settings(clock=settings.clock.share(0.25)))
    with _rows(model, [model.errors >= bound]):
        # Moving only the threshold of the unlimited optimum is quick, and often meets the rows well.
        with _rows(model, _ranking(instance, model, unlimited.solution)):
            answer = _run(model, replace(settings, clock=settings.clock.share(0.25)), bound)
        if answer.values is None:
            return solve_model(instance, model, settings, changes, bound)
        result = _checked(instance, model, changes)
        errors = unpack(result)[1]["errors"]
        with _rows(model, [model.errors <= errors - 1]):
            answer = _run(model, settings, bound)
    if answer.values is not None:
        result = _checked(instance, model, changes)
    margin_bound = errors if answer.status is Status.INFEASIBLE else answer.bound or 0
    return _claim(result, bound, max(margin_bound, bound), settings)


def solve_model(
    instance: ErmInstance,
    model: ConcreteModel,
    settings: Settings,
    changes: Changes | None = None,
    bound: int | None = None,
) -> ErmResult:
    changes = changes_to(model) if changes is None else changes
    counts_errors = changes.objective is None
    answer = _run(model, settings, 0 if counts_errors else None)
    if answer.values is None:
        return _unsolved(instance, model, answer.status, settings)
    result = _checked(instance, model, changes)
    return _claim(result, bound, answer.bound if counts_errors else None, settings).aiming_at(changes.aim())


def _run(model: ConcreteModel, settings: Settings, errors: int | None) -> highs.SolverAnswer:
    """Solve to the gap at this many errors, or to none for a user's objective."""
    gap = 0.0 if errors is None else max(settings.tolerance(errors), 0.99)  # errors are whole
    return highs.solve(model, settings.clock, gap, mip_feasibility_tolerance=BIG_M_INTEGRALITY)


def _claim(result: ErmResult, bound: int | None, margin_bound: float | None, settings: Settings) -> ErmResult:
    """`bound` holds for every classifier. HiGHS's own is kept apart, since it needs the margin."""
    errors = unpack(result)[1]["errors"]
    note = f"the model holds only {WITH_MARGIN}"
    if margin_bound is not None:
        margin_bound = int(np.clip(np.ceil(margin_bound - COUNT_SLACK), 0, errors))
        result = result.detailing({"margin_bound": margin_bound})
        note = f"the MILP's bound of {margin_bound} covers only {WITH_MARGIN}"
    result = result.certified(bound, settings.tolerance(errors), settings.clock)
    return result if result.status is Status.OPTIMAL else result.noting(note)


def _unavoidable(instance: ErmInstance) -> int:
    return min(space.unavoidable for space in spaces(instance))


@contextmanager
def _rows(model: ConcreteModel, rows: Sequence[RelationalExpression]) -> Iterator[None]:
    """Add rows for a while, which are not the user's."""
    name = unique_component_name(model, "search")
    model.add_component(name, Constraint(range(len(rows)), rule=lambda _, index: rows[index]))
    yield
    model.del_component(name)


def _ranking(
    instance: ErmInstance, model: ConcreteModel, classifier: Classifier
) -> list[RelationalExpression]:
    """Rows that accept points in the order of the classifier's scores."""
    points, reach = attached(model, DistinctPoints), instance.cost.reach(classifier.weights)
    order = np.argsort(game.final_scores(classifier, points.features, points.rewards, reach)[0]).tolist()
    return [model.accepted[low] <= model.accepted[high] for low, high in pairwise(order)]


def _checked(instance: ErmInstance, model: ConcreteModel, changes: Changes) -> ErmResult:
    """Put the game's labels into the model, and check the user's changes on them."""
    classifier, points = _classifier(model), attached(model, DistinctPoints)
    for i, label in enumerate(game.accepted(instance.cost, classifier, points.features, points.rewards)):
        model.accepted[i].set_value(int(label))
    return replace(score(instance, classifier), violations=tuple(changes.missed(COUNT_SLACK)))


def _unsolved(instance: ErmInstance, model: ConcreteModel, status: Status, settings: Settings) -> ErmResult:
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


def _classifier(model: ConcreteModel) -> Classifier:
    # The solver leaves specks where a weight must be 0, and on a free feature any weight changes the game.
    if value(model.gamed) < 0.5:
        for j, _ in model.uses:
            model.v[j].set_value(0)
    return Classifier(np.array([value(w) for w in model.weight.values()], float), value(model.intercept))
