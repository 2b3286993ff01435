"""The self-contained model of `build_model`."""

import pytest
from pyomo.core import Constraint, value

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.subsidy.models.regression import menu
from tests.builders.subsidy import random_instance, two_actions


@pytest.mark.parametrize(
    "options",
    [
        {"improvements": 2, "objective": "efficiency"},
        {"groups": 2, "objective": "worst-off"},
        {"power": 2, "ties": "most-improving"},
        {"groups": 2, "offers": "uniform"},
        {"groups": 2, "offers": "voluntary"},
    ],
)
def test_it_holds_the_optimum_with_exact_figures(options):
    instance = random_instance(3, "regression", **options)
    model = mm.build_model(instance)
    result = mm.solve_model(model)
    assert (result.status, result.violations) == ("grid-optimal", ())
    assert result.objective == pytest.approx(mm.solve(instance).objective, rel=2e-5)
    assert result.objective == pytest.approx(value(model.objective), abs=1e-7)


@pytest.mark.parametrize("limit", [0.1, 0.3, 0.5])
def test_it_stays_useful_when_a_row_is_added(limit):
    model = mm.build_model(two_actions())
    model.limit = Constraint(expr=model.subsidy <= limit)
    result, best = (
        mm.solve_model(model),
        mm.solve({**two_actions(), "design": {"max_subsidy": limit - 0.015}}),
    )
    step = 0.6 / 40  # between two caps on the menu
    assert limit - step <= result.outcome.subsidy <= limit + 1e-9
    assert result.objective >= best.objective - 1e-6


@pytest.mark.parametrize("rows", ["ic", "ir", "bb", "tie_break"])
def test_each_block_of_rows_bears_load(rows):
    def best(instance, without):
        model = menu.build(instance, None, 4, Clock())
        for key, row in model.component(without).items() if without else ():
            if key != "designer":  # which only bounds the tax
                row.deactivate()
        return highs.solve(model, Clock()).objective

    options = {"improvements": 2, "round_numbers": True, "ties": "most-improving"}
    options |= {"objective": "efficiency", "groups": 2} if rows == "bb" else {}
    instances = (random_instance(seed, "regression", **options) for seed in range(40))
    assert any(best(case, rows) > best(case, None) + 1e-3 for case in instances)


def test_it_can_be_exported(tmp_path):
    mm.export(two_actions(), tmp_path / "model.lp")
    assert "c_e_ir(" in (tmp_path / "model.lp").read_text()
