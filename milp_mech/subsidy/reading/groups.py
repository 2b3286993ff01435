"""Groups: their costs, their shares, and their agents under the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Design, Group
from milp_mech.subsidy.data.objectives import FAIRNESS
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize.joint import PIECES, discrepancy
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.outcomes import Quality, read_likelihood
from milp_mech.subsidy.reading.populations import Finite, People, rows_of
from milp_mech.subsidy.reading.schemas import GroupSpec
from milp_mech.subsidy.reading.values import vector

# A tolerance and a number of pieces. Regression reads only exact moments, so its pieces serve for pictures.
SKETCH = 1e-3, 2_000
_FINER = 8  # how many times as many pieces the population that measures an error has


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
