"""Optima that are known in closed form, and what a user can ask of the optimiser."""

import numpy as np
import pytest
from scipy.stats import norm

import milp_mech as mm
from tests.builders.subsidy import spec


def test_advice_earns_the_triangle_under_a_convex_curve():
    # Improving to 0.8 gains 2.5 a unit over the last 0.1 and 1 before it, and is paid 1.9.
    # The gain is a triangle, 1/6 by 0.06.
    curve = {"x": [0, 0.5, 0.6, 0.7, 0.8, 1], "y": [0.4, 0.5, 0.55, 0.65, 0.9, 1]}
    result = mm.solve(spec(0.8, (5.9, 4), likelihood=curve))
    assert result.status == "optimal"
    assert result.outcome.surplus == pytest.approx(0.005, abs=1e-6)


def test_overshooting_earns_its_closed_form():
    # With floor = cap at the reward, agents up to m past the margin are taken: 0.4375 m - 4.35 m^2 - 0.0045.
    curve = {"x": [0, 0.25, 0.5, 0.52], "y": [0.45, 0.5, 0.55, 1]}
    result = mm.solve(spec(0.5, (4.25, 4), likelihood=curve), gap=1e-8)
    best = 0.4375**2 / (4 * 4.35) - 0.0045
    assert result.status == "optimal"
    assert result.outcome.surplus == pytest.approx(best, abs=1e-8)
    assert result.bound >= result.baseline.utility + best - 1e-12


def test_a_step_at_the_threshold_pays_for_the_whole_margin():
    # Each of the agents within 0.25 turns from a sure mistake into a sure success, for 1 a unit of score.
    result = mm.solve(spec(0.5, (5, 4), likelihood={"curve": "step", "at": 0.5}))
    assert result.status == "optimal"
    assert result.outcome.surplus == pytest.approx(0.25 - 0.25**2 / 2, abs=1e-6)


def test_no_offer_is_made_where_none_gains():
    result = mm.solve(spec(0.5, (8, 4), likelihood={"x": [0, 1], "y": [0, 1]}))
    assert result.status == "optimal"
    assert result.mechanism["all"] == {"discount": {}, "floor": 0.0, "cap": None}


def test_the_bound_covers_smooth_input_as_written():
    written = spec(0.5, (4.4, 4), likelihood={"curve": "probit", "midpoint": 0.45, "slope": 10})
    written["groups"]["all"]["population"] = {"distribution": "norm", "loc": 0.4, "scale": 0.15}
    fine = mm.solve(written)
    coarse = mm.solve(mm.load(written, {"tolerance": 1e-3}), time_limit=20)
    assert fine.status == "optimal"
    x = np.linspace(-0.8, 1.6, 2_400_001)[:-1] + 5e-7
    right = np.where(x >= 0.25, norm.cdf(x, 0.45, 0.1), norm.sf(x, 0.45, 0.1))
    assert fine.baseline.utility == pytest.approx(right @ norm.pdf(x, 0.4, 0.15) * 1e-6, abs=1e-7)
    # The coarse knots cannot prove the optimum, and say so, but their bound still holds.
    assert coarse.status == "grid-optimal"
    assert coarse.bound >= fine.objective + 1e-3


def test_many_rows_are_merged_and_still_scored_one_by_one():
    scores = np.random.default_rng(0).beta(3, 3, 20_000)
    written = spec(0.6, (4.5, 4), likelihood={"x": [0, 0.3, 0.5, 1], "y": [0.05, 0.5, 0.9, 1]})
    written["groups"]["all"]["population"] = {"points": scores[:, None]}
    result = mm.solve(mm.load(written, {"agents.ties": "most-improving"}))
    offer, distance = result.mechanism["all"], 0.6 - scores
    rate = offer.discount["study"]
    improved = np.clip(distance, offer.floor / rate, np.inf if offer.cap is None else offer.cap / rate)
    cost = (4.5 - rate) * improved + 4 * np.maximum(distance - improved, 0)
    takes = (distance > 0) & (cost <= np.minimum(4 * distance, 1) * (1 + 1e-9))
    label = np.interp(scores + takes * improved, [0, 0.3, 0.5, 1], [0.05, 0.5, 0.9, 1])
    utility = np.mean(np.where(takes | (distance <= 0.25), label, 1 - label) - takes * rate * improved)
    assert result.status == "optimal"
    assert result.outcome.surplus > 0.01
    assert result.objective == pytest.approx(utility, abs=1e-12)


def test_two_discounts_can_beat_either_alone():
    instance = mm.load("two-actions")
    both = mm.solve(instance)
    assert both.status == "optimal"
    assert len(next(iter(both.mechanism.values())).discount) == 2
    written = instance.source.spec
    for name in (action.name for action in instance.actions if action.improves):
        groups = {
            key: {**own, "costs": {k: v for k, v in own["costs"].items() if k != name}}
            for key, own in written["groups"].items()
        }
        alone = {
            **written,
            "actions": {k: v for k, v in written["actions"].items() if k != name},
            "groups": groups,
        }
        assert mm.solve(alone).bound < both.objective - 1e-3


def test_an_infeasible_limit_is_named_with_the_nearest_value():
    settings = {"agents.cost_power": 1, "groups.white.costs.study": 6, "groups.hispanic.costs.study": 6}
    result = mm.solve(mm.load("paper-scores", {**settings, "design.max_gap.dp": 0.01}), gap=1e-4)
    assert (result.status, result.objective) == ("infeasible", None)
    assert result.violations[0].startswith("max_gap.dp: 0.01 cannot be met")
    nearest = result.nearest["max_gap.dp"]
    met = mm.solve(mm.load("paper-scores", {**settings, "design.max_gap.dp": nearest + 1e-3}), gap=1e-4)
    assert met.status == "optimal"
    assert 0.01 < met.outcome.gaps.dp <= nearest + 1e-3 + 1e-9


def test_a_closed_gap_leaves_the_rest_of_the_budget_to_quality():
    settings = {"agents.cost_power": 1, "rule.threshold": 0.45, "design.objective": "fairness"}
    instance = mm.load("paper-costs", settings)
    costs = {
        f"groups.{g.name}.costs": {"study": c * 1.25, "cheat": c}
        for g, c in zip(instance.groups, (4, 5), strict=True)
    }
    fair = mm.solve(mm.load(instance, costs))
    efficient = mm.solve(
        mm.load(instance, {**costs, "design.objective": "efficiency", "design.max_gap.dp": 1e-5}), gap=1e-4
    )
    assert fair.objective <= 1e-5
    assert fair.outcome.quality_gain == pytest.approx(efficient.objective, abs=3e-4)


def test_a_fair_designer_gains_quality_where_equal_gains_leave_no_gap():
    # Everyone is accepted at this threshold. Equal gains of 0.015 in quality are affordable, and open no gap.
    design = {"objective": "fairness", "fairness": {"dp": 1, "eo": 1, "quality": 1}}
    result = mm.solve(mm.load("paper-scores", {"design": design, "rule.threshold": 0.25}))
    assert result.status == "optimal" and result.objective <= 1e-5
    assert result.outcome.quality_gain > 0.015
