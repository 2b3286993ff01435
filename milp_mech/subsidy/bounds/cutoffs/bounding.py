"""The bound by cutoffs, as the designer's search sees it."""

from collections.abc import Iterator, Sequence
from functools import partial

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.settings import Clock
from milp_mech.subsidy.bounds.cutoffs import leaders
from milp_mech.subsidy.bounds.cutoffs.blocks import Block
from milp_mech.subsidy.bounds.cutoffs.cells import Cells, Prices
from milp_mech.subsidy.bounds.cutoffs.enclosure import batches, enclose
from milp_mech.subsidy.bounds.cutoffs.polish import Polisher
from milp_mech.subsidy.bounds.cutoffs.setup import blocks_for
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof import bounding
from milp_mech.subsidy.proof.goal import Goal


class _Block(bounding.Block[Cells, Prices]):
    def __init__(self, block: Block) -> None:
        self.block, self.keys = block, block.keys

    def roots(self) -> Cells:
        return Cells.roots(self.block)

    def enclosed(self, cells: Cells, clock: Clock) -> Cells | None:
        parts = [cells.take(slice(0))]
        for batch in batches(self.block, cells):
            if clock.expired:
                return None
            parts.append(enclose(self.block, batch))
        return Cells.merged(parts)

    def joined(self, several: Sequence[Cells]) -> Cells:
        return Cells.merged(several)

    def limited(self, cells: Cells, figure: int, least: float, most: float) -> Cells:
        return cells.limited(figure, least, most)

    def priced(self, cells: Cells, prices: Floats) -> Prices:
        return cells.priced(self.block, prices)

    def split(self, cells: Cells, priced: Prices, excess: Floats, allowed: float) -> bounding.Split | None:
        chosen = leaders.leaders(self.block, cells, priced, excess, allowed)
        return chosen and bounding.Split(chosen.others, partial(chosen.children, self.block))

    def assured(self, cells: Cells, priced: Prices, prices: Floats) -> float:
        return leaders.assured(cells, priced, prices)

    def doubted(self, cells: Cells, priced: Prices, chosen: Indices, price: float) -> Prices:
        blame = priced.blame.copy()
        blame[chosen] += cells.error[chosen].sum(axis=1) * price
        return priced._replace(blame=blame)


class Cutoffs:
    def __init__(self, goal: Goal, blocks: Sequence[Block], complete: bool) -> None:
        self.blocks, self.complete = [_Block(block) for block in blocks], complete
        self._polisher = Polisher(goal, blocks)

    @classmethod
    def of(cls, games: Sequence[Game], goal: Goal) -> "Cutoffs":
        """Raises TooManyRegimes if even one action is too many."""
        return cls(goal, *blocks_for(goal, games))

    def aimed_at(self, goal: Goal) -> "Cutoffs":
        return Cutoffs(goal, self._polisher.blocks, self.complete)

    def candidates(
        self, cells: Sequence[Cells], priced: Sequence[Prices], gap: float, clock: Clock
    ) -> Iterator[Play]:
        return self._polisher.candidates(cells, [own.aim for own in priced], gap, clock)
