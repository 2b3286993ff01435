import numpy as np

from milp_mech.subsidy.bounds.cutoffs.likelihood import Likelihood
from milp_mech.subsidy.data.piecewise import Curve
from tests.search.enclosing import assert_encloses


def test_a_form_passes_through_a_curve_that_falls_and_steps():
    curve = Curve(np.array([0, 0.5, 1, 1, 1.4, 2]), np.array([0.2, 0.1, 0.4, 0.8, 0.6, 0.9]))
    assert_encloses(lambda x, y: Likelihood(curve, 0)(x * y, *(x * y).range), lambda x, y: curve(x * y))
