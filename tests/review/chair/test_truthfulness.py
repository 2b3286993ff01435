"""Every answer that an owner can give, against the truth. One noise vector in every order is exchangeable,
so each expectation is exact."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from tests.review.oracles import project

CASES = [  # true scores, best first, and noise
    ([6.5, 6, 5.5], [-1.5, 0.25, 1]),
    ([6, 6, 6], [-1, 0, 3]),
    ([9, 5, 4.9], [-2, -2, 1]),
    ([7, 6, 5.5, 3], [-2.5, -0.5, 1, 2]),
]
HONEST = "honest"


def weak_orders(papers):
    if not papers:
        yield []
    for size in range(1, len(papers) + 1):
        for best in combinations(papers, size):
            yield from ([best, *rest] for rest in weak_orders([p for p in papers if p not in best]))


def every_answer(count):
    """The truth first, and then each weak order of each subset, silence included."""
    subsets = [subset for size in range(count, -1, -1) for subset in combinations(range(count), size)]
    return [order for subset in subsets for order in weak_orders(subset)]


def draws_of(truth, noise):
    return np.array(truth) + np.array(list(permutations(noise)))


def calibrated(draws, answers, other, incomplete, as_pairs=False):
    """Adjusted scores by answer, draw and paper, from one call with a block for each answer and draw."""
    count = draws.shape[1]
    asked, scores, rows = [], {}, []
    for block, (answer, draw) in enumerate(product(answers, draws)):
        names = [f"{block}.{paper}" for paper in range(count)]
        scores |= zip(names, draw, strict=True)
        owners = {f"me{block}": answer} | ({} if other is None else {f"other{block}": other})
        asked += [(block, name, owner) for name in names for owner in owners]
        for owner, given in owners.items():
            if as_pairs:
                rows += [(owner, names[better], names[worse]) for better, worse in given]
            else:
                rows += [(owner, names[paper], rank) for rank, tier in enumerate(given) for paper in tier]
    blocks = pd.DataFrame(asked, columns=["block", "item", "owner"])
    rankings = pd.DataFrame(rows, columns=["owner", *(["better", "worse"] if as_pairs else ["item", "rank"])])
    adjusted = mm.calibrate(blocks, scores, rankings, incomplete=incomplete).adjusted
    return np.array([adjusted[name] for name in scores]).reshape(len(answers), len(draws), count)


def reference(draw, answer):
    """The projection on the answer's inequalities. One that is incomplete says that all are equal."""
    rank = {paper: rank for rank, tier in enumerate(answer) for paper in tier}
    pairs = permutations(range(len(draw)), 2)
    return project(draw, [(a, b) for a, b in pairs if len(rank) < len(draw) or rank[a] <= rank[b]])


def best_gain(adjusted):
    """The most that an answer earns above the first, over the hinges, which span every convex utility."""
    kinks = np.unique(adjusted.round(9))
    earned = np.maximum(adjusted[..., None] - kinks, 0).sum(axis=2).mean(axis=1)
    return (earned - earned[0]).max()


def test_the_answers_are_all_there():
    assert [len(every_answer(count)) for count in (3, 4)] == [26, 150]
    assert every_answer(3)[0] == [(0,), (1,), (2,)]


@pytest.mark.parametrize("other", [None, HONEST, []], ids=["alone", "honest co-owner", "silent co-owner"])
@pytest.mark.parametrize(("truth", "noise"), CASES)
def test_no_answer_beats_the_truth_when_incomplete_ones_are_pooled(truth, noise, other):
    answers, draws = every_answer(len(truth)), draws_of(truth, noise)
    adjusted = calibrated(draws, answers, answers[0] if other == HONEST else other, "pool")
    assert adjusted.sum(axis=2) == pytest.approx(np.tile(draws.sum(axis=1), (len(answers), 1)))
    assert best_gain(adjusted) < 1e-9


@pytest.mark.parametrize(("truth", "noise"), [CASES[0], CASES[3]])
def test_every_answer_gives_its_projection(truth, noise):
    answers, draws = every_answer(len(truth)), draws_of(truth, noise)[::5]
    expected = np.array([[reference(draw, answer) for draw in draws] for answer in answers])
    assert calibrated(draws, answers, None, "pool") == pytest.approx(expected, abs=1e-9)
    arrays = [[mm.isotonic(draw, answer, incomplete="pool") for draw in draws] for answer in answers]
    assert np.array(arrays) == pytest.approx(expected, abs=1e-9)


def test_no_set_of_pairs_beats_the_truth():
    edges = [list(combinations(order, 2)) for order in permutations(range(3))]
    answers = [chosen for pairs in edges for size in (3, 2, 1, 0) for chosen in combinations(pairs, size)]
    assert best_gain(calibrated(draws_of(*CASES[0]), answers, None, "pool", as_pairs=True)) < 1e-9


def test_silence_beats_the_truth_when_scores_are_kept():
    assert best_gain(calibrated(draws_of(*CASES[0]), [every_answer(3)[0], []], None, "keep")) > 0.1


def test_truth_need_not_be_best_beside_a_co_owner_who_lies():
    answers = every_answer(3)
    assert best_gain(calibrated(draws_of(*CASES[1]), answers, answers[0][::-1], "pool")) > 0.1
