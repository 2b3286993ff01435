import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.plain_terms import plainest
from tests.builders.applicants import lender

PLAIN = Offer({"pay_off": 40.0})
FUSSY = Offer({"pay_off": 40.000004}, floor=1e-4, cap=5000.0)


def found(instance, offer, gap=0.0, tolerance=1.0):
    """As a search would return it, with this gap to its bound."""
    result = outcome.score(instance, (offer,) * len(instance.groups))
    return result.certified(result.objective + gap, tolerance, Settings().clock)


def offers(result):
    return list(result.details["mechanism"].values())


@pytest.mark.parametrize("kind", ["per-group", "uniform"])
def test_terms_that_earn_nothing_are_dropped_and_the_rest_is_scored_again(kind):
    instance = lender({"design.offers": kind}, groups=("old", "young"))
    result, expected = plainest(found(instance, FUSSY, 0.5), Settings()), mm.evaluate(instance, PLAIN)
    assert offers(result) == [PLAIN.to_dict()] * 2 and result.status == "optimal"
    assert (result.objective, result.details["outcome"]) == (expected.objective, expected.details["outcome"])


def test_what_the_terms_require_stays():
    instance = lender({"design.terms": {"floor": 1e-4, "cap": {"max": 5000}}})
    (offer,) = offers(plainest(found(instance, FUSSY, 0.5), Settings()))
    assert (offer["floor"], offer["cap"]) == (1e-4, 5000)


def test_a_cap_that_keeps_the_budget_stays():
    capped = Offer({"pay_off": 40.0}, cap=60.0)
    changes = {"design.terms.over_cap": "cap"}
    spent = mm.evaluate(lender(changes), capped).outcome.subsidy
    assert mm.evaluate(lender(changes), PLAIN).outcome.subsidy > 1.01 * spent
    before = found(lender(changes | {"design.max_subsidy": 1.001 * spent}), capped, 100.0, 1000.0)
    assert offers(plainest(before, Settings())) == [capped.to_dict()]


@pytest.mark.parametrize("floor", [10.0, 30.0, 60.0, 90.0])
@pytest.mark.parametrize("tolerance", [1.0, 100.001, 1000.0])
def test_no_proof_and_no_real_gain_is_given_up(floor, tolerance):
    before = found(lender(), Offer({"pay_off": 44.444}, floor), 100.0, tolerance)
    after, surplus = plainest(before, Settings()), before.details["outcome"]["surplus"]
    assert after.objective >= before.objective - 1e-3 * max(surplus, 0)
    assert after.status == before.status and after.bound == before.bound


def test_added_rows_keep_their_solution():
    before = found(lender(), FUSSY, 0.5)
    assert plainest(before, Settings(extend=lambda model: None)) is before
