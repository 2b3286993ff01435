"""Any subsidy instance to its result: choose the weights if asked to, then the mechanism."""

from dataclasses import replace

from milp_mech.core.settings import Settings, Status
from milp_mech.core.types import ConcreteModel
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.outcome import Margin, SubsidyResult
from milp_mech.subsidy.optimum import certify


def solve(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    certify.formulation_name(instance, settings)
    result = _find_best(instance, settings)
    return _with_cost_of_margin(result, instance, settings) if instance.design.margin else result


def build_model(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    if instance.classifies or instance.uncertainty:
        certify.refuse_by_person(instance, "model", "a model to build or export")
    certify.formulation_name(instance, settings)  # a wrong one is refused before the rule is searched for
    return certify.build_model(with_rule_fixed(instance, settings), settings)


def with_rule_fixed(instance: SubsidyInstance, settings: Settings) -> SubsidyInstance:
    """The instance with numbers for its weights and its threshold."""
    if instance.weight_rule is not None:
        from milp_mech.subsidy.weights import choice

        instance = choice.with_weights_chosen(instance, settings)
    return certify.with_threshold_fixed(instance, settings)


def _find_best(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    if instance.weight_rule is None:
        return certify.find_best(instance, settings)
    from milp_mech.subsidy.weights import choice

    return choice.solve(instance, settings)


def _with_cost_of_margin(
    result: SubsidyResult, instance: SubsidyInstance, settings: Settings
) -> SubsidyResult:
    if result.objective is None or settings.clock.expired:
        return result
    free = _find_best(replace(instance, design=replace(instance.design, margin=0.0)), settings)
    if free.objective is None:
        return result
    cost = max((free.objective - result.objective) * (1 if free.maximise else -1), 0.0)
    margin: Margin = {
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
    return result.detailing({"margin": margin}).noting(note)
