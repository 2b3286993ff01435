"""Among finitely many agents, many caps are the same mechanism. The search needs only the lowest.

Lowering a cap to the most that any agent is paid changes nobody's choice. After that, either the cap equals
the floor, or some taker is at least as far away as the distance at which the cap is reached.
"""

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import Block

_SLACK = 1e-7


def drop_idle_caps(block: Block, regimes: Indices, span: Floats, low: Floats, high: Floats) -> None:
    """Narrow the boxes, in place. `span` is the range of each cutoff. A box may become empty."""
    if len(block.actions) != 1 or len(block.markets) != 1:
        return
    market, action = block.markets[0], block.actions[0]
    reach = market.returns[action] * market.outlay
    if reach <= 0 or any(m.probes or not m.game.group.population.is_atom.all() for m in block.members):
        return
    capped = np.array([r.reference == (0, action) and r.patterns[0].capped for r in block.regimes])[regimes]
    threshold = high[:, block.threshold] if block.frame.chooses_threshold else block.frame.thresholds[0]
    binding = np.maximum(threshold - _lowest_actor(block, regimes, span), 0) / reach + _SLACK
    above_floor = capped & (high[:, block.floor] < 1 - _SLACK)
    high[above_floor, block.cap] = np.minimum(high[:, block.cap], binding)[above_floor]
    at_floor = capped & ~above_floor & (low[:, block.cap] > binding)
    low[at_floor, block.floor] = high[at_floor, block.floor]


def _lowest_actor(block: Block, regimes: Indices, span: Floats) -> Floats:
    """For each box, the lowest score from which an agent may act."""
    lowest = np.full(len(regimes), np.inf)
    for start, member in zip(block.windows, block.members, strict=False):
        last = start + np.array([len(block.pattern(regime, member).bands) for regime in block.regimes])
        reached = span[np.arange(len(regimes)), last[regimes], 0] - 4 * member.game.score_tie
        atoms = np.append(member.slabs.atoms, np.inf)
        lowest = np.minimum(lowest, atoms[np.searchsorted(atoms[:-1], reached)])
    return lowest
