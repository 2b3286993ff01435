"""The model as users meet it: build_model, solve_model, extend and export."""

import pyomo.environ as pyo
import pytest

import milp_mech as mm
from milp_mech.search.attached import attached
from milp_mech.subsidy.models.menu.model import AdviceIndex
from tests.subsidy import builders as cases

ROWS = {
    "subsidy": lambda model: model.subsidy <= 0.01,
    "take-up": lambda model: model.take_up <= 0.03,
    "quality": lambda model: model.quality_gain >= 0.02,
    "positive rate": lambda model: model.positive_rate["white"] <= 0.72,
    "true-positive rate": lambda model: model.true_positive_rate["white"] >= 0.93,
    "welfare": lambda model: model.welfare >= 0.58,
}


def adding(row):
    return lambda model: model.add_component("mine", pyo.Constraint(expr=row(model)))


@pytest.fixture(scope="module")
def fico():
    return mm.build_model("fico")


@pytest.fixture(scope="module")
def optimum():
    return mm.solve("fico")


def test_the_model_holds_the_proved_optimum_and_claims_no_bound(fico, optimum):
    result = mm.solve_model(fico.clone())
    assert (result.status, result.bound) == ("grid-optimal", None)
    assert optimum.objective - 1e-7 <= result.objective <= optimum.bound


def test_the_model_holds_an_optimum_that_needs_advice():
    instance = mm.load("fico", {"rule.threshold": 0.4, "groups.white.costs.study": 6})
    proved = mm.solve(instance)
    assert proved.details["mechanism"]["white"]["recommendation"]
    assert mm.solve_model(mm.build_model(instance)).objective >= proved.objective - 1e-9


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_the_model_holds_the_proved_optimum_of_the_objectives_on_welfare(objective):
    groups = {"a": {"population": {"points": [0.4, 0.5]}}, "b": {"population": {"points": [0.3, 0.45]}}}
    instance = cases.with_groups(groups, costs=(4.6, 4), design={"objective": objective})
    proved, listed = mm.solve(instance), mm.solve_model(mm.build_model(instance))
    assert proved.status == "optimal" and proved.improvement > 1e-3 and not listed.violations
    assert proved.objective - 1e-6 <= listed.objective <= proved.bound + 1e-9


@pytest.mark.parametrize("name", ROWS)
def test_the_menu_stays_useful_under_an_added_row(fico, optimum, name):
    model = fico.clone()
    adding(ROWS[name])(model)
    listed = mm.solve_model(model)
    assert listed.violations == ()
    assert optimum.outcome.surplus / 2 < listed.outcome.surplus < optimum.outcome.surplus - 1e-4


@pytest.mark.parametrize("name", ["subsidy", "quality", "true-positive rate"])
def test_a_row_on_a_named_figure_keeps_the_proof_and_the_menu_comes_close(fico, name):
    model = fico.clone()
    adding(ROWS[name])(model)
    proved = mm.solve("fico", extend=adding(ROWS[name]))
    assert proved.status == "optimal"
    assert proved.objective - 5e-4 <= mm.solve_model(model).objective <= proved.bound + 1e-9


def test_a_gap_can_be_limited_in_a_model_of_two_groups():
    poorer = {"population": {"x": [0, 0.5, 1], "cdf": [0, 0.6, 1]}}
    instance = cases.with_groups({"a": {}, "b": poorer}, threshold=0.55, costs=(4.2, 4))
    model = mm.build_model(instance)
    limit = mm.solve_model(model).outcome.gaps.dp - 0.02
    adding(lambda m: m.gap["dp"] <= limit)(model)
    result = mm.solve_model(model)
    assert result.violations == ()
    assert result.outcome.gaps.dp <= limit + 1e-9


def test_a_clone_is_independent(fico):
    model = fico.clone()
    adding(ROWS["subsidy"])(model)
    assert mm.solve_model(model).outcome.subsidy <= 0.01 < mm.solve_model(fico.clone()).outcome.subsidy


def test_added_rows_are_checked_again_on_the_games_figures(fico):
    model = fico.clone()
    model.mine = pyo.Constraint(expr=model.surplus >= 0.01)
    model.offers[0][:] = [mm.Offer()] * len(model.offers[0])  # as if the solution were read wrongly
    attached(model, AdviceIndex).clear()
    assert any("mine" in violation for violation in mm.solve_model(model).violations)


def test_a_row_on_the_subsidy_is_max_subsidy():
    extended = mm.solve("fico", extend=adding(ROWS["subsidy"]))
    limited = mm.solve(mm.load("fico", {"design.max_subsidy": 0.01}))
    assert extended.status == limited.status == "optimal"
    assert extended.objective == pytest.approx(limited.objective, abs=1e-6)


def test_a_row_on_the_offers_gives_no_bound():
    def no_floors(model):
        return sum(model.makes[0, o] for o, offer in enumerate(model.offers[0]) if offer.floor) == 0

    result = mm.solve("fico", extend=adding(no_floors))
    assert (result.status, result.bound) == ("grid-optimal", None)
    assert result.details["mechanism"]["white"]["floor"] == 0
    assert result.outcome.surplus > 0.003


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_scip_finds_the_same_optimum_in_an_exported_file(tmp_path, suffix):
    scip = pytest.importorskip("pyscipopt").Model()
    names = {"a b: ü<=[x]\\": {}, "a_b: ü<=[x]_": {"costs": {"study": 4.6, "cheat": 4}, "share": 2}}
    spec = cases.with_groups(names, threshold=0.55, costs=(4.2, 4)).source.spec
    renamed = {"study": "st. + end", "cheat": "-1 * 'é'"}
    for table, key in [(spec, "actions"), *((group, "costs") for group in spec["groups"].values())]:
        table[key] = {renamed[name]: own for name, own in table[key].items()}
    path = tmp_path / f"model{suffix}"
    mm.export(spec, path)
    scip.hideOutput()
    scip.readProblem(str(path))
    scip.optimize()
    proved = mm.solve(spec)
    assert proved.outcome.surplus > 1e-3
    assert proved.objective - 1e-6 <= scip.getObjVal() <= proved.bound + 1e-6
