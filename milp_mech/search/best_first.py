"""Best-first branch and bound: the one loop behind every search. Values are always maximised.

A problem supplies nodes that carry a bound, and a function that expands one into its children. That function
offers the solutions that it meets to the incumbent. The loop owns the rest: the heap, the gap, the clock,
memory and progress.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from milp_mech.core.settings import Clock


class Bounded(Protocol):
    @property
    def bound(self) -> float:
        """No solution in the node is worth more."""


Node = TypeVar("Node", bound=Bounded)
Solution = TypeVar("Solution")


class Leaf(NamedTuple):
    """A part of a node that is searched no further, though it may hold solutions. Its bound stands."""

    bound: float


@dataclass(eq=False)
class Incumbent(Generic[Solution]):
    """The best solution so far, and the gap to within which it is to be proved."""

    gap_at: Callable[[float], float] = lambda value: 0.0  # the gap that is enough, at each value
    worst: float = -math.inf  # no solution is worth this little, so a bound down here rules all of them out
    solution: Solution | None = None
    value: float = -math.inf

    @property
    def gap(self) -> float:
        return self.gap_at(self.value)

    @property
    def cutoff(self) -> float:
        """A node whose bound is no higher is not worth expanding."""
        return max(self.value + self.gap, self.worst) if self.value > -math.inf else self.worst

    def offer(self, solution: Solution, value: float, lead: float = 0.0) -> bool:
        """Keep the solution if it is better by more than `lead`."""
        if better := value > self.value + lead:
            self.solution, self.value = solution, value
        return better


@dataclass(eq=False)
class BestFirst(Generic[Node]):
    """A node may hold many boxes, for NumPy's sake. Then `size` counts them, and `join` merges nodes."""

    expand: Callable[[Node], Iterable[Node | Leaf]]
    incumbent: Incumbent[Any]
    clock: Clock = field(default_factory=Clock)
    progress: Callable[[float], object] = lambda bound: None
    newest_first: bool = False  # among equal bounds
    size: Callable[[Node], int] = lambda node: 1
    capacity: float = math.inf  # the most boxes that may be open
    batch: int = 1  # the best nodes are joined until they hold this many boxes
    join: Callable[[list[Node]], Node] = lambda nodes: nodes[0]
    steps: int = field(default=0, init=False)
    open_size: int = field(default=0, init=False)
    _settled: float = field(default=-math.inf, init=False)  # the highest bound of a leaf
    _heap: list[tuple[float, int, Node]] = field(default_factory=list, init=False)
    _order: "count[int]" = field(default_factory=count, init=False)

    @property
    def bound(self) -> float:
        """No solution is worth more. It holds after any step, so a search may be stopped at any time."""
        return max(self.incumbent.value, self._settled, *(node.bound for _, _, node in self._heap[:1]))

    @property
    def is_open(self) -> bool:
        """Whether a node that could beat the incumbent by more than the gap is waiting."""
        return bool(self._heap) and self.best_node.bound > self.incumbent.cutoff

    @property
    def best_node(self) -> Node:
        return self._heap[0][2]

    @property
    def nodes(self) -> list[Node]:
        return [node for _, _, node in self._heap]

    def add(self, nodes: Iterable[Node | Leaf]) -> None:
        for node in nodes:
            if isinstance(node, Leaf):
                self._settled = max(self._settled, node.bound)
            else:
                age = next(self._order)
                heapq.heappush(self._heap, (-node.bound, -age if self.newest_first else age, node))
                self.open_size += self.size(node)

    def step(self, expand: Callable[[Node], Iterable[Node | Leaf]] | None = None) -> None:
        """Replace the best node, or batch of nodes, by its children. `expand` stands in for the usual one."""
        taken: list[Node] = []
        left = self.open_size - self.batch
        while not taken or (self.open_size > left and self.is_open):
            taken.append(heapq.heappop(self._heap)[2])
            self.open_size -= self.size(taken[-1])
        self.steps += 1
        self.add((expand or self.expand)(self.join(taken)))
        self.progress(self.bound)

    def run(self, steps: float = math.inf, until: Callable[[], bool] = lambda: False) -> float:
        """Step until the gap closes, or time, room or `steps` run out. Returns the bound."""
        last = self.steps + steps
        while self.is_open and self.steps < last and self.open_size <= self.capacity:
            if self.clock.expired or until():
                break
            self.step()
        return self.bound
