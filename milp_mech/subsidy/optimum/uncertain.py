"""From an instance with an uncertainty to its certified result."""

import math
from collections.abc import Callable
from dataclasses import replace

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Settings, Status
from milp_mech.core.text import rounded
from milp_mech.core.tolerances import PADDING
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.data.uncertainty import by_estimate
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.guarantee.worst_case import Guarantee, SafeError
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum.robust import GAP, Optimiser, RobustSearch

# The optimum at the estimates sets the scale. It gets this share of the time, and of its gain as a gap.
_FIRST_SHARE, _FIRST_GAP = 0.25, GAP / 2
# The default gap is at least this share of the objective's size.
_LEAST_GAP = 1e-5
# Where nothing is safe, the box is scaled down to at least this share of itself, in so many trials.
_SMALLEST, _TRIALS = 1 / 256, 6

_HURRIED_PROOF = "The search was stopped, so `evaluate` may prove a better guarantee for the same offer."
_HURRIED_HOPE = "The best offer at the estimates was not yet proved, so safety may cost more than is stated."
_HURRIED_TRIALS = "The search of smaller errors was stopped, so some that were not found safe may be."


def find_best(
    instance: SubsidyInstance,
    settings: Settings,
    at_estimates: Callable[[SubsidyInstance, Settings], SubsidyResult],
) -> SubsidyResult:
    if settings.extend is not None:
        raise InputError("extend: added rows cannot be proved over a box of factors; remove `uncertainty`")
    first = Settings(clock=settings.clock.share(_FIRST_SHARE), enough=_FIRST_GAP)
    hoped = at_estimates(replace(instance, uncertainty=None), first)
    if hoped.status == Status.INFEASIBLE:
        return hoped.noting("The limits cannot be met even if the estimates are right.")
    if instance.threshold == "optimal" and not instance.design.objective.third_party:
        return _best_tried(instance, hoped, settings)
    fixed = replace(hoped.instance, uncertainty=instance.uncertainty)
    search = _searched(fixed, hoped, settings)
    result = _certified(search, hoped)
    return _with_largest_safe(result, search, hoped) if settings.seeks_safe_error else result


def rules_out_offers(result: SubsidyResult) -> bool:
    """Whether one with no offer is proved to within the default gap. A wider one shows nothing unsafe."""
    if result.status != Status.OPTIMAL or result.gap is None:
        return False
    hoped, without = result.details["worst_case"].get("best_at_estimates"), play_of(result)
    size = Tolerance.of(result.instance, Settings(), without.baseline).size
    gain = 0.0 if hoped is None else abs(hoped - without.unaided.objective)
    return result.gap <= max(GAP * gain, _LEAST_GAP * size) * (1 + PADDING)


def _searched(
    instance: SubsidyInstance,
    hoped: SubsidyResult,
    settings: Settings,
    enough: float | None = None,
) -> RobustSearch:
    sign, tolerance = instance.design.objective.sign, Tolerance.of(instance, settings)
    least_gap = (
        tolerance.claimed(hoped.objective) if settings.gap is not None else _LEAST_GAP * tolerance.size
    )
    search = RobustSearch(
        instance, _optimiser(instance), settings, abs(hoped.improvement or 0.0), least_gap, enough
    )
    if hoped.bound is not None and instance.threshold == hoped.instance.threshold:
        search.bound = sign * hoped.bound
    if hoped.objective is not None and not any(instance.uncertainty.shares if instance.uncertainty else ()):
        offers = read_mechanism(instance, hoped.details["mechanism"])
        search.consider(tuple(offer.without_advice() for offer in offers))
    search.run()
    return search


def _optimiser(instance: SubsidyInstance) -> Optimiser:
    """Each is imported when it is needed."""
    if instance.classifies:
        from milp_mech.subsidy.optimum.by_person import InScenarios

        return InScenarios(instance)
    from milp_mech.subsidy.optimum import regression

    return regression.optimise


