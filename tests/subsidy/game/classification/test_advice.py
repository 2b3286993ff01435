"""Scores that differ by a rounding error are one score, so that advice can tell who is meant."""

import numpy as np
import pytest

import milp_mech as mm
from tests.builders.subsidy import spec


def on_a_grid(points, weights, rule, cost=3.361):
    size, curve = len(rule), {"x": [0.1, 0.3, 0.55, 0.65, 0.9], "y": [0.156, 0.63, 0.75, 0.89, 0.91]}
    written = spec(
        costs=(cost, 2.2),
        population={"points": points, "weights": weights},
        likelihood=curve,
        quality=np.eye(size)[0],
        rule={"weights": rule, "threshold": 0.75 * sum(rule)},
        design={"objective": "efficiency", "max_subsidy": 0.1},
    )
    for action in written["actions"].values():
        action["effect"] = [1.0] * size
    return written


def test_the_optimum_is_that_of_equal_scores():
    near = [[0.1, 0.7], [0.7, 0.6], [0.5, 0.8]]
    assert (0.7 + 0.6) / 2 != (0.5 + 0.8) / 2 == (0.7 + 0.6000000000000001) / 2
    equal = [[0.1, 0.7], [0.7, 0.6000000000000001], [0.5, 0.8]]
    first, second = (mm.solve(on_a_grid(points, [1, 9, 7], [0.5, 0.5])) for points in (near, equal))
    assert first.status == second.status == "optimal"
    assert first.objective == pytest.approx(second.objective, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_advice_on_round_data_is_obeyed(seed):
    rng, rule = np.random.default_rng(seed), [[0.5, 0.5], [0.1, 0.2, 0.3]][seed % 2]
    points = rng.integers(0, 10, (30, len(rule))) / 10
    written = on_a_grid(points, rng.integers(1, 10, 30), rule, rng.uniform(2.3, 4))
    for result in mm.compare(written, gap=1e-2).methods.values():
        assert mm.evaluate(written, result).objective == pytest.approx(result.objective, abs=1e-12)
