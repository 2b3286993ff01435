"""An instance with Euclidean costs, and the linear game that its unaided agents play."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems
from milp_mech.core.source import Source
from milp_mech.subsidy.data.instance import Action, SubsidyInstance
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.reading.values import array, by_name, is_pandas, listed, vector
from milp_mech.subsidy.variants.base import Variant, load_base, shared_fields
from milp_mech.subsidy.variants.euclidean.frontier import Frontier

_OUT_OF_REACH = 1e60


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EuclideanInstance(Variant):
    frontiers: tuple[Frontier, ...]  # one a group
    unaided: SubsidyInstance


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Unaided(SubsidyInstance):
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
    frontiers = tuple(
        Frontier.of(
            tilt * np.outer(own.costs, own.costs), base.cost_power, base.score_effects, base.quality_effects
        )
        for own in base.groups
    )
    unaided = with_threshold(_linear(base, frontiers))
    fixed = replace(base, threshold=unaided.threshold)
    return EuclideanInstance(**shared_fields(source, base), base=fixed, frontiers=frontiers, unaided=unaided)


def _read_matrix(stated: Any, actions: list[str]) -> Floats:
    key, size = "agents.cost_matrix", len(actions)
    if stated is None:
        return np.eye(size)
    labelled = is_pandas(stated, "DataFrame") and {*stated.columns} == {*actions}
    rows = stated.to_dict() if labelled else by_name(stated)
    if rows is not None and set(rows) != set(actions):
        raise InputError(f"{key}: should have one row for each of {listed(actions)}")
    if rows is not None:
        stated = [vector(rows[name], f"{key}.{name}", actions, "action", 0) for name in actions]
    matrix = array(np.array(stated) if rows is not None else stated, key, [2])
    if matrix.shape != (size, size):
        raise InputError(f"{key}: should be {size} by {size}, with a row and a column for each action")
    scaled = matrix / np.outer(*[np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))] * 2)
    if np.abs(scaled - scaled.T).max() > 1e-9 or np.linalg.eigvalsh(scaled)[0] < 1e-8:
        raise InputError(f"{key}: should be symmetric and positive definite")
    return (matrix + matrix.T) / 2


def _linear(base: SubsidyInstance, frontiers: tuple[Frontier, ...]) -> SubsidyInstance:
    costs = np.sqrt([own.unaided.level / base.cost_power for own in frontiers])
    groups = tuple(
        replace(group, costs=np.where(np.arange(len(costs)) == g, costs[g], _OUT_OF_REACH * costs[g]))
        for g, group in enumerate(base.groups)
    )
    actions = tuple(Action(group.name, True, 0 * base.weights) for group in groups)
    kept: dict[str, Any] = {field.name: getattr(base, field.name) for field in fields(base)}
    rises = np.array([own.unaided.rise for own in frontiers])
    kept.update(groups=groups, actions=actions)
    return _Unaided(**kept, rises=rises)
