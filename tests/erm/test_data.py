import numpy as np
import pytest
from scipy.optimize import minimize

from milp_mech.erm.data import Cost


@pytest.mark.parametrize(("norm", "reach"), [("l1", 4), ("l2", 5), ("linf", 7)])
def test_dual_norms(norm, reach):
    cost = Cost.weighted(norm, np.array([2, 0.5, np.inf, 0]))
    assert cost.reach(np.array([6, -2, 9, 0])) == reach
    assert cost.reach(np.array([0, 0, 9, 0])) == 0
    assert cost.reach(np.array([6, -2, 9, 1e-30])) == np.inf


def test_a_matrix_prices_the_cheapest_move():
    matrix, weights = np.array([[2.0, 0.9, 0], [0.9, 1, 0.2], [0, 0.2, 3]]), np.array([1.0, -2, 0.5])
    raises_score = {"type": "eq", "fun": lambda move: weights @ move - 1}
    cheapest = minimize(lambda move: move @ matrix @ move, np.ones(3), constraints=raises_score, tol=1e-14)
    cost = Cost.quadratic(matrix)
    assert cost.reach(weights) == pytest.approx(cheapest.fun**-0.5)
    assert cost.cheapest_move(weights) == pytest.approx(cheapest.x, abs=1e-6)


def test_a_singular_matrix_has_a_free_direction():
    cost = Cost.quadratic(np.array([[1.0, 2], [2, 4]]))
    assert cost.reach(np.array([3.0, 6])) == pytest.approx(3)
    assert cost.reach(np.array([3.0, 5])) == np.inf
    assert cost.cheapest_move(np.array([3.0, 5])) == pytest.approx([2, -1])
