"""Ties, responses that the paper leaves out, and unusual instances. Expected values are closed forms."""

import pytest

import milp_mech as mm
from milp_mech.subsidy.heuristics import algorithm_1, algorithm_2, algorithm_3, algorithm_4, theorem_4_4
from tests.builders.subsidy import LINEAR, regression, simple, spec, with_groups

STUDY = {"kind": "improvement", "effect": [1.0]}


def one_agent(score, offer, likelihood=LINEAR, **options):
    instance = simple(population={"points": [[score]]}, likelihood=likelihood, **options)
    own = mm.evaluate(instance, offer).outcome.groups["all"]
    return pytest.approx((own.positive_rate, own.subsidy, own.quality_gain))


def only(action, cost, **options):
    base = spec(likelihood=LINEAR, **options)
    base["actions"], base["groups"]["all"]["costs"] = {action: base["actions"][action]}, {action: cost}
    return mm.load(base)


def test_an_agent_who_pays_exactly_the_reward_acts():
    assert one_agent(0.35, mm.Offer()) == (1, 0, 0)
    assert one_agent(0.349999, mm.Offer()) == (0, 0, 0)


def test_ties_go_to_the_most_improvement():
    assert one_agent(0.5, mm.Offer({"study": 2})) == (1, 0.2, 0.1)
    assert one_agent(0.5, mm.Offer({"study": 1.99999})) == (1, 0, 0)


def test_a_far_agent_takes_the_cap_and_games_the_rest():
    assert one_agent(0.4, mm.Offer({"study": 3}, cap=0.15)) == (1, 0.15, 0.05)


def test_a_near_agent_overshoots_to_reach_the_floor():
    assert one_agent(0.5, mm.Offer({"study": 4}, floor=0.6)) == (1, 0.6, 0.15)


def test_a_deep_discount_reaches_beyond_the_margin():
    assert one_agent(0.1, mm.Offer({"study": 4})) == (1, 2.0, 0.5)


def test_without_an_improvement_action_there_is_no_offer():
    instance = only("cheat", 4)
    with pytest.raises(mm.InputError, match="not an improvement action"):
        mm.evaluate(instance, mm.Offer({"cheat": 1}))
    for method in algorithm_1, algorithm_2, algorithm_4:
        with pytest.raises(mm.NotApplicable, match="no improvement action"):
            method(instance)


@pytest.mark.parametrize(
    "instance", [lambda: only("study", 4), lambda: simple(costs=(4, 5), likelihood=LINEAR)]
)
def test_where_the_cheapest_action_improves_a_discount_widens_the_margin(instance):
    result = mm.evaluate(instance(), mm.Offer({"study": 2}))
    assert result.baseline.groups["all"].positive_rate == pytest.approx(0.65)
    assert result.outcome.groups["all"].positive_rate == pytest.approx(0.9)
    with pytest.raises(mm.NotApplicable, match="already improves"):
        algorithm_2(instance())


def test_deep_discounts_are_searched_when_the_margin_is_empty():
    step = {"x": [0.5, 0.5], "y": [0.45, 1]}
    instance = simple(population={"points": [[0.34], [0.9]]}, costs=(4.1, 4), likelihood=step)
    result = mm.evaluate(instance, algorithm_4(instance).solution)
    assert result.baseline.groups["all"].positive_rate == 0.5
    assert result.outcome.groups["all"].positive_rate == 1
    assert result.outcome.surplus > 0.1


def test_an_action_without_effect_on_the_score_is_bought_to_reach_the_floor():
    base = spec(population={"points": [[0.5, 0.0]]}, likelihood=LINEAR)
    base |= {"quality": [1.0, 1.0], "rule": {"weights": [1.0, 0.0], "threshold": 0.6}}
    effects = {"study": [1.0, 0.0], "cheat": [1.0, 0.0], "read": [0.0, 1.0]}
    base["actions"] = {
        name: {**base["actions"].get(name, STUDY), "effect": effects[name]} for name in effects
    }
    base["groups"]["all"]["costs"]["read"] = 1
    instance = mm.load(base)
    # Study covers the distance and earns 0.3 of the floor; 0.3 units of reading earn the other 0.27.
    outcome = mm.evaluate(instance, mm.Offer({"study": 3, "read": 0.9}, floor=0.57)).outcome
    assert (outcome.subsidy, outcome.quality_gain, outcome.welfare) == pytest.approx((0.57, 0.4, 0.67))
    for method in algorithm_1, algorithm_4:
        assert "read" not in method(instance).solution["all"].discount


def test_a_step_takes_its_upper_value_within_the_tie_tolerance():
    for at, gain in (0.6, 1), (0.6 + 1e-12, 1), (0.600001, 0):
        step = {"x": [at, at], "y": [0, 1]}
        assert one_agent(0.5, mm.Offer({"study": 2}), likelihood=step) == (1, 0.2, gain)


def test_a_group_without_positives_has_no_true_positive_rate():
    groups = {"some": {}, "none": {"likelihood": {"x": [0, 1], "y": [0, 0]}}}
    outcome = mm.evaluate(with_groups(groups), {}).outcome
    assert outcome.groups["none"].true_positive_rate is None
    assert outcome.gaps.eo is None
    with pytest.raises(mm.InputError, match="eo"):
        with_groups(groups, design={"objective": "fairness", "fairness": {"eo": 1}})


def test_max_discount_defaults_to_99_percent_and_no_cap_is_null():
    allowed = mm.evaluate(simple(design={"funds": 10}), mm.Offer({"study": 5.94}))
    assert not allowed.violations
    assert allowed.to_dict()["mechanism"]["all"]["cap"] is None
    assert (
        "max_discount" in mm.evaluate(simple(design={"funds": 10}), mm.Offer({"study": 5.95})).violations[0]
    )
    with pytest.raises(mm.InputError, match="max_discount"):
        simple(design={"max_discount": 1})


def test_an_action_that_lowers_the_score_is_refused():
    base = spec()
    base["actions"]["cheat"]["effect"] = [-1.0]
    with pytest.raises(mm.InputError, match="cheat"):
        mm.load(base)


def test_in_regression_with_squared_costs_the_budget_bounds_the_cost():
    instance = mm.load(regression(costs=(0.1, 0.5), budget=4.0, agents={"cost_power": 2}))
    assert mm.evaluate(instance, {}).outcome.quality_gain == pytest.approx(20)
    for method in algorithm_3, theorem_4_4:
        with pytest.raises(mm.NotApplicable, match="linear costs"):
            method(instance)
