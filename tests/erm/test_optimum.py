import json
from itertools import product

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.erm import family, game
from milp_mech.erm.bounds import directions
from milp_mech.erm.bounds.conflicts import conflict_bound
from milp_mech.erm.space import spaces
from tests.builders.erm import NORMS, spec, tied_sample
from tests.builders.people import SHARED
from tests.erm.oracles import enumerate_plane, enumerate_subsets, errors_of

CASES = SHARED / "cases" / "erm"
INF = np.inf
PRICES = [(1, 1), (0.5, 2), (0.1, 0.3), (1, INF), (0, 1), (INF, INF), (0, INF), (0, 0)]


def proved(instance):
    result = mm.solve(instance, time_limit=30)
    assert (result.status, result.bound) == ("optimal", result.objective)
    assert mm.evaluate(instance, json.loads(result.to_json())).objective == result.objective
    return result


@pytest.mark.parametrize(("norm", "weights"), list(product(NORMS, PRICES)))
def test_ties_in_the_plane_match_enumeration(norm, weights):
    for seed in range(10):
        sample = (*tied_sample(seed, rows=8 + seed), norm, weights)
        result = proved(spec(*sample))
        assert result.objective == enumerate_plane(*sample) == errors_of(result.classifier, *sample)


@pytest.mark.parametrize(("seed", "rows", "values"), [(35, 18, 6), (398, 13, 5), (508, 8, 3)])
def test_ties_where_only_immutable_features_count(seed, rows, values):
    sample = (*tied_sample(seed, rows, values=values), "l2", (1, INF))
    assert proved(spec(*sample)).objective == enumerate_plane(*sample)


@pytest.mark.parametrize("norm", NORMS)
def test_real_values_in_the_plane_match_enumeration(norm):
    for seed in range(4):
        random = np.random.default_rng(seed)
        points = random.normal(size=(25, 2)) * [1, 300]
        sample = (points, points[:, 0] > random.normal(size=25), random.normal(size=25), norm, (0.8, 0.004))
        assert proved(spec(*sample)).objective == enumerate_plane(*sample)


@pytest.mark.parametrize("norm", ["l1", "linf"])
def test_ties_in_space_match_linear_programs(norm, monkeypatch):
    monkeypatch.setattr(directions, "PATIENCE", 0)
    for seed in (0, 2, 5, 6, 7):
        sample = (*tied_sample(seed, rows=8, features=3, values=2), norm)
        expected = enumerate_subsets(*sample)
        for argument, before_conflicts in {"conflicts": 0, "sliding": 10**9}.items():
            monkeypatch.setattr(directions, "BEFORE_CONFLICTS", before_conflicts)
            assert proved(spec(*sample)).objective == expected, argument


@pytest.mark.parametrize(("norm", "seed"), list(product(NORMS, (5, 7, 25))))
def test_no_sampled_direction_beats_the_bound_on_heavy_ties(norm, seed):
    instance = mm.load(spec(*tied_sample(seed, rows=40, features=3, values=3), norm, (INF, 1, 1)))
    random = np.random.default_rng(seed)
    near_ties = random.integers(-2, 3, (300, 3)) + 0.01 * random.normal(size=(300, 3))
    sampled = min(game.count_errors(instance, game.with_best_intercept(instance, w)) for w in near_ties)
    assert proved(instance).bound <= sampled


def test_disjoint_conflicts_bound_the_errors():
    (space,) = spaces(mm.load(spec([0, 1, 10, 11, 20, 23], [1, 0, 0, 1, 1, 0], [-1, 1, 1, -1, -1, 1])))
    assert conflict_bound(space, Clock()) == 2
    (space,) = spaces(mm.load(spec([[0, 0], [1, 1], [0, 1], [1, 0]] * 3, [1, 1, 0, 0] * 3, 1)))
    assert conflict_bound(space, Clock()) == 3
    for seed, norm, weights in product(range(5), NORMS, PRICES[:4]):
        instance = mm.load(spec(*tied_sample(seed, rows=20), norm, weights))
        assert conflict_bound(spaces(instance)[0], Clock()) <= proved(instance).objective


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_only(label):
    result = proved(spec([[1, 2], [3, 4], [0, 0]], [label] * 3, [1, -1, 0]))
    assert (result.objective, result.outcome.accepted) == (0, 3 * label)
    assert "same label" in str(result)


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 1e-11])
def test_a_narrow_gap_is_found(gap):
    assert proved(spec([[0, 0], [2, 2], [1, 1 + gap], [1, 0], [0, 5]], [1, 1, 0, 1, 0], 0)).objective == 0


