import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy import family
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.optimum import certify as optimum
from tests.builders.subsidy import LINEAR, random_offer, regression, simple, tangled_spec, with_groups
from tests.subsidy.analysis.describe.typing_back import said

DEARER = {"a": {}, "b": {"costs": {"study": 7.5, "cheat": 5}}}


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
    assert len(str(result.detailing({"sensitivity": []})).splitlines()) < 20


def test_money_has_its_currency_and_its_total():
    instance = simple(likelihood=LINEAR, payoffs={"currency": "USD", "applicants": 32_000})
    text = said(mm.evaluate(instance, mm.Offer({"study": 2})))
    assert "costs 0.0625 USD (2,000 USD in all)" in text
    assert "a deficit of 0.03125 USD (1,000 USD in all)" in text


def test_a_chosen_threshold_leads_with_the_gain_over_the_strategic_one():
    result = mm.evaluate(
        with_threshold(simple("optimal", (4.5, 4), likelihood=LINEAR), 0.75), mm.Offer({"study": 0.5})
    )
    text = family.describe(result)[0]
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
    instance = mm.load(tangled_spec(seed, density=seed % 2, power=1 + seed % 3 // 2))
    group = instance.groups[0]
    offer = random_offer(np.random.default_rng(seed), instance, group)
    result = mm.evaluate(instance, offer)
    tables = [block for block in family.describe(result) if not isinstance(block, str)]
    told = sum(float(row[1].split()[-1].rstrip("%")) for table in tables for row in table.rows) / 100
    _, settled = group.population.within(np.array([instance.threshold - 1e-9]), np.array([np.inf]))
    acting = result.outcome.groups["group0"].positive_rate - settled.mass.sum()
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


def test_a_report_gives_no_range_that_ends_at_a_person():
    keys = {"groups.white.population": {"points": [0.3134, 0.4242, 0.5871]}}
    result = mm.solve(mm.load("fico", keys))
    assert (
        "0.3134" in str(result) and "0.3134" not in result.to_html(figures=[]).split("range of the data")[0]
    )


@pytest.mark.parametrize(
    ("objective", "label", "before", "rise"),
    [("welfare", "mean welfare", 0.375, 0.05), ("worst-off", "welfare of the worst-off group", 0.25, 0.1)],
)
def test_an_objective_that_no_other_figure_gives_is_stated(objective, label, before, rise):
    groups = {"a": {"costs": {"study": 6, "cheat": 2}}, "b": {"costs": {"study": 6, "cheat": 3}}}
    instance = with_groups(groups, population={"points": [[0.35]]}, design={"objective": objective})
    result = mm.evaluate(instance, {"b": mm.Offer({"study": 3.4})})
    assert (result.reference, result.improvement) == pytest.approx((before, rise))
    assert f"The {label} rises by {rise}, from {before} with no offer to {before + rise:g}." in said(result)
    assert f"{label} {before + rise:g}, for a subsidy of 0.425" in result.plot().get_suptitle()
    assert f"The {label} stays at {before}." in said(mm.evaluate(instance, {}))


@pytest.mark.parametrize("objective", ["utility", "efficiency", "fairness"])
def test_other_objectives_are_not_stated_twice(objective):
    text = said(mm.evaluate(with_groups(DEARER, design={"objective": objective}), mm.Offer({"study": 3})))
    assert "with no offer to" not in text and "stays at" not in text
