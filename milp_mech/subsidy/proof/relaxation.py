"""A node of the search, and its relaxation by column generation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import ROUNDING, TINY, UNMIXED
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.proof.bounding import AnyBlock, Cells, Priced
from milp_mech.subsidy.proof.goal import Key
from milp_mech.subsidy.proof.master import Master, Mixture, Ranges

MOST_PRICINGS = 12


@dataclass(eq=False)
class Node:
    """The mechanisms whose figures are within `ranges`."""

    cells: list[Cells]  # by block
    ranges: Ranges = field(default_factory=dict)
    bound: float = np.inf
    mixture: Mixture | None = None  # the last one, whose prices start the next round
    rounds: int = 0  # since a mechanism was last built from it
    patience: int = 0  # rounds to wait, which grow while that fails

    def __len__(self) -> int:
        return sum(map(len, self.cells))


class _Pool(NamedTuple):
    """A block's columns."""

    cell: Indices  # that each came from
    figures: Floats


class Pricing(NamedTuple):
    """One block at the master's prices: what each cell is worth, and the columns that the LP mixes."""

    priced: Priced
    bounds: Floats  # on the objective, for the mechanisms that use each cell
    used: Indices  # the cell of each column
    figures: Floats
    weights: Floats

    @property
    def mixes(self) -> bool:
        return len(set(self.used.tolist())) > 1

    @property
    def optimism(self) -> float:
        """How much of its value in the LP may be error."""
        return float(self.weights @ self.priced.error[self.used])

    def kept(self, keep: Flags) -> "Pricing":
        used = (np.cumsum(keep) - 1)[self.used]
        return Pricing(self.priced.take(keep), self.bounds[keep], used, self.figures, self.weights)

    def shortlist(self, cells: Cells) -> Indices:
        """The cells in use and, where they are mixed, the best and the nearest of those around their mean."""
        if not self.mixes:
            return self.used[:1]
        reach = cells.reach
        outside = np.maximum(np.abs(self.weights @ self.figures - cells.center) - reach, 0)
        distance = (outside / (np.ptp(self.figures, axis=0) + reach.mean(axis=0) + ROUNDING)).sum(axis=1)
        surely = np.maximum(self.priced.value - 2 * self.priced.error, -1e30)
        shortfall = (surely.max() - surely) / (surely.max() - np.median(surely) + TINY)
        ranks = [np.argsort(distance * weight + shortfall, kind="stable")[:2] for weight in (1, 30, 1e3)]
        return np.unique(np.concatenate([self.used, *ranks]))


def relax(
    node: Node, blocks: Sequence[AnyBlock], master: Master, cutoff: float, accuracy: float, widely: bool
) -> list[Pricing] | None:
    """Add columns until the LP is within the share `accuracy` of the gap to its Lagrangian bound.

    Updates the node's bound and prices. Gives None if the designer's own rows leave no room, and no columns
    if the bound is at most `cutoff`.
    """
    node.mixture = node.mixture or master.solve([cells.center for cells in node.cells], node.ranges)
    pools = [_Pool(np.zeros(0, dtype=np.intp), np.zeros((0, len(block.keys)))) for block in blocks]
    for attempt in range(MOST_PRICINGS + 1):
        if (mixture := node.mixture) is None:
            return None
        priced = [
            block.priced(cells, prices)
            for block, cells, prices in zip(blocks, node.cells, mixture.prices, strict=True)
        ]
        bound = mixture.rest + sum(cells.value.max() for cells in priced)
        node.bound = min(node.bound, bound)
        reduced_cost = mixture.rest + sum(cells.column_value.max() for cells in priced) - mixture.value
        gap = mixture.value if master.is_guided(mixture) else max(node.bound - cutoff, master.gap)
        # A column that outdoes its cell is a rounding artefact, and would prop up the LP.
        sound = [
            pool.figures @ prices <= cells.value[pool.cell] + master.gap
            for pool, prices, cells in zip(pools, mixture.prices, priced, strict=True)
        ]
        converged = attempt and reduced_cost < accuracy * gap and all(map(np.all, sound))
        if bound <= cutoff or converged or attempt == MOST_PRICINGS:
            break
        for b, (pool, cells) in enumerate(zip(pools, priced, strict=True)):
            fresh = _promising(cells.column_value, cells.figures, widely and not attempt)
            kept = sound[b]
            pools[b] = _Pool(
                np.append(pool.cell[kept], fresh), np.vstack([pool.figures[kept], cells.figures[fresh]])
            )
        node.mixture = master.solve([pool.figures for pool in pools], node.ranges)
        if node.mixture and all(
            np.allclose(*both, ROUNDING, 0) for both in zip(mixture.prices, node.mixture.prices, strict=True)
        ):
            break
    assert node.mixture is not None
    weights = node.mixture.weights if bound > cutoff else [np.zeros(len(pool.cell)) for pool in pools]
    parts = []
    for cells, pool, weight in zip(priced, pools, weights, strict=True):
        # Reduced-cost fixing: a cell lowers the bound by as much as it trails its block's best.
        bounds = cells.value + (bound - cells.value.max() if bound > -np.inf else -np.inf)
        mixed = weight > UNMIXED
        parts.append(Pricing(cells, bounds, pool.cell[mixed], pool.figures[mixed], weight[mixed]))
    return parts


def widest_mix(
    blocks: Sequence[AnyBlock], parts: Sequence[Pricing], mixture: Mixture
) -> tuple[float, Key, float] | None:
    """The figure in which mixed cells differ most.

    Gives what that difference is worth, its key, and a value between them.
    """
    spreads = []
    for block, part, prices in zip(blocks, parts, mixture.prices, strict=True):
        if part.mixes:
            mean, low, high = part.weights @ part.figures, part.figures.min(axis=0), part.figures.max(axis=0)
            spread = (
                part.weights
                @ np.abs(part.figures - mean)
                * (np.abs(prices) + 0.05 * np.abs(prices).max() + ROUNDING)
            )
            at = np.clip(mean, low + 0.05 * (high - low), high - 0.05 * (high - low))
            spreads += [
                (spread[f], key, at[f]) for f, key in enumerate(block.keys) if high[f] - low[f] > UNMIXED
            ]
    return max(spreads, key=lambda spread: spread[0], default=None)


def _promising(value: Floats, figures: Floats, widely: bool) -> Indices:
    """The best cells as columns and, if `widely`, the best in each of some ranges of every figure."""
    order = np.argsort(-value, kind="stable")
    order = order[value[order] > -np.inf]
    chosen = [order[:8]]
    for figure in figures[order].T if widely else ():
        edges = np.quantile(figure[:2000], np.linspace(0, 1, 17))
        chosen.append(order[np.unique(np.searchsorted(edges, figure), return_index=True)[1]])
    return np.unique(np.concatenate(chosen))
