"""The best weights in classification: a local search, then branch and bound over boxes of rules."""

import math
from itertools import product

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock, share_of
from milp_mech.search import dense
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.landscape import Landscape
from milp_mech.subsidy.weights.prospects import Aid, Boxes
from milp_mech.subsidy.weights.trials import Trials

MOST_BOUNDED = 3  # attributes
_MOST_BOXES = 2_000_000
_NARROWEST = 1e-7  # in standard units; ties keep some boxes open however small they are
# The relaxation is solved to this share of the gap that it leaves.
_RESOLVED = 0.1


def search(trials: Trials) -> float | None:
    """Give `trials` the best weights that it can, and return a bound on the utility if one is proved."""
    instance, clock = trials.instance, trials.settings.clock
    if len(instance.attributes) == 1:
        return _both_signs(trials)
    landscape, seeds = Landscape.of(instance), _seeds(trials)
    aids: list[Aid] = ["modest", "any"] if trials.with_mechanism else ["none"]
    if trials.best is None:
        trials.consider(seeds[0])
    for aid in aids:
        trials.consider(*landscape.rule(*landscape.climb(seeds, aid, share_of(clock, 1 / 4))))
    bound = None
    if landscape.exact and len(instance.attributes) <= MOST_BOUNDED:
        bound = _Search(landscape, trials, aids[-1], share_of(clock, 0.8)).run()
    if trials.with_mechanism and trials.best and (bound is None or bound > trials.value + trials.tolerance):
        trials.consider(np.array(trials.best.instance.weights))
    return bound


def _both_signs(trials: Trials) -> float | None:
    size = np.abs(trials.instance.quality)
    bounds: list[float | None] = []
    for weights in (size, -size):
        if is_admissible(trials.instance, weights):
            result = trials.consider(weights)
            bounds.append(
                None if result is None else result.bound if trials.with_mechanism else result.objective
            )
    if not bounds:
        raise _no_weights()
    return None if None in bounds else max(bound for bound in bounds if bound is not None)


def _no_weights() -> InputError:
    return InputError("rule.weights: every choice is 0, or lets an action lower the score")


def _seeds(trials: Trials) -> Floats:
    """Theta, the best weights so far, and weights on the way from theta to those that favour each action."""
    instance = trials.instance
    largest = max(instance.groups, key=lambda group: group.share)
    found = (cones.incentivising(instance, largest, j) for j in range(min(len(instance.actions), 12)))
    extremes = [own[0] / np.abs(own[0]).sum() for own in found if own] or [_any_weights(instance)]
    theta = instance.quality / np.abs(instance.quality).sum()
    blends = [theta, *(part * own + (1 - part) * theta for own in extremes for part in (1, 0.5))]
    seeds = np.array(blends + ([] if trials.best is None else [trials.best.instance.weights]))
    return seeds[is_admissible(instance, seeds) & seeds.any(axis=1)]


def _any_weights(instance: SubsidyInstance) -> Floats:
    rows, ones = admissible_rows(instance), np.ones(len(instance.quality))
    for axis in np.vstack([np.diag(ones), -np.diag(ones)]):
        answer = dense.maximise(axis, -rows, np.zeros(len(rows)), Clock(), (-ones, ones))
        if answer.values is not None and answer.values @ axis > 1e-9:
            return answer.values
    raise _no_weights()


