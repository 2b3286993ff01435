"""Small instances of risk minimisation."""

import numpy as np

NORMS = ("l1", "l2", "linf")


def spec(features, labels, rewards, norm="l2", weights=None, **cost):
    features = np.asarray(features, float).reshape(len(labels), -1)
    columns = {f"x{j}": column for j, column in enumerate(features.T)}
    columns |= {"label": np.asarray(labels, int), "reward": np.broadcast_to(rewards, len(labels))}
    cost |= {"norm": norm} if weights is None else {"norm": norm, "weights": list(weights)}
    return {"problem": "erm", "data": {"columns": columns, "reward": "reward"}, "cost": cost}


def tied_sample(seed, rows=16, features=2, values=4):
    """Whole numbers close together, so that points coincide, line up and can just afford each other."""
    random = np.random.default_rng(seed)
    points = random.integers(values, size=(rows, features)).astype(float)
    labels = points @ random.normal(size=features) + random.normal(0, 2, rows)
    labels = labels > np.median(labels)
    kinds = [
        random.integers(-2, 3, rows),
        random.choice([-0.5, 0, 0.5, 1], rows),
        np.where(labels, -1, 1) / 2,
        np.where(labels, 1, -1) * random.integers(2, size=rows),
        np.ones(rows),
    ]
    return points, labels, kinds[seed % 5].astype(float)
