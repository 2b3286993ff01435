import numpy as np
import pytest

import milp_mech as mm
from milp_mech.erm import game
from milp_mech.erm.data import Cost
from tests.builders.erm import NORMS, spec

ORDER = {"l1": 1, "l2": 2, "linf": np.inf}


def outcome(instance, weights, intercept):
    return mm.evaluate(instance, {"weights": weights, "intercept": intercept})


@pytest.mark.parametrize("norm", NORMS)
def test_no_move_on_a_grid_beats_the_best_response(norm):
    random = np.random.default_rng(1)
    prices, features, rewards = np.array([0.7, 1.8]), random.normal(size=(60, 2)), random.normal(0, 1, 60)
    classifier = mm.Classifier(np.array([1.0, -1.5]), 0.2)
    responses = game.respond(Cost.weighted(norm, prices), classifier, features, rewards)
    assert np.linalg.norm(responses.moves * prices, ORDER[norm], axis=1) == pytest.approx(responses.costs)
    moved = responses.before != responses.after
    assert {-1, 1} == set(np.sign(rewards[moved]))
    assert (features + responses.moves)[moved] @ classifier.weights == pytest.approx(-0.2)

    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 301)] * 2), axis=-1).reshape(-1, 2)
    costs = np.linalg.norm(grid * prices, ORDER[norm], axis=1)
    for x, reward, utility in zip(
        features, rewards, rewards * responses.after - responses.costs, strict=True
    ):
        best = (reward * ((x + grid) @ classifier.weights + 0.2 >= 0) - costs).max()
        assert utility - 0.05 <= best <= utility + 1e-12


def test_whoever_can_just_afford_the_boundary_is_positive():
    frame = outcome(spec([-1, 1, 0, 0.9], [1, 1, 1, 1], [1, -1, 0, -1]), [1], 0).to_frame()
    assert frame["accepted"].tolist() == [True, True, True, False]
    assert frame["move_x0"].tolist() == pytest.approx([1, 0, 0, -0.9])


def test_rounding_cannot_split_a_tie():
    instance = mm.load(spec([0.1, 0.3], [1, 0], [0.2, 0]))
    assert 0.1 + 0.2 > 0.3
    assert {outcome(instance, [1], -0.3 - step * 2.0**-54).objective for step in range(-20, 600)} == {1}


def test_nobody_moves_without_weights_or_on_immutable_features():
    instance = spec([[0, 1], [1, -1]], [1, 0], [5, 5], weights=[1, np.inf])
    for weights, errors in (([0, 0], 1), ([0, 1], 0)):
        result = outcome(instance, weights, -0.5)
        assert (result.objective, result.outcome.moved_up, result.outcome.cost_of_moves) == (errors, 0, 0)


def test_a_free_feature_grants_every_wish():
    frame = outcome(spec([-9, 9, 9, -9], [1, 1, 1, 1], [1e-9, -1e-9, 0, 0], weights=[0]), [1], 0).to_frame()
    assert frame["accepted"].tolist() == [True, False, True, False]
    assert not frame["cost"].any()


def test_adversarial_rewards_oppose_the_label():
    instance = spec([-0.5, 0.5, -3, 3], [0, 1, 0, 1], 0)
    assert outcome(instance, [1], 0).objective == 0
    figures = outcome(
        mm.load(instance, {"data.reward": "adversarial", "data.features": ["x0"]}), [1], 0
    ).outcome
    assert (figures.false_positives, figures.false_negatives, figures.errors_without_moves) == (1, 1, 0)
    assert (figures.moved_up, figures.moved_down, figures.cost_of_moves) == (1, 1, 1)