class _Search:
    """Splits the boxes with the highest bounds, many at a time."""

    def __init__(self, landscape: Landscape, trials: Trials, aid: Aid, clock: Clock) -> None:
        self.landscape, self.trials, self.aid, self.clock = landscape, trials, aid, clock
        self.relaxed = -math.inf  # the best value of the relaxation at a single rule
        self.lead: tuple[Floats, float] | None = None
        self.closed = -math.inf  # the highest bound of a box that was set aside
        self.signs = admissible_rows(landscape.instance) / landscape.unit

    def run(self) -> float | None:
        boxes = self.orthants()
        bounds = self.landscape.most(boxes, self.aid, self.clock, np.full(len(boxes.corners), np.inf))
        while len(bounds) and len(bounds) < _MOST_BOXES and not self.clock.expired:
            self.trials.report(max(self.closed, bounds.max()))
            count = min(max(self.landscape.batch, 8, len(bounds) // 8), len(bounds))
            order = np.argpartition(-bounds, count - 1)
            halves, own = self.split(boxes.take(order[:count]), bounds[order[:count]])
            boxes = Boxes(*map(np.concatenate, zip(boxes.take(order[count:]), halves, strict=True)))
            bounds = np.r_[bounds[order[count:]], own]
            self.try_centres(halves.take(np.argsort(-own)[: len(own) // 4 + 1]))
            kept = bounds > self.enough()
            self.closed = max(self.closed, bounds[~kept].max(initial=-np.inf))
            boxes, bounds = boxes.take(kept), bounds[kept]
        if self.lead is not None and self.relaxed > self.trials.value + self.trials.tolerance / 2:
            self.trials.consider(*self.landscape.rule(*self.lead))
        self.trials.timed_out = bool(len(bounds)) and self.clock.expired
        bound = max(self.closed, bounds.max(initial=-np.inf))
        return float(bound) if math.isfinite(bound) else None

    def enough(self) -> float:
        value = self.trials.value
        if self.aid == "none" or self.relaxed <= value:
            return value + 0.9 * self.trials.tolerance
        return self.relaxed + max(_RESOLVED * min(self.relaxed - value, 1e300), 0.4 * self.trials.tolerance)

    def orthants(self) -> Boxes:
        """One box for each pattern of signs, with thresholds from accepting everyone to accepting no one."""
        instance, groups = self.landscape.instance, self.landscape.groups
        patterns = product(*([1.0] if theta >= 0 else [1.0, -1.0] for theta in instance.quality))
        corners = np.array([np.diag(signs) for signs in patterns])
        score = max(np.abs(group.points).max() for group in groups)
        margin = max(group.game.market.outlay * np.abs(group.return_rows).max() for group in groups)
        reach = margin if self.aid == "none" else margin / (1 - instance.design.max_discount)
        return Boxes(corners, np.tile([-score - 0.01, 1.01 * (score + reach) + 0.01], (len(corners), 1)))

    def split(self, boxes: Boxes, bounds: Floats) -> tuple[Boxes, Floats]:
        """Halve each box along its thresholds or its longest edge, whichever moves scores more."""
        rows, count = np.arange(len(bounds)), boxes.corners.shape[1]
        edges = np.linalg.norm(boxes.corners[:, :, None] - boxes.corners[:, None], axis=3).reshape(
            len(rows), -1
        )
        ends, width = np.divmod(edges.argmax(axis=1), count), np.ptp(boxes.thresholds, axis=1)
        turns = 2 * edges.max(axis=1) > width
        middle = (boxes.corners[rows, ends[0]] + boxes.corners[rows, ends[1]]) / 2
        halves = [Boxes(boxes.corners.copy(), boxes.thresholds.copy()) for _ in ends]
        for side, (half, end) in enumerate(zip(halves, ends, strict=True)):
            half.corners[rows[turns], end[turns]] = middle[turns]
            half.thresholds[~turns, side] = boxes.thresholds[~turns].mean(axis=1)
        both, inherited = Boxes(*map(np.concatenate, zip(*halves, strict=True))), np.tile(bounds, 2)
        narrow = np.tile(~turns & (width < _NARROWEST), 2)
        self.closed = max(self.closed, inherited[narrow].max(initial=-np.inf))
        allowed = (
            (both.corners @ self.signs.T >= -1e-11 * np.abs(self.signs).sum(axis=1)).any(axis=1).all(axis=1)
        )
        both, inherited = both.take(allowed & ~narrow), inherited[allowed & ~narrow]
        return both, np.minimum(inherited, self.landscape.most(both, self.aid, self.clock, inherited))

    def try_centres(self, boxes: Boxes) -> None:
        directions, thresholds = boxes.corners.mean(axis=1), boxes.thresholds.mean(axis=1)
        values = self.landscape.values(directions, thresholds, self.aid, self.clock)
        if not len(values):
            return
        best = directions[values.argmax()], float(thresholds[values.argmax()])
        if values.max() > self.relaxed:
            self.relaxed, self.lead = float(values.max()), best
        if self.aid == "none" and values.max() > self.trials.value + self.trials.tolerance / 10:
            self.trials.consider(*self.landscape.rule(*best))
