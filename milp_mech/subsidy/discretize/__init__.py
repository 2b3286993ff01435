"""The discretizer: populations and likelihoods as piecewise-linear data, with a stated error."""

from milp_mech.subsidy.discretize.curves import (
    fit_curve,
    isotonic_curve,
    logistic,
    logistic_curve,
    probit,
    step,
)
from milp_mech.subsidy.discretize.exact import from_cdf, from_points
from milp_mech.subsidy.discretize.joint import discrepancy, from_independent, from_normal
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE, Knots, place_knots, thin

__all__ = [
    "DEFAULT_TOLERANCE",
    "Knots",
    "discrepancy",
    "fit_curve",
    "from_cdf",
    "from_independent",
    "from_normal",
    "from_points",
    "isotonic_curve",
    "logistic",
    "logistic_curve",
    "place_knots",
    "probit",
    "step",
    "thin",
]
