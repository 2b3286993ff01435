import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.result import Record
from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.reading.reweighting import with_weights
from milp_mech.subsidy.weights.choice import choose
from milp_mech.subsidy.weights.landscape import Landscape
from milp_mech.subsidy.weights.prospects import Boxes


def chosen(instance, rule, **overrides):
    threshold = {} if instance.threshold is None else {"rule.threshold": rule}
    return mm.load(instance, {"rule.weights": rule, **threshold, **overrides})


def rescored(instance, result):
    return mm.evaluate(mm.load(instance.source.spec), json.loads(result.to_json())).objective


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


def test_the_bundled_instance_gains_at_each_step():
    comparison = mm.compare("weights")
    best, compared = comparison.optimum, comparison.optimum.weight_choice.compared
    assert best.status == "optimal" and best.outcome.subsidy > 0
    assert compared.quality.unaided < compared.strategic.unaided < best.objective
    assert max(compared.quality.aided, compared.strategic.aided) < best.objective - 1e-3
    assert comparison["algorithm-3"].rule.weights == best.rule.weights and "equal to quality" in str(
        comparison
    )


def test_attributes_that_do_not_vary():
    constant = {"groups.all.population": {"points": [[1, 0], [1, 1], [1, 3]]}, "actions.study.effect": [0, 1]}
    offset = mm.solve(mm.load("weights", {"rule.weights": "strategic", "quality": [3, 0.8], **constant}))
    # A constant that no action moves is an intercept, which cancels the gain from cramming.
    assert offset.status == "optimal" and offset.rule.weights == pytest.approx([1, 0.8], abs=1e-3)
    alone = mm.solve(mm.load("weights", {"groups.all.population": {"points": [[0, 0], [0, 1]]}}))
    assert alone.status != "optimal" or alone.objective == pytest.approx(-0.05, abs=1e-6)


def few_types(seed, attributes=2, **options):
    shape = ["rising", "non-monotone", "logistic", "step"][seed % 4]
    return mm.random_instance(
        "classification",
        seed,
        attributes=attributes,
        types=12,
        likelihood=shape,
        cost_power=1 + seed // 2 % 2,
        **options,
    )


def directions(attributes, steps):
    grid = np.array(list(product(np.linspace(0, 1, steps), repeat=attributes - 1)))
    return np.column_stack([grid, np.maximum(1 - grid.sum(axis=1), 0)])[grid.sum(axis=1) <= 1 + 1e-9]


@pytest.mark.parametrize("seed", range(8))
def test_strategic_classification_weights_against_a_grid(seed):
    attributes = 2 + (seed >= 6)
    instance = few_types(seed, attributes, groups=1 + seed % 2, improvements=2)
    instance = chosen(instance, "strategic", **{"design.max_discount": 0})
    result = mm.solve(instance, gap=1e-4)
    ruled = (
        with_threshold(with_weights(instance, w))
        for w in directions(attributes, 81 if attributes == 2 else 12)
    )
    brute = max(mm.evaluate(own, {}).objective for own in ruled)
    assert result.weight_choice.status == "optimal" and brute <= result.weight_choice.bound + 1e-9
    assert rescored(instance, result) == result.objective >= brute - 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_no_mechanism_in_a_box_beats_its_bound(seed):
    lowers = {"quality": [1.0, -0.4]} if seed % 3 == 0 else {}
    instance = chosen(few_types(seed, improvements=2), "optimal", **{"payoffs.true_positive": 3}, **lowers)
    landscape, rng, costs = Landscape.of(instance), np.random.default_rng(seed), instance.groups[0].costs
    for size in [0, 0.01, 0.1, 0.5] * 3:
        corners, low = rng.random(2) + size * rng.random((2, 2)), rng.uniform(0, 2)
        box = Boxes(corners[None], np.array([[low, low + size]]))
        bound = landscape.most(box, "any", Clock(), np.array([np.nan]))[0]
        weights, threshold = landscape.rule(rng.dirichlet([1, 1]) @ corners, low + size * rng.random())
        ruled = replace(with_weights(instance, weights), threshold=threshold)
        for floor, rates in zip(rng.exponential(0.1, 8), rng.uniform(0, 0.7, (8, 2)), strict=True):
            offer = mm.Offer(
                dict(zip(instance.action_names, rates * costs[:2], strict=False)), floor, floor * 2
            )
            assert mm.evaluate(ruled, offer).objective <= bound + 1e-12


@pytest.mark.parametrize("seed", range(2))
def test_optimal_classification_weights_keep_an_honest_gap(seed):
    instance = chosen(few_types(seed), "optimal")
    result = mm.solve(instance, gap=1e-3, time_limit=8)
    compared = result.weight_choice.compared
    assert compared.strategic.unaided - 1e-9 <= result.objective == rescored(instance, result)
    assert (result.status == "optimal") == (result.gap <= 1e-3) and result.gap < 0.05
    for weights, threshold in product(directions(2, 3), (0.6, 0.8)):
        other = mm.solve(mm.load(instance, {"rule": {"weights": weights, "threshold": threshold}}), gap=1e-3)
        assert other.objective <= result.bound


@pytest.mark.parametrize("options", [{"attributes": 5, "types": 60}, {"attributes": 2}])
def test_more_attributes_or_a_density_give_the_best_found(options):
    instance = mm.random_instance("classification", 1, improvements=2, **options)
    result = mm.solve(chosen(instance, "strategic", **{"design.max_discount": 0}))
    assert (
        result.bound is None
        and result.status != "optimal"
        and "best found, with no bound" in " ".join(str(result).split())
    )
    assert result.objective > result.weight_choice.compared.quality.unaided + 1e-3


def test_one_attribute_leaves_only_the_threshold():
    plain = mm.solve(mm.load("fico", {"rule.threshold": "strategic"}))
    result = mm.solve(chosen(mm.load("fico"), "strategic"))
    assert result.status == "optimal" and result.objective == pytest.approx(plain.objective, abs=1e-6)


def test_a_third_party_takes_the_decision_makers_weights():
    third = mm.solve(mm.load("weights", {"design.objective": "efficiency"}))
    own = mm.solve("weights")
    assert third.rule.weights == own.rule.weights and third.objective > own.outcome.quality_gain


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rule.weights": "optimum"}, "did you mean 'optimal'"),
        ({"rule.weights": "optimal"}, "rule.threshold: should be 'optimal', or left out"),
    ],
)
def test_refusals(overrides, message):
    with pytest.raises(mm.InputError, match=message):
        mm.load("two-actions", overrides)


@pytest.mark.parametrize(("rule", "message"), [({}, "is required"), ({"weights": [1, -1]}, "non-negative")])
def test_a_solution_needs_admissible_weights(rule, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate("weights", {"mechanism": {}, "rule": rule})
