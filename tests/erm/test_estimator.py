import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, f1_score, get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import milp_mech as mm
from tests.builders.erm import tied_sample
from tests.erm.oracles import enumerate_plane


@pytest.fixture(scope="module")
def people():
    points, labels, rewards = tied_sample(1, rows=30, values=8)
    return pd.DataFrame(points, columns=["label", "reward"]), np.where(labels, "yes", "no"), rewards


pytestmark = pytest.mark.filterwarnings("ignore:people are taken to want")


@pytest.mark.filterwarnings("ignore:not proved optimal")
@parametrize_with_checks([mm.StrategicClassifier(), mm.StrategicClassifier(method="hinge-threshold")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_fit_is_the_optimum(people):
    X, y, rewards = people
    model = mm.StrategicClassifier(norm="l1", weights={"reward": 0.5, "label": 1}).fit(X, y, reward=rewards)
    fewest = enumerate_plane(X.to_numpy(), y == "yes", rewards, "l1", (1, 0.5))
    assert (model.result_.status, model.result_.objective) == ("optimal", fewest)
    assert (model.predict(X, reward=rewards) != y).sum() == fewest
    assert model.score(X, y, reward=rewards) == pytest.approx(1 - fewest / 30)
    assert (
        (model.decision_function(X, reward=rewards) >= 0) == (model.predict(X, reward=rewards) == "yes")
    ).all()
    assert mm.evaluate(model.result_.instance, model).objective == fewest


def test_responses_earn_the_predicted_labels(people):
    X, y, rewards = people
    model = mm.StrategicClassifier(weights=[0.3, 0.3]).fit(X, y, reward=rewards)
    moved = pd.DataFrame(model.respond(X, reward=rewards), columns=X.columns)
    assert (model.predict(X, reward=0) != model.predict(X, reward=rewards)).any()
    assert (model.predict(moved, reward=0) == model.predict(X, reward=rewards)).all()


def test_rewards_are_routed_through_a_pipeline_and_folds(people):
    X, y, rewards = people
    expected = []
    for train, test in KFold(3).split(X):
        scaler = StandardScaler().fit(X.iloc[train])
        model = mm.StrategicClassifier().fit(scaler.transform(X.iloc[train]), y[train], reward=rewards[train])
        expected.append(model.score(scaler.transform(X.iloc[test]), y[test], reward=rewards[test]))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), mm.StrategicClassifier())
        assert cross_val_score(pipeline, X, y, cv=KFold(3), params={"reward": rewards}).tolist() == expected


def test_one_reward_needs_no_routing(people):
    X, y, _ = people
    pipeline = make_pipeline(StandardScaler(), mm.StrategicClassifier(reward="adversarial", weights=[9, 9]))
    found = GridSearchCV(
        pipeline, {"strategicclassifier__norm": ["l1", "linf"]}, cv=3, error_score="raise"
    ).fit(X, y)
    assert found.score(X, y) == pytest.approx(1 - found.best_estimator_[-1].result_.outcome.error_rate)


def test_missing_or_bad_rewards_are_refused(people):
    X, y, rewards = people
    with pytest.raises(mm.InputError, match="fit had one for each sample"):
        mm.StrategicClassifier().fit(X, y, reward=rewards).score(X, y)
    with pytest.raises(mm.InputError, match="depend on the labels"):
        mm.StrategicClassifier(reward="adversarial").fit(X, y).predict(X)
    with pytest.raises(mm.InputError, match="3 values for 30 samples"):
        mm.StrategicClassifier().fit(X, y, reward=[1, 2, 3])
    with pytest.raises(ValueError, match="reward contains NaN"):
        mm.StrategicClassifier().fit(X, y, reward=rewards * np.nan)
    with pytest.raises(mm.InputError, match="method: must be one of"):
        mm.StrategicClassifier(method="best").fit(X, y)


