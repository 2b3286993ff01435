"""The keys of a subsidy instance, and their values, from a file or from numpy and pandas.

A field typed `object` is a table or an array. It is checked later, as by `number`, `array` or `vector`.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import Schema, is_pandas
from milp_mech.core.tolerances import LEAST_MASS
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.objectives import OBJECTIVES, UTILITY
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE
from milp_mech.tables import MAX_ROWS

MAX_ACTIONS, MAX_GROUPS, MAX_ATTRIBUTES = 100, 200, 500
LARGEST = 1e30  # squares and products of larger numbers overflow in the models
_SHAPES = ("a number", "a list of numbers", "a list of equally long lists of numbers")


def _moderate(value: float) -> float:
    if value and not 1 / LARGEST <= abs(value) <= LARGEST:
        raise ValueError(f"should be between {1 / LARGEST:g} and {LARGEST:g} in size, not {value:g}")
    return value


def _cost_power(value: float) -> int:
    if value not in (1, 2):
        raise ValueError(f"should be 1 or 2, not {value:g}")
    return int(value)


Number = Annotated[float, AfterValidator(_moderate)]
Positive = Annotated[float, Field(gt=0), AfterValidator(_moderate)]
NonNegative = Annotated[float, Field(ge=0, le=LARGEST)]
Probability = Annotated[float, Field(ge=0, le=1)]
TiesName = Literal["recommended", "most-improving"]
OffersName = Literal["per-group", "uniform", "voluntary"]
ObjectiveName = Literal[*OBJECTIVES]  # type: ignore[valid-type]


class SubsidySpec(Schema):
    problem: Literal["classification", "regression"]
    quality: object
    actions: object
    groups: object
    attributes: list[str] | None = None
    noise_variance: NonNegative | None = None
    tolerance: Annotated[float, Field(ge=LEAST_MASS, le=0.1)] = DEFAULT_TOLERANCE
    rule: object = None
    agents: object = None
    payoffs: object = None
    design: object = None


class RuleSpec(Schema):
    weights: object = None
    threshold: object = None


class AgentsSpec(Schema):
    cost_power: Annotated[float, AfterValidator(_cost_power)] = 1
    ties: TiesName = "recommended"
    reward: Positive | None = None
    budget: Positive | None = None


class PayoffsSpec(Schema):
    true_positive: Number | None = None
    false_positive: Number | None = None
    true_negative: Number | None = None
    false_negative: Number | None = None
    error_cost: Positive | None = None
    currency: str | None = None
    applicants: Positive | None = None


class GapsSpec(Schema):
    dp: NonNegative | None = None
    eo: NonNegative | None = None
    quality: NonNegative | None = None


class DesignSpec(Schema):
    objective: ObjectiveName = UTILITY.name
    fairness: object = None
    max_gap: object = None
    max_subsidy: NonNegative | None = None
    funds: NonNegative = 0.0
    offers: OffersName = "per-group"
    max_discount: Annotated[float, Field(ge=0, lt=1)] = 0.99
    margin: NonNegative = 0.0


class ActionSpec(Schema):
    kind: Literal["improvement", "gaming"]
    effect: object


class GroupSpec(Schema):
    costs: object
    population: object
    likelihood: object = None
    share: Positive | None = None


class CdfSpec(Schema):
    x: object
    cdf: object
    x_scale: Positive = 1.0


class PointsSpec(Schema):
    points: object
    weights: object = None


class FileSpec(Schema):
    file: object
    sheet: str | None = None
    encoding: str | None = None
    missing: object = None


class FileCdfSpec(CdfSpec, FileSpec):
    x: str
    cdf: str


class RowsSpec(FileSpec):
    attributes: list[str] | None = None
    weight: str | None = None
    where: object = None


class RangeSpec(Schema):
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None


class IndependentSpec(Schema):
    distribution: object


class NormalSpec(Schema):
    distribution: str
    mean: object
    cov: object


class CurveSpec(Schema):
    x: object
    y: object
    x_scale: Positive = 1.0
    y_scale: Positive = 1.0
    complement: bool = False


class FileCurveSpec(CurveSpec, FileSpec):
    x: str
    y: str


class SigmoidSpec(Schema):
    curve: Literal["logistic", "probit", "step"]
    midpoint: Number = 0.0
    slope: Number = 1.0
    low: Probability = 0.0
    high: Probability = 1.0


class StepSpec(Schema):
    curve: Literal["step"]
    at: Number
    low: Probability = 0.0
    high: Probability = 1.0


class FitSpec(Schema):
    fit: str
    positive: object = None


class CurveFitSpec(FitSpec):
    method: Literal["logistic", "isotonic"] = "logistic"


def by_name(value: object) -> Mapping[str, Any] | None:
    """The value as a table of names, if it is one. A Series with text labels counts."""
    if is_pandas(value, "Series") and all(isinstance(label, str) for label in value.index):
        return value.to_dict() if value.index.is_unique else None
    return value if isinstance(value, Mapping) else None


def array(value: object, key: str, dimensions: Sequence[int] = (1,)) -> Floats:
    """A copy as finite floats. Text, `true` and NaN are refused, with their place."""
    if isinstance(value, Sequence | np.ndarray) and np.iterable(value) and len(value) > MAX_ROWS:
        raise InputError(f"{key}: has {len(value):,} entries; the limit is {MAX_ROWS:,}")
    try:
        raw = np.asanyarray(value) if hasattr(value, "__array__") else np.array(value, dtype=object)
        if raw.ndim in dimensions:
            return _floats(raw, key)
    except OverflowError:
        raise InputError(f"{key}: should be at most {LARGEST:g} in size") from None
    except ValueError as error:
        if isinstance(error, InputError):
            raise
    raise InputError(f"{key}: should be {_SHAPES[max(dimensions)]}, not {_brief(value)}")


def number(value: object, key: str) -> float:
    return float(array(value, key, [0]))


def vector(
    value: object,
    key: str,
    names: Sequence[str],
    kind: str,
    default: float | None = None,
    *,
    positive: bool = False,
) -> Floats:
    """One number for each name: a list in order, or a table whose absent names take `default`."""
    if (table := by_name(value)) is None:
        ordered = np.atleast_1d(array(value, key, [0, 1]))
        if len(ordered) != len(names):
            needs = f"needs one number for each {kind}: {listed(names)}"
            raise InputError(f"{key}: has length {len(ordered)}, but {needs}")
        table = dict(zip(names, ordered, strict=True))
    problems, values = Problems(), np.zeros(len(names))
    for name in table:
        if name not in names:
            problems.add(f"{key}.{name}", f"unknown {kind}{suggestion(str(name), list(names))}")
    for index, name in enumerate(names):
        with problems.under():
            if name not in table and default is None:
                raise InputError(f"{key}.{name}: is required")
            values[index] = number(table.get(name, default), f"{key}.{name}")
            if positive and values[index] < 1 / LARGEST:
                least = "greater than 0" if values[index] <= 0 else f"at least {1 / LARGEST:g}"
                raise InputError(f"{key}.{name}: should be {least}, not {values[index]:g}")
    problems.raise_any()
    return values


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f", ... ({len(names)} in all)" if len(names) > 10 else "")


def _floats(raw: np.ndarray, key: str) -> Floats:
    if not raw.size:
        raise InputError(f"{key}: is empty")
    if raw.dtype.kind not in "iuf":
        raw = raw.astype(object)
        wrong = {kind for kind in set(map(type, raw.flat)) if kind is bool or not issubclass(kind, Real)}
        if wrong:
            first = next(index for index, item in enumerate(raw.flat) if type(item) in wrong)
            item = raw.flat[first]
            ragged = "; every row needs the same length" if isinstance(item, list | tuple) else ""
            raise InputError(f"{_entry(key, raw, first)}: should be a number, not {_brief(item)}{ragged}")
    values = np.array(np.ma.filled(raw.astype(float), np.nan))
    if (bad := ~(np.abs(values) <= LARGEST)).any():
        first = int(bad.argmax())
        item = values.flat[first]
        limit = f" of at most {LARGEST:g} in size" if np.isfinite(item) else ""
        raise InputError(f"{_entry(key, raw, first)}: should be a finite number{limit}, not {item}")
    return values


def _entry(key: str, values: np.ndarray, index: int) -> str:
    return ".".join([key, *map(str, np.unravel_index(index, values.shape))])


def _brief(value: object) -> str:
    return f"an array of shape {shape}" if (shape := getattr(value, "shape", ())) else f"{value!r:.60}"
