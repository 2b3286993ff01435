"""Neither the units of scores and money, nor the order of groups, actions and rows, changes an optimum."""

import copy
import functools

import numpy as np
import pytest

import milp_mech as mm

# Each score becomes `start + score * stretch`, and each sum of money is multiplied by `money`.
UNITS = {
    "credit score": (300, 550, 1),
    "millions": (0, 3e6, 1),
    "money": (0, 1, 2e6),
    "both": (2e6, 5e6, 1e6),
}
CLASSIFICATION = [
    {},
    {"types": 20, "attributes": 2},
    {"groups": 2, "cost_power": 2},
    {"groups": 2, "objective": "efficiency"},
]
REGRESSION = [{"attributes": 2, "types": 6, "aligned": False, "improvements": 2}, {"groups": 2, "types": 5}]


def shuffled(table, random):
    return {name: table[name] for name in random.permutation(list(table)).tolist()}


def restated(spec, start, stretch, money, random):
    spec = copy.deepcopy(spec)
    agents, classifies = spec["agents"], spec["problem"] == "classification"
    if classifies:
        spec["rule"]["threshold"] = start * sum(spec["rule"]["weights"]) + stretch * spec["rule"]["threshold"]
        agents["reward"], spec["payoffs"] = money, {"true_positive": money, "true_negative": money}
    else:
        agents["budget"] *= money
    for group in spec["groups"].values():
        price = money ** (1 / agents["cost_power"]) / stretch
        group["costs"] = shuffled({name: cost * price for name, cost in group["costs"].items()}, random)
        population = group["population"]
        if "points" in population:
            order = random.permutation(len(population["points"]))
            population["points"] = start + stretch * np.array(population["points"])[order]
            population["weights"] = np.array(population["weights"])[order] * 1000
        else:
            population["x"] = start + stretch * np.array(population["x"])
        if classifies:
            curve = group["likelihood"]
            curve["x"] = start * sum(spec["quality"]) + stretch * np.array(curve["x"])
    return {**spec, "groups": shuffled(spec["groups"], random), "actions": shuffled(spec["actions"], random)}


@functools.cache
def plain(problem, seed, **options):
    return mm.solve(mm.random_instance(problem, seed, **options), gap=1e-4)


def assert_same_optimum(first, spec, unit):
    """Each result's bound must hold for the other's solution."""
    second = mm.solve(spec, gap=1e-4 * unit / max(1, unit * abs(first.objective)))
    assert (first.status, second.status) == ("optimal", "optimal")
    assert first.improvement > 1e-3
    assert second.reference / unit == pytest.approx(first.reference, abs=1e-9)
    assert second.objective / unit <= first.bound + 1e-7
    assert first.objective <= second.bound / unit + 1e-7


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("seed", range(len(CLASSIFICATION)))
def test_classification(seed, units):
    (start, stretch, money), first = UNITS[units], plain("classification", seed, **CLASSIFICATION[seed])
    spec = restated(first.instance.source.spec, start, stretch, money, np.random.default_rng(seed))
    assert_same_optimum(first, spec, money if spec["design"]["objective"] == "utility" else 1)


@pytest.mark.parametrize(("start", "stretch"), [(300, 550), (0, 3e6), (0, 1e-3)])
@pytest.mark.parametrize("seed", range(len(REGRESSION)))
def test_regression_with_attributes_in_another_unit(seed, start, stretch):
    first = plain("regression", seed, **REGRESSION[seed])
    # A shift changes the error of a rule whose weights are not those of quality.
    start *= REGRESSION[seed].get("aligned", True)
    spec = restated(first.instance.source.spec, start, stretch, 1, np.random.default_rng(seed))
    spec["quality"] = np.divide(spec["quality"], stretch)
    spec["rule"]["weights"] = np.divide(spec["rule"]["weights"], stretch)
    assert_same_optimum(first, spec, 1)


@pytest.mark.parametrize("unit", [550, 2e6])
def test_regression_with_scores_and_money_in_another_unit(unit):
    """An agent is paid its score. Errors are squared, so only a designer with outside funds scales."""
    instance = mm.load(
        mm.random_instance("regression", 2, groups=2, objective="efficiency"),
        {"design.funds": 0.3, "design.max_subsidy": 0.3},
    )
    spec = restated(instance.source.spec, 0, unit, unit, np.random.default_rng(0))
    spec["design"] |= {"funds": 0.3 * unit, "max_subsidy": 0.3 * unit}
    assert_same_optimum(mm.solve(instance, gap=1e-4), spec, unit)


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize(("seed", "norm"), [(0, "l1"), (1, "l2"), (2, "linf")])
def test_risk_minimisation(seed, norm, units):
    (start, stretch, money), random = UNITS[units], np.random.default_rng(seed)
    points, rewards = random.random((60, 3)).round(2), random.choice([-0.1, 0, 0.1, 0.2], 60)
    labels = 1 * (points.sum(axis=1) > random.normal(1.5, 0.4, 60))

    def solved(points, labels, rewards, price):
        columns = {**dict(zip("abc", points.T, strict=True)), "label": labels, "reward": rewards}
        data = {"columns": shuffled(columns, random), "reward": "reward"}
        return mm.solve({"problem": "erm", "data": data, "cost": {"norm": norm, "weights": [price] * 3}})

    order = random.permutation(60)
    first = solved(points, labels, rewards, 1.0)
    second = solved(start + stretch * points[order], labels[order], money * rewards[order], money / stretch)
    assert (second.status, second.objective) == (first.status, first.objective)
    assert first.status == "optimal" and 0 < first.objective < first.reference
