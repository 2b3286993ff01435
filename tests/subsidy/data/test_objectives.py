"""The objectives on welfare, against closed forms and against the same problems posed as added rows."""

from dataclasses import replace

import pytest
from pyomo.core import Constraint

import milp_mech as mm
from milp_mech.subsidy.data.objectives import Objective
from tests.builders.subsidy import LINEAR, simple, with_groups

FLAT = {"x": [0, 1], "y": [0.5, 0.5]}


def one_type(score):
    return {"points": [[score]], "weights": [1]}


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_all_funds_reach_an_agent_whose_choice_earns_nothing(objective):
    """It is 0.1 short, and studies anyway for 0.2. Its label stays a coin flip, so only the funds can pay."""
    design = {"objective": objective, "funds": 0.05}
    result = mm.solve(simple(costs=(2, 4), population=one_type(0.5), likelihood=FLAT, design=design))
    assert result.status == "optimal" and result.objective == pytest.approx(1 - 0.2 + 0.05, abs=1e-6)


@pytest.mark.parametrize(
    ("funds", "least"),
    [(0.05, 0.4 + 0.1), (0.3, 0.8 + 0.1)],
    ids=["all goes to the poorer group", "both rise once they are level"],
)
def test_worst_off_levels_up(funds, least):
    groups = {"near": {"population": one_type(0.5)}, "far": {"population": one_type(0.3)}}
    design = {"objective": "worst-off", "funds": funds}
    result = mm.solve(with_groups(groups, costs=(2, 4), likelihood=FLAT, design=design))
    assert result.status == "optimal" and result.objective == pytest.approx(least, abs=1e-5)
    assert result.objective == min(group["welfare"] for group in result.outcome.groups.values())


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_no_mechanism_meets_rows_that_ask_for_more(objective):
    groups = {"a": {"population": one_type(0.45)}, "b": {"population": one_type(0.4), "share": 0.5}}
    best = mm.solve(with_groups(groups, design={"objective": objective}))
    assert best.status == "optimal" and best.improvement > 0.01 and best.outcome.surplus >= -1e-9

    def at_least(level):
        def extend(model):
            figures = [model.welfare] if objective == "welfare" else list(model.group_welfare.values())
            model.enough = Constraint(range(len(figures)), rule=lambda _, k: figures[k] >= level)

        return mm.solve(with_groups(groups), extend=extend, gap=1e-3).status

    assert (at_least(best.objective - 1e-3), at_least(best.objective + 1e-3)) == ("optimal", "infeasible")


@pytest.mark.parametrize(
    ("objective", "stakes"), [("worst-off", 1e-11), ("welfare", 1e-11), ("welfare", 3e5)]
)
def test_stakes_far_from_the_reward_do_not_hide_the_optimum(objective, stakes):
    """With no label to change, the funds are all that can be paid, and the stakes play no part."""
    groups = {"near": {"population": one_type(0.5)}, "far": {"population": one_type(0.3)}}
    terms = {"design": {"objective": objective, "funds": 0.05}, "costs": (2, 4), "likelihood": FLAT}
    payoffs = {"true_positive": stakes, "true_negative": stakes}
    result = mm.solve(with_groups(groups, payoffs=payoffs, **terms))
    expected = {"welfare": 0.6 + 0.05, "worst-off": 0.4 + 0.1}[objective]
    assert result.status == "optimal" and result.objective == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("objective", "distance"), [("welfare", 0.15), ("worst-off", 0.2)])
def test_huge_stakes_pay_for_the_deepest_discount(objective, distance):
    """Both types would cheat. At 99% off, each studies for a hundredth of 5 a unit."""
    groups = {"near": {"population": one_type(0.5)}, "far": {"population": one_type(0.4)}}
    terms = {"design": {"objective": objective}, "payoffs": {"true_positive": 1e9, "true_negative": 1e9}}
    result = mm.solve(with_groups(groups, costs=(5, 4), likelihood=LINEAR, **terms))
    assert result.status == "optimal" and result.objective == pytest.approx(1 - 0.05 * distance, abs=1e-5)


def test_an_objective_equals_its_name():
    assert simple().design.objective == "utility" != simple(design={"objective": "welfare"}).design.objective


class Approvals(Objective):
    name, label, benefit = "approvals", "take-up", "reaches anyone"
    reads = ("take_up",)

    def first(self, accounts):
        return accounts.total["take_up"]

    def second(self, accounts):
        return accounts.surplus

    def sizes(self, scales):
        return 1.0, scales.money


def test_one_class_is_a_whole_objective():
    """Of the two types, one is within reach unaided, and the funds bring the other within reach too."""
    types = {"points": [[0.5], [0.05]], "weights": [1, 1]}
    instance = simple(costs=(2, 4), population=types, likelihood=FLAT, design={"funds": 0.1})
    result = mm.solve(replace(instance, design=replace(instance.design, objective=Approvals())))
    assert (result.status, result.objective) == ("optimal", 1.0)


def test_an_unknown_objective_is_refused_with_the_choices():
    with pytest.raises(mm.InputError, match=r"design\.objective.*'welfare' or 'worst-off'"):
        simple(design={"objective": "wellfare"})
