"""Small instances of peer review."""

import random

import numpy as np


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


# The two halves, which are `POOR`, score 9 + 9. Greedy finds the best, which is 25 + 1.
SIX_PAPERS = spec(
    {"a": ["ann"], "b": ["ann"], "c": ["ann"], "d": ["ann", "bo"], "e": ["ann", "bo"], "f": ["bo"]}
)
POOR, BEST = [["d", "e", "f"], ["a", "b", "c"]], 26
