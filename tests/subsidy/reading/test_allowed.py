"""`design.terms`."""

from math import inf

import pytest

from milp_mech.subsidy.data.instance import AllowedTerms, Steps
from tests.builders.holders import load, refusal


@pytest.mark.parametrize(
    ("stated", "terms"),
    [
        ({"discount": {"step": 5}}, AllowedTerms({"save": 5})),
        ({"discount": {"save": {"step": 5}}}, AllowedTerms({"save": 5})),
        ({"discount": {"step": {"save": 5}}}, AllowedTerms({"save": 5})),
        ({"floor": False, "cap": False}, AllowedTerms(floor=Steps(0, 0, 0), cap=Steps(0, inf, inf))),
        ({"floor": 20, "cap": 20}, AllowedTerms(floor=Steps(0, 20, 20), cap=Steps(0, 20, 20))),
        ({"floor": {"step": 50, "max": 120}}, AllowedTerms(floor=Steps(50, 0, 100))),
        ({"cap": {"step": 0.1, "max": 0.3}}, AllowedTerms(cap=Steps(0.1, 0.1, 3 * 0.1))),
        ({"cap": {"max": 70}, "over_cap": "cap"}, AllowedTerms(cap=Steps(0, 0, 70), pays_cap=True)),
    ],
)
def test_each_form(stated, terms):
    instance = load({"design.terms": stated})
    assert instance.by_person and instance.design.terms == terms


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"floor": 110, "cap": {"step": 50, "max": 120}}, "floor: is 110, but no cap may be above 100"),
        ({"cap": {"step": 50, "max": 20}}, "cap.max: is 20, which is less than one step"),
        ({"cap": 0}, "cap: should be greater than 0, or false"),
        ({"floor": True}, "floor: should be false, a number, or a table"),
        ({"discount": 5}, "discount: should be a table"),
        ({"discount": {"step": 0}}, "discount.step: should be greater than 0"),
        ({"discount": {"borrow": {"step": 5}}}, "discount.borrow: is not an improvement action"),
    ],
)
def test_bad_terms_are_named(stated, message):
    assert f"design.terms.{message}" in refusal({"design.terms": stated})


def test_a_step_that_allows_no_discount_is_doubted():
    assert "there can be no offer" in load({"design.terms.discount.step": 100}).notes[0]
    assert not load({"design.terms.discount.step": 99}).notes
