import re

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.analysis import ranges
from milp_mech.subsidy.analysis.describe.words import how_many
from milp_mech.subsidy.data.offers import Preference
from tests.builders.applicants import OFFER, ONLY_RANGES, STEPS, applicants, lender
from tests.builders.subsidy import spec
from tests.subsidy.analysis.describe.typing_back import named, number, paragraphs, said, table

TWO = ("old", "young")


def test_one_offer_for_all_is_one_paragraph():
    changes = {"design": {"terms": STEPS, "budget": 10_000, "offers": "uniform"}}
    result = mm.evaluate(lender(changes, groups=TWO), OFFER)
    text, takers = said(result), (result.people().paid > 0).sum()
    assert text.count(" off each unit") == 1 and "divisible" not in text
    leaflet = "Offer everyone 40 EUR off each unit of pay_off, up to 100 EUR a person."
    assert f"{leaflet} It is taken by {takers} people" in text
    assert number("uses #% of the budget of 10,000 EUR", text) == pytest.approx(
        result.people().paid.sum() / 100, 0.01
    )


def test_a_cliff_and_a_group_that_is_not_eligible_are_stated():
    offer = mm.Offer({"pay_off": 40.0}, 20.0, 100.0)
    text = said(mm.evaluate(lender({"groups.old.eligible": False}, groups=TWO), {"young": offer}))
    assert "For young, offer 40 EUR" in text and "Not eligible for an offer: old." in text
    assert (
        "Nothing is paid to a person whose discount comes to less than 20 EUR or more than 100 EUR." in text
    )


def test_the_table_of_takers_agrees_with_the_table_of_people():
    result = mm.evaluate(lender(), OFFER)
    takers = result.people().query("paid > 0")
    games, improves = takers.baseline_units_dispute > 0, takers.baseline_units_pay_off > 0
    kinds = {"stay rejected": ~games & ~improves, "game": games & ~improves}
    kinds |= {"improve": improves & ~games, "game and improve": games & improves}
    rows = table(paragraphs(str(result)), "with no offer they")
    assert [row[0] for row in rows] == [kind for kind, chosen in kinds.items() if chosen.any()]
    for kind, count, bought, mean, largest in rows:
        some = takers[kinds[kind]]
        figures = [len(some), some.paid.mean(), some.paid.max()]
        assert list(map(float, (count, mean, largest))) == pytest.approx(figures, 1e-3)
        assert named("# of @", bought)["pay_off"] == pytest.approx(some.units_pay_off.mean(), 0.05)


def test_a_report_gives_nobodys_payment():
    result = mm.evaluate(lender(rows=applicants(12)), mm.Offer({"pay_off": 43.0}))
    payments = [f">{round(paid, 2):g} EUR<" for paid in result.people().paid if paid]
    shown, hidden = (result.to_html(figures=[], show_people=show) for show in (True, False))
    assert any(paid in shown for paid in payments)
    assert not any(paid in hidden for paid in payments) and not re.search(r"A\d{4}", hidden)


@pytest.mark.parametrize("changes", [{}, {"ranges.arrears.min": 0}, ONLY_RANGES])
def test_a_range_stops_those_whose_response_it_changes(changes):
    results = [mm.evaluate(lender(changes | lift), OFFER) for lift in ({}, {"ranges": "none"})]
    held, free = (result.people().filter(like="units_") for result in results)
    count = (~np.isclose(held, free)).any(axis=1).sum()
    (note,) = results[0].to_dict()["notes"]
    assert note.startswith(f"ranges.arrears: stops {count} people") and count > 1 and not results[1].notes
    assert ('ranges = "none"' in note) == ("ranges.arrears.min" not in changes)


def test_many_people_are_sampled_without_missing_the_one_who_is_stopped(monkeypatch):
    monkeypatch.setattr(ranges, "_MOST_COUNTED", 10)
    rows = applicants().assign(savings=3.0)
    assert not mm.evaluate(lender(rows=rows), OFFER).notes
    rows.loc[77, ["arrears", "savings"]] = 0, 1.0
    assert "stops about" in mm.evaluate(lender(rows=rows), OFFER).notes[0]


def test_advice_is_put_in_words():
    advice = [Preference({"payoff": 1.0, "subsidy": -1.0}, 0.25), Preference({"quality_gain": 3.5}, 0.5)]
    text = said(mm.evaluate(lender(ONLY_RANGES), mm.Offer({"pay_off": 30.0}, preferences=advice)))
    assert "advise a random share of 0.25 to take the one that leaves the decision maker most" in text
    assert "counting 3.5 for quality_gain" in text and "--people" in text


@pytest.mark.parametrize("terms", [STEPS | {"cap": {"step": 1111}}, {"floor": False, "over_cap": "cap"}])
def test_printed_terms_hold_when_typed_back(terms):
    instance = lender({"design.terms": terms, "agents.ties": "most-improving"})
    result = mm.solve(instance)
    text = said(result)
    offer = mm.Offer(named("# EUR off each unit of @", text), cap=number("up to # EUR a person", text))
    again = mm.evaluate(instance, offer)
    assert not again.violations and again.outcome.surplus == pytest.approx(result.outcome.surplus, 1e-3)
    assert "cover only the offers that the terms allow" in text


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"groups.all.eligible": False}, "no group is eligible"),
        ({"design.budget": 0}, "the budget is 0"),
        ({"design.terms.discount.step": 1000}, "No discount is allowed"),
        ({"rule.threshold": 50}, "Nobody takes even the deepest"),
        ({"groups.all.likelihood": {"x": [-4, 2], "y": [0.8, 0.801]}}, "on the terms allowed. For example"),
    ],
)
def test_no_offer_has_its_reason(changes, why):
    text = said(mm.solve(lender({"design.terms": STEPS} | changes)))
    assert "Make no offer" in text and why in text


def test_a_density_is_described_and_drawn():
    result = mm.evaluate(mm.load(spec(), {"agents.aware": 0.5}), mm.Offer({"study": 3.0}))
    # Those within 1/3 of the threshold study, and those within 1/4 would otherwise cheat.
    rows = table(paragraphs(str(result)), "with no offer they")
    assert {row[0]: number("#", row[1]) for row in rows} == pytest.approx(
        {"stay rejected": 100 / 24, "game": 12.5}, abs=0.03
    )
    labels = [text.get_text() for text in result.plot().legends[0].get_texts()]
    assert {"paid; with no offer they game", "game, unpaid"} <= set(labels)


def test_a_few_among_many_are_counted_without_a_share():
    many = lender({"payoffs.applicants": 30_000})
    assert how_many(many, 1 / 30_000) == "1 person" and how_many(many, 0.01) == "300 people (1% of all)"


def test_what_few_takers_buy_is_named_without_a_mean():
    rows = applicants(200).assign(arrears=2, savings=2.0, price=[125.0] * 199 + [150.0], need=600)
    result = mm.evaluate(lender({"actions.dispute.limit": 1}, rows=rows), mm.Offer({"pay_off": 40.0}))
    assert (result.people().units_dispute > 0).sum() == 1
    assert "of pay_off (rarely dispute)" in str(result)


def test_leaving_a_band_of_scores_is_not_leaving_the_data():
    bands = {"old": {"below": 0}, "young": {"min": 0}}
    changes = {f"groups.{name}.population.where": {"score": band} for name, band in bands.items()}
    text = said(mm.evaluate(lender(changes, groups=TWO), {"old": OFFER}))
    assert "It is taken by" in text and "leave the range" not in text
