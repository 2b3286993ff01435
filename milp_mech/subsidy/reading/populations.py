"""A group's agents in the space of attributes, before the rule gives them scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.source import suggestion
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.discretize.exact import cdf_moments, from_cdf, from_points, point_moments, segments
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context, under
from milp_mech.subsidy.reading.distributions import Distribution, read_distribution
from milp_mech.subsidy.reading.rows import Selection, read_rows
from milp_mech.subsidy.reading.tabulated import read_cdf
from milp_mech.subsidy.reading.values import array, by_name, is_pandas, listed, vector
from milp_mech.tables import read_table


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


People = Tabulated | Finite | Distribution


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
    data: Any, key: str, context: Context, attributes: Sequence[str], outcomes: Sequence[str]
) -> People | None:
    """None, or an InputError, where the population has problems."""
    if not isinstance(data, Mapping):
        raise InputError(f"{key}: should be a table, such as {{ x = [0, 1], cdf = [0, 1] }}")
    if "distribution" in data:
        return read_distribution(data, key, attributes)
    if "points" in data:
        return _points(context.section(schemas.Points, data, key), key, context, attributes)
    if "x" in data or "cdf" in data:
        return _tabulated(data, key, context, attributes)
    if "file" in data:
        return _rows(data, key, context, attributes, outcomes)
    hints = (suggestion(str(name), ["cdf", "points", "file", "distribution"]) for name in data)
    raise InputError(f"{key}: needs x and cdf, or points, or file, or distribution{max(hints, default='')}")


def _tabulated(
    data: Mapping[str, Any], key: str, context: Context, attributes: Sequence[str]
) -> Tabulated | None:
    knots = context.attempt(read_cdf, data, key, context)
    if len(attributes) != 1:
        raise InputError(f"{key}: a CDF describes one attribute, but there are {len(attributes)}")
    if knots is None:
        return None
    mean, variance = cdf_moments(*knots)
    return Tabulated(np.array([mean]), np.array([[variance]]), *knots)


def _rows(
    data: Mapping[str, Any], key: str, context: Context, attributes: Sequence[str], outcomes: Sequence[str]
) -> Finite | None:
    spec = context.section(schemas.Rows, data, key)
    # A misspelt or faulty key would read other rows or columns than were meant, but the file can be checked.
    sound = all(data[name] is None or getattr(spec, str(name), None) is not None for name in data)
    if spec.file is None or not sound:
        if spec.file is not None:
            context.table(spec, key, spec.attributes or [])
        return None
    points, weights, rows = read_rows(
        spec, key, context, _columns(spec.attributes, key, attributes), outcomes
    )
    return Finite(*point_moments(points, weights), points, weights, rows)


def _columns(named: Sequence[str] | None, key: str, attributes: Sequence[str]) -> Sequence[str]:
    """The column of each attribute: by name where the names are the attributes', and else in order."""
    if named is None or sorted(named) == sorted(attributes):
        return attributes
    moved = any(name in attributes and name != own for name, own in zip(named, attributes, strict=False))
    if len(named) != len(attributes) or moved:
        raise InputError(
            f"{key}.attributes: should name one column for each of {listed(attributes)}, in order"
        )
    return named


def _points(spec: schemas.Points, key: str, context: Context, attributes: Sequence[str]) -> Finite | None:
    points = (
        None
        if spec.points is None
        else context.attempt(_coordinates, spec.points, f"{key}.points", attributes)
    )
    weights = None if spec.weights is None else _weights(spec.weights, f"{key}.weights")
    if points is None:
        return None
    weights = np.ones(len(points)) if weights is None else weights
    if len(weights) != len(points):
        raise InputError(f"{key}.weights: has length {len(weights)}, but there are {len(points)} points")
    return Finite(*point_moments(points, weights), points, weights)


def _weights(value: Any, key: str) -> Floats:
    weights = array(value, key)
    if weights.min() < 0:
        raise InputError(f"{key}.{weights.argmin()}: should be at least 0, not {weights.min():g}")
    if not weights.any():
        raise InputError(f"{key}: are all 0, so the group holds nobody")
    return weights


def _coordinates(value: Any, key: str, attributes: Sequence[str]) -> Floats:
    """Points, one a row, from rows of numbers, rows keyed by name, or columns keyed by name."""
    if is_pandas(value, "DataFrame") and all(isinstance(name, str) for name in value.columns):
        try:
            table = read_table(value, attributes)
            value = np.column_stack([table.numbers(name) for name in attributes])
        except InputError as error:
            raise under(key, error) from None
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