def test_an_unproved_fit_warns_and_repeats():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 10)), random.integers(2, size=300)
    with pytest.warns(ConvergenceWarning, match="not proved optimal"):
        first, second = (mm.StrategicClassifier(rounds=2).fit(X, y) for _ in range(2))
    assert first.result_.status == "grid-optimal"
    assert first.coef_.tolist() == second.coef_.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("good", "bad"), [("good", "bad"), ("approved", "denied"), (1, 2), (0, 1), (False, True)]
)
def test_people_move_towards_the_label_that_they_want(people, good, bad):
    X, y, rewards = people
    named = np.where(y == "yes", good, bad)
    plain = mm.StrategicClassifier().fit(X, 1 * (y == "yes"), reward=rewards)
    model = mm.StrategicClassifier(pos_label=good).fit(X, named, reward=rewards)
    assert (model.respond(X, reward=rewards) == plain.respond(X, reward=rewards)).all()
    predicted, scores = model.predict(X, reward=rewards), model.decision_function(X, reward=rewards)
    assert ((predicted == good) == plain.predict(X, reward=rewards)).all()
    assert ((scores > 0) == (predicted == model.classes_[1]))[scores != 0].all()
    assert roc_auc_score(named, scores) == pytest.approx(
        roc_auc_score(y == "yes", plain.decision_function(X, reward=rewards))
    )
    assert mm.evaluate(model.result_.instance, model).objective == plain.result_.objective


def test_a_guess_at_the_wanted_label_warns_and_a_wrong_one_is_refused(people):
    X, y, _ = people
    with pytest.warns(UserWarning, match="want the label 'yes', only because it sorts after 'no'"):
        mm.StrategicClassifier().fit(X, y)
    with pytest.raises(mm.InputError, match="pos_label: should be one of"):
        mm.StrategicClassifier(pos_label="Yes").fit(X, y)


@pytest.mark.parametrize(
    ("scoring", "metric", "method"),
    [
        ("accuracy", accuracy_score, "predict"),
        ("roc_auc", roc_auc_score, "decision_function"),
        (make_scorer(f1_score, pos_label="no"), lambda *labels: f1_score(*labels, pos_label="no"), "predict"),
    ],
)
def test_a_search_scores_with_each_row_s_reward(people, scoring, metric, method):
    X, y, rewards = people
    expected = []
    for train, test in KFold(3).split(X):
        scaler = StandardScaler().fit(X.iloc[train])
        model = mm.StrategicClassifier().fit(scaler.transform(X.iloc[train]), y[train], reward=rewards[train])
        expected.append(
            metric(y[test], getattr(model, method)(scaler.transform(X.iloc[test]), rewards[test]))
        )
    pipeline, grid = (
        make_pipeline(StandardScaler(), mm.StrategicClassifier()),
        {"strategicclassifier__gap": [0]},
    )
    scorer = mm.StrategicScorer(scoring)
    with config_context(enable_metadata_routing=True):
        for stated in (scorer, {"score": scorer, "other": mm.StrategicScorer()}):
            search = GridSearchCV(
                pipeline, grid, scoring=stated, refit="score", cv=KFold(3), error_score="raise"
            )
            assert search.fit(X, y, reward=rewards).best_score_ == pytest.approx(np.mean(expected))
        assert scorer(search, X, y, reward=rewards) == search.score(X, y, reward=rewards)


def test_a_standard_scorer_is_told_what_to_use(people):
    X, y, rewards = people
    search = GridSearchCV(
        mm.StrategicClassifier(), {"gap": [0]}, scoring="accuracy", cv=3, error_score="raise"
    )
    with config_context(enable_metadata_routing=True), pytest.raises(mm.InputError, match="StrategicScorer"):
        search.fit(X, y, reward=rewards)


def test_the_scorer_takes_adversarial_rewards_from_the_labels(people):
    X, y, _ = people
    model = mm.StrategicClassifier(reward="adversarial", weights=[9, 9])
    assert cross_val_score(model, X, y, cv=3, scoring=mm.StrategicScorer()).tolist() == (
        cross_val_score(model, X, y, cv=3).tolist()
    )


@pytest.mark.parametrize("name", ["f1", "recall", "average_precision", "roc_auc"])
@pytest.mark.parametrize(("good", "bad"), [("approved", "denied"), (0, 1)])
def test_a_metric_by_name_follows_the_wanted_label(people, name, good, bad):
    X, y, _ = people
    plain, named = 1 * (y == "yes"), np.where(y == "yes", good, bad)
    expected = get_scorer(name)(mm.StrategicClassifier().fit(X, plain), X, plain)
    model = mm.StrategicClassifier(pos_label=good).fit(X, named)
    assert mm.StrategicScorer(name)(model, X, named) == expected
