"""Tabulated CDFs and points."""

import pytest

from milp_mech.subsidy import discretize
from milp_mech.subsidy import discretize as d
from tests.builders.overrides import POPULATION, group


def test_a_tabulated_cdf_is_exact_under_a_negative_weight():
    flipped = {"rule.weights": [-2], "actions.study.effect": [-1], "actions.cheat.effect": [-1]}
    found = group(flipped, {POPULATION: {"x": [0, 1, 2, 2, 4], "cdf": [1, 1, 3, 6, 10]}})
    assert found.population.score.tolist() == [[-8, -4], [-4, -4], [-4, -2], [0, 0]]
    assert found.population.quality.tolist() == [[4, 2], [2, 2], [2, 1], [0, 0]]
    assert found.population.mass == pytest.approx([0.4, 0.3, 0.2, 0.1]) and found.population.error == 0
    assert found.mean[0] == pytest.approx(2.1)
    assert found.covariance[0, 0] == pytest.approx(0.2 * 7 / 3 + 0.3 * 4 + 0.4 * 28 / 3 - 2.1**2)


def test_equal_points_merge_and_empty_ones_go():
    population = d.from_points([1, 1, 1, 0, 5], [2, 3, 2, 9, 5], [1, 2, 3, 4, 0])
    assert population.score[:, 0].tolist() == [0, 1, 1] and population.quality[:, 0].tolist() == [9, 2, 3]
    assert population.mass.tolist() == [0.4, 0.4, 0.2]


def test_scores_that_differ_by_a_rounding_error_merge():
    people = discretize.from_points([0.3, 0.1 + 0.2, 0.3, 0.3 + 1e-12], [1, 2, 1 + 2e-16, 1], [1, 1, 1, 1])
    assert people.score[:, 0].tolist() == [0.3, 0.3, 0.3 + 1e-12]
    assert people.mass.tolist() == [0.5, 0.25, 0.25]
    assert discretize.from_cdf([0, 0.3, 0.1 + 0.2, 1], [0, 0.2, 0.7, 1]).is_atom.tolist() == [
        False,
        True,
        False,
    ]
