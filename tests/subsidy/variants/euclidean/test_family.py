import json
from itertools import product

import numpy as np
import pytest

import milp_mech as mm

CLASSIFICATION, REGRESSION = "euclidean-classification", "euclidean-regression"


def drawn(problem, seed, **options):
    """Three actions; odd seeds are tilted, and some have an action that lowers quality or adds no score."""
    instance = mm.random_instance(problem, seed, improvements=2, cost_power=1 + seed // 2 % 2, **options)
    root = np.random.default_rng(seed).normal(size=(3, 4))
    overrides = {"agents.cost_matrix": (root @ root.T + np.eye(3)) / 4} if seed % 2 else {}
    if options.get("attributes") == 2 and seed % 3 == 0:
        overrides |= {"rule.weights": [1, 0], "actions.improve2.effect": [[0, 2], [1, -3]][seed % 2]}
    return mm.load(instance, overrides)


def mixes(instance):
    """A fine grid of purchases that gain 1 in score, with their norms and gains in quality."""
    base, steps = instance.base, np.linspace(0, 1, 151)
    grid = np.array([(a, b, max(1 - a - b, 0)) for a, b in product(steps, steps) if a + b < 1 + 1e-9])
    grid = grid[grid @ base.score_effects > 1e-9]
    grid /= (grid @ base.score_effects)[:, None]
    tilt = np.array(instance.source.spec["agents"].get("cost_matrix", np.eye(3)))
    money = grid * base.groups[0].costs
    return np.sqrt(((money @ tilt) * money).sum(axis=1)), grid @ base.quality_effects


def best_on_grid(instance, scores, qualities):
    """Each agent's accuracy less subsidy, for the best advice on the grid or for none."""
    base, (norm, rise) = instance.base, mixes(instance)
    likelihood, values = base.groups[0].likelihood, []
    for distance, quality in zip(base.threshold - scores, qualities, strict=True):
        cost = distance * norm if base.cost_power == 1 else (distance * norm) ** 2 / 2
        advised = (likelihood(quality + distance * rise, 1e-12) - cost + min(cost.min(), 1)).max()
        stays = 1 - likelihood(quality) if cost.min() > 1 else -np.inf
        values.append(likelihood(quality) if distance <= 0 else max(advised, stays))
    return np.array(values)


def rescored(instance, result):
    return mm.evaluate(mm.load(instance.source.spec), json.loads(result.to_json())).objective


@pytest.mark.parametrize("seed", range(12))
def test_types_get_the_optimum_of_equation_17(seed):
    shape = ["rising", "non-monotone", "logistic", "step", "convex"][seed % 5]
    instance = drawn(CLASSIFICATION, seed, attributes=2, types=15, aligned=False, likelihood=shape)
    result, people = mm.solve(instance), instance.base.groups[0].population
    brute = people.mass @ best_on_grid(instance, people.score[:, 0], people.quality[:, 0])
    assert result.status == "optimal" and result.gap < 1e-8
    assert brute - 1e-4 <= result.objective <= brute + 2e-3
    assert rescored(instance, result) == result.objective


@pytest.mark.parametrize("seed", range(5))
def test_a_density_agrees_with_many_small_types(seed):
    shape = ["logistic", "non-monotone", "rising", "concave", "step"][seed]
    instance = drawn(CLASSIFICATION, seed, likelihood=shape)
    knots, result = instance.source.spec["groups"]["group1"]["population"], mm.solve(instance, gap=1e-5)
    points = np.interp((np.arange(20_000) + 0.5) / 20_000, knots["cdf"], knots["x"])
    types = mm.solve(mm.load(instance, {"groups.group1.population": {"points": points}}))
    assert result.status == "optimal" and rescored(instance, result) == result.objective
    assert result.objective == pytest.approx(types.objective, abs=5e-5)
    assert result.outcome.subsidy == pytest.approx(types.outcome.subsidy, abs=1e-3)


def test_an_atom_inside_a_density_is_counted_once():
    population = {"x": [0, 0.3, 0.3, 0.5, 0.5, 1], "cdf": [0.1, 0.2, 0.4, 0.5, 0.7, 1]}
    mixed = mm.solve(mm.load("euclidean", {"groups.all.population": population}))
    parts = (
        {"x": [0, 0.3, 0.5, 1], "cdf": [0, 0.1, 0.2, 0.5]},
        {"points": [0, 0.3, 0.5], "weights": [1, 2, 2]},
    )
    apart = [mm.solve(mm.load("euclidean", {"groups.all.population": part})).objective for part in parts]
    assert mixed.status == "optimal" and mixed.objective == pytest.approx(np.mean(apart), abs=1e-6)


def test_a_joint_density_has_no_bound_and_nearly_the_value_of_a_sample():
    instance = mm.random_instance(CLASSIFICATION, 1, attributes=2, aligned=False)
    result, group = mm.solve(instance), instance.base.groups[0]
    points = np.random.default_rng(0).multivariate_normal(group.mean, group.covariance, 20_000)
    sample = mm.solve(mm.load(instance, {"groups.group1.population": {"points": points}}))
    assert result.bound is None and result.status != "optimal"
    assert result.improvement == pytest.approx(sample.improvement, rel=0.05)
    assert rescored(instance, result) == result.objective


def test_the_papers_closed_forms():
    overrides = {"groups.group1.costs": [1, 1, 1], "groups.group1.population": {"points": [[0.1, 0.2]]}}
    steep = {"groups.group1.likelihood": {"curve": "step", "at": 0.5}, "rule.threshold": 0.5}
    instance = mm.load(mm.random_instance(CLASSIFICATION, 0, attributes=2, improvements=2), overrides | steep)
    base, comparison = instance.base, mm.compare(instance)
    score, honest = base.score_effects, base.quality_effects
    assert list(comparison.optimum.unaided_mix["group1"].values()) == pytest.approx(score / (score @ score))
    equation_19 = (0.5 - base.quality @ [0.1, 0.2]) * honest / (honest @ honest)
    for result in comparison.methods.values():
        assert list(result.mechanism["group1"]["types"][0]["buy"].values())[:2] == pytest.approx(
            equation_19[:2]
        )
        distance = honest @ equation_19
        assert result.outcome.subsidy == pytest.approx(
            np.linalg.norm(equation_19) - distance / np.linalg.norm(score)
        )
    assert comparison.entries["equation-19"].conditions_hold


@pytest.mark.parametrize("seed", range(12))
def test_regression_against_a_grid(seed):
    instance = drawn(REGRESSION, seed, attributes=2, aligned=False)
    base, (norm, rise), result = instance.base, mixes(instance), mm.solve(instance)
    group, miss, best = base.groups[0], base.weights - base.quality, 1 / norm.min()
    own = base.budget * (best >= 1) if base.cost_power == 1 else min(best, np.sqrt(2 * base.budget))
    cost = own * best * norm if base.cost_power == 1 else (own * best * norm) ** 2 / 2
    loss = (
        miss @ group.covariance @ miss
        + (miss @ group.mean + own * best * (1 - rise)) ** 2
        + cost
        - cost.min()
    )
    assert result.status == "optimal" and result.objective == pytest.approx(-loss.min(), rel=3e-3, abs=3e-4)
    assert rescored(instance, result) == result.objective
    assert mm.compare(instance)["equation-19"].objective <= result.bound + 1e-9


def test_the_strategic_threshold_is_the_best_without_advice():
    def utility(threshold):
        return mm.evaluate(mm.load(instance, {"rule.threshold": threshold}), {}).objective

    instance = mm.random_instance(CLASSIFICATION, 2, groups=2, cost_power=2)
    assert 0 <= utility("strategic") - max(map(utility, np.linspace(0, 1.5, 76))) < 2e-3


@pytest.mark.parametrize("instance", ["euclidean", mm.load("regression", {"problem": REGRESSION})])
def test_every_output(instance):
    comparison = mm.compare(instance)
    assert "pay the difference in cost" in " ".join(str(comparison).split())
    assert comparison.optimum.to_frame().subsidy["all"] > 0 and comparison.optimum.plot().axes
