"""The weights that a rule may have, and those among them under which an action is the cheapest."""

from typing import NamedTuple

import numpy as np

from milp_mech.settings import Clock
from milp_mech.subsidy.instance import Group, SubsidyInstance
from milp_mech.subsidy.piecewise import Floats


def effects(instance: SubsidyInstance) -> Floats:
    """The paper's P, with one row an action."""
    return np.array([action.effect for action in instance.actions])


def return_rows(instance: SubsidyInstance, group: Group) -> Floats:
    """Rows whose products with the weights are the actions' returns on cost."""
    return effects(instance) / group.costs[:, None]


def admissible_rows(instance: SubsidyInstance) -> Floats:
    """Rows A with A w >= 0: weights are non-negative where theta is, and no action lowers the score."""
    return np.vstack([np.eye(len(instance.quality))[instance.quality >= 0], effects(instance)])


def is_admissible(instance: SubsidyInstance, weights: Floats) -> np.ndarray:
    """For one vector of weights, or one a row."""
    rows = admissible_rows(instance).T
    return (weights @ rows >= -1e-12 * (np.abs(weights) @ np.abs(rows))).all(axis=-1)


def reach(instance: SubsidyInstance, group: Group) -> Floats:
    """The most that a unit of money moves each attribute: the unit in which the LPs are posed."""
    most = np.abs(return_rows(instance, group)).max(axis=0)
    return np.where(most > 0, most, 1.0)


class Substitute(NamedTuple):
    """The cheapest mix that adds as much score as one unit of an action, under all admissible weights."""

    substitutability: float  # its cost over the action's: the paper's kappa
    units: Floats


def substitute(instance: SubsidyInstance, group: Group, action: int) -> Substitute:
    """Equation 10, through its dual: the action's best return under weights that hold all returns to 1."""
    from milp_mech.subsidy.dense import maximise

    unit, count = reach(instance, group), len(instance.actions)
    returns, signs = return_rows(instance, group) / unit, _normalised(admissible_rows(instance) / unit)
    limits = np.r_[np.ones(count), np.zeros(len(signs))]
    answer = maximise(returns[action], np.vstack([returns, -signs]), limits, Clock())
    assert answer.objective is not None and answer.duals is not None
    money = np.where(answer.duals[:count] > 1e-12, answer.duals[:count], 0.0)
    return Substitute(min(max(answer.objective, 0.0), 1.0), money * group.costs[action] / group.costs)


def incentivising(instance: SubsidyInstance, group: Group, action: int) -> tuple[Floats, float] | None:
    """Weights that give the action a return of 1 and the largest lead over the next; and that lead."""
    from milp_mech.subsidy.dense import maximise

    unit = reach(instance, group)
    returns, signs = return_rows(instance, group) / unit, _normalised(admissible_rows(instance) / unit)
    others = np.delete(returns, action, axis=0)
    rows = np.vstack([others, -signs, returns[action], -returns[action]])
    leads = np.arange(len(rows)) < len(others)
    limits = np.r_[np.ones(len(others)), np.zeros(len(signs)), 1, -1]
    free = np.full(len(unit), np.inf)
    bounds = np.r_[-free, 0], np.r_[free, 1]
    answer = maximise(np.r_[0 * unit, 1], np.column_stack([rows, leads]), limits, Clock(), bounds)
    if answer.values is None:
        return None
    weights = np.where(np.abs(answer.values[:-1]) > 1e-12, answer.values[:-1], 0.0) / unit
    return weights, max(float(answer.values[-1]), 0.0)


def _normalised(rows: Floats) -> Floats:
    rows = rows[rows.any(axis=1)]
    return rows / np.abs(rows).max(axis=1, keepdims=True)
