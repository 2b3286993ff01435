"""The refinement loop: branch and price over cells.

Prices from the master LP bound every cell. Cells that cannot win are dropped, and the leaders are split until
their error is small beside the gap. What gap remains comes from the LP mixing mechanisms that are far apart,
so the search then branches on the figure in which they differ most.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from milp_mech.errors import SolverError
from milp_mech.settings import Clock
from milp_mech.subsidy.classification.proof.blocks import Block
from milp_mech.subsidy.classification.proof.cells import Cells
from milp_mech.subsidy.classification.proof.enclosure import batches, enclose
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.leaders import Leaders, assured, leaders
from milp_mech.subsidy.classification.proof.master import Limits, Master
from milp_mech.subsidy.classification.proof.polish import Polisher
from milp_mech.subsidy.classification.proof.relaxation import Node, Part, relax, widest_mix
from milp_mech.subsidy.piecewise import Floats, Indices

# Cells are refined until their error is this share of the gap that is left.
ERROR_SHARE = 0.1
# The search stops at this many open cells, which take some 600 MB.
MOST_CELLS = 400_000
MOST_SCOUTS = 5000
# Seconds after the deadline in which the best cells so far are turned into a mechanism.
GRACE = 0.7


class Search:
    def __init__(
        self,
        goal: Goal,
        blocks: Sequence[Block],
        tolerance: Callable[[float], float],
        clock: Clock,
        watch: Callable[[Candidate], None],
    ) -> None:
        """`tolerance` gives the gap to close at an objective. `watch` sees every candidate."""
        self.goal, self.blocks, self.clock, self.watch, self._tolerance = (
            goal,
            blocks,
            clock,
            watch,
            tolerance,
        )
        self.master, self.polisher = Master(goal, blocks, tolerance(0.0)), Polisher(goal, blocks)
        self.best: Candidate | None = None
        self.value = -np.inf
        self.settled = -np.inf  # the bound of everything that has been dropped or given up
        self.open: list[tuple[float, int, Node]] = []
        # Dropped cells that may tie with the best, each with its bound: a second objective needs only these.
        self.near_ties: list[list[tuple[Floats, Cells]]] = [[] for _ in blocks]
        self._order = count()

    @property
    def tolerance(self) -> float:
        return self._tolerance(self.value)

    @property
    def cutoff(self) -> float:
        """What cannot beat this is dropped."""
        return max(self.value + self.tolerance, self.goal.worst)

    @property
    def bound(self) -> float:
        return max(self.value, self.settled, *(node.bound for _, _, node in self.open))

    def offer(self, candidate: Candidate) -> None:
        self.watch(candidate)
        if (value := self.goal.value(candidate)) > self.value:
            self.best, self.value = candidate, value

    def run(
        self,
        cells: Sequence[Cells] | None = None,
        rounds: float = np.inf,
        most_cells: int = MOST_CELLS,
        report: Callable[[float], None] = lambda bound: None,
    ) -> None:
        """Search from `cells`, or every regime, until the gap closes, time is up or no more can be done."""
        start = [self._scouted(block) for block in self.blocks] if cells is None else cells
        if any(own is None for own in start):
            self.settled = np.inf
            return
        self._push(Node([own for own in start if own is not None]))
        while self._is_open() and rounds > 0:
            self._advance(heapq.heappop(self.open)[2])
            rounds -= 1
            report(self.bound)
            if (
                self.clock.expired
                or sum(len(own) for _, _, node in self.open for own in node.cells) > most_cells
            ):
                break
        if self._is_open() and (parts := self._relax(self.open[0][2])):
            self._polish(self.open[0][2], parts, Clock.lasting(GRACE))

    def contenders(self, least: float) -> list[Cells]:
        """For each block, cells that cover every mechanism worth at least `least`."""
        kept = [[cells.take(bounds >= least) for bounds, cells in own] for own in self.near_ties]
        nodes = [node for _, _, node in self.open if node.bound >= least]
        return [
            Cells.merged(
                [Cells.roots(self.blocks[b]).take(slice(0)), *own, *(node.cells[b] for node in nodes)]
            )
            for b, own in enumerate(kept)
        ]

    def _is_open(self) -> bool:
        return bool(self.open) and self.open[0][2].bound > self.cutoff

    def _push(self, node: Node) -> None:
        if all(map(len, node.cells)):
            heapq.heappush(self.open, (-node.bound, next(self._order), node))

    def _scouted(self, block: Block) -> Cells | None:
        """A block's first cells, refined until none claims a surplus that would mislead the LP's prices."""
        cells = self._enclosed(block, Cells.roots(block), {})
        prices = np.array(
            [
                {"utility": 1, "payoff": 1, "subsidy": -1}.get(key[1], 0) if isinstance(key, tuple) else 0.0
                for key in block.keys
            ]
        )
        while cells is not None and not self.goal.is_linear and not self.clock.expired:
            priced = cells.priced(block, prices)
            floor = max(assured(cells, priced, prices), priced.value.max() - 1e6)
            own = leaders(
                block, cells, priced, priced.value - floor, max(priced.value.max() - floor, 0.03) / 10
            )
            if (
                priced.value.max() - floor < 0.005 * len(block.members)
                or own is None
                or len(cells) > MOST_SCOUTS
            ):
                break
            cells = self._refined(block, cells, own, {}) or cells
        return cells

    def _advance(self, node: Node) -> None:
        """One round on one node: refine while its error matters, then build a mechanism, then branch."""
        parts = self._relax(node)
        if parts is None:
            return
        assert node.mixture is not None
        floors = [
            assured(*own)
            for own in zip(node.cells, (part.priced for part in parts), node.mixture.prices, strict=True)
        ]
        gap, allowed = self._accuracy(node, parts, floors)
        sharp = sum(part.optimism for part in parts) < 2 * allowed
        chosen = self._leaders(node, parts, floors, allowed, sharp)
        node.rounds += 1
        if (
            gap <= self._tolerance(node.bound - gap)
            or not any(chosen)
            or (sharp and node.rounds > node.patience)
        ):
            before, node.rounds = self.value, 0
            self._polish(node, parts, self.clock)
            if node.bound <= self.cutoff or self.value > before + ERROR_SHARE * gap:
                self._push(node)
                return
            node.patience = 2 * node.patience + 1
        if (sharp or not any(chosen)) and self._branch(node, parts):
            return
        if not any(chosen):
            # Whatever still holds the gap open is in the cells in use.
            chosen = self._leaders(node, parts, floors, allowed, sharp, insist=True)
        for b, own in enumerate(chosen):
            if (
                own
                and (refined := self._refined(self.blocks[b], node.cells[b], own, node.limits)) is not None
            ):
                node.cells[b] = refined
        self._push(node) if any(chosen) else self._give_up(node)

    def _accuracy(self, node: Node, parts: Sequence[Part], floors: Sequence[float]) -> tuple[float, float]:
        """The gap that is left in a node, and the error that can be allowed beside it."""
        assert node.mixture is not None
        gap = min(node.bound - self.value, self.goal.size)
        if self.best is None:
            # Nothing tells how far off the bound is. Each failure to build a mechanism calls for
            # sharper cells.
            gap = max(self.goal.size / 20 / (1 + node.patience), 10 * self.tolerance)
        if self.master.is_guided(node.mixture):
            return gap, ERROR_SHARE * max(node.mixture.value, 1e-3 * self.master.guide)
        if self.goal.is_linear and not any(part.mixes for part in parts):
            # A mechanism this good exists, whether or not it has been built yet.
            gap = min(gap, node.bound - node.mixture.rest - sum(floors))
        return gap, max(ERROR_SHARE * gap, self._tolerance(node.bound - gap) / 3)

    def _leaders(
        self,
        node: Node,
        parts: Sequence[Part],
        floors: Sequence[float],
        allowed: float,
        sharp: bool,
        *,
        insist: bool = False,
    ) -> list[Leaders | None]:
        chosen, each = [], allowed / np.sqrt(len(parts) * min(len(parts), 2))
        for block, cells, part, floor in zip(self.blocks, node.cells, parts, floors, strict=True):
            if insist:
                # An error in a figure without a price can still keep a mechanism from meeting the rows.
                part.priced.blame[part.used] += (
                    cells.error[part.used].sum(axis=1) * ERROR_SHARE * self.goal.size
                )
            value, error = part.priced.value, part.priced.blame.sum(axis=1)
            excess = value - max(floor, value.max() - (node.bound - self.cutoff) - each)
            if not (sharp or self.goal.is_linear):
                # Vague cells bend the prices until they just break even, and would surface one at a time.
                excess = excess + error
            excess[part.used] = np.maximum(excess, 2 * each if insist else error)[part.used]
            chosen.append(leaders(block, cells, part.priced, excess, each))
        return chosen

    def _relax(self, node: Node) -> list[Part] | None:
        """Price a node and drop the cells that cannot win. None if that closes it."""
        try:
            parts = relax(
                node, self.blocks, self.master, self.cutoff, ERROR_SHARE / 2, not self.goal.is_linear
            )
        except SolverError:
            self._give_up(node)
            return None
        for b, part in enumerate(parts or ()):
            keep = part.bounds > self.cutoff
            keep[part.used] = True
            self.settled = max(self.settled, min(part.bounds[~keep].max(initial=-np.inf), node.bound))
            ties = ~keep & (part.bounds >= self.value - self.tolerance / 10)
            if ties.any() and self.goal.instance.design.objective != "utility":
                self.near_ties[b].append((part.bounds[ties], node.cells[b].take(ties)))
            assert parts is not None
            node.cells[b], parts[b] = node.cells[b].take(keep), part.kept(keep)
        return parts if parts and all(map(len, node.cells)) else None

    def _give_up(self, node: Node) -> None:
        """The leading cells can be neither improved nor realised. Their bound stands."""
        self.settled = max(self.settled, node.bound)
        for own, cells in zip(self.near_ties, node.cells, strict=True):
            own.append((np.full(len(cells), node.bound), cells))

    def _refined(self, block: Block, cells: Cells, chosen: Leaders, limits: Limits) -> Cells | None:
        children = self._enclosed(block, chosen.children(block), limits)
        return None if children is None else Cells.merged([cells.take(chosen.others), children])

    def _enclosed(self, block: Block, cells: Cells, limits: Limits) -> Cells | None:
        """None if time ran out first."""
        parts = [cells.take(slice(0))]
        for batch in batches(block, cells):
            if self.clock.expired:
                return None
            parts.append(enclose(block, batch))
        enclosed = Cells.merged(parts)
        for key in (key for key in limits if key in block.keys):
            enclosed = enclosed.limited(block.keys.index(key), *limits[key])
        return enclosed

    def _polish(self, node: Node, parts: Sequence[Part], clock: Clock) -> None:
        chosen = [part.shortlist(cells) for part, cells in zip(parts, node.cells, strict=True)]
        self._realise(node, parts, chosen, clock)
        # A cell with a fixed offer promises only what exists, so vaguer ones outbid it and then fail.
        fixed = [
            which[~cells.half[which, : block.offer_width].any(axis=1)]
            for block, cells, which in zip(self.blocks, node.cells, chosen, strict=True)
        ]
        surer = [few if len(few) else which for few, which in zip(fixed, chosen, strict=True)]
        if node.bound > self.cutoff and sum(map(len, surer)) < sum(map(len, chosen)):
            self._realise(node, parts, surer, clock)

    def _realise(self, node: Node, parts: Sequence[Part], chosen: Sequence[Indices], clock: Clock) -> None:
        cells = [own.take(which) for own, which in zip(node.cells, chosen, strict=True)]
        aims = [part.priced.aim[which] for part, which in zip(parts, chosen, strict=True)]
        tolerance = max(self.tolerance, self._tolerance(node.bound))
        for candidate in self.polisher.candidates(cells, aims, tolerance, clock):
            self.offer(candidate)

    def _branch(self, node: Node, parts: Sequence[Part]) -> bool:
        assert node.mixture is not None
        if (mix := widest_mix(self.blocks, parts, node.mixture)) is None:
            return False
        size, key, at = mix
        least, most = node.limits.get(key, (-np.inf, np.inf))
        if size < 2 * sum(part.optimism for part in parts) or not least < at < most:
            return False
        for side in ((least, at), (at, most)):
            pairs = zip(self.blocks, node.cells, strict=True)
            cells = [
                own.limited(block.keys.index(key), *side) if key in block.keys else own
                for block, own in pairs
            ]
            self._push(replace(node, cells=cells, limits={**node.limits, key: side}))
        return True
