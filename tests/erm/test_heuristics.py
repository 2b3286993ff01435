import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.erm.heuristics import METHODS, Learners
from tests.builders.erm import NORMS, spec, tied_sample
from tests.erm.oracles import fewest_errors_along, shifted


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
