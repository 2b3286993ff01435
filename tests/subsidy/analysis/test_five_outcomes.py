import json

import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.core.text import render
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis import five_outcomes
from tests.builders.subsidy import DEARER, LINEAR, regression, simple, with_groups


def two_groups_in_regression(**design):
    return mm.load(regression(groups={"a": {}, "b": {"costs": {"study": 1.5, "cheat": 0.6}}}, design=design))


def test_one_group_has_no_appendix():
    instance = simple()
    appendix = five_outcomes.appendix(instance, {"optimal": mm.evaluate(instance, {})}, Settings())
    assert (appendix.data, appendix.blocks) == ({}, ())


def test_each_designer_is_best_at_its_own_aim():
    comparison = mm.compare(two_groups_in_regression())
    outcomes = json.loads(comparison.to_json())["outcomes"]
    assert list(outcomes) == ["LS", "CS", "AS-dm", "AS-eff", "AS-fair", "uniform"]
    own = {name: outcomes[name]["outcome"] for name in list(outcomes)[1:]}
    for other in own.values():
        assert own["AS-dm"]["utility"] >= other["utility"] - 1e-4
        assert own["AS-eff"]["quality_gain"] >= other["quality_gain"] - 1e-4
        assert own["AS-fair"]["gaps"]["quality"] <= other["gaps"]["quality"] + 1e-4
    assert own["AS-fair"]["gaps"]["quality"] < own["AS-dm"]["gaps"]["quality"] - 0.1
    shared = [{**offer, "recommendation": None} for offer in outcomes["uniform"]["mechanism"].values()]
    assert shared[0] == shared[1]
    assert "b is at a disadvantage to a in costs." in str(comparison)


def test_the_optimum_is_not_solved_again(monkeypatch):
    instance, solved, solve = two_groups_in_regression(objective="efficiency"), [], solving.solve
    best = mm.solve(instance)
    monkeypatch.setattr(
        solving, "solve", lambda own, settings: solved.append(own.design) or solve(own, settings)
    )
    outcomes = five_outcomes.appendix(instance, {"optimal": best}, Settings()).data["outcomes"]
    asked = [(design.objective.name, design.offers) for design in solved]
    assert asked == [("utility", "per-group"), ("fairness", "per-group"), ("efficiency", "uniform")]
    assert outcomes["AS-eff"] == best.to_dict()


def test_after_an_interrupt_nothing_more_is_solved():
    instance = with_groups(DEARER, likelihood=LINEAR)
    stopped = Settings(clock=Clock(interrupted=True))
    outcomes = five_outcomes.appendix(instance, {"optimal": mm.evaluate(instance, {})}, stopped).data[
        "outcomes"
    ]
    assert outcomes["AS-fair"] == {"status": "interrupted", "outcome": None}
    thresholds = [outcomes[name]["rule"]["threshold"] for name in ("LS", "CS", "baseline")]
    assert thresholds == pytest.approx([0.5, 0.74, 0.6])


def test_a_failed_extra_solve_is_shown_and_costs_nothing_else(monkeypatch):
    def fail(*_):
        raise mm.SolverError("no luck")

    instance = with_groups(DEARER)
    monkeypatch.setattr(solving, "solve", fail)
    appendix = five_outcomes.appendix(instance, {"optimal": mm.evaluate(instance, {})}, Settings())
    assert appendix.data["outcomes"]["AS-eff"]["status"] == "failed: no luck"
    assert "failed: no luck" in render(appendix.blocks)


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_an_objective_beyond_the_paper_gets_a_row_and_a_column(objective):
    instance = two_groups_in_regression(objective=objective)
    best = mm.solve(instance, gap=0.05)
    appendix = five_outcomes.appendix(instance, {"optimal": best}, Settings(0.05))
    assert appendix.data["outcomes"]["optimal"] == best.to_dict()
    legend, totals, *_ = appendix.blocks
    assert f"for the {instance.design.objective.label} (the column {objective})" in legend
    values = {row[0]: row[totals.header.index(objective)] for row in totals.rows}
    assert list(values) == ["LS", "CS", "AS-dm", "AS-eff", "AS-fair", "optimal", "uniform"]
    assert (values["CS"], values["optimal"]) == pytest.approx((best.reference, best.objective))
    assert max(values.values()) <= best.bound + 1e-9
