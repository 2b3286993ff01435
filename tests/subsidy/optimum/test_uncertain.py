"""The best guarantee, against every offer on the steps by a grid of factors."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.game.guarantee.worst_case import Guarantee
from milp_mech.subsidy.game.limits import deepest_discounts, takers, violations
from milp_mech.subsidy.game.play import unaided
from tests.builders.by_person import by_person_spec, mixed_spec
from tests.builders.uncertain import drawn_factors, studying

TERMS = {"discount": {"step": 0.5}, "floor": False, "cap": {"step": 1, "max": 2}}
BOX = {"costs": 0.06}


def mechanisms(instance):
    menus = []
    for groups in takers(instance):
        rates = np.arange(0.5, deepest_discounts(instance)[groups[0]][0] + 1e-9, 0.5)
        offers = [mm.Offer(), *(mm.Offer({"study": rate}, cap=cap) for rate in rates for cap in (1.0, 2.0))]
        menus.append([dict.fromkeys(groups, offer) for offer in offers])
    for picks in itertools.product(*menus):
        chosen = {g: offer for pick in picks for g, offer in pick.items()}
        yield tuple(chosen.get(g, mm.Offer()) for g in range(len(instance.groups)))


def best_guarantee(instance):
    """Of the mechanisms in order of their worst corner, until none is left that could do better."""
    sampled = unaided(replace(instance, scenarios=tuple(drawn_factors(instance, 4))))
    plays = sorted(map(sampled.under, mechanisms(instance)), key=lambda play: -play.value)
    best = -np.inf
    for play in plays:
        if play.value <= best:
            break
        guarantee = Guarantee(unaided(instance).under(play.mechanism))
        if not (any(violations(play)) or guarantee.breaches):
            best = max(best, guarantee.objective.bound)
    return best


def assert_holds_in_the_box(instance, result):
    sampled = unaided(replace(result.instance, scenarios=tuple(drawn_factors(instance, 8, seed=1))))
    play = sampled.under(read_mechanism(instance, result.mechanism))
    assert not list(violations(play))
    assert play.value >= result.objective * (1 if result.maximise else -1) - 1e-6


def check(spec):
    instance = mm.load(spec)
    result, best = mm.solve(instance), best_guarantee(instance)
    assert result.status == ("optimal" if best > -np.inf else "infeasible")
    if best > -np.inf:
        sign = 1 if result.maximise else -1
        assert sign * result.bound >= best - 1e-9
        assert sign * result.objective >= best - result.tolerance
        assert_holds_in_the_box(instance, result)
        assert mm.evaluate(instance, result).objective == result.objective
    return result


@pytest.mark.parametrize(
    "keys", [{}, {"costs": True, "aware": 0.6}, {"power": 2, "limits": True}, {"pays_cap": True}], ids=str
)
def test_one_group(keys):
    box = {"costs": 0.06, "reward": 0.05, "quality": 0.1}
    check(by_person_spec(2, {"terms": TERMS}, **keys) | {"uncertainty": box})


@pytest.mark.parametrize(
    ("design", "offers"),
    [
        ({}, "per-group"),
        ({}, "voluntary"),
        ({"objective": "efficiency", "funds": 0.05}, "uniform"),
        ({"objective": "fairness", "fairness": {"dp": 1, "eo": 1}, "funds": 0.2}, "uniform"),
        ({"objective": "welfare", "funds": 0.1}, "uniform"),
        ({"objective": "worst-off", "funds": 0.1}, "uniform"),
        ({"budget": 6}, "uniform"),
        ({"max_gap": {"quality": 0.05}}, "uniform"),
        ({"max_gap": {"dp": 0.0}}, "uniform"),
    ],
    ids=str,
)
def test_each_objective_limit_and_kind_of_offer(design, offers):
    spec = by_person_spec(3, design | {"offers": offers, "terms": TERMS}, groups=2, costs=True, people=9)
    check(spec | {"uncertainty": BOX})


def test_fico_gets_the_known_guarantee():
    result = mm.solve(mm.load("fico", {"uncertainty.costs": 0.05}))
    assert result.status == "optimal"
    assert result.gap <= 0.01 * result.outcome.surplus
    assert result.worst_case.surplus >= 0.0073
    assert result.bound - result.baseline.utility >= 0.00748  # that of a discount of 1.3009 from 0.3799
    assert_holds_in_the_box(result.instance, result)


def test_where_nothing_is_safe_it_gives_the_largest_error_at_which_something_is():
    # A discount of 3 must bring 10 * f down to 7.7, so f is at most 1.07. One of 4 costs all that is earned.
    instance = studying([(10, 7.7, 4)], {"costs": 0.2}, terms={"discount": {"step": 1}, "floor": False})
    result = mm.solve(instance)
    safe = result.worst_case.largest_safe
    assert (result.status, result.mechanism.group0.discount, result.worst_case.surplus) == ("optimal", {}, 0)
    assert (safe.mechanism.group0.discount, safe.surplus) == ({"study": 3}, pytest.approx(1))
    assert 0.063 <= safe.uncertainty.costs.study <= 0.07 < result.worst_case.unsafe_from.costs.study <= 0.078


def test_a_discount_counts_from_the_lowest_cost_in_the_box():
    instance = studying([(10, 6.2, 20)], {"costs": 0.1}, max_discount=0.5, terms={"floor": False})
    assert mm.solve(mm.load(instance, {"uncertainty": None})).outcome.surplus == pytest.approx(16.2, abs=0.02)
    assert mm.solve(instance).worst_case.surplus == 0  # 4.8 would be safe, but 4.5 is the most
    assert "max_discount" in mm.evaluate(instance, mm.Offer({"study": 4.8})).violations[0]


def test_with_no_error_it_is_the_optimum_without_advice():
    spec = by_person_spec(2, {"terms": TERMS}, costs=True)
    exact, result = mm.solve(spec), mm.solve(spec | {"uncertainty": {"costs": 0}})
    assert result.worst_case.surplus == pytest.approx(exact.outcome.surplus, rel=0.01)
    assert exact.outcome.surplus > 0


def test_a_chosen_threshold_has_no_bound():
    spec = by_person_spec(2, {"terms": TERMS}, people=6) | {"uncertainty": BOX}
    result = mm.solve(mm.load(spec, {"rule.threshold": "optimal"}))
    strategic = mm.solve(mm.load(spec, {"rule.threshold": "strategic"}))
    assert (result.status, result.bound) == ("grid-optimal", None)
    assert result.objective >= strategic.objective - strategic.tolerance


@pytest.mark.parametrize(
    "use",
    [
        lambda instance: mm.solve(instance, extend=lambda model: None),
        lambda instance: mm.solve(instance, formulation="agents"),
        mm.build_model,
    ],
)
def test_models_are_refused_by_name(use):
    with pytest.raises(mm.InputError, match="remove `uncertainty`"):
        use(mm.load("fico", {"uncertainty.costs": 0.05}))


def test_offers_that_dodge_each_scenario_by_a_hair_still_end_in_a_safe_one():
    plain = dict.fromkeys(("idle", "relief", "whole"), False)
    spec = mixed_spec(2006, {"terms": {"floor": False}}, people=7, improvements=1, **plain)
    instance = mm.load(spec | {"uncertainty": {"costs": 0.04}})
    on_steps = mm.evaluate(instance, mm.Offer({"study": 1.9}, cap=2.4))
    assert mm.solve(instance, gap=1e-2).worst_case.surplus >= 0.8 * on_steps.worst_case.surplus > 0.18
