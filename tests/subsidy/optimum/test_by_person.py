"""Optima by person, against enumeration, a search over offers, and the bound by cutoffs."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pyomo.core import Constraint, Var

import milp_mech as mm
from milp_mech.subsidy.game.limits import deepest_discounts, takers, violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.game.thresholds import with_threshold
from tests.builders.applicants import STEPS, lender
from tests.builders.by_person import Switches, by_person_spec

TERMS = {"discount": {"step": 0.5}, "floor": {"step": 1, "max": 1}, "cap": {"step": 1, "max": 2}}
FOR_THE_LENDER = (mm.Preference({"payoff": 1, "subsidy": -1}),)


def values(steps):
    return np.arange(steps.least, steps.most + 1e-9, steps.step) if steps.step else [steps.least]


def best_listed(instance, allows=lambda play: True, advice=()):
    """The best of all the mechanisms on the steps, each scored by the game."""
    instance = with_threshold(instance)
    idle, terms, menus = unaided(instance), instance.design.terms, []
    for groups in takers(instance):
        deepest = zip(instance.action_names, deepest_discounts(instance)[groups[0]], strict=True)
        rates = [np.arange(0, most + 1e-9, terms.discount_steps.get(name, 1)) for name, most in deepest]
        listed = itertools.product(itertools.product(*rates), values(terms.floor), values(terms.cap))
        offers = [mm.Offer.from_rates(instance, np.array(x), f, c) for x, f, c in listed if f <= c and any(x)]
        offers = [replace(offer, preferences=advice) for offer in [mm.Offer(), *offers]]
        plays = [idle.with_offers(dict.fromkeys(groups, offer)) for offer in offers]
        menus.append([{g: (play.mechanism[g], play.groups[g]) for g in groups} for play in plays])
    plays = []
    for picks in itertools.product(*menus):
        known = dict(enumerate(zip(idle.mechanism, idle.groups, strict=True)))
        offers, figures = zip(
            *(known | {g: x for pick in picks for g, x in pick.items()}).values(), strict=True
        )
        plays.append(Play(instance, figures, idle.baseline, offers))
    ranked = sorted(plays, key=lambda play: -play.value)
    return next((play for play in ranked if allows(play) and not any(violations(play))), None)


def assert_is_the_best(result, best):
    assert result.status == ("infeasible" if best is None else "optimal")
    if best is not None:
        assert result.objective == pytest.approx(best.objective, abs=1e-6)
        assert result.bound == pytest.approx(best.objective, abs=1e-6)


KEYS = [{name: True} for name, value in vars(Switches()).items() if value is False and name != "round"]
KEYS += [{"aware": 0.6}, {"power": 2}, {"improvements": 2}]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: next(iter(key)))
@pytest.mark.parametrize("round_numbers", [False, True])
def test_each_key_on_steps(key, round_numbers):
    groups = 2 if key.keys() & {"group_values", "ineligible"} else 1
    terms = TERMS | (
        {"discount": {"step": 1}} if key.keys() & {"whole", "idle", "relief", "improvements"} else {}
    )
    spec = by_person_spec(KEYS.index(key), {"terms": terms}, groups=groups, round=round_numbers, **key)
    instance = mm.load(spec)
    assert_is_the_best(mm.solve(instance), best_listed(instance))


@pytest.mark.parametrize(
    "design",
    [
        {"objective": "efficiency"},
        {"objective": "fairness", "fairness": {"dp": 1, "eo": 1}},
        {"objective": "welfare", "funds": 0.1},
        {"objective": "worst-off"},
        {"budget": 3},
        {"max_gap": {"quality": 0.01}},
        {"max_gap": {"dp": 0.0}},
        {"margin": 0.05},
    ],
    ids=str,
)
@pytest.mark.parametrize("offers", ["per-group", "uniform", "voluntary"])
def test_each_objective_limit_and_kind_of_offer(design, offers):
    terms = {"discount": {"step": 0.5}, "floor": False, "cap": {"step": 1, "max": 2}}
    spec = by_person_spec(3, design | {"offers": offers, "terms": terms}, groups=2, costs=True, people=9)
    instance = mm.load(spec)
    assert_is_the_best(mm.solve(instance), best_listed(instance))


@pytest.mark.parametrize(
    "terms", [{"floor": 1, "cap": False}, {"floor": False, "cap": 1.5, "over_cap": "cap"}]
)
@pytest.mark.parametrize("threshold", ["naive", "strategic"])
def test_fixed_terms_and_chosen_thresholds(terms, threshold):
    spec = by_person_spec(5, {"terms": {"discount": {"step": 0.25}, **terms}}, costs=True, payoffs=True)
    instance = mm.load(spec, {"rule.threshold": threshold})
    assert_is_the_best(mm.solve(instance), best_listed(instance))


@pytest.mark.parametrize("seed", range(4))
def test_advice_on_steps(seed):
    instance = mm.load(by_person_spec(seed, {"terms": TERMS}, ties="recommended", round=True, ranges=True))
    assert_is_the_best(mm.solve(instance), best_listed(instance, advice=FOR_THE_LENDER))


def test_advice_in_shares_spends_a_budget_exactly():
    """At a discount of 30 everyone is indifferent, so half the budget buys at least half the gain."""
    changes = {
        "groups.*.costs.pay_off": 130,
        "actions.dispute.limit": None,
        "design.terms": STEPS | {"cap": False, "over_cap": "nothing"},
    }
    free = mm.solve(lender(changes | {"design.max_discount": 0.25}))
    budget = free.outcome.subsidy / 2
    result = mm.solve(lender(changes | {"design.max_discount": 0.25, "design.max_subsidy": budget}))
    assert result.status == "optimal" and result.outcome.subsidy == pytest.approx(budget, rel=1e-5)
    assert free.outcome.surplus / 2 < result.outcome.surplus < free.outcome.surplus


def test_an_added_row():
    def few_takers(model):
        model.few = Constraint(expr=model.take_up <= 0.1)

    instance = lender({"design.terms": STEPS, "agents.ties": "most-improving"})
    best = best_listed(instance, lambda play: play.accounts.total["take_up"] <= 0.1)
    assert_is_the_best(result := mm.solve(instance, extend=few_takers), best)
    assert result.objective < mm.solve(instance).objective


def test_a_row_on_a_new_variable_is_refused():
    def with_slack(model):
        model.slack = Var()
        model.row = Constraint(expr=model.slack == model.subsidy)

    with pytest.raises(mm.InputError, match="only add rows on the named figures"):
        mm.solve(lender(), extend=with_slack)


@pytest.mark.parametrize("ties", ["most-improving", "recommended"])
@pytest.mark.parametrize("seed", range(3))
def test_both_bounds_agree(seed, ties):
    spec = by_person_spec(seed, ties=ties)
    paper, by_person = mm.solve(spec), mm.solve(mm.load(spec, {"actions.cheat.limit": 1000}))
    assert by_person.instance.by_person and not paper.instance.by_person
    assert paper.status == by_person.status == "optimal"
    assert by_person.objective <= paper.bound + 1e-7 and paper.objective <= by_person.bound + 1e-7
    assert by_person.gap <= max(1e-3 * by_person.improvement, paper.tolerance) * (1 + 1e-6)


def test_both_bounds_agree_on_a_density():
    paper, half = mm.solve("smooth"), mm.solve(mm.load("smooth", {"agents.aware": 0.5}))
    assert half.status == "optimal"
    assert (
        half.improvement <= paper.improvement / 2 + paper.gap
        and paper.improvement / 2 <= half.improvement + half.gap
    )


@pytest.mark.parametrize("changes", [{}, {"design.max_subsidy": 10, "design.terms.floor": False}], ids=str)
def test_no_offer_of_a_grid_beats_the_bound_on_free_terms(changes):
    changes = changes | {"agents.ties": "most-improving"}
    result = mm.solve(lender(changes))
    floor = changes.get("design.terms.floor", {"step": 60, "max": 60})
    terms = {"discount": {"step": 7}, "floor": floor, "cap": {"step": 45, "max": 450}}
    best = best_listed(lender(changes | {"design.terms": terms}))
    assert result.status == "optimal" and result.gap <= 1e-3 * result.improvement * (1 + 1e-6)
    assert result.reference < best.objective <= result.bound


def test_terms_that_earn_nothing_are_left_out():
    """Everyone needs exactly the one month that they owe, so neither a floor nor a cap has work to do."""
    rows = {"arrears": [1, 1, 1], "savings": [1.5] * 3, "price": [120.0, 130, 140], "need": [300.0] * 3}
    instance = lender(rows=pd.DataFrame(rows | {"account": list("abc")}))
    assert mm.solve(instance).to_dict()["mechanism"]["all"] == {
        "discount": {"pay_off": 40},
        "floor": 0,
        "cap": None,
    }


def test_a_chosen_threshold_has_no_bound_and_beats_the_strategic_one():
    strategic, chosen = (
        mm.solve(lender({"design.terms": STEPS, "rule.threshold": x})) for x in ("strategic", "optimal")
    )
    assert (chosen.status, chosen.bound) == ("grid-optimal", None)
    assert chosen.objective >= strategic.objective and "no bound" in chosen.notes[0]


def test_with_no_time_the_answer_is_no_offer_and_no_bound():
    result = mm.solve(lender(), time_limit=1e-9)
    assert (result.status, result.bound, result.improvement) == ("time-limit", None, 0)


def test_too_many_bundles_are_refused(monkeypatch):
    monkeypatch.setattr("milp_mech.subsidy.bounds.people.ways.MOST_WAYS", 100)
    with pytest.raises(mm.InputError, match="at most 100; solve on a sample"):
        mm.solve(lender())


def test_a_density_whose_takers_all_pay_their_reward_to_overshoot():
    by_cutoffs = mm.solve("fico")
    result = mm.solve(mm.load("fico", {"actions.study.limit": 1000}), gap=4e-5)
    assert result.status == "optimal"
    assert result.objective <= by_cutoffs.bound
    assert result.bound >= by_cutoffs.objective
