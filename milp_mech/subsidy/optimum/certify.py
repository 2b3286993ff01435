"""From an instance with given weights to its certified result: run a formulation, and re-score."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Settings, Status
from milp_mech.core.types import ConcreteModel
from milp_mech.search.attached import attach, attached
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.objectives import FAIRNESS
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.play import no_offers
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.optimum import separate, uncertain

if TYPE_CHECKING:
    from milp_mech.subsidy.models.extended import Extended


class Formulation(Protocol):
    def optimise(self, instance: SubsidyInstance, settings: Settings) -> Found: ...

    def build(self, instance: SubsidyInstance, settings: Settings) -> ConcreteModel: ...

    def read(self, instance: SubsidyInstance, solved: Extended) -> Mechanism: ...


class _Built(NamedTuple):
    instance: SubsidyInstance  # with its rule fixed
    formulation: str


def formulation_name(instance: SubsidyInstance, settings: Settings) -> str:
    name = settings.chosen_formulation("cutoffs", *["agents"] * instance.classifies)
    if name == "agents":
        refuse_by_person(instance, "formulation", "the agents model")
    return name


def refuse_by_person(instance: SubsidyInstance, key: str, what: str) -> None:
    """For something that knows only the paper's game."""
    if instance.uncertainty is not None:
        raise InputError(f"{key}: {what} holds only the estimates themselves; remove `uncertainty`")
    if not instance.by_person and not instance.has_limits:
        return
    cause = (
        f"{instance.departures[0]} goes beyond it"
        if instance.departures
        else ('the columns of this instance have default ranges; to lift them, set ranges = "none"')
    )
    raise InputError(f"{key}: {what} holds only the paper's game, but {cause}")


def _formulation(instance: SubsidyInstance, name: str) -> Formulation:
    """Each is imported when it is needed, because each imports Pyomo."""
    if name == "agents":
        from milp_mech.subsidy.models import agents

        return agents
    if instance.classifies:
        from milp_mech.subsidy.optimum import classification

        return classification
    from milp_mech.subsidy.optimum import regression

    return regression


def _optimiser(instance: SubsidyInstance, name: str) -> separate.Optimiser:
    if not instance.by_person:
        return _formulation(instance, name).optimise
    from milp_mech.subsidy.optimum import by_person  # it imports Numba

    return by_person.optimise


def find_best(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    if instance.uncertainty is not None:
        return uncertain.find_best(instance, settings, find_best)
    if instance.threshold != "optimal" or instance.design.objective.third_party:
        instance = with_threshold_fixed(instance, settings)
    return certify(instance, _optimise(instance, settings), settings)


def _optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    # Added rows may read the payoff, so they need it whole.
    bare = instance if settings.extend else instance.without_constant()
    constant = 0.0 if instance.design.objective.third_party else bare.constant

    def restored(value: float | None) -> float | None:
        return None if value is None else value + constant

    shifted = replace(settings, progress=lambda *values: settings.progress(*map(restored, values)))
    found = separate.optimise(bare, shifted, _optimiser(instance, formulation_name(instance, settings)))
    return replace(found, bound=restored(found.bound))


def with_threshold_fixed(instance: SubsidyInstance, settings: Settings) -> SubsidyInstance:
    """The instance with a number for its threshold. A third party takes the decision maker's as given."""
    if instance.threshold != "optimal":
        return with_threshold(instance)
    selfish = replace(instance, design=instance.design.for_decision_maker(), uncertainty=None)
    chosen = find_best(selfish, Settings(settings.gap, clock=settings.clock))
    return with_threshold(instance, chosen.instance.fixed_threshold)


def certify(instance: SubsidyInstance, found: Found, settings: Settings) -> SubsidyResult:
    """Re-score what a formulation found, and claim only what its bound proves."""
    instance = with_threshold(instance, found.threshold)
    result = outcome.score(instance, found.mechanism or no_offers(instance)).noting(*found.notes)
    if found.mechanism is not None:
        tolerance = Tolerance.of(instance, settings).claimed(result.objective)
        result = replace(result, violations=found.broken or result.violations)
        tolerance = tolerance if settings.gap is not None else max(tolerance, found.allowance)
        return result.certified(found.bound, tolerance, settings.clock).aiming_at(found.aim)
    empty = outcome.without_mechanism(result)
    if not found.infeasible:
        empty = replace(empty, violations=()).certified(found.bound, 0.0, settings.clock)
        return empty.noting("No mechanism that meets every limit was found, and none was ruled out.")
    return _explained(replace(empty, status=Status.INFEASIBLE), instance, settings)


def _explained(infeasible: SubsidyResult, instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    """Name each gap limit at fault, with the nearest value that can be met. Other limits can be met."""
    limits, nearest, is_proved = instance.design.max_gap, {}, {}
    for keep_others in (True, False):
        for gap, limit in limits.items():
            others = {name: value for name, value in limits.items() if name != gap and keep_others}
            design = replace(instance.design, objective=FAIRNESS, fairness={gap: 1.0}, max_gap=others)
            relaxed = replace(instance, design=design)
            found = _optimise(relaxed, settings)
            least = None if found.mechanism is None else outcome.score(relaxed, found.mechanism).objective
            if least is not None and least > limit:
                nearest[key := f"max_gap.{gap}"] = least
                slack = max(Tolerance.of(relaxed, settings).claimed(least), found.allowance)
                is_proved[key] = found.bound is not None and least - found.bound <= slack
        if nearest:
            break
    reasons = [
        f"{key}: {limits[key.removeprefix('max_gap.')]:g} cannot be met; "
        f"the nearest value that {'can' if is_proved[key] else 'was met'} is {least:.7g}"
        for key, least in nearest.items()
    ]
    fallback = f"limits: {'the added rows and ' * bool(settings.extend)}the limits cannot all be met"
    return replace(infeasible, violations=tuple(reasons or [fallback])).detailing({"nearest": nearest})


def build_model(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    """For an instance whose rule is fixed."""
    name = formulation_name(instance, settings)
    model = _formulation(instance, name).build(instance, settings)
    attach(model, _Built(instance, name))
    return model


def solve_model(instance: SubsidyInstance, model: ConcreteModel, settings: Settings) -> SubsidyResult:
    """Solve a model that the user may have changed. Rows that fail when re-scored are violations."""
    from milp_mech.search.edits import changes_to
    from milp_mech.subsidy.models.extended import Extended

    (instance, name), added = attached(model, _Built), Extended(model, changes_to(model))
    found = added.solve(instance, settings, partial(_formulation(instance, name).read, instance))
    if found.mechanism is None and added.keeps_proof and not settings.clock.expired:
        # The model holds only some mechanisms, so it takes the search over all to rule every one out.
        settings = replace(settings, extend=added.changes.copy_rows)
        everywhere = _optimise(instance, settings)
        outside = "The model has no solution, but a mechanism outside it meets every row. Use extend."
        found = Found(None, infeasible=everywhere.infeasible, notes=(outside,) * bool(everywhere.mechanism))
    if found.broken and found.mechanism is not None:
        return replace(outcome.score(instance, found.mechanism), violations=found.broken).aiming_at(found.aim)
    return certify(instance, found, settings)
