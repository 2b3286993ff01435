import copy
import gc

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression

import milp_mech as mm
from milp_mech.subsidy.reading import context
from tests.subsidy.reading.specs import (
    LIKELIHOOD,
    POPULATION,
    REGRESSION,
    TWO,
    group,
    load,
    people,
    row_groups,
    spec,
)

POINTS = np.array([[1.0, 2.0], [3.0, 5.0], [0.0, 1.0]])
AGES = {"young": {"age": {"below": 40}}, "old": {"age": {"min": 40}}}


@pytest.mark.parametrize(
    "points",
    [
        POINTS,
        POINTS.astype(np.int32),
        POINTS.tolist(),
        pd.DataFrame(POINTS),
        pd.DataFrame({"debt": POINTS[:, 1], "name": list("abc"), "income": POINTS[:, 0]}),
        {"debt": POINTS[:, 1], "income": tuple(POINTS[:, 0])},
        [{"debt": debt, "income": income} for income, debt in POINTS],
    ],
)
def test_points_in_any_container(points):
    found = group(TWO, {POPULATION: {"points": points, "weights": pd.Series([1, 2, 1])}})
    np.testing.assert_array_equal(found.points, POINTS)
    np.testing.assert_allclose(found.covariance, np.cov(POINTS.T, aweights=[1, 2, 1], ddof=0))
    assert found.population.score[:, 0].tolist() == [-0.5, 0, 0.5] and not np.shares_memory(
        found.points, POINTS
    )


def test_vectors_go_by_name():
    normal = {
        "distribution": "multivariate_normal",
        "mean": {"debt": 2, "income": 1},
        "cov": pd.DataFrame(np.diag([4, 9]), ["debt", "income"], ["debt", "income"]),
    }
    instance = load(TWO, {"rule.weights": pd.Series({"debt": -3, "income": 2}), POPULATION: normal})
    assert instance.attributes == ("income", "debt") and instance.weights.tolist() == [2, -3]
    assert instance.score_effects.tolist() == [2, 3]
    assert instance.groups[0].mean.tolist() == [1, 2] and instance.groups[0].covariance[0, 0] == 9


def test_fairness_has_a_default_gap():
    fair = {"design.objective": "fairness"}
    assert load(fair).design.fairness == {"dp": 1}
    assert load(REGRESSION, fair).design.fairness == {"quality": 1}
    assert load(fair, {"design.fairness": {"dp": 0, "eo": 2}}).design.fairness == {"eo": 2}


def test_terms_reach_the_instance():
    instance = load(
        {
            "agents": {"cost_power": 2.0, "ties": "most-improving", "reward": np.int64(5)},
            "payoffs": {"false_positive": -3, "currency": "EUR"},
            "design": {"margin": 0.01, "max_gap": {"dp": 0}, "max_subsidy": None, "offers": "uniform"},
        }
    )
    assert (instance.cost_power, instance.ties, instance.reward) == (2, "most-improving", 5)
    assert (instance.payoffs.false_positive, instance.payoffs.true_positive) == (-3, 1)
    assert (instance.design.margin, instance.design.max_gap, instance.design.max_subsidy) == (
        0.01,
        {"dp": 0},
        None,
    )
    assert load(REGRESSION, {"agents": {"cost_power": 2}}).budget is None


def test_where_picks_rows_and_their_weight_is_the_share():
    frame = people()
    instance = load(
        TWO, row_groups(frame, a={"region": ["NA", "007"], "age": {"max": 50}}, b={"region": "7"})
    )
    masks = [frame.region.isin(["NA", "007"]) & (frame.age <= 50), frame.region == "7"]
    weights = np.array([frame["count"][mask].sum() for mask in masks])
    np.testing.assert_allclose(instance.shares, weights / weights.sum())
    np.testing.assert_array_equal(instance.groups[0].points, frame[masks[0]][["income", "debt"]])
    assert f"left out: {(~(masks[0] | masks[1])).sum()} of 400 rows" in instance.notes[0]


def test_where_matches_accents_however_they_are_encoded():
    frame = people().assign(region=["Su\u0308d", "S\u00fcd", "Sud", "Nord"] * 100)
    assert len(group(TWO, row_groups(frame, south={"region": "S\u00fcd"})).points) == 200


