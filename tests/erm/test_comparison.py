import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.erm import validation
from milp_mech.erm.heuristics import METHODS, Learners
from tests.erm.oracles import NORMS, fewest_errors_along, shifted, spec, tied_sample


@pytest.mark.parametrize("weights", [(1, 0.5), (0, 1), (np.inf, 1), (0, 0)])
@pytest.mark.parametrize("norm", NORMS)
def test_each_refinement_helps(norm, weights):
    sample = (*tied_sample(1, rows=40, values=7), norm, weights)
    instance = mm.load(spec(*sample))
    learners = Learners(instance, Clock())
    errors = {method: mm.evaluate(instance, learners[method]).objective for method in METHODS}
    assert errors["logistic-threshold"] == fewest_errors_along(learners["logistic"].weights, *sample)
    assert errors["hinge-threshold"] == fewest_errors_along(learners["strategic-hinge"].weights, *sample)
    assert mm.solve(instance).objective <= errors["local-search"] == min(errors.values())


def test_logistic_is_scikit_learns_on_standardised_features():
    points, labels, rewards = tied_sample(0, rows=80)
    points = points * [1, 1000]
    classifier = Learners(mm.load(spec(points, labels, rewards)), Clock())["logistic"]
    standardised = StandardScaler().fit_transform(points)
    expected = LogisticRegression().fit(standardised, labels).decision_function(standardised)
    assert points @ classifier.weights + classifier.intercept == pytest.approx(expected, abs=1e-3)


def test_hinge_reaches_the_linear_programs_loss_where_it_is_convex():
    random = np.random.default_rng(0)
    sign = random.choice([-1, 1], 80)
    points, rewards = random.normal(size=(80, 2)) + sign[:, None] * [1, 0.5], -0.3 * sign
    found = Learners(mm.load(spec(points, sign > 0, rewards, "l1")), Clock())["strategic-hinge"]
    loss = np.maximum(1 - sign * (shifted(found.weights, points, rewards, "l1", (1, 1)) + found.intercept), 0)
    # Columns: w, b, the dual norm, and each row's loss.
    margins = np.column_stack([sign[:, None] * points, sign, sign * rewards, np.eye(80)])
    norm = np.column_stack([np.vstack([np.eye(2), -np.eye(2)]), np.zeros(4), -np.ones(4), np.zeros((4, 80))])
    bounds = [(None, None)] * 4 + [(0, None)] * 80
    best = linprog([0] * 4 + [1] * 80, np.vstack([-margins, norm]), [-1] * 80 + [0] * 4, bounds=bounds)
    assert loss.sum() == pytest.approx(best.fun, rel=0.01)


def test_held_out_error_is_measured_on_unseen_rows():
    random = np.random.default_rng(0)
    sample = random.normal(size=(30, 3)), np.arange(30) % 2, np.zeros(30)
    comparison = mm.compare(spec(*sample), {"mine": lambda _: mm.Classifier(np.ones(3), 0.0)})
    answer = comparison.to_dict()
    held_out = answer["held_out"]
    assert (held_out["folds"], held_out["folds_proved"], held_out["rows"]) == (5, 5, 30)
    assert set(held_out["error_rate"]) == {"optimal", *METHODS}
    fold_of = validation.assign_folds(comparison.optimum.instance)
    assert [np.bincount(sample[1][fold_of == fold]).tolist() for fold in range(5)] == [[3, 3]] * 5
    wrong = 0
    for test in (fold_of == fold for fold in range(5)):
        model = mm.StrategicClassifier(method="hinge-threshold", reward=0).fit(
            sample[0][~test], sample[1][~test]
        )
        wrong += (model.predict(sample[0][test]) != sample[1][test]).sum()
    assert held_out["error_rate"]["hinge-threshold"] == wrong / 30
    # The labels are noise, so the optimum's low training error cannot carry over.
    assert comparison.optimum.outcome.error_rate < held_out["error_rate"]["optimal"]
    assert answer["strategic_vc_dimension_bound"] == 4
    assert "held-out error" in str(comparison)
    assert mm.compare(spec(*(part[::-1] for part in sample))).to_dict()["held_out"] == held_out


def test_units_do_not_change_the_heuristics_or_the_folds():
    random = np.random.default_rng(3)
    points, rewards = random.normal(size=(60, 2)), random.normal(size=60) / 2
    labels, units = points.sum(axis=1) > random.normal(size=60), np.array([1e-4, 550])
    plain = mm.compare(spec(points, labels, rewards))
    scaled = mm.compare(spec((points + 9) * units, labels, rewards, weights=1 / units))
    assert scaled.to_frame()["objective"].tolist() == plain.to_frame()["objective"].tolist()
    assert scaled.to_dict()["held_out"] == plain.to_dict()["held_out"]


def test_no_time_gives_no_held_out_figure():
    instance = mm.random_instance("erm", 0)
    appendix = validation.appendix(
        instance, {"optimal": mm.solve(instance)}, Settings(clock=Clock(interrupted=True))
    )
    assert appendix.data["held_out"]["error_rate"] == {}
    assert "no time" in appendix.blocks[1]


@pytest.mark.parametrize(("points", "labels"), [([1], [1]), ([1, 2], [0, 1]), ([1, 1, 1], [0, 1, 1])])
def test_tiny_instances_compare(points, labels):
    comparison = mm.compare(spec(points, labels, 1))
    assert comparison.optimum.objective == comparison["local-search"].objective == (len(labels) == 3)
    assert comparison.to_dict()["held_out"]["rows"] == len(labels) * (len(labels) > 1)


def test_the_plot_shows_every_move(tmp_path):
    instance = mm.random_instance("erm", 0, rows=60)
    columns = dict(
        zip(["$a^", "_b", "label", "reward"], instance.source.spec["data"]["columns"].values(), strict=True)
    )
    result = mm.solve(mm.load(instance, {"data.columns": columns}))
    (axes,) = result.plot(tmp_path / "plane.png").axes
    (arrows,) = [artist for artist in axes.collections if hasattr(artist, "U")]
    ends = arrows.XY + np.column_stack([arrows.U, arrows.V])
    assert len(ends) == result.outcome.moved_up + result.outcome.moved_down > 0
    assert ends @ result.classifier.weights == pytest.approx(-result.classifier.intercept)


@pytest.mark.parametrize("features", [1, 3])
def test_other_dimensions_plot_every_score(features, tmp_path):
    result = mm.solve(mm.random_instance("erm", 0, rows=50, features=features))
    counts = [bars.get_data().values.sum() for bars in result.plot(tmp_path / "scores.png").axes[0].patches]
    assert (counts[0] + counts[2], counts[1] + counts[3]) == (
        50,
        result.outcome.moved_up + result.outcome.moved_down,
    )
