from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.game import thresholds
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.thresholds import unaided_pieces
from milp_mech.subsidy.game.thresholds import best_threshold, with_threshold
from tests.builders.by_person import by_person_spec, density_spec, mixed_spec, mixed_switches


def utility(instance, threshold, rule="strategic"):
    games = [PeopleGame(instance, group, threshold) for group in instance.groups]
    return instance.shares @ [game.idle[0] + (rule == "strategic" and game.unaided[0]) for game in games]


def assert_traced(instance, rivals, rule="strategic", error=1e-8):
    """The pieces give the game's utility at every threshold, and none beats the best."""
    games = [PeopleGame(instance, group, 4.0) for group in instance.groups]
    pieces = [unaided_pieces(game, acting=rule == "strategic") for game in games]
    best, nobody = best_threshold(instance, rule), utility(instance, 1000.0, "naive")
    tried = np.r_[best, rivals]
    scored = np.array([utility(instance, threshold, rule) for threshold in tried])
    stakes = max(np.ptp(game.people.payoffs) for game in games)
    assert nobody + sum(each.utility(tried) for each in pieces) == pytest.approx(scored, abs=error * stakes)
    finely = nobody + sum(each.utility(np.linspace(-1.5, 6, 301)) for each in pieces)
    assert scored[0] >= max(scored.max(), finely.max()) - error * stakes


@pytest.mark.parametrize("seed", range(8))
def test_no_threshold_beats_the_best(seed):
    instance = mm.load(mixed_spec(seed, round=seed % 2 == 0))
    # With round numbers, ties fall on quarters.
    assert_traced(instance, np.arange(0, 3.5, 0.25))
    assert_traced(instance, instance.groups[0].people.score[:8], "naive")


@pytest.mark.parametrize("seed", range(2))
def test_no_threshold_beats_the_best_on_a_density(seed):
    on = {name: mixed_switches(seed)[name] for name in ("spreads", "fixed", "whole", "power", "round")}
    instance = mm.load(density_spec(seed, limits=True, ranges=seed % 2 == 0, **on))
    assert_traced(instance, [0.3, 1.2, 1.9, 2.0], error=1e-7)
    assert_traced(instance, [0.3, 1.2], "naive")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rule", ["naive", "strategic"])
def test_a_limit_that_stops_nobody_leaves_the_papers_threshold(seed, rule):
    on = {"power": 1 + seed % 2, "round": seed % 4 < 2}
    spec = density_spec(seed, **on) if seed % 3 == 0 else by_person_spec(seed, groups=2, improvements=2, **on)
    spec["actions"]["cheat"]["limit"] = 100
    instance = mm.load(spec)
    assert instance.by_person
    assert best_threshold(instance, rule) == pytest.approx(
        best_threshold(instance.averaged(), rule), abs=1e-6
    )


def test_the_utility_without_a_mechanism_is_by_person():
    instance = replace(mm.load(by_person_spec(0, costs=True, limits=True)), threshold="optimal")
    best = utility(instance, best_threshold(instance, "strategic"))
    assert with_threshold(instance, 0.3).strategic_utility == pytest.approx(best)


@pytest.mark.parametrize("seed", range(4))
def test_halving_and_pruning_change_nothing(seed, monkeypatch):
    instance = mm.load(mixed_spec(seed))
    monkeypatch.setattr(thresholds, "_SMALL", 10**9)
    listed = best_threshold(instance, "strategic")
    monkeypatch.setattr(thresholds, "_SMALL", 300)
    assert best_threshold(instance, "strategic") == pytest.approx(listed, abs=1e-7)
