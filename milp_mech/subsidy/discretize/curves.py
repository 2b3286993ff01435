"""Likelihoods as piecewise-linear curves."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE, Function, Knots, place_knots


def fit_curve(function: Function, start: float, end: float, tolerance: float = DEFAULT_TOLERANCE) -> Curve:
    """Fit any vectorised function with values in [0, 1]. The error covers `start` to `end` only."""
    if not -np.inf < start < end < np.inf:
        raise InputError(f"end: should be finite and above start, not {end} after {start}")
    knots = place_knots(function, np.linspace(start, end, 257), tolerance)
    return Curve(knots.x, knots.y, knots.error)


def logistic(
    midpoint: float, slope: float, low: float = 0.0, high: float = 1.0, tolerance: float = DEFAULT_TOLERANCE
) -> Curve:
    """low + (high - low) / (1 + exp(-slope (quality - midpoint)))"""
    return _stretched(_standard_logistic(tolerance), midpoint, slope, low, high)


def probit(
    midpoint: float, slope: float, low: float = 0.0, high: float = 1.0, tolerance: float = DEFAULT_TOLERANCE
) -> Curve:
    """low + (high - low) Phi(slope (quality - midpoint))"""
    return _stretched(standard_normal(tolerance), midpoint, slope, low, high)


def step(at: float, low: float = 0.0, high: float = 1.0) -> Curve:
    """`low` below `at`, and `high` from there on."""
    return Curve(np.array([at, at], float), np.array([low, high], float))


def expit(z: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -z))


def normal_cdf(z: Floats) -> Floats:
    # Quicker, at these sizes, than importing scipy.
    return np.fromiter(map(math.erfc, (-z / math.sqrt(2)).tolist()), float, len(z)) / 2


@lru_cache(maxsize=16)
def standard_normal(tolerance: float) -> Knots:
    reach = -NormalDist().inv_cdf(tolerance / 2)
    return place_knots(normal_cdf, np.linspace(-reach, reach, 33), tolerance, is_cdf=True)


@lru_cache(maxsize=16)
def _standard_logistic(tolerance: float) -> Knots:
    reach = math.log(2 / tolerance)
    return place_knots(expit, np.linspace(-reach, reach, 33), tolerance, is_cdf=True)


def _stretched(standard: Knots, midpoint: float, slope: float, low: float, high: float) -> Curve:
    if slope == 0 or low == high:
        return Curve(np.array([float(midpoint)]), np.array([(low + high) / 2]))
    rising = slice(None, None, 1 if slope > 0 else -1)
    x, y = midpoint + standard.x[rising] / slope, low + (high - low) * standard.y[rising]
    # Rounding moves each knot sideways; neither standard curve is steeper than 1/2.
    rounding = abs(slope) * np.spacing(np.abs(x).max()) / 2
    return Curve(x, y, abs(high - low) * min(standard.error + float(rounding), 1))
