"""A group's agents in the space of attributes, before the rule gives them scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError, Problems, prefixed, suggestion
from milp_mech.core.schema import is_pandas
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.discretize.exact import from_cdf, from_points, point_moments, segments
from milp_mech.subsidy.discretize.joint import Law, from_independent, from_normal
from milp_mech.subsidy.reading.attributes import names_score
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.rows import Selection, read_rows
from milp_mech.subsidy.reading.schemas import SCORE, IndependentSpec, NormalSpec, PointsSpec, RowsSpec
from milp_mech.subsidy.reading.tabulated import read_cdf
from milp_mech.subsidy.reading.values import array, by_name, listed, vector
from milp_mech.tables import read_table
from milp_mech.tables.header import loose

_Stated = Mapping[str, object]  # a table as written

_NORMALS = ("norm", "normal")
_STANDARD = {"loc": 0, "scale": 1}
# scipy computes these CDFs one value at a time, and knots need some 100,000 values.
_SLOW = frozenset({
    "gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "ksone", "kstwo", "levy_stable",
    "norminvgauss", "studentized_range",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class Tabulated:
    mean: Floats
    covariance: Floats
    x: Floats
    cdf: Floats

    def population(self, weights: Floats, quality: Floats, tolerance: float, pieces: int) -> Population:
        return from_cdf(self.x, self.cdf, weights[0], quality[0])

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        ends, mass = segments(self.x, self.cdf)
        drawn = ends[rng.choice(len(mass), size, p=mass)]
        return rng.uniform(drawn[:, :1], drawn[:, 1:])


@dataclass(frozen=True, eq=False)
class Finite:
    mean: Floats
    covariance: Floats
    points: Floats
    weights: Floats
    rows: Selection | None = None

    def population(self, weights: Floats, quality: Floats, tolerance: float, pieces: int) -> Population:
        return from_points(project(self.points, weights), project(self.points, quality), self.weights)

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        points, mass = distinct(self.points, self.weights)
        return rng.choice(points, size, p=mass)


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


Members = Tabulated | Finite | Distribution


def rows_of(people: Mapping[str, Members | None]) -> dict[str, Selection]:
    return {name: group.rows for name, group in people.items() if isinstance(group, Finite) and group.rows}


def distinct(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The different points that have weight, sorted, and their masses."""
    types, row = np.unique(points[weights > 0], axis=0, return_inverse=True)
    return types, np.bincount(row.ravel(), weights[weights > 0]) / weights.sum()


def project(points: Floats, direction: Floats) -> Floats:
    """`points @ direction`, but equal rows always give equal sums, which BLAS does not promise."""
    total = np.zeros(len(points))
    for column, factor in zip(points.T, direction, strict=True):
        total += column * factor
    return total


def read_population(
    data: object, key: str, context: Context, attributes: Sequence[str], outcomes: Sequence[str]
) -> Members | None:
    """None, or an InputError, where the population has problems."""
    if not isinstance(data, Mapping):
        raise InputError(f"{key}: should be a table, such as {{ x = [0, 1], cdf = [0, 1] }}")
    if context.score_column is not None and ("file" not in data or "cdf" in data):
        raise InputError(f"{key}: should be rows, such as {{ file = ... }}, since rule.score is a column")
    if "distribution" in data:
        return _distribution(data, key, attributes)
    if "points" in data:
        return _points(context.section(PointsSpec, data, key), key, context, attributes)
    if "x" in data or "cdf" in data:
        return _tabulated(data, key, context, attributes)
    if "file" in data:
        return _rows(data, key, context, attributes, outcomes)
    hints = (suggestion(str(name), ["cdf", "points", "file", "distribution"]) for name in data)
    raise InputError(f"{key}: needs x and cdf, or points, or file, or distribution{max(hints, default='')}")


def _tabulated(data: _Stated, key: str, context: Context, attributes: Sequence[str]) -> Tabulated | None:
    knots = context.attempt(read_cdf, data, key, context)
    if len(attributes) != 1:
        raise InputError(f"{key}: a CDF describes one attribute, but there are {len(attributes)}")
    if knots is None:
        return None
    ends, mass = segments(*knots)
    middle, width = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    mean = mass @ middle
    variance = mass @ ((middle - mean) ** 2 + width**2 / 12)
    return Tabulated(np.array([mean]), np.array([[variance]]), *knots)


