"""Likelihoods as piecewise-linear curves, named or fitted to outcomes, and the regressions behind them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import DEPENDENT, LEAST_LOADING, NEWTON_STEP, ROUNDING, SINGULAR, SUM_ROUNDING
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.discretize.exact import point_moments
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE, Function, Knots, place_knots

_MOST_STEPS = 40  # of Newton's method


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


def _expit(z: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -z))


def _normal_cdf(z: Floats) -> Floats:
    # Quicker, at these sizes, than importing scipy.
    return np.fromiter(map(math.erfc, (-z / math.sqrt(2)).tolist()), float, len(z)) / 2


@lru_cache(maxsize=16)
def standard_normal(tolerance: float) -> Knots:
    reach = -NormalDist().inv_cdf(tolerance / 2)
    return place_knots(_normal_cdf, np.linspace(-reach, reach, 33), tolerance, is_cdf=True)


@lru_cache(maxsize=16)
def _standard_logistic(tolerance: float) -> Knots:
    reach = math.log(2 / tolerance)
    return place_knots(_expit, np.linspace(-reach, reach, 33), tolerance, is_cdf=True)


def _stretched(standard: Knots, midpoint: float, slope: float, low: float, high: float) -> Curve:
    if slope == 0 or low == high:
        return Curve(np.array([float(midpoint)]), np.array([(low + high) / 2]))
    rising = slice(None, None, 1 if slope > 0 else -1)
    x, y = midpoint + standard.x[rising] / slope, low + (high - low) * standard.y[rising]
    # Rounding moves each knot sideways; neither standard curve is steeper than 1/2.
    rounding = abs(slope) * np.spacing(np.abs(x).max()) / 2
    return Curve(x, y, abs(high - low) * min(standard.error + float(rounding), 1))


def fit_logistic(
    points: Floats, outcomes: Floats, weights: Floats, names: Sequence[str]
) -> tuple[Floats, float]:
    """The coefficients and intercept of a weighted logistic regression on 0/1 outcomes, with no penalty."""
    if np.ptp(outcomes[weights > 0]) == 0:
        raise InputError(f"every outcome is {outcomes[weights > 0][0]:g}; a fit needs both 0 and 1")
    design, mean, spread = _standardised(points, weights, names)
    fitted = _newton(design, 2 * outcomes - 1, weights / weights.sum())
    if fitted is None:
        raise InputError(
            "the outcomes are separable: a cut has only one outcome on one side of it, so the best fit is "
            "infinitely steep; use more rows or fewer attributes, or state the values instead of fitting them"
        )
    return fitted[1:] / spread, float(fitted[0] - fitted[1:] @ (mean / spread))


def fit_linear(
    points: Floats, outcomes: Floats, weights: Floats, names: Sequence[str]
) -> tuple[Floats, float]:
    """The coefficients and intercept of weighted least squares."""
    design, mean, spread = _standardised(points, weights, names)
    weighted = design.T * weights
    fitted = np.linalg.solve(weighted @ design, weighted @ outcomes)
    return fitted[1:] / spread, float(fitted[0] - fitted[1:] @ (mean / spread))


def logistic_curve(
    quality: Floats, outcomes: Floats, weights: Floats, tolerance: float = DEFAULT_TOLERANCE
) -> Curve:
    """The logistic curve of quality that fits the outcomes best."""
    (slope,), intercept = fit_logistic(quality[:, None], outcomes, weights, ["quality"])
    if abs(slope) * np.ptp(quality) < ROUNDING:
        return Curve(quality[:1].copy(), _expit(np.array([intercept + slope * quality[0]])))
    return logistic(-intercept / slope, slope, tolerance=tolerance)


def isotonic_curve(quality: Floats, outcomes: Floats, weights: Floats) -> Curve:
    """The rising curve that fits the outcomes best: level on each pooled block, and linear between them."""
    from scipy.optimize import isotonic_regression

    held = weights > 0
    x, index = np.unique(quality[held], return_inverse=True)
    # Qualities that differ only by rounding must share one value.
    distinct = np.r_[True, np.diff(x) > SUM_ROUNDING * np.abs(x).max()]
    x, index = x[distinct], (np.cumsum(distinct) - 1)[index]
    mass = np.bincount(index, weights[held])
    fit = isotonic_regression(np.bincount(index, (weights * outcomes)[held]) / mass, weights=mass)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return Curve(x[ends], np.clip(fit.x[ends], 0, 1))


def _standardised(points: Floats, weights: Floats, names: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """A column of ones and the standardised points, with their mean and standard deviation."""
    mean, covariance = point_moments(points, weights)
    spread = np.sqrt(np.diag(covariance))
    if (constant := spread <= ROUNDING * np.abs(mean)).any():
        raise InputError(f"{names[int(constant.argmax())]} is the same in every row, so it cannot be fitted")
    sizes, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    if sizes[0] < DEPENDENT:
        tied = [name for name, part in zip(names, directions[:, 0], strict=True) if abs(part) > LEAST_LOADING]
        raise InputError(f"{', '.join(tied)} determine each other, so no one fit is best; leave one out")
    return np.column_stack([np.ones(len(points)), (points - mean) / spread]), mean, spread


def _newton(design: Floats, signs: Floats, mass: Floats) -> Floats | None:
    """Minimise the logistic loss. None where the coefficients grow without end."""
    fitted, margins = np.zeros(design.shape[1]), np.zeros(len(signs))
    losses = np.logaddexp(0, -margins)
    for _ in range(_MOST_STEPS):
        wrong = -np.expm1(-losses)
        hessian = (design.T * (mass * wrong * (1 - wrong))) @ design
        if np.linalg.cond(hessian) > SINGULAR:
            return None
        move = np.linalg.solve(hessian, (mass * signs * wrong) @ design)
        if np.abs(move).max() < NEWTON_STEP * (1 + np.abs(fitted).max()):
            return fitted + move
        change = signs * (design @ move)
        while mass @ (trial := np.logaddexp(0, -margins - change)) > (mass @ losses) * (1 + ROUNDING):
            move, change = move / 2, change / 2
        fitted, margins, losses = fitted + move, margins + change, trial
    return None
