import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.erm import reading
from milp_mech.erm.models import formulations

COLUMNS = {"a": [0, 1, 2, 3], "b": [5, 3, 4, 1], "label": [0, 0, 1, 1], "reward": [1, 0, 0.5, -1]}
BASE = {"problem": "erm", "data": {"columns": COLUMNS, "reward": "reward"}, "cost": {"norm": "l2"}}


def from_table(table, **data):
    return mm.load({**BASE, "data": {"file": table, "reward": "reward", **data}})


def test_a_file_a_frame_and_columns_are_one_instance(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame.to_csv(tmp_path / "people.csv", index=False)
    tables = [
        tmp_path / "people.csv",
        frame,
        frame.assign(label=[-1, -1, 1, 1]),
        frame.astype({"label": bool}),
    ]
    assert {mm.solve(from_table(table)).to_json() for table in tables} == {mm.solve(BASE).to_json()}
    assert from_table(frame).names == ("a", "b")
    with pytest.raises(mm.InputError, match="is an input"):
        mm.solve(from_table(tables[0])).to_json(tables[0])


def test_costs_by_position_name_the_columns_that_they_took():
    instance = from_table(pd.DataFrame(COLUMNS)[["b", "label", "a", "reward"]])
    assert "columns (b, a)" in mm.load(instance, {"cost.weights": [1, 2]}).notes[0]
    assert not mm.load(instance, {"cost.weights": {"a": 1, "b": 2}}).notes


def test_weights_by_name_and_by_spread():
    cost = mm.load(BASE, {"cost.weights": {"b": "inf", "a": 4}}).cost
    assert cost.reach(np.array([2.0, 7])) == 0.5
    cost = mm.load(BASE, {"cost.weights": "1/std", "data.columns.b": [0.1] * 4}).cost
    assert cost.reach(np.array([1.0, 7])) == pytest.approx(np.std(COLUMNS["a"]))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("cost.norm", "l3", "cost.norm: should be 'l1', 'l2' or 'linf'"),
        ("cost.weigths", [1, 1], "did you mean 'weights'"),
        ("cost.weights", [1], "cost.weights: has 1 values for 2 features"),
        ("cost.weights", [1, -1], "cost.weights: -1 for b should be"),
        ("cost.weights", [np.nan, 1], "cost.weights: nan for a"),
        ("cost.weights", [True, 1], "cost.weights: True for a"),
        ("cost.weights", [[1], 1], r"cost.weights: \[1\] for a"),
        ("cost.weights", [1e-300, 1], "cost.weights: 1e-300 for a"),
        ("cost.weights", {"a": 1, "bb": 1}, "'bb' is not a feature of this instance; did you mean 'b'"),
        ("cost.weights", [1e-12, 1], "cost: crossing the whole range of a costs under 1e-10"),
        ("data.columns.a", [0, 1e-200, 0, 0], "a varies by under 1e-50"),
        ("cost.weights", 3, "cost.weights: should be a list"),
        ("cost.matrix", [[1, 0]], "cost.matrix: must be 2 by 2"),
        ("cost.matrix", [[1, 0.5], [0, 1]], "cost.matrix: must be symmetric"),
        ("cost.matrix", [[1, 2], [2, 1]], "cost.matrix: must be positive semidefinite"),
        ("cost.matrix", [[0, 1e-9], [1e-9, 1]], "cost.matrix: must be positive semidefinite"),
        ("cost", {"norm": "l1", "matrix": [[1, 0], [0, 1]]}, 'cost.matrix: goes with norm = "l2" only'),
        ("data.reward", np.inf, "data.reward: should be a column, a finite number"),
        ("data.reward", [1, 2], "data.reward: should be a column"),
        ("data.reward", "rewards", "has no column 'rewards'; did you mean 'reward'"),
        ("data.reward", "label", "data.reward: 'label' is the label"),
        ("data.features", [], "data.features: there are 0"),
        ("data.features", ["a", "a"], "'a' is listed twice"),
        ("data.features", ["a", "label"], "'label' is the label"),
        ("data.file", "people.csv", "either `file` or `columns`"),
        ("data", {"file": 3, "reward": 1}, "data.file: should be a path or a DataFrame"),
        ("data", {"file": "absent.csv", "reward": 1}, "data.file: .*absent.csv"),
        ("data", {"columns": COLUMNS}, "data.reward: is required"),
        ("data", {"columns": {"a": [], "label": []}, "reward": 1}, "has 0 rows"),
        ("data.columns.a", [1, 2], "must have one length"),
        ("data.columns.a", [1, 2, np.nan, 4], "data.columns.a.2: should be a finite number"),
        ("data.columns.a", [1, 2, 1e200, 4], r"row 3: a is 1e\+200, past the limit"),
        ("data.columns.label", [0, 1, 2, 1], "data.label: row 3: label is 2"),
        ("data.columns.label", [0, 1, -1, 1], "data.label: row 3: label is -1"),
    ],
)
def test_bad_input_names_its_key(key, value, message):
    with pytest.raises(mm.InputError, match=message):
        mm.load(BASE, {key: value})


def test_all_problems_come_at_once():
    frame = pd.DataFrame(COLUMNS).assign(a=[1, None, 2, 3], label=[1, 2, 1, 1], reward=["1", "x", "1", "1"])
    with pytest.raises(mm.InputError) as error:
        mm.load({**BASE, "data": {"file": frame, "reward": "reward"}, "cost": {"weights": [1, -1]}})
    keys = [problem.partition(":")[0] for problem in error.value.problems]
    assert keys == ["data.features", "data.label", "data.reward", "cost.weights"]


def test_limits(monkeypatch):
    wide = {**COLUMNS, **{f"x{j}": [0] * 4 for j in range(reading.MAX_FEATURES)}}
    with pytest.raises(mm.InputError, match="there are 502, and there must be 1 to 500"):
        mm.load(BASE, {"data.columns": wide})
    monkeypatch.setattr(formulations, "MAX_ENTRIES", 7)
    with pytest.raises(mm.InputError, match="a MILP takes at most 7"):
        mm.build_model(BASE)
    monkeypatch.setattr(reading, "MAX_ROWS", 3)
    with pytest.raises(mm.InputError, match="has 4 rows"):
        mm.load(BASE)


def test_a_result_is_matched_to_features_by_name():
    result = mm.solve(BASE)
    again = mm.evaluate(mm.load(BASE, {"data.features": ["b", "a"]}), result)
    assert (again.objective, again.classifier.weights) == (result.objective, result.classifier.weights[::-1])
    with pytest.raises(mm.InputError, match="'a' is not a feature of this instance"):
        mm.evaluate(mm.random_instance("erm", 0), result)


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        ({"mechanism": {}}, "classifier: is required"),
        ([1, 2], "classifier: is required"),
        ({"weights": [1, 2]}, "classifier.intercept: is required"),
        ({"weights": [1], "intercept": 0}, "has 1 values for 2 features"),
        ({"weights": [1, np.nan], "intercept": 0}, "finite number"),
        ({"weights": [1, 1e300], "intercept": 0}, "rescale the classifier"),
        ({"weights": {"a": 1}, "intercept": 0}, "no value for the feature 'b'"),
        ({"features": ["a", "a"], "weights": [1, 2], "intercept": 0}, "listed twice"),
    ],
)
def test_bad_solutions_are_refused(solution, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate(BASE, solution)
