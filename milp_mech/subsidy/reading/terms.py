"""The terms of the game: the actions, the agents' motives, the payoffs and the designer's aim."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.schema import Schema, is_real
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Design, Payoffs, Ties
from milp_mech.subsidy.data.objectives import FAIRNESS, OBJECTIVES, UTILITY
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.allowed import read_terms
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.doubts import lowers
from milp_mech.subsidy.reading.outcomes import Quality
from milp_mech.subsidy.reading.personal import Stated, read_value, read_values
from milp_mech.subsidy.reading.populations import Finite, Members
from milp_mech.subsidy.reading.values import by_name, part

_ONLY_CLASSIFICATION = "applies to classification only; remove it"
_ONLY_REGRESSION = "applies to regression only; remove it"


class StatedAction(NamedTuple):
    effect: Sequence[Stated]
    limit: Stated
    fixed_cost: Stated


def read_actions(
    specs: Mapping[str, schemas.ActionSpec],
    attributes: Sequence[str],
    rule: schemas.RuleSpec,
    weights: Floats | None,
    quality: Quality | None,
    context: Context,
) -> list[StatedAction]:
    actions = []
    for name, spec in specs.items():
        key = f"actions.{name}.effect"
        effect = context.attempt(_effect, spec, f"actions.{name}", attributes, context)
        bounds = _limit(spec, f"actions.{name}", context), _fixed_cost(spec, f"actions.{name}", context)
        if effect is None:
            continue
        is_known = weights is not None and not isinstance(rule.weights, str) and all(map(is_real, effect))
        if is_known and weights is not None and lowers(np.array(effect), weights):
            fault = f"lowers the score by {-weights @ np.array(effect):.4g} a unit under the rule's weights"
            context.problems.add(key, f"{fault}. {_advice(rule, quality, context)}")
        actions.append(StatedAction(effect, *bounds))
    return actions


def _effect(
    spec: schemas.ActionSpec, key: str, attributes: Sequence[str], context: Context
) -> list[Stated] | None:
    data = context.with_score(spec.effect, attributes)
    if context.score_column is None:
        if spec.score is not None:
            raise InputError(f"{key}.score: goes with rule.score; under weights it follows from the effect")
        if data is None:
            raise InputError(f"{key}.effect: is required")
    elif by_name(data) is not None or data is None:
        in_effect = any(name in (by_name(data) or ()) for name in (schemas.SCORE, "column"))
        if in_effect and spec.score is not None:
            raise InputError(f"{key}.score: is given in the effect too; remove one")
        if not in_effect and spec.score is None:
            raise InputError(f"{key}.score: is required with rule.score; give what one unit adds to it")
    effect = read_values(
        {} if data is None else data, f"{key}.effect", context, attributes, "attribute", "any"
    )
    if spec.score is not None:
        effect[-1] = read_value(spec.score, f"{key}.score", context, "any")
    return effect


def _limit(spec: schemas.ActionSpec, key: str, context: Context) -> Stated:
    if spec.whole:
        context.depart(f"{key}.whole", "whole units")
        if spec.limit is None and context.classifies:
            context.problems.add(
                f"{key}.limit", "is required with whole units; give the most that one may buy"
            )
    limit = context.attempt(read_value, spec.limit, f"{key}.limit", context, "non-negative")
    if limit is None:
        return math.inf
    context.departures[f"{key}.limit"] = True  # regression takes a number too
    return limit


def _fixed_cost(spec: schemas.ActionSpec, key: str, context: Context) -> Stated:
    cost = context.attempt(read_value, spec.fixed_cost, f"{key}.fixed_cost", context, "non-negative")
    if cost and is_real(cost):
        context.depart(f"{key}.fixed_cost", "a fixed cost")
    return cost or 0.0


def _advice(rule: schemas.RuleSpec, quality: Quality | None, context: Context) -> str:
    """For an action that lowers the score. To reverse it might be to pay for the bad outcome."""
    if context.score_column is not None:
        return (
            "A higher score must be better: if a lower one is, give rule.score and the effect the other sign"
        )
    if context.has_model:
        return "If the model predicts the bad outcome, name its good class with rule.positive, such as 0"
    if quality is not None and quality.fit is not None and rule.weights is None:
        otherwise = "Otherwise the rows show no gain from this effect: correct or remove it"
        return f"{quality.premise(context.classifies)}. {otherwise}"
    key = "quality" if rule.weights is None else "rule.weights"
    return f"A higher score must mean a better agent: check the signs of {key} and the effect, or remove it"


def read_agents(context: Context) -> dict[str, Any]:
    """The instance's fields that describe the agents, and the noise in their outcomes."""
    data, noise_variance = context.spec.agents, context.spec.noise_variance or 0.0
    agents = _given(context.section(schemas.AgentsSpec, data, "agents"))
    agents.pop("reward", None)
    if agents.get("aware", 1) < 1:
        context.depart("agents.aware", "awareness")
    if context.classifies:
        if "budget" in agents:
            context.problems.add("agents.budget", _ONLY_REGRESSION)
        if noise_variance:
            context.problems.add("noise_variance", _ONLY_REGRESSION)
    elif agents.get("cost_power") == 1 and not _states(data, "budget"):
        reason = "is required when cost_power is 1, or agents would act without end"
        context.problems.add("agents.budget", reason)
    return agents | {"ties": Ties(agents.get("ties", Ties.RECOMMENDED)), "noise_variance": noise_variance}


