"""An instance with Euclidean costs, the linear game that its unaided agents play, and its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError, Problems
from milp_mech.core.schema import is_pandas
from milp_mech.core.scored import Scored
from milp_mech.core.source import Source
from milp_mech.core.tolerances import LEAST_EIGENVALUE, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Action, SubsidyInstance
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.reading.values import array, by_name, listed, vector
from milp_mech.subsidy.variants.base import Variant, by_action, load_base, restated, shared_fields
from milp_mech.subsidy.variants.euclidean.frontier import CostFrontier

_OUT_OF_REACH = 1e60


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EuclideanInstance(Variant):
    frontiers: tuple[CostFrontier, ...]  # one a group
    unaided: SubsidyInstance


class EuclideanDetails(outcome.SubsidyDetails):
    unaided_mix: dict[str, dict[str, float]]  # by group and action, for each unit of score


EuclideanResult = Scored[EuclideanInstance, EuclideanDetails]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _UnaidedInstance(SubsidyInstance):
    """A group's unaided mix is one linear action, which no other group can afford."""

    rises: Floats

    @cached_property
    def score_effects(self) -> Floats:
        return np.ones(len(self.rises))

    @cached_property
    def quality_effects(self) -> Floats:
        return self.rises


def load(source: Source) -> EuclideanInstance:
    spec, problems, stated = dict(source.spec), Problems(), None
    if isinstance(spec.get("agents"), Mapping):
        spec["agents"] = dict(spec["agents"])
        stated = spec["agents"].pop("cost_matrix", None)
    base = load_base(source, spec["problem"].removeprefix("euclidean-"), spec, (), problems)
    if not base.takes_advice:
        problems.add(
            "agents.ties", "must be 'recommended', since paying the difference leaves agents indifferent"
        )
    if not base.score_effects.any():
        problems.add("actions", "at least one must raise the score")
    with problems.under():
        tilt = _read_matrix(stated, base.action_names)
    problems.raise_any()
    effects = base.score_effects, base.quality_effects
    matrices = (tilt * np.outer(group.costs, group.costs) for group in base.groups)
    frontiers = tuple(CostFrontier.of(matrix, base.cost_power, *effects) for matrix in matrices)
    unaided = with_threshold(_linear(base, frontiers))
    fixed = replace(base, threshold=unaided.threshold)
    return EuclideanInstance(**shared_fields(source, base), base=fixed, frontiers=frontiers, unaided=unaided)


def _read_matrix(stated: Any, actions: list[str]) -> Floats:
    key, size = "agents.cost_matrix", len(actions)
    if stated is None:
        return np.eye(size)
    labelled = is_pandas(stated, "DataFrame") and {*stated.columns} == {*actions}
    if (rows := stated.to_dict() if labelled else by_name(stated)) is not None:
        if set(rows) != set(actions):
            raise InputError(f"{key}: should have one row for each of {listed(actions)}")
        stated = np.array([vector(rows[name], f"{key}.{name}", actions, "action", 0) for name in actions])
    matrix = array(stated, key, [2])
    if matrix.shape != (size, size):
        raise InputError(f"{key}: should be {size} by {size}, with a row and a column for each action")
    roots = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
    scaled = matrix / np.outer(roots, roots)
    if np.abs(scaled - scaled.T).max() > TIE or np.linalg.eigvalsh(scaled)[0] < LEAST_EIGENVALUE:
        raise InputError(f"{key}: should be symmetric and positive definite")
    return (matrix + matrix.T) / 2


def _linear(base: SubsidyInstance, frontiers: tuple[CostFrontier, ...]) -> SubsidyInstance:
    costs = np.sqrt([frontier.unaided.level / base.cost_power for frontier in frontiers])
    groups = tuple(
        replace(group, costs=np.where(np.arange(len(costs)) == g, costs[g], _OUT_OF_REACH * costs[g]))
        for g, group in enumerate(base.groups)
    )
    actions = tuple(Action(group.name, True, 0 * base.weights) for group in groups)
    kept = {field.name: getattr(base, field.name) for field in fields(base)}
    rises = np.array([frontier.unaided.rise for frontier in frontiers])
    return replace(_UnaidedInstance(**kept, rises=rises), groups=groups, actions=actions)


def result_of(instance: EuclideanInstance, play: Play, offers: Sequence[object]) -> EuclideanResult:
    result = outcome.result_of(play, offers)
    mixes = {
        group.name: by_action(instance.base.action_names, frontier.unaided.mix)
        for group, frontier in zip(instance.base.groups, instance.frontiers, strict=True)
    }
    return restated(result, instance, EuclideanDetails(**result.details, unaided_mix=mixes))
