"""Squared error is money only at a price."""

import pytest

import milp_mech as mm
from tests.builders.subsidy import random_instance, two_actions
from tests.subsidy.bounds.regression.rivals import best_found


def test_a_currency_needs_the_price_and_classification_has_none():
    with pytest.raises(mm.InputError, match=r"payoffs\.error_cost: is required with a currency"):
        mm.load("regression", {"payoffs.currency": "USD"})
    with pytest.raises(mm.InputError, match=r"payoffs\.error_cost: applies to regression only"):
        mm.load("fico", {"payoffs.error_cost": 2})


@pytest.mark.parametrize("price", [0.05, 0.3, 40])
def test_the_closed_form(price):
    # Gaming adds 2 to the score. Moving the share alpha of the budget to study costs 0.6 alpha.
    alpha = max(1 - 0.6 / (8 * price), 0)
    comparison = mm.compare(mm.load(two_actions(), {"payoffs": {"error_cost": price, "currency": "USD"}}))
    utility = -price * (0.1 + (2 * (1 - alpha)) ** 2) - 0.6 * alpha
    assert comparison.optimum.status == "optimal"
    assert comparison.optimum.objective == pytest.approx(utility, rel=1e-6)
    assert comparison["theorem-4.4"].objective == pytest.approx(utility, rel=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_no_search_beats_the_bound(seed):
    plain = random_instance(
        seed, "regression", groups=1 + seed % 2, objective=["utility", "efficiency"][seed // 3]
    )
    instance = mm.load(plain, {"payoffs.error_cost": [0.2, 7][seed % 2]})
    result = mm.solve(instance)
    assert result.status == "optimal" and best_found(instance) <= result.bound + 1e-9


@pytest.mark.parametrize("unit", [0.01, 50])
@pytest.mark.parametrize(
    "make",
    [
        lambda: mm.load("weights"),
        lambda: mm.load("weights", {"rule.weights": "strategic"}),
        lambda: mm.random_instance("euclidean-regression", 0, cost_power=1),
    ],
)
def test_scores_in_another_unit_of_money_scale_the_optimum(make, unit):
    # Agents are paid their score, so the error grows with the unit's square unless its price falls.
    plain = make()
    base = getattr(plain, "base", plain)
    keys = {
        "quality": base.quality * unit,
        "noise_variance": base.noise_variance * unit**2,
        "agents.budget": base.budget * unit,
        "payoffs.error_cost": 1 / unit,
    }
    keys |= {f"groups.{group.name}.costs": group.costs * unit for group in base.groups}
    keys |= {} if base.weight_rule else {"rule.weights": base.weights * unit}
    first, second = mm.solve(plain), mm.solve(mm.load(plain, keys))
    assert first.status == second.status == "optimal" and (
        first.outcome.subsidy > 0 or base.weight_rule == "strategic"
    )
    assert second.objective / unit == pytest.approx(first.objective, rel=1e-5)
