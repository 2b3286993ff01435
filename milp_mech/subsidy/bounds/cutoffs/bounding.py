"""The bound by cutoffs, as the designer's search sees it."""

from collections.abc import Iterator, Sequence

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock, blocks_for
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells
from milp_mech.subsidy.bounds.cutoffs.enclosure import batches, enclose
from milp_mech.subsidy.bounds.cutoffs.pricing import PricedCells, assured, price
from milp_mech.subsidy.bounds.cutoffs.primal import PrimalHeuristic
from milp_mech.subsidy.bounds.cutoffs.splitting import select
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.bounding import Block, Split
from milp_mech.subsidy.proof.goal import Goal

# A block's best real mechanism is judged by this many of its most convincing cells.
CONVINCING = 100


class CutoffBlock(Block[OfferCells, PricedCells]):
    def __init__(self, block: OfferBlock) -> None:
        self.block, self.keys = block, block.keys

    def roots(self) -> OfferCells:
        return OfferCells.roots(self.block)

    def enclosed(self, cells: OfferCells, clock: Clock) -> OfferCells | None:
        parts = [cells.take(slice(0))]
        for batch in batches(self.block, cells):
            if clock.expired:
                return None
            parts.append(enclose(self.block, batch))
        return OfferCells.joined(parts)

    def joined(self, several: Sequence[OfferCells]) -> OfferCells:
        return OfferCells.joined(several)

    def limited(self, cells: OfferCells, figure: int, least: float, most: float) -> OfferCells:
        return cells.limited(figure, least, most)

    def priced(self, cells: OfferCells, prices: Floats) -> PricedCells:
        return price(self.block, cells, prices)

    def split(self, cells: OfferCells, priced: PricedCells, excess: Floats, allowed: float) -> Split | None:
        return select(self.block, cells, priced, excess, allowed)

    def assured(self, cells: OfferCells, priced: PricedCells, prices: Floats) -> float:
        surely = priced.value - 2 * priced.error
        chosen = np.argsort(-surely, kind="stable")[:CONVINCING]
        return float(np.minimum(assured(cells.take(chosen), prices), surely[chosen]).max())

    def doubted(self, cells: OfferCells, priced: PricedCells, chosen: Indices, price: float) -> PricedCells:
        by_source = priced.by_source.copy()
        by_source[chosen] += cells.error[chosen].sum(axis=1) * price
        return priced._replace(by_source=by_source)


class Cutoffs:
    builds_early = False

    def __init__(self, goal: Goal, blocks: Sequence[OfferBlock], complete: bool) -> None:
        self.blocks, self.complete = [CutoffBlock(block) for block in blocks], complete
        self._heuristic = PrimalHeuristic(goal, blocks)

    @classmethod
    def of(cls, games: Sequence[Game], goal: Goal) -> "Cutoffs":
        """Raises TooManyRegimes if even one action is too many."""
        return cls(goal, *blocks_for(goal, games))

    def aimed_at(self, goal: Goal) -> "Cutoffs":
        return Cutoffs(goal, self._heuristic.blocks, self.complete)

    def candidates(
        self, cells: Sequence[OfferCells], priced: Sequence[PricedCells], gap: float, clock: Clock
    ) -> Iterator[Play]:
        return self._heuristic.candidates(cells, [part.direction for part in priced], gap, clock)
