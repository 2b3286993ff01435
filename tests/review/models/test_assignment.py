import pyomo.core as pyo
import pytest

import milp_mech as mm
from tests.builders.review import random_case, random_items, spec
from tests.review.oracles import brute_force

ONE_OWNER = spec({f"p{i}": ["ann"] for i in range(6)})


def capped(size):
    def extend(model):
        model.cap = pyo.Constraint(model.blocks, rule=lambda m, b: m.size[b] <= size)

    return extend


@pytest.mark.parametrize("seed", range(30))
def test_added_rows_keep_the_proof(seed):
    instance, worth = random_case(seed)

    def extend(model):
        capped(3)(model)
        first, second = model.number["p0000"], model.number["p0001"]
        both = sorted(set(model.blocks_of[first]) & set(model.blocks_of[second]))
        model.apart = pyo.Constraint(both, rule=lambda m, b: m.assign[b, first] + m.assign[b, second] <= 1)

    best = brute_force(instance, worth, lambda block: len(block) <= 3 and block[:2] != ("p0000", "p0001"))
    result = mm.solve(instance, extend=extend)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))


def test_a_cap_may_split_one_owners_papers():
    result = mm.solve(ONE_OWNER, extend=capped(2))
    assert (result.objective, result.bound, result.outcome.blocks) == (12, 12, 3)


def test_the_named_totals_are_the_outcomes():
    model = mm.build_model(spec(random_items(0, 30, 20, (1, 2))))
    model.few = pyo.Constraint(expr=model.block_count <= 3)
    result = mm.solve_model(model)
    assert result.outcome.blocks == pyo.value(model.block_count) == 3
    assert result.outcome.papers_in_blocks == pyo.value(model.papers_in_blocks)
    assert result.objective == pyo.value(model.wellness)


def test_rows_that_cannot_hold_are_infeasible():
    model = mm.build_model(ONE_OWNER)
    model.many = pyo.Constraint(expr=model.block_count >= 4)
    result = mm.solve_model(model)
    assert (result.status, result.objective) == ("infeasible", None)
    assert "No partition" in str(result)
    assert result.to_frame().empty


def test_another_objective_claims_no_bound():
    model = mm.build_model(ONE_OWNER)
    model.objective.set_value(model.block_count)
    result = mm.solve_model(model)
    assert (result.status, result.objective, result.bound) == (
        "grid-optimal",
        result.outcome.blocks + len(result.alone),
        None,
    )


def test_a_wellness_too_steep_for_the_blocks_that_are_left_claims_no_bound():
    result = mm.solve(spec({f"p{i}": ["ann"] for i in range(12)}, 20), extend=capped(2))
    assert (result.status, result.bound) == ("grid-optimal", None)


def test_removing_the_models_own_rows_is_caught():
    model = mm.build_model(ONE_OWNER)
    for rows in (model.once, model.level):
        rows.deactivate()
    with pytest.raises(mm.InputError, match="once: is part of the model"):
        mm.solve_model(model)


def test_the_reduced_model_takes_no_rows():
    instance = mm.load(spec(random_items(0, 40, 30, (2, 3))))
    with pytest.raises(mm.InputError, match="use assignment"):
        mm.solve(instance, formulation="levels", extend=capped(2))
    model = mm.build_model(instance, "levels")
    assert mm.solve_model(model).objective == mm.solve(instance).objective
    model.few = pyo.Constraint(expr=sum(model.large.values()) <= 1)
    with pytest.raises(mm.InputError, match="use assignment"):
        mm.solve_model(model)


def test_an_unknown_formulation_is_refused_with_added_rows_too():
    for extend in (None, capped(2)):
        with pytest.raises(mm.InputError, match="formulation: must be one of"):
            mm.solve(ONE_OWNER, formulation="cutoffs", extend=extend)


@pytest.mark.parametrize("formulation", ["levels", "assignment"])
@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(
    "items", [random_items(2, 40, 30, (1, 3)), {"a": ["x"], "b": ["y"]}], ids=["tangled", "trivial"]
)
def test_an_export_has_the_same_optimum_in_scip(tmp_path, formulation, suffix, items):
    scip = pytest.importorskip("pyscipopt").Model()
    mm.export(spec(items), tmp_path / f"model.{suffix}", formulation)
    scip.hideOutput()
    scip.readProblem(str(tmp_path / f"model.{suffix}"))
    scip.optimize()
    assert scip.getObjVal() == pytest.approx(mm.solve(spec(items), formulation=formulation).objective)
