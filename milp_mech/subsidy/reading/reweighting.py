"""The weights that a rule may have, and an instance under other weights."""

import re
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.discretize.exact import shifted
from milp_mech.subsidy.discretize.joint import PIECES
from milp_mech.subsidy.reading.groups import SKETCH
from milp_mech.subsidy.reading.populations import project


def effects(instance: SubsidyInstance) -> Floats:
    """The paper's P, with one row an action."""
    return np.array([action.effect for action in instance.actions])


def admissible_rows(instance: SubsidyInstance) -> Floats:
    """Rows A with A w >= 0: weights are non-negative where theta is, and no action lowers the score."""
    return np.vstack([np.eye(len(instance.quality))[instance.quality >= 0], effects(instance)])


def is_admissible(instance: SubsidyInstance, weights: Floats) -> Flags:
    """For one vector of weights, or one a row."""
    rows = admissible_rows(instance).T
    return (weights @ rows >= -ROUNDING * (np.abs(weights) @ np.abs(rows))).all(axis=-1)


def with_weights(instance: SubsidyInstance, weights: Floats, *, rescore: bool = True) -> SubsidyInstance:
    """Regression reads no scores of single agents, so its searches skip `rescore`."""
    fineness = (instance.tolerance, PIECES) if instance.classifies else SKETCH

    def rescored(group: Group) -> Group:
        assert group.attributes is not None
        population = group.attributes.population(weights, instance.quality, *fineness)
        return replace(
            group, population=shifted(population, instance.intercept), people=_rescored_people(ruled, group)
        )

    ruled = replace(instance, weights=weights, weight_rule=None)
    return replace(ruled, groups=tuple(map(rescored, instance.groups))) if rescore else ruled


def _rescored_people(instance: SubsidyInstance, group: Group) -> People | None:
    if group.people is None:
        return None
    if group.points is None:
        raise InputError("rule.weights: must be numbers where a distribution is played by person")
    if keys := [key for key in instance.departures if re.match(r"actions\..+\.effect", key)]:
        raise InputError(f"rule.weights: must be numbers, because {keys[0]} differs by person")
    score = project(group.points, instance.weights)[group.people.source] + instance.intercept
    return replace(group.people, score=score, score_effect=instance.score_effects[:, None])


def with_given_weights(instance: SubsidyInstance, weights: list[float] | None) -> SubsidyInstance:
    """The instance under a solution's weights, which must be among those that it may choose."""
    if weights is None:
        raise InputError("rule.weights: is required, because the instance leaves them to be chosen")
    if len(weights) != len(instance.attributes):
        raise InputError(f"rule.weights: has length {len(weights)}, not {len(instance.attributes)}")
    if not is_rule(instance, np.array(weights)):
        raise InputError(
            "rule.weights: must be non-negative where quality is, let no action lower the score, "
            "and in classification not all be 0"
        )
    return with_weights(instance, np.array(weights))


def is_rule(instance: SubsidyInstance, weights: Floats) -> bool:
    return bool(is_admissible(instance, weights)) and (not instance.classifies or bool(weights.any()))
