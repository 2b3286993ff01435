"""From an instance as written to a checked SubsidyInstance, with all its problems reported at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.source import Problem, Source
from milp_mech.core.text import Doubt
from milp_mech.subsidy.data.instance import Action, Design, SubsidyInstance
from milp_mech.subsidy.data.objectives import FAIRNESS
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.attributes import attribute_names, fitted_columns, is_fit
from milp_mech.subsidy.reading.context import Context, S
from milp_mech.subsidy.reading.doubts import doubts, lowers
from milp_mech.subsidy.reading.groups import Setting, read_group, read_shares, rows_of
from milp_mech.subsidy.reading.outcomes import Quality, fit_quality
from milp_mech.subsidy.reading.populations import People, read_population
from milp_mech.subsidy.reading.rows import check_cover
from milp_mech.subsidy.reading.terms import (
    read_agents,
    read_design,
    read_payoffs,
    read_threshold,
    read_weight_rule,
)
from milp_mech.subsidy.reading.values import vector

MAX_ACTIONS = 100
MAX_GROUPS = 200


def load(source: Source) -> SubsidyInstance:
    context = Context(source)
    document = context.section(schemas.Document, source.spec, "")
    classifies = document.problem != "regression"
    rule = context.section(schemas.Rule, document.rule, "rule")
    weight_rule = context.attempt(read_weight_rule, rule.weights)
    threshold = context.attempt(read_threshold, rule.threshold, classifies, weight_rule)
    agents = read_agents(document, classifies, context)
    payoffs = read_payoffs(document.payoffs, classifies, context)
    design = read_design(document.design, classifies, context)
    action_specs = _named(schemas.Action, document.actions, "actions", MAX_ACTIONS, context)
    group_specs = _named(schemas.Group, document.groups, "groups", MAX_GROUPS, context)

    attributes = _attributes(document, rule, action_specs, group_specs, context)
    people = _people(group_specs, document.quality, attributes, context)
    quality = _quality(document.quality, list(people.values()), attributes, classifies, context)
    chosen = isinstance(rule.weights, str)
    weights = context.attempt(_weights, None if chosen else rule.weights, quality, attributes, classifies)
    advice = _advice(quality, rule.weights is not None, classifies)
    actions = [
        context.attempt(_action, name, spec, attributes, None if chosen else weights, advice)
        for name, spec in action_specs.items()
    ]
    shares = read_shares({name: spec.share for name, spec in group_specs.items()}, people, context)
    tolerance, fitted = document.tolerance or DEFAULT_TOLERANCE, is_fit(document.quality)
    setting = Setting(classifies, list(action_specs), quality, fitted, weights, tolerance, _uses_eo(design))
    groups = [
        read_group(name, spec, float(share), people[name], setting, context)
        for (name, spec), share in zip(group_specs.items(), shares, strict=True)
    ]

    context.problems.raise_any()
    assert quality is not None and weights is not None
    instance = SubsidyInstance(
        problem=Problem(document.problem),
        source=source,
        tables=tuple(context.paths),
        notes=tuple(context.notes),
        attributes=attributes,
        quality=quality.theta,
        weights=weights,
        weight_rule=weight_rule,
        threshold=threshold,
        actions=tuple(filter(None, actions)),
        groups=tuple(filter(None, groups)),
        payoffs=payoffs,
        design=design,
        tolerance=tolerance,
        **agents,
    )
    notes = dict.fromkeys([*doubts(instance, quality), *instance.notes])
    return replace(instance, notes=tuple(sorted(notes, key=lambda note: not isinstance(note, Doubt))))


def _named(schema: type[S], data: Any, key: str, limit: int, context: Context) -> dict[str, S]:
    """The tables under `actions` or `groups`, by name."""
    if data is None:
        return {}
    if not isinstance(data, Mapping) or not data:
        context.problems.add(key, f"should hold at least one named table, such as [{key}.NAME]")
    elif len(data) > limit:
        context.problems.add(key, f"has {len(data):,} entries; the limit is {limit}")
    elif wrong := [name for name in data if not isinstance(name, str) or not name.strip()]:
        context.problems.add(key, f"a name should be text that is not empty, not {wrong[0]!r}")
    else:
        return {name: context.section(schema, table, f"{key}.{name}") for name, table in data.items()}
    return {}


def _attributes(
    document: schemas.Document,
    rule: schemas.Rule,
    actions: Mapping[str, schemas.Action],
    groups: Mapping[str, schemas.Group],
    context: Context,
) -> tuple[str, ...]:
    populations = {f"groups.{name}.population": spec.population for name, spec in groups.items()}
    effects = [spec.effect for spec in actions.values()]
    given = document.attributes, document.quality, rule.weights, populations, effects
    names = context.attempt(attribute_names, *given)
    if names is None:
        # Every vector and population is checked against the names.
        raise InputError(*context.problems.found)
    return names


def _people(
    groups: Mapping[str, schemas.Group], quality: Any, attributes: Sequence[str], context: Context
) -> dict[str, People | None]:
    people: dict[str, People | None] = dict.fromkeys(groups)
    for name, spec in groups.items():
        if spec.population is not None:
            key, outcomes = f"groups.{name}.population", fitted_columns(quality, spec.likelihood)
            people[name] = context.attempt(
                read_population, spec.population, key, context, attributes, outcomes
            )
    check_cover(rows_of(people), context)
    return people


def _quality(
    data: Any, people: Sequence[People | None], attributes: Sequence[str], classifies: bool, context: Context
) -> Quality | None:
    if not is_fit(data):
        theta = None if data is None else context.attempt(vector, data, "quality", attributes, "attribute", 0)
        return None if theta is None else Quality(theta)
    spec = context.section(schemas.Fit, data, "quality")
    if not people or None in people:
        return None
    return context.attempt(fit_quality, spec, people, attributes, classifies, context, key="quality.fit")


def _weights(
    data: Any, quality: Quality | None, attributes: Sequence[str], classifies: bool
) -> Floats | None:
    if data is None:
        key, weights = "quality", None if quality is None else quality.theta
    else:
        key, weights = "rule.weights", vector(data, "rule.weights", attributes, "attribute", 0)
    if classifies and weights is not None and not weights.any():
        raise InputError(f"{key}: is 0 for every attribute, so the rule gives everyone the same score")
    return weights


def _action(
    name: str, spec: schemas.Action, attributes: Sequence[str], weights: Floats | None, advice: str
) -> Action | None:
    if spec.effect is None:
        return None
    key = f"actions.{name}.effect"
    effect = vector(spec.effect, key, attributes, "attribute", 0)
    if weights is not None and lowers(effect, weights):
        raise InputError(
            f"{key}: lowers the score by {-weights @ effect:.4g} a unit under the rule's weights. {advice}"
        )
    return Action(name, spec.kind == "improvement", effect)


def _advice(quality: Quality | None, states_weights: bool, classifies: bool) -> str:
    """For an action that lowers the score. To reverse it might be to pay for the bad outcome."""
    if quality is not None and quality.fit is not None and not states_weights:
        otherwise = "Otherwise the rows show no gain from this effect: correct or remove it"
        return f"{quality.premise(classifies)}. {otherwise}"
    key = "rule.weights" if states_weights else "quality"
    return f"A higher score must mean a better agent: check the signs of {key} and the effect, or remove it"


def _uses_eo(design: Design) -> bool:
    return "eo" in design.max_gap or (design.objective == FAIRNESS and "eo" in design.fairness)
