"""From an instance as written to a checked SubsidyInstance, with all its problems reported at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Problem, Source
from milp_mech.core.schema import S
from milp_mech.core.text import Doubt
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Design, Group, SubsidyInstance
from milp_mech.subsidy.data.objectives import FAIRNESS
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize.joint import PIECES, discrepancy
from milp_mech.subsidy.reading import terms
from milp_mech.subsidy.reading.context import Context, fitted_columns, read_attributes
from milp_mech.subsidy.reading.outcomes import Quality, read_likelihood, read_quality
from milp_mech.subsidy.reading.populations import Finite, People, read_population, rows_of
from milp_mech.subsidy.reading.reweighting import SKETCH
from milp_mech.subsidy.reading.rows import check_cover
from milp_mech.subsidy.reading.schemas import MAX_ACTIONS, MAX_GROUPS, ActionSpec, GroupSpec, RuleSpec, vector
from milp_mech.subsidy.reading.terms import doubts

_FINER = 8  # how many times as many pieces the population that measures an error has


def load(source: Source) -> SubsidyInstance:
    """The steps are in the order in which their problems are reported."""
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


@dataclass(frozen=True, eq=False)
class GroupReader:
    """What every group is read against. A part with problems is None."""

    context: Context
    actions: Sequence[str]
    quality: Quality | None
    weights: Floats | None
    design: Design

    def read(self, name: str, spec: GroupSpec, share: float, people: People | None) -> Group | None:
        context, key = self.context, f"groups.{name}"
        costs = context.attempt(self._costs, spec.costs, f"{key}.costs")
        curve = context.attempt(read_likelihood, spec, f"{key}.likelihood", context, people, self.quality)
        population = context.attempt(self._population, people, PIECES, key=f"{key}.population")
        if people is None or population is None or costs is None:
            return None
        if curve is not None:
            self._check_positives(f"{key}.likelihood", population, curve)
            self._note_errors(name, people, population, curve)
        points, weights = (people.points, people.weights) if isinstance(people, Finite) else (None, None)
        return Group(
            name, share, costs, population, curve, people.mean, people.covariance, points, weights, people
        )

    def _costs(self, data: object, key: str) -> Floats | None:
        return vector(data, key, self.actions, "action", positive=True) if self.actions else None

    def _population(self, people: People, pieces: int) -> Population | None:
        if self.quality is None or self.weights is None:
            return None
        if self.context.classifies:
            return people.population(self.weights, self.quality.theta, self.context.tolerance, pieces)
        if not np.isfinite(people.covariance).all():
            raise InputError("has no finite variance, so the squared error of regression is undefined")
        return people.population(self.weights, self.quality.theta, *SKETCH)

    def _check_positives(self, key: str, population: Population, curve: Curve) -> None:
        weighs_eo = self.design.objective == FAIRNESS and "eo" in self.design.fairness
        if (weighs_eo or "eo" in self.design.max_gap) and not curve.mean(*population.quality.T).any():
            self.context.problems.add(key, "gives the group no positives, so the eo gap is undefined")

    def _note_errors(self, name: str, people: People, population: Population, curve: Curve) -> None:
        tolerance = self.context.tolerance
        if population.error is None and (finer := self._population(people, _FINER * PIECES)):
            estimate = max(discrepancy(population, finer, curve), tolerance)
            self.context.notes.append(
                f"The joint law of score and quality in group {name} is approximated by "
                f"{len(population.mass):,} pieces, so no bound is claimed. Against a finer approximation, "
                f"its rates differ by about {estimate:.1g}."
            )
        for part, error in (("population", population.error or 0), ("likelihood", curve.error)):
            if error > 1.1 * tolerance:
                self.context.notes.append(
                    f"The {part} of group {name} is fitted to within {error:.2g}, short of the tolerance "
                    f"of {tolerance:g}."
                )


def read_shares(
    groups: Mapping[str, GroupSpec], people: Mapping[str, People | None], context: Context
) -> dict[str, float]:
    """Shares as stated, or else by the weight of the groups' rows, or else equal."""
    absent = [f"groups.{name}.share" for name, spec in groups.items() if spec.share is None]
    shares = np.array([spec.share or 1.0 for spec in groups.values()])
    if len(absent) == len(groups) == len(rows_of(people)):
        shares = np.array([group.weights.sum() for group in people.values() if isinstance(group, Finite)])
    elif len(absent) == len(groups) > 1:
        context.notes.append("No group states its share, so the groups are taken to be equally large.")
    elif len(groups) > 1:
        faulty = {problem.partition(": ")[0] for problem in context.problems.found}
        for key in absent:
            if key not in faulty:
                context.problems.add(key, "is required, because another group states its share")
    return dict(zip(groups, (shares / shares.sum()).tolist(), strict=True))
