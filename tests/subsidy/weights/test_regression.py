"""The weights in regression against grids, and against solves at nearby weights."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.result import Record
from milp_mech.core.settings import Settings
from milp_mech.subsidy.weights.choice import choose
from tests.subsidy.weights.rules import chosen, rescored


def spread_out(seed, **options):
    """Attributes vary enough that moving the weights is dear, and a subsidy can pay."""
    instance = mm.random_instance("regression", seed, attributes=2, **options)
    groups = instance.source.spec["groups"].items()
    return mm.load(
        instance, {f"groups.{n}.population.cov": 100 * np.array(g["population"]["cov"]) for n, g in groups}
    )


def unaided_regression(instance, weights):
    """The utility of each row of weights, straight from the definition."""
    effects, total = np.array([action.effect for action in instance.actions]), 0
    for group in instance.groups:
        returns, miss = weights @ effects.T / group.costs, weights - instance.quality
        best, quality = returns.max(axis=1), (instance.quality_effects / group.costs)[returns.argmax(axis=1)]
        spent = (
            instance.budget * (best > 1)
            if instance.cost_power == 1
            else np.minimum(best / 2, instance.budget**0.5)
        )
        error = ((miss @ group.covariance) * miss).sum(axis=1) + (
            miss @ group.mean + spent * (best - quality)
        ) ** 2
        total -= group.share * error
    return total


@pytest.mark.parametrize("seed", range(12))
def test_strategic_regression_weights_against_a_grid(seed):
    options = {"groups": 1 + seed % 3, "improvements": 1 + seed % 2, "gaming": 2, "cost_power": 1 + seed // 6}
    instance = chosen(spread_out(seed, **options), "strategic")
    choice = Record(choose(instance, Settings()).summary)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1.5, 601)] * 2), axis=2).reshape(-1, 2)
    brute = unaided_regression(instance, grid).max()
    assert choice.status == "optimal" and brute - 1e-6 <= choice.utility <= brute + 5e-3
    assert choice.compared.quality.unaided == pytest.approx(
        unaided_regression(instance, instance.quality[None])[0]
    )


@pytest.mark.parametrize("seed", range(5))
def test_no_weights_near_or_far_beat_the_optimal_regression_weights(seed):
    ties = "most-improving" if seed == 4 else "recommended"
    instance = chosen(spread_out(seed, groups=1 + (seed == 3), ties=ties), "optimal")
    result, rng = mm.solve(instance), np.random.default_rng(seed)
    assert result.status == "optimal" and rescored(instance, result) == result.objective
    for step in 0.2, 0.03, 0.03, 0.005:
        weights = np.abs(result.rule.weights + step * rng.normal(size=2))
        assert mm.solve(mm.load(instance, {"rule.weights": weights})).objective <= result.bound + 1e-9


def test_under_squared_costs_the_hurdle_closes_the_gap():
    instance = chosen(spread_out(1, cost_power=2), "optimal")
    result = mm.solve(instance, gap=1e-4)
    assert (
        result.status == "optimal" and result.objective > result.weight_choice.compared.strategic.aided + 1e-3
    )
    for step in (0.02, 0), (0, -0.02):
        nearby = mm.load(instance, {"rule.weights": np.add(result.rule.weights, step)})
        assert mm.solve(nearby, gap=1e-4).objective <= result.bound


@pytest.mark.parametrize("limit", ["design.max_discount", "design.max_subsidy"])
def test_with_nothing_to_pay_advice_at_the_strategic_tie_is_proved_best(limit):
    instance = chosen(spread_out(2, groups=3, gaming=2), "strategic", **{limit: 0})
    result = mm.solve(instance, time_limit=20)
    assert result.status == "optimal" and rescored(instance, result) == result.objective
    assert result.outcome.subsidy == 0 and result.outcome.surplus == pytest.approx(0.0047, abs=1e-4)


def test_attributes_that_do_not_vary():
    constant = {"groups.all.population": {"points": [[1, 0], [1, 1], [1, 3]]}, "actions.study.effect": [0, 1]}
    offset = mm.solve(mm.load("weights", {"rule.weights": "strategic", "quality": [3, 0.8], **constant}))
    # A constant that no action moves is an intercept, which cancels the gain from cramming.
    assert offset.status == "optimal" and offset.rule.weights == pytest.approx([1, 0.8], abs=1e-3)
    alone = mm.solve(mm.load("weights", {"groups.all.population": {"points": [[0, 0], [0, 1]]}}))
    assert alone.status != "optimal" or alone.objective == pytest.approx(-0.05, abs=1e-6)
