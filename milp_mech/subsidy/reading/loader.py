"""The steps of a load, in the order in which their problems are reported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from milp_mech.core.errors import InputError
from milp_mech.core.schema import S
from milp_mech.core.source import Problem, Source
from milp_mech.core.text import Doubt
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading import terms
from milp_mech.subsidy.reading.attributes import fitted_columns, read_attributes
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.doubts import doubts
from milp_mech.subsidy.reading.groups import GroupReader, read_shares
from milp_mech.subsidy.reading.outcomes import read_quality
from milp_mech.subsidy.reading.populations import People, read_population, rows_of
from milp_mech.subsidy.reading.rows import check_cover
from milp_mech.subsidy.reading.schemas import MAX_ACTIONS, MAX_GROUPS, ActionSpec, GroupSpec, RuleSpec


def load(source: Source) -> SubsidyInstance:
    context = Context(source)
    rule = context.section(RuleSpec, context.spec.rule, "rule")
    weight_rule = context.attempt(terms.read_weight_rule, rule.weights)
    threshold = context.attempt(terms.read_threshold, rule, weight_rule, context.classifies)
    agents = terms.read_agents(context)
    payoffs = terms.read_payoffs(context)
    design = terms.read_design(context)
    action_specs = _named(ActionSpec, context.spec.actions, "actions", MAX_ACTIONS, context)
    group_specs = _named(GroupSpec, context.spec.groups, "groups", MAX_GROUPS, context)

    attributes = context.attempt(read_attributes, context.spec, rule, action_specs, group_specs)
    if attributes is None:  # every vector and population is checked against the names
        raise InputError(*context.problems.found)
    people = _people(group_specs, attributes, context)
    quality = read_quality(list(people.values()), attributes, context)
    weights = context.attempt(terms.read_weights, rule, quality, attributes, context.classifies)
    actions = terms.read_actions(action_specs, attributes, rule, weights, quality, context)
    shares = read_shares(group_specs, people, context)
    reader = GroupReader(context, list(action_specs), quality, weights, design)
    groups = [reader.read(name, spec, shares[name], people[name]) for name, spec in group_specs.items()]

    context.problems.raise_any()
    assert quality is not None and weights is not None
    instance = SubsidyInstance(
        problem=Problem(context.spec.problem),
        source=source,
        tables=tuple(context.paths),
        attributes=attributes,
        quality=quality.theta,
        weights=weights,
        weight_rule=weight_rule,
        threshold=threshold,
        actions=actions,
        groups=tuple(filter(None, groups)),
        payoffs=payoffs,
        design=design,
        tolerance=context.tolerance,
        **agents,
    )
    notes = dict.fromkeys([*doubts(instance, quality), *context.notes])
    return replace(instance, notes=tuple(sorted(notes, key=lambda note: not isinstance(note, Doubt))))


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
) -> dict[str, People | None]:
    people = {}
    for name, spec in groups.items():
        key = f"groups.{name}.population"
        outcomes = fitted_columns(context.spec.quality, spec.likelihood)
        people[name] = context.attempt(read_population, spec.population, key, context, attributes, outcomes)
    check_cover(rows_of(people), context)
    return people
