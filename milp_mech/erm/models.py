"""The mixed-integer models, and how little their bound proves. models/erm.md maps each equation to its row.

Notation: point i has centred coordinates u_i, reward r_i, p_i positive rows and n_i negative rows. The
classifier has a direction v, a threshold t and a reach N = |v|*. The binary a_i says that i ends positive.

    score_i = u_i.v + r_i N - t
    accept    score_i >= m - M_i (1 - a_i)
    reject    score_i <= -m + M_i a_i
    pair      a_j >= a_i, where j can afford to move to i
    minimise  sum of n_i a_i + p_i (1 - a_i)

The margin m stands in for a strict inequality, so a model holds only the classifiers that leave that margin.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from pyomo.common.modeling import unique_component_name
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Expression, Objective, Var, quicksum, value
from pyomo.core.base import ConstraintList, VarList
from pyomo.core.expr import NumericValue
from pyomo.core.expr.relational_expr import RelationalExpression

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock, Settings, Status
from milp_mech.core.tolerances import BIG_M_INTEGRALITY, COUNT_SLACK
from milp_mech.core.types import Floats
from milp_mech.erm import game
from milp_mech.erm.bounds.conflicts import rival_pairs
from milp_mech.erm.bounds.directions import BestClassifier
from milp_mech.erm.data import ORDER, Cost, DistinctPoints, ErmInstance, Norm
from milp_mech.erm.game import Classifier, ErmResult, no_classifier, score, unpack
from milp_mech.erm.heuristics import Learners
from milp_mech.erm.optimum import search
from milp_mech.erm.space import spaces, unitless_basis
from milp_mech.search import highs
from milp_mech.search.attached import attach, attached
from milp_mech.search.edits import Changes, changes_to, extend, seal

# Scores are scaled to lie within RANGE of 0. The margin then exceeds M times a solver's integer tolerance.
RANGE = 10.0
MARGIN = 1e-4
# A weight on a free feature counts from this size.
LEAST_FREE_WEIGHT = 1e-3
MAX_ENTRIES = 1_000_000
# Each fold halves the angle within which a Euclidean length is estimated.
FOLDS = 7
# Orthants double with each feature, so only this many signs are fixed in turn.
SIGNS_FIXED = 3
WITH_MARGIN = f"classifiers that keep every score {MARGIN / RANGE:g} of the scores' range from the boundary"


@dataclass(frozen=True, eq=False)
class ScaledPoints:
    """The points in the model's units."""

    points: DistinctPoints
    basis: Floats  # the weights of v are basis @ v
    middle: Floats
    coordinates: Floats
    rewards: Floats
    swings: Floats  # the most that each |u.v + r N| can be
    unit: float  # the score that counts as 1


def build(instance: ErmInstance, formulation: str, clock: Clock, *, two_sided: bool = True) -> ConcreteModel:
    """The `milp` or the `textbook` model.

    Unless it is `two_sided`, a point has only the row that earns its label, which suffices for the optimum.
    """
    textbook = formulation == "textbook"
    data = _scale(instance, _each_row(instance) if textbook else instance.points)
    model = ConcreteModel(name="erm")
    slack = _add_classifier(model, instance.cost, data)
    _add_labels(model, instance.cost, data, slack, one_m=textbook, two_sided=two_sided)
    if not textbook:
        _add_pairs(model, instance.cost, data, clock)
    _add_totals(model, data.points)
    attach(model, data.points)
    return seal(model)


def _each_row(instance: ErmInstance) -> DistinctPoints:
    labels = instance.labels.astype(np.int64)
    return DistinctPoints(instance.features, instance.rewards, labels, 1 - labels, np.arange(len(labels)))


def _scale(instance: ErmInstance, points: DistinctPoints) -> ScaledPoints:
    if points.features.size > MAX_ENTRIES:
        raise InputError(
            f"formulation: a MILP takes at most {MAX_ENTRIES:,} points times features, not "
            f"{points.features.size:,}; the default formulation has no such limit"
        )
    cost = instance.cost
    basis, middle = unitless_basis(instance, cost.priced), np.median(points.features, axis=0)
    coordinates = (points.features - middle) @ basis
    swings = np.linalg.norm(coordinates * cost.priced, ORDER[cost.norm], axis=1)
    swings += np.abs(coordinates[:, ~cost.priced]).sum(axis=1) + np.abs(points.rewards) * cost.priced.any()
    unit = swings.max() / RANGE or 1.0
    rewards = points.rewards * cost.priced.any()
    return ScaledPoints(points, basis, middle, coordinates / unit, rewards / unit, swings / unit, unit)


