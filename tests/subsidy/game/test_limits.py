"""Each limit, just met and just broken. Budget balance and envy are in models/menu/test_model.py."""

import pytest

import milp_mech as mm
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import unaided
from tests.builders.subsidy import LINEAR, with_groups

NONE, OFFER = mm.Offer(), mm.Offer({"study": 3})


def played(first, second, costs=(6, 4), **design):
    """Each group is one agent, who pays 0.8 to cheat, or under OFFER pays 0.6 to study and is paid 0.6."""
    groups = {"a": {"costs": {"study": 6, "cheat": 4}}, "b": {}}
    people = {"population": {"points": [0.4]}, "likelihood": LINEAR}
    return unaided(with_groups(groups, costs=costs, design={"funds": 9, **design}, **people)).under(
        (first, second)
    )


@pytest.mark.parametrize(
    ("met", "broken", "message"),
    [
        ({"max_subsidy": 0.3}, {"max_subsidy": 0.29999}, "max_subsidy: the subsidy is 0.3, above 0.29999"),
        (
            {"max_gap": {"quality": 0.2}},
            {"max_gap": {"quality": 0.19999}},
            "max_gap.quality: the gap is 0.2, above 0.19999",
        ),
        ({"margin": 0.2}, {"margin": 0.20001}, "margin: an agent of a prefers its response by only 0.2"),
    ],
)
def test_a_limit_may_be_reached_but_not_passed(met, broken, message):
    assert list(violations(played(OFFER, NONE, **met))) == []
    assert list(violations(played(OFFER, NONE, **broken))) == [message]


def test_money_may_be_off_by_the_rounding_that_is_given():
    play = played(OFFER, NONE, max_subsidy=0.3 - 1e-6)
    assert not any(violations(play, 1e-5)) and any(violations(play, 1e-7))


@pytest.mark.parametrize(
    "other",
    [NONE, mm.Offer({"study": 3.1}), mm.Offer({"study": 3}, floor=0.1), mm.Offer({"study": 3}, cap=1)],
)
def test_a_uniform_offer_has_one_discount_floor_and_cap(other):
    assert list(violations(played(other, other, offers="uniform"))) == []
    assert list(violations(played(OFFER, other, offers="uniform"))) == ["offers: b gets another offer than a"]


@pytest.mark.parametrize(("offers", "names"), [("per-group", "b"), ("voluntary", "ab"), ("uniform", "ab")])
def test_the_cheapest_group_that_may_take_a_discount_limits_it(offers, names):
    play = played(OFFER, OFFER, costs=(5, 4), offers=offers, max_discount=0.5)
    expected = [f"max_discount: a discount for {name} is deeper than is allowed" for name in names]
    assert list(violations(play)) == expected
