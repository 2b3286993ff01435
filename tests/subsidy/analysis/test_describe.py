import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy import family
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.optimum import certify as optimum
from tests.subsidy.builders import random_offer, random_spec, regression, simple, spec, with_groups

LINEAR = {"x": [0, 1], "y": [0, 1]}
DEARER = {"a": {}, "b": {"costs": {"study": 7.5, "cheat": 5}}}


def said(result):
    return " ".join(str(result).split())


def as_optimum(instance, room=0.0, **claims):
    """The text of an optimum that makes no offer, with a bound that is `room` above it."""
    result = mm.evaluate(instance, {})
    proved = {"status": mm.Status.OPTIMAL, "bound": result.objective + room, "tolerance": 1e-6}
    return said(replace(result, **proved | claims))


def test_the_offer_and_each_kind_of_taker():
    text = said(mm.evaluate(simple(), mm.Offer({"study": 3}, 0.3, 0.6)))
    assert "Discount study by 3 a unit (50% of its cost)" in text
    assert "between 0.3 (the floor) and 0.6 (the cap)" in text
    assert "0.3 to 0.4 10% improve with study up to the cap, and game the rest with cheat" in text
    assert "0.4 to 0.5 10% improve in full with study" in text
    assert "0.5 to 0.525 2.5% overshoot the threshold with study, to reach the floor" in text
    assert "0.525 to 0.6 7.5% game with cheat" in text
    assert "divisible and unlimited" in text
    assert "range of the data" not in text


def test_a_recommendation_replaces_what_agents_would_do():
    bands = mm.Band((0.35, 0.45), ("study", "cheat"), until_quality=0.45), mm.Band((0.45, 0.5), ("cheat",))
    offer = mm.Offer({"study": 2}, recommendation=bands)
    text = said(mm.evaluate(simple(), offer))
    assert "0.35 to 0.45 10% as advised, mix study and cheat to reach quality 0.45" in text
    assert "0.45 to 0.5 5% as advised, game with cheat 0.5 to 0.6 10% improve in full" in text
    assert "ignore the recommendation" in said(mm.evaluate(simple(agents={"ties": "most-improving"}), offer))
    changed = mm.load(simple(), {"groups.all.costs.study": 5.9})
    assert "no longer follow" in said(mm.evaluate(changed, offer))


def test_many_bands_are_summarised():
    starts = np.linspace(0.35, 0.55, 40)
    bands = [mm.Band((low, low + 0.002), ("study", "cheat"), until_quality=low + 0.01) for low in starts]
    result = mm.evaluate(simple(), mm.Offer({"study": 2}, recommendation=bands))
    assert "40 bands" in said(result)
    assert "0.35 to 0.552 8% as advised, mix study and cheat to reach quality 0.36 to 0.56" in said(result)
    assert len(str(result).splitlines()) < 20


def test_money_has_its_currency_and_its_total():
    instance = simple(likelihood=LINEAR, payoffs={"currency": "USD", "applicants": 32_000})
    text = said(mm.evaluate(instance, mm.Offer({"study": 2})))
    assert "costs 0.0625 USD (2,000 USD in all)" in text
    assert "a deficit of 0.03125 USD (1,000 USD in all)" in text


def test_a_chosen_threshold_leads_with_the_gain_over_the_strategic_one():
    result = mm.evaluate(
        with_threshold(simple("optimal", (4.5, 4), likelihood=LINEAR), 0.75), mm.Offer({"study": 0.5})
    )
    text = said(result)
    assert text.index("best threshold with no offer, this gains 0.01562") < text.index("surplus")
    assert next(iter(family.headline(result).items())) == ("gain_over_strategic", pytest.approx(1 / 64))


def test_groups_gaps_and_the_tax():
    instance = with_groups(DEARER, costs=(4.5, 4), likelihood=LINEAR, design={"objective": "efficiency"})
    result = mm.evaluate(instance, {"a": mm.Offer({"study": 0.5})})
    text = said(result)
    assert "For b, offer no discount." in text
    assert "Gap in positive rates (dp): 0.05, favouring a over b." in text
    assert "Gap in quality gains: 0.03125, favouring a over b (0 with no offer)." in text
    assert "Any tax from 0.007812 to 0.01562 balances the budget" in text.replace("0.007813", "0.007812")
    assert "No tax works" in said(mm.evaluate(instance, {"b": mm.Offer({"study": 2.5})}))
    assert list(family.headline(result))[3:] == ["dp_gap", "eo_gap", "quality_gap"]
    frame = result.to_frame()
    assert frame["discount_study"].to_dict() == {"a": 0.5, "b": 0}
    assert frame["baseline_positive_rate"].tolist() == pytest.approx([0.65, 0.6])