def _add_classifier(model: ConcreteModel, cost: Cost, data: ScaledPoints) -> float:
    """The direction, its reach and the threshold. Returns the share by which the reach may be too low."""
    features = range(len(cost.priced))
    model.v = Var(features, bounds=(-1, 1), initialize=0)
    model.threshold = Var(bounds=(-1.01 * RANGE, 1.01 * RANGE), initialize=0)
    # Where every feature has a price, scaling the classifier makes its reach exactly 1.
    least, most = int(cost.priced.all()), int(cost.priced.any())
    model.reach = Var(bounds=(least, most), initialize=least)
    model.weight = Expression(features, rule=lambda m, j: _dot(data.basis[j], m.v))
    model.intercept = Expression(expr=-data.unit * model.threshold - _dot(data.middle @ data.basis, model.v))
    _add_free_features(model, np.flatnonzero(cost.free).tolist())
    model.norm = Block()
    priced = [model.v[j] for j in np.flatnonzero(cost.priced).tolist()]
    return _add_reach(model.norm, cost.norm, priced, model.reach) if priced else 0.0


def _add_free_features(model: ConcreteModel, free: list[int]) -> None:
    """`gamed` is 1 if a free feature has weight, so that everyone with a reward gets their wish."""
    ways = [(j, side) for j in free for side in (0, 1)]
    signed = {(j, side): model.v[j] if side else -model.v[j] for j, side in ways}
    model.uses = Var(ways, within=Binary)
    model.gamed = Expression(expr=quicksum(model.uses.values()))
    if free:
        model.one_use = Constraint(expr=model.gamed <= 1)
        model.unused = Constraint(ways, rule=lambda m, *way: signed[way] <= m.gamed)
        model.used = Constraint(
            ways, rule=lambda m, *way: signed[way] >= (1 + LEAST_FREE_WEIGHT) * m.uses[way] - 1
        )


def _add_labels(
    model: ConcreteModel, cost: Cost, data: ScaledPoints, slack: float, *, one_m: bool, two_sided: bool
) -> None:
    points, net = range(len(data.rewards)), data.points.net
    margins = MARGIN + slack * np.abs(data.rewards)
    big_m = (RANGE if one_m else data.swings) * (1 + slack) + model.threshold.ub + margins
    wishes = np.sign(data.points.rewards) * big_m * cost.free.any()
    terms = np.column_stack([data.coordinates, data.rewards, -np.ones(len(net)), wishes])
    factors = [*model.v.values(), model.reach, model.threshold, model.gamed]
    margin, big = margins.tolist(), (big_m + np.abs(wishes)).tolist()
    model.accepted = Var(points, within=Binary, initialize=0)
    model.score = Expression(points, rule=lambda m, i: _dot(terms[i], factors))
    model.accept = Constraint(
        np.flatnonzero(two_sided | (net > 0)).tolist(),
        rule=lambda m, i: m.score[i] >= margin[i] - big[i] * (1 - m.accepted[i]),
    )
    model.reject = Constraint(
        np.flatnonzero(two_sided | (net < 0)).tolist(),
        rule=lambda m, i: m.score[i] <= -margin[i] + big[i] * m.accepted[i],
    )
    model.point_of_row = data.points.of_row.tolist()


def _add_pairs(model: ConcreteModel, cost: Cost, data: ScaledPoints, clock: Clock) -> None:
    coordinates, priced = data.coordinates[:, ~cost.free], cost.priced[~cost.free]
    pairs = rival_pairs(coordinates, data.rewards, data.points.net, cost.norm, priced, clock)
    index = [(low, high) for low, high in np.transpose(pairs).tolist()]
    model.pair = Constraint(index, rule=lambda m, low, high: m.accepted[high] >= m.accepted[low])


