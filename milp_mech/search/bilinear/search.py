"""Branch and bound on a bilinear program: HiGHS on the whole box first, then LPs on ever smaller ones."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.settings import Clock
from milp_mech.search.bilinear import branching
from milp_mech.search.bilinear.projection import project
from milp_mech.search.bilinear.relaxation import NO_PLANES, Bilinear, Box, Planes, Relaxed, solve_scaled

_CUT_ROUNDS = 40
_MILP_ROUNDS = 30
# A dive confines the decisions to within these shares of their last values, one after another.
_RADII = (0.5, 0.25, 0.1, 0.03, 0.003)
_FIRST_DIVE = 50  # nodes; each later one waits twice as long
_NEARLY, _PATIENCE = 200, 300  # within so many tolerances, give up after so many nodes without progress
_SQUEEZE_EVERY = 8  # levels of the tree


class Roles(NamedTuple):
    """Columns that the search for solutions treats apart. The bound does not depend on them."""

    decisions: Flags  # once these are nearly fixed, the envelopes are nearly exact
    outcome: Flags  # a repair should not move these
    plain: Flags  # binaries at whose value 1 a point is easier to repair


@dataclass(order=True)
class Node:
    rank: tuple[float, int]  # the highest bound first, and then the newest
    box: Box = field(compare=False)
    tangents: Planes = field(compare=False)
    depth: int = field(compare=False, default=0)

    @property
    def bound(self) -> float:
        return -self.rank[0]


@dataclass
class Search:
    problem: Bilinear
    roles: Roles
    tolerance: Callable[[float], float]  # the gap that is enough, at each value
    found: Callable[[Floats], bool]  # is told of each better solution, and says whether to stop
    report: Callable[[float], object]  # is told of the bound
    clock: Clock
    best: float = -math.inf
    nodes: int = 0
    stopped: bool = False
    _progress: tuple[int, float] = (0, math.inf)  # the node and gap of the last real step
    _since_repair: int = 0
    _next_dive: int = _FIRST_DIVE

    def run(self, node_limit: float = math.inf, hint: Floats | None = None) -> float:
        """A bound on every solution, or -inf if there is none. `hint` holds good decisions, or NaN."""
        root = self.problem.propagate(self.problem.box, self.best)
        if root is None:
            return self.best
        self.root, self.order = root, count(1)
        queue, settled = [self.outer_approximation()], -math.inf
        if hint is not None:
            self.dive(hint, queue[0].tangents, queue[0].bound, _RADII[2:])
        while queue and not self.closes(queue[0].bound) and self.nodes < node_limit and self.going:
            self.report(max(queue[0].bound, settled))
            if self.is_stalled(queue[0].bound):
                break
            bound, children = self.explore(heapq.heappop(queue))
            settled = settled if children else max(settled, bound)
            for child in children:
                heapq.heappush(queue, child)
        return max(self.best, settled, *(node.bound for node in queue[:1]))

    @property
    def going(self) -> bool:
        return not self.stopped and not self.clock.expired

    def is_stalled(self, bound: float) -> bool:
        """Where a square pins a solution, the bound stops at the root of the solver's tolerance."""
        gap, (since, before) = bound - self.best, self._progress
        if gap < 0.9 * before or gap > _NEARLY * self.tolerance(bound):
            self._progress = self.nodes, gap
        return self.nodes > since + _PATIENCE

    def closes(self, bound: float) -> bool:
        return bound <= (self.best + self.tolerance(self.best) if self.best > -math.inf else self.best)

    def repair(self, point: Floats) -> None:
        solution = project(self.problem, point, self.roles.outcome, self.clock) if self.going else None
        if solution is not None and self.problem.value(solution) > self.best:
            self.best = self.problem.value(solution)
            self.stopped = self.found(solution)

    def outer_approximation(self) -> Node:
        """Solve the MILP on the whole box, adding tangents for as long as they are what it lacks."""
        relaxed, tangents = self.cut(self.root, NO_PLANES, 0.0)
        bound, point = -math.inf if relaxed is None else relaxed.bound, None
        last = math.inf
        for _ in range(_MILP_ROUNDS):
            if self.closes(bound) or not self.going:
                break
            proved, relaxed, tangents = self.solve_whole(self.root, tangents, self.tolerance(bound) / 4)
            bound = min(bound, max(proved, self.best))
            if relaxed is None or relaxed.point is None:
                break
            self.repair(point := relaxed.point)
            if bound - relaxed.bound <= (bound - self.best) / 10 or proved >= last:
                break
            last = proved
        if point is not None:
            self.dive(point, tangents, bound)
        return Node((-bound, 0), self.root, tangents)

    def solve_whole(
        self, box: Box, tangents: Planes, gap: float, bonus: float = 0.0
    ) -> tuple[float, Relaxed | None, Planes]:
        """The MILP's bound, or inf if it gave none, and the relaxation with the integers that it chose."""
        problem, integer = self.problem, self.problem.program.integer
        kept = problem.propagate(box, self.best)
        if kept is None:
            return -math.inf, None, tangents
        program, _ = problem.envelope(kept, tangents)
        answer = solve_scaled(replace(program, cost=program.cost + bonus * self.roles.plain), self.clock, gap)
        if answer.values is None or answer.bound is None:
            return math.inf, None, tangents
        whole = answer.values[integer]
        return answer.bound, *self.cut(kept.narrowed(integer, whole, whole), tangents, 0.0)

    def dive(self, point: Floats, tangents: Planes, bound: float, radii: Sequence[float] = _RADII) -> None:
        """Look for a better solution in ever smaller boxes that follow the relaxation from `point`."""
        free, (lower, upper) = self.roles.decisions & np.isfinite(point), self.root
        gap = self.tolerance(bound) / 4
        for radius in radii:
            if self.closes(bound) or not self.going:
                return
            ends = (np.clip(point * (1 + side * radius), lower, upper)[free] for side in (-1, 1))
            _, relaxed, tangents = self.solve_whole(self.root.narrowed(free, *ends), tangents, gap, 2 * gap)
            if relaxed is None or relaxed.point is None or self.closes(relaxed.bound):
                return
            self.repair(point := relaxed.point)

    def cut(self, box: Box, tangents: Planes, patience: float) -> tuple[Relaxed | None, Planes]:
        """Relax, adding tangents until they could gain less than the share `patience` of the gap."""
        problem, squares = self.problem, self.problem.squares
        for _ in range(_CUT_ROUNDS):
            relaxed = problem.relax(box, tangents, self.clock)
            if relaxed is None or relaxed.point is None or (patience and self.closes(relaxed.bound)):
                break
            errors = problem.errors(relaxed.point)[squares]
            missed = errors > 1e-11 * box.size[problem.result[squares]]
            at = relaxed.point[problem.first[squares]]
            tangents = tangents.joined(Planes(squares, at, at).where(missed))
            enough = max(self.tolerance(relaxed.bound) / 100, patience * self.gap(relaxed.bound))
            if (relaxed.pressure[squares] * errors) @ missed <= enough:
                break
        return relaxed, tangents

    def gap(self, bound: float) -> float:
        """How far the bound has yet to fall, or a guess while there is no solution."""
        return min(bound - self.best, abs(bound) + 100 * self.tolerance(bound))

    def explore(self, node: Node) -> tuple[float, list[Node]]:
        """The node's bound, and its halves unless it is settled."""
        self.nodes += 1
        box, tangents = (
            self.problem.propagate(node.box, self.best),
            branching.relevant(self.problem, node.box, node.tangents),
        )
        if box is not None and node.depth % _SQUEEZE_EVERY == 0:
            box = branching.squeezed(self.problem, box, tangents, self.best, self.clock)
        relaxed, tangents = (None, tangents) if box is None else self.cut(box, tangents, 0.2)
        if box is None or relaxed is None:
            return -math.inf, []
        bound = min(relaxed.bound, node.bound)
        if self.closes(bound):
            return bound, []
        box = branching.priced_in(self.problem, box, relaxed, self.best)
        split = self.split(relaxed, box, tangents)
        if split is None or self.closes(bound):
            return bound, []
        return bound, [Node((-bound, -next(self.order)), half, tangents, node.depth + 1) for half in split]

    def split(self, relaxed: Relaxed, box: Box, tangents: Planes) -> tuple[Box, Box] | None:
        """Branch on an integer if one is fractional. Now and then, look for a solution here too."""
        problem, gap = self.problem, self.gap(relaxed.bound)
        point = np.nan_to_num((box.lower + box.upper) / 2) if relaxed.point is None else relaxed.point
        if halves := branching.on_integer(problem, box, relaxed, point):
            return halves
        halves = branching.on_factor(problem, box, self.root, relaxed, point, gap)
        self._since_repair += 1
        if halves is None or self._since_repair > min(self.nodes / 8, 20):
            self._since_repair = 0
            self.repair(point)
        if self.nodes >= self._next_dive:
            self._next_dive *= 2
            self.dive(point, tangents, relaxed.bound)
        return halves
