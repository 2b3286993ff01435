"""Points and distributions, in any container."""

import numpy as np
import pandas as pd
import pytest

from tests.builders.overrides import POPULATION, TWO, group, load

POINTS = np.array([[1.0, 2.0], [3.0, 5.0], [0.0, 1.0]])


@pytest.mark.parametrize(
    "points",
    [
        POINTS,
        POINTS.astype(np.int32),
        POINTS.tolist(),
        pd.DataFrame(POINTS),
        pd.DataFrame({"debt": POINTS[:, 1], "name": list("abc"), "income": POINTS[:, 0]}),
        {"debt": POINTS[:, 1], "income": tuple(POINTS[:, 0])},
        [{"debt": debt, "income": income} for income, debt in POINTS],
    ],
)
def test_points_in_any_container(points):
    found = group(TWO, {POPULATION: {"points": points, "weights": pd.Series([1, 2, 1])}})
    np.testing.assert_array_equal(found.points, POINTS)
    np.testing.assert_allclose(found.covariance, np.cov(POINTS.T, aweights=[1, 2, 1], ddof=0))
    assert found.population.score[:, 0].tolist() == [-0.5, 0, 0.5] and not np.shares_memory(
        found.points, POINTS
    )


def test_vectors_go_by_name():
    normal = {
        "distribution": "multivariate_normal",
        "mean": {"debt": 2, "income": 1},
        "cov": pd.DataFrame(np.diag([4, 9]), ["debt", "income"], ["debt", "income"]),
    }
    instance = load(TWO, {"rule.weights": pd.Series({"debt": -3, "income": 2}), POPULATION: normal})
    assert instance.attributes == ("income", "debt") and instance.weights.tolist() == [2, -3]
    assert instance.score_effects.tolist() == [2, 3]
    assert instance.groups[0].mean.tolist() == [1, 2] and instance.groups[0].covariance[0, 0] == 9
