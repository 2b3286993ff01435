"""The best weights in regression: branch on each group's regime, then on the factors of the products."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Status
from milp_mech.core.tolerances import NARROWEST_FACTOR, PADDING, SUM_ROUNDING, TIE, TINY
from milp_mech.core.types import Floats
from milp_mech.search import convex, dense
from milp_mech.search.best_first import BestFirst, Leaf
from milp_mech.search.products import Box
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.incumbent import BestWeights
from milp_mech.subsidy.weights.relaxation import Relaxation, WeightRegime

MAX_PAIRS = 400  # of a group and an action
# The search ends after this many optima of the relaxation that no mechanism attains.
_UNATTAINED = 6
# Shares of the way into a cone, tried in turn to get off a tie. With a mechanism each costs a solve.
_STEPS, _ONE_STEP = 10.0 ** np.arange(-9, -3, 0.5), [10 * TIE]


class _WeightNode(NamedTuple):
    bound: float  # on the utility
    regimes: tuple[WeightRegime, ...]  # of the first groups
    box: Box
    point: Floats | None = None  # the variables and a 1, unless HiGHS failed


def search(best: BestWeights) -> float | None:
    """Offer the best weights, and return a bound on the utility."""
    instance = best.instance
    if instance.has_limits:
        name = next(action.name for action in instance.actions if action.limit < math.inf)
        raise InputError(
            f"rule.weights: cannot be chosen with actions.{name}.limit; give the weights as a vector"
        )
    if len(instance.groups) * len(instance.actions) > MAX_PAIRS:
        raise InputError(
            f"rule.weights: can be chosen for at most {MAX_PAIRS} pairs of a group and an action"
        )
    best.consider(0 * instance.quality)  # nobody acts, so every limit is met
    ideal = -instance.error_cost * instance.noise_variance
    loss = ideal - best.value
    if loss == math.inf:
        return None
    if loss <= best.gap / 2:
        return ideal
    model = Relaxation(instance, loss * (1 + PADDING), best.with_mechanism)
    bound = _WeightSearch(model, best, ideal).run()
    return bound if model.complete else None


class _WeightSearch:
    def __init__(self, model: Relaxation, best: BestWeights, ideal: float) -> None:
        """`ideal` is the utility if noise is the only loss."""
        self.model, self.best, self.ideal = model, best, ideal
        self.clock, self.unattained = best.settings.clock, 0
        self.tree = BestFirst(self._expand, best, self.clock, best.report, newest_first=True)

    def run(self) -> float:
        self.tree.add([_WeightNode(self.ideal, (), self.model.root)])
        return self.tree.run(until=lambda: self.unattained >= _UNATTAINED)

    def _expand(self, node: _WeightNode) -> Iterator[_WeightNode | Leaf]:
        children, steps = self._children(node), self.tree.steps
        # Finding a mechanism costs as much as hundreds of boxes.
        if not children or not self.model.with_mechanism or (steps >= 64 and math.log(steps, 4) % 1 == 0):
            self._try_weights(node)
        if not children:
            self.unattained += self.model.with_mechanism
            yield Leaf(node.bound)
        for child in children:
            program = self.model.program(child.box, child.regimes)
            loss, values = convex.minimise(program, self.best.gap / 50, self.clock)
            if loss < math.inf:
                point = None if values is None else np.r_[values, 1.0]
                yield child._replace(bound=min(node.bound, self.ideal - loss), point=point)

    def _children(self, node: _WeightNode) -> list[_WeightNode]:
        if len(node.regimes) == len(self.model.regimes):
            return [node._replace(box=half) for half in reversed(self._halves(node))]
        children = []
        for regime in self.model.regimes[len(node.regimes)]:
            regimes, values = (*node.regimes, regime), list(regime.fixed.values())
            if not regime.strict or self._inside(regimes) is not None:
                box = node.box.narrowed(list(regime.fixed), values, values)
                children.append(_WeightNode(node.bound, regimes, box))
        return children

    def _halves(self, node: _WeightNode) -> list[Box]:
        """In the product with the largest error, unless the node's solution meets the products as it is."""
        model = self.model
        widths = model.products.widths(node.box, model.root)
        if node.point is None:
            errors, values = widths.prod(axis=0), node.box.middle
        else:
            values = model.terms @ node.point
            errors = np.abs(model.products.errors(values)) * model.stakes
            steepest = 1 + 2 * math.sqrt(model.instance.error_cost * (self.ideal - self.best.value))
            if errors.sum() * steepest <= self.best.gap / 20:
                return []
        product = int(errors.argmax())
        if widths[:, product].min() < NARROWEST_FACTOR:
            return []
        towards_middle = (3 * np.clip(values[: len(model.factors)], *node.box) + 2 * node.box.middle) / 5
        return model.products.branch(product, node.box, model.root, towards_middle)

    def _inside(self, regimes: tuple[WeightRegime, ...]) -> Floats | None:
        """Weights in these regimes' cones that win every tie outright, if any do. Only ties need lose."""
        model, attributes = self.model, len(self.model.weights)
        strict = [form for regime in regimes for form in regime.strict]
        weak = [*model.rows, *(form for regime in regimes for form in regime.weak)]
        forms = np.array([*strict, *(form for form in weak if not form[attributes:-1].any())])
        forms /= np.maximum(np.abs(forms).max(axis=1, keepdims=True), TINY)
        rows = np.column_stack([-forms[:, :attributes], np.arange(len(forms)) < len(strict)])
        ones = np.ones(attributes + 1)
        answer = dense.maximise(np.r_[0 * ones[1:], 1], rows, forms[:, -1], self.clock, (-ones, ones))
        if answer.status not in (Status.OPTIMAL, Status.INFEASIBLE):
            return model.weights[:, -1]  # out of time, so nothing is ruled out
        if answer.values is None or answer.values[-1] <= TIE / 10:
            return None
        return model.weights[:, :attributes] @ answer.values[:-1] + model.weights[:, -1]

    def _try_weights(self, node: _WeightNode) -> None:
        """Play the node's weights. If a tie spoils them, step off it."""
        best = self.best
        if node.point is None or node.bound <= best.value:
            return
        weights = self.model.weights @ node.point
        best.consider(_admissible(best.instance, weights))
        if len(node.regimes) < len(self.model.regimes) or self._halves(node) or self._is_attained(node):
            return
        # Where idle agents are indifferent, lower weights keep them idle.
        inside = self._inside(node.regimes) if any(regime.strict for regime in node.regimes) else 0 * weights
        for step in _ONE_STEP if best.with_mechanism else _STEPS:
            if inside is not None and not self._is_attained(node):
                best.consider(_admissible(best.instance, weights + step * (inside - weights)))

    def _is_attained(self, node: _WeightNode) -> bool:
        return self.best.value >= node.bound - self.best.gap / 2


def _admissible(instance: SubsidyInstance, weights: Floats) -> Floats:
    """Remove the solver's rounding from weights that lie on a face of the admissible cone."""
    for row in [*admissible_rows(instance)[::-1]] * 20:
        if row @ weights < 0:
            weights = weights - row * (row @ weights) / (row @ row)
    size = np.abs(weights * cones.reach(instance, instance.groups[0]))
    is_noise = (size < SUM_ROUNDING * size.max()) & (np.abs(weights) < SUM_ROUNDING * np.abs(weights).max())
    tidy = np.where(is_noise, 0.0, weights)
    return tidy if is_admissible(instance, tidy) else weights
