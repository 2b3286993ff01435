"""No factors in the box give less than a guarantee, and some give about as little."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.figures import gaps
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.game.guarantee.search import MOST_LEEWAY
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY, Guarantee
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import unaided
from tests.builders.by_person import density_spec, drawn_offer, mixed_spec, mixed_switches
from tests.builders.uncertain import as_factors, corners, drawn_factors, drawn_uncertainty, studying

SAFE_OFFER = mm.Offer({"study": 1.3009}, 0.3799)


def play_of(instance, offers):
    named = {
        group.name: offer for group, offer in zip(instance.groups, offers, strict=False) if group.eligible
    }
    return unaided(instance).under(read_mechanism(instance, named))


def check_figures(spec, seed, slack, points=12, accuracy=ACCURACY):
    instance = mm.load(spec | {"uncertainty": drawn_uncertainty(seed, spec)})
    play = play_of(instance, [drawn_offer(seed + g, spec) for g in range(2)])
    worst = Guarantee(play, accuracy).record
    for factors in drawn_factors(instance, points):
        there = play.at(factors)
        assert there.accounts.surplus >= worst["surplus"] - slack
        assert there.accounts.total["subsidy"] <= worst["subsidy"] + slack
        for name in ("quality_gain", "take_up", "welfare"):
            assert there.accounts.total[name] >= worst[name] - slack
        for name, gap in gaps(there.groups).items():
            assert gap <= worst["gaps"][name] + slack
    return play, worst


def assert_is_sharp(play, worst):
    found, hoped = worst["surplus_at_factors"], play.accounts.surplus
    assert found == play.at(as_factors(worst["factors"])).accounts.surplus
    stake = max(abs(hoped), hoped - found, 1e-3 * play.instance.stake)
    assert found - worst["surplus"] <= (MOST_LEEWAY + 1) * worst["accuracy"] * stake


@pytest.mark.parametrize("seed", range(12))
def test_people(seed):
    assert_is_sharp(*check_figures(mixed_spec(seed, people=6), seed, 1e-8))


@pytest.mark.parametrize("seed", range(3))
def test_a_density(seed):
    drawn = {key: mixed_switches(seed)[key] for key in ("ranges", "fixed", "limits", "whole")}
    assert_is_sharp(
        *check_figures(density_spec(seed, power=1 + seed % 2, **drawn), seed, 1e-6, points=2, accuracy=0.03)
    )


def test_factors_are_the_estimates_written_otherwise():
    instance = mm.load("fico", {"uncertainty": {"costs": 0.1, "reward": 0.1, "quality": 0.3}})
    rewritten = {
        "groups.white.costs": {"study": 4.5 * 0.93, "cheat": 4 * 1.04},
        "agents": {"reward": 1.05, "ties": "most-improving"},
    }
    there = play_of(instance, [SAFE_OFFER]).at((0.93, 1.04, 1.05, 1.0)).accounts
    outcome = mm.evaluate(mm.load("fico", rewritten), SAFE_OFFER).outcome
    assert (there.surplus, there.total["subsidy"]) == pytest.approx((outcome.surplus, outcome.subsidy))


def test_the_worst_point_may_be_inside_the_box():
    # With 3 off, the first takes it up to a factor of 1.05, and loses 2. The second earns 9 up to 1.02.
    instance = studying([(10, 7.5, 1), (20, 17.4, 12)], {"costs": 0.1})
    play = play_of(instance, [mm.Offer({"study": 3})] * 2)
    worst = Guarantee(play).record
    assert [play.at(factors).accounts.surplus for factors in corners(instance)] == pytest.approx([3.5, 0])
    assert worst["surplus"] == pytest.approx(-1)
    assert 1.02 < worst["factors"]["costs"]["study"] <= 1.05


def test_the_factor_on_quality_scales_only_what_improvement_adds():
    # The label is then 0.75, so acceptance is worth half of the profit.
    result = mm.evaluate(studying([(10, 8, 12)], {"quality": 0.25}), mm.Offer({"study": 3}))
    assert (result.outcome.surplus, result.worst_case.surplus) == pytest.approx((9, 3))
    assert result.objective == pytest.approx(result.baseline.utility + 3)


def test_people_who_turn_at_the_same_factors_are_not_mixed():
    # Each half of the box earns 0 or more. Only the worse of each person's two choices would lose.
    instance = studying([(10, 7, 1), (10, 7, 12)], {"costs": 0.1, "reward": 0.1})
    result = mm.evaluate(instance, mm.Offer({"study": 3}))
    assert result.worst_case.surplus == pytest.approx(0, abs=1e-8)
    assert not result.violations


def test_a_budget_must_hold_throughout():
    instance = studying([(10, 6.5, 12), (10, 8.5, 12)], {"costs": 0.1}, max_subsidy=2)
    result = mm.evaluate(instance, mm.Offer({"study": 3}))
    assert (result.outcome.subsidy, result.worst_case.subsidy) == pytest.approx((1.5, 3))
    assert result.violations == (
        "max_subsidy: the subsidy is 3, above 2, with the cost of study 10.0% lower",
    )


@pytest.mark.parametrize("seed", range(6))
def test_envy_is_found_wherever_the_game_finds_it(seed):
    spec = mixed_spec(
        seed,
        {"objective": "efficiency", "offers": "voluntary", "funds": 100},
        people=4,
        groups=2,
        ineligible=False,
    )
    instance = mm.load(spec | {"uncertainty": drawn_uncertainty(seed, spec)})
    first = mm.Offer({"study": 0.6}, cap=1.0 if seed % 2 else None)
    play = play_of(instance, [first, drawn_offer(seed, spec)])
    breaches = [breach for breach in Guarantee(play).breaches if breach.key == "offers"]
    tried = [breach.factors for breach in breaches] or drawn_factors(instance, 10)
    assert any("offers" in text for x in tried for text in violations(play.at(x))) == bool(breaches)


def test_the_known_safe_offer_on_fico():
    instance = mm.load("fico", {"uncertainty.costs": 0.05})
    result, play = mm.evaluate(instance, SAFE_OFFER), play_of(instance, [SAFE_OFFER])
    grid = np.linspace(0.95, 1.05, 5)
    least = min(play.at((a, b, 1.0, 1.0)).accounts.surplus for a in grid for b in grid)
    assert least - 4e-5 < result.worst_case.surplus <= least
    assert least == pytest.approx(0.00748, abs=1e-5)


@pytest.mark.parametrize(("reward", "surplus"), [(20, -3), (8, -15)], ids=["buys anyway", "is brought in"])
def test_a_step_in_the_likelihood_counts_once(reward, surplus):
    step = {"groups.group0.likelihood": {"x": [0, 0.9, 0.9, 2], "y": [0, 0, 1, 1]}}
    instance = mm.load(studying([(10, reward, 12)], {"quality": 0.2}), step)
    assert mm.evaluate(instance, mm.Offer({"study": 3})).worst_case.surplus == pytest.approx(
        surplus, abs=0.05
    )
