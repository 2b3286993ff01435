"""Which cells to split next, and how far."""

from typing import NamedTuple

import numpy as np

from milp_mech.subsidy.classification.proof.blocks import Block
from milp_mech.subsidy.classification.proof.cells import Cells, Prices
from milp_mech.subsidy.classification.proof.splitting import curable, split
from milp_mech.subsidy.piecewise import Floats, Indices

# A round makes about this many new cells at least, since numpy's overhead makes fewer no quicker.
FEWEST_CHILDREN, MOST_LEADERS = 400, 3000


class Leaders(NamedTuple):
    chosen: Indices
    blame: Floats
    aim: Floats
    enough: Floats  # the error at which to stop splitting
    urgent: bool  # otherwise they only need their advice bounded anew

    def children(self, block: Block, cells: Cells) -> Cells:
        passes = int(np.clip(np.log2(FEWEST_CHILDREN / len(self.chosen)), 2, 8))
        return split(block, cells.take(self.chosen), self.blame, self.aim, self.enough, passes)

    def others(self, cells: Cells) -> Cells:
        return cells.take(np.delete(np.arange(len(cells)), self.chosen))


def assured(cells: Cells, priced: Prices, prices: Floats) -> float:
    """What a block's best real mechanism is worth at least, judging by its most convincing cells."""
    surely = priced.value - 2 * priced.blame.sum(axis=1)
    chosen = np.argsort(-surely, kind="stable")[:100]
    return float(np.minimum(cells.take(chosen).assured(prices), surely[chosen]).max())


def leaders(block: Block, cells: Cells, priced: Prices, floor: float, allowed: float, used: Indices | None = None) -> Leaders | None:
    """The cells that may be worth more than `allowed` above `floor`, and the `used` ones that are too vague.

    If there are any, a few of the next best come along, since they would soon be next.
    """
    excess, recut = priced.value - floor, np.zeros(len(cells), dtype=bool)
    if used is not None:
        excess[used] = np.maximum(excess[used], priced.blame[used].sum(axis=1))
        recut[used] = priced.stale[used] > 1e-7
    urgent = int((excess > allowed).sum())
    wanted = min(max(urgent, min((excess > allowed / 5).sum(), FEWEST_CHILDREN // 4)), MOST_LEADERS) if urgent else 0
    chosen = np.union1d(np.argsort(-excess, kind="stable")[:wanted], np.flatnonzero(recut))
    cells, excess, blame = cells.take(chosen), excess[chosen], priced.blame[chosen]
    # Excess that the figures' error cannot explain means that the cell's best point may not exist.
    unexplained = np.maximum(excess - 2 * blame.sum(axis=1), 0)
    blame = curable(block, cells, blame + cells.doubt(priced.point[chosen]) * unexplained[:, None])
    error = blame.sum(axis=1) - blame[:, block.stale]
    useful = (blame.sum(axis=1) > 1e-6 * allowed) | recut[chosen]
    enough = np.clip(error - 2 * excess, np.minimum(allowed / 3, error / 4), 0.9 * error)
    # A cell that only needs its advice bounded anew stays whole.
    enough[(priced.stale[chosen] > 1e-7) & (error < allowed / 2)] = np.inf
    if not useful.any():
        return None
    return Leaders(chosen[useful], blame[useful], priced.aim[chosen[useful]], enough[useful], bool((excess[useful] > allowed).any()))
