"""Branch and price over cells, for any way of bounding them.

Prices from the master LP bound every cell. Cells that cannot win are dropped, and the leaders are split until
their error is small beside the gap. What gap remains comes from the LP mixing mechanisms that are far apart,
so the search then branches on the figure in which they differ most.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.types import Floats, Indices
from milp_mech.search.best_first import BestFirst, Leaf
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.bounding import SURPLUS_PRICES, AnyBlock, Bounding, Cells, Split
from milp_mech.subsidy.proof.goal import BestPlay
from milp_mech.subsidy.proof.master import Master, Ranges
from milp_mech.subsidy.proof.relaxation import Node, Pricing, relax, widest_mix

# Cells are refined until their error is this share of the gap that is left.
ERROR_SHARE = 0.1
# The search stops at this many open cells, which take some 600 MB.
MOST_CELLS = 400_000
# At most this many cells are made before the first prices.
MOST_ROOT_CELLS = 5000
# Seconds after the deadline in which the best cells so far are turned into a mechanism.
GRACE = 0.7


class BranchAndPrice:
    def __init__(
        self, best: BestPlay, bounding: Bounding, clock: Clock, watch: Callable[[Play], object]
    ) -> None:
        """`watch` sees every play that is tried."""
        self.best, self.goal, self.clock, self.watch = best, best.goal, clock, watch
        self.bounding, self.blocks = bounding, bounding.blocks
        self.master = Master(self.goal, self.blocks, best.gap_at(0.0))
        self.tree: BestFirst[Node] = BestFirst(self._expand, best, clock, size=len, capacity=MOST_CELLS)
        # Dropped cells that may tie with the best, each with its bound: a second objective needs only these.
        self._near_ties: list[list[tuple[Floats, Cells]]] = [[] for _ in self.blocks]

    def run(self, cells: Sequence[Cells] | None = None, rounds: float = np.inf) -> float:
        """Search from these cells, or from all. Returns the bound."""
        start = [self._root_cells(block) for block in self.blocks] if cells is None else cells
        if any(part is None for part in start):
            return np.inf
        self.tree.add(_unless_empty(Node([part for part in start if part is not None])))
        self.tree.run(rounds)
        if self.tree.is_open:
            self.tree.step(self._last_look)
        return self.tree.bound

    def contenders(self, least: float) -> list[Cells]:
        """For each block, cells that cover every mechanism worth at least `least`."""
        nodes, found = [node for node in self.tree.nodes if node.bound >= least], []
        for b, block in enumerate(self.blocks):
            dropped = [cells.take(bounds >= least) for bounds, cells in self._near_ties[b]]
            found.append(block.joined([block.roots().take(slice(0)), *dropped, *(n.cells[b] for n in nodes)]))
        return found

    def _root_cells(self, block: AnyBlock) -> Cells | None:
        """A block's first cells, refined until none claims a surplus that would mislead the LP's prices."""
        cells = block.enclosed(block.roots(), self.clock)
        prices = np.array([SURPLUS_PRICES.get(key.name, 0.0) for key in block.keys])
        close_enough = 0.005 * len({key.group for key in block.keys} - {None})
        is_ready = self.goal.is_linear or self.bounding.builds_early
        while cells is not None and not is_ready and not self.clock.expired:
            priced = block.priced(cells, prices)
            real = max(block.assured(cells, priced, prices), priced.value.max() - 1e6)
            optimism = priced.value.max() - real
            split = block.split(cells, priced, priced.value - real, max(optimism, 0.03) / 10)
            if optimism < close_enough or split is None or len(cells) > MOST_ROOT_CELLS:
                break
            cells = self._refined(block, cells, split, {}) or cells
        return cells

    def _expand(self, node: Node) -> Iterator[Node | Leaf]:
        """One round on one node: refine while its error matters, then build a mechanism, then branch."""
        parts = yield from self._relax(node)
        if parts is None:
            return
        assert node.mixture is not None
        reals = [
            block.assured(cells, part.priced, prices)
            for block, cells, part, prices in zip(
                self.blocks, node.cells, parts, node.mixture.prices, strict=True
            )
        ]
        gap, allowed = self._accuracy(node, parts, reals)
        sharp = sum(part.optimism for part in parts) < 2 * allowed
        splits = self._splits(node, parts, reals, allowed, sharp)
        node.rounds += 1
        nearly_closed = gap <= self.best.gap_at(node.bound - gap)
        is_due = (sharp or self.bounding.builds_early) and node.rounds > node.patience
        if nearly_closed or not any(splits) or is_due:
            before, node.rounds = self.best.value, 0
            self._build_mechanisms(node, parts, self.clock)
            if node.bound <= self.best.cutoff or self.best.value > before + ERROR_SHARE * gap:
                yield node
                return
            node.patience = 2 * node.patience + 1
        if (sharp or not any(splits)) and (halves := self._halves(node, parts)):
            yield from _unless_empty(*halves)
            return
        if not any(splits):
            # Whatever still holds the gap open is in the cells in use.
            splits = self._splits(node, parts, reals, allowed, sharp, insist=True)
        for b, split in enumerate(splits):
            refined = split and self._refined(self.blocks[b], node.cells[b], split, node.ranges)
            if refined is not None:
                node.cells[b] = refined
        yield from _unless_empty(node) if any(splits) else [self._given_up(node)]

    def _last_look(self, node: Node) -> Iterator[Node | Leaf]:
        """Where a search is cut short, its best node may still give a better mechanism."""
        if parts := (yield from self._relax(node)):
            self._build_mechanisms(node, parts, Clock.lasting(GRACE))
            yield node

    def _relax(self, node: Node) -> Generator[Leaf, None, list[Pricing] | None]:
        """Price a node, and drop the cells that cannot win. Returns None if that closes it."""
        best, widely = self.best, not self.goal.is_linear
        try:
            parts = relax(node, self.blocks, self.master, best.cutoff, ERROR_SHARE / 2, widely)
        except SolverError:
            yield self._given_up(node)
            return None
        if parts is None:
            return None
        for b, part in enumerate(parts):
            keep = part.bounds > best.cutoff
            keep[part.used] = True
            yield Leaf(min(part.bounds[~keep].max(initial=-np.inf), node.bound))
            ties = ~keep & (part.bounds >= best.value - best.gap / 10)
            if ties.any() and self.goal.instance.design.objective.third_party:
                self._near_ties[b].append((part.bounds[ties], node.cells[b].take(ties)))
            node.cells[b], parts[b] = node.cells[b].take(keep), part.kept(keep)
        return parts if all(map(len, node.cells)) else None

    def _accuracy(self, node: Node, parts: Sequence[Pricing], reals: Sequence[float]) -> tuple[float, float]:
        """The gap that is left in a node, and the error that can be allowed beside it."""
        assert node.mixture is not None
        gap = min(node.bound - self.best.value, self.goal.size)
        if self.best.solution is None:
            # Nothing tells how far off the bound is. Each failure to find a mechanism calls for finer cells.
            gap = max(self.goal.size / 20 / (1 + node.patience), 10 * self.best.gap)
        if self.master.is_guided(node.mixture):
            return gap, ERROR_SHARE * max(node.mixture.value, 1e-3 * self.master.guide)
        if self.goal.is_linear and not any(part.mixes for part in parts):
            # A mechanism this good exists, whether or not it has been built yet.
            gap = min(gap, node.bound - node.mixture.rest - sum(reals))
        return gap, max(ERROR_SHARE * gap, self.best.gap_at(node.bound - gap) / 3)

    def _splits(
        self,
        node: Node,
        parts: Sequence[Pricing],
        reals: Sequence[float],
        allowed: float,
        sharp: bool,
        *,
        insist: bool = False,
    ) -> list[Split | None]:
        """`reals` is about what each block's best real mechanism is worth at the node's prices."""
        splits, each = [], allowed / np.sqrt(len(parts) * min(len(parts), 2))
        for block, cells, part, real in zip(self.blocks, node.cells, parts, reals, strict=True):
            # An error in a figure without a price can still keep a mechanism from meeting the rows.
            price = ERROR_SHARE * self.goal.size
            priced = block.doubted(cells, part.priced, part.used, price) if insist else part.priced
            value, error = priced.value, priced.error
            excess = value - max(real, value.max() - (node.bound - self.best.cutoff) - each)
            if not (sharp or self.goal.is_linear):
                # Vague cells bend the prices until they just break even, and would surface one at a time.
                excess = excess + error
            excess[part.used] = np.maximum(excess, 2 * each if insist else error)[part.used]
            splits.append(block.split(cells, priced, excess, each))
        return splits

    def _given_up(self, node: Node) -> Leaf:
        """The leading cells can be neither improved nor realised."""
        for near_ties, cells in zip(self._near_ties, node.cells, strict=True):
            near_ties.append((np.full(len(cells), node.bound), cells))
        return Leaf(node.bound)

    def _refined(self, block: AnyBlock, cells: Cells, split: Split, ranges: Ranges) -> Cells | None:
        """None if time ran out first."""
        children = block.enclosed(split.children(), self.clock)
        if children is None:
            return None
        return block.joined([cells.take(split.others), _within(block, children, ranges)])

    def _build_mechanisms(self, node: Node, parts: Sequence[Pricing], clock: Clock) -> None:
        chosen = [part.shortlist(cells) for part, cells in zip(parts, node.cells, strict=True)]
        self._try_cells(node, parts, chosen, clock)
        # A cell of one offer promises only what exists, so vaguer ones outbid it and then fail.
        single = [
            which[cells.take(which).is_one_offer] for cells, which in zip(node.cells, chosen, strict=True)
        ]
        surer = [few if len(few) else which for few, which in zip(single, chosen, strict=True)]
        if node.bound > self.best.cutoff and sum(map(len, surer)) < sum(map(len, chosen)):
            self._try_cells(node, parts, surer, clock)

    def _try_cells(
        self, node: Node, parts: Sequence[Pricing], chosen: Sequence[Indices], clock: Clock
    ) -> None:
        cells = [part.take(which) for part, which in zip(node.cells, chosen, strict=True)]
        priced = [part.priced.take(which) for part, which in zip(parts, chosen, strict=True)]
        gap = max(self.best.gap, self.best.gap_at(node.bound))
        for play in self.bounding.candidates(cells, priced, gap, clock):
            self.watch(play)
            self.best.consider(play)

    def _halves(self, node: Node, parts: Sequence[Pricing]) -> list[Node]:
        """The node's halves in the figure that the LP mixes most, if that matters more than the error."""
        assert node.mixture is not None
        if (mix := widest_mix(self.blocks, parts, node.mixture)) is None:
            return []
        size, key, at = mix
        least, most = node.ranges.get(key, (-np.inf, np.inf))
        if size < 2 * sum(part.optimism for part in parts) or not least < at < most:
            return []
        for b, block in enumerate(self.blocks):
            if key in block.keys and not block.limits_figures:
                return _dealt(node, b, parts[b], block.keys.index(key), at)
        halves = []
        for side in ({key: (least, at)}, {key: (at, most)}):
            cells = [_within(block, part, side) for block, part in zip(self.blocks, node.cells, strict=True)]
            halves.append(replace(node, cells=cells, ranges={**node.ranges, **side}))
        return halves


def _dealt(node: Node, b: int, part: Pricing, figure: int, at: float) -> list[Node]:
    """The node's halves when each cell of a block goes to the side that its column is on."""
    is_low = part.priced.figures[:, figure] <= at
    used = part.used[np.argsort(part.figures[:, figure], kind="stable")]
    is_low[used[used != used[0]][-1]], is_low[used[0]] = False, True
    sides = (node.cells[b].take(side) for side in (is_low, ~is_low))
    return [replace(node, cells=[*node.cells[:b], side, *node.cells[b + 1 :]]) for side in sides]


def _within(block: AnyBlock, cells: Cells, ranges: Ranges) -> Cells:
    for key in (key for key in ranges if key in block.keys):
        cells = block.limited(cells, block.keys.index(key), *ranges[key])
    return cells


def _unless_empty(*nodes: Node) -> list[Node]:
    return [node for node in nodes if all(map(len, node.cells))]
