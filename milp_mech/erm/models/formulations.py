"""The mixed-integer models. models/erm.md maps each equation to its row.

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
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Expression, Objective, Var, quicksum
from pyomo.core.base import ConstraintList, VarList
from pyomo.core.expr import NumericValue
from pyomo.core.expr.relational_expr import RelationalExpression

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.core.types import Floats
from milp_mech.erm.bounds.conflicts import rival_pairs
from milp_mech.erm.data import ORDER, Cost, DistinctPoints, ErmInstance, Norm
from milp_mech.erm.space import unitless_basis
from milp_mech.search.attached import attach
from milp_mech.search.edits import seal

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
