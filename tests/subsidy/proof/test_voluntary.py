"""An agent d below the threshold of 0.6 pays 4 d to cheat or (6 - discount) d to study, and at most 1."""

import pytest

import milp_mech as mm
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.proof.voluntary import repairs, temptations
from tests.builders.subsidy import UNIFORM, with_groups

NONE, SHALLOW, FIRST, DEEP = mm.Offer(), *(mm.Offer({"study": rate}) for rate in (2.5, 3, 4))


def played(*offers, population=UNIFORM, **design):
    groups = {f"group{g}": {} for g in range(len(offers))}
    instance = with_groups(groups, population=population, design={"offers": "voluntary", **design})
    return unaided(instance).under(offers)


def test_the_most_tempted_agent_is_the_farthest_who_acts_under_its_own_offer():
    probes = temptations(played(FIRST, NONE, DEEP, SHALLOW, FIRST))
    assert [probe.group for probe in probes] == [1, 3]
    assert [probe.score for probe in probes] == pytest.approx([0.6 - 1 / 4, 0.6 - 1 / 3.5])


def test_of_equally_tempted_agents_the_middle_one_is_probed():
    # The cap pays for 0.1 of study, which saves 0.1 for each of the first three and 0.05 for the last.
    play = played(mm.Offer({"study": 3}, cap=0.3), NONE, population={"points": [0.38, 0.42, 0.46, 0.55]})
    assert [(probe.group, probe.score) for probe in temptations(play)] == [(1, pytest.approx(0.42))]


@pytest.mark.parametrize("offers", [(FIRST, FIRST), (FIRST, DEEP), (mm.Offer({"study": 2}), NONE)])
def test_where_nobody_gains_there_is_nothing_to_repair(offers):
    play = played(*offers)
    assert temptations(play) == list(repairs(play)) == []


def test_the_tempted_get_the_first_offer_or_a_sweeter_one():
    copied, sweetened = repairs(played(FIRST, SHALLOW, DEEP))
    assert copied.mechanism == (FIRST, FIRST, DEEP)
    assert copied.groups[1].subsidy == pytest.approx(3 * (1 / 3) ** 2 / 2)
    first, sweeter, third = sweetened.mechanism
    assert (first, third) == (FIRST, DEEP)
    # It must rise by 0.5, and the rises that are tried grow by half a power of ten.
    rate = sweeter.discount["study"]
    assert 3 < rate <= 2.5 + 0.5 * 10**0.5
    assert sweetened.groups[1].subsidy == pytest.approx(rate / (6 - rate) ** 2 / 2)


def test_the_floor_and_the_cap_rise_with_the_discount():
    # The agent studies 0.2 under either offer, so the discount must rise by a thirtieth of itself.
    play = played(mm.Offer({"study": 3.1}), mm.Offer({"study": 3}, 0.3, 0.6), population={"points": [0.4]})
    sweeter = list(repairs(play))[1].mechanism[1]
    scale = sweeter.discount["study"] / 3
    assert 1 / 30 <= scale - 1 <= 10**0.5 / 30
    assert (sweeter.floor, sweeter.cap) == pytest.approx((0.3 * scale, 0.6 * scale))


@pytest.mark.parametrize(("offer", "design"), [(NONE, {}), (SHALLOW, {"max_discount": 0.5})])
def test_an_offer_that_cannot_be_sweetened_gives_way_to_the_first(offer, design):
    assert [play.mechanism for play in repairs(played(FIRST, offer, **design))] == [(FIRST, FIRST)] * 2


def test_advice_stays_with_the_first_group():
    advised = mm.Offer({"study": 3}, recommendation=[mm.Band((0.4, 0.5), ("study",))])
    assert [play.mechanism for play in repairs(played(advised, NONE))] == [(advised, FIRST)] * 2
