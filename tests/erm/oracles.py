"""Optima by methods that share no code with the package."""

from itertools import combinations, product

import numpy as np
from scipy.optimize import linprog

DUAL = {"l1": np.inf, "l2": 2, "linf": 1}


def reach(w, norm, weights):
    w, weights = np.asarray(w, float), np.asarray(weights, float)
    if w[weights == 0].any():
        return np.inf
    return np.linalg.norm(np.append(w[weights > 0] / weights[weights > 0], 0), DUAL[norm])


def shifted(w, points, rewards, norm, weights):
    return points @ w + rewards * np.where(rewards == 0, 0, reach(w, norm, weights))


def errors_of(classifier, points, labels, rewards, norm, weights):
    scores = shifted(np.array(classifier["weights"]), points, rewards, norm, weights)
    return int(((scores + classifier["intercept"] >= 0) != labels).sum())


def fewest_errors_along(w, points, labels, rewards, norm, weights):
    scores = shifted(w, points, rewards, norm, weights).round(11)
    thresholds = np.append(scores[np.isfinite(scores)], 1e99)
    return int(((scores >= thresholds[:, None]) != labels).sum(axis=1).min())


def enumerate_plane(points, labels, rewards, norm, weights):
    """The optimum for two features: try a direction between each two at which some scores tie."""
    weights = np.asarray(weights, float)
    priced = (weights > 0) & np.isfinite(weights)
    scale = np.where(priced, weights, 1)
    slopes = [np.array(signs) * priced for signs in product((-1, 0, 1), repeat=2)]
    angles = list(np.arange(8) * np.pi / 4)
    for i, j in combinations(range(len(labels)), 2):
        gap, lead = (points[i] - points[j]) * scale, rewards[i] - rewards[j]
        for normal in [gap + lead * slope for slope in slopes]:
            angles += [np.arctan2(normal[1], normal[0]) + turn for turn in (-np.pi / 2, np.pi / 2)]
        if norm == "l2" and 0 < abs(lead) <= np.hypot(*gap):
            angles += [np.arctan2(gap[1], gap[0]) + s * np.arccos(-lead / np.hypot(*gap)) for s in (-1, 1)]
    angles = np.unique(np.mod(angles, 2 * np.pi).round(7))
    between = (angles + np.append(angles[1:], 2 * np.pi)) / 2
    directions = [*np.column_stack([np.cos(between), np.sin(between)]), *np.eye(2), *-np.eye(2), np.zeros(2)]
    return min(fewest_errors_along(v * scale, points, labels, rewards, norm, weights) for v in directions)


def enumerate_subsets(points, labels, rewards, norm):
    """The optimum under unit l1 or linf costs: the largest set of rows that one linear program gets right."""
    rows, size = points.shape
    axes = np.vstack([np.eye(size), -np.eye(size)])
    corners = axes if norm == "l1" else np.array(list(product((-1, 1), repeat=size)))
    sign = np.where(labels, 1, -1)[:, None]
    for errors in range(rows):
        for kept, corner in product(combinations(range(rows), rows - errors), corners):
            right = (sign * np.column_stack([points + np.outer(rewards, corner), np.ones(rows)]))[list(kept)]
            on_face = np.column_stack([corners - corner, np.zeros(len(corners))])
            limits = np.append(-np.ones(len(right)), np.zeros(len(corners)))
            if linprog(np.zeros(size + 1), np.vstack([-right, on_face]), limits, bounds=(None, None)).success:
                return errors
    raise AssertionError("one row can always be right")