def read_reward(data: object, key: str, context: Context) -> Stated | None:
    if data is not None and not context.classifies:
        context.problems.add(key, _ONLY_CLASSIFICATION)
        return None
    return context.attempt(read_value, data, key, context, "positive")


def read_stakes(spec: schemas.StakesSpec, key: str, context: Context) -> dict[str, Stated]:
    """Those of the four decisions' payoffs that are stated."""
    stakes = {}
    for name in schemas.StakesSpec.model_fields:
        if (data := getattr(spec, name)) is not None and not context.classifies:
            context.problems.add(f"{key}.{name}", _ONLY_CLASSIFICATION)
        elif (value := context.attempt(read_value, data, f"{key}.{name}", context, "any")) is not None:
            stakes[name] = value
    return stakes


def read_payoffs(context: Context) -> tuple[Payoffs, list[Stated]]:
    """The payoffs but for those of the four decisions, and then those."""
    spec = context.section(schemas.PayoffsSpec, context.spec.payoffs, "payoffs")
    stakes = Payoffs().by_decision | read_stakes(spec, "payoffs", context)
    payoffs = {name: value for name, value in _given(spec).items() if name not in stakes}
    if context.classifies and "error_cost" in payoffs:
        context.problems.add("payoffs.error_cost", _ONLY_REGRESSION)
    if not context.classifies and "currency" in payoffs and not _states(context.spec.payoffs, "error_cost"):
        context.problems.add(
            "payoffs.error_cost",
            "is required with a currency, because squared error is not money; give what one unit of "
            f"squared error costs the decision maker, in {payoffs['currency']}",
        )
    return Payoffs(**payoffs), list(stakes.values())


def read_design(context: Context, actions: Mapping[str, schemas.ActionSpec]) -> Design:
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
    terms = read_terms(spec.terms, [name for name, one in actions.items() if one.kind != "gaming"], context)
    return replace(Design(**_given(spec)), objective=objective, fairness=weights, max_gap=limits, terms=terms)


def with_budget(
    design: Design, payoffs: Payoffs, people: Sequence[Members | None], context: Context
) -> tuple[Design, Payoffs]:
    """A budget in all is a limit on the mean subsidy. With no budget, rows may be a mere sample."""
    if design.budget is None or None in people:
        return design, payoffs
    weights = [group.weights for group in people if isinstance(group, Finite) and group.rows]
    if not _states(context.spec.payoffs, "applicants"):
        if len(weights) == len(people):
            payoffs = replace(payoffs, applicants=float(sum(map(np.sum, weights))))
        else:
            reason = "is required with design.budget, which is a total, unless every population is rows"
            context.problems.add("payoffs.applicants", reason)
    if not payoffs.applicants:
        return design, payoffs
    stated = math.inf if design.max_subsidy is None else design.max_subsidy
    return replace(design, max_subsidy=min(stated, design.budget / payoffs.applicants)), payoffs


def _given(section: Schema) -> dict[str, Any]:
    return {name: value for name, value in section if value is not None}


def _states(data: object, name: str) -> bool:
    """Whether a table gives a value for `name`, even a faulty one."""
    return part(data, name) is not None
