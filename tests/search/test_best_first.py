"""The loop on knapsacks, against enumeration."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest

from milp_mech.core.settings import Clock
from milp_mech.search import lexicographic
from milp_mech.search.best_first import BestFirst, Incumbent, Leaf


class Packings(NamedTuple):
    """Some choices of the first items."""

    bound: float
    choices: list


class Knapsack:
    def __init__(self, seed, gap=0.0, **options):
        self.values, self.weights = np.random.default_rng(seed).integers(1, 9, (2, 10))
        self.incumbent = Incumbent(lambda value: gap)
        self.tree = BestFirst(self.expand, self.incumbent, **options)
        self.tree.add([Packings(math.inf, [()])])

    def fits(self, choice):
        return self.weights[: len(choice)] @ choice <= 20

    def optimum(self):
        return max(
            self.values @ choice for choice in itertools.product((0, 1), repeat=10) if self.fits(choice)
        )

    def expand(self, node):
        for choice in filter(self.fits, ((*start, take) for start in node.choices for take in (0, 1))):
            value = self.values[: len(choice)] @ choice
            self.incumbent.offer(choice, value)
            if len(choice) < 10:
                yield Packings(value + self.values[len(choice) :].sum(), [choice])


def joined(nodes):
    return Packings(nodes[0].bound, [choice for node in nodes for choice in node.choices])


@pytest.mark.parametrize("options", [{}, {"newest_first": True}, {"batch": 7, "join": joined}])
@pytest.mark.parametrize("seed", range(3))
def test_it_proves_the_optimum(seed, options):
    problem = Knapsack(seed, **options)
    assert problem.tree.run() == problem.incumbent.value == pytest.approx(problem.optimum())


def test_a_gap_saves_steps_and_keeps_the_bound():
    exact, rough = Knapsack(0), Knapsack(0, gap=12.0)
    assert exact.tree.run() <= rough.tree.run() <= rough.incumbent.value + 12
    assert rough.tree.steps < exact.tree.steps


def test_the_bound_holds_after_every_step():
    bounds = []
    problem = Knapsack(1, progress=bounds.append)
    problem.tree.run()
    assert bounds == sorted(bounds, reverse=True) and bounds[-1] == pytest.approx(problem.optimum())


@pytest.mark.parametrize(
    ("options", "limits"),
    [({"capacity": 3}, {}), ({"clock": Clock(0.0)}, {}), ({}, {"steps": 4}), ({}, {"until": lambda: True})],
)
def test_a_stopped_search_is_open_and_keeps_a_valid_bound(options, limits):
    problem = Knapsack(2, **options)
    assert problem.tree.run(**limits) > problem.optimum() and problem.tree.is_open


def test_a_leaf_keeps_its_bound():
    tree = BestFirst(lambda node: [Leaf(node.bound - 1)], Incumbent(value=2.0))
    tree.add([Packings(5.0, [])])
    assert tree.run() == 4 and not tree.is_open


def test_a_bound_at_the_worst_value_rules_everything_out():
    tree = BestFirst(lambda node: [Packings(node.bound - 1, [])], Incumbent(worst=-3.0))
    tree.add([Packings(0.0, [])])
    assert tree.run() == -3 and tree.steps == 3


class Listed:
    """Pairs of a first and a second objective."""

    def __init__(self, pairs, which=0):
        self.pairs, self.which, self.incumbent = pairs, which, Incumbent(lambda value: 1.0)

    def run(self):
        for pair in self.pairs:
            self.incumbent.offer(pair, pair[self.which])
        return self.incumbent.value

    def among(self, least):
        return Listed([pair for pair in self.pairs if pair[0] >= least], 1)


@pytest.mark.parametrize(("give", "best"), [(0.0, (5.0, 2)), (0.2, (4.9, 3)), (1.0, (4.0, 4))])
def test_the_second_objective_costs_the_first_only_its_share_of_the_gap(give, best):
    pairs = [(5.0, 1), (5.0, 2), (4.9, 3), (4.0, 4), (0.0, 9)]
    assert lexicographic.optimise(Listed(pairs), give) == (best, 5.0)
