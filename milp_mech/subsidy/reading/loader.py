"""The steps of a load, in the order in which their problems are reported."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.schema import S
from milp_mech.core.source import Problem, Source
from milp_mech.core.text import Doubt
from milp_mech.subsidy.data.instance import Action, SubsidyInstance
from milp_mech.subsidy.reading import terms
from milp_mech.subsidy.reading.attributes import fitted_columns, read_attributes
from milp_mech.subsidy.reading.bands import awaits_scores, within_band
from milp_mech.subsidy.reading.by_person import with_people
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.doubts import doubts
from milp_mech.subsidy.reading.groups import GroupReader, read_shares
from milp_mech.subsidy.reading.linear_model import model_key, with_model_as_numbers
from milp_mech.subsidy.reading.outcomes import read_quality
from milp_mech.subsidy.reading.personal import personal_columns
from milp_mech.subsidy.reading.populations import Members, read_population, rows_of
from milp_mech.subsidy.reading.ranges import Ranges, check_within, lost_defaults, read_ranges
from milp_mech.subsidy.reading.rows import check_cover
from milp_mech.subsidy.reading.rule import (
    Score,
    check_keys,
    check_log_odds,
    read_score,
    read_threshold,
    read_weight_rule,
)
from milp_mech.subsidy.reading.schemas import MAX_ACTIONS, MAX_GROUPS, SCORE, ActionSpec, GroupSpec, RuleSpec
from milp_mech.subsidy.reading.traits import Traits, mean_of_groups, means
from milp_mech.subsidy.reading.uncertainty import read_uncertainty
from milp_mech.subsidy.reading.values import part


def load(source: Source) -> SubsidyInstance:
    has_model = model_key(source) is not None
    source = with_model_as_numbers(source)
    context = Context(source, has_model=has_model)
    rule = context.section(RuleSpec, context.spec.rule, "rule")
    check_keys(rule, context)
    weight_rule = context.attempt(read_weight_rule, rule.weights)
    threshold = context.attempt(read_threshold, rule, weight_rule, context.classifies)
    agents = terms.read_agents(context)
    reward = terms.read_reward(part(context.spec.agents, "reward"), "agents.reward", context) or 1.0
    payoffs, stakes = terms.read_payoffs(context)
    action_specs = _named(ActionSpec, context.spec.actions, "actions", MAX_ACTIONS, context)
    design = terms.read_design(context, action_specs)
    uncertainty = read_uncertainty(list(action_specs), context)
    group_specs = _named(GroupSpec, context.spec.groups, "groups", MAX_GROUPS, context)

    attributes = context.attempt(read_attributes, context.spec, rule, action_specs, group_specs)
    if attributes is None:  # every vector and population is checked against the names
        raise InputError(*context.problems.found)
    people = _people(group_specs, attributes, context)
    quality = read_quality(list(people.values()), attributes, context)
    score = context.attempt(read_score, rule, quality, attributes, context)
    weights = None if score is None else score.weights
    context.attempt(check_log_odds, rule, list(people.values()), context)
    if score is not None and any(map(awaits_scores, people.values())):
        people = _parted_by_score(people, None if weight_rule else score, context)
    ranges = _ranges(people, attributes, context)
    design, payoffs = terms.with_budget(design, payoffs, list(people.values()), context)
    actions = terms.read_actions(action_specs, attributes, rule, weights, quality, context)
    shares = read_shares(group_specs, people, context)
    shared = None
    if actions and len(actions) == len(action_specs):
        effects, limits, fixed_costs = zip(*actions, strict=True)
        shared = Traits(reward, stakes, (), fixed_costs, limits, effects)
    reader = GroupReader(context, list(action_specs), shared, quality, score, design)
    traits, averages, groups = {}, {}, []
    for name, spec in group_specs.items():
        members = people[name]
        if (own := reader.traits(name, spec, members)) and members:
            traits[name], averages[name] = own, means(own, members)
        groups.append(reader.read(name, spec, shares[name], members, averages.get(name)))

    context.problems.raise_any()
    assert quality is not None and score is not None
    _notice_differences(group_specs, averages, context)
    overall = mean_of_groups(list(averages.values()), np.array(list(shares.values())))
    instance = SubsidyInstance(
        problem=Problem(context.spec.problem),
        source=source,
        tables=tuple(context.paths),
        attributes=attributes,
        quality=quality.theta,
        weights=score.weights,
        intercept=score.intercept,
        weight_rule=weight_rule,
        threshold=threshold,
        actions=tuple(map(_action, action_specs.items(), overall.effect, actions)),
        groups=tuple(filter(None, groups)),
        reward=overall.reward,
        payoffs=replace(payoffs, **dict[str, Any](zip(payoffs.by_decision, overall.payoffs, strict=True))),
        design=design,
        uncertainty=uncertainty,
        tolerance=context.tolerance,
        departures=tuple(context.departures),
        **agents,
    )
    if context.classifies:
        instance = with_people(instance, traits, rows_of(people), ranges, any(context.departures.values()))
        context.notes += lost_defaults(instance, traits, rows_of(people), ranges)
    notes = dict.fromkeys([*doubts(instance, quality), *context.notes])
    return replace(instance, notes=tuple(sorted(notes, key=lambda note: not isinstance(note, Doubt))))


def _action(named: tuple[str, ActionSpec], effect: Sequence[float], stated: terms.StatedAction) -> Action:
    name, spec = named
    limit = stated.limit if isinstance(stated.limit, float) else math.inf
    return Action(name, spec.kind == "improvement", np.array(effect), limit, spec.whole)


def _notice_differences(
    specs: Mapping[str, GroupSpec], averages: Mapping[str, Traits[float]], context: Context
) -> None:
    """A reward or payoffs that every group has are still the paper's game."""
    for key in ("reward", "payoffs"):
        first, *others = (getattr(mean, key) for mean in averages.values())
        if any(other != first for other in others):
            stating = [name for name, spec in specs.items() if getattr(spec, key) is not None]
            context.departures |= {f"groups.{name}.{key}": True for name in stating}


def _ranges(people: Mapping[str, Members | None], attributes: Sequence[str], context: Context) -> Ranges:
    ranges = context.attempt(read_ranges, context.spec.ranges, attributes, context) or {}
    if context.score_column is not None:
        ranges = {SCORE: (), **ranges}  # a default would be of the column, which may have another scale
    for name, members in people.items() if context.classifies else ():
        context.attempt(check_within, members, name, attributes, ranges)
    return ranges


def _named(schema: type[S], data: object, key: str, limit: int, context: Context) -> dict[str, S]:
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


def _people(
    groups: Mapping[str, GroupSpec], attributes: Sequence[str], context: Context
) -> dict[str, Members | None]:
    people = {}
    for name, spec in groups.items():
        key = f"groups.{name}.population"
        outcomes = [
            *fitted_columns(context.spec.quality, spec.likelihood),
            *personal_columns(context.spec, spec),
        ]
        people[name] = context.attempt(read_population, spec.population, key, context, attributes, outcomes)
    if not any(map(awaits_scores, people.values())):
        check_cover(rows_of(people), context)
    return people


def _parted_by_score(
    people: Mapping[str, Members | None], score: Score | None, context: Context
) -> dict[str, Members | None]:
    parted = dict(people)
    for name in [name for name, members in people.items() if awaits_scores(members)]:
        parted[name] = context.attempt(
            within_band, people[name], score, f"groups.{name}.population.where.score"
        )
    check_cover(rows_of(parted), context)
    return parted
