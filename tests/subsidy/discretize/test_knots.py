"""Few knots, with a true error."""

import numpy as np
import pytest
from scipy import integrate

from milp_mech.subsidy import discretize as d


def test_knots_are_near_the_fewest_possible():
    # The best lines miss by h^2 |f''| / 16.
    bend = integrate.quad(lambda p: np.sqrt(abs(1 - 2 * p) / (p * (1 - p))), 0, 1, points=[0.5])[0]
    assert len(d.logistic(0, 1).x) < 1.15 * bend / np.sqrt(16e-8)


def test_thinning_reports_its_exact_error():
    x = np.linspace(0, 1, 500)
    y = x**2 + np.random.default_rng(0).normal(0, 1e-3, 500)
    fit = d.thin(x, y, 0.01)
    assert len(fit.x) < 10 and fit.error == pytest.approx(np.abs(fit(x) - y).max()) and fit.error <= 0.01
