"""The terms of the game: the threshold, the agents' motives, the payoffs and the designer's aim."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from milp_mech.core.errors import InputError
from milp_mech.core.source import suggestion
from milp_mech.subsidy.data.instance import Design, Payoffs, ThresholdRule, Ties, WeightRule
from milp_mech.subsidy.data.objectives import FAIRNESS, OBJECTIVES, UTILITY
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.values import number

_ONLY_CLASSIFICATION = "applies to classification only; remove it"
_ONLY_REGRESSION = "applies to regression only; remove it"


def read_weight_rule(value: Any) -> Any:
    """None where the weights are stated."""
    rules = list(get_args(WeightRule))
    if isinstance(value, str) and value not in rules:
        raise InputError(
            f"rule.weights: should be a vector, 'strategic' or 'optimal', not {value!r:.60}"
            f"{suggestion(value, rules)}"
        )
    return value if isinstance(value, str) else None


def read_threshold(value: Any, classifies: bool, weight_rule: str | None = None) -> Any:
    key, rules = "rule.threshold", list(get_args(ThresholdRule))
    choices = "a number, " + ", ".join(map(repr, rules[:-1])) + f" or {rules[-1]!r}"
    if not classifies:
        if value is not None:
            raise InputError(f"{key}: {_ONLY_CLASSIFICATION}")
        return None
    if weight_rule is not None:
        allowed = [None, "optimal", weight_rule]
        if not isinstance(value, str | None) or value not in allowed:
            words = " or ".join(map(repr, dict.fromkeys(allowed[1:])))
            raise InputError(f"{key}: should be {words}, or left out, when rule.weights is {weight_rule!r}")
        return value or weight_rule
    if value is None:
        raise InputError(f"{key}: is required in classification; give {choices}")
    if isinstance(value, str) and value not in rules:
        raise InputError(f"{key}: should be {choices}, not {value!r:.60}{suggestion(value, rules)}")
    return value if isinstance(value, str) else number(value, key)


def read_agents(document: schemas.Document, classifies: bool, context: Context) -> dict[str, Any]:
    """The instance's fields that describe the agents, and the noise in their outcomes."""
    agents = _given(context.section(schemas.Agents, document.agents, "agents"))
    if classifies and "budget" in agents:
        context.problems.add("agents.budget", _ONLY_REGRESSION)
    if classifies and document.noise_variance:
        context.problems.add("noise_variance", _ONLY_REGRESSION)
    if not classifies and "reward" in agents:
        context.problems.add("agents.reward", _ONLY_CLASSIFICATION)
    stated = isinstance(document.agents, Mapping) and document.agents.get("budget") is not None
    if not classifies and agents.get("cost_power") == 1 and not stated:
        context.problems.add(
            "agents.budget", "is required when cost_power is 1, or agents would act without end"
        )
    ties = Ties(agents.get("ties", Ties.RECOMMENDED))
    return agents | {"ties": ties, "noise_variance": document.noise_variance or 0.0}


def read_payoffs(data: Any, classifies: bool, context: Context) -> Payoffs:
    payoffs = _given(context.section(schemas.Payoffs, data, "payoffs"))
    for name in payoffs:
        if not classifies and name not in ("error_cost", "currency", "applicants"):
            context.problems.add(f"payoffs.{name}", _ONLY_CLASSIFICATION)
    if classifies and "error_cost" in payoffs:
        context.problems.add("payoffs.error_cost", _ONLY_REGRESSION)
    if not classifies and "currency" in payoffs and data.get("error_cost") is None:
        context.problems.add(
            "payoffs.error_cost",
            "is required with a currency, because squared error is not money; give what one unit of "
            f"squared error costs the decision maker, in {payoffs['currency']}",
        )
    return Payoffs(**payoffs)


def read_design(data: Any, classifies: bool, context: Context) -> Design:
    spec, before = context.section(schemas.Design, data, "design"), len(context.problems.found)
    objective = OBJECTIVES.get(spec.objective, UTILITY)  # an unknown one is among the problems
    stated = _given(context.section(schemas.Gaps, spec.fairness, "design.fairness"))
    weights = {gap: weight for gap, weight in stated.items() if weight > 0}
    if objective == FAIRNESS and not stated:
        weights = {"dp" if classifies else "quality": 1.0}
    elif objective == FAIRNESS and not weights and len(context.problems.found) == before:
        context.problems.add("design.fairness", "needs a weight above 0 on dp, eo or quality")
    limits = _given(context.section(schemas.Gaps, spec.max_gap, "design.max_gap"))
    for name, gaps in (("fairness", weights), ("max_gap", limits)):
        for gap in gaps:
            if not classifies and gap != "quality":
                context.problems.add(f"design.{name}.{gap}", "regression has only the quality gap")
    return replace(Design(**_given(spec)), objective=objective, fairness=weights, max_gap=limits)


def _given(section: Any) -> dict[str, Any]:
    return {name: value for name, value in section if value is not None}
