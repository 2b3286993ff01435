"""The admissible weights under which an action is the cheapest."""

from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, effects


def return_rows(instance: SubsidyInstance, group: Group) -> Floats:
    """Rows whose products with the weights are the actions' returns on cost."""
    return effects(instance) / group.costs[:, None]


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
    from milp_mech.search.dense import maximise

    returns, signs, _ = _scaled_rows(instance, group)
    count = len(returns)
    limits = np.r_[np.ones(count), np.zeros(len(signs))]
    answer = maximise(returns[action], np.vstack([returns, -signs]), limits, Clock())
    assert answer.objective is not None and answer.duals is not None
    money = np.where(answer.duals[:count] > ROUNDING, answer.duals[:count], 0.0)
    return Substitute(min(max(answer.objective, 0.0), 1.0), money * group.costs[action] / group.costs)


def incentivising(instance: SubsidyInstance, group: Group, action: int) -> tuple[Floats, float] | None:
    """Weights that give the action a return of 1 and the largest lead over the next; and that lead."""
    from milp_mech.search.dense import maximise

    returns, signs, unit = _scaled_rows(instance, group)
    others = np.delete(returns, action, axis=0)
    rows = np.vstack([others, -signs, returns[action], -returns[action]])
    leads = np.arange(len(rows)) < len(others)
    limits = np.r_[np.ones(len(others)), np.zeros(len(signs)), 1, -1]
    free = np.full(len(unit), np.inf)
    bounds = np.r_[-free, 0], np.r_[free, 1]
    answer = maximise(np.r_[0 * unit, 1], np.column_stack([rows, leads]), limits, Clock(), bounds)
    if answer.values is None:
        return None
    weights = np.where(np.abs(answer.values[:-1]) > ROUNDING, answer.values[:-1], 0.0) / unit
    return weights, max(float(answer.values[-1]), 0.0)


def _scaled_rows(instance: SubsidyInstance, group: Group) -> tuple[Floats, Floats, Floats]:
    """The rows of the returns and of admissibility, and the unit of each attribute that they are in."""
    unit = reach(instance, group)
    signs = admissible_rows(instance) / unit
    signs = signs[signs.any(axis=1)]
    return return_rows(instance, group) / unit, signs / np.abs(signs).max(axis=1, keepdims=True), unit
