"""Scoring a solution that the user gives: a result, or offers by group name."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, parse
from milp_mech.core.tolerances import SAME_RULE
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer, read_mechanism
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.reading.reweighting import with_given_weights
from milp_mech.subsidy.reading.values import part

_AS_SAVED = (
    "This solution dates from before columns had default ranges, and is scored as it was then, so "
    "people may take an attribute below 0, or a flag past 1. Solve the instance again for an offer that "
    'keeps within them, or state ranges = "none" if there are none.'
)


class _GivenRule(Schema):
    weights: list[float] | None = None
    intercept: float = 0.0
    threshold: float | None = None


class _GivenAccuracy(Schema):
    accuracy: Annotated[float, Field(gt=0, lt=1)]


def evaluate(instance: SubsidyInstance, solution: object) -> SubsidyResult:
    if isinstance(solution, Offer):
        solution = dict.fromkeys((group.name for group in instance.groups), solution)
    if not isinstance(solution, Mapping):
        raise InputError("mechanism: give a result, or a table of offers keyed by group name")
    is_result = "mechanism" in solution and not isinstance(solution["mechanism"], Offer)
    if is_result and solution["mechanism"] is None:
        raise InputError("mechanism: the result holds none, because none was found")
    rule = parse(_GivenRule, solution.get("rule", {}) if is_result else {}, "rule")
    instance = _keeping_score(instance, rule)
    offers = solution["mechanism"] if is_result else solution
    predates_ranges = is_result and (solution.get("format") == 1 or solution.get("default_ranges") is False)
    if predates_ranges and instance.by_person and not instance.departures:
        result = _score(instance.averaged(), offers, rule)
        return result.detailing({"default_ranges": False}).noting(_AS_SAVED)
    # A guarantee is proved as closely as it was before, so that it comes out the same.
    saved = part(solution.get("worst_case"), "accuracy") if is_result else None
    accuracy = (
        ACCURACY if saved is None else parse(_GivenAccuracy, {"accuracy": saved}, "worst_case").accuracy
    )
    return _score(instance, offers, rule, accuracy)


def _score(
    instance: SubsidyInstance, offers: object, rule: _GivenRule, accuracy: float = ACCURACY
) -> SubsidyResult:
    mechanism = read_mechanism(instance, offers)
    if instance.weight_rule is not None:
        instance = with_given_weights(instance, rule.weights)
    fixed = with_threshold(instance, _threshold(instance, rule))
    try:
        return outcome.score(fixed, mechanism, accuracy=accuracy)
    except InputError as refusal:
        if not instance.source.overridden:
            raise
        # Under changed estimates, the point is to see what happens when the advice no longer holds.
        result = outcome.score(fixed, mechanism, forgive=True, accuracy=accuracy)
        return result.noting(f"Agents ignore advice that is no longer a best response ({refusal}).")


def _keeping_score(instance: SubsidyInstance, rule: _GivenRule) -> SubsidyInstance:
    """Weights default to `quality`, but a changed estimate of quality must not move a solution's rule."""
    stated, changed = instance.source.spec.get("rule") or {}, _overridden(instance)
    kept: dict[str, object] = {}
    if rule.weights is None or stated.get("weights") is not None or stated.get("score") is not None:
        return instance
    if "quality" in changed:
        kept["rule.weights"] = rule.weights
    # A fit's intercept, too, which counts only while the threshold is a probability.
    keeps_scale = kept or (changed and isinstance(instance.threshold, str))
    if keeps_scale and rule.intercept and stated.get("intercept") is None:
        kept["rule.intercept"] = rule.intercept
    return load(instance.source.with_overrides(kept)) if kept else instance


def _threshold(instance: SubsidyInstance, rule: _GivenRule) -> float | None:
    """The solution's threshold. A rule that differs from the instance's marks a result from another one."""
    if instance.threshold == "optimal" and rule.threshold is None:
        raise InputError("rule.threshold: is required, because the instance chooses it with the mechanism")
    if not _overridden(instance) & {"rule", "quality"}:
        _check_same("rule.weights", rule.weights, instance.weights.tolist())
        if rule.weights is not None:
            _check_same("rule.intercept", rule.intercept, instance.intercept)
        if not isinstance(instance.threshold, str):
            _check_same("rule.threshold", rule.threshold, instance.threshold)
    return rule.threshold


def _overridden(instance: SubsidyInstance) -> set[str]:
    return {key.split(".")[0] for key in instance.source.overridden}


def _check_same(key: str, theirs: list[float] | float | None, ours: list[float] | float | None) -> None:
    if theirs is None:
        return
    if ours is None or np.shape(theirs) != np.shape(ours) or not np.allclose(theirs, ours, SAME_RULE, 0):
        raise InputError(
            f"{key}: the result has {theirs} and the instance has {ours}, so it is from another "
            f"instance; to score it all the same, set {key}"
        )
