from itertools import combinations

import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.review.data import reduce_candidates
from tests.builders.review import random_case
from tests.review.oracles import is_block


@pytest.mark.parametrize("seed", range(40))
def test_candidates_are_the_maximal_blocks(seed):
    instance, _ = random_case(seed)
    papers = list(instance["ownership"]["items"])
    subsets = (s for size in range(2, len(papers) + 1) for s in combinations(range(len(papers)), size))
    blocks = [set(subset) for subset in subsets if is_block(instance, [papers[i] for i in subset])]
    maximal = [tuple(sorted(block)) for block in blocks if not any(block < other for other in blocks)]
    assert mm.load(instance).candidates == sorted(maximal)


def test_the_reduction_needs_enough_private_items():
    assert reduce_candidates([(0, 1, 2, 3), (2, 3, 4, 5)], Clock()) == [(0, 1, 2, 3), (4, 5)]
    triangle = [(0, 1, 2), (2, 3, 4), (0, 4, 5)]
    assert reduce_candidates(triangle, Clock()) == sorted(triangle)
