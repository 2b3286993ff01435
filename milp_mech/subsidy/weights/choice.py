"""From an instance whose weights are to be chosen to its result, with the comparison against theta."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.settings import Clock, Settings, share_of
from milp_mech.core.status import Status
from milp_mech.subsidy import given
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum import certify as optimum
from milp_mech.subsidy.reading.reweighting import with_weights
from milp_mech.subsidy.weights import classification, regression
from milp_mech.subsidy.weights.trials import Trials, utility_of

_CHOICE_SHARE = 2 / 3  # of the time, where a mechanism is to be found afterwards


class Choice(NamedTuple):
    best: SubsidyResult  # certified against all weights
    summary: Mapping[str, Any]  # the result's `weight_choice`
    clock: Clock


def solve(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    if instance.weight_rule == "optimal" and not instance.design.objective.third_party:
        choice = choose(instance, settings)
        return _with_summary(choice.best, choice)
    choice = choose(instance, replace(settings, clock=share_of(settings.clock, _CHOICE_SHARE)))
    result = optimum.find_best(_ruled(instance, choice), settings)
    if choice.best.status != Status.OPTIMAL:
        # A bound for these weights says nothing of the weights that the instance asks for.
        result = replace(result, violations=()).certified(None, result.tolerance, choice.clock)
    return _with_summary(result, choice)


def with_weights_chosen(instance: SubsidyInstance, settings: Settings) -> SubsidyInstance:
    clock = share_of(settings.clock, _CHOICE_SHARE)
    return _ruled(instance, choose(instance, Settings(settings.gap, clock=clock)))


def choose(instance: SubsidyInstance, settings: Settings) -> Choice:
    """The decision maker's choice. The limits of a third party do not enter it."""
    clock, design, joint = settings.clock, instance.design, instance.weight_rule == "optimal"
    free = replace(instance, design=Design(), threshold=instance.threshold and "strategic")
    own = share_of(clock, 1 / 4) if joint else clock
    # Gains count from weights equal to quality, with no offer.
    accuracy = Tolerance.of(with_threshold(replace(free, weight_rule=None)), settings)
    unaided = Trials(free, replace(settings, clock=own), with_mechanism=False, accuracy=accuracy)
    plain = unaided.consider(instance.quality)
    outcomes = {"quality": {"unaided": _utility(plain)}}
    trials, bound = unaided, _search(unaided)
    outcomes["strategic"] = {"unaided": unaided.value}
    if joint:
        if design.objective.third_party:
            instance = replace(instance, design=design.for_decision_maker())
            settings = replace(settings, extend=None)
        trials = Trials(instance, settings, with_mechanism=True, accuracy=accuracy)
        assert unaided.best is not None
        for name, weights in (
            ("strategic", np.array(unaided.best.instance.weights)),
            ("quality", instance.quality),
        ):
            outcomes[name]["aided"] = _utility(trials.consider(weights))
        bound = _search(trials)
    best = _certified(trials, bound)
    summary = {
        "rule": instance.weight_rule,
        "status": best.status.value,
        "utility": best.objective,
        "bound": best.bound,
        "compared": outcomes,
    }
    return Choice(best, summary, clock)


def _search(trials: Trials) -> float | None:
    return (regression if not trials.instance.classifies else classification).search(trials)


def _utility(result: SubsidyResult | None) -> float | None:
    return None if result is None or result.objective is None else utility_of(result)


def _certified(trials: Trials, bound: float | None) -> SubsidyResult:
    """The best result, scored again from its JSON on the instance as written."""
    best, clock = trials.best, trials.settings.clock
    assert best is not None
    if best.objective is None:
        unsolved = replace(best, violations=(), notes=()).certified(None, 0.0, clock)
        return unsolved.noting("No weights that were tried meet every limit, and others were not ruled out.")
    stopped = Clock(0.0) if trials.timed_out and not clock.expired else clock
    tolerance = trials.accuracy.claimed(best.objective)
    return given.evaluate(trials.instance, best.details).certified(bound, tolerance, stopped)


def _ruled(instance: SubsidyInstance, choice: Choice) -> SubsidyInstance:
    ruled = with_weights(instance, np.array(choice.best.instance.weights))
    if instance.weight_rule == "optimal" and instance.threshold is not None:
        return replace(ruled, threshold=choice.best.instance.threshold)
    return ruled


def _with_summary(result: SubsidyResult, choice: Choice) -> SubsidyResult:
    return result.detailing({"weight_choice": choice.summary})
