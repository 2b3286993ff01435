"""Branch and bound on a bilinear program: HiGHS on the whole box first, then LPs on ever smaller ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import FRACTIONAL, LAST_DIGITS, LONG_ROUNDING, NARROWEST_FACTOR
from milp_mech.core.types import Flags, Floats
from milp_mech.search.best_first import BestFirst, Incumbent, Leaf
from milp_mech.search.bilinear.projection import project
from milp_mech.search.bilinear.relaxation import Bilinear, Relaxed, solve_scaled
from milp_mech.search.bilinear.tightening import cuts_inside, fbbt, obbt, reduced_cost_fixing
from milp_mech.search.products import NO_PLANES, Box, Planes

_CUT_ROUNDS = 40
_MILP_ROUNDS = 30
# A dive confines the decisions to within these shares of their last values, one after another.
_RADII = (0.5, 0.25, 0.1, 0.03, 0.003)
_FIRST_DIVE = 50  # nodes; each later one waits twice as long
_NEARLY, _PATIENCE = 200, 300  # within so many times the gap, give up after so many nodes without progress
_OBBT_EVERY = 8  # levels of the tree
_VAGUE = 3e-3  # a linking factor is split while a product of it is off by this share of its size
_LEAST_PRICE = 1e-6  # of a fractional integer, as a share of the highest


class Roles(NamedTuple):
    """Columns that the search for solutions treats apart. The bound does not depend on them."""

    decisions: Flags  # once these are nearly fixed, the envelopes are nearly exact
    outcome: Flags  # a repair should not move these
    plain: Flags  # binaries at whose value 1 a point is easier to repair
    linking: Sequence[
        int
    ] = ()  # factors that many parts share. While they are vague, no integer is worth a split


class SpatialNode(NamedTuple):
    bound: float
    box: Box
    cuts: Planes
    depth: int = 0


@dataclass
class SpatialSearch:
    problem: Bilinear
    roles: Roles
    incumbent: Incumbent[Floats]
    clock: Clock
    found: Callable[[Floats], bool] = lambda solution: False  # sees each incumbent, and says whether to stop
    progress: Callable[[float], object] = lambda bound: None
    stalls_within: float = math.inf  # a wider gap is never put down to the solver's tolerance
    stopped: bool = False
    _last_gain: tuple[int, float] = (0, math.inf)  # the node and the gap, when that last fell by a tenth
    _since_repair: int = 0
    _next_dive: int = _FIRST_DIVE

    def __post_init__(self) -> None:
        self.tree = BestFirst(self._expand, self.incumbent, self.clock, self.progress, newest_first=True)

    def run(self, node_limit: float = math.inf, hint: Floats | None = None) -> float:
        """A bound on every solution, or -inf if there is none. `hint` holds good decisions, or NaN."""
        root = fbbt(self.problem, self.problem.box, self.incumbent.value)
        if root is None:
            return self.incumbent.value
        self.root = root
        node = self._outer_approximation()
        if hint is not None:
            self._dive(hint, node.cuts, node.bound, _RADII[2:])
        self.tree.add([node])
        if self.tree.is_open:
            self.progress(node.bound)
        return self.tree.run(node_limit, until=lambda: self.stopped or self._is_stalled())

    @property
    def _is_running(self) -> bool:
        return not self.stopped and not self.clock.expired

    def _closes(self, bound: float) -> bool:
        return bound <= self.incumbent.cutoff

    def _gap_left(self, bound: float) -> float:
        """How far the bound has yet to fall, or a guess while there is no solution."""
        return min(bound - self.incumbent.value, abs(bound) + 100 * self.incumbent.gap_at(bound))

    def _is_stalled(self) -> bool:
        """Where a square pins a solution, the bound stops at the root of the solver's tolerance."""
        since, before = self._last_gain
        bound = self.tree.best_node.bound
        gap = bound - self.incumbent.value
        if gap < 0.9 * before or gap > min(_NEARLY * self.incumbent.gap_at(bound), self.stalls_within):
            self._last_gain = self.tree.steps, gap
        return self.tree.steps > since + _PATIENCE

    def _outer_approximation(self) -> SpatialNode:
        """Solve the MILP on the whole box, adding tangent cuts for as long as they are what it lacks."""
        best = self.incumbent
        relaxed, cuts = self._cut_loop(self.root, NO_PLANES)
        bound = -math.inf if relaxed is None else relaxed.bound
        point, last = None, math.inf
        for _ in range(_MILP_ROUNDS):
            if self._closes(bound) or not self._is_running:
                break
            proved, relaxed, cuts = self._solve_milp(self.root, cuts, best.gap_at(bound) / 4)
            bound = min(bound, max(proved, best.value))
            if relaxed is None or relaxed.point is None:
                break
            self._repair(point := relaxed.point)
            if bound - relaxed.bound <= (bound - best.value) / 10 or proved >= last:
                break
            last = proved
        if point is not None:
            self._dive(point, cuts, bound)
        return SpatialNode(bound, self.root, cuts)

    def _solve_milp(
        self, box: Box, cuts: Planes, gap: float, bonus: float = 0.0
    ) -> tuple[float, Relaxed | None, Planes]:
        """The MILP's bound, or inf if it gave none, and the relaxation with the integers that it chose."""
        tight = fbbt(self.problem, box, self.incumbent.value)
        if tight is None:
            return -math.inf, None, cuts
        program, _ = self.problem.envelope(tight, cuts)
        answer = solve_scaled(replace(program, cost=program.cost + bonus * self.roles.plain), self.clock, gap)
        if answer.values is None or answer.bound is None:
            return math.inf, None, cuts
        whole = answer.values[program.integer]
        return answer.bound, *self._cut_loop(tight.narrowed(program.integer, whole, whole), cuts)

    def _cut_loop(self, box: Box, cuts: Planes, share: float = 0.0) -> tuple[Relaxed | None, Planes]:
        """Relax, adding tangent cuts until they could gain less than this share of the gap that is left."""
        products, squares = self.problem.products, self.problem.products.squares
        for _ in range(_CUT_ROUNDS):
            relaxed = self.problem.relax(box, cuts, self.clock)
            if relaxed is None or relaxed.point is None or (share and self._closes(relaxed.bound)):
                break
            errors = products.errors(relaxed.point)[squares]
            missed = errors > LONG_ROUNDING * box.size[products.result[squares]]
            cuts = cuts.joined(products.tangents(relaxed.point, relaxed.point).take(squares[missed]))
            enough = max(self.incumbent.gap_at(relaxed.bound) / 100, share * self._gap_left(relaxed.bound))
            if (relaxed.product_duals[squares] * errors) @ missed <= enough:
                break
        return relaxed, cuts

    def _repair(self, point: Floats) -> None:
        solution = project(self.problem, point, self.roles.outcome, self.clock) if self._is_running else None
        if solution is not None and self.incumbent.offer(solution, self.problem.value(solution)):
            self.stopped = self.found(solution)

    def _dive(self, point: Floats, cuts: Planes, bound: float, radii: Sequence[float] = _RADII) -> None:
        """Look for a better solution in ever smaller boxes that follow the relaxation from `point`."""
        known = self.roles.decisions & np.isfinite(point)
        gap = self.incumbent.gap_at(bound) / 4
        for radius in radii:
            if self._closes(bound) or not self._is_running:
                return
            ends = (np.clip(point * (1 + side * radius), *self.root)[known] for side in (-1, 1))
            _, relaxed, cuts = self._solve_milp(self.root.narrowed(known, *ends), cuts, gap, 2 * gap)
            if relaxed is None or relaxed.point is None or self._closes(relaxed.bound):
                return
            self._repair(point := relaxed.point)

    def _expand(self, node: SpatialNode) -> Sequence[SpatialNode | Leaf]:
        problem, least = self.problem, self.incumbent.value
        cuts = cuts_inside(problem.products, node.box, node.cuts)
        box = fbbt(problem, node.box, least)
        if box is not None and node.depth % _OBBT_EVERY == 0:
            box = obbt(problem, box, cuts, least, self.clock)
        if box is None:
            return []
        relaxed, cuts = self._cut_loop(box, cuts, 0.2)
        if relaxed is None:
            return []
        bound = min(relaxed.bound, node.bound)
        if self._closes(bound):
            return [Leaf(bound)]
        box = reduced_cost_fixing(problem, box, relaxed, least)
        point = np.nan_to_num(box.middle) if relaxed.point is None else relaxed.point
        halves = self._branch_on_link(box, point) or self._branch_on_integer(box, relaxed, point)
        if not halves:
            halves = self._branch_on_factor(box, relaxed, point)
            self._look_for_solution(point, cuts, relaxed.bound, is_leaf=not halves)
        if not halves or self._closes(bound):
            return [Leaf(bound)]
        return [SpatialNode(bound, half, cuts, node.depth + 1) for half in halves]

    def _branch_on_link(self, box: Box, point: Floats) -> list[Box]:
        """In the middle of the linking factor whose products are furthest off, if that is far."""
        products, linking = self.problem.products, self.roles.linking
        if not linking:
            return []
        errors = np.abs(products.errors(point)) / self.root.size[products.result]
        worst = [errors[(products.first == k) | (products.second == k)].max(initial=0) for k in linking]
        column = linking[int(np.argmax(worst))]
        return box.halves(column, box.middle[column], box.middle[column]) if max(worst) > _VAGUE else []

    def _branch_on_integer(self, box: Box, relaxed: Relaxed, point: Floats) -> list[Box]:
        """At the fractional integer whose rounding the duals price highest, if there is one."""
        program, point = self.problem.program, np.clip(point, *box)
        distance = np.abs(point - np.round(point)) * program.integer
        if distance.max() <= FRACTIONAL:
            return []
        terms = np.abs(program.values * relaxed.duals[program.rows])
        prices = np.bincount(program.columns, terms, len(point))
        prices = prices + (_LEAST_PRICE * prices.max() or 1.0)
        column = int(np.argmax((distance > FRACTIONAL) * (distance + 0.1) * prices))
        return box.halves(column, math.floor(point[column]), math.ceil(point[column]))

    def _branch_on_factor(self, box: Box, relaxed: Relaxed, point: Floats) -> list[Box]:
        """In the product whose error costs most, or else is largest, unless all are exact."""
        products = self.problem.products
        splittable = products.widths(box, self.root).max(axis=0) > NARROWEST_FACTOR
        errors = np.abs(products.errors(point)) * splittable
        relative = errors / self.root.size[products.result]
        if relative.max() <= LAST_DIGITS:
            return []
        priced = errors * relaxed.product_duals
        scores = priced if priced.sum() > self._gap_left(relaxed.bound) / 20 else relative
        return products.branch(int(scores.argmax()), box, self.root, point)

    def _look_for_solution(self, point: Floats, cuts: Planes, bound: float, *, is_leaf: bool) -> None:
        """Repair the point of every leaf and of some other nodes, and dive from a few."""
        self._since_repair += 1
        if is_leaf or self._since_repair > min(self.tree.steps / 8, 20):
            self._since_repair = 0
            self._repair(point)
        if self.tree.steps >= self._next_dive:
            self._next_dive *= 2
            self._dive(point, cuts, bound)
