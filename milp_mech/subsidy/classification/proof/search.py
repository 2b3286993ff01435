"""The refinement loop: branch and price over cells.

Prices from the master LP bound every cell. Cells that cannot win are dropped, and the leaders are split until
their error is small beside the gap. What gap remains comes from the LP mixing mechanisms that are far apart,
so the search then branches on the figure in which they differ most.
"""

import heapq
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from milp_mech.settings import Clock
from milp_mech.subsidy.classification.proof.blocks import Block
from milp_mech.subsidy.classification.proof.cells import Cells, Prices
from milp_mech.subsidy.classification.proof.enclosure import batches, enclose
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.master import Limits, Master, Mixture
from milp_mech.subsidy.classification.proof.polish import Polisher
from milp_mech.subsidy.classification.proof.splitting import curable, split
from milp_mech.subsidy.piecewise import Floats, Indices

# Cells are refined until their error is this share of the gap that is left.
ERROR_SHARE = 0.1
# A round encloses about this many new cells at least, since numpy's overhead makes fewer no quicker, and at most.
FEWEST_CHILDREN, MOST_LEADERS = 400, 3000
MOST_CELLS = 400_000
# Seconds after the deadline in which the best cell so far is turned into a mechanism.
GRACE = 0.7


@dataclass(eq=False)
class Node:
    """The mechanisms whose figures are within `limits`."""

    cells: list[Cells]
    limits: Limits = field(default_factory=dict)
    bound: float = np.inf
    mixture: Mixture | None = None
    rounds: int = 0  # since it was last polished
    patience: int = 0  # rounds to wait, which grow while polishing fails


@dataclass(eq=False)
class Relaxation:
    """A node at the master's prices: every cell's worth, and the cells that the LP mixes."""

    mixture: Mixture
    priced: list[Prices]
    cell: list[Indices]  # for each block, the cell of each column in use
    figures: list[Floats]
    weights: list[Floats]

    def optimism(self) -> float:
        """How much of the LP's value may be error."""
        return sum(
            w @ own.blame[c].sum(axis=1)
            for own, c, w in zip(self.priced, self.cell, self.weights, strict=True)
        )


class Leaders(NamedTuple):
    chosen: Indices
    blame: Floats
    aim: Floats
    enough: Floats  # the error at which to stop splitting


