"""What acceptance costs an agent at one given score, over boxes of offers."""

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.outline import View
from milp_mech.subsidy.bounds.cutoffs.regimes import Pattern


def cost_at(score: float | Floats, view: View, pattern: Pattern, ranges: Floats) -> tuple[Form, Floats]:
    """The cost in rewards, at most 1, and the error that each cutoff adds.

    A cutoff adds error by being on either side of the score.
    """
    boxes = view.boxes
    distance, every = boxes.threshold - score, np.arange(boxes.count)
    nets = (view.effect(band.moves[0], distance, every, with_costs=True).net for band in pattern.bands)
    costs = [boxes.form(0.0), *(net**view.power for net in nets), boxes.form(1.0)]
    # Take the band that starts at the last cutoff which is surely nearer, and pay for each one that may be.
    cost, errors = costs[0], np.zeros((len(ranges), boxes.count))
    for farther, (low, high), error in zip(costs[1:], ranges, errors, strict=True):
        cost = farther.where(low >= score, cost)
        error += np.where((low < score) & (score < high), np.abs((farther - cost).range).max(axis=0), 0)
    return cost, np.minimum(errors, 1 + np.abs(cost.range).max(axis=0))
