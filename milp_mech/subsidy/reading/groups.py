"""Groups: their costs, their shares, and their agents under the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.instance import Group
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.discretize import discrepancy, logistic
from milp_mech.subsidy.discretize.joint import PIECES
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.outcomes import Quality, read_likelihood
from milp_mech.subsidy.reading.populations import Finite, People
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.values import vector

# Regression reads only the exact mean and covariance, so its pieces serve for pictures alone.
SKETCH = 1e-3, 2_000
_FINER = 8  # how many times as many pieces the population that measures an error has


@dataclass(frozen=True, eq=False)
class Setting:
    """What every group is read against. A part with problems is None."""

    classifies: bool
    actions: Sequence[str]
    quality: Quality | None
    fitted: bool
    weights: Floats | None
    tolerance: float
    uses_eo: bool


def read_group(
    name: str, spec: schemas.Group, share: float, people: People | None, setting: Setting, context: Context
) -> Group | None:
    key, costs = f"groups.{name}", None
    if spec.costs is not None and setting.actions:
        costs = context.attempt(
            partial(vector, positive=True), spec.costs, f"{key}.costs", setting.actions, "action"
        )
    curve = context.attempt(_likelihood, spec.likelihood, f"{key}.likelihood", people, setting, context)
    if people is None or setting.quality is None or setting.weights is None:
        return None
    rule = setting.weights, setting.quality.theta
    population = context.attempt(_population, people, rule, setting, key=f"{key}.population")
    if population is None or costs is None:
        return None
    if curve is not None:
        if setting.uses_eo and not curve.mean(*population.quality.T).any():
            context.problems.add(
                f"{key}.likelihood", "gives the group no positives, so the eo gap is undefined"
            )
        _report_error(name, people, population, curve, rule, setting.tolerance, context)
    points, weights = (people.points, people.weights) if isinstance(people, Finite) else (None, None)
    return Group(
        name, share, costs, population, curve, people.mean, people.covariance, points, weights, people
    )


def rows_of(people: Mapping[str, People | None]) -> dict[str, Selection]:
    return {name: p.rows for name, p in people.items() if isinstance(p, Finite) and p.rows is not None}


def read_shares(
    stated: Mapping[str, float | None], people: Mapping[str, People | None], context: Context
) -> Floats:
    """Shares as stated, or else by the weight of the groups' rows, or else equal."""
    absent = [name for name, share in stated.items() if share is None]
    shares = np.array([share or 1.0 for share in stated.values()])
    if len(absent) == len(stated) == len(rows_of(people)):
        shares = np.array([p.weights.sum() for p in people.values() if isinstance(p, Finite)])
    elif len(absent) == len(stated) > 1:
        context.notes.append("No group states its share, so the groups are taken to be equally large.")
    elif len(stated) > 1:
        faulty = {problem.partition(": ")[0] for problem in context.problems.found}
        for key in (f"groups.{name}.share" for name in absent):
            if key not in faulty:
                context.problems.add(key, "is required, because another group states its share")
    return shares / shares.sum()


def _likelihood(
    data: Any, key: str, people: People | None, setting: Setting, context: Context
) -> Curve | None:
    if not setting.classifies:
        if data is not None:
            raise InputError(f"{key}: regression has no labels, and so no likelihood; remove it")
        return None
    if data is not None:
        return read_likelihood(data, key, context, people, setting.quality, setting.tolerance)
    if not setting.fitted:
        raise InputError(f"{key}: is required in classification")
    if setting.quality is None or setting.quality.intercept is None:
        return None
    return logistic(-setting.quality.intercept, 1.0, tolerance=setting.tolerance)


def _population(people: People, rule: tuple[Floats, Floats], setting: Setting) -> Population:
    if setting.classifies:
        return people.population(*rule, setting.tolerance, PIECES)
    if not np.isfinite(people.covariance).all():
        raise InputError("has no finite variance, so the squared error of regression is undefined")
    return people.population(*rule, *SKETCH)


def _report_error(
    name: str,
    people: People,
    population: Population,
    curve: Curve,
    rule: tuple[Floats, Floats],
    tolerance: float,
    context: Context,
) -> None:
    if population.error is None:
        finer = people.population(*rule, tolerance, _FINER * PIECES)
        estimate = max(discrepancy(population, finer, curve), tolerance)
        context.notes.append(
            f"The joint law of score and quality in group {name} is approximated by {len(population.mass):,} "
            f"pieces, so no bound is claimed. Against a finer approximation, its rates differ by about "
            f"{estimate:.1g}."
        )
    for part, error in (("population", population.error or 0), ("likelihood", curve.error)):
        if error > 1.1 * tolerance:
            context.notes.append(
                f"The {part} of group {name} is fitted to within {error:.2g}, short of the tolerance "
                f"of {tolerance:g}."
            )
