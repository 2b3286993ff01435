"""Small instances, and answers found without the code under test."""

import random
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

ICLR = Path(__file__).resolve().parents[3] / "shared" / "data" / "iclr"


def spec(items, wellness="square", min_owners=1):
    return {
        "problem": "partition",
        "wellness": wellness,
        "min_owners": min_owners,
        "ownership": {"items": items},
    }


def random_items(seed, papers, owners, authors):
    rng = random.Random(seed)
    return {
        f"p{i:04}": [f"a{owner}" for owner in rng.sample(range(owners), rng.randint(*authors))]
        for i in range(papers)
    }


def random_case(seed):
    """A small instance, with its wellness as a function."""
    rng = random.Random(seed)
    min_owners, papers = rng.choice([1, 1, 2, 3]), rng.randint(5, 10)
    items = random_items(seed, papers, rng.randint(5, 8), (min_owners, min_owners + 2))
    slopes = sorted(rng.choice([0, 1, 1, 2.5, rng.uniform(0, 9)]) for _ in range(papers))
    values = np.cumsum([0, *slopes]).tolist()
    falling = [value - 4 * size for size, value in enumerate(values)]
    wellness, worth = rng.choice(
        [
            ("square", lambda size: size**2),
            ("excess", lambda size: max(size - 1, 0)),
            (1.3, lambda size: size**1.3),
            (4, lambda size: size**4),
            (values, values.__getitem__),
            (falling, falling.__getitem__),
        ]
    )
    return spec(items, wellness, min_owners), worth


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
