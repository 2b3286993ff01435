"""Populations given as scipy.stats families or as a multivariate normal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems
from milp_mech.core.source import suggestion
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.discretize import from_independent, from_normal
from milp_mech.subsidy.discretize.laws import Law
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import strictly
from milp_mech.subsidy.reading.values import array, is_pandas, listed, vector

_NORMALS = ("norm", "normal")
# scipy computes these CDFs one value at a time, and knots need some 100,000 values.
_SLOW = frozenset({
    "gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "ksone", "kstwo", "levy_stable",
    "norminvgauss", "studentized_range",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class Distribution:
    mean: Floats
    covariance: Floats
    laws: Sequence[Law] | None = None  # None for a normal, which needs no scipy

    def population(self, weights: Floats, quality: Floats, tolerance: float, pieces: int) -> Population:
        if self.laws is None:
            return from_normal(self.mean, self.covariance, weights, quality, tolerance, pieces)
        return from_independent(self.laws, weights, quality, tolerance, pieces)

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        if self.laws is None:
            return rng.multivariate_normal(self.mean, self.covariance, size, check_valid="ignore")
        return np.column_stack([law.rvs(size, random_state=rng) for law in self.laws]).astype(float)


def read_distribution(data: Mapping[str, Any], key: str, attributes: Sequence[str]) -> Distribution:
    if isinstance(data["distribution"], str) and data["distribution"] == "multivariate_normal":
        return _multivariate_normal(strictly(schemas.Normal, data, key), key, attributes)
    entries = _entries(data, key, attributes)
    problems = Problems()
    normal = all(entry["distribution"] in _NORMALS for entry in entries.values())
    parts = []
    for place, entry in entries.items():
        with problems.under():
            parts.append(_normal(entry, place) if normal else _family(entry, place))
    problems.raise_any()
    if normal:
        return Distribution(np.array([p["loc"] for p in parts]), np.diag([p["scale"] ** 2 for p in parts]))
    with np.errstate(all="ignore"):
        mean, variance = np.array([law.stats("mv") for law in parts], float).T
    return Distribution(mean, np.diag(variance), parts)


def _entries(data: Mapping[str, Any], key: str, attributes: Sequence[str]) -> dict[str, Mapping[str, Any]]:
    """One table of a family and its parameters for each attribute, by its key."""
    given = data["distribution"]
    if isinstance(given, Mapping | list | tuple):
        strictly(schemas.Independent, data, key)
        if isinstance(given, Mapping) and set(given) != set(attributes):
            raise InputError(f"{key}.distribution: should have one entry for each of {listed(attributes)}")
        places = attributes if isinstance(given, Mapping) else range(len(given))
        entries = {f"{key}.distribution.{place}": given[place] for place in places}  # type: ignore[index]
    else:
        entries = {key: data}
    if len(entries) != len(attributes):
        raise InputError(
            f"{key}.distribution: has length {len(entries)}, but should list one family for each attribute: "
            f"{listed(attributes)}"
        )
    tables = {place: e if isinstance(e, Mapping) else {"distribution": e} for place, e in entries.items()}
    for place, table in tables.items():
        if not isinstance(table.get("distribution"), str):
            raise InputError(f'{place}.distribution: should name a scipy.stats family, such as "beta"')
    return tables


def _parameters(
    entry: Mapping[str, Any], key: str, shapes: Sequence[str], defaults: Mapping[str, float]
) -> Any:
    given = {name: value for name, value in entry.items() if name != "distribution"}
    names = [*shapes, *defaults]
    kind = f"parameter of {entry['distribution']}, which takes {', '.join(names)}"
    values = dict(zip(names, vector({**defaults, **given}, key, names, kind).tolist(), strict=True))
    if values.get("scale", 1) <= 0:
        raise InputError(f"{key}.scale: should be greater than 0, not {values['scale']:g}")
    return values


def _normal(entry: Mapping[str, Any], key: str) -> Any:
    return _parameters(entry, key, [], {"loc": 0, "scale": 1})


def _family(entry: Mapping[str, Any], key: str) -> Law:
    from scipy import stats

    name = "norm" if entry["distribution"] in _NORMALS else entry["distribution"]
    kinds = (stats.rv_continuous, stats.rv_discrete)
    families = {known: family for known, family in vars(stats).items() if isinstance(family, kinds)}
    if name not in families:
        hint = suggestion(name, [*families, "multivariate_normal"])
        raise InputError(f"{key}.distribution: scipy.stats has no family {name!r}{hint}")
    if name in _SLOW:
        raise InputError(f"{key}.distribution: {name} is too slow to evaluate; give its CDF as x and cdf")
    family = families[name]
    shapes = (family.shapes or "").replace(",", " ").split()
    defaults = {"loc": 0} if isinstance(family, stats.rv_discrete) else {"loc": 0, "scale": 1}
    values = _parameters(entry, key, shapes, defaults)
    if np.isnan(family.support(**values)).any():
        given = ", ".join(f"{shape} = {values[shape]:g}" for shape in shapes)
        raise InputError(f"{key}: {name} is not defined for {given}")
    return family(**values)


def _multivariate_normal(spec: schemas.Normal, key: str, attributes: Sequence[str]) -> Distribution:
    problems, size = Problems(), len(attributes)
    with problems.under():
        mean = vector(spec.mean, f"{key}.mean", attributes, "attribute")
    with problems.under():
        labelled = is_pandas(spec.cov, "DataFrame") and {*spec.cov.index} == {*spec.cov} == {*attributes}
        cov = array(
            spec.cov.loc[list(attributes), list(attributes)] if labelled else spec.cov, f"{key}.cov", [2]
        )
        if cov.shape != (size, size):
            raise InputError(f"{key}.cov: should be {size} by {size}, not {cov.shape[0]} by {cov.shape[1]}")
        spread = np.sqrt(np.abs(np.diag(cov)))
        correlation = cov / np.outer(*[np.where(spread > 0, spread, 1)] * 2)
        if np.abs(correlation - correlation.T).max() > 1e-9 or np.linalg.eigvalsh(correlation)[0] < -1e-9:
            raise InputError(f"{key}.cov: should be symmetric and positive semidefinite")
    problems.raise_any()
    return Distribution(mean, (cov + cov.T) / 2)
