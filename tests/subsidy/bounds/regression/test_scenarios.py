"""The best offers for several scenarios, and for a whole box, against a grid of offers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.data.uncertainty import Uncertainty
from milp_mech.subsidy.game.limits import deepest_discounts, violations
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.models.regression import incentives
from milp_mech.subsidy.models.regression.best_response import Restriction
from milp_mech.subsidy.models.regression.market import Economy
from milp_mech.subsidy.optimum import regression
from tests.builders.subsidy import random_instance
from tests.builders.uncertain import drawn_factors
from tests.subsidy.bounds.regression.rivals import limited_instance


def grid_of_mechanisms(instance, depths, levels):
    """All groups get the same discount on the first action, which any kind of offers allows."""
    deepest = deepest_discounts(instance)[:, 0].min()
    for depth, level in itertools.product(depths, levels):
        for floor in (0.0, level):
            yield (mm.Offer({instance.action_names[0]: deepest * depth}, floor, level),) * len(
                instance.groups
            )


def best_on_grid(instance, depths, levels):
    idle = unaided(instance)
    plays = [idle, *map(idle.under, grid_of_mechanisms(instance, depths, levels))]
    return max(play.value for play in plays if not any(violations(play, 0.0)))


def in_two_scenarios(instance):
    signs = np.where(instance.improves, 1, -1)
    scenarios = ((*(1 + 0.05 * signs).tolist(), 1.0, 0.9), (*(1 - 0.05 * signs).tolist(), 1.0, 1.1))
    return replace(instance, uncertainty=Uncertainty((0.05,) * len(signs) + (0, 0.1)), scenarios=scenarios)


PLAIN = mm.load("regression")
CASES = [
    replace(PLAIN, design=replace(PLAIN.design, max_subsidy=0.1)),
    random_instance(6, "regression", power=2),
    random_instance(3, "regression", objective="welfare", funds=0.1),
    limited_instance(3),
    mm.random_instance("regression", 1, objective="efficiency"),
    mm.random_instance("regression", 1, groups=2, offers="uniform"),
    mm.random_instance("regression", 3, groups=2, offers="voluntary"),
]


@pytest.mark.parametrize(
    ("case", "helped"), [*((k, True) for k in range(len(CASES))), (2, False), (4, False)]
)
def test_no_offer_on_a_grid_beats_the_bound(case, helped, monkeypatch):
    if not helped:
        monkeypatch.setattr(regression, "good_start", lambda goal, known, clock: goal.unaided)
    instance = in_two_scenarios(CASES[case])
    rival, idle = best_on_grid(instance, np.linspace(0.1, 1, 10), np.geomspace(0.01, 2, 8)), unaided(instance)
    within = (rival - idle.value) / 10
    assert within > 0
    found = regression.optimise(instance, Settings(1.0, within=within))
    play = idle.under(found.mechanism)
    assert not list(violations(play))
    assert rival <= found.bound and play.value <= found.bound + 1e-9 <= play.value + 1.01 * within


def test_two_seats_that_face_two_offers_have_rows_for_each_floor():
    instance = in_two_scenarios(limited_instance(6, groups=2, offers="voluntary"))
    model = incentives.build(Economy.of(instance), Restriction())
    assert model.pair[1, 3, 0].ahead is not model.pair[1, 3, 1].ahead


def test_limits_are_kept_with_a_reserve():
    play = unaided(instance := in_two_scenarios(CASES[0]))
    play = play.under(regression.optimise(instance, Settings(1.0, within=0.03)).mechanism)
    assert 0.095 < max(each.accounts.total["subsidy"] for each in play.scenarios) <= 0.1 * (1 - 0.00199)


def test_the_best_guarantee_is_proved_and_holds_in_the_box():
    instance = mm.load("regression", {"uncertainty": {"costs": 0.05}})
    result = mm.solve(instance)
    sampled = replace(instance, scenarios=tuple(drawn_factors(instance, 6)))
    assert (result.status, result.violations) == ("optimal", ())
    assert unaided(sampled).under(read_mechanism(instance, result.mechanism)).value >= result.objective
    rival = best_on_grid(sampled, np.linspace(0.35, 0.55, 11), np.linspace(0.4, 0.9, 6))
    assert result.objective - 0.2 < rival <= result.bound
