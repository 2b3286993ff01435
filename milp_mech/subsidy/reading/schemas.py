"""The keys of a subsidy instance. A field typed `object` is a table or an array, which is checked later."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from milp_mech.core.schema import Schema
from milp_mech.core.tolerances import LEAST_MASS
from milp_mech.subsidy.data.objectives import OBJECTIVES, UTILITY
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE

MAX_ACTIONS, MAX_GROUPS, MAX_ATTRIBUTES = 100, 200, 500
SCORE = "score"  # the name of the rule's score, under `where` and as an attribute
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
    ranges: object = None
    uncertainty: object = None


class UncertaintySpec(Schema):
    costs: object = None
    reward: object = None
    quality: object = None


class RuleSpec(Schema):
    weights: object = None
    threshold: object = None
    intercept: Number | None = None
    score: object = None
    model: object = None  # it becomes weights and an intercept before the rest is read
    positive: object = None


class ChanceSpec(Schema):
    probability: Annotated[float, Field(gt=0, lt=1)]


class AgentsSpec(Schema):
    cost_power: Annotated[float, AfterValidator(_cost_power)] = 1
    ties: TiesName = "recommended"
    reward: object = None
    aware: Probability = 1.0
    budget: Positive | None = None


class StakesSpec(Schema):
    true_positive: object = None
    false_positive: object = None
    true_negative: object = None
    false_negative: object = None


class PayoffsSpec(StakesSpec):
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
    budget: NonNegative | None = None
    terms: object = None


class TermsSpec(Schema):
    discount: object = None
    floor: object = None
    cap: object = None
    over_cap: Literal["nothing", "cap"] = "nothing"


class DiscountSpec(Schema):
    step: Positive


class StepsSpec(Schema):
    step: Positive | None = None
    max: Positive | None = None


class ColumnSpec(Schema):
    column: str
    scale: Number = 1.0


class SpreadSpec(Schema):
    values: object
    weights: object = None


class EndsSpec(Schema):
    min: Number | None = None
    max: Number | None = None


class ActionSpec(Schema):
    kind: Literal["improvement", "gaming"]
    effect: object = None
    score: object = None
    limit: object = None
    fixed_cost: object = None
    whole: bool = False


class GroupSpec(Schema):
    costs: object
    population: object
    likelihood: object = None
    share: Positive | None = None
    reward: object = None
    payoffs: object = None
    eligible: bool = True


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
    id: str | None = None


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
