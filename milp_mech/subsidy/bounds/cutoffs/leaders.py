"""Which cells to split next, and how far."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import Block
from milp_mech.subsidy.bounds.cutoffs.cells import Cells, Prices, turn
from milp_mech.subsidy.bounds.cutoffs.enclosure import VAGUE
from milp_mech.subsidy.bounds.cutoffs.splitting import curable, split

# A round makes, in each regime, about this many new cells at least, since numpy's overhead makes
# fewer no quicker.
FEWEST_CHILDREN, MOST_LEADERS = 400, 8000


class Leaders(NamedTuple):
    others: Indices
    cells: Cells  # aimed at the directions in which their advice is now wanted
    blame: Floats
    enough: Floats  # the error at which to stop splitting

    def children(self, block: Block) -> Cells:
        alike = np.bincount(self.cells.regime)[self.cells.regime]
        passes = np.clip(np.log2(FEWEST_CHILDREN / alike), 2, 8).astype(np.intp)
        return split(block, self.cells, self.blame, self.enough, passes)


def assured(cells: Cells, priced: Prices, prices: Floats) -> float:
    """What a block's best real mechanism is worth at least, judging by its most convincing cells."""
    surely = priced.value - 2 * priced.blame.sum(axis=1)
    chosen = np.argsort(-surely, kind="stable")[:100]
    return float(np.minimum(cells.take(chosen).assured(prices), surely[chosen]).max())


def leaders(block: Block, cells: Cells, priced: Prices, excess: Floats, allowed: float) -> Leaders | None:
    """The cells whose `excess` over the best real mechanism is above `allowed`, if anything can be done.

    If there are any, a few of the next best come along, since they would soon be next.
    """
    urgent = int((excess > allowed).sum())
    wanted = (
        min(max(urgent, min((excess > allowed / 5).sum(), FEWEST_CHILDREN // 4)), MOST_LEADERS)
        if urgent
        else 0
    )
    chosen = np.argsort(-excess, kind="stable")[:wanted]
    own, excess, blame = cells.take(chosen), excess[chosen], priced.blame[chosen]
    # Excess that the figures' error cannot explain means that the cell's best point may not exist.
    unexplained = np.maximum(excess - 3 * blame.sum(axis=1), 0)
    blame = curable(block, own, blame + own.doubt(priced.point[chosen]) * unexplained[:, None])
    is_stale = (blame[:, block.stale] > 1e-3 * allowed) & (
        turn(priced.aim[chosen], own.aim).max(axis=1, initial=0) > 1e-9
    )
    error = blame.sum(axis=1) - blame[:, block.stale]
    useful = (error > 1e-2 * allowed) | is_stale
    enough = np.clip(error - 2 * excess, np.minimum(allowed / 3, error / 4), 0.9 * error)
    enough = np.where(error > VAGUE, np.minimum(enough, error / 4), enough)
    # A cell that only needs its advice bounded anew stays whole.
    enough[is_stale & (error < allowed / 2)] = np.inf
    if not useful.any():
        return None
    fan = np.where(priced.fan[chosen] > 1e-7, np.minimum(priced.fan[chosen], np.pi / 2), own.fan / 2)
    aimed = replace(own, aim=priced.aim[chosen], fan=fan).take(useful)
    return Leaders(np.delete(np.arange(len(cells)), chosen[useful]), aimed, blame[useful], enough[useful])
