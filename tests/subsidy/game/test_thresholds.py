from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.discretize.exact import from_pieces
from milp_mech.subsidy.game import thresholds
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.thresholds import best_threshold, with_threshold
from tests.builders.subsidy import LINEAR, simple, tangled_spec


def utility(instance, threshold, rule="strategic"):
    if rule == "naive":
        instance = replace(instance, reward=1e-30)
    return sum(group.share * Game(instance, group, threshold).baseline.payoff for group in instance.groups)


def assert_unbeaten(instance, rule):
    best = best_threshold(instance, rule)
    rivals = [*np.linspace(-0.1, 2.5, 27), *(best + np.array([-1e-2, -1e-4, 1e-4, 1e-2]))]
    for group in instance.groups:
        margin = Game(instance, group, 0.0).market.margin * (rule == "strategic")
        rivals += (np.unique(group.population.score) + margin).tolist()
    assert utility(instance, best, rule) >= max(utility(instance, rival, rule) for rival in rivals) - 1e-7


@pytest.mark.parametrize("rule", ["naive", "strategic"])
@pytest.mark.parametrize("seed", range(16))
def test_no_threshold_beats_the_best(seed, rule):
    spec = tangled_spec(seed, density=seed % 2, groups=1 + seed % 3 // 2, types=8)
    assert_unbeaten(mm.load(spec), rule)


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_pieces_whose_agents_improve(seed):
    rng = np.random.default_rng(seed)
    instance = simple(
        "strategic", costs=(3, 4), likelihood={"x": [0, 0.4, 0.4, 0.8], "y": [0, 0.2, 0.6, 0.9]}
    )
    pieces = from_pieces(rng.random((6, 2)), rng.random((6, 2)) - 0.3, rng.random(6))
    assert_unbeaten(replace(instance, groups=(replace(instance.groups[0], population=pieces),)), "strategic")


@pytest.mark.parametrize("seed", range(24))
def test_halving_and_pruning_change_nothing(seed, monkeypatch):
    instance = mm.load(tangled_spec(seed, density=seed % 2, groups=2, types=40))
    monkeypatch.setattr(thresholds, "_SMALL", 10**9)
    listed = best_threshold(instance, "strategic")
    monkeypatch.setattr(thresholds, "_SMALL", 30)
    assert best_threshold(instance, "strategic") == pytest.approx(listed, abs=1e-7)


def test_gaming_shifts_the_naive_threshold_by_the_margin():
    assert with_threshold(simple("naive", likelihood=LINEAR)).threshold == pytest.approx(0.5)
    assert with_threshold(simple("strategic", likelihood=LINEAR)).threshold == pytest.approx(0.75)


def test_payoffs_in_money_move_the_threshold():
    payoffs = {"true_positive": 100, "false_positive": -400, "true_negative": 0, "false_negative": 0}
    assert best_threshold(simple(likelihood=LINEAR, payoffs=payoffs), "naive") == pytest.approx(0.8)


def test_a_plateau_gives_its_lowest_threshold():
    flat = {"x": [0, 0.3, 0.7, 1], "y": [0, 0.5, 0.5, 1]}
    assert best_threshold(simple(likelihood=flat), "naive") == pytest.approx(0.3)


def test_between_atoms_the_threshold_is_the_lowest_accepted_score():
    points = {"points": [[0.2], [0.4], [0.7], [0.9]]}
    assert best_threshold(simple(population=points, likelihood=LINEAR), "naive") == 0.7


@pytest.mark.parametrize("population", [{"points": [[0.2], [0.9]]}, {"points": [[0.0]]}, None])
@pytest.mark.parametrize(("label", "accepted"), [(0.9, 1), (0.1, 0)])
def test_everyone_or_no_one_is_accepted_at_a_finite_threshold(population, label, accepted):
    options = {"population": population} if population else {}
    instance = simple("strategic", likelihood={"x": [0, 1], "y": [label, label]}, **options)
    assert mm.evaluate(instance, {}).outcome.groups["all"].positive_rate == pytest.approx(accepted)


def test_a_chosen_threshold_replaces_only_a_word():
    assert with_threshold(simple(0.6), 0.3).threshold == 0.6
    assert with_threshold(simple("naive"), 0.3).threshold == 0.3
    joint = with_threshold(simple("optimal", likelihood=LINEAR), 0.3)
    assert (joint.threshold, joint.strategic_utility) == (0.3, pytest.approx(0.75))
