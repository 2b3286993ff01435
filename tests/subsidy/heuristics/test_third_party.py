import pytest

import milp_mech as mm
from milp_mech.subsidy.heuristics import (
    algorithm_2,
    algorithm_3,
    heuristics,
    theorem_6_1,
    theorem_6_4,
)
from tests.builders.subsidy import DEARER, regression, simple, spec, with_groups
from tests.subsidy.heuristics.proposals import proposed


@pytest.mark.parametrize("problem", ["classification", "regression"])
def test_theorem_6_1_spends_the_surplus_on_more_quality(problem):
    base, selfish = (
        (spec(costs=(7, 4)), algorithm_2) if problem == "classification" else (regression(), algorithm_3)
    )
    base["groups"]["all"]["likelihood" if problem == "classification" else "share"] = (
        {"x": [0, 0.5, 0.6], "y": [0.5, 0.5, 1]} if problem == "classification" else 1
    )
    instance = mm.load({**base, "design": {"objective": "efficiency"}})
    proposal, result = proposed(theorem_6_1, instance)
    own = proposed(selfish, instance)[1].outcome
    assert proposal.conditions_hold
    assert result.outcome.quality_gain > own.quality_gain
    assert -1e-9 <= result.outcome.surplus < own.surplus


@pytest.mark.parametrize("power", [1, 2])
def test_theorem_6_4_closes_every_gap(power):
    instance = with_groups(
        DEARER, costs=(5, 4), agents={"cost_power": power}, design={"objective": "fairness"}
    )
    proposal, result = proposed(theorem_6_4, instance)
    assert proposal.conditions_hold
    assert not result.violations
    assert list(result.outcome.gaps.values()) == pytest.approx([0, 0, 0], abs=1e-8)


def test_theorem_6_4_says_which_condition_fails():
    design = {"objective": "fairness"}
    costly = {"a": {}, "b": {"costs": {"study": 30, "cheat": 5}}}
    assert "cannot pay" in theorem_6_4(with_groups(costly, design=design)).guarantee
    other = {"a": {}, "b": {**DEARER["b"], "population": {"x": [0, 0.9], "cdf": [0, 1]}}}
    assert "more than costs" in theorem_6_4(with_groups(other, design=design)).guarantee
    with pytest.raises(mm.NotApplicable, match="already equal"):
        theorem_6_4(with_groups({"a": {}, "b": {}}, design=design))


def test_only_the_methods_for_the_problem_are_listed():
    assert list(heuristics(simple())) == ["algorithm-1", "algorithm-2", "algorithm-4"]
    assert list(heuristics(mm.load(regression()))) == ["algorithm-3", "theorem-4.4"]
    third_party = with_groups(DEARER, design={"objective": "efficiency"})
    assert list(heuristics(third_party))[3:] == ["theorem-6.1", "theorem-6.4"]


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_theorem_6_1_serves_other_objectives_but_promises_nothing_for_them(objective):
    proposal, result = proposed(
        theorem_6_1, with_groups(DEARER, costs=(5, 4), design={"objective": objective})
    )
    assert proposal.conditions_hold is False
    assert "covers efficiency and fairness, not the" in proposal.guarantee
    assert result.improvement > 0.01 and not result.violations
