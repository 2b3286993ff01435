"""The best weights in regression: branch on each group's regime, then on the factors of the products."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.status import Status
from milp_mech.core.tolerances import TIE
from milp_mech.search import convex, dense
from milp_mech.search.program import Program
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.relaxation import Regime, Relaxation
from milp_mech.subsidy.weights.trials import Trials

MAX_PAIRS = 400  # of a group and an action
# The search ends after this many optima of the relaxation that no mechanism attains.
_UNATTAINED = 6
_NARROWEST = 1e-9  # a share of a factor's range


@dataclass(frozen=True, eq=False)
class Node:
    regimes: tuple[Regime, ...]  # of the first groups
    box: Floats
    least: float = 0.0  # a bound on the loss
    point: Floats | None = None  # the variables and a 1, unless HiGHS failed


def search(trials: Trials) -> float | None:
    """Give `trials` the best weights, and return a bound on the utility."""
    instance = trials.instance
    if len(instance.groups) * len(instance.actions) > MAX_PAIRS:
        raise InputError(
            f"rule.weights: can be chosen for at most {MAX_PAIRS} pairs of a group and an action"
        )
    trials.consider(0 * instance.quality)  # nobody acts, so every limit is met
    noise = _noise_cost(instance)
    worst = -trials.value - noise
    if worst == math.inf:
        return None
    if worst <= trials.tolerance / 2:
        return -noise
    relaxation = Relaxation(instance, worst * (1 + 1e-6), trials.with_mechanism)
    least = _Search(relaxation, trials).run()
    return -least - noise if relaxation.complete else None


def _noise_cost(instance: SubsidyInstance) -> float:
    return instance.error_cost * instance.noise_variance


@dataclass(frozen=True, eq=False)
class _Search:
    model: Relaxation
    trials: Trials

    @property
    def loss(self) -> float:
        return -self.trials.value - _noise_cost(self.trials.instance)

    def run(self) -> float:
        order, closed, unattained = count(), math.inf, 0
        queue = [(0.0, 0, Node((), np.array(self.model.ranges)))]
        for popped in count(1):
            if not queue or queue[0][0] >= self.loss - 0.9 * self.trials.tolerance:
                break
            if self.trials.settings.clock.expired or unattained >= _UNATTAINED:
                break
            node = heapq.heappop(queue)[2]
            children = list(self.children(node))
            # Finding a mechanism costs as much as hundreds of boxes.
            if (
                not children
                or not self.model.with_mechanism
                or (popped >= 64 and math.log(popped, 4) % 1 == 0)
            ):
                self.try_weights(node)
            if not children:
                closed = min(closed, node.least)
                unattained += self.model.with_mechanism
            for child in filter(None, map(self.solved, children)):
                heapq.heappush(queue, (child.least, -next(order), child))
            self.trials.report(-min(closed, node.least) - _noise_cost(self.trials.instance))
        return min(closed, self.loss, queue[0][0] if queue else math.inf)

    def children(self, node: Node) -> Iterator[Node]:
        if len(node.regimes) < len(self.model.regimes):
            for regime in self.model.regimes[len(node.regimes)]:
                box = node.box.copy()
                for factor, value in regime.fixed.items():
                    box[factor] = value
                child = replace(node, regimes=(*node.regimes, regime), box=box)
                if not regime.strict or self.inside(child) is not None:
                    yield child
        elif (cut := self.cut(node)) is not None:
            for end in 0, 1:
                box = node.box.copy()
                box[cut[0], end] = cut[1]
                yield replace(node, box=box)

    def cut(self, node: Node) -> tuple[int, float] | None:
        """The factor to split and where, unless the node's solution is one of the products as they are."""
        model, whole = self.model, np.ptp(self.model.ranges, axis=1)
        width = np.ptp(node.box, axis=1) / np.where(whole > 0, whole, 1.0)
        if node.point is None:
            errors, values = [width[i] * width[j] for _, i, j, _ in model.products], node.box.mean(axis=1)
        else:
            values = np.array(model.factors) @ node.point
            errors = [s * abs(z @ node.point - values[i] * values[j]) for z, i, j, s in model.products]
            steepest = 1 + 2 * math.sqrt(model.instance.error_cost * self.loss)
            if sum(errors) * steepest <= self.trials.tolerance / 20:
                return None
        product = model.products[int(np.argmax(errors))]
        factor, other = sorted((product.first, product.second), key=lambda position: -width[position])
        if width[other] < _NARROWEST:
            return None
        return factor, (3 * np.clip(values[factor], *node.box[factor]) + 2 * node.box[factor].mean()) / 5

    def solved(self, node: Node) -> Node | None:
        """The node with its bound and solution, unless it holds nothing."""
        least, values = convex.minimise(
            self.program(node), self.trials.tolerance / 50, self.trials.settings.clock
        )
        point = None if values is None else np.r_[values, 1.0]
        return None if least == math.inf else replace(node, least=max(node.least, least), point=point)

    def program(self, node: Node) -> Program:
        model = self.model
        signed = [*model.rows, *model.rows_on(node.box)]
        signed += [form for regime in node.regimes for form in (*regime.weak, *regime.strict)]
        limits = np.vstack([node.box, [[0, 0]] * len(model.equalities), [[0, np.inf]] * len(signed)])
        forms = np.array([*model.factors, *model.equalities, *signed])
        size = np.abs(forms).max(axis=1, keepdims=True)
        size[size == 0] = 1.0
        rows, limits = forms[:, :-1] / size, (limits - forms[:, -1:]) / size
        ones = np.ones(len(model.squares))
        posed = dense.program(model.linear[:-1], rows, limits[:, 1], (-ones, ones), model.squares)
        return replace(posed, row_lower=limits[:, 0])

    def inside(self, node: Node) -> Floats | None:
        """Weights in the node's cones that win every tie outright, if any do. Only ties need lose."""
        model, attributes = self.model, len(self.model.weights)
        strict = [form for regime in node.regimes for form in regime.strict]
        weak = [*model.rows, *(form for regime in node.regimes for form in regime.weak)]
        forms = np.array([*strict, *(form for form in weak if not form[attributes:-1].any())])
        forms /= np.maximum(np.abs(forms).max(axis=1, keepdims=True), 1e-300)
        rows = np.column_stack([-forms[:, :attributes], np.arange(len(forms)) < len(strict)])
        ones, clock = np.ones(attributes + 1), self.trials.settings.clock
        answer = dense.maximise(np.r_[0 * ones[1:], 1], rows, forms[:, -1], clock, (-ones, ones))
        if answer.status not in (Status.OPTIMAL, Status.INFEASIBLE):
            return model.weights[:, -1]  # out of time, so nothing is ruled out
        if answer.values is None or answer.values[-1] <= TIE / 10:
            return None
        return model.weights[:, :attributes] @ answer.values[:-1] + model.weights[:, -1]

    def try_weights(self, node: Node) -> None:
        """Play the node's weights. If a tie spoils them, step off it."""
        if node.point is None or node.least >= self.loss:
            return
        instance, weights = self.trials.instance, self.model.weights @ node.point
        self.trials.consider(_admissible(instance, weights))
        settled = len(node.regimes) == len(self.model.regimes) and self.cut(node) is None
        if not settled or self.loss <= node.least + self.trials.tolerance / 2:
            return
        # Where idle agents are indifferent, lower weights keep them idle.
        inside = self.inside(node) if any(regime.strict for regime in node.regimes) else 0 * weights
        for step in [1e-8] if self.model.with_mechanism else 10.0 ** np.arange(-9, -3, 0.5):
            if inside is not None and self.loss > node.least + self.trials.tolerance / 2:
                self.trials.consider(_admissible(instance, weights + step * (inside - weights)))


def _admissible(instance: SubsidyInstance, weights: Floats) -> Floats:
    """Remove the solver's rounding from weights that lie on a face of the admissible cone."""
    for row in [*admissible_rows(instance)[::-1]] * 20:
        if row @ weights < 0:
            weights = weights - row * (row @ weights) / (row @ row)
    size = np.abs(weights * cones.reach(instance, instance.groups[0]))
    tidy = np.where(
        (size < 1e-13 * size.max()) & (np.abs(weights) < 1e-13 * np.abs(weights).max()), 0.0, weights
    )
    return tidy if is_admissible(instance, tidy) else weights
