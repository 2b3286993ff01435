"""The slabs that some boxes of offers bear on, as forms."""

from typing import NamedTuple

from milp_mech.core.arrays import Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.outline import Boxes
from milp_mech.subsidy.bounds.cutoffs.slabs import Boxes as SlabBoxes
from milp_mech.subsidy.bounds.cutoffs.slabs import Slabs


class Agents(NamedTuple):
    """Some slabs of each box, with the distance and quality of an agent in each."""

    owner: Indices
    slabs: SlabBoxes
    distance: Form
    quality: Form

    def take(self, chosen: Indices) -> "Agents":
        slabs = SlabBoxes._make(values[chosen] for values in self.slabs)
        return Agents(self.owner[chosen], slabs, self.distance.take(chosen), self.quality.take(chosen))


def agents_between(boxes: Boxes, population: Slabs, first: Indices, stop: Indices) -> Agents:
    """For each box, the slabs in its range of columns."""
    owner, slabs = population.between(first, stop)
    distance = boxes.threshold.take(owner) - slabs.score
    distance.slope[-2] = -slabs.score_radius
    quality = Form.coordinate(slabs.quality, slabs.quality_radius, boxes.rows - 1, boxes.rows)
    quality.slope[-2] = population.trend * slabs.score_radius
    return Agents(owner, slabs, distance, quality)