def test_responses_beyond_the_data_are_flagged():
    text = said(mm.evaluate(simple(1.1), mm.Offer({"study": 2})))
    assert "leave the range of the data: quality reaches 1.1, where the data span 0 to 1" in text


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


def test_a_surplus_does_not_hide_a_loss():
    payoffs = {"true_positive": 100, "false_positive": -900, "true_negative": 0, "currency": "USD"}
    instance = simple(costs=(4.5, 4), population={"points": [[0.4]]}, likelihood=LINEAR, payoffs=payoffs)
    text = said(mm.evaluate(instance, mm.Offer({"study": 0.5})))
    assert "a surplus of 199.9 USD" in text
    assert "leaves a loss of 300.1 USD, against a loss of 500 USD with no offer" in text
    assert "The share with a good outcome rises by 0.2" in text
    assert "making no offer leaves a loss of 500 USD" in said(mm.evaluate(instance, {}))
    assert "leaves a profit of" in said(mm.evaluate("fico-money", {}))


def test_squared_error_and_its_cost_are_told_apart():
    instance = mm.load(regression(payoffs={"error_cost": 50, "currency": "USD"}))
    text = said(mm.evaluate(instance, mm.Offer({"study": 0.5}, cap=0.5)))
    assert "predictions gain 150 USD" in text
    assert "The mean squared error goes from 4 to 1, and each unit of it costs 50 USD" in text
    assert "a loss of 200 USD. The mean squared error is 4," in said(mm.evaluate(instance, {}))


def test_results_without_a_mechanism():
    instance = with_groups(DEARER, design={"max_gap": {"dp": 0.01}})
    unknown = mm.Result.of(FAMILY, optimum.certify(instance, optimum.Found(None), Settings()))
    assert "No mechanism was found that meets every limit" in said(unknown)
    assert "No mechanism meets every limit" in said(replace(unknown, status=mm.Status.INFEASIBLE))
    assert "0.05, favouring a over b" in said(unknown)
    assert family.headline(unknown) == dict.fromkeys(family.headline(mm.evaluate(instance, {})))
    assert list(unknown.to_frame().index) == ["a", "b"]


def test_regression_says_what_agents_buy():
    result = mm.evaluate(mm.load(regression()), mm.Offer({"study": 0.5}, cap=0.5))
    assert "buys 1 of study and 1 of cheat and is paid 0.5; with no offer it buys 2 of cheat" in said(result)
    assert "positive_rate" not in result.to_frame()


@pytest.mark.parametrize("seed", range(30))
def test_the_takers_in_the_text_are_those_who_act(seed):
    instance = mm.load(random_spec(seed, density=seed % 2, power=1 + seed % 3 // 2))
    group = instance.groups[0]
    offer = random_offer(np.random.default_rng(seed), instance, group)
    result = mm.evaluate(instance, offer)
    tables = [block for block in family.describe(result) if not isinstance(block, str)]
    told = sum(float(row[1].split()[-1].rstrip("%")) for table in tables for row in table.rows) / 100
    _, settled = group.population.within(np.array([instance.threshold - 1e-9]), np.array([np.inf]))
    acting = result.outcome.groups["g0"].positive_rate - settled.mass.sum()
    assert told == pytest.approx(acting if offer.discount else 0, abs=3e-3)


def test_evaluating_and_describing_load_no_solver():
    code = (
        "import sys, milp_mech as mm; str(mm.evaluate('fico', mm.Offer({'study': 1.0})));"
        "print(sorted({'pyomo', 'highspy', 'pandas', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_advice_to_buy_nothing_is_stated():
    result = mm.solve(mm.load("regression", {"groups.all.costs": {"study": 5, "cram": 0.8}}))
    text = " ".join(str(result).split())
    assert result.improvement == pytest.approx(2.04)
    assert "Advise agents to buy nothing" in text and "a surplus of 2.04" in text


def test_a_discount_that_rounds_to_the_whole_cost_is_not_tried():
    keys = {"groups.all.costs": {"study": 7500, "cram": 5000}, "agents.budget": 10_000}
    assert "max_discount allows 7,425" in " ".join(str(mm.solve(mm.load("regression", keys))).split())


def test_no_bonus_is_called_none():
    assert "Pay no bonus: no bonus pays" in str(mm.solve(mm.load("bonus", {"rule.threshold": 60})))


def test_a_report_gives_no_range_that_ends_at_a_person():
    keys = {"groups.white.population": {"points": [0.3134, 0.4242, 0.5871]}}
    result = mm.solve(mm.load("fico", keys))
    assert (
        "0.3134" in str(result) and "0.3134" not in result.to_html(figures=[]).split("range of the data")[0]
    )
