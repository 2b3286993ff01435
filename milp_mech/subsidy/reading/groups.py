"""Groups: their costs, their shares, and their agents under the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.instance import Design, Group
from milp_mech.subsidy.data.objectives import FAIRNESS
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize.exact import shifted
from milp_mech.subsidy.discretize.joint import PIECES, discrepancy
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.outcomes import Quality, read_likelihood
from milp_mech.subsidy.reading.personal import Stated, read_values
from milp_mech.subsidy.reading.populations import Finite, Members, rows_of
from milp_mech.subsidy.reading.rows import Ids
from milp_mech.subsidy.reading.rule import Score
from milp_mech.subsidy.reading.schemas import GroupSpec, StakesSpec
from milp_mech.subsidy.reading.terms import read_reward, read_stakes
from milp_mech.subsidy.reading.traits import Known, Traits, check_effects, with_columns

# A tolerance and a number of pieces. Regression reads only exact moments, so its pieces serve for pictures.
SKETCH = 1e-3, 2_000
_FINER = 8  # how many times as many pieces the population that measures an error has


@dataclass(frozen=True, eq=False)
class GroupReader:
    """What every group is read against. A part with problems is None."""

    context: Context
    actions: Sequence[str]
    shared: Traits[Stated] | None  # with no costs
    quality: Quality | None
    score: Score | None
    design: Design

    def traits(self, name: str, spec: GroupSpec, people: Members | None) -> Traits[Known] | None:
        context, key, before = self.context, f"groups.{name}", len(self.context.problems.found)
        costs = context.attempt(self._costs, spec.costs, f"{key}.costs")
        reward = read_reward(spec.reward, f"{key}.reward", context)
        own = context.section(StakesSpec, spec.payoffs, f"{key}.payoffs")
        stakes = read_stakes(own, f"{key}.payoffs", context)
        if spec.eligible is False:
            context.depart(f"{key}.eligible", "eligibility")
        if self.shared is None or people is None or costs is None or len(context.problems.found) > before:
            return None
        payoffs = dict(zip(StakesSpec.model_fields, self.shared.payoffs, strict=True)) | stakes
        stated = replace(
            self.shared, cost=costs, reward=reward or self.shared.reward, payoffs=[*payoffs.values()]
        )
        traits = context.attempt(with_columns, stated, people, name)
        if self.score is not None:
            context.attempt(check_effects, traits, people, self.actions, self.score.weights)
        return traits

    def read(
        self, name: str, spec: GroupSpec, share: float, people: Members | None, mean: Traits[float] | None
    ) -> Group | None:
        context, key = self.context, f"groups.{name}"
        curve = context.attempt(read_likelihood, spec, f"{key}.likelihood", context, people, self.quality)
        population = context.attempt(self._population, people, PIECES, key=f"{key}.population")
        if people is None or population is None or mean is None:
            return None
        if curve is not None:
            self._check_positives(f"{key}.likelihood", population, curve)
            self._note_errors(name, people, population, curve)
        group = Group(name, share, np.array(mean.cost), population, curve, people.mean, people.covariance)
        if isinstance(people, Finite):
            group = replace(group, points=people.points, point_weights=people.weights)
            if people.rows is not None:
                id_name = people.rows.id or people.rows.table.index_name
                group = replace(group, ids=Ids(people.rows), id_name=id_name)
        return replace(group, attributes=people, eligible=spec.eligible)

    def _costs(self, data: object, key: str) -> list[Stated] | None:
        if not self.actions:
            return None
        return read_values(data, key, self.context, self.actions, "action", "positive")

    def _population(self, people: Members, pieces: int) -> Population | None:
        if self.quality is None or self.score is None:
            return None
        if self.context.classifies:
            population = people.population(
                self.score.weights, self.quality.theta, self.context.tolerance, pieces
            )
            return shifted(population, self.score.intercept)
        if not np.isfinite(people.covariance).all():
            raise InputError("has no finite variance, so the squared error of regression is undefined")
        return people.population(self.score.weights, self.quality.theta, *SKETCH)

    def _check_positives(self, key: str, population: Population, curve: Curve) -> None:
        weighs_eo = self.design.objective == FAIRNESS and "eo" in self.design.fairness
        if (weighs_eo or "eo" in self.design.max_gap) and not curve.mean(*population.quality.T).any():
            self.context.problems.add(key, "gives the group no positives, so the eo gap is undefined")

    def _note_errors(self, name: str, people: Members, population: Population, curve: Curve) -> None:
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
    groups: Mapping[str, GroupSpec], people: Mapping[str, Members | None], context: Context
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