def _add_totals(model: ConcreteModel, points: DistinctPoints) -> None:
    model.false_positives = Expression(expr=_dot(points.negatives, model.accepted))
    true_positives = _dot(points.positives, model.accepted)
    model.false_negatives = Expression(expr=int(points.positives.sum()) - true_positives)
    model.positives = Expression(expr=_dot(points.positives + points.negatives, model.accepted))
    model.errors = Expression(expr=model.false_positives + model.false_negatives)
    model.objective = Objective(expr=model.errors)


def _dot(coefficients: np.ndarray, variables: Var | Sequence[NumericValue]) -> NumericValue:
    """A sum that stays a Pyomo expression when every coefficient is 0, so that rows on it can be written."""
    used = np.flatnonzero(coefficients).tolist() or [0]
    return quicksum(coefficients[j].item() * variables[j] for j in used)


def _add_reach(block: Block, norm: Norm, v: Sequence[NumericValue], reach: NumericValue) -> float:
    """Hold `reach` at the dual norm of v, and return the share by which the true norm may exceed it.

    `reach >= |v|*` alone would promise moves that nobody can afford, so each norm needs a disjunction.
    """
    if norm == "l1" or len(v) == 1:
        _add_largest(block, v, reach)
        return 0.0
    block.part = VarList(bounds=(0, 1))
    block.sign = VarList(within=Binary)
    block.split = ConstraintList()
    lengths = [_absolute(block, weight) for weight in v]
    if norm == "linf":
        block.total = Constraint(expr=sum(lengths) == reach)
        return 0.0
    while len(lengths) > 1:
        lengths = [*lengths[2:], _folded_length(block, *lengths[:2])]
    block.total = Constraint(expr=lengths[0] == reach)
    return math.cos(math.pi / 2 ** (FOLDS + 1)) ** -math.ceil(math.log2(len(v))) - 1


def faces_of(block: Block, priced: int) -> list[Sequence[RelationalExpression]]:
    """Sets of rows that divide the directions of `priced` weights between them."""
    if hasattr(block, "face"):
        return [[face == 1] for face in block.face.values()]
    signs = [block.sign[j + 1] for j in range(min(priced, SIGNS_FIXED))]
    return list(product(*([sign == 0, sign == 1] for sign in signs)))


def _add_largest(block: Block, v: Sequence[NumericValue], reach: NumericValue) -> None:
    """The reach is the largest |v[j]|: v lies on one face of a cube.

    within   s v[j] <= reach
    on_face  s v[j] >= reach - 2 (1 - face[j, s])
    one_face sum face = 1
    """
    faces = [(j, side) for j in range(len(v)) for side in (0, 1)]
    signed = {(j, side): v[j] if side else -v[j] for j, side in faces}
    block.face = Var(faces, within=Binary)
    block.within = Constraint(faces, rule=lambda b, *face: signed[face] <= reach)
    block.on_face = Constraint(faces, rule=lambda b, *face: signed[face] >= reach - 2 * (1 - b.face[face]))
    block.one_face = Constraint(expr=sum(block.face.values()) == 1)


def _absolute(block: Block, expression: NumericValue, limit: float = 1.0) -> NumericValue:
    """An exact absolute value: e = up - down, with a binary that lets only one of them be positive."""
    up, down, sign = block.part.add(), block.part.add(), block.sign.add()
    for row in (expression == up - down, up <= limit * sign, down <= limit * (1 - sign)):
        block.split.add(row)
    return up + down


def _folded_length(block: Block, along: NumericValue, across: NumericValue) -> NumericValue:
    """Nearly the length of a vector in the first quadrant (Ben-Tal and Nemirovski's construction).

    Turning it by half its range of angles and reflecting it keeps its length and halves that range.
    """
    for fold in range(FOLDS):
        angle = math.pi / 2 ** (fold + 2)
        cos, sin = math.cos(angle), math.sin(angle)
        turned = block.part.add()
        block.split.add(turned == cos * along + sin * across)
        if fold < FOLDS - 1:
            across = _absolute(block, cos * across - sin * along, min(1.01 * sin, 1.0))
        along = turned
    return along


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
