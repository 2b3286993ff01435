"""The best weights in classification: a local search, then branch and bound over boxes of rules."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import CLEAR_OF_TIES, LONG_ROUNDING, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.search import dense
from milp_mech.search.best_first import BestFirst, Incumbent, Leaf
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.box_bound import RuleBoxes, Subsidies
from milp_mech.subsidy.weights.incumbent import BestWeights
from milp_mech.subsidy.weights.rule_space import RuleSpace

MOST_BOUNDED = 3  # attributes
_MOST_BOXES = 2_000_000
# The relaxation is solved to this share of the gap that it leaves.
_RESOLVED = 0.1


def search(best: BestWeights) -> float | None:
    """Offer the best weights that can be found, and return a bound on the utility if one is proved."""
    instance, clock = best.instance, best.settings.clock
    if len(instance.attributes) == 1:
        return _both_signs(best)
    space, seeds = RuleSpace.of(instance), _seeds(best)
    kinds: list[Subsidies] = ["modest", "any"] if best.with_mechanism else ["none"]
    if best.solution is None:
        best.consider(seeds[0])
    for subsidies in kinds:
        best.consider(*space.rule(*space.climb(seeds, subsidies, clock.share(1 / 4))))
    bound = None
    if space.exact and len(instance.attributes) <= MOST_BOUNDED:
        bound = _RuleSearch(space, best, kinds[-1], clock.share(0.8)).run()
    if best.with_mechanism and best.solution and (bound is None or bound > best.value + best.gap):
        best.consider(np.array(best.solution.instance.weights))
    return bound


def _both_signs(best: BestWeights) -> float | None:
    size = np.abs(best.instance.quality)
    results = [best.consider(weights) for weights in (size, -size) if is_admissible(best.instance, weights)]
    if not results:
        raise _no_weights()
    bounds = [result.bound if best.with_mechanism else result.objective for result in results if result]
    proved = [bound for bound in bounds if bound is not None]
    return max(proved) if len(proved) == len(results) else None


def _no_weights() -> InputError:
    return InputError("rule.weights: every choice is 0, or lets an action lower the score")


def _seeds(best: BestWeights) -> Floats:
    """Theta, the best weights so far, and weights on the way from theta to those that favour each action."""
    instance = best.instance
    largest = max(instance.groups, key=lambda group: group.share)
    found = (cones.incentivising(instance, largest, j) for j in range(min(len(instance.actions), 12)))
    extremes = [w / np.abs(w).sum() for w, _ in filter(None, found)] or [_any_weights(instance)]
    theta = instance.quality / np.abs(instance.quality).sum()
    blends = [theta, *(part * extreme + (1 - part) * theta for extreme in extremes for part in (1, 0.5))]
    seeds = np.array(blends + ([] if best.solution is None else [best.solution.instance.weights]))
    return seeds[is_admissible(instance, seeds) & seeds.any(axis=1)]


def _any_weights(instance: SubsidyInstance) -> Floats:
    rows, ones = admissible_rows(instance), np.ones(len(instance.quality))
    for axis in np.vstack([np.diag(ones), -np.diag(ones)]):
        answer = dense.maximise(axis, -rows, np.zeros(len(rows)), Clock(), (-ones, ones))
        if answer.values is not None and answer.values @ axis > TIE:
            return answer.values
    raise _no_weights()


class _OpenBoxes(NamedTuple):
    """All of them are one node, because a box costs less to bound than to keep in a heap."""

    boxes: RuleBoxes
    bounds: Floats

    @property
    def bound(self) -> float:
        return float(self.bounds.max())


class _RuleSearch(Incumbent[tuple[Floats, float]]):
    """Solves the relaxation. As an incumbent, it holds the direction and threshold that are best there."""

    def __init__(self, space: RuleSpace, best: BestWeights, subsidies: Subsidies, clock: Clock) -> None:
        super().__init__()
        self.space, self.best, self.clock = space, best, clock
        self.subsidies: Subsidies = subsidies
        self.signs = admissible_rows(space.instance) / space.unit

    @property
    def cutoff(self) -> float:
        best = self.best
        if self.subsidies == "none" or self.value <= best.value:
            return best.cutoff
        # While no mechanism meets the limits, the gap is infinite and the search ends at once.
        return self.value + max(_RESOLVED * (self.value - best.value), 0.4 * best.gap)

    def run(self) -> float | None:
        best, boxes = self.best, self._orthants()
        bounds = self.space.most(boxes, self.subsidies, self.clock, np.full(len(boxes.corners), np.inf))
        tree = BestFirst(
            self._expand,
            self,
            self.clock,
            best.report,
            size=lambda node: len(node.bounds),
            capacity=_MOST_BOXES,
        )
        tree.add([_OpenBoxes(boxes, bounds)])
        bound = tree.run()
        best.timed_out = tree.is_open and self.clock.expired
        if self.solution is not None and self.value > best.value + best.gap / 2:
            best.consider(*self.space.rule(*self.solution))
        return bound if math.isfinite(bound) else None

    def _orthants(self) -> RuleBoxes:
        """One box for each pattern of signs, with thresholds from accepting everyone to accepting no one."""
        instance, groups = self.space.instance, self.space.groups
        patterns = product(*([1.0] if theta >= 0 else [1.0, -1.0] for theta in instance.quality))
        corners = np.array([np.diag(signs) for signs in patterns])
        score = max(np.abs(group.points).max() for group in groups)
        margin = max(group.game.market.outlay * np.abs(group.return_rows).max() for group in groups)
        reach = margin if self.subsidies == "none" else margin / (1 - instance.design.max_discount)
        return RuleBoxes(corners, np.tile([-score - 0.01, 1.01 * (score + reach) + 0.01], (len(corners), 1)))

    def _expand(self, node: _OpenBoxes) -> Iterator[_OpenBoxes | Leaf]:
        """Split the boxes with the highest bounds: an eighth of all, or at least a batch."""
        count = min(max(self.space.batch, 8, len(node.bounds) // 8), len(node.bounds))
        leading, waiting = np.split(np.argpartition(-node.bounds, count - 1), [count])
        halves, narrow = _halves(node.boxes.take(leading))
        bounds = np.tile(node.bounds[leading], 2)
        yield Leaf(bounds[narrow].max(initial=-np.inf))
        meets = halves.corners @ self.signs.T >= -LONG_ROUNDING * np.abs(self.signs).sum(axis=1)
        kept = meets.any(axis=1).all(axis=1) & ~narrow  # each row of admissibility holds at some corner
        halves, bounds = halves.take(kept), bounds[kept]
        bounds = np.minimum(bounds, self.space.most(halves, self.subsidies, self.clock, bounds))
        self._try_centres(halves.take(np.argsort(-bounds)[: len(bounds) // 4 + 1]))

        boxes, bounds = node.boxes.take(waiting).joined(halves), np.r_[node.bounds[waiting], bounds]
        kept = bounds > self.cutoff
        yield Leaf(bounds[~kept].max(initial=-np.inf))
        if kept.any():
            yield _OpenBoxes(boxes.take(kept), bounds[kept])

    def _try_centres(self, boxes: RuleBoxes) -> None:
        directions, thresholds = boxes.corners.mean(axis=1), boxes.thresholds.mean(axis=1)
        values = self.space.values(directions, thresholds, self.subsidies, self.clock)
        if len(values):
            rule = directions[values.argmax()], float(thresholds[values.argmax()])
            self.offer(rule, float(values.max()))
            if self.subsidies == "none" and values.max() > self.best.value + self.best.gap / 10:
                self.best.consider(*self.space.rule(*rule))


def _halves(boxes: RuleBoxes) -> tuple[RuleBoxes, Flags]:
    """Halve each box along its thresholds or its longest edge, whichever moves scores more.

    Also says which halves are too narrow to search: ties keep some boxes open however small they are.
    """
    corners, thresholds = boxes
    rows = np.arange(len(corners))
    edges = np.linalg.norm(corners[:, :, None] - corners[:, None], axis=3).reshape(len(rows), -1)
    ends = np.divmod(edges.argmax(axis=1), corners.shape[1])
    middle = (corners[rows, ends[0]] + corners[rows, ends[1]]) / 2
    width = np.ptp(thresholds, axis=1)
    on_edge = 2 * edges.max(axis=1) > width
    halves = [RuleBoxes(corners.copy(), thresholds.copy()) for _ in ends]
    for side, (half, end) in enumerate(zip(halves, ends, strict=True)):
        half.corners[rows[on_edge], end[on_edge]] = middle[on_edge]
        half.thresholds[~on_edge, side] = thresholds[~on_edge].mean(axis=1)
    return halves[0].joined(halves[1]), np.tile(~on_edge & (width < CLEAR_OF_TIES), 2)
