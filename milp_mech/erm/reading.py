"""Checking what users hand in: an instance, the options for a generated one, and a classifier to score."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError, Problems, prefixed, suggestion
from milp_mech.core.schema import Schema, is_pandas, is_real, parse, plain
from milp_mech.core.source import Problem, Source
from milp_mech.core.types import Flags, Floats
from milp_mech.erm.data import Cost, ErmInstance, Norm
from milp_mech.erm.game import Classifier, ErmResult, score
from milp_mech.tables import Table, read_table
from milp_mech.tables.codes import code_doubts, coded_rows, left_out
from milp_mech.tables.labels import name_doubts, read_labels

MAX_ROWS = 2_000_000
MAX_FEATURES = 500
# Products of values within these sizes, and their squares, stay finite.
LARGEST, SMALLEST = 1e50, 1e-50
LEAST_COST = 1e-10
# With features within their limit, a given classifier's scores and their squares stay finite.
LARGEST_WEIGHT = 1e100
ADVERSARIAL = "adversarial"
STANDARDISED = "1/std"
_POSITIVE = "data.positive"

T = TypeVar("T")


class _DataSpec(Schema):
    file: object = None
    sheet: str | None = None
    encoding: str | None = None
    missing: object = None
    columns: dict[str, list[float]] | None = None
    features: list[str] | None = None
    label: str = "label"
    positive: object = None
    reward: object


class _CostSpec(Schema):
    norm: Norm = "l2"
    weights: object = None
    matrix: list[list[float]] | None = None


class _ErmSpec(Schema):
    problem: Literal["erm"]
    data: _DataSpec
    cost: _CostSpec = _CostSpec.model_construct()


@dataclass(frozen=True)
class _KeptRows:
    """The rows that count, whether from a file or written in the instance."""

    table: Table
    kept: Flags
    used: Sequence[str]

    def numbers(self, name: str) -> Floats:
        values = self.table.numbers(name, rows=self.kept, peers=self.used)
        for index in np.flatnonzero((np.abs(values) > LARGEST) & self.kept)[:1].tolist():
            place = self.table.place(index)
            raise InputError(f"{place}: {name} is {values[index]:g}, past the limit of {LARGEST:g}")
        return values[self.kept]


def load(source: Source) -> ErmInstance:
    spec, problems = parse(_ErmSpec, source.spec), Problems()
    data = spec.data
    roles = [data.label]
    if isinstance(data.reward, str) and data.reward != ADVERSARIAL:
        if data.reward == data.label:
            raise InputError(f"data.reward: {data.label!r} is the label; copy it to a column of its own")
        roles.append(data.reward)
    with problems.under():
        table, files = _open(data, [*roles, *(data.features or [])], source.folder)
        names = _feature_names(data.features, roles, table.columns)
    if problems.found and data.features and len(data.features) <= MAX_FEATURES:
        with problems.under():  # the names alone are enough to check the cost
            _cost(spec.cost, tuple(data.features), np.zeros((1, len(data.features))))
    problems.raise_any()
    with problems.under("data.missing"):
        rows = _KeptRows(table, ~coded_rows(table, data.missing, [*names, *roles]), [*names, *roles])
    problems.raise_any()
    labels = np.zeros(int(rows.kept.sum()), dtype=bool)
    features = np.zeros((len(labels), len(names)))
    for index, name in enumerate(names):
        with problems.under("data.features"):
            features[:, index] = rows.numbers(name)
    with problems.under("data.label"):
        labels = read_labels(table, data.label, data.positive, _POSITIVE, rows.kept, rows.used)
    with problems.under("data.reward"):
        rewards = _rewards(rows, data.reward, labels)
    with problems.under():
        cost = _cost(spec.cost, names, features)
    problems.raise_any()
    _check_resolution(names, features, rewards, cost)
    instance = ErmInstance(
        problem=Problem.ERM,
        source=source,
        tables=files,
        names=names,
        features=features,
        labels=labels,
        rewards=rewards,
        cost=cost,
    )
    return replace(instance, notes=tuple(_notes(spec, rows, instance)))


def from_arrays(
    names: list[str], features: Floats, labels: Flags, rewards: Floats, cost: Mapping[str, object]
) -> ErmInstance:
    # Longer than every feature's name, and so unlike them all.
    label, reward = (role.ljust(1 + max(map(len, names)), "_") for role in ("label", "reward"))
    columns = {**dict(zip(names, features.T, strict=True)), label: labels.astype(float), reward: rewards}
    data = {"columns": columns, "label": label, "reward": reward}
    return load(Source({"problem": "erm", "data": data, "cost": cost}))


def _check_resolution(names: tuple[str, ...], features: Floats, rewards: Floats, cost: Cost) -> None:
    """Refuse features that would be lost in rounding, where a proof could overlook what they separate."""
    problems = Problems()
    prices = np.linalg.norm(cost.basis * cost.priced, axis=1)
    for name, span, price in zip(names, np.ptp(features, axis=0), prices, strict=True):
        if 0 < span < SMALLEST:
            problems.add("data.features", f"{name} varies by under {SMALLEST:g}; change its unit")
        elif 0 < span * price < LEAST_COST * np.abs(rewards).max():
            problems.add(
                "cost",
                f"crossing the whole range of {name} costs under {LEAST_COST:g} of the largest reward; "
                "check the units, or make the feature free with a weight of 0",
            )
    problems.raise_any()


def _notes(spec: _ErmSpec, rows: _KeptRows, instance: ErmInstance) -> Iterator[str]:
    data, names = spec.data, instance.names
    if data.reward != ADVERSARIAL and instance.rewards.any():  # otherwise the two labels are alike
        yield from name_doubts(data.label, data.positive, _POSITIVE)
    if data.file is not None:
        for name, values in zip(names, instance.features.T, strict=True):
            yield from code_doubts(rows.table, data.missing, name, values)
    yield from left_out(rows.table, ~rows.kept)
    if instance.baseline_errors == 0:
        yield "every row has the same label"
    by_position = isinstance(spec.cost.weights, list) or spec.cost.matrix is not None
    if by_position and data.file is not None and data.features is None and len(names) > 1:
        yield f"costs follow the table's columns ({', '.join(names)}); data.features pins their order"


def _open(data: _DataSpec, needed: list[str], folder: Path) -> tuple[Table, tuple[Path, ...]]:
    if (data.file is None) == (data.columns is None):
        raise InputError("data: needs either `file` or `columns`, and not both")
    needed = list(dict.fromkeys(needed))
    files = (folder / data.file,) if isinstance(data.file, str) else ()
    with prefixed("data.file" if data.columns is None else "data.columns"):
        if data.columns is not None:
            table = _inline(data.columns, needed)
        elif files or is_pandas(data.file, "DataFrame"):
            table = read_table(files[0] if files else data.file, needed, data.sheet, data.encoding)
        else:
            raise InputError(f"should be a path or a DataFrame, not {data.file!r:.60}")
        if not 0 < len(table) <= MAX_ROWS:
            raise InputError(f"has {len(table):,} rows, and must have 1 to {MAX_ROWS:,}")
    return table, files


def _inline(columns: Mapping[str, list[float]], needed: list[str]) -> Table:
    if missing := [name for name in needed if name not in columns]:
        raise InputError(*(f"has no column {name!r}{suggestion(name, list(columns))}" for name in missing))
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"must have one length, not {', '.join(f'{n} ({c})' for c, n in lengths.items())}")
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    return Table("", arrays, np.arange(lengths[needed[0]]) + 1, "inline")


def _feature_names(given: list[str] | None, roles: list[str], columns: list[str]) -> tuple[str, ...]:
    names = [name for name in columns if name not in roles] if given is None else given
    if not 0 < len(names) <= MAX_FEATURES:
        raise InputError(f"data.features: there are {len(names):,}, and there must be 1 to {MAX_FEATURES}")
    faults = [f"{name!r} is listed twice" for name, count in Counter(names).items() if count > 1]
    if roles[0] in names:
        faults.append(f"{roles[0]!r} is the label, so it cannot be a feature")
    if faults:
        raise InputError(*(f"data.features: {fault}" for fault in faults))
    return tuple(names)


def _rewards(rows: _KeptRows, reward: object, labels: Flags) -> Floats:
    if isinstance(reward, str):
        return np.where(labels, -1.0, 1.0) if reward == ADVERSARIAL else rows.numbers(reward)
    if not (is_real(reward) and abs(reward) <= LARGEST):
        raise InputError(f'should be a column, a finite number or "{ADVERSARIAL}", not {reward!r:.60}')
    return np.full(len(labels), float(reward))


def _cost(cost: _CostSpec, names: tuple[str, ...], features: Floats) -> Cost:
    with prefixed("cost.weights" if cost.matrix is None else "cost.matrix"):
        if cost.matrix is None:
            return Cost.weighted(cost.norm, _weights(cost.weights, names, features))
        if cost.norm != "l2" or cost.weights is not None:
            raise InputError('goes with norm = "l2" only, and instead of weights')
        if [len(row) for row in cost.matrix] != [len(names)] * len(names):
            raise InputError(f"must be {len(names)} by {len(names)}: a row and a column for each feature")
        if np.abs(cost.matrix).max() > LARGEST**2:
            raise InputError(f"has an entry past the limit of {LARGEST**2:g}")
        return Cost.quadratic(np.array(cost.matrix))


def _weights(given: object, names: tuple[str, ...], features: Floats) -> Floats:
    if given is None:
        return np.ones(len(names))
    if isinstance(given, str) and given == STANDARDISED:
        # Sorted, so that the order of the rows cannot change the last digit.
        deviations = np.sort(features, axis=0).std(axis=0) * (np.ptp(features, axis=0) > 0)
        return np.divide(1, deviations, out=np.full(len(names), np.inf), where=deviations > SMALLEST)
    if not isinstance(given, list | Mapping):
        raise InputError(f'should be a list, a table by feature or "{STANDARDISED}", not {given!r:.60}')
    # JSON has no infinity.
    weights = [math.inf if weight == "inf" else weight for weight in _by_feature(given, names)]
    faults = [
        f"{weight!r:.60} for {name} should be 0 (free), inf (immutable), or from {SMALLEST:g} to {LARGEST:g}"
        for name, weight in zip(names, weights, strict=True)
        if not (is_real(weight) and (weight in (0, math.inf) or SMALLEST <= weight <= LARGEST))
    ]
    if faults:
        raise InputError(*faults)
    return np.array(weights, dtype=float)


def _by_feature(given: Sequence[T] | Mapping[str, T], names: Sequence[str]) -> list[T]:
    """One value for each feature, from a list in their order or a table by name."""
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise InputError(f"has {len(given)} values for {len(names)} features ({', '.join(names):.200})")
        return list(given)
    faults = [
        f"{name!r} is not a feature of this instance{suggestion(str(name), list(names))}"
        for name in given
        if name not in names
    ]
    faults += [f"has no value for the feature {name!r}" for name in names if name not in given]
    if faults:
        raise InputError(*faults)
    return [given[name] for name in names]


class _CloudOptions(Schema):
    seed: Annotated[int, Field(ge=0)]
    rows: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 100
    features: Annotated[int, Field(ge=1, le=MAX_FEATURES)] = 2
    norm: Norm = "l2"
    separation: Annotated[float, Field(ge=0, le=1e6)] = 2.0  # between the clouds, in standard deviations
    rewards: Annotated[list[float], Field(min_length=1)] = [-0.5, 0.0, 0.5, 1.0]  # noqa: RUF012
    decimals: Annotated[int, Field(ge=0, le=15)] = 3


def random_spec(problem: str, seed: int, **options: object) -> dict[str, object]:
    """Two overlapping clouds of people with mixed rewards."""
    chosen = parse(_CloudOptions, {"seed": seed, **options})
    random = np.random.default_rng(chosen.seed)
    labels = random.integers(2, size=chosen.rows)
    axis = random.normal(size=chosen.features)
    shift = np.outer(labels - 0.5, chosen.separation * axis / np.linalg.norm(axis))
    features = (shift + random.normal(size=shift.shape)).round(chosen.decimals)
    columns = {f"x{index + 1}": column.tolist() for index, column in enumerate(features.T)}
    columns |= {"label": labels.tolist(), "reward": random.choice(chosen.rewards, chosen.rows).tolist()}
    return {
        "problem": problem,
        "data": {"columns": columns, "label": "label", "reward": "reward"},
        "cost": {"norm": chosen.norm, "weights": random.uniform(0.5, 2, chosen.features).round(2).tolist()},
    }


class _GivenClassifier(Schema):
    features: list[str] | None = None
    weights: list[float]
    intercept: float


def evaluate(instance: ErmInstance, solution: object) -> ErmResult:
    """From a result's JSON, its `classifier`, a Classifier, or a fitted linear model of scikit-learn."""
    written = parse(_GivenClassifier, _as_table(solution), "classifier")
    with prefixed("classifier.weights"):
        given: list[float] | dict[str, float] = written.weights
        if written.features is not None:
            given = dict(zip(written.features, _by_feature(given, written.features), strict=True))
            if len(given) < len(written.features):
                raise InputError("a feature is listed twice")
        weights = np.array(_by_feature(given, instance.names), dtype=float)
        size = np.abs(weights).max()
        if max(size, abs(written.intercept)) > LARGEST_WEIGHT or 0 < size < 1 / LARGEST_WEIGHT:
            limits = f"{1 / LARGEST_WEIGHT:g} and {LARGEST_WEIGHT:g}"
            raise InputError(f"rescale the classifier to within {limits}")
    return score(instance, Classifier(weights, written.intercept))


def _as_table(solution: Any) -> Mapping[str, object]:
    if isinstance(solution, Classifier):
        solution = vars(solution)
    elif hasattr(solution, "coef_") and np.size(getattr(solution, "intercept_", ())) == 1:
        sign = getattr(solution, "pos_sign_", 1)
        return {
            "features": getattr(solution, "feature_names_in_", None),
            "weights": sign * np.ravel(solution.coef_),
            "intercept": sign * np.ravel(solution.intercept_)[0],
        }
    if isinstance(solution, Mapping) and "weights" not in solution:
        solution = solution.get("classifier")
    if not isinstance(solution, Mapping):
        raise InputError("classifier: is required, as a table with `weights` and `intercept`")
    weights: Any = solution.get("weights")
    if isinstance(weights, Mapping) or type(weights).__name__ == "Series":
        named = dict(weights)
        return {**solution, "features": list(named), "weights": plain(list(named.values()))}
    return solution
