"""Instances under other weights, and the best result among the weights that a search has tried."""

import math
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from milp_mech.errors import InputError
from milp_mech.result import Result
from milp_mech.settings import Settings, share_of
from milp_mech.subsidy import optimum, outcome
from milp_mech.subsidy.classification.thresholds import with_threshold
from milp_mech.subsidy.cones import is_admissible
from milp_mech.subsidy.discretize.joint import PIECES
from milp_mech.subsidy.instance import Attributes, SubsidyInstance
from milp_mech.subsidy.piecewise import Floats
from milp_mech.subsidy.reading.groups import SKETCH
from milp_mech.subsidy.tolerance import Tolerance

# One solve for a mechanism may take this share of the time that is left.
_SOLVE_SHARE = 0.2


def with_weights(instance: SubsidyInstance, weights: Floats, *, rescore: bool = True) -> SubsidyInstance:
    """Regression reads no scores of single agents, so its searches skip `rescore`."""
    groups = instance.groups
    if rescore:
        fineness = (instance.tolerance, PIECES) if instance.problem == "classification" else SKETCH
        groups = tuple(
            replace(
                own, population=cast(Attributes, own.people).population(weights, instance.quality, *fineness)
            )
            for own in groups
        )
    return replace(instance, weights=weights, groups=groups, weight_rule=None)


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
    return bool(is_admissible(instance, weights)) and (
        instance.problem == "regression" or bool(weights.any())
    )


def utility_of(result: Result | None) -> float:
    return -math.inf if result is None or result.objective is None else result.details["outcome"]["utility"]


@dataclass
class Trials:
    """Every value here is the decision maker's utility, as the game gives it."""

    instance: SubsidyInstance
    settings: Settings
    with_mechanism: bool
    accuracy: Tolerance
    best: Result | None = None
    timed_out: bool = False  # a search used up its share of the time
    _seen: dict[tuple[bytes, float | None], Result] = field(default_factory=dict)

    @property
    def value(self) -> float:
        return utility_of(self.best)

    @property
    def tolerance(self) -> float:
        return self.accuracy.sought(self.value)

    def consider(self, weights: Floats, threshold: float | None = None) -> Result | None:
        """The result under these weights. The threshold is the best one, unless a mechanism is given one."""
        key = weights.tobytes(), threshold
        if not is_rule(self.instance, weights) or (self.best is not None and self.settings.clock.expired):
            return None
        result = self._seen.get(key) or self._play(weights, threshold)
        if self.with_mechanism:
            self._seen[key] = result
        # A later rule must be clearly better, so that theta wins its ties.
        if self.best is None or utility_of(result) > self.value + self.tolerance / 100:
            self.best = result
        return result

    def _play(self, weights: Floats, threshold: float | None) -> Result:
        ruled = with_weights(self.instance, weights + 0.0, rescore=self.instance.problem == "classification")
        if not self.with_mechanism:
            return outcome.score(with_threshold(ruled), outcome.no_offers(ruled))
        settings = self.settings
        # With one attribute, a classifier has only the sign of its weight to choose.
        alone = ruled.problem == "classification" and len(weights) == 1
        clock = share_of(settings.clock, 1.0 if alone else _SOLVE_SHARE)
        ruled = ruled if threshold is None else replace(ruled, threshold=threshold)
        own = Settings(settings.gap, settings.formulation, settings.extend, clock=clock)
        result = optimum.find_best(ruled, replace(own, within=self.tolerance / 2))
        if result.replaced:
            raise InputError(
                f"{result.replaced.by}: cannot replace the objective while rule.weights is 'optimal', "
                "because the weights are chosen for the utility; give the weights as a vector"
            )
        return result

    def report(self, bound: float) -> None:
        self.settings.progress(*(x if math.isfinite(x) else None for x in (self.value, bound)))
