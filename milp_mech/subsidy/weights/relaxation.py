"""Regression with free weights, as a convex QP on a box. models/weights.md gives the argument.

For a group, in money at full price: `spent[j]` on each action, their sum `gross`, and the agent's own `net`.
With r[j] = w.p_j / c_j, k[j] the quality that money buys, and `bought[j]` = r[j] spent[j]:

    error     Var((w - theta).x) + ((w - theta).mean + sum bought - sum k spent)^2
    loss      error_cost * error + paid
    paid      gross^p - net^p, with net^p <= budget and gross - net <= max_discount * (spent on improvement)
    ir        sum bought - net^p >= r[j] m - m^p, for every action j and affordable outlay m
    regime    which action is the cheapest (a cone of weights), and whether agents buy it
    hurdle    where gaming stops, under squared costs: (sum bought + 2 net gross) / (net + gross)

Each product is relaxed to its McCormick envelope, which is exact once either factor is fixed.
An affine form is an array: its coefficients on the variables, then its constant.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from milp_mech.core.tolerances import SUM_ROUNDING, TIE, TINY
from milp_mech.core.types import Floats
from milp_mech.search import dense
from milp_mech.search.products import NO_PLANES, Box, Products
from milp_mech.search.program import Program
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.models.regression.market import dearest_squared_cost
from milp_mech.subsidy.reading.reweighting import admissible_rows, effects
from milp_mech.subsidy.weights import cones

# A direction of weights that no variance limits is searched as if it had this one, in standard units.
_STAND_IN_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class WeightRegime:
    """Forms that are at least 0, and above 0 where a tie would go elsewhere; and factors that are fixed."""

    weak: list[Floats] = field(default_factory=list)
    strict: list[Floats] = field(default_factory=list)
    fixed: dict[int, float] = field(default_factory=dict)


class Relaxation:
    """Holds every solution whose loss, less the noise, is at most `worst`. Variables lie in [-1, 1]."""

    def __init__(self, instance: SubsidyInstance, worst: float, with_mechanism: bool) -> None:
        self.instance, self.worst, self.with_mechanism = instance, worst, with_mechanism
        self.worst_error = worst / instance.error_cost
        self.power, self.budget = instance.cost_power, instance.budget or math.inf
        count = len(instance.quality)
        hurdles = 1 + int((~instance.improves).sum()) if self.power == 2 and with_mechanism else 0
        size = count + len(instance.groups) * (2 * len(instance.actions) + 2 * self.power + hurdles)
        self._unused = iter(range(count, size))
        self.one = np.eye(1, size + 1, size)[0]
        self.linear, self.squares = np.zeros(size + 1), np.zeros(size)  # of the objective
        self.factors: list[Floats] = []
        self.ranges: list[tuple[float, float]] = []
        self.results: list[Floats] = []  # of the products
        self.pairs: list[tuple[int, int]] = []  # the positions of each product's factors
        self.stakes: list[float] = []  # what a unit of error in each product is in the mean score or cost
        self.rows: list[Floats] = []
        self.equalities: list[Floats] = []
        self.regimes: list[list[WeightRegime]] = []
        self._payoffs: list[Floats] = []

        axes, variances, self.complete = self._ellipsoid()
        self.squares[:count] = instance.error_cost * variances
        self.weights = np.hstack([axes, np.zeros((count, size - count)), instance.quality[:, None]])
        self.rows += list(admissible_rows(instance) @ self.weights)
        for form in effects(instance) @ self.weights:
            radius = float(np.linalg.norm(form[:-1]))
            self._factor(form, max(form[-1] - radius, 0.0), max(form[-1] + radius, 0.0))
        paid, quality = zip(*map(self._add_group, instance.groups), strict=True)
        self._add_limits(np.array(paid), np.array(quality))

        self.root = Box(*np.transpose(self.ranges))
        self.terms = np.array(self.factors + self.results)  # the forms that `products` refers to by position
        self.products = Products(np.arange(len(self.factors), len(self.terms)), *np.transpose(self.pairs))

    def program(self, box: Box, regimes: Sequence[WeightRegime]) -> Program:
        """The QP on a box of factors, with a regime for each of the first groups."""
        signed = [*self.rows, *self._envelopes(box), *self._ir_rows(box)]
        signed += [form for regime in regimes for form in (*regime.weak, *regime.strict)]
        limits = np.vstack([np.transpose(box), [[0, 0]] * len(self.equalities), [[0, np.inf]] * len(signed)])
        forms = np.array([*self.factors, *self.equalities, *signed])
        size = np.abs(forms).max(axis=1, keepdims=True)
        size[size == 0] = 1.0
        rows, limits = forms[:, :-1] / size, (limits - forms[:, -1:]) / size
        ones = np.ones(len(self.squares))
        program = dense.program(self.linear[:-1], rows, limits[:, 1], (-ones, ones), self.squares)
        return replace(program, row_lower=limits[:, 0])

    def _ellipsoid(self) -> tuple[Floats, Floats, bool]:
        """Axes that span all weights worth trying, the variance along each, and whether that is proved."""
        instance, moves, error = self.instance, effects(self.instance), self.worst_error
        spread = sum(group.share * group.covariance for group in instance.groups) + np.zeros((1, 1))
        means = sum(group.share * np.outer(group.mean, group.mean) for group in instance.groups)
        unit = np.sqrt(np.where(np.diag(spread) > TIE**2 * np.diag(means), np.diag(spread), np.diag(means)))
        unit = np.where(unit > 0, unit, cones.reach(instance, instance.groups[0]))
        root, unbounded = _inverse_root(spread, unit)
        # The bias of a group is at most its error and the most that responses add to it.
        scores = moves @ instance.quality + np.linalg.norm(moves @ root, axis=1) * math.sqrt(error)
        shift = max(
            self._most_spent(group, scores)[1]
            * ((abs(scores) + abs(instance.quality_effects)) / group.costs).max()
            for group in instance.groups
        )
        acts_on_unbounded = (np.abs(moves / unit @ unbounded) > TIE * np.abs(moves / unit).max()).any()
        metric = spread + means * error / (math.sqrt(error) + shift) ** 2
        root, unbounded = _inverse_root(metric / (2 * error), unit, 2 * error)
        variances, turn = np.linalg.eigh(root.T @ spread @ root)
        return root @ turn, np.maximum(variances, 0.0), not (acts_on_unbounded or unbounded.size)

    def _most_spent(self, group: Group, scores: Floats) -> tuple[float, float]:
        """Limits on `net` and `gross`, given limits on the actions' scores."""
        design, budget, power = self.instance.design, self.budget, self.power
        best = max(float((scores / group.costs).max()), 0.0)
        if not self.with_mechanism or not self.instance.improves.any():
            net = budget if power == 1 else min(best / 2, math.sqrt(budget))
            return net, net
        paid = min(self.worst, math.inf if design.max_subsidy is None else design.max_subsidy) / group.share
        net = budget if power == 1 else math.sqrt(min(budget, dearest_squared_cost(best, paid)))
        return net, min((net**power + paid) ** (1 / power), net / (1 - design.max_discount))

    def _variable(self, size: float) -> Floats:
        return size * np.eye(1, len(self.one), next(self._unused))[0]

    def _factor(self, form: Floats, low: float, high: float) -> int:
        self.factors.append(form)
        self.ranges.append((low, high))
        return len(self.factors) - 1

    def _product(self, first: int, second: int, stake: float) -> Floats:
        self.results.append(self._variable(self.ranges[first][1] * self.ranges[second][1]))
        self.pairs.append((first, second))
        self.stakes.append(stake)
        return self.results[-1]

    def _add_group(self, group: Group) -> tuple[Floats, Floats]:
        """Returns the group's subsidy and its gain in quality."""
        instance = self.instance
        most_net, most_gross = self._most_spent(group, np.array(self.ranges)[: len(group.costs), 1])
        limits = np.where(instance.improves, most_gross, most_net)
        spending = [self._factor(self._variable(limit), 0.0, limit) for limit in limits]  # as positions
        spent = np.array([self.factors[position] for position in spending])
        bought = [self._product(j, spending[j], group.share / c) / c for j, c in enumerate(group.costs)]
        score = np.sum(bought, axis=0)
        gross = spent.sum(axis=0)
        net = self._variable(most_net) if self.with_mechanism else gross
        outlays = [self._factor(net, 0.0, most_net), self._factor(gross, 0.0, most_gross)]
        cost, price = (self._product(i, i, group.share) for i in outlays) if self.power == 2 else (net, gross)
        paid = price - cost if self.with_mechanism else np.zeros_like(cost)
        quality = instance.quality_effects / group.costs @ spent
        deepest = instance.design.max_discount * instance.improves @ spent
        self.rows += [gross - net, deepest - (gross - net), paid]
        self.linear += group.share * paid

        miss = self._variable(math.sqrt(self.worst_error / group.share))
        bias = group.mean @ self.weights - (group.mean @ instance.quality) * self.one
        self.equalities.append(bias + score - quality - miss)
        self.squares[miss.argmax()] = self.worst
        self._payoffs.append(score - cost)
        if not self.with_mechanism:
            regimes = self._unaided_regimes(group, spending)
        elif self.power == 1:
            regimes = self._linear_regimes(group, spending, outlays[0])
        else:
            regimes = self._squared_regimes(group, spending, outlays, score)
        self.regimes.append(list(regimes))
        return paid, quality

    def _add_limits(self, paid: Floats, quality: Floats) -> None:
        design = self.instance.design
        if design.max_subsidy is not None:
            self.rows.append(design.max_subsidy * self.one - self.instance.shares @ paid)
        if "quality" in design.max_gap:
            limit = design.max_gap["quality"] * self.one
            self.rows += [limit - ahead + behind for ahead in quality for behind in quality]

    def _returns(self, group: Group) -> Floats:
        return np.array(self.factors[: len(group.costs)]) / group.costs[:, None]

    def _unaided_regimes(self, group: Group, spending: list[int]) -> Iterator[WeightRegime]:
        """Ties go to the most quality, and then to acting."""
        returns, quality = self._returns(group), self.instance.quality_effects / group.costs
        budget, idle = self.budget, dict.fromkeys(spending, 0.0)
        if self.power == 1:
            returns, quality = np.vstack([returns, self.one]), np.r_[quality, -TINY]
        for j in range(len(returns)):
            loses = quality > quality[j] + TIE * abs(quality[j])
            cone = WeightRegime(list(returns[j] - returns[~loses]), list(returns[j] - returns[loses]), idle)
            if self.power == 1:
                yield replace(cone, fixed=idle | dict.fromkeys(spending[j : j + 1], budget))
                continue
            slack = returns[j] / 2 - self.factors[spending[j]]
            others = {position: 0.0 for position in spending if position != spending[j]}
            yield replace(cone, weak=[*cone.weak, slack, -slack], fixed=others)
            if math.sqrt(budget) <= self.ranges[spending[j]][1]:
                yield replace(cone, weak=[*cone.weak, slack], fixed=idle | {spending[j]: math.sqrt(budget)})

    def _gaming_cones(
        self, group: Group, spending: list[int]
    ) -> Iterator[tuple[int, list[Floats], dict[int, float]]]:
        """Only the best gaming is bought. Yields each, the cone where it is the best, and the others at 0."""
        returns, gaming = self._returns(group), np.flatnonzero(~self.instance.improves).tolist()
        for k in gaming:
            yield k, list(returns[k] - returns[gaming]), {spending[j]: 0.0 for j in gaming if j != k}

    def _linear_regimes(self, group: Group, spending: list[int], net: int) -> Iterator[WeightRegime]:
        """Gaming leaves the subsidy as it is, so it takes the rest of the budget if it repays its cost."""
        returns, gaming = self._returns(group), np.flatnonzero(~self.instance.improves)
        yield WeightRegime(list(self.one - returns[gaming]), fixed={spending[k]: 0.0 for k in gaming})
        for k, cone, others in self._gaming_cones(group, spending):
            yield WeightRegime([*cone, returns[k] - self.one], fixed=others | {net: self.ranges[net][1]})

    def _squared_regimes(
        self, group: Group, spending: list[int], outlays: list[int], score: Floats
    ) -> Iterator[WeightRegime]:
        """Gaming is bought until its return meets the hurdle, unless the budget runs out first."""
        net, gross = outlays
        most_both = self.ranges[net][1] + self.ranges[gross][1]
        both = self._factor(self.factors[net] + self.factors[gross], 0.0, most_both)
        hurdle = score + 2 * self._product(net, gross, group.share)
        most = math.sqrt(self.budget)
        spends_all = [{net: most}] if most <= self.ranges[net][1] else []
        idle, shortfalls = {}, []
        for k, cone, others in self._gaming_cones(group, spending):
            lead = self._product(k, both, group.share / group.costs[k]) / group.costs[k] - hurdle
            idle[spending[k]] = 0.0
            shortfalls.append(-lead)
            yield WeightRegime([*cone, lead, -lead], fixed=others)
            yield from (WeightRegime([*cone, lead], fixed=others | spent) for spent in spends_all)
        yield WeightRegime(shortfalls, fixed=idle)
        yield from (WeightRegime(fixed=idle | spent) for spent in spends_all if idle)

    def _envelopes(self, box: Box) -> Floats:
        """McCormick's planes, product by product, as forms that are at least 0."""
        planes = NO_PLANES.joined(*self.products.mccormick(box))
        rows, columns, values, levels = self.products.equations(planes)
        heights = -np.outer(levels, self.one)
        np.add.at(heights, rows, values[:, None] * self.terms[columns])
        by_product = heights.reshape(4, -1, len(self.one)).swapaxes(0, 1)
        return np.vstack(by_product * np.array([[1], [1], [-1], [-1]]))

    def _ir_rows(self, box: Box) -> Iterator[Floats]:
        """An agent does as well as by buying nothing, or what it might buy unaided in the box."""
        for group, payoff in zip(self.instance.groups, self._payoffs, strict=True):
            yield payoff
            for j, form in enumerate(self._returns(group)):
                wanted = np.linspace(box.lower[j], box.upper[j], 3) / group.costs[j] / 2
                outlays = (
                    {self.budget} if self.power == 1 else set(np.minimum(wanted, math.sqrt(self.budget)))
                )
                yield from (payoff - m * form + m**self.power * self.one for m in sorted(outlays))


def _inverse_root(matrix: Floats, unit: Floats, scale: float = 1.0) -> tuple[Floats, Floats]:
    """R with R' matrix R = I, and the singular directions, along which R reaches a fixed way."""
    values, vectors = np.linalg.eigh(scale * matrix / np.outer(unit, unit))
    singular = values <= SUM_ROUNDING * max(values.max(), 1.0)
    values = np.where(singular, _STAND_IN_VARIANCE, values) / scale
    return vectors / np.sqrt(values) / unit[:, None], vectors[:, singular]
