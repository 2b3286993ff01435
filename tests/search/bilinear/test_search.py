"""Spatial branch and bound on small programs, against a grid."""

import math

import numpy as np
import pytest
from pyomo.core import Any, Binary, ConcreteModel, Constraint, Objective, Var, VarList, maximize

from milp_mech.core.settings import Clock
from milp_mech.search.best_first import Incumbent
from milp_mech.search.bilinear.relaxation import Bilinear, times
from milp_mech.search.bilinear.search import Roles, SpatialSearch
from milp_mech.search.bilinear.tightening import fbbt, obbt, reduced_cost_fixing
from milp_mech.search.products import NO_PLANES

GAP = 1e-6


def saddle(seed, least_product=-1.0):
    """A program in x, y and a switch that allows x + y above 1; and its solutions on a grid, one a row."""
    gains = np.random.default_rng(seed).normal(size=6)
    model = ConcreteModel()
    model.x, model.y, model.switch = Var(bounds=(0, 2)), Var(bounds=(-1, 1)), Var(domain=Binary)
    model.product, model.products = VarList(), Constraint(Any)
    xy, xx, yy = (times(model, *pair) for pair in ((model.x, model.y), [model.x] * 2, [model.y] * 2))
    model.sum = Constraint(expr=model.x + model.y <= 1 + model.switch)
    model.ring = Constraint(expr=xx + yy >= 0.5)
    model.floor = Constraint(expr=xy >= least_product)
    terms = (model.x, model.y, model.switch, xy, xx, yy)
    model.objective = Objective(expr=sum(g * t for g, t in zip(gains, terms, strict=True)), sense=maximize)
    x, y, switch = (axis.ravel() for axis in np.mgrid[0:2:201j, -1:1:201j, 0:2])
    feasible = (x + y <= 1 + switch) & (x**2 + y**2 >= 0.5) & (x * y >= least_product)
    return Bilinear.of(model)[0], np.column_stack([x, y, switch, x * y, x**2, y**2])[feasible]


def search_of(problem, clock=None):
    factors = np.arange(6) < 2
    roles = Roles(factors, factors, np.zeros(6, bool))
    return SpatialSearch(problem, roles, Incumbent(lambda value: GAP), clock or Clock())


@pytest.mark.parametrize("seed", range(8))
def test_the_gap_closes_at_a_solution_that_no_point_beats(seed):
    problem, grid = saddle(seed)
    search = search_of(problem)
    bound, best = search.run(), search.incumbent
    assert (grid @ problem.program.cost).max() - 1e-12 <= bound <= best.value + GAP
    assert np.abs(problem.products.errors(best.solution)).max() < 1e-10


def test_a_program_that_only_its_relaxation_can_meet_has_no_solution():
    search = search_of(saddle(0, least_product=1.01)[0])
    assert search.run() == -math.inf and search.incumbent.solution is None


@pytest.mark.parametrize(("nodes", "clock"), [(0, Clock()), (2, Clock()), (math.inf, Clock(0.0))])
def test_a_search_that_is_cut_short_keeps_a_bound(nodes, clock):
    for problem, grid in map(saddle, range(4)):
        assert search_of(problem, clock).run(nodes) >= (grid @ problem.program.cost).max() - 1e-12


@pytest.mark.parametrize("seed", range(8))
def test_tightening_keeps_every_good_solution(seed):
    problem, grid = saddle(seed)
    values = grid @ problem.program.cost
    least = np.quantile(values, 0.99)
    box = obbt(problem, fbbt(problem, problem.box, least), NO_PLANES, least, Clock())
    box = reduced_cost_fixing(problem, box, problem.relax(box, NO_PLANES, Clock()), least)
    good = grid[values >= least]
    assert (box.lower - 1e-9 <= good).all() and (good <= box.upper + 1e-9).all()
    assert box.width.sum() < problem.box.width.sum()