def test_rows_outside_every_group_may_have_gaps():
    frame = people()
    frame.loc[frame.age >= 40, "debt"] = np.nan
    assert len(group(TWO, row_groups(frame, young=AGES["young"])).points) == (frame.age < 40).sum()


def test_fits_agree_with_scikit_learn():
    frame = people()
    instance = load(
        TWO, row_groups(frame, **AGES), {"quality": {"fit": "repaid"}, "groups.old.likelihood": None}
    )
    exact = LogisticRegression(C=1e12, tol=1e-12)
    points = frame[["income", "debt"]].to_numpy()
    exact.fit(points, frame.repaid, frame["count"])
    np.testing.assert_allclose(instance.quality, exact.coef_[0], atol=1e-6)
    quality, young = points @ instance.quality, (frame.age < 40).to_numpy()
    np.testing.assert_allclose(
        instance.groups[1].likelihood(quality), exact.predict_proba(points)[:, 1], atol=1e-6
    )
    exact.fit(quality[young, None], frame.repaid[young], frame["count"][young])
    expected = special.expit(exact.decision_function(quality[:, None]))
    np.testing.assert_allclose(instance.groups[0].likelihood(quality), expected, atol=1e-6)


def test_isotonic_and_linear_fits_agree_with_scikit_learn():
    frame = people().round(1)
    rows, quality = row_groups(frame, all={}), frame.income - frame.debt / 2
    curve = group(TWO, rows, {f"{LIKELIHOOD}.method": "isotonic"}).likelihood
    exact = IsotonicRegression().fit(quality.round(9), frame.repaid, frame["count"])
    np.testing.assert_allclose(curve(quality.to_numpy()), exact.predict(quality.round(9)), atol=1e-9)
    fitted = load(REGRESSION, TWO, rows, {"quality": {"fit": "repaid"}, LIKELIHOOD: None})
    line = LinearRegression().fit(frame[["income", "debt"]], frame.repaid, frame["count"])
    np.testing.assert_allclose(fitted.quality, line.coef_)


def test_a_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    path, reads, read = tmp_path / "people.csv", [], context.read_table
    monkeypatch.setattr(context, "read_table", lambda *given: reads.append(1) or read(*given))
    people().to_csv(path, index=False)
    instance = load(TWO, row_groups(path, **AGES))
    again = mm.load(instance, {"rule.weights": [2, -1]})
    assert len(reads) == 1 and instance.inputs == again.inputs == (path,)
    people(seed=1).to_csv(path, index=False)
    assert mm.load(instance, {"rule.threshold": 0}).shares[0] != instance.shares[0] and len(reads) == 2
    del instance, again
    gc.collect()
    assert not any(key[0] == path.name for key in context._TABLES)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
@pytest.mark.parametrize("sign", ["", "%"])
def test_curve_tables_in_any_order_with_or_without_percent_signs(tmp_path, order, sign):
    rows = [f"0,10{sign},98.54{sign}", f"40,30{sign},50{sign}", f"100,100{sign},1{sign}"]
    (tmp_path / "t.csv").write_text("\n".join(["Score,cdf,bad", *(rows[i] for i in order)]))
    columns = {"file": tmp_path / "t.csv", "x": "Score", "x_scale": 0.01}
    curve = columns | {"y": "bad", "y_scale": 0.01, "complement": True}
    found = group({POPULATION: columns | {"cdf": "cdf"}, LIKELIHOOD: curve})
    assert found.likelihood(np.array([0, 0.4, 1])) == pytest.approx([0.0146, 0.5, 0.99])
    assert found.population.mass == pytest.approx([0.1, 0.2, 0.7])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_a_step_in_a_table_keeps_its_direction(order):
    frame = pd.DataFrame({"x": [0, 1, 1, 2], "y": [0.5, 0.9, 0.2, 0.3]}).iloc[order]
    assert group({LIKELIHOOD: {"file": frame, "x": "x", "y": "y"}}).likelihood.y.tolist() == [
        0.5,
        0.9,
        0.2,
        0.3,
    ]


def test_loading_leaves_the_dict_alone():
    given = spec({"design.objective": "fairness"})
    before = copy.deepcopy(given)
    mm.load(given)
    assert given == before
