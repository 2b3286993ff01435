"""The best weights in classification: a seeded local search, then branch and bound over boxes of rules."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import CLEAR_OF_TIES, LONG_ROUNDING, TIE, TINY
from milp_mech.core.types import Flags, Floats
from milp_mech.search import dense
from milp_mech.search.best_first import BestFirst, Incumbent, Leaf
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.reading.populations import distinct
from milp_mech.subsidy.reading.reweighting import admissible_rows, is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.box_bound import GroupBound, RuleBoxes, Subsidies
from milp_mech.subsidy.weights.incumbent import BestWeights

_DRAWS = 8192  # stand in for a continuous population, or for more than _MOST_TYPES
_MOST_TYPES = 200_000
_CELLS = 60_000  # boxes times agents, in one call
_CHILDREN = 8  # of each climber, in each step
_CUTOFFS = np.linspace(-3, 3, 25)  # that are tried with each seed
MOST_BOUNDED = 3  # attributes
_MOST_BOXES = 2_000_000
# The relaxation is solved to this share of the gap that it leaves.
_RESOLVED = 0.1


@dataclass(frozen=True, eq=False)
class RuleSpace:
    """Attributes are centred and scaled, so that no step of a search depends on their units."""

    instance: SubsidyInstance
    centre: Floats
    unit: Floats
    groups: list[GroupBound]
    exact: bool  # the groups hold the population as written

    @classmethod
    def of(cls, instance: SubsidyInstance) -> "RuleSpace":
        types, masses, exact = zip(*map(_types, instance.groups), strict=True)
        masses = tuple(share * mass for share, mass in zip(instance.shares, masses, strict=True))
        everyone, weight = np.vstack(types), np.concatenate(masses)
        centre = weight @ everyone
        unit = np.sqrt(weight @ (everyone - centre) ** 2)
        unit = np.where(np.ptp(everyone, axis=0) > 0, unit, cones.reach(instance, instance.groups[0]))
        groups = []
        for group, points, mass in zip(instance.groups, types, masses, strict=True):
            game, returns = Game(instance, group, 0.0), cones.return_rows(instance, group) / unit
            quality = points @ instance.quality
            groups.append(GroupBound(game, (points - centre) / unit, quality, mass, returns))
        return cls(instance, centre, unit, groups, all(exact))

    @property
    def batch(self) -> int:
        return max(_CELLS // max(len(group.mass) for group in self.groups), 1)

    def most(self, boxes: RuleBoxes, subsidies: Subsidies, clock: Clock, otherwise: Floats) -> Floats:
        """A bound on the utility in each box, or `otherwise` for those that there was no time for."""
        values = otherwise.copy()
        for start in range(0, len(values), self.batch):
            if clock.expired:
                break
            part = slice(start, start + self.batch)
            values[part] = sum(group.most(boxes.take(part), subsidies) for group in self.groups)
        return values

    def values(self, directions: Floats, thresholds: Floats, subsidies: Subsidies, clock: Clock) -> Floats:
        """At single rules; -inf where the weights are not admissible."""
        kept = is_admissible(self.instance, directions / self.unit) & directions.any(axis=1)
        rules = RuleBoxes(directions[:, None], np.column_stack([thresholds, thresholds])).take(kept)
        values = np.full(len(kept), -np.inf)
        values[kept] = self.most(rules, subsidies, clock, values[kept])
        return values

    def margins(self, directions: Floats) -> Floats:
        """The manipulation margin under each direction, one row a group."""
        return np.array(
            [g.game.market.outlay * (directions @ g.return_rows.T).max(axis=1) for g in self.groups]
        )

    def rule(self, direction: Floats, threshold: float) -> tuple[Floats, float]:
        """In the instance's units, with weights whose sizes add up as theta's do."""
        scale = np.abs(self.instance.quality).sum() / np.abs(direction / self.unit).sum()
        weights = scale * direction / self.unit
        return weights, float(scale * threshold + weights @ self.centre)

    def climb(self, seeds: Floats, subsidies: Subsidies, clock: Clock) -> tuple[Floats, float]:
        """The best direction and threshold that random steps from the best of these weights reach."""
        rng, count = np.random.default_rng(0), len(self.unit)
        directions = np.repeat(_scaled(seeds * self.unit), len(_CUTOFFS), axis=0)
        cutoffs = np.tile(_CUTOFFS, len(seeds))
        values = self._at_cutoffs(directions, cutoffs, subsidies, clock)
        leaders = values.reshape(-1, len(_CUTOFFS)).argmax(axis=1) + len(_CUTOFFS) * np.arange(len(seeds))
        climbers = int(np.clip(self.batch // (8 if subsidies == "none" else 32), 2, 16))
        kept = np.resize(leaders[np.argsort(-values[leaders], kind="stable")], climbers)
        places, values = np.column_stack([directions, cutoffs])[kept], values[kept]
        steps, rows = np.full(climbers, 0.4), np.arange(climbers)
        lowest = np.where(self.instance.quality >= 0, 0, -np.inf)
        for _ in range(min(20 + 12 * count, 300)):
            moves = rng.normal(size=(climbers, _CHILDREN, count + 1)) / np.sqrt(count)
            tried = (places[:, None] + steps[:, None, None] * moves).reshape(-1, count + 1)
            tried[:, :-1] = _scaled(np.maximum(tried[:, :-1], lowest))
            found = self._at_cutoffs(tried[:, :-1], tried[:, -1], subsidies, clock).reshape(climbers, -1)
            better = found.max(axis=1) > values
            places[better] = tried[found.argmax(axis=1) + _CHILDREN * rows][better]
            values = np.maximum(values, found.max(axis=1))
            steps = np.minimum(steps * np.where(better, 1.2, 0.8), 1.0)
        best = places[values.argmax()]
        return best[:-1], float(best[-1] + self.instance.shares @ self.margins(best[None, :-1])[:, 0])

    def _at_cutoffs(self, directions: Floats, cutoffs: Floats, subsidies: Subsidies, clock: Clock) -> Floats:
        """A cutoff is the threshold less the margin. Holding it fixed keeps much the same agents accepted."""
        return self.values(
            directions, cutoffs + self.instance.shares @ self.margins(directions), subsidies, clock
        )


def _types(group: Group) -> tuple[Floats, Floats, bool]:
    """Their attributes, their masses, and whether they are the population as written."""
    if group.points is not None and group.point_weights is not None:
        points, mass = distinct(group.points, group.point_weights)
        if len(mass) <= _MOST_TYPES:
            return points, mass, True
    assert group.attributes is not None
    draws = group.attributes.sample(np.random.default_rng(0), _DRAWS)
    return draws, np.full(_DRAWS, 1 / _DRAWS), False


def _scaled(directions: Floats) -> Floats:
    return directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), TINY)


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
