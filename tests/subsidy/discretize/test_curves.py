"""Likelihoods are within their stated errors."""

import numpy as np
import pytest
from scipy import special

from milp_mech.subsidy import discretize as d


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize(("shape", "truth"), [(d.logistic, special.expit), (d.probit, special.ndtr)])
@pytest.mark.parametrize("slope", [7, -0.02])
def test_a_curve_is_within_its_error_and_spends_its_tolerance(shape, truth, slope, tolerance):
    curve = shape(600, slope, 0.05, 1, tolerance)
    quality = 600 + np.linspace(-30, 30, 400_001) / slope
    worst = np.abs(curve(quality) - 0.05 - 0.95 * truth(slope * (quality - 600))).max()
    assert tolerance / 2 < worst <= curve.error <= tolerance


@pytest.mark.parametrize("function", [lambda q: np.abs(np.sin(9 * q)), np.sqrt, lambda q: (q > 1 / 3) * 0.5])
def test_a_users_curve_is_within_its_error(function):
    curve, quality = d.fit_curve(function, 0, 1, 1e-6), np.linspace(0, 1, 300_001)
    assert np.abs(curve(quality) - function(quality)).max() <= curve.error
    assert curve.error <= 1e-6 or np.abs(np.diff(function(quality))).max() == 0.5
