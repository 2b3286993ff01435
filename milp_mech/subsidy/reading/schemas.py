"""The keys of a subsidy instance. A field typed Any is a table or an array that its own reader checks."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from milp_mech.core.schema import Schema
from milp_mech.subsidy.data.objectives import OBJECTIVES, UTILITY
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE

LARGEST = 1e30  # squares and products of larger numbers overflow in the models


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
ObjectiveName = Literal[*OBJECTIVES]  # type: ignore[valid-type]


class Document(Schema):
    problem: Literal["classification", "regression"]
    quality: Any
    actions: Any
    groups: Any
    attributes: list[str] | None = None
    noise_variance: NonNegative | None = None
    tolerance: Annotated[float, Field(ge=1e-10, le=0.1)] = DEFAULT_TOLERANCE
    rule: Any = None
    agents: Any = None
    payoffs: Any = None
    design: Any = None


class Rule(Schema):
    weights: Any = None
    threshold: Any = None


class Agents(Schema):
    cost_power: Annotated[float, AfterValidator(_cost_power)] = 1
    ties: Literal["recommended", "most-improving"] = "recommended"
    reward: Positive | None = None
    budget: Positive | None = None


class Payoffs(Schema):
    true_positive: Number | None = None
    false_positive: Number | None = None
    true_negative: Number | None = None
    false_negative: Number | None = None
    error_cost: Positive | None = None
    currency: str | None = None
    applicants: Positive | None = None


class Gaps(Schema):
    dp: NonNegative | None = None
    eo: NonNegative | None = None
    quality: NonNegative | None = None


class Design(Schema):
    objective: ObjectiveName = UTILITY.name
    fairness: Any = None
    max_gap: Any = None
    max_subsidy: NonNegative | None = None
    funds: NonNegative = 0.0
    offers: Literal["per-group", "uniform", "voluntary"] = "per-group"
    max_discount: Annotated[float, Field(ge=0, lt=1)] = 0.99
    margin: NonNegative = 0.0


class Action(Schema):
    kind: Literal["improvement", "gaming"]
    effect: Any


class Group(Schema):
    costs: Any
    population: Any
    likelihood: Any = None
    share: Positive | None = None


class InlineCdf(Schema):
    x: Any
    cdf: Any
    x_scale: Positive = 1.0


class Points(Schema):
    points: Any
    weights: Any = None


class InFile(Schema):
    file: Any
    sheet: str | None = None
    encoding: str | None = None
    missing: Any = None


class FileCdf(InFile):
    x: str
    cdf: str
    x_scale: Positive = 1.0


class Rows(InFile):
    attributes: list[str] | None = None
    weight: str | None = None
    where: Any = None


class Range(Schema):
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None


class Independent(Schema):
    distribution: Any


class Normal(Schema):
    distribution: str
    mean: Any
    cov: Any


class InlineCurve(Schema):
    x: Any
    y: Any
    x_scale: Positive = 1.0
    y_scale: Positive = 1.0
    complement: bool = False


class FileCurve(InFile):
    x: str
    y: str
    x_scale: Positive = 1.0
    y_scale: Positive = 1.0
    complement: bool = False


class Sigmoid(Schema):
    curve: Literal["logistic", "probit", "step"]
    midpoint: Number = 0.0
    slope: Number = 1.0
    low: Probability = 0.0
    high: Probability = 1.0


class Step(Schema):
    curve: Literal["step"]
    at: Number
    low: Probability = 0.0
    high: Probability = 1.0


class Fit(Schema):
    fit: str
    positive: Any = None


class CurveFit(Fit):
    method: Literal["logistic", "isotonic"] = "logistic"