def _certified(search: RobustSearch, hoped: SubsidyResult) -> SubsidyResult:
    sign = search.instance.design.objective.sign
    bound = sign * search.bound + 0.0 if math.isfinite(search.bound) else None
    if search.best is None:
        empty = replace(outcome.without_mechanism(outcome.result_of(search.idle.play)), violations=())
        if search.infeasible:
            reason = "uncertainty: no mechanism meets every limit under all of its factors"
            return replace(empty, status=Status.INFEASIBLE, violations=(reason,))
        return empty.certified(bound, 0.0, search.clock).noting(
            "No mechanism was shown to meet every limit throughout the box, and none was ruled out."
        )
    result = outcome.guaranteed(search.best, search.idle).noting(*search.notes)
    if hoped.objective is not None:
        result = _recording(result, best_at_estimates=hoped.objective)
    if search.best.is_out_of_time and search.best is not search.idle:
        result = result.noting(_HURRIED_PROOF)
    is_near = hoped.gap is not None and hoped.gap <= GAP * search.hoped
    if hoped.status in (Status.TIME_LIMIT, Status.INTERRUPTED) and not is_near:
        result = result.noting(_HURRIED_HOPE)
    bound = bound if result.details["worst_case"]["proved"] else None
    return result.certified(bound, search.gap, search.clock)


def _recording(result: SubsidyResult, **more: object) -> SubsidyResult:
    return result.detailing({"worst_case": {**result.details["worst_case"], **more}})


def _with_largest_safe(result: SubsidyResult, whole: RobustSearch, hoped: SubsidyResult) -> SubsidyResult:
    """By bisection on the size of the box. An offer is safe if it guarantees more than the default gap."""
    instance, settings = whole.instance, replace(whole.settings, gap=None, progress=Settings.progress)
    box, names = whole.idle.uncertainty, instance.action_names
    is_hopeless = whole.infeasible or (whole.best is whole.idle and rules_out_offers(result))
    if not (is_hopeless and any(box.shares) and (whole.hoped or whole.infeasible)) or settings.clock.expired:
        return result
    safe, low, high, is_hurried = None, _SMALLEST, 1.0, False
    for _ in range(_TRIALS):
        size = rounded(math.sqrt(low * high) * max(box.shares), 2) / max(box.shares)
        if not low < size < high:
            break
        if settings.clock.expired:
            is_hurried = True
            break
        smaller = replace(instance, uncertainty=box.scaled(size))
        search = _searched(smaller, hoped, settings, GAP * whole.hoped)
        safe, low, high = (search.best, size, high) if search.has_enough else (safe, low, size)
        is_hurried |= search.clock.expired and not search.has_enough
    result = result.noting(_HURRIED_TRIALS) if is_hurried else result
    if whole.infeasible:
        return result.noting(_feasible_at(safe))
    unsafe_from = by_estimate(box.scaled(high).shares, names)
    if safe is None:
        return _recording(result, largest_safe=None, unsafe_from=unsafe_from)
    offers = zip(instance.groups, safe.play.mechanism, strict=True)
    found = SafeError(
        uncertainty=by_estimate(safe.uncertainty.shares, names),
        objective=instance.design.objective.sign * safe.objective.bound,
        surplus=safe.surplus,
        mechanism={group.name: offer.to_dict() for group, offer in offers},
    )
    return _recording(result, largest_safe=found, unsafe_from=unsafe_from)


def _feasible_at(safe: Guarantee | None) -> str:
    if safe is None:
        return "The limits were not met with smaller errors either."
    largest = max(safe.uncertainty.shares)
    return f"The limits can be met if the errors are scaled down until the largest is {largest:g}."


def _best_tried(instance: SubsidyInstance, hoped: SubsidyResult, settings: Settings) -> SubsidyResult:
    """The bound holds one threshold fixed, so it says nothing of the others."""
    ends = with_threshold(instance).fixed_threshold, hoped.instance.fixed_threshold
    thresholds, searches = list(dict.fromkeys([*ends, sum(ends) / 2])), []
    for done, threshold in enumerate(thresholds):
        hurried = replace(settings, clock=settings.clock.share(1 / (len(thresholds) - done)))
        searches.append(_searched(with_threshold(instance, threshold), hoped, hurried))
    best = max(searches, key=lambda search: search.value)
    best.bound, best.infeasible = math.inf, False
    note = f"The threshold is the best of {len(searches)} tried, so there is no bound. Fix it to get one."
    return _certified(best, hoped).noting(note)