def _rows(
    data: _Stated, key: str, context: Context, attributes: Sequence[str], outcomes: Sequence[str]
) -> Finite | None:
    spec = context.section(RowsSpec, data, key)
    if spec.file is None:
        return None
    # A misspelt or faulty key would read other rows or columns than were meant, but the file can be checked.
    if any(data[name] is not None and getattr(spec, str(name), None) is None for name in data):
        context.table(spec, key, spec.attributes or [])
        return None
    if (score := context.score_column) is None:
        points, weights, rows = read_rows(
            spec, key, context, _columns(spec.attributes, key, attributes), outcomes
        )
    else:
        named = spec.attributes and [name for name in spec.attributes if name != SCORE]
        columns = [*_columns(named, key, attributes[:-1]), score.column]
        points, weights, rows = read_rows(spec, key, context, columns, outcomes)
        points[:, -1] *= score.scale
        if names_score(context.spec) and rows.table.has(SCORE) and loose(score.column) != SCORE:
            raise InputError(
                f"rule.score: the attribute {SCORE} is {score.column}; rename the column {SCORE}"
            )
    return Finite(*point_moments(points, weights), points, weights, rows)


def _columns(named: Sequence[str] | None, key: str, attributes: Sequence[str]) -> Sequence[str]:
    """The column of each attribute: by name where the names are the attributes', and else in order."""
    if named is None or sorted(named) == sorted(attributes):
        return attributes
    moved = any(name in attributes and attributes.index(name) != at for at, name in enumerate(named))
    if len(named) != len(attributes) or moved:
        raise InputError(
            f"{key}.attributes: should name one column for each of {listed(attributes)}, in order"
        )
    return named


def _points(spec: PointsSpec, key: str, context: Context, attributes: Sequence[str]) -> Finite | None:
    points = context.attempt(_coordinates, spec.points, f"{key}.points", attributes)
    weights = None if spec.weights is None else _weights(spec.weights, f"{key}.weights")
    if points is None:
        return None
    weights = np.ones(len(points)) if weights is None else weights
    if len(weights) != len(points):
        raise InputError(f"{key}.weights: has length {len(weights)}, but there are {len(points)} points")
    return Finite(*point_moments(points, weights), points, weights)


def _weights(value: object, key: str) -> Floats:
    weights = array(value, key)
    if weights.min() < 0:
        raise InputError(f"{key}.{weights.argmin()}: should be at least 0, not {weights.min():g}")
    if not weights.any():
        raise InputError(f"{key}: are all 0, so the group holds nobody")
    return weights


def _coordinates(value: object, key: str, attributes: Sequence[str]) -> Floats:
    """Points, one a row, from rows of numbers, rows keyed by name, or columns keyed by name."""
    if is_pandas(value, "DataFrame") and all(isinstance(name, str) for name in value.columns):
        with prefixed(key):
            table = read_table(value, attributes)
            value = np.column_stack([table.numbers(name) for name in attributes])
    elif isinstance(value, Mapping):
        if set(value) != set(attributes):
            raise InputError(f"{key}: should have one list for each of {listed(attributes)}")
        columns = [array(value[name], f"{key}.{name}") for name in attributes]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"{key}: the lists should have the same length")
        value = np.column_stack(columns)
    elif isinstance(value, list | tuple) and value and by_name(value[0]) is not None:
        value = [vector(row, f"{key}.{index}", attributes, "attribute") for index, row in enumerate(value)]
    points = array(value, key, [1, 2])
    points = points.reshape(len(points), -1)
    if points.shape[1] != len(attributes):
        raise InputError(
            f"{key}: each has length {points.shape[1]}, but needs one number for each of {listed(attributes)}"
        )
    return points


