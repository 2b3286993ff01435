"""A *conflict* is a set of points that no classifier gets all right. Disjoint ones cost an error each."""

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import SCORE_NOISE
from milp_mech.core.types import Flags, Floats
from milp_mech.erm.data import ORDER, Counts, Norm
from milp_mech.erm.space import Space

# Each positive point is tried against this many negative ones, this many at a time.
NEIGHBOURS = 16
BATCH = 256
# Larger conflicts are sought among this many neighbours for each dimension. Small ones waste fewer points.
NEIGHBOURHOODS = (1, 2, 4, 8, 8)


def find_conflict(rows: Floats, walls: Floats) -> Counts | None:
    """Some `rows` that are never all positive where the `walls` are 0 or more, if there are any.

    By Motzkin's theorem, a convex combination of such rows and some walls cancel.
    """
    from scipy.optimize import nnls

    matrix = np.vstack([np.vstack([rows, walls]).T, np.arange(len(rows) + len(walls)) < len(rows)])
    target = np.arange(len(matrix)) == len(matrix) - 1
    try:
        shares, _ = nnls(matrix, target.astype(float))
    except RuntimeError:  # its iteration limit
        return None
    shares[shares < SCORE_NOISE / 64] = 0
    cancel = np.abs(matrix @ shares - target).max() < SCORE_NOISE
    return np.flatnonzero(shares[: len(rows)]) if cancel else None


def rival_pairs(
    points: Floats, rewards: Floats, net: Counts, norm: Norm, priced: Flags, clock: Clock
) -> tuple[Counts, Counts]:
    """Positive points, each with a negative one that is accepted whenever it is.

    That holds when the negative point's reward is greater by at least the cost of moving to the other.
    """
    from scipy.spatial import KDTree

    positives, negatives = np.flatnonzero(net > 0), np.flatnonzero(net < 0)
    found = [np.zeros((2, 0), dtype=np.int64)]
    top = rewards[negatives].max(initial=-np.inf)
    positives = positives[rewards[positives] < top]
    if len(positives) and priced.any():
        radius = 2 * (top - rewards[positives].min())
        kind = np.unique(points[:, ~priced], axis=0, return_inverse=True)[1].ravel()
        places = np.column_stack([points[:, priced], 2 * radius * kind, np.where(net < 0, top - rewards, 0)])
        tree = KDTree(places[negatives])
        for batch in np.array_split(positives, len(positives) // BATCH + 1):
            if clock.expired:
                break
            _, near = tree.query(places[batch], NEIGHBOURS, eps=1, p=ORDER[norm], distance_upper_bound=radius)
            row, column = np.nonzero(near < len(negatives))
            low, high = batch[row], negatives[near[row, column]]
            distance = np.linalg.norm(places[low, :-2] - places[high, :-2], ORDER[norm], axis=1)
            lead = rewards[high] - rewards[low]
            affords = (distance <= lead) & (lead > 0) & (kind[low] == kind[high])
            found.append(np.stack([low, high])[:, affords])
    low, high = np.hstack(found)
    return low, high


def conflict_bound(space: Space, clock: Clock) -> int:
    """No classifier in the space makes fewer errors."""
    matched = _match_pairs(space, clock)
    spare, found = np.abs(space.net) - matched, int(matched.sum()) // 2
    for neighbours in NEIGHBOURHOODS:
        found += _pack(space, spare, neighbours * (space.dimension + 2), clock)
    return space.unavoidable + found


def _match_pairs(space: Space, clock: Clock) -> Counts:
    """The rows of each point that a largest set of disjoint pairs uses: a maximum flow."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    low, high = rival_pairs(space.points, space.rewards, space.net, space.norm, space.priced, clock)
    source, sink, every = len(space.net), len(space.net) + 1, np.arange(len(space.net))
    tails = np.concatenate([low, np.where(space.net > 0, source, every)])
    heads = np.concatenate([high, np.where(space.net > 0, every, sink)])
    capacities = np.concatenate([space.net[low], np.abs(space.net)])
    arcs = np.stack([capacities, tails, heads]).astype(np.int32)
    network = csr_array((arcs[0], (arcs[1], arcs[2])), shape=(sink + 1, sink + 1))
    flow = maximum_flow(network, source, sink).flow
    return np.abs(flow[[source, sink], :].toarray()).sum(axis=0)[:source]


def _pack(space: Space, spare: Counts, neighbours: int, clock: Clock) -> int:
    """Count conflicts around each point of the rarer class, and take their rows out of `spare`."""
    from scipy.spatial import KDTree

    live, sign = np.flatnonzero(spare), np.sign(space.net)
    seeds = live[sign[live] == (-1 if sign @ spare > 0 else 1)]
    if clock.expired or len(seeds) in (0, len(live)):
        return 0
    places = space.points / space.units
    tree, found = KDTree(places[live]), 0
    for seed in seeds:
        if clock.expired:
            break
        if not spare[seed]:
            continue
        near = live[tree.query(places[seed], min(neighbours, len(live)), eps=1)[1]]
        while spare[seed] and (conflict := _conflict_among(space, near[spare[near] > 0])) is not None:
            rows = int(spare[conflict].min())
            found += rows
            spare[conflict] -= rows
    return found


def _conflict_among(space: Space, members: Counts) -> Counts | None:
    """A conflict for every direction v and every reach N >= |v_j|, which covers all three norms."""
    sign = np.sign(space.net[members])
    if abs(sign.sum()) == len(sign):
        return None
    rows = np.column_stack([space.points[members], space.rewards[members]])
    rows -= rows[0]
    axes = np.eye(space.dimension + 1)
    walls = axes[-1] + np.vstack([axes[:-1][space.priced], -axes[:-1][space.priced], 0 * axes[-1]])
    scale = np.abs(rows).max(axis=0)
    scale[scale == 0] = scale.max() or 1.0
    walls = walls / scale / np.abs(walls / scale).max(axis=1, keepdims=True)
    rows = sign[:, None] * np.column_stack([rows / scale, np.ones(len(rows))])
    conflict = find_conflict(rows, np.column_stack([walls, np.zeros(len(walls))]))
    return None if conflict is None else members[conflict]
