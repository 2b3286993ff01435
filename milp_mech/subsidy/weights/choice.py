"""From an instance whose weights are to be chosen to its result, with the comparison against theta."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock, Settings, Status
from milp_mech.subsidy import given
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyResult, WeightChoice
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum import certify as optimum
from milp_mech.subsidy.reading.reweighting import with_weights
from milp_mech.subsidy.weights import classification, regression
from milp_mech.subsidy.weights.incumbent import BestWeights, utility_of

_CHOICE_SHARE = 2 / 3  # of the time, where a mechanism is to be found afterwards
_UNAIDED_SHARE = 1 / 4  # of the choice's time, where the weights are then chosen with a mechanism


class ChosenWeights(NamedTuple):
    best: SubsidyResult  # certified against all weights
    summary: WeightChoice


def solve(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    joint = instance.weight_rule == "optimal" and not instance.design.objective.third_party
    if joint and not (instance.by_person or instance.uncertainty):
        choice = choose(instance, settings)
        return choice.best.detailing({"weight_choice": choice.summary})
    clock = settings.clock.share(_CHOICE_SHARE)
    choice = choose(instance, replace(settings, clock=clock))
    is_hurried = clock.expired
    result = optimum.find_best(_ruled(instance, choice), settings)
    is_hurried |= result.status in (Status.TIME_LIMIT, Status.INTERRUPTED)
    if choice.summary["status"] != Status.OPTIMAL or joint:
        if (instance.by_person or joint) and result.status == Status.OPTIMAL:
            result = result.noting("Under these weights, the mechanism is proved optimal.")
        # A bound for these weights says nothing of the weights that the instance asks for.
        result = replace(result, violations=()).certified(
            None, result.tolerance, clock if is_hurried else Clock()
        )
    return result.detailing({"weight_choice": choice.summary})


def with_weights_chosen(instance: SubsidyInstance, settings: Settings) -> SubsidyInstance:
    clock = settings.clock.share(_CHOICE_SHARE)
    return _ruled(instance, choose(instance, Settings(settings.gap, clock=clock)))


def choose(instance: SubsidyInstance, settings: Settings) -> ChosenWeights:
    """The decision maker's choice. The limits of a third party do not enter it, nor does uncertainty."""
    instance = replace(instance, uncertainty=None)
    if instance.by_person:
        return _on_means(instance, settings)
    clock, design, joint = settings.clock, instance.design, instance.weight_rule == "optimal"
    free = replace(instance, design=Design(), threshold=instance.threshold and "strategic")
    search = classification.search if instance.classifies else regression.search
    hurried = replace(settings, clock=clock.share(_UNAIDED_SHARE)) if joint else settings
    # Gains count from weights equal to quality, with no offer.
    accuracy = Tolerance.of(with_threshold(replace(free, weight_rule=None)), settings)
    best = BestWeights(free, hurried, accuracy, with_mechanism=False)
    compared = {"quality": {"unaided": utility_of(best.consider(instance.quality))}}
    bound = search(best)
    compared["strategic"] = {"unaided": best.value}
    if joint:
        assert best.solution is not None
        strategic = np.array(best.solution.instance.weights)
        if design.objective.third_party:
            instance = replace(instance, design=design.for_decision_maker())
            settings = replace(settings, extend=None)
        best = BestWeights(instance, settings, accuracy, with_mechanism=True)
        compared["strategic"]["aided"] = utility_of(best.consider(strategic))
        compared["quality"]["aided"] = utility_of(best.consider(instance.quality))
        bound = search(best)
    result = _certified(best, bound, accuracy)
    summary = WeightChoice(
        rule=instance.weight_rule,
        status=result.status.value,
        utility=result.objective,
        bound=result.bound,
        compared=compared,
    )
    return ChosenWeights(result, summary)


def _on_means(instance: SubsidyInstance, settings: Settings) -> ChosenWeights:
    """The searches know only the paper's game, so nothing that they find or prove there is claimed."""
    with_weights(instance, instance.weights)  # refuses people whom other weights cannot score
    best, _ = choose(instance.averaged(), replace(settings, extend=None))
    status = Status.GRID_OPTIMAL if best.status == Status.OPTIMAL else best.status
    summary = WeightChoice(
        rule=instance.weight_rule, status=status.value, utility=None, bound=None, compared={}
    )
    return ChosenWeights(best, summary)


def _certified(best: BestWeights, bound: float | None, accuracy: Tolerance) -> SubsidyResult:
    """The best result, scored again from its JSON on the instance as written."""
    result, clock = best.solution, best.settings.clock
    assert result is not None
    if result.objective is None:
        unsolved = replace(result, violations=(), notes=()).certified(None, 0.0, clock)
        return unsolved.noting("No weights that were tried meet every limit, and others were not ruled out.")
    stopped = Clock(0.0) if best.timed_out and not clock.expired else clock
    tolerance = accuracy.claimed(result.objective)
    return given.evaluate(best.instance, result.details).certified(bound, tolerance, stopped)


def _ruled(instance: SubsidyInstance, choice: ChosenWeights) -> SubsidyInstance:
    ruled = with_weights(instance, np.array(choice.best.instance.weights))
    if instance.weight_rule == "optimal" and instance.threshold is not None and not instance.by_person:
        return replace(ruled, threshold=choice.best.instance.threshold)
    return ruled
