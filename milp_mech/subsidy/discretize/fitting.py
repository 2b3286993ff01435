"""Quality and likelihoods fitted to the outcomes in rows."""

from collections.abc import Sequence

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.discretize.curves import expit, logistic
from milp_mech.subsidy.discretize.exact import point_moments
from milp_mech.subsidy.discretize.knots import DEFAULT_TOLERANCE

_NEWTON_STEPS = 40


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
    if abs(slope) * np.ptp(quality) < 1e-12:
        return Curve(quality[:1].copy(), expit(np.array([intercept + slope * quality[0]])))
    return logistic(-intercept / slope, slope, tolerance=tolerance)


def isotonic_curve(quality: Floats, outcomes: Floats, weights: Floats) -> Curve:
    """The rising curve that fits the outcomes best: level on each pooled block, and linear between them."""
    from scipy.optimize import isotonic_regression

    held = weights > 0
    x, index = np.unique(quality[held], return_inverse=True)
    # Qualities that differ only by rounding must share one value.
    distinct = np.r_[True, np.diff(x) > 1e-13 * np.abs(x).max()]
    x, index = x[distinct], (np.cumsum(distinct) - 1)[index]
    mass = np.bincount(index, weights[held])
    fit = isotonic_regression(np.bincount(index, (weights * outcomes)[held]) / mass, weights=mass)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return Curve(x[ends], np.clip(fit.x[ends], 0, 1))


def _standardised(points: Floats, weights: Floats, names: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """A column of ones and the standardised points, with their mean and standard deviation."""
    mean, covariance = point_moments(points, weights)
    spread = np.sqrt(np.diag(covariance))
    if (constant := spread <= 1e-12 * np.abs(mean)).any():
        raise InputError(f"{names[int(constant.argmax())]} is the same in every row, so it cannot be fitted")
    sizes, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    if sizes[0] < 1e-10:
        tied = [name for name, part in zip(names, directions[:, 0], strict=True) if abs(part) > 1e-4]
        raise InputError(f"{', '.join(tied)} determine each other, so no one fit is best; leave one out")
    return np.column_stack([np.ones(len(points)), (points - mean) / spread]), mean, spread


def _newton(design: Floats, signs: Floats, mass: Floats) -> Floats | None:
    """Minimise the logistic loss. None where the coefficients grow without end."""
    fitted, margins = np.zeros(design.shape[1]), np.zeros(len(signs))
    losses = np.logaddexp(0, -margins)
    for _ in range(_NEWTON_STEPS):
        wrong = -np.expm1(-losses)
        hessian = (design.T * (mass * wrong * (1 - wrong))) @ design
        if np.linalg.cond(hessian) > 1e13:
            return None
        move = np.linalg.solve(hessian, (mass * signs * wrong) @ design)
        if np.abs(move).max() < 1e-7 * (1 + np.abs(fitted).max()):
            return fitted + move
        change = signs * (design @ move)
        while mass @ (trial := np.logaddexp(0, -margins - change)) > (mass @ losses) * (1 + 1e-12):
            move, change = move / 2, change / 2
        fitted, margins, losses = fitted + move, margins + change, trial
    return None
