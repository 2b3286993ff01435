"""Guarantees in regression, against the game's own figures at points of the box."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.uncertainty import QUALITY, Uncertainty
from milp_mech.subsidy.game.guarantee.enclosure import HIGH, LOW, FactorBox
from milp_mech.subsidy.game.guarantee.measures import ENVY
from milp_mech.subsidy.game.guarantee.regression import enclosing
from milp_mech.subsidy.game.guarantee.worst_case import Guarantee
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.regression import RegressionGame, envy
from tests.builders.subsidy import random_instance, two_actions
from tests.builders.uncertain import corners, drawn_factors
from tests.subsidy.bounds.regression.rivals import drawn, limited_instance

NAMES = ("surplus", "subsidy", "quality_gain", "take_up", "welfare", ENVY)


def drawn_play(seed, **options):
    """Seeds run through both cost powers, limits on actions, and returns that tie."""
    rng, options = np.random.default_rng(seed), {"power": 1 + seed // 2 % 2, **options}
    options["round_numbers"] = seed % 5 == 0
    instance = (
        limited_instance(seed, **options) if seed // 4 % 2 else random_instance(seed, "regression", **options)
    )
    costs = rng.choice([0, 0.05, 0.2], len(instance.actions), p=[0.2, 0.5, 0.3])
    instance = replace(instance, uncertainty=Uncertainty((*costs.tolist(), 0.0, float(rng.choice([0, 0.3])))))
    pairs = zip(instance.groups, deepest_discounts(instance), strict=True)
    return unaided(instance).under([drawn(rng, RegressionGame(instance, g), most) for g, most in pairs])


def figures_of_second_group(play, factors):
    there = play.at(tuple(factors))
    aided, group = there.groups[1], there.instance.groups[1]
    surplus = aided.payoff - aided.subsidy - there.baseline[1].payoff
    known = {**vars(aided), "surplus": surplus, ENVY: envy(there.instance, group, *play.mechanism[::-1])}
    return np.array([known[name] for name in NAMES])


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_and_close_as_a_box_shrinks(seed):
    play = drawn_play(seed, improvements=1 + seed % 3, groups=2, offers="voluntary")
    whole, enclosure = FactorBox.of(play.instance.uncertainty), enclosing(play)[0](1, NAMES, 0.0)
    point = np.random.default_rng(seed).uniform(whole.low, whole.high)
    played = figures_of_second_group(play, point)
    size = 1 + np.abs(played)
    for share, widest in ((1, np.inf), (0.1, np.inf), (1e-3, np.inf), (1e-6, 1e-3), (0, 1e-8)):
        box = FactorBox(point + (whole.low - point) * share, point + (whole.high - point) * share)
        enclosure = enclosure.within(box)
        along = (point - box.low)[QUALITY] / (2 * box.half[QUALITY] or 1)
        bounds = np.array([enclosure.bounds[name] @ [1 - along, along] for name in NAMES])
        assert (bounds[:, LOW] <= played + 1e-8 * size).all() and (
            played <= bounds[:, HIGH] + 1e-8 * size
        ).all()
        assert (bounds[:, HIGH] - bounds[:, LOW] <= widest * size).all()


@pytest.mark.parametrize("seed", range(7))
def test_no_factors_do_worse_than_the_guarantee(seed):
    play = drawn_play(seed)
    worst = Guarantee(play).record
    for factors in drawn_factors(play.instance, 24):
        there = play.at(factors).accounts
        assert there.surplus >= worst["surplus"] - 1e-8 and there.total["subsidy"] <= worst["subsidy"] + 1e-8
        assert all(there.total[name] >= worst[name] - 1e-8 for name in ("quality_gain", "take_up", "welfare"))
    stake = max(abs(play.accounts.surplus), play.accounts.surplus - worst["surplus"])
    assert worst["surplus_at_factors"] - worst["surplus"] <= 0.02 * stake + 1e-8


def test_the_worst_case_can_be_inside_the_box():
    """Where study is cheap, agents pass the cap unpaid. Where it is dear, the offer converts them."""
    instance = mm.load(
        "regression",
        {"agents.cost_power": 2, "groups.all.costs.study": 0.48, "uncertainty.costs": {"study": 0.2}},
    )
    play = unaided(instance).under([mm.Offer({"study": 0.08}, cap=0.2)])
    grid = [play.at((x, 1, 1, 1)).accounts.surplus for x in np.linspace(0.8, 1.2, 401)]
    worst = Guarantee(play).record
    assert 0 < np.argmin(grid) < 400 and min(grid) < min(grid[0], grid[-1]) - 0.01
    assert min(grid) - 0.01 <= worst["surplus"] <= min(grid)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("offer", [mm.Offer({"study": 0.1}), mm.Offer({"study": 0.5}, floor=50.0)])
def test_an_offer_that_is_surely_declined_adds_nothing(offer, power):
    instance = mm.load(two_actions(cost_power=power) | {"uncertainty": {"costs": 0.05, "quality": 0.2}})
    worst = Guarantee(unaided(instance).under([offer])).record
    assert (worst["surplus"], worst["subsidy"]) == (0, 0)


def test_a_tie_at_a_corner_goes_to_quality():
    instance = mm.load(two_actions() | {"uncertainty": {"costs": 0.05}})
    play = unaided(instance).under([mm.Offer({"study": 0.8 * 1.05 - 0.5 * 0.95}, cap=0.5)])
    least = min(play.at(factors).accounts.surplus for factors in corners(instance))
    assert least > 1 and Guarantee(play).surplus == pytest.approx(least, rel=5e-3)


def test_too_many_limits_are_refused():
    spec, names = two_actions(), [f"course{k}" for k in range(14)]
    spec["actions"] |= dict(
        zip(names, itertools.repeat({"kind": "improvement", "effect": [1.0], "limit": 0.1}))
    )
    spec["groups"]["all"]["costs"] |= {name: 1 + k / 10 for k, name in enumerate(names)}
    with pytest.raises(mm.InputError, match="too many actions have a limit"):
        mm.evaluate(spec | {"uncertainty": {"costs": 0.05}}, mm.Offer({"study": 0.4}))
