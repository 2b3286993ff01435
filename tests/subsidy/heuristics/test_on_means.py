from itertools import product

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.comparison import run_heuristics
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game.limits import broken_terms
from milp_mech.subsidy.heuristics import algorithm_1, heuristics
from milp_mech.subsidy.heuristics.on_means import nearest_allowed
from tests.builders.applicants import ONLY_RANGES, STEPS, applicants, lender

TWO = ("old", "young")


def test_an_algorithm_proposes_on_the_means_and_is_scored_on_the_people():
    rows = applicants()
    means = {
        "agents.reward": rows.need.mean(),
        "groups.all.costs.pay_off": rows.price.mean(),
        "ranges": "none",
    }
    wanted = algorithm_1(lender(ONLY_RANGES | means)).solution["all"]
    entry = run_heuristics(FAMILY, lender(), heuristics(lender()))[0]["algorithm-1"]
    offer = entry.result.mechanism["all"]
    assert [offer.discount["pay_off"], offer.cap] == pytest.approx([wanted.discount["pay_off"], wanted.cap])
    assert entry.result.instance.by_person and entry.conditions_hold is False
    assert "mean costs" in entry.guarantee and "moved" not in entry.guarantee
    assert bool(wanted.recommendation) == ("preferences" in offer) == ("bands" in entry.guarantee)


def test_any_offer_is_brought_within_the_terms():
    rng = np.random.default_rng(0)
    levels = [None, False, 70, {"step": 0.3}, {"step": 50, "max": 220}, {"max": 90}]
    for floor, cap in product(levels, levels):
        instance = lender({"design.terms": {"discount": {"step": 7}, "floor": floor, "cap": cap}})
        for low, high in np.sort(rng.uniform(0, 400, (4, 2))):
            offer = mm.Offer({"pay_off": rng.uniform(4, 150)}, low, rng.choice([high, None]))
            (fitted,) = nearest_allowed(instance, (offer,))
            assert not list(broken_terms(instance, (fitted,))) and fitted.floor <= fitted.ceiling
            assert fitted.discount["pay_off"] == min(7 * round(offer.discount["pay_off"] / 7), 84)
            assert nearest_allowed(instance, (fitted,)) == (fitted,)


@pytest.mark.parametrize("offers", ["per-group", "uniform", "voluntary"])
def test_a_group_that_is_not_eligible_gets_no_offer(offers):
    design = {"terms": STEPS, "offers": offers, "objective": "efficiency"}
    instance = lender({"groups.old.eligible": False, "design": design}, groups=TWO)
    entries, _ = run_heuristics(FAMILY, instance, heuristics(instance))
    assert not any(entry.result.mechanism["old"].discount for entry in entries.values())
    assert entries["algorithm-4"].result.mechanism["young"].discount


def test_an_offer_over_budget_is_shown_but_never_the_optimum():
    comparison = mm.compare(lender({"design": {"terms": STEPS, "budget": 1500}}))
    over = comparison["algorithm-1"]
    assert over.outcome.surplus > comparison.optimum.outcome.surplus and "budget" in over.violations[0]
    assert comparison.optimum.status == "optimal" and comparison.people().paid.sum() <= 1500
