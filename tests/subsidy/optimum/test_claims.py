"""Inputs on which a proof could be claimed falsely: long tails, edited models and empty menus."""

from dataclasses import replace

import pyomo.environ as pyo
import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy import solving
from milp_mech.subsidy.family import FAMILY
from tests.builders.subsidy import UNIFORM, spec
from tests.clocks import Countdown

RAMP, STEP = {"x": [0.3, 0.5], "y": [0, 1]}, {"curve": "step", "at": 0.5}


def instance(*populations, likelihood=RAMP, threshold=0.5, effect=1.0, **design):
    groups = {f"group{g}": {"population": population} for g, population in enumerate(populations)}
    written = spec(threshold, (5, 4), likelihood=likelihood, groups=groups, design=design)
    for action in written["actions"].values():
        action["effect"] = [effect]
    return mm.load(written)


@pytest.mark.parametrize("far", [0.9, 1e4, 1e8])
def test_an_outlier_does_not_change_what_is_tied(far):
    # Both agents below the step are paid 1 for each unit of study that takes them to it.
    result = mm.solve(instance({"points": [0.3, 0.42, far]}, likelihood=STEP))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(1 - (0.2 + 0.08) / 3, abs=1e-6)


@pytest.mark.parametrize("far", [0.9, 1e8])
def test_an_outlier_does_not_move_the_best_threshold(far):
    # Only a threshold in (0.67, 0.76] shuts out the negative and lets in both positives.
    own = instance({"points": [0.42, 0.51, far]}, likelihood=STEP, threshold="strategic")
    assert mm.solve(own).objective == pytest.approx(1)


def test_a_long_tail_is_scored_like_its_trimmed_copy():
    def tailed(end):
        return instance({"x": [-end, 0, 1, end], "cdf": [0, 0.1, 0.9, 1]})

    assert mm.solve(tailed(1e8)).objective == pytest.approx(mm.solve(tailed(2)).objective, abs=2e-6)


EDITS = {
    "objective": lambda model: model.objective.set_value(model.quality_gain),
    "sense": lambda model: model.objective.set_sense(pyo.minimize),
    "range": lambda model: model.tax.setub(0.001),
    "row": lambda model: model.add_component("mine", pyo.Constraint(expr=model.tax >= 2 * model.subsidy)),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", ["fico", "regression"])
def test_an_edited_model_has_no_bound(name, edit):
    assert mm.solve(name, extend=EDITS[edit], time_limit=2).bound is None


def test_a_deleted_row_is_refused():
    with pytest.raises(mm.InputError, match="is part of the model"):
        mm.solve("fico", extend=lambda model: model.del_component(model.bb))


def test_an_edited_bonus_objective_has_no_bound():
    assert mm.solve("bonus", extend=EDITS["objective"]).bound is None


def test_a_menu_without_a_solution_rules_nothing_out():
    def demanding(model):
        model.high = pyo.Constraint(expr=model.utility >= 0.975)

    def with_a_variable(model):
        demanding(model)
        model.spent = pyo.Var()
        model.spending = pyo.Constraint(expr=model.spent == model.subsidy)

    own = instance(UNIFORM, threshold="optimal")
    assert mm.solve(own, extend=demanding, gap=1e-3).objective >= 0.975
    assert mm.solve(own, extend=with_a_variable).status != "infeasible"


def test_the_threshold_can_meet_a_limit_where_nobody_acts():
    groups = {"points": [0.2, 0.8]}, {"points": [0.1, 0.2, 0.9]}
    result = mm.solve(instance(*groups, threshold="optimal", effect=0.0, max_gap={"dp": 0.05}))
    # The rates are equal only if everyone is accepted, or nobody is.
    assert result.objective == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_a_limit_on_take_up_does_no_worse_with_advice():
    def few(model):
        model.few = pyo.Constraint(expr=model.take_up <= 0.1)

    own = instance(UNIFORM)
    unadvised = mm.solve(mm.load(own, {"agents.ties": "most-improving"}), extend=few, gap=1e-3)
    assert mm.solve(own, extend=few, gap=1e-3, time_limit=8).objective >= unadvised.objective - 1e-3


def test_a_sliver_between_bands_of_advice_is_no_overlap():
    clock = Countdown()
    clock.looks = 100
    own = mm.random_instance("classification", 1, groups=2, offers="uniform")
    stopped = mm.Result.of(FAMILY, solving.solve(own, replace(Settings(), clock=clock)))
    assert mm.evaluate(own, stopped).objective == pytest.approx(stopped.objective, abs=1e-12)