class Search:
    def __init__(
        self,
        goal: Goal,
        blocks: Sequence[Block],
        tolerance: Callable[[float], float],
        clock: Clock,
        watch: Callable[[Candidate], None] = lambda candidate: None,
    ) -> None:
        """`tolerance` gives the gap to close at an objective. `watch` sees every candidate."""
        self.goal, self.blocks, self.clock, self.watch, self._tolerance = (
            goal,
            blocks,
            clock,
            watch,
            tolerance,
        )
        self.master = Master(goal, blocks, tolerance(0.0))
        self.polisher = Polisher(goal, blocks, tolerance(0.0))
        self.best: Candidate | None = None
        self.value = -np.inf
        self.settled = -np.inf  # the bound of everything that has been dropped or given up
        self.open: list[tuple[float, int, Node]] = []
        # Dropped cells that may tie with the best, each with its bound: a second objective needs only these.
        self.near_ties: list[list[tuple[Floats, Cells]]] = [[] for _ in blocks]
        self._order = count()

    @property
    def tolerance(self) -> float:
        return self._tolerance(self.value if self.best else 0.0)

    @property
    def cutoff(self) -> float:
        """What cannot beat this is dropped."""
        return max(self.value + self.tolerance, self.goal.worst)

    @property
    def bound(self) -> float:
        return max(self.value, self.settled, *(node.bound for _, _, node in self.open[:1]))

    def offer(self, candidate: Candidate) -> None:
        value = self.goal.value(candidate)
        self.watch(candidate)
        if value > self.value:
            self.best, self.value = candidate, value

    def run(
        self,
        cells: Sequence[Cells] | None = None,
        rounds: float = np.inf,
        report: Callable[[float, float], None] = lambda value, bound: None,
    ) -> None:
        """Search from `cells`, or from every regime, until the gap closes, time is up or nothing more can be done."""
        start = (
            [self._enclosed(block, Cells.roots(block), {}) for block in self.blocks]
            if cells is None
            else list(cells)
        )
        if any(own is None for own in start):
            self.settled = np.inf
            return
        self._push(Node([own for own in start if own is not None]))
        while self.open and self.bound > self.cutoff and rounds > 0:
            node = heapq.heappop(self.open)[2]
            if node.bound <= self.cutoff:
                self._push(node)
                break
            self._advance(node)
            rounds -= 1
            report(self.value, self.bound)
            if self.clock.expired or sum(len(own) for _, _, n in self.open for own in n.cells) > MOST_CELLS:
                break
        if self.open and self.bound > self.cutoff and (relaxation := self._relax(self.open[0][2])):
            self._polish(self.open[0][2], relaxation, Clock.lasting(GRACE))

    def contenders(self, least: float) -> list[Cells]:
        """For each block, cells that cover every mechanism worth at least `least`."""
        kept = [[cells.take(bound >= least) for bound, cells in own] for own in self.near_ties]
        return [
            Cells.merged([*own, *(node.cells[b] for _, _, node in self.open)]) for b, own in enumerate(kept)
        ]

    def _push(self, node: Node) -> None:
        if all(map(len, node.cells)):
            heapq.heappush(self.open, (-node.bound, next(self._order), node))

    def _advance(self, node: Node) -> None:
        """One round on one node."""
        relaxation = self._relax(node)
        if relaxation is None:
            return
        assured = [
            _assured(*parts)
            for parts in zip(node.cells, relaxation.priced, relaxation.mixture.prices, strict=True)
        ]
        gap, least = node.bound - max(self.value, node.bound - self.goal.size), self.tolerance / 3
        if self._is_guided(relaxation):
            gap, least = max(relaxation.mixture.value, 1e-4 * self.master.guide), 0.0
        elif self.goal.is_linear and not self._mixes(relaxation):
            # A mechanism this good exists, whether or not it has been built yet.
            gap = min(gap, node.bound - relaxation.mixture.rest - sum(assured))
        allowed = max(ERROR_SHARE * gap, least)
        leaders = [
            self._leaders(node, relaxation, b, floor, allowed / len(self.blocks))
            for b, floor in enumerate(assured)
        ]
        settled = relaxation.optimism() < allowed
        node.rounds += 1
        if (gap <= self.tolerance and least) or not any(leaders) or (settled and node.rounds > node.patience):
            before, node.rounds = self.value, 0
            self._polish(node, relaxation, self.clock)
            if node.bound <= self.cutoff or self.value > before + ERROR_SHARE * gap:
                self._push(node)
                return
            node.patience = 2 * node.patience + 1
        if not ((settled or not any(leaders)) and self._branch(node, relaxation)) and not self._refine(
            node, leaders
        ):
            self._give_up(node, relaxation)

    def _is_guided(self, relaxation: Relaxation) -> bool:
        return max(np.abs(prices).max() for prices in relaxation.mixture.prices) < 100 * self.master.guide

    def _give_up(self, node: Node, relaxation: Relaxation) -> None:
        """The leading cells can be neither improved nor realised. Keep their bound, and go on without them."""
        self.settled = max(self.settled, node.bound)
        for own, cells in zip(self.near_ties, node.cells, strict=True):
            own.append((np.full(len(cells), node.bound), cells))

    def _relax(self, node: Node) -> Relaxation | None:
        """Generate columns until the LP is near the bound. None if that closes the node."""
        if node.mixture is None:
            node.mixture = self.master.solve([cells.center for cells in node.cells], node.limits)
        columns: list[tuple[Indices, Floats]] = []
        for attempt in count():
            if node.mixture is None:
                return None
            priced = [
                own.priced(*both)
                for own, *both in zip(node.cells, self.blocks, node.mixture.prices, strict=True)
            ]
            tops = [own.value.max() for own in priced]
            bound = node.mixture.rest + sum(tops)
            node.bound = min(node.bound, bound)
            enough = max(ERROR_SHARE * (node.bound - max(self.value, self.goal.worst)), self.tolerance) / 4
            if bound <= self.cutoff or (
                columns and (bound - node.mixture.value < enough or attempt > 12 or self.clock.expired)
            ):
                break
            fresh = [_promising(own, attempt == 0 and not self.goal.is_linear) for own in priced]
            fresh_columns = [(chosen, own.figures[chosen]) for own, chosen in zip(priced, fresh, strict=True)]
            columns = (
                [
                    tuple(map(np.concatenate, zip(*both, strict=True)))
                    for both in zip(columns, fresh_columns, strict=True)
                ]
                if columns
                else fresh_columns
            )  # type: ignore[misc]
            previous, node.mixture = (
                node.mixture,
                self.master.solve([figures for _, figures in columns], node.limits),
            )
            if node.mixture and all(
                np.allclose(*both, 1e-12, 0)
                for both in zip(previous.prices, node.mixture.prices, strict=True)
            ):
                break
        assert node.mixture is not None
        if bound <= self.cutoff:
            columns = [(np.zeros(0, dtype=np.intp), np.zeros((0, 0)))] * len(priced)
            weights = [np.zeros(0)] * len(priced)
        else:
            weights = node.mixture.weights
        relaxation = Relaxation(node.mixture, [], [], [], [])
        for b, (own, top, (cell, figures), weight) in enumerate(
            zip(priced, tops, columns, weights, strict=True)
        ):
            used = weight > 1e-9
            bounds = own.value + (bound - top) if top > -np.inf else own.value
            keep = bounds > self.cutoff
            keep[cell[used]] = True
            self.settled = max(self.settled, min(bounds[~keep].max(initial=-np.inf), node.bound))
            ties = (
                ~keep
                & (bounds >= self.value - self.tolerance)
                & (self.goal.instance.design.objective != "utility")
            )
            self.near_ties[b].append((bounds[ties], node.cells[b].take(ties)))
            node.cells[b] = node.cells[b].take(keep)
            relaxation.priced.append(Prices(*(part[keep] for part in own)))
            relaxation.cell.append((np.cumsum(keep) - 1)[cell[used]])
            relaxation.figures.append(figures[used])
            relaxation.weights.append(weight[used])
        return relaxation if bound > self.cutoff else None

    def _mixes(self, relaxation: Relaxation) -> bool:
        return any(len(set(cells.tolist())) > 1 for cells in relaxation.cell)

    def _leaders(
        self, node: Node, relaxation: Relaxation, b: int, assured: float, allowed: float
    ) -> Leaders | None:
        """The cells of a block that may be worth well more than its best real mechanism, and how to split them."""
        cells, priced = node.cells[b], relaxation.priced[b]
        top = priced.value.max()
        floor = max(assured, top - (node.bound - self.cutoff) - allowed)
        excess = priced.value - floor
        excess[relaxation.cell[b]] = np.maximum(excess, priced.blame.sum(axis=1))[relaxation.cell[b]]
        chosen = np.argsort(-excess, kind="stable")[: min((excess > allowed).sum(), MOST_LEADERS)]
        cells, excess = cells.take(chosen), excess[chosen]
        # Excess that the figures' error cannot explain means that the cell's best point may not exist.
        unexplained = np.maximum(excess - 2 * priced.blame[chosen].sum(axis=1), 0)
        blame = curable(
            self.blocks[b],
            cells,
            priced.blame[chosen] + cells.doubt(priced.point[chosen]) * unexplained[:, None],
        )
        error = blame.sum(axis=1)
        useful = error > 1e-6 * allowed
        enough = np.clip(error - 2 * excess, np.minimum(allowed / 3, error / 4), 0.9 * error)
        return (
            Leaders(chosen[useful], blame[useful], priced.aim[chosen[useful]], enough[useful])
            if useful.any()
            else None
        )

    def _refine(self, node: Node, leaders: Sequence[Leaders | None]) -> bool:
        for b, (block, cells, own) in enumerate(zip(self.blocks, node.cells, leaders, strict=True)):
            if own is not None:
                passes = int(np.clip(np.log2(FEWEST_CHILDREN / len(own.chosen)), 2, 8))
                children = split(block, cells.take(own.chosen), own.blame, own.aim, own.enough, passes)
                if (enclosed := self._enclosed(block, children, node.limits)) is not None:
                    node.cells[b] = Cells.merged(
                        [cells.take(np.delete(np.arange(len(cells)), own.chosen)), enclosed]
                    )
        if any(leaders):
            self._push(node)
        return any(leaders)

    def _enclosed(self, block: Block, cells: Cells, limits: Limits) -> Cells | None:
        """None if time ran out first."""
        parts = [cells.take(slice(0))]
        for batch in batches(block, cells):
            if self.clock.expired:
                return None
            parts.append(enclose(block, batch))
        enclosed = Cells.merged(parts)
        for key in limits.keys() & block.keys:
            enclosed = enclosed.limited(block.keys.index(key), *limits[key])
        return enclosed

    def _polish(self, node: Node, relaxation: Relaxation, clock: Clock) -> None:
        chosen = [
            self._shortlist(*parts)
            for parts in zip(
                node.cells,
                relaxation.priced,
                relaxation.cell,
                relaxation.figures,
                relaxation.weights,
                strict=True,
            )
        ]
        cells = [own.take(which) for own, which in zip(node.cells, chosen, strict=True)]
        for candidate in self.polisher.candidates(
            cells, [own.aim[which] for own, which in zip(relaxation.priced, chosen, strict=True)], clock
        ):
            self.offer(candidate)

    def _shortlist(
        self, cells: Cells, priced: Prices, used: Indices, figures: Floats, weights: Floats
    ) -> Indices:
        """The cells in use and, where they are mixed, the best and the nearest of those around their mean."""
        if len(set(used.tolist())) == 1:
            return used[:1]
        reach = np.abs(cells.slope).sum(axis=2)
        outside = np.maximum(np.abs(weights @ figures - cells.center) - reach, 0) / (
            np.ptp(figures, axis=0) + reach.mean(axis=0) + 1e-12
        )
        sure = priced.value - 2 * priced.blame.sum(axis=1)
        shortfall = (sure.max() - sure) / (np.ptp(sure) + 1e-300)
        ranks = [
            np.argsort(outside.sum(axis=1) * weight + shortfall, kind="stable")[:3]
            for weight in (0.1, 3, 100)
        ]
        return np.unique(np.concatenate([used, *ranks]))

    def _branch(self, node: Node, relaxation: Relaxation) -> bool:
        """Part the columns of the block that mixes the most distant ones."""
        spreads: list[tuple[float, Hashable, float]] = []
        for block, cells, figures, weights, prices in zip(
            self.blocks,
            relaxation.cell,
            relaxation.figures,
            relaxation.weights,
            relaxation.mixture.prices,
            strict=True,
        ):
            if len(set(cells.tolist())) > 1:
                mean, low, high = weights @ figures, figures.min(axis=0), figures.max(axis=0)
                spread = (
                    weights @ np.abs(figures - mean) * (np.abs(prices) + 0.05 * np.abs(prices).max() + 1e-9)
                )
                at = np.clip(mean, low + 0.05 * (high - low), high - 0.05 * (high - low))
                spreads += [
                    (spread[f], key, at[f]) for f, key in enumerate(block.keys) if high[f] - low[f] > 1e-9
                ]
        if not spreads:
            return False
        size, key, at = max(spreads, key=lambda spread: spread[0])
        least, most = node.limits.get(key, (-np.inf, np.inf))
        if size < 2 * relaxation.optimism() or not least < at < most:
            return False
        for side in ((least, at), (at, most)):
            cells = [
                own.limited(block.keys.index(key), *side) if key in block.keys else own
                for block, own in zip(self.blocks, node.cells, strict=True)
            ]
            self._push(replace(node, cells=cells, limits={**node.limits, key: side}))
        return True


def _promising(priced: Prices, widely: bool) -> Indices:
    """The best cells as columns and, if `widely`, the best in each of some ranges of every figure."""
    order = np.argsort(-priced.value, kind="stable")
    order = order[priced.value[order] > -np.inf]
    chosen = [order[:8]]
    for figure in priced.figures[order].T if widely else ():
        bucket = ((figure - figure.min()) / (np.ptp(figure) + 1e-300) * 12).astype(np.intp)
        chosen.append(order[np.unique(bucket, return_index=True)[1]])
    return np.unique(np.concatenate(chosen))


def _assured(cells: Cells, priced: Prices, prices: Floats) -> float:
    """What a block's best real mechanism is worth at least, judging by its most convincing cells."""
    error = priced.blame.sum(axis=1)
    chosen = np.argsort(2 * error - priced.value, kind="stable")[:200]
    return float(np.minimum(cells.take(chosen).assured(prices), (priced.value - 2 * error)[chosen]).max())
