"""The model as users meet it: build_model, solve_model, extend and export."""

from functools import cache

import pyomo.environ as pyo
import pytest

import milp_mech as mm
from milp_mech.search.attached import attached
from milp_mech.subsidy.models.menu.model import AdviceIndex
from tests.builders.subsidy import spec, with_groups
from tests.solutions import optimum_of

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
    return optimum_of("fico")


@pytest.fixture(scope="module")
def listed(fico):
    """The best of the menu under one of the rows, or none, each on a clone of its own."""

    @cache
    def solve(name=None):
        model = fico.clone()
        if name:
            adding(ROWS[name])(model)
        return mm.solve_model(model)

    return solve


@cache
def proved_under(name):
    return mm.solve("fico", extend=adding(ROWS[name]))


def test_the_model_holds_the_proved_optimum_and_claims_no_bound(listed, optimum):
    result = listed()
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
    instance = with_groups(groups, costs=(4.6, 4), design={"objective": objective})
    proved, listed = mm.solve(instance), mm.solve_model(mm.build_model(instance))
    assert proved.status == "optimal" and proved.improvement > 1e-3 and not listed.violations
    assert proved.objective - 1e-6 <= listed.objective <= proved.bound + 1e-9


@pytest.mark.parametrize("name", ROWS)
def test_the_menu_stays_useful_under_an_added_row(listed, optimum, name):
    assert listed(name).violations == ()
    assert optimum.outcome.surplus / 2 < listed(name).outcome.surplus < optimum.outcome.surplus - 1e-4


@pytest.mark.parametrize("name", ["subsidy", "quality", "true-positive rate"])
def test_a_row_on_a_named_figure_keeps_the_proof_and_the_menu_comes_close(listed, name):
    proved = proved_under(name)
    assert proved.status == "optimal"
    assert proved.objective - 5e-4 <= listed(name).objective <= proved.bound + 1e-9


def test_a_gap_can_be_limited_in_a_model_of_two_groups():
    poorer = {"population": {"x": [0, 0.5, 1], "cdf": [0, 0.6, 1]}}
    instance = with_groups({"a": {}, "b": poorer}, threshold=0.55, costs=(4.2, 4))
    model = mm.build_model(instance)
    limit = mm.solve_model(model).outcome.gaps.dp - 0.02
    adding(lambda m: m.gap["dp"] <= limit)(model)
    result = mm.solve_model(model)
    assert result.violations == ()
    assert result.outcome.gaps.dp <= limit + 1e-9


def test_a_clone_is_independent(fico, listed):
    assert listed("subsidy").outcome.subsidy <= 0.01 < mm.solve_model(fico.clone()).outcome.subsidy


def test_added_rows_are_checked_again_on_the_games_figures(fico):
    model = fico.clone()
    model.mine = pyo.Constraint(expr=model.surplus >= 0.01)
    model.offers[0][:] = [mm.Offer()] * len(model.offers[0])  # as if the solution were read wrongly
    attached(model, AdviceIndex).clear()
    assert any("mine" in violation for violation in mm.solve_model(model).violations)


def test_a_row_on_the_subsidy_is_max_subsidy(optimum):
    extended, limited = proved_under("subsidy"), optimum_of("fico", {"design.max_subsidy": 0.01})
    assert extended.status == limited.status == "optimal"
    assert extended.objective == pytest.approx(limited.objective, abs=1e-6)
    assert extended.outcome.subsidy <= 0.01 + 1e-8
    assert limited.objective < optimum.objective - 1e-3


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
    written = spec(0.55, (4.2, 4), groups=names)
    renamed = {"study": "st. + end", "cheat": "-1 * 'é'"}
    for table, key in [(written, "actions"), *((group, "costs") for group in written["groups"].values())]:
        table[key] = {renamed[name]: own for name, own in table[key].items()}
    path = tmp_path / f"model{suffix}"
    mm.export(written, path)
    scip.hideOutput()
    scip.readProblem(str(path))
    scip.optimize()
    proved = optimum_of(written)
    assert proved.outcome.surplus > 1e-3
    assert proved.objective - 1e-6 <= scip.getObjVal() <= proved.bound + 1e-6
