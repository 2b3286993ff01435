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

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Expression, Objective, Var, quicksum

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.erm.conflicts import rival_pairs
from milp_mech.erm.cost import ORDER
from milp_mech.erm.instance import ErmInstance, Points
from milp_mech.erm.reach_rows import add_reach
from milp_mech.erm.space import unitless_basis
from milp_mech.search.edits import seal

# Scores are scaled to lie within RANGE of 0. The margin then exceeds M times a solver's integer tolerance.
RANGE = 10.0
MARGIN = 1e-4
# A weight on a free feature counts from this size.
LEAST_FREE_WEIGHT = 1e-3
MAX_ENTRIES = 1_000_000


@dataclass(frozen=True, eq=False)
class Scaled:
    """The points in the model's units."""

    points: Points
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
    slack = _add_classifier(model, instance, data)
    _add_labels(model, instance, data, slack, one_m=textbook, two_sided=two_sided)
    if not textbook:
        _add_pairs(model, instance, data, clock)
    _add_totals(model, data.points)
    model.scaled = data
    return seal(model)


def _each_row(instance: ErmInstance) -> Points:
    labels = instance.labels.astype(np.int64)
    return Points(instance.features, instance.rewards, labels, 1 - labels, np.arange(len(labels)))


def _scale(instance: ErmInstance, points: Points) -> Scaled:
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
    return Scaled(points, basis, middle, coordinates / unit, rewards / unit, swings / unit, unit)


def _add_classifier(model: ConcreteModel, instance: ErmInstance, data: Scaled) -> float:
    """The direction, its reach and the threshold. Returns the share by which the reach may be too low."""
    cost, features = instance.cost, range(len(instance.names))
    model.v = Var(features, bounds=(-1, 1), initialize=0)
    model.threshold = Var(bounds=(-1.01 * RANGE, 1.01 * RANGE), initialize=0)
    # Where every feature has a price, scaling the classifier makes its reach exactly 1.
    model.reach = Var(
        bounds=(int(cost.priced.all()), int(cost.priced.any())), initialize=int(cost.priced.all())
    )
    model.weight = Expression(features, rule=lambda m, j: _dot(data.basis[j], m.v))
    model.intercept = Expression(expr=-data.unit * model.threshold - _dot(data.middle @ data.basis, model.v))
    _add_free_features(model, np.flatnonzero(cost.free).tolist())
    model.norm = Block()
    model.norm.faces = [[]]
    priced = [model.v[j] for j in np.flatnonzero(cost.priced).tolist()]
    return add_reach(model.norm, cost.norm, priced, model.reach) if priced else 0.0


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
    model: ConcreteModel, instance: ErmInstance, data: Scaled, slack: float, *, one_m: bool, two_sided: bool
) -> None:
    points, net = range(len(data.rewards)), data.points.positives - data.points.negatives
    margins = MARGIN + slack * np.abs(data.rewards)
    big_m = (RANGE if one_m else data.swings) * (1 + slack) + model.threshold.ub + margins
    wishes = np.sign(data.points.rewards) * big_m * instance.cost.free.any()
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


def _add_pairs(model: ConcreteModel, instance: ErmInstance, data: Scaled, clock: Clock) -> None:
    cost, net = instance.cost, data.points.positives - data.points.negatives
    pairs = rival_pairs(
        data.coordinates[:, ~cost.free], data.rewards, net, cost.norm, cost.priced[~cost.free], clock
    )
    index = [(low, high) for low, high in np.transpose(pairs).tolist()]
    model.pair = Constraint(index, rule=lambda m, low, high: m.accepted[high] >= m.accepted[low])


def _add_totals(model: ConcreteModel, points: Points) -> None:
    model.false_positives = Expression(expr=_dot(points.negatives, model.accepted))
    model.false_negatives = Expression(
        expr=int(points.positives.sum()) - _dot(points.positives, model.accepted)
    )
    model.positives = Expression(expr=_dot(points.positives + points.negatives, model.accepted))
    model.errors = Expression(expr=model.false_positives + model.false_negatives)
    model.objective = Objective(expr=model.errors)


def _dot(coefficients: np.ndarray, variables: Any) -> Any:
    """A sum that stays a Pyomo expression when every coefficient is 0, so that rows on it can be written."""
    used = np.flatnonzero(coefficients).tolist() or [0]
    return quicksum(coefficients[j].item() * variables[j] for j in used)
