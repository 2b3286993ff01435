"""Pairs of points that no classifier gets both right.

If a negative point's reward exceeds a positive one's by the cost of moving to it, the negative point is
accepted whenever the positive one is.
"""

import numpy as np

from milp_mech.erm.cost import ORDER, Counts, Flags, Floats, Norm
from milp_mech.erm.space import Space
from milp_mech.settings import Clock

# Each positive point is tried against this many negative ones, this many at a time.
NEIGHBOURS = 16
BATCH = 256


def rival_pairs(
    points: Floats, rewards: Floats, net: Counts, norm: Norm, priced: Flags, clock: Clock
) -> tuple[Counts, Counts]:
    """The positive and the negative point of each pair found. Coordinates not `priced` must match."""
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
            found.append(
                np.stack([low, high])[:, (distance <= lead) & (lead > 0) & (kind[low] == kind[high])]
            )
    low, high = np.hstack(found)
    return low, high


def pair_bound(space: Space, clock: Clock) -> int:
    """Disjoint pairs cost an error each, and a maximum flow finds the most."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    low, high = rival_pairs(space.points, space.rewards, space.net, space.norm, space.priced, clock)
    source, sink, every = len(space.net), len(space.net) + 1, np.arange(len(space.net))
    tails = np.concatenate([low, np.where(space.net > 0, source, every)])
    heads = np.concatenate([high, np.where(space.net > 0, every, sink)])
    capacities = np.concatenate([space.net[low], np.abs(space.net)])
    arcs = np.stack([capacities, tails, heads]).astype(np.int32)
    network = csr_array((arcs[0], (arcs[1], arcs[2])), shape=(sink + 1, sink + 1))
    return space.unavoidable + int(maximum_flow(network, source, sink).flow_value)
