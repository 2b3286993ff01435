import numpy as np
import pytest
from scipy.optimize import linprog

from milp_mech.search import simplex


def test_the_batched_simplex_agrees_with_scipy():
    rng = np.random.default_rng(0)
    gain, rows, slack = rng.normal(size=(120, 4)), rng.normal(size=(120, 6, 4)), rng.normal(size=(120, 6))
    gain[::5, 1] = 0
    optima = simplex.maximise(gain, rows, slack)
    peers = [linprog(-c, -a, b, bounds=(-1, 1)) for c, a, b in zip(gain, rows, slack, strict=True)]
    expected = [-peer.fun if peer.success else -np.inf for peer in peers]
    assert 10 < np.isinf(expected).sum() < 110
    assert optima.bound == pytest.approx(expected, abs=1e-8)
