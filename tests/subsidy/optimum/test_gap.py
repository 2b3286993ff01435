"""The default gap follows the gain: no constant, unit of money or small share hides one."""

import copy

import pytest

import milp_mech as mm
from tests.builders.subsidy import two_actions
from tests.solutions import optimum_of

DECISIONS = {"true_positive": 1, "true_negative": 1, "false_positive": 0, "false_negative": 0}
KINDS = {
    "fico": lambda: optimum_of("fico"),
    "types": lambda: mm.solve(mm.random_instance("classification", 1, types=20, attributes=2)),
    "smooth": lambda: optimum_of("smooth"),
    "groups": lambda: mm.solve(mm.random_instance("classification", 2, groups=2)),
    "limited": lambda: optimum_of("fico", {"design.max_subsidy": 0.01}),
    "efficiency": lambda: mm.solve(
        mm.random_instance("classification", 3, groups=2, types=12, objective="efficiency")
    ),
    "threshold": lambda: mm.solve(mm.random_instance("classification", 1, types=8, threshold="optimal")),
    "no gain": lambda: optimum_of("fico", {"groups.white.costs.study": 8}),
    "bonus": lambda: optimum_of("bonus"),
    "euclidean": lambda: optimum_of("euclidean"),
}


def in_money(instance, unit, constant):
    spec = copy.deepcopy(dict(instance.source.spec))
    base = getattr(instance, "base", instance)
    spec["payoffs"] = {name: unit * getattr(base.payoffs, name) + constant for name in DECISIONS}
    spec.setdefault("agents", {})["reward"] = unit * base.reward
    for group in spec["groups"].values():
        group["costs"] = {name: cost * unit ** (1 / base.cost_power) for name, cost in group["costs"].items()}
    if base.design.max_subsidy is not None:
        spec["design"]["max_subsidy"] *= unit
    return spec


@pytest.mark.parametrize("kind", KINDS)
def test_neither_a_constant_nor_the_unit_of_money_changes_the_answer(kind):
    plain = KINDS[kind]()
    instance = plain.instance
    assert plain.status == "optimal" and (plain.improvement > 1e-3) == (kind != "no gain")
    for unit, constant in ((1, 1e5), (1e-4, 0), (1e3, -1e7)):
        other = optimum_of(in_money(instance, unit, constant))
        scale = 1 if kind == "efficiency" else unit
        assert other.status == "optimal"
        assert (other.objective - constant * (kind != "efficiency")) / scale == pytest.approx(
            plain.objective, abs=1e-4 * plain.improvement + 1e-10
        )
        assert other.outcome.subsidy / unit == pytest.approx(plain.outcome.subsidy, rel=0.02)


def test_a_constant_leaves_every_digit_of_the_mechanism():
    shifted = optimum_of(in_money(mm.load("fico"), 1, 1e5))
    assert shifted.to_dict()["mechanism"] == optimum_of("fico").to_dict()["mechanism"]


def test_breaking_even_in_a_large_unit_is_still_proved():
    plain = optimum_of("fico")
    even = mm.solve(in_money(plain.instance, 1e6, -1e6 * plain.objective))
    assert even.status == "optimal" and even.improvement / 1e6 == pytest.approx(plain.improvement, rel=1e-5)


@pytest.mark.parametrize(
    "name", ["fico", "fico-money", "paper", "regression", "weights", "bonus", "euclidean"]
)
def test_no_default_gap_is_above_a_millionth_of_the_objective(name):
    result = optimum_of(name)
    assert result.status == "optimal" and result.gap <= 1e-6 * max(1, abs(result.objective))


def test_noise_hides_no_gain_in_regression():
    quiet = mm.solve(two_actions())
    noisy = mm.solve(two_actions() | {"noise_variance": 1e7})
    assert noisy.status == "optimal" and noisy.improvement == pytest.approx(quiet.improvement, rel=1e-6)


@pytest.mark.parametrize(
    ("share", "design"),
    [(1e-2, {}), (1e-5, {}), (1e-2, {"max_subsidy": 0.1}), (1e-5, {"max_gap": {"dp": 0.9}})],
)
def test_a_small_group_gets_its_own_optimum(share, design):
    spec = dict(mm.load("fico").source.spec)
    small = spec["groups"]["white"]
    large = small | {"costs": {"study": 4.2, "cheat": 4}}
    both = mm.solve(spec | {"groups": {"large": large, "small": small | {"share": share}}, "design": design})
    own = both.outcome.groups.small
    assert both.status == "optimal"
    assert own.payoff - own.subsidy == pytest.approx(optimum_of("fico").objective, abs=2e-7)


def test_a_gain_below_a_millionth_is_found():
    # Taking one agent in a million from 0.34 to 0.6 costs 0.17, and turns a payoff of 0.45 from 0.55 into 1.
    spec = dict(mm.load("fico").source.spec)
    group = {
        "costs": {"study": 4.5, "cheat": 4},
        "population": {"points": [0.34, 0.9], "weights": [1, 999_999]},
        "likelihood": {"x": [0.34, 0.6], "y": [0.45, 1.0]},
    }
    assert mm.solve(spec | {"groups": {"all": group}}).improvement == pytest.approx(0.28e-6, rel=1e-3)


def test_a_wide_gap_does_not_say_that_no_subsidy_pays():
    dear = KINDS["no gain"]()
    assert "no subsidy pays" in str(dear)
    assert "no subsidy pays" not in str(mm.solve(dear.instance, gap=1e-2))


@pytest.mark.parametrize("seed", range(4))
def test_bonuses_in_any_unit(seed):
    instance = mm.random_instance("transfer", seed)
    plain = mm.solve(instance)
    for unit in 1e-8, 1e9:
        other = mm.solve(in_money(instance, unit, 0))
        assert other.status == "optimal" and other.objective / unit == pytest.approx(
            plain.objective, abs=1e-6
        )


def test_a_payoff_that_is_never_paid_excuses_no_gap():
    # Everyone is accepted, with or without an offer.
    keys = {"rule.threshold": 0.3, "groups.white.population": {"points": [0.2, 0.25, 0.7]}}
    plain = mm.solve(mm.load("fico", keys))
    result = mm.solve(mm.load("fico", keys | {"payoffs.false_negative": -1e10}), time_limit=2)
    assert plain.improvement > 0.01 and "no subsidy pays" not in str(result)
    assert result.status != "optimal" or result.improvement == pytest.approx(plain.improvement, rel=1e-3)


def test_a_constant_hides_no_surplus_from_the_text():
    assert "a surplus of 0.01482" in " ".join(str(mm.solve(in_money(mm.load("fico"), 1, 1e8))).split())
