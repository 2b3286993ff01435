"""Each way in which HiGHS goes wrong, and the adapter's guard. docs/reference/solver.md gives the reasons."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import highspy
import numpy as np
import pyomo.core as pyo
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.search.program import Program

SUBSETS = np.array(list(itertools.product([0, 1], repeat=14)))


def packing(cost, weights, limits, offset=0.0):
    rows, columns = np.nonzero(weights)
    return Program(
        True, cost, np.zeros(len(cost)), np.ones(len(cost)), np.ones(len(cost), dtype=bool),
        rows, columns, weights[rows, columns], np.full(len(limits), -np.inf), limits, offset,
    )  # fmt: skip


def knapsack(seed):
    """Costs, weights and limits, with the subsets that fit."""
    random = np.random.default_rng(seed)
    weights = random.integers(10, 99, (2, 14)).astype(float)
    limits = weights.sum(axis=1) // 2
    return random.uniform(1, 2, 14), weights, limits, SUBSETS[(limits >= SUBSETS @ weights.T).all(axis=1)]


def line(cost=1.0, coefficient=1.0, limit=3.0, domain=pyo.NonNegativeReals):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(domain=domain)
    model.row = pyo.Constraint(expr=coefficient * model.x <= limit)
    model.goal = pyo.Objective(expr=cost * model.x, sense=pyo.maximize)
    return model


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("unit", "offset"), [(1e-7, 0), (1e-12, 0), (1e18, 0), (1, 1e9)])
def test_the_unit_and_constant_of_the_objective_do_not_matter(seed, unit, offset):
    cost, weights, limits, fitting = knapsack(seed)
    answer = highs.solve_program(packing(cost * unit, weights, limits, offset), Clock())
    best = (fitting @ cost).max()
    assert cost @ answer.values == pytest.approx(best, rel=1e-12)
    assert answer.bound == pytest.approx(best * unit + offset, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_small_costs_count_beside_large_ones(seed):
    cost, weights, limits, fitting = knapsack(seed)
    cost[1:] *= 1e-7
    answer, best = highs.solve_program(packing(cost, weights, limits), Clock()), (fitting @ cost).max()
    assert answer.objective == pytest.approx(best, abs=2e-10)
    assert answer.bound >= best - 2e-10


def test_a_given_size_keeps_a_penalty_from_hiding_the_other_costs():
    cost, weights, limits, fitting = knapsack(0)
    cost[0] = -1e14
    answer = highs.solve_program(packing(cost, weights, limits), Clock(), size=1.0)
    assert answer.objective == pytest.approx((fitting @ cost).max())


@pytest.mark.parametrize("unit", [1e-7, 1e-10, 1e-14])
def test_rows_in_a_tiny_unit_still_bind(unit):
    assert highs.solve(line(coefficient=unit, limit=3 * unit), Clock()).objective == pytest.approx(3)


@pytest.mark.parametrize(
    "change",
    [
        {"values": np.array([math.nan])},
        {"values": np.array([1e16])},
        {"cost": np.array([math.nan])},
        {"cost": np.array([math.inf])},
        {"offset": math.nan},
        {"squares": np.array([math.nan])},
        {"row_upper": np.array([math.nan])},
        {"lower": np.array([math.nan])},
    ],
)
def test_nan_and_huge_numbers_are_refused(change):
    with pytest.raises(mm.InputError, match="NaN"):
        highs.solve_program(replace(packing(np.ones(1), np.ones((1, 1)), np.ones(1)), **change), Clock())


@pytest.mark.parametrize("option", [{"mip_rel_gpa": 0.1}, {"presolve": "maybe"}, {"mip_rel_gap": -1.0}])
def test_a_misspelt_option_is_an_error(option):
    with pytest.raises(mm.SolverError, match=next(iter(option))):
        highs.solve(line(), Clock(), **option)


def test_a_model_with_every_variable_fixed_has_its_rows_checked():
    model = line(cost=2)
    model.x.fix(3)
    answer = highs.solve(model, Clock())
    assert (answer.status, answer.objective, answer.bound) == (mm.Status.OPTIMAL, 6, 6)
    model.x.fix(4)
    assert highs.solve(model, Clock()).status == mm.Status.INFEASIBLE


@pytest.mark.parametrize("domain", [pyo.NonNegativeReals, pyo.NonNegativeIntegers])
def test_unbounded_is_told_from_infeasible(domain):
    with pytest.raises(mm.SolverError, match="unbounded"):
        highs.solve(line(coefficient=-1, domain=domain), Clock())
    assert highs.solve(line(limit=-1, domain=domain), Clock()).status == mm.Status.INFEASIBLE


def test_integers_come_back_whole_and_the_relaxation_need_not():
    model = line(coefficient=0.1, limit=0.35, domain=pyo.NonNegativeIntegers)
    assert highs.solve(model, Clock()).objective == model.x.value == 3
    assert highs.solve(model, Clock(), relaxed=True).objective == pytest.approx(3.5)


def test_a_row_that_is_not_linear_is_named():
    model = line()
    model.curve = pyo.Constraint(expr=model.x**2 <= 1)
    with pytest.raises(mm.InputError, match="curve: is not linear"):
        highs.solve(model, Clock())


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("unit", [1, 1e-5, 300])
def test_a_dual_is_the_change_in_the_objective_for_a_unit_of_the_limit(sign, unit):
    def solved(limit):
        model = line(cost=7 * sign, coefficient=2 * unit, limit=limit)
        model.goal.sense = pyo.maximize if sign > 0 else pyo.minimize
        return highs.solve(model, Clock())

    before, after = solved(unit), solved(2 * unit)
    assert before.duals[0] == pytest.approx((after.objective - before.objective) / unit)
    assert before.duals[0] * sign > 0


class Impatient(Clock):
    """Stands for Ctrl-C: interrupted once HiGHS has polled it often enough to have a solution."""

    polls = 0

    @property
    def expired(self):
        self.polls += 1
        self.interrupted = self.polls > 30
        return self.interrupted


def hard_packing():
    weights = np.random.default_rng(0).integers(1, 1000, (10, 120)).astype(float)
    return packing(weights.mean(axis=0) + 50, weights, weights.sum(axis=1) // 2)


def test_an_interrupt_keeps_the_incumbent_and_the_bound():
    program = hard_packing()
    answer = highs.solve_program(program, Impatient.lasting(30))
    assert answer.status == mm.Status.INTERRUPTED
    assert 0.95 * answer.bound < answer.objective < answer.bound
    assert (
        np.bincount(program.rows, program.values * answer.values[program.columns]) <= program.row_upper
    ).all()


def test_no_time_gives_no_claim():
    answer = highs.solve_program(hard_packing(), Clock(deadline=0))
    assert (answer.status, answer.bound) == (mm.Status.TIME_LIMIT, None)


def test_threads_give_the_same_answers_beside_a_running_scheduler():
    programs = [packing(*knapsack(seed)[:3]) for seed in range(6)]
    alone = [highs.solve_program(program, Clock()).values.tolist() for program in programs]

    def beside_another_solver(program):
        other = highspy.Highs()
        other.silent()
        other.setOptionValue("threads", 2)
        other.maximize(other.addIntegral(lb=0, ub=1))
        return highs.solve_program(program, Clock()).values.tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(beside_another_solver, programs)) == alone


def test_highs_prints_nothing(capfd):
    highs.solve_program(packing(*knapsack(0)[:3]), Clock())
    assert capfd.readouterr() == ("", "")
