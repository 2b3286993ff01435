"""The terms of the game: the rule, the actions, the agents' motives, the payoffs and the designer's aim."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_args

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.schema import Schema
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Action, Design, Payoffs, ThresholdRule, Ties, WeightRule
from milp_mech.subsidy.data.objectives import FAIRNESS, OBJECTIVES, UTILITY
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.doubts import lowers
from milp_mech.subsidy.reading.outcomes import Quality
from milp_mech.subsidy.reading.values import number, vector

Word = TypeVar("Word", bound=str)

_ONLY_CLASSIFICATION = "applies to classification only; remove it"
_ONLY_REGRESSION = "applies to regression only; remove it"


def read_weight_rule(value: object) -> WeightRule | None:
    if not isinstance(value, str):  # the weights are stated
        return None
    return _keyword(value, "rule.weights", "a vector", get_args(WeightRule))


def read_threshold(
    rule: schemas.RuleSpec, weight_rule: WeightRule | None, classifies: bool
) -> float | ThresholdRule | None:
    key, value, words = "rule.threshold", rule.threshold, get_args(ThresholdRule)
    if not classifies:
        if value is not None:
            raise InputError(f"{key}: {_ONLY_CLASSIFICATION}")
        return None
    if weight_rule is not None:
        allowed = dict.fromkeys(["optimal", weight_rule])
        if value is None:
            return weight_rule
        if not isinstance(value, str) or value not in allowed:
            choices = " or ".join(map(repr, allowed))
            raise InputError(f"{key}: should be {choices}, or left out, when rule.weights is {weight_rule!r}")
    if value is None:
        raise InputError(f"{key}: is required in classification; give {_choices('a number', words)}")
    return _keyword(value, key, "a number", words) if isinstance(value, str) else number(value, key)


def _keyword(value: str, key: str, otherwise: str, words: Sequence[Word]) -> Word:
    if value not in words:
        hint = suggestion(value, list(words))
        raise InputError(f"{key}: should be {_choices(otherwise, words)}, not {value!r:.60}{hint}")
    return words[words.index(value)]


def _choices(first: str, words: Sequence[str]) -> str:
    return f"{', '.join([first, *map(repr, words[:-1])])} or {words[-1]!r}"


def read_weights(
    rule: schemas.RuleSpec, quality: Quality | None, attributes: Sequence[str], classifies: bool
) -> Floats | None:
    """The stated weights, or else theta."""
    key, weights = "quality", None if quality is None else quality.theta
    if not isinstance(rule.weights, str | None):
        key = "rule.weights"
        weights = vector(rule.weights, key, attributes, "attribute", 0)
    if classifies and weights is not None and not weights.any():
        raise InputError(f"{key}: is 0 for every attribute, so the rule gives everyone the same score")
    return weights


def read_actions(
    specs: Mapping[str, schemas.ActionSpec],
    attributes: Sequence[str],
    rule: schemas.RuleSpec,
    weights: Floats | None,
    quality: Quality | None,
    context: Context,
) -> tuple[Action, ...]:
    actions = []
    for name, spec in specs.items():
        key = f"actions.{name}.effect"
        if (effect := context.attempt(vector, spec.effect, key, attributes, "attribute", 0)) is None:
            continue
        if weights is not None and not isinstance(rule.weights, str) and lowers(effect, weights):
            fault = f"lowers the score by {-weights @ effect:.4g} a unit under the rule's weights"
            context.problems.add(key, f"{fault}. {_advice(rule, quality, context.classifies)}")
        actions.append(Action(name, spec.kind == "improvement", effect))
    return tuple(actions)


def _advice(rule: schemas.RuleSpec, quality: Quality | None, classifies: bool) -> str:
    """For an action that lowers the score. To reverse it might be to pay for the bad outcome."""
    if quality is not None and quality.fit is not None and rule.weights is None:
        otherwise = "Otherwise the rows show no gain from this effect: correct or remove it"
        return f"{quality.premise(classifies)}. {otherwise}"
    key = "quality" if rule.weights is None else "rule.weights"
    return f"A higher score must mean a better agent: check the signs of {key} and the effect, or remove it"


def read_agents(context: Context) -> dict[str, Any]:
    """The instance's fields that describe the agents, and the noise in their outcomes."""
    data, noise_variance = context.spec.agents, context.spec.noise_variance or 0.0
    agents = _given(context.section(schemas.AgentsSpec, data, "agents"))
    if context.classifies:
        if "budget" in agents:
            context.problems.add("agents.budget", _ONLY_REGRESSION)
        if noise_variance:
            context.problems.add("noise_variance", _ONLY_REGRESSION)
    else:
        if "reward" in agents:
            context.problems.add("agents.reward", _ONLY_CLASSIFICATION)
        if agents.get("cost_power") == 1 and not _states(data, "budget"):
            reason = "is required when cost_power is 1, or agents would act without end"
            context.problems.add("agents.budget", reason)
    return agents | {"ties": Ties(agents.get("ties", Ties.RECOMMENDED)), "noise_variance": noise_variance}


def read_payoffs(context: Context) -> Payoffs:
    payoffs = _given(context.section(schemas.PayoffsSpec, context.spec.payoffs, "payoffs"))
    for name in payoffs:
        if context.classifies and name == "error_cost":
            context.problems.add(f"payoffs.{name}", _ONLY_REGRESSION)
        if not context.classifies and name in Payoffs().by_decision:
            context.problems.add(f"payoffs.{name}", _ONLY_CLASSIFICATION)
    if not context.classifies and "currency" in payoffs and not _states(context.spec.payoffs, "error_cost"):
        context.problems.add(
            "payoffs.error_cost",
            "is required with a currency, because squared error is not money; give what one unit of "
            f"squared error costs the decision maker, in {payoffs['currency']}",
        )
    return Payoffs(**payoffs)


def read_design(context: Context) -> Design:
    spec = context.section(schemas.DesignSpec, context.spec.design, "design")
    objective = OBJECTIVES.get(spec.objective, UTILITY)  # an unknown one is among the problems
    before = len(context.problems.found)
    stated = _given(context.section(schemas.GapsSpec, spec.fairness, "design.fairness"))
    weights = {gap: weight for gap, weight in stated.items() if weight > 0}
    if objective == FAIRNESS and not stated:
        weights = {"dp" if context.classifies else "quality": 1.0}
    elif objective == FAIRNESS and not weights and len(context.problems.found) == before:
        context.problems.add("design.fairness", "needs a weight above 0 on dp, eo or quality")
    limits = _given(context.section(schemas.GapsSpec, spec.max_gap, "design.max_gap"))
    for name, gaps in (("fairness", weights), ("max_gap", limits)):
        for gap in gaps:
            if not context.classifies and gap != "quality":
                context.problems.add(f"design.{name}.{gap}", "regression has only the quality gap")
    return replace(Design(**_given(spec)), objective=objective, fairness=weights, max_gap=limits)


def _given(section: Schema) -> dict[str, Any]:
    return {name: value for name, value in section if value is not None}


def _states(data: object, name: str) -> bool:
    """Whether a table gives a value for `name`, even a faulty one."""
    return isinstance(data, Mapping) and data.get(name) is not None
