"""Answers found without the code under test."""

from functools import cache
from itertools import combinations

import numpy as np
from scipy.optimize import lsq_linear


def is_block(instance, papers):
    items = instance["ownership"]["items"]
    return (
        len(papers) == 1 or len(set.intersection(*(set(items[p]) for p in papers))) >= instance["min_owners"]
    )


def brute_force(instance, worth, allowed=lambda block: True):
    """The best wellness over every partition."""

    @cache
    def best(papers):
        if not papers:
            return 0
        blocks = [
            (papers[0], *rest) for size in range(len(papers)) for rest in combinations(papers[1:], size)
        ]
        return max(
            worth(len(block)) + best(tuple(paper for paper in papers if paper not in block))
            for block in blocks
            if is_block(instance, block) and allowed(block)
        )

    return best(tuple(instance["ownership"]["items"]))


def project(scores, pairs):
    """Isotonic regression on (better, worse) pairs, through its dual: least squares with signs."""
    if not pairs:
        return np.array(scores, dtype=float)
    flows = np.zeros((len(scores), len(pairs)))
    for column, (better, worse) in enumerate(pairs):
        flows[[better, worse], column] = 1, -1
    return scores + flows @ lsq_linear(flows, -np.array(scores), (0, np.inf), method="bvls", tol=1e-14).x
