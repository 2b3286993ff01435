"""The orderings of Sections 5 and 6 that exact optima bear out, and those that they contradict."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.game.disadvantage import disadvantages
from milp_mech.subsidy.heuristics import algorithm_2, theorem_6_4
from tests.builders.subsidy import random_spec
from tests.solutions import optimum_of

GAP = 1e-4
DESIGNERS = {"AS-dm": "utility", "AS-eff": "efficiency", "AS-fair": "fairness"}


def two_groups(seed, behind, density=False):
    """Group b has higher costs or lower attributes, and is otherwise like group a."""
    setting = {"attributes": 1, "power": 1, "ties": "recommended", "gaming": "present", "curve": "rising"}
    base, rng = random_spec(seed, density=density, types=4, **setting), np.random.default_rng([seed, 1])
    a = {**base["groups"]["group0"], "share": rng.uniform(1, 4)}
    b, factor = {**a, "share": 1}, rng.uniform(1.05, 1.4)
    if behind == "cost":
        b["costs"] = {action: factor * cost for action, cost in a["costs"].items()}
    else:
        key = "x" if density else "points"
        b["population"] = {**a["population"], key: (np.array(a["population"][key]) + 1 - factor).tolist()}
    return mm.load({**base, "groups": {"a": a, "b": b}})


def outcomes(source):
    """Each designer's proved optimum, and CS."""
    solved = {name: proved(source, aim, GAP / 10) for name, aim in DESIGNERS.items()}
    return {"CS": solved["AS-dm"].baseline, **{name: result.outcome for name, result in solved.items()}}


def proved(source, aim, gap=GAP):
    result = optimum_of(source, {"design.objective": aim}, gap=gap)
    assert result.status == "optimal"
    return result


def lead(outcome, figure):
    first, second = (own[figure] for own in outcome.groups.values())
    return first - second


@pytest.mark.parametrize("seed", range(20))
def test_theorem_5_1_lower_attributes_are_accepted_no_more_often(seed):
    assert lead(mm.evaluate(two_groups(seed, "attributes", seed % 2), {}).outcome, "positive_rate") >= -1e-12


@pytest.mark.parametrize("seed", range(20))
def test_theorem_5_2_no_gap_favours_the_dearer_group(seed):
    instance = two_groups(seed, "cost", seed % 2)
    outcome = mm.evaluate(instance, {}).outcome
    for figure in "positive_rate", "true_positive_rate", "quality_gain":
        assert lead(outcome, figure) >= -1e-12
    study, cheat = instance.groups[0].costs
    assert study <= cheat or outcome.gaps.quality == 0


@pytest.mark.parametrize("name", ["paper-scores", "paper-costs"])
def test_theorems_5_1_and_5_2_on_fico(name):
    outcome = mm.evaluate(name, {}).outcome
    assert lead(outcome, "positive_rate") > 0.01
    assert lead(outcome, "true_positive_rate") > 0.001
    assert outcome.gaps.quality == 0


@pytest.mark.parametrize("behind", ["cost", "attributes"])
@pytest.mark.parametrize("seed", range(2))
def test_theorems_6_1_to_6_3_each_third_party_is_best_at_its_aim(seed, behind):
    own = outcomes(two_groups(seed, behind).source.spec)
    for other in own.values():
        assert own["AS-eff"].quality_gain >= other.quality_gain - GAP
        assert own["AS-fair"].gaps.dp <= other.gaps.dp + GAP
    assert own["AS-dm"].quality_gain >= own["CS"].quality_gain - GAP


def test_theorem_6_4_equal_costs_close_every_gap():
    covered = 0
    for seed in range(30):
        instance = two_groups(seed, "cost", seed % 2)
        proposal = theorem_6_4(instance)
        result = mm.evaluate(instance, proposal.solution)
        assert max(result.outcome.gaps.values()) < 1e-7
        assert proposal.conditions_hold == (not result.violations)
        covered += proposal.conditions_hold
    assert covered >= 5


def test_against_theorem_3_7_overshooting_pays():
    instance = mm.load("overshooting-pays")
    proposal = algorithm_2(instance)
    assert proposal.conditions_hold
    assert proposal.solution["all"] == mm.Offer()
    assert proved("overshooting-pays", "utility").outcome.surplus == pytest.approx(0.175, abs=GAP)


def test_against_theorems_5_1_and_6_3_the_designers_agree():
    assert ("attributes", "b", "a") in disadvantages(mm.load("designers-agree"))
    own = outcomes("designers-agree")
    assert proved("designers-agree", "utility", GAP / 10).outcome.surplus == pytest.approx(0.4, abs=GAP)
    assert [outcome.gaps.dp for outcome in own.values()] == [0, 0, 0, 0]
    # Every label is then positive, so no mechanism gains more.
    assert [own["AS-dm"].quality_gain, own["AS-eff"].quality_gain] == pytest.approx([0.5, 0.5], abs=GAP)


def test_against_theorems_5_3_and_6_2_the_decision_maker_closes_the_gaps():
    assert disadvantages(mm.load("utility-closes-gaps")) == [("cost", "b", "a")]
    result = proved("utility-closes-gaps", "utility")
    assert dict(result.baseline.gaps) == pytest.approx({"dp": 1, "eo": 1, "quality": 0.22})
    assert dict(result.outcome.gaps) == pytest.approx({"dp": 0, "eo": 0, "quality": 0}, abs=10 * GAP)


def test_against_theorem_6_2_efficiency_closes_the_gaps():
    assert disadvantages(mm.load("efficiency-closes-gaps")) == [("cost", "b", "a")]
    own = outcomes("efficiency-closes-gaps")
    assert dict(proved("efficiency-closes-gaps", "utility", GAP / 10).outcome.gaps) == pytest.approx(
        {"dp": 1, "eo": 1, "quality": 0.8}, abs=10 * GAP
    )
    assert own["AS-eff"].quality_gain == pytest.approx(0.8, abs=GAP)  # every label is positive
    assert dict(own["AS-eff"].gaps) == pytest.approx({"dp": 0, "eo": 0, "quality": 0}, abs=10 * GAP)


def test_against_theorem_6_2_the_decision_maker_lowers_quality():
    assert disadvantages(mm.load("utility-lowers-quality")) == [("cost", "b", "a")]
    result = proved("utility-lowers-quality", "utility")
    assert (result.baseline.quality_gain, result.outcome.quality_gain) == pytest.approx((6.5, 1.65), abs=0.01)


def test_theorem_5_3_does_hold_on_fico():
    result = proved("paper-costs", "efficiency")
    assert result.baseline.gaps.quality == 0
    assert lead(result.outcome, "quality_gain") > 1e-3


@pytest.mark.parametrize("name", ["paper-costs", "paper-scores"])
def test_theorems_6_2_and_6_3_do_hold_on_fico(name):
    results = [proved(name, aim) for aim in DESIGNERS.values()]
    baseline, (selfish, efficient, fair) = results[0].baseline, (result.outcome for result in results)
    assert efficient.quality_gain > selfish.quality_gain > baseline.quality_gain
    assert fair.gaps.dp < baseline.gaps.dp <= min(selfish.gaps.dp, efficient.gaps.dp) + GAP
    assert efficient.gaps.quality > selfish.gaps.quality > baseline.gaps.quality
