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
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.reading.reweighting import admissible_rows, effects
from milp_mech.subsidy.weights import cones

# A variance below this share of the largest, in standard units, leaves a direction of weights unbounded.
_SINGULAR = 1e-9


class Product(NamedTuple):
    value: Floats
    first: int  # the positions of its factors
    second: int
    share: float  # of its group


@dataclass(frozen=True, eq=False)
class Regime:
    """Forms that are at least 0, and above 0 where a tie would go elsewhere; and factors that are fixed."""

    weak: list[Floats] = field(default_factory=list)
    strict: list[Floats] = field(default_factory=list)
    fixed: dict[int, float] = field(default_factory=dict)


class Relaxation:
    """Holds every solution whose loss, less the noise, is at most `worst`. Variables lie in [-1, 1]."""

    def __init__(self, instance: SubsidyInstance, worst: float, with_mechanism: bool) -> None:
        self.instance, self.worst, self.with_mechanism = instance, worst, with_mechanism
        self.worst_error = worst / instance.error_cost
        self.power, count = instance.cost_power, len(instance.quality)
        hurdles = (self.power == 2 and with_mechanism) * int(1 + (~instance.improves).sum())
        size = count + len(instance.groups) * (2 * len(instance.actions) + 2 * self.power + hurdles)
        self._unused = iter(range(count, size))
        self.one, self.linear, self.squares = np.eye(1, size + 1, size)[0], np.zeros(size + 1), np.zeros(size)
        self.factors: list[Floats] = []
        self.ranges: list[tuple[float, float]] = []
        self.products: list[Product] = []
        self.rows: list[Floats] = []
        self.equalities: list[Floats] = []
        self.regimes: list[list[Regime]] = []
        self._payoffs: list[Floats] = []

        axes, variances, self.complete = self._ellipsoid()
        self.squares[:count] = instance.error_cost * variances
        self.weights = np.hstack([axes, np.zeros((count, size - count)), instance.quality[:, None]])
        self.rows += list(admissible_rows(instance) @ self.weights)
        for form in effects(instance) @ self.weights:
            radius = float(np.linalg.norm(form[:-1]))
            self._factor(form, max(form[-1] - radius, 0.0), max(form[-1] + radius, 0.0))
        self._add_limits(*np.array([self._add_group(group) for group in instance.groups]).transpose(1, 0, 2))

    def _ellipsoid(self) -> tuple[Floats, Floats, bool]:
        """Axes that span all weights worth trying, the variance along each, and whether that is proved."""
        instance, moves, error = self.instance, effects(self.instance), self.worst_error
        spread = sum(group.share * group.covariance for group in instance.groups) + np.zeros((1, 1))
        means = sum(group.share * np.outer(group.mean, group.mean) for group in instance.groups)
        unit = np.sqrt(np.where(np.diag(spread) > 1e-18 * np.diag(means), np.diag(spread), np.diag(means)))
        unit = np.where(unit > 0, unit, cones.reach(instance, instance.groups[0]))
        root, unbounded = _inverse_root(spread, unit)
        # The bias of a group is at most its error and the most that responses add to it.
        scores = moves @ instance.quality + np.linalg.norm(moves @ root, axis=1) * math.sqrt(error)
        shift = max(
            self._most_spent(group, scores)[1]
            * ((abs(scores) + abs(instance.quality_effects)) / group.costs).max()
            for group in instance.groups
        )
        acts_on_unbounded = (np.abs(moves / unit @ unbounded) > _SINGULAR * np.abs(moves / unit).max()).any()
        metric = spread + means * error / (math.sqrt(error) + shift) ** 2
        root, unbounded = _inverse_root(metric / (2 * error), unit, 2 * error)
        variances, turn = np.linalg.eigh(root.T @ spread @ root)
        return root @ turn, np.maximum(variances, 0.0), not (acts_on_unbounded or unbounded.size)

    def _most_spent(self, group: Group, scores: Floats) -> tuple[float, float]:
        """Limits on `net` and `gross`, given limits on the actions' scores."""
        design, budget, power = self.instance.design, self.instance.budget or math.inf, self.power
        best = max(float((scores / group.costs).max()), 0.0)
        if not self.with_mechanism or not self.instance.improves.any():
            return (budget, budget) if power == 1 else (min(best / 2, math.sqrt(budget)),) * 2
        paid = min(self.worst, math.inf if design.max_subsidy is None else design.max_subsidy) / group.share
        # No agent spends more than the score that it gains: net^2 <= best sqrt(net^2 + paid).
        worth = math.sqrt(best**2 / 2 + math.sqrt(best**4 / 4 + best**2 * paid))
        net = budget if power == 1 else min(math.sqrt(budget), worth)
        return net, min((net**power + paid) ** (1 / power), net / (1 - design.max_discount))

    def _variable(self, size: float) -> Floats:
        return size * np.eye(1, len(self.one), next(self._unused))[0]

    def _factor(self, form: Floats, low: float, high: float) -> int:
        self.factors.append(form)
        self.ranges.append((low, high))
        return len(self.factors) - 1

    def _product(self, first: int, second: int, share: float) -> Floats:
        value = self._variable(self.ranges[first][1] * self.ranges[second][1])
        self.products.append(Product(value, first, second, share))
        return value

    def _add_group(self, group: Group) -> tuple[Floats, Floats]:
        """Returns the group's subsidy and its gain in quality."""
        instance, count = self.instance, len(self.instance.actions)
        most_net, most_gross = self._most_spent(group, np.array(self.ranges[:count])[:, 1])
        limits = np.where(instance.improves, most_gross, most_net)
        own = [self._factor(self._variable(limit), 0.0, limit) for limit in limits]
        spent = np.array([self.factors[position] for position in own])
        score = sum(
            self._product(j, own[j], group.share / group.costs[j]) / group.costs[j] for j in range(count)
        )
        gross = spent.sum(axis=0)
        net = self._variable(most_net) if self.with_mechanism else gross
        outlays = [self._factor(net, 0.0, most_net), self._factor(gross, 0.0, most_gross)]
        cost, price = (self._product(i, i, group.share) for i in outlays) if self.power == 2 else (net, gross)
        paid, quality = (price - cost) * self.with_mechanism, instance.quality_effects / group.costs @ spent
        deepest = instance.design.max_discount * instance.improves @ spent
        self.rows += [gross - net, deepest - (gross - net), paid]
        self.linear += group.share * paid

        miss = self._variable(math.sqrt(self.worst_error / group.share))
        bias = group.mean @ self.weights - (group.mean @ instance.quality) * self.one
        self.equalities.append(bias + score - quality - miss)
        self.squares[miss.argmax()] = self.worst
        self._payoffs.append(score - cost)
        if not self.with_mechanism:
            regimes = self._unaided_regimes(group, own)
        elif self.power == 1:
            regimes = self._linear_regimes(group, own, outlays[0])
        else:
            regimes = self._squared_regimes(group, own, outlays, np.asarray(score))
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

    def _unaided_regimes(self, group: Group, own: list[int]) -> Iterator[Regime]:
        """Ties go to the most quality, and then to acting."""
        returns, quality = self._returns(group), self.instance.quality_effects / group.costs
        budget, idle = self.instance.budget or math.inf, dict.fromkeys(own, 0.0)
        if self.power == 1:
            returns, quality = np.vstack([returns, self.one]), np.r_[quality, -1e-300]
        for j in range(len(returns)):
            loses = quality > quality[j] + 1e-9 * abs(quality[j])
            cone = Regime(list(returns[j] - returns[~loses]), list(returns[j] - returns[loses]), idle)
            if self.power == 1:
                yield replace(cone, fixed=idle | dict.fromkeys(own[j : j + 1], budget))
                continue
            slack = returns[j] / 2 - self.factors[own[j]]
            others = {position: 0.0 for position in own if position != own[j]}
            yield replace(cone, weak=[*cone.weak, slack, -slack], fixed=others)
            if math.sqrt(budget) <= self.ranges[own[j]][1]:
                yield replace(cone, weak=[*cone.weak, slack], fixed=idle | {own[j]: math.sqrt(budget)})

    def _gaming_cones(
        self, group: Group, own: list[int]
    ) -> Iterator[tuple[int, list[Floats], dict[int, float]]]:
        """Only the best gaming is bought. Yields each, the cone where it is the best, and the others at 0."""
        returns, gaming = self._returns(group), np.flatnonzero(~self.instance.improves).tolist()
        for k in gaming:
            yield k, list(returns[k] - returns[gaming]), {own[j]: 0.0 for j in gaming if j != k}

    def _linear_regimes(self, group: Group, own: list[int], net: int) -> Iterator[Regime]:
        """Gaming leaves the subsidy as it is, so it takes the rest of the budget if it repays its cost."""
        returns, gaming = self._returns(group), np.flatnonzero(~self.instance.improves)
        yield Regime(list(self.one - returns[gaming]), fixed={own[k]: 0.0 for k in gaming})
        for k, cone, others in self._gaming_cones(group, own):
            yield Regime([*cone, returns[k] - self.one], fixed=others | {net: self.ranges[net][1]})

    def _squared_regimes(
        self, group: Group, own: list[int], outlays: list[int], score: Floats
    ) -> Iterator[Regime]:
        """Gaming is bought until its return meets the hurdle, unless the budget runs out first."""
        net, gross = outlays
        both = self._factor(
            self.factors[net] + self.factors[gross], 0.0, self.ranges[net][1] + self.ranges[gross][1]
        )
        hurdle = score + 2 * self._product(net, gross, group.share)
        most = math.sqrt(self.instance.budget or math.inf)
        spends_all = [{net: most}] if most <= self.ranges[net][1] else []
        idle, shortfalls = {}, []
        for k, cone, others in self._gaming_cones(group, own):
            lead = self._product(k, both, group.share / group.costs[k]) / group.costs[k] - hurdle
            idle[own[k]] = 0.0
            shortfalls.append(-lead)
            yield Regime([*cone, lead, -lead], fixed=others)
            yield from (Regime([*cone, lead], fixed=others | spent) for spent in spends_all)
        yield Regime(shortfalls, fixed=idle)
        yield from (Regime(fixed=idle | spent) for spent in spends_all if idle)

    def rows_on(self, box: Floats) -> Iterator[Floats]:
        """The forms that are at least 0 only within a box, which has one row for each factor."""
        for value, i, j, _ in self.products:
            for a, b in (0, 0), (1, 1), (0, 1), (1, 0):
                plane = (
                    box[j, b] * self.factors[i]
                    + box[i, a] * self.factors[j]
                    - box[i, a] * box[j, b] * self.one
                )
                yield value - plane if a == b else plane - value
        budget = self.instance.budget or math.inf
        for group, payoff in zip(self.instance.groups, self._payoffs, strict=True):
            yield payoff
            for j, form in enumerate(self._returns(group)):
                wanted = np.linspace(box[j, 0], box[j, 1], 3) / group.costs[j] / 2
                for outlay in (
                    [budget] if self.power == 1 else np.unique(np.minimum(wanted, math.sqrt(budget)))
                ):
                    yield payoff - outlay * form + outlay**self.power * self.one


def _inverse_root(matrix: Floats, unit: Floats, scale: float = 1.0) -> tuple[Floats, Floats]:
    """R with R' matrix R = I, and the singular directions, along which R reaches a fixed way."""
    values, vectors = np.linalg.eigh(scale * matrix / np.outer(unit, unit))
    singular = values <= 1e-13 * max(values.max(), 1.0)
    values = np.where(singular, 1e-4, values) / scale
    return vectors / np.sqrt(values) / unit[:, None], vectors[:, singular]
