"""What the designer's search needs of a way to bound groups' figures. A new way implements this page.

A block is one offer and the groups that get it. A cell is a set of that block's offers. Methods take many
cells at once, and the first axis of every array is the cell. Figures are in the order of the block's keys,
each divided by `Goal.unit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from milp_mech.core.settings import Clock
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal, Key

# Where no prices are known yet, cells are judged by their surplus.
SURPLUS_PRICES = {"utility": 1.0, "payoff": 1.0, "subsidy": -1.0}


class Cells(Protocol):
    def __len__(self) -> int: ...

    def take(self, chosen: Indices | Flags | slice) -> Self: ...

    @property
    def center(self) -> Floats:
        """Typical figures of each cell."""

    @property
    def reach(self) -> Floats:
        """About how far each figure moves within its cell."""

    @property
    def is_one_offer(self) -> Flags: ...


class Priced(Protocol):
    """Cells at given prices of the figures. Only `value` bears on the proof; the rest steers the search."""

    def take(self, chosen: Indices | Flags) -> Self: ...

    @property
    def value(self) -> Floats:
        """No mechanism of the cell is worth more. It is -inf for an empty cell."""

    @property
    def figures(self) -> Floats:
        """Optimistic figures, which serve the master LP as a column."""

    @property
    def column_value(self) -> Floats:
        """What those figures are worth."""

    @property
    def error(self) -> Floats:
        """How much of `value` may be the enclosure's error."""


CellsT = TypeVar("CellsT", bound=Cells)
PricedT = TypeVar("PricedT", bound=Priced)


class Split(NamedTuple):
    others: Indices  # the cells that stay as they are
    children: Callable[[], Any]  # gives cells, not yet enclosed, that cover the rest


class Block(ABC, Generic[CellsT, PricedT]):
    keys: Sequence[Key]
    # Whether `limited` is sharp. Otherwise the search branches by dealing out whole cells.
    limits_figures = True

    @abstractmethod
    def roots(self) -> CellsT:
        """Cells, not yet enclosed, that cover every offer."""

    @abstractmethod
    def enclosed(self, cells: CellsT, clock: Clock) -> CellsT | None:
        """With bounds on their figures. Empty cells may go. None if time ran out first."""

    @abstractmethod
    def joined(self, several: Sequence[CellsT]) -> CellsT: ...

    def limited(self, cells: CellsT, figure: int, least: float, most: float) -> CellsT:
        """Cells that cover the mechanisms among these whose figure lies between two values."""
        return cells

    @abstractmethod
    def priced(self, cells: CellsT, prices: Floats) -> PricedT: ...

    @abstractmethod
    def split(self, cells: CellsT, priced: PricedT, excess: Floats, allowed: float) -> Split | None:
        """Refine the cells whose `excess` is above `allowed`. None if none is, or none can be."""

    def assured(self, cells: CellsT, priced: PricedT, prices: Floats) -> float:
        """About what the best real mechanism is worth at least."""
        return float((priced.value - 2 * priced.error).max())

    def doubted(self, cells: CellsT, priced: PricedT, chosen: Indices, price: float) -> PricedT:
        """With the error of every figure of the chosen cells counted again, at this price."""
        return priced


AnyBlock = Block[Any, Any]


class Bounding(Protocol):
    """The blocks of one goal. Between them, their keys are those of `Goal.rows`."""

    @property
    def blocks(self) -> Sequence[AnyBlock]: ...

    @property
    def complete(self) -> bool:
        """Whether the roots hold every mechanism. Otherwise no bound is claimed."""

    @property
    def builds_early(self) -> bool:
        """Whether its candidates are worth trying while the cells are still vague."""

    def aimed_at(self, goal: Goal) -> "Bounding":
        """The same blocks, with candidates for the second objective's goal."""

    def candidates(
        self, cells: Sequence[Any], priced: Sequence[Any], gap: float, clock: Clock
    ) -> Iterator[Play]:
        """Plays of the game in or near each block's given cells. They need not meet the rows."""
