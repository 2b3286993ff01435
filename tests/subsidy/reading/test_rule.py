"""The lender's own rule: an intercept, a probability, a model, a column of scores, and bands of them."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import milp_mech as mm
from tests.builders.holders import figures, holders, load, refusal, split

FRAME = holders(200)
X = FRAME[["saved", "trained", "late"]]  # not in the order of the attributes
SCORES = X @ [0.4, 1.0, -0.8]
LIKELY = {"rule.threshold": {"probability": 0.8}}
FIT = {"quality": {"fit": "repaid"}, "attributes": list(X)}
COLUMN = {"rule.score": {"column": "risk", "scale": -1}, "actions.*.score": 0.4}
RISKS = FRAME.assign(risk=-SCORES)


def scores(instance):
    return instance.groups[0].points @ instance.weights + instance.intercept


@pytest.mark.parametrize(
    "game",
    [
        {"quality": {"saved": 0.4}},
        {"actions.borrow.limit": 1, "design.terms": {"discount": {"step": 10}, "floor": False, "cap": False}},
        {"problem": "transfer", "targets": {"high": {"saved": 4}}},
        {"problem": "euclidean-classification", "agents.ties": "recommended"},
    ],
)
def test_an_intercept_only_moves_the_scale(game):
    frame = holders(12)
    plain = mm.compare(load(game, frame=frame)).to_dict()["methods"]
    moved = mm.compare(load(game, {"rule": {"intercept": 600, "threshold": 600.9}}, frame=frame)).to_dict()
    assert moved["methods"]["optimal"]["rule"]["intercept"] == 600
    objectives = {name: method["objective"] for name, method in moved["methods"].items()}
    assert objectives == pytest.approx({name: method["objective"] for name, method in plain.items()}, 1e-4)


def test_a_result_under_another_intercept_is_from_another_instance():
    result = mm.evaluate(load({"rule.intercept": 0.5}), {"all": {}})
    with pytest.raises(mm.InputError, match=r"rule\.intercept: the result has 0\.5"):
        mm.evaluate({**result.instance.source.spec, "rule": {"threshold": 0.9}}, result)


def test_a_probability_counts_the_intercept_of_a_fit():
    instance = load(FIT, LIKELY, frame=FRAME)
    chances = LogisticRegression(C=np.inf, tol=1e-10).fit(X, FRAME.repaid).predict_proba(X)[:, 1]
    np.testing.assert_array_equal(scores(instance) >= instance.threshold, chances >= 0.8)
    result = mm.evaluate(instance, {"all": {}})
    assert "Accept a probability of 0.8 or more" in str(result)
    other_truth = mm.load(instance, {"quality": {"saved": 1}})
    assert mm.evaluate(other_truth, result).rule == result.rule
    assert "no intercept" in load(LIKELY).notes[0]


@pytest.mark.parametrize(
    "scalers", [[], [StandardScaler()], [StandardScaler(with_mean=False)], [RobustScaler(), MinMaxScaler()]]
)
@pytest.mark.parametrize("good", [1, 0, "paid"])
def test_a_model_accepts_whom_it_would_itself(scalers, good):
    labels = FRAME.repaid.map({1: good, 0: {1: 0, 0: 1, "paid": "unpaid"}[good]})
    model = make_pipeline(*scalers, LogisticRegression()).fit(X, labels)
    instance = load({"rule.model": model, "rule.positive": None if good == 1 else good}, LIKELY, frame=FRAME)
    chances = model.predict_proba(X)[:, list(model.classes_).index(good)]
    np.testing.assert_allclose(1 / (1 + np.exp(-scores(instance))), chances)
    pieces = instance.groups[0].population
    assert pieces.mass @ (pieces.score[:, 0] >= instance.threshold) == pytest.approx((chances >= 0.8).mean())


def test_a_model_is_kept_as_numbers_and_another_can_replace_it():
    svm, line = LinearSVC().fit(X, FRAME.repaid), LinearRegression().fit(X.to_numpy(), FRAME.repaid)
    instance = load({"rule.weights": svm}, frame=FRAME)
    np.testing.assert_allclose(scores(instance), svm.decision_function(X))
    rule = json.loads(json.dumps(instance.source.spec["rule"]))
    np.testing.assert_array_equal(scores(load({"rule": rule}, frame=FRAME)), scores(instance))
    replaced = mm.load(instance, {"rule.model": line, "attributes": list(X)})
    np.testing.assert_allclose(scores(replaced), line.predict(X.to_numpy()))


@pytest.mark.parametrize(
    ("model", "labels", "more", "message"),
    [
        (DecisionTreeClassifier(), FRAME.repaid, {}, "is not linear; put its scores in a column"),
        (PoissonRegressor(), FRAME.repaid, {}, "is not linear"),
        (make_pipeline(PolynomialFeatures(), LinearSVC()), FRAME.repaid, {}, "not PolynomialFeatures"),
        (LogisticRegression(), None, {}, "is not fitted"),
        (LogisticRegression(), FRAME["count"], {}, "has 3 classes"),
        (LogisticRegression(), FRAME.repaid + 1, {}, "rule.positive: 1 or 2"),
        (LogisticRegression(), 1 - FRAME.repaid, {}, "name its good class with rule.positive"),
        (LinearSVC(), FRAME.repaid, LIKELY, "is no log-odds"),
        ("model.pkl", None, {}, "should be a fitted scikit-learn model"),
    ],
)
def test_other_models_are_refused(model, labels, more, message):
    assert message in refusal({"rule.model": model if labels is None else model.fit(X, labels)}, more)


@pytest.mark.parametrize(
    "effects",
    [
        {},
        {"actions.*.score": None, "actions.*.effect.score": 0.4},
        {"actions.*.score": {"column": "rise"}, "actions.borrow.effect": None},
        {
            "attributes": ["late", "saved", "trained"],
            "quality": [-0.8, 0.4, 1],
            "actions.*.effect": [0, 1, 0],
        },
    ],
)
def test_a_column_of_linear_scores_plays_as_their_weights(effects):
    instance = load(COLUMN, effects, frame=RISKS.assign(rise=0.4))
    np.testing.assert_allclose(figures(instance), figures(load(frame=FRAME)))


def test_a_column_of_scores_is_fitted_only_where_it_is_all_there_is():
    assert list(load(FIT, COLUMN, frame=RISKS).quality) == [*load(FIT, frame=FRAME).quality, 0]
    alone = load(COLUMN, {"quality": {"fit": "repaid"}, "actions.*.effect": None}, frame=RISKS)
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(SCORES.to_frame(), FRAME.repaid).coef_[0]
    np.testing.assert_allclose(alone.quality_effects, [0.4 * slope[0], 0], 1e-5)
    assert "adds no true quality" in load(COLUMN, {"actions.*.effect": None}, frame=RISKS).notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (COLUMN | {"actions.save.score": None}, "actions.save.score: is required with rule.score"),
        (COLUMN | {"actions.save.score": -1}, "A higher score must be better"),
        (COLUMN | {"rule.weights": [1, 1, 1]}, "remove rule.weights"),
        (COLUMN | LIKELY | {"rule.score.column": "repaid"}, "looks like a probability itself"),
        ({"actions.save.score": 1}, "actions.save.score: goes with rule.score"),
        ({"rule.threshold": {"probability": 80}}, "rule.threshold.probability: should be less than 1"),
        ({"rule": {"weights": "optimal", "intercept": 1}}, "rule.intercept: means nothing"),
        (split(FRAME, a={"score": {"min": 50}}), "where.score: no row meets it; their scores run from"),
        (split(FRAME, a={"score": {"min": 0}}, b={"score": {"max": 1}}), "overlaps the group 'a'"),
        (split(FRAME, a={"score": {"min": 0}}) | {"rule": {"weights": "optimal"}}, "rule.weights as numbers"),
    ],
)
def test_a_bad_rule_is_named(change, message):
    assert message in refusal(change, frame=RISKS)


def test_where_tests_the_score_of_a_fit_to_all_the_rows():
    whole = load(FIT, LIKELY, frame=FRAME)
    parted = load(FIT, LIKELY, split(FRAME, low={"score": {"below": 0}}, high={"score": {"min": 0}}))
    np.testing.assert_array_equal(parted.weights, whole.weights)
    assert list(parted.groups[0].ids) == list(FRAME.index[scores(whole) < 0])
    assert parted.shares[0] == (scores(whole) < 0).mean()
    np.testing.assert_allclose(figures(parted), figures(whole))


def test_a_score_at_the_end_of_a_band_is_not_lost_to_rounding():
    frame = holders(3).assign(late=0, trained=0, saved=[3, 1, 5])  # 0.4 * 3 is above 1.2
    assert list(load(split(frame, low={"score": {"max": 1.2}})).groups[0].ids) == [0, 1]


@pytest.mark.parametrize("rule", [{"rule": {"intercept": 2, "threshold": 2.9}}, COLUMN])
def test_holdout_keeps_the_rule(rule):
    # With one attribute, the rows are sorted alike, and so split alike.
    keys = {"quality": {"saved": 0.4}, "groups.all.likelihood": {"fit": "repaid"}}
    frame = FRAME.assign(risk=-0.4 * FRAME.saved)
    plain, ruled = (mm.holdout(load(keys, more, frame=frame), resamples=0) for more in ({}, rule))
    np.testing.assert_allclose(*(each.to_frame().select_dtypes("number") for each in (ruled, plain)), 1e-4)
