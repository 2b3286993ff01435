from dataclasses import replace

import pytest

import milp_mech as mm
from tests.builders.subsidy import LINEAR, simple, spec, with_groups
from tests.subsidy.analysis.describe.typing_back import said


def as_optimum(instance, room=0.0, **claims):
    """The text of an optimum that makes no offer, with a bound that is `room` above it."""
    result = mm.evaluate(instance, {})
    proved = {"status": mm.Status.OPTIMAL, "bound": result.objective + room, "tolerance": 1e-6}
    return said(replace(result, **proved | claims))


def test_why_no_subsidy_pays():
    text = as_optimum(simple(likelihood=LINEAR))
    assert "no subsidy pays. Agents switch to study only at 2 off a unit (33.3%)" in text
    assert "From those who act anyway, a unit earns at most 1," in text
    assert "costs 0.0625 an applicant and the decision maker gains 0.03125" in text
    assert "max_discount allows 1.5" in as_optimum(simple(design={"max_discount": 0.25}))
    assert "already the cheapest" in as_optimum(simple(costs=(3, 4)))
    assert "max_subsidy is 0" in as_optimum(simple(design={"max_subsidy": 0}))
    only_gaming = spec()
    only_gaming["actions"]["study"]["kind"] = "gaming"
    assert "no action improves" in as_optimum(mm.load(only_gaming))


def test_no_offer_is_not_called_best_without_proof():
    result = mm.evaluate(simple(), {})
    assert "No discount is offered" in said(result)
    stopped = as_optimum(simple(), status=mm.Status.TIME_LIMIT, bound=None)
    assert "no subsidy was found that pays, and no bound rules one out" in stopped
    for status in (mm.Status.TIME_LIMIT, mm.Status.GRID_OPTIMAL, mm.Status.OPTIMAL):
        text = as_optimum(simple(), 0.0123, status=status)
        assert "found that pays, but the bound allows an objective that is better by 0.013" in text
        assert "no subsidy pays" not in text


@pytest.mark.parametrize(("name", "means"), [("bonus", "bonus"), ("euclidean", "subsidy")])
def test_variants_say_that_nothing_pays_only_with_proof(name, means):
    assert f"no {means} pays" in as_optimum(name)
    assert f"no {means} was found that pays" in as_optimum(name, 0.1, status=mm.Status.TIME_LIMIT)
    assert " pays" not in said(mm.evaluate(name, {}))


@pytest.mark.parametrize("design", [{"margin": 0.9}, {"max_discount": 0.1}])
def test_a_limit_that_rules_out_a_paying_subsidy_is_not_hidden(design):
    paying = {"costs": (4.5, 4), "population": {"points": [[0.4]]}}
    assert mm.evaluate(simple(**paying), mm.Offer({"study": 0.5})).outcome.surplus > 0.1
    text = said(mm.solve(simple(**paying, design=design)))
    assert "no subsidy pays under these limits" in text
    assert "decision maker gains" not in text


def test_limits_and_added_rows_narrow_the_claim():
    assert "no subsidy pays under these limits" in as_optimum(simple(design={"max_subsidy": 0.01}))
    assert "no subsidy does better in the extended model" in as_optimum(simple(), extended=True)


def test_a_discount_that_rounds_to_the_whole_cost_is_not_tried():
    keys = {"groups.all.costs": {"study": 7500, "cram": 5000}, "agents.budget": 10_000}
    assert "max_discount allows 7,425" in " ".join(str(mm.solve(mm.load("regression", keys))).split())


def test_no_bonus_is_called_none():
    assert "Pay no bonus: no bonus pays" in str(mm.solve(mm.load("bonus", {"rule.threshold": 60})))


def test_the_reasons_start_with_the_group_that_the_objective_looks_to():
    groups = {name: {"share": 2} for name in "acde"} | {"b": {"costs": {"study": 7.5, "cheat": 5}}}
    text = as_optimum(with_groups(groups, design={"objective": "worst-off"}))
    assert "no subsidy helps the worst-off group within the budget. In b, agents switch" in text
    text = as_optimum(with_groups(groups, design={"objective": "welfare"}))
    assert "no subsidy raises welfare within the budget. In a, agents switch" in text


def test_closed_gaps_are_a_reason_only_where_they_are_the_objective():
    alike = {"a": {}, "b": {}}
    assert "already closed" in as_optimum(with_groups(alike, design={"objective": "fairness"}))
    assert "already closed" not in as_optimum(with_groups(alike, design={"objective": "worst-off"}))
