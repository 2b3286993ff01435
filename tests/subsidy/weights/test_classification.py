"""The weights of a classifier against grids of rules and random offers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.reading.reweighting import with_weights
from milp_mech.subsidy.weights.box_bound import RuleBoxes
from milp_mech.subsidy.weights.classification import RuleSpace
from tests.subsidy.weights.rules import chosen, rescored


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
    brute = max(mm.evaluate(case, {}).objective for case in ruled)
    assert result.weight_choice.status == "optimal" and brute <= result.weight_choice.bound + 1e-9
    assert rescored(instance, result) == result.objective >= brute - 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_no_mechanism_in_a_box_beats_its_bound(seed):
    lowers = {"quality": [1.0, -0.4]} if seed % 3 == 0 else {}
    instance = chosen(few_types(seed, improvements=2), "optimal", **{"payoffs.true_positive": 3}, **lowers)
    space, rng, costs = RuleSpace.of(instance), np.random.default_rng(seed), instance.groups[0].costs
    for size in [0, 0.01, 0.1, 0.5] * 3:
        corners, low = rng.random(2) + size * rng.random((2, 2)), rng.uniform(0, 2)
        box = RuleBoxes(corners[None], np.array([[low, low + size]]))
        bound = space.most(box, "any", Clock(), np.array([np.nan]))[0]
        weights, threshold = space.rule(rng.dirichlet([1, 1]) @ corners, low + size * rng.random())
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
