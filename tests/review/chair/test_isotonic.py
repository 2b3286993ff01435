from itertools import combinations, permutations

import numpy as np
import pytest

import milp_mech as mm
from tests.review.oracles import project

TRUTH, HONEST = np.array([7.0, 6.0, 5.5, 3.0]), (0, 1, 2, 3)


def test_violators_are_pooled():
    assert mm.isotonic([4, 6, 3], [0, 1, 2]).tolist() == [5, 5, 3]
    assert mm.isotonic([4, 6, 3], [[0, 1], 2]).tolist() == [5, 5, 3]
    assert mm.isotonic([4, 6, 3], [2, 0], incomplete="keep").tolist() == [3.5, 6, 3.5]
    assert mm.isotonic([4, 8, 3], [2, 0], incomplete="pool").tolist() == [5, 5, 5]


def test_rankings_are_weighted():
    assert mm.weighted_isotonic([4, 6], [[0, 1], [1, 0]], [3, 1]).tolist() == [4.75, 5.25]
    assert mm.weighted_isotonic([4, 6], []).tolist() == [4, 6]


@pytest.mark.parametrize("seed", range(40))
def test_ties_and_omissions_give_the_projection_on_their_partial_order(seed):
    rng = np.random.default_rng(seed)
    scores, ranks = rng.integers(1, 11, 9) / 3, rng.integers(0, 5, 9)  # rank 4 is left out
    pairs = [(a, b) for a, b in permutations(range(9), 2) if ranks[a] < ranks[b] < 4]
    tiers = [np.flatnonzero(ranks == rank) for rank in range(4)]
    tied = [(a, b) for a, b in permutations(range(9), 2) if ranks[a] == ranks[b] < 4]
    fitted = mm.isotonic(scores, tiers, incomplete="keep")
    assert fitted == pytest.approx(project(scores, pairs + tied), abs=1e-10)
    assert mm.partial_isotonic(scores, pairs) == pytest.approx(project(scores, pairs), abs=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_any_partial_order_in_any_unit(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=14) if seed % 2 else rng.integers(1, 5, 14) / 1
    density = rng.random()
    pairs = [pair for pair in combinations(range(14), 2) if rng.random() < density]
    for unit, zero in ((1, 0), (1e-9, 0), (1e6, 3e8)):
        fitted = (mm.partial_isotonic(scores * unit + zero, pairs) - zero) / unit
        assert fitted == pytest.approx(project(scores, pairs), abs=1e-9)


def utilities(utility, seed, others):
    """The expected utility of each report. Noise in every order is exchangeable, so the theorem is exact."""
    noise = np.random.default_rng(seed).normal(0, 2, 4)
    draws = [TRUTH + shuffled for shuffled in permutations(noise)]
    return {
        report: np.mean([utility(mm.weighted_isotonic(scores, [report, *others])).sum() for scores in draws])
        for report in permutations(range(4))
    }


@pytest.mark.parametrize("others", [[], [HONEST, HONEST]], ids=["one owner", "three owners"])
@pytest.mark.parametrize("utility", [np.square, np.exp, lambda score: np.maximum(score - 6, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_no_lie_beats_the_truth_under_a_convex_utility(utility, seed, others):
    expected = utilities(utility, seed, others)
    assert expected[HONEST] >= max(expected.values()) - 1e-9
    assert expected[HONEST] > expected[HONEST[::-1]]


def test_a_lie_pays_under_a_concave_utility():
    expected = utilities(lambda score: -np.square(score), 0, [])
    assert expected[HONEST] < max(expected.values()) - 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.isotonic([1, np.nan], [0, 1]), "scores: must be a list of finite"),
        (lambda: mm.isotonic(["a"], [0]), "scores: must be a list of finite"),
        (lambda: mm.isotonic([1, 2], [0, 2]), "2 is not a position"),
        (lambda: mm.isotonic([1, 2], [0, -1]), "-1 is not a position"),
        (lambda: mm.isotonic([1, 2], [0, 0]), "lists 0 twice"),
        (lambda: mm.isotonic([1, 2], [0]), "leaves out the position 1; choose"),
        (lambda: mm.weighted_isotonic([1, 2], [[0, 1], []]), "leaves out"),
        (lambda: mm.isotonic([1, 2], {0, 1}), "must be a list"),
        (lambda: mm.partial_isotonic([1, 2], [(0, 1), (1, 0)]), "contradict"),
        (lambda: mm.partial_isotonic([1, 2], [0, 1]), "better, worse"),
        (lambda: mm.weighted_isotonic([1, 2], [[0, 1]], [1, 1]), "one for each ranking"),
        (lambda: mm.weighted_isotonic([1, 2], [[0, 1]], [-1]), "0 or more"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mm.InputError, match=message):
        call()
