from itertools import product

import numpy as np
import pytest
from pyomo.core import Constraint, Objective, value

import milp_mech as mm
from tests.builders.erm import NORMS, spec, tied_sample
from tests.erm.oracles import reach

INF = np.inf


@pytest.fixture(scope="module")
def instance():
    return mm.random_instance("erm", 4, rows=24, norm="l1", separation=1.2)


@pytest.mark.parametrize(("norm", "weights"), list(product(NORMS, [(1, 0.5), (1, INF), (0, 1), (INF, INF)])))
def test_the_models_agree_with_the_directions(norm, weights):
    for seed in (0, 1, 2):
        instance = mm.load(spec(*tied_sample(seed, rows=12), norm, weights))
        fewest = mm.solve(instance).objective
        for formulation in ("milp", "textbook"):
            result = mm.solve(instance, formulation=formulation)
            assert result.bound <= result.objective == result.margin_bound == fewest, formulation


@pytest.mark.parametrize("norm", NORMS)
def test_the_model_is_the_game(norm):
    prices = (1, 0.5, 2)
    instance = mm.load(spec(*tied_sample(1, rows=14, features=3), norm, prices))
    model = mm.build_model(instance)
    result = mm.solve_model(model)
    assert (result.status, result.bound) == ("grid-optimal", None)
    assert result.objective == value(model.errors) == mm.solve(instance).objective
    assert reach(result.classifier.weights, norm, prices) == pytest.approx(1, abs=2e-4)
    assert [value(model.score[i]) > 0 for i in model.point_of_row] == result.to_frame()["accepted"].tolist()


def test_a_margin_proves_nothing_about_narrower_gaps():
    narrow = spec([0, 1, 1 + 1e-8, 2], [0, 0, 1, 1], 0)
    result = mm.solve(narrow, formulation="textbook")
    assert (result.status, result.objective, result.margin_bound, result.bound) == ("grid-optimal", 1, 1, 0)
    assert "covers only classifiers that keep" in result.notes[0]
    assert mm.solve(narrow).objective == 0


def limited(rule):
    return lambda model: model.add_component("limit", Constraint(expr=rule(model)))


def test_added_rows_bind(instance):
    free = mm.solve(instance)
    assert free.outcome.false_positives > 0
    result = mm.solve(instance, extend=limited(lambda m: m.false_positives <= 0))
    assert result.outcome.false_positives == 0
    assert result.bound == free.objective <= result.objective
    assert mm.solve(instance, extend=limited(lambda m: m.positives >= 22)).outcome.accepted >= 22


def test_a_zero_weight_is_the_instance_without_that_feature(instance):
    result = mm.solve(instance, extend=limited(lambda m: m.weight[1] == 0))
    alone = mm.load(
        instance, {"data.features": ["x1"], "cost.weights": instance.source.spec["cost"]["weights"][:1]}
    )
    assert result.classifier.weights[1] == pytest.approx(0, abs=1e-9)
    assert result.objective == mm.solve(alone).objective


def test_extend_finds_what_the_whole_model_does(instance):
    for rule in (lambda m: m.false_negatives <= 0, lambda m: m.positives == 5, lambda m: m.weight[0] >= 0.1):
        model = mm.build_model(instance)
        limited(rule)(model)
        result = mm.solve(instance, extend=limited(rule))
        assert result.objective == result.margin_bound == mm.solve_model(model).objective


def test_a_slack_row_keeps_the_proof(instance):
    assert mm.solve(instance, extend=limited(lambda m: m.positives <= 24)).status == "optimal"


def test_infeasible_is_claimed_only_when_proved(instance):
    fewest = mm.solve(instance).objective
    result = mm.solve(instance, extend=limited(lambda m: m.errors <= fewest - 1))
    assert (result.status, result.objective) == ("infeasible", None)
    assert "No classifier" in str(result)

    model = mm.build_model(spec([0, 1, 1 + 1e-8, 2], [0, 0, 1, 1], 0))
    model.limit = Constraint(expr=model.errors <= 0)
    result = mm.solve_model(model)
    assert (result.status, result.objective) == ("grid-optimal", None)


def test_another_objective(instance):
    model = mm.build_model(instance)
    model.objective.deactivate()
    model.loss = Objective(expr=100 * model.false_negatives + model.false_positives)
    result = mm.solve_model(model)
    assert (result.outcome.false_negatives, result.bound) == (0, None)
    assert "margin_bound" not in result.to_dict()


def test_a_model_without_its_labelling_rows_is_refused(instance):
    model = mm.build_model(instance)
    model.accept.deactivate()
    model.reject.deactivate()
    model.pair.deactivate()
    model.limit = Constraint(expr=model.errors <= 0)
    with pytest.raises(mm.InputError, match="accept: is part of the model"):
        mm.solve_model(model)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_another_solver_agrees_on_the_exported_model(instance, suffix, tmp_path):
    scip = pytest.importorskip("pyscipopt").Model()
    mm.export(instance, tmp_path / f"model.{suffix}")
    scip.hideOutput()
    scip.readProblem(str(tmp_path / f"model.{suffix}"))
    scip.optimize()
    assert scip.getObjVal() == pytest.approx(mm.solve(instance).objective)
