"""Each method keeps its promise wherever it says that its conditions hold."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.heuristics import (
    algorithm_1,
    algorithm_2,
    algorithm_3,
    theorem_4_4,
)
from tests.builders.people import SHARED
from tests.builders.subsidy import regression, simple, tangled_spec
from tests.subsidy.heuristics.proposals import convex, proposed

CASES = SHARED / "cases" / "subsidy"
TRIANGLE = {"x": [0, 0.5, 0.6, 0.7, 0.8, 1], "y": [0.4, 0.5, 0.55, 0.65, 0.9, 1]}


@pytest.mark.parametrize("method", [algorithm_1, algorithm_2])
def test_algorithms_1_and_2_find_the_triangle(method):
    proposal, result = proposed(method, simple(0.8, (5.9, 4), likelihood=TRIANGLE))
    assert proposal.conditions_hold
    assert proposal.solution["all"].cap == pytest.approx(1.9 / 6)
    assert result.outcome.surplus == pytest.approx(0.06 / 6 / 2)


@pytest.mark.parametrize("method", [algorithm_1, algorithm_2])
def test_a_convex_likelihood_never_loses_money(method):
    runs = [proposed(method, convex(seed)) for seed in range(60)]
    assert all(proposal.conditions_hold for proposal, _ in runs)
    surpluses = np.array([result.outcome.surplus for _, result in runs])
    assert surpluses.min() >= -1e-12
    assert (surpluses > 1e-6).sum() >= 20


def test_algorithm_1_never_loses_money_with_other_weights():
    surpluses = []
    for seed in range(60):
        base, rng = tangled_spec(seed, types=30), np.random.default_rng(seed)
        base |= {"quality": rng.uniform(0.5, 1, 3).tolist(), "payoffs": {"true_positive": 30}}
        base["rule"]["weights"] = [0.5, 0.4, 0.1]
        base["groups"]["group0"]["likelihood"] = {"x": [0, 0.5, 1, 8], "y": [0, 0.02, 0.08, 1]}
        proposal, result = proposed(algorithm_1, mm.load(base))
        assert proposal.conditions_hold
        surpluses.append(result.outcome.surplus)
    assert min(surpluses) >= -1e-12
    assert np.count_nonzero(np.array(surpluses) > 1e-6) >= 10


@pytest.mark.parametrize("method", [algorithm_1, algorithm_2])
def test_without_its_recommendation_the_offer_can_lose(method):
    steep = {"x": [0, 0.75, 0.8], "y": [0.6, 0.6, 0.9]}
    proposal, result = proposed(
        method, simple(0.8, (6, 4), likelihood=steep, agents={"ties": "most-improving"})
    )
    assert proposal.conditions_hold is False
    assert "recommendation" in proposal.guarantee
    assert result.outcome.subsidy > proposed(method, simple(0.8, (6, 4), likelihood=steep))[1].outcome.subsidy


def test_a_concave_likelihood_is_reported():
    proposal = algorithm_2(simple(0.8))
    assert proposal.conditions_hold is False
    assert "not convex" in proposal.guarantee


def test_an_agent_who_exactly_fits_the_cap_improves():
    points = {"points": [[0.55], [0.8 - 1 / 6], [0.7]]}
    _, result = proposed(algorithm_1, simple(0.8, (5.9, 4), points, TRIANGLE))
    assert (result.outcome.take_up, result.outcome.surplus) == pytest.approx((2 / 3, 0.06 / 3))


@pytest.mark.skipif(not CASES.is_dir(), reason="needs the FICO tables")
@pytest.mark.parametrize(
    ("name", "surplus"),
    [("fico-linear", 0), ("fico-squared", 0.002305), ("fico-partial", 0.000243), ("fico-deep", 0.003007)],
)
def test_algorithm_2_on_fico(name, surplus):
    _, result = proposed(algorithm_2, mm.load(CASES / f"{name}.toml"))
    assert result.outcome.surplus == pytest.approx(surplus, abs=1e-5)


def test_theorem_4_4_matches_its_closed_form_and_algorithm_3_comes_close():
    instance = mm.load(regression(costs=(0.8, 0.5)))
    proposal, result = proposed(theorem_4_4, instance)
    alpha = 1 - 0.6 / 8
    assert proposal.conditions_hold
    assert result.outcome.surplus == pytest.approx((2 * alpha - alpha**2) * 4 - 0.6 * alpha)
    assert 0 <= result.objective - proposed(algorithm_3, instance)[1].objective <= 4 * 0.005**2 + 1e-12


def test_theorem_4_4_clips_a_negative_alpha():
    assert theorem_4_4(mm.load(regression(costs=(9, 0.9)))).solution["all"] == mm.Offer()


def test_algorithm_3_moves_idle_agents():
    base = regression(costs=(0.6, 0.9), weights=0.5, budget=2.0)
    base["groups"]["all"]["population"] = {"points": [[-4.0]]}
    _, result = proposed(algorithm_3, mm.load(base))
    # Each unit of study removes 0.5 from a bias of 2 and costs 0.1, so 3.8 units are best.
    assert (result.baseline.quality_gain, result.outcome.quality_gain) == pytest.approx((0, 3.8))


@pytest.mark.parametrize("seed", range(20))
def test_any_offer_of_algorithm_3_gains(seed):
    proposal, result = proposed(algorithm_3, mm.random_instance("regression", seed))
    offered = any(offer.discount for offer in proposal.solution.values())
    assert not proposal.conditions_hold or (result.outcome.surplus > 0) == offered
