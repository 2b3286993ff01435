"""From an instance to its certified result: fix the rule, run a formulation, and re-score."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from milp_mech.result import Result
from milp_mech.settings import Settings
from milp_mech.status import Status
from milp_mech.subsidy import outcome, separate
from milp_mech.subsidy.classification.thresholds import with_threshold
from milp_mech.subsidy.figures import total
from milp_mech.subsidy.found import Found
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.tolerance import Tolerance

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel

    from milp_mech.edits import Changes

FORMULATIONS = {"classification": ("cutoffs", "agents"), "regression": ("cutoffs",)}


def formulation(instance: SubsidyInstance, settings: Settings) -> ModuleType:
    """The module with the formulation's `optimise`, `build` and `read`."""
    name = settings.chosen_formulation(*FORMULATIONS[instance.problem])
    return import_module(f"milp_mech.subsidy.{instance.problem}.{name}")


def solve(instance: SubsidyInstance, settings: Settings) -> Result:
    result = find_best(instance, settings)
    return _with_cost_of_margin(result, instance, settings) if instance.design.margin else result


def find_best(instance: SubsidyInstance, settings: Settings) -> Result:
    if instance.weight_rule is not None:
        from milp_mech.subsidy.weights import choice

        return choice.solve(instance, settings)
    if instance.threshold != "optimal" or instance.design.objective != "utility":
        instance = with_rule_fixed(instance, settings)
    return certify(instance, _optimise(instance, settings), settings)


def _optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    # Added rows may read the payoff, so they need it whole.
    bare = instance if settings.extend else instance.without_constant()
    constant = bare.constant if instance.design.objective == "utility" else 0.0

    def restored(value: float | None) -> float | None:
        return None if value is None else value + constant

    own = replace(settings, progress=lambda *values: settings.progress(*map(restored, values)))
    found = separate.optimise(bare, own, formulation(instance, settings).optimise)
    return replace(found, bound=restored(found.bound))


def _with_cost_of_margin(result: Result, instance: SubsidyInstance, settings: Settings) -> Result:
    if result.objective is None or settings.clock.expired:
        return result
    free = find_best(replace(instance, design=replace(instance.design, margin=0.0)), settings)
    if free.objective is None:
        return result
    cost = max((free.objective - result.objective) * (1 if free.maximise else -1), 0.0)
    margin = {
        "size": instance.design.margin,
        "cost": cost,
        "objective_without": free.objective,
        "status_without": free.status.value,
    }
    about = "" if free.status == Status.OPTIMAL else "about "
    note = (
        f"The margin of {instance.design.margin:g} costs {about}{cost:.4g} of the objective, "
        f"which is {free.objective:.6g} without it."
    )
    return replace(result, details={**result.details, "margin": margin}).noting(note)


def with_rule_fixed(instance: SubsidyInstance, settings: Settings) -> SubsidyInstance:
    """The instance with a number for its threshold. A third party takes the decision maker's as given."""
    if instance.weight_rule is not None:
        from milp_mech.subsidy.weights.choice import with_weights_chosen

        instance = with_weights_chosen(instance, settings)
    if instance.threshold != "optimal":
        return with_threshold(instance)
    own = replace(instance, design=instance.design.for_decision_maker())
    chosen = find_best(own, Settings(settings.gap, clock=settings.clock))
    return with_threshold(instance, chosen.rule.threshold)


def certify(instance: SubsidyInstance, found: Found, settings: Settings) -> Result:
    """Re-score what a formulation found, and claim only what its bound proves."""
    instance = with_threshold(instance, found.threshold)
    result = outcome.score(instance, found.mechanism or outcome.no_offers(instance)).noting(*found.notes)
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


def _explained(infeasible: Result, instance: SubsidyInstance, settings: Settings) -> Result:
    """Name each gap limit at fault, with the nearest value that can be met. Other limits can be met."""
    limits, nearest = instance.design.max_gap, {}
    for keep_others in (True, False):
        for gap, limit in limits.items():
            others = {name: value for name, value in limits.items() if name != gap and keep_others}
            design = replace(instance.design, objective="fairness", fairness={gap: 1.0}, max_gap=others)
            relaxed = replace(instance, design=design)
            found = _optimise(relaxed, settings)
            least = None if found.mechanism is None else outcome.score(relaxed, found.mechanism).objective
            if least is not None and least > limit:
                nearest[f"max_gap.{gap}"] = least
        if nearest:
            break
    reasons = [
        f"{key}: {limits[key.removeprefix('max_gap.')]:g} cannot be met; "
        f"the nearest value that can is {least:.7g}"
        for key, least in nearest.items()
    ]
    fallback = "limits: the added rows and the limits cannot all be met"
    return replace(
        infeasible,
        violations=tuple(reasons or [fallback]),
        details={**infeasible.details, "nearest": nearest},
    )


def solve_model(instance: SubsidyInstance, model: ConcreteModel, settings: Settings) -> Result:
    """Solve a model that the user may have changed. Rows that fail when re-scored are violations."""
    from milp_mech.edits import changes_to
    from milp_mech.subsidy.designer import keeps_proof

    instance, changes = model.fixed_instance, changes_to(model)
    read = formulation(instance, replace(settings, formulation=model.formulation)).read
    found = solve_extended(instance, model, changes, settings, read)
    if found.mechanism is None and keeps_proof(model, changes) and not settings.clock.expired:
        # The model holds only some mechanisms, so it takes the search over all to rule every one out.
        settings = replace(settings, extend=changes.copy_rows)
        everywhere = _optimise(instance, settings)
        outside = "The model has no solution, but a mechanism outside it meets every row. Use extend."
        found = Found(None, infeasible=everywhere.infeasible, notes=(outside,) * bool(everywhere.mechanism))
    if found.broken and found.mechanism is not None:
        return replace(outcome.score(instance, found.mechanism), violations=found.broken).aiming_at(found.aim)
    return certify(instance, found, settings)


def solve_extended(
    instance: SubsidyInstance,
    model: ConcreteModel,
    changes: Changes,
    settings: Settings,
    read: Callable[..., Found],
) -> Found:
    """Hand a whole model to HiGHS, and check its rows again on the figures that the game gives."""
    from milp_mech.subsidy import designer

    # The size of a user's own objective is not known.
    gap = Tolerance.of(instance, settings).sought(None) / 10 if changes.objective is None else 0.0
    answer = designer.solve(model, settings.clock, gap, mip_feasibility_tolerance=1e-9)
    found = read(instance, model, answer, changes)
    if found.mechanism is None:
        return found
    before, after = outcome.baseline_figures(instance), outcome.score_groups(instance, found.mechanism)
    broken = outcome.broken_limits(instance, before, after) + outcome.broken_terms(instance, found.mechanism)
    broken += designer.unconfirmed(model, changes, after)
    broken += designer.broken_changes(model, changes, after, total(instance, before, "payoff"))
    return replace(found, broken=tuple(broken), aim=changes.aim())


def build_model(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    name = settings.chosen_formulation(*FORMULATIONS[instance.problem])
    fixed = with_rule_fixed(instance, settings)
    model = formulation(fixed, settings).build(fixed, settings)
    model.fixed_instance, model.formulation = fixed, name
    return model