def _distribution(data: _Stated, key: str, attributes: Sequence[str]) -> Distribution:
    if isinstance(data["distribution"], str) and data["distribution"] == "multivariate_normal":
        return _multivariate_normal(parse_shallow(NormalSpec, data, key), key, attributes)
    entries = _entries(data, key, attributes)
    normal = all(entry["distribution"] in _NORMALS for entry in entries.values())
    problems = Problems()
    parts: list[Any] = []  # the parameters of normals, or else laws
    for place, entry in entries.items():
        with problems.under():
            parts.append(_parameters(entry, place, [], _STANDARD) if normal else _family(entry, place))
    problems.raise_any()
    if normal:
        return Distribution(np.array([p["loc"] for p in parts]), np.diag([p["scale"] ** 2 for p in parts]))
    with np.errstate(all="ignore"):
        mean, variance = np.array([law.stats("mv") for law in parts], float).T
    return Distribution(mean, np.diag(variance), parts)


def _entries(data: _Stated, key: str, attributes: Sequence[str]) -> dict[str, _Stated]:
    """One table of a family and its parameters for each attribute, by its key."""
    given = data["distribution"]
    if isinstance(given, Mapping | list | tuple):
        parse_shallow(IndependentSpec, data, key)
        if isinstance(given, Mapping) and set(given) != set(attributes):
            raise InputError(f"{key}.distribution: should have one entry for each of {listed(attributes)}")
        pairs = [(a, given[a]) for a in attributes] if isinstance(given, Mapping) else enumerate(given)
        entries = {f"{key}.distribution.{place}": entry for place, entry in pairs}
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


def _parameters(entry: _Stated, key: str, shapes: list[str], defaults: dict[str, int]) -> dict[str, float]:
    given = {name: value for name, value in entry.items() if name != "distribution"}
    names = [*shapes, *defaults]
    kind = f"parameter of {entry['distribution']}, which takes {', '.join(names)}"
    values = dict(zip(names, vector({**defaults, **given}, key, names, kind).tolist(), strict=True))
    if values.get("scale", 1) <= 0:
        raise InputError(f"{key}.scale: should be greater than 0, not {values['scale']:g}")
    return values


def _family(entry: _Stated, key: str) -> Law:
    from scipy import stats

    name = "norm" if entry["distribution"] in _NORMALS else str(entry["distribution"])
    kinds = (stats.rv_continuous, stats.rv_discrete)
    families = {known: family for known, family in vars(stats).items() if isinstance(family, kinds)}
    if name not in families:
        hint = suggestion(name, [*families, "multivariate_normal"])
        raise InputError(f"{key}.distribution: scipy.stats has no family {name!r}{hint}")
    if name in _SLOW:
        raise InputError(f"{key}.distribution: {name} is too slow to evaluate; give its CDF as x and cdf")
    family = families[name]
    shapes = (family.shapes or "").replace(",", " ").split()
    defaults = {"loc": 0} if isinstance(family, stats.rv_discrete) else _STANDARD
    values = _parameters(entry, key, shapes, defaults)
    if np.isnan(family.support(**values)).any():
        given = ", ".join(f"{shape} = {values[shape]:g}" for shape in shapes)
        raise InputError(f"{key}: {name} is not defined for {given}")
    return family(**values)


def _multivariate_normal(spec: NormalSpec, key: str, attributes: Sequence[str]) -> Distribution:
    problems = Problems()
    with problems.under():
        mean = vector(spec.mean, f"{key}.mean", attributes, "attribute")
    with problems.under():
        covariance = _covariance(spec.cov, f"{key}.cov", list(attributes))
    problems.raise_any()
    return Distribution(mean, covariance)


def _covariance(value: object, key: str, attributes: list[str]) -> Floats:
    if is_pandas(value, "DataFrame") and {*value.index} == {*value} == {*attributes}:
        value = value.loc[attributes, attributes]
    cov, size = array(value, key, [2]), len(attributes)
    if cov.shape != (size, size):
        raise InputError(f"{key}: should be {size} by {size}, not {cov.shape[0]} by {cov.shape[1]}")
    spread = np.sqrt(np.abs(np.diag(cov)))
    spread[spread == 0] = 1
    correlation = cov / np.outer(spread, spread)
    if np.abs(correlation - correlation.T).max() > TIE or np.linalg.eigvalsh(correlation)[0] < -TIE:
        raise InputError(f"{key}: should be symmetric and positive semidefinite")
    return (cov + cov.T) / 2