@pytest.mark.parametrize("norm", NORMS)
def test_units_and_order_do_not_matter(norm):
    for seed in range(6):
        points, labels, rewards = tied_sample(seed, rows=24, features=2 + seed % 2)
        prices = np.array([1, 0.5, INF])[: points.shape[1]]
        expected = proved(spec(points, labels, rewards, norm, prices))
        order = np.random.default_rng(seed).permutation(24)
        shuffled = proved(spec(points[order], labels[order], rewards[order], norm, prices))
        assert shuffled.to_json() == expected.to_json()
        units, money = np.array([1e-7, 550, 1.1e6])[: len(prices)], 0.3e5
        moved = (
            ((points + 3.3) * units)[:, ::-1],
            labels,
            rewards * money,
            norm,
            (prices * money / units)[::-1],
        )
        assert proved(spec(*moved)).objective == expected.objective


def test_one_reward_for_all_is_plain_classification():
    points, labels, _ = tied_sample(3, rows=20, values=6)
    expected = enumerate_plane(points, labels, np.zeros(20), "l2", (1, 1))
    for norm, reward in product(NORMS, (0, 1, -2)):
        assert proved(spec(points * [1e-6, 1e9], labels, reward, norm)).objective == expected


def test_a_matrix_is_a_change_of_coordinates():
    for seed, factor in product(range(5), ([[1, 0], [1, 2]], [[1, 1], [2, 0]])):
        points, labels, rewards = tied_sample(seed)
        factor = np.array(factor, float)
        for prices in ((1, 1), (1, 0)):
            matrix = factor * prices @ factor.T
            expected = enumerate_plane(points @ factor, labels, rewards, "l2", prices)
            assert proved(spec(points, labels, rewards, matrix=matrix)).objective == expected


def stopped_after(instance, reports):
    clock, seen = Clock(), []

    def progress(objective, bound):
        seen.append((objective, bound))
        clock.interrupted = len(seen) >= reports

    return family.solve(instance, Settings(progress=progress, clock=clock)), seen


def test_an_interrupted_search_keeps_an_honest_bound():
    instance = mm.random_instance("erm", 1, rows=150, features=4)
    result, seen = stopped_after(instance, 12)
    assert result.status == "interrupted"
    assert result.bound <= proved(instance).objective <= result.objective
    assert [bound for _, bound in seen] == sorted(bound for _, bound in seen)


def test_many_features_beat_every_heuristic():
    instance = mm.random_instance("erm", 2, rows=400, features=12)
    result, _ = stopped_after(instance, 12)
    for method in family.heuristics(instance).values():
        assert result.bound < result.objective <= game.count_errors(instance, method(instance))
    assert mm.solve(instance, time_limit=0.05).status == "time-limit"


def test_a_wide_gap_stops_early():
    instance = mm.random_instance("erm", 1, rows=300, features=4)
    result = mm.solve(instance, gap=0.5)
    assert result.status == "optimal"
    assert 0 < result.gap <= result.objective / 2


def test_a_search_that_fills_its_memory_still_finishes(monkeypatch):
    instance = mm.random_instance("erm", 3, rows=80, features=3)
    expected = proved(instance).objective
    for memory in (1000, 50_000):
        monkeypatch.setattr(directions, "MEMORY", memory)
        result, seen = stopped_after(instance, INF)
        bounds = [bound for _, bound in seen]
        assert bounds == sorted(bounds)
        assert bounds[-1] == result.objective == expected == proved(instance).objective


@pytest.mark.skipif(not CASES.is_dir(), reason="needs the credit data")
def test_real_samples():
    for case in json.loads((CASES / "expected.json").read_text()):
        assert proved(CASES / case["args"][1]).objective == case["expect"]["objective"][0]
