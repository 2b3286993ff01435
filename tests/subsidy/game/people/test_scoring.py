import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.game.classification import scoring as paper
from milp_mech.subsidy.game.people.scoring import envy, least_preference
from tests.builders.by_person import THRESHOLD, density_spec, drawn_offer, mixed_spec
from tests.subsidy.game.people import oracle


def rejected(spec):
    return [one for one in oracle.persons(spec, "group0") if one.score < THRESHOLD]


def least_cost(spec, person, offer):
    response = oracle.by_corners(person, *oracle.terms(spec, offer))
    return response[0] if response else person.reward


@pytest.mark.parametrize("seed", range(4))
def test_envy_is_the_most_that_anyone_would_save(seed):
    spec = mixed_spec(seed, people=6, groups=1)
    instance, own, other = mm.load(spec), drawn_offer(seed, spec), drawn_offer(seed + 1, spec)
    savings = [least_cost(spec, one, own) - least_cost(spec, one, other) for one in rejected(spec)]
    found = envy(instance, instance.groups[0], mm.Offer(**own), mm.Offer(**other))
    assert found == pytest.approx(max([0, *savings]), abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_the_least_preference_is_between_taking_and_declining(seed):
    spec = mixed_spec(seed, {"margin": 0.4}, people=6, groups=1, ties="most-improving")
    instance, offer = mm.load(spec), drawn_offer(seed, spec)
    terms, gaps = oracle.terms(spec, offer), [0.8]
    for one in rejected(spec):
        units = oracle.bundles(one, *terms)
        cost, _, paid = oracle.priced(one, units, *terms)
        gaps.append(abs(cost[paid > 0].min(initial=np.inf) - least_cost(spec, one, {"discount": {}})))
    assert least_preference(instance, instance.groups[0], mm.Offer(**offer)) == pytest.approx(
        min(gaps), abs=1e-8
    )


@pytest.mark.parametrize("seed", range(2))
def test_envy_on_a_density_is_that_of_the_papers_game(seed):
    spec = density_spec(seed, power=1 + seed % 2)
    spec["actions"]["cheat"]["limit"] = 100
    instance, own, other = mm.load(spec), *(mm.Offer(**drawn_offer(seed + k, spec)) for k in (0, 1))
    plain = instance.averaged()
    expected = paper.envy(plain, plain.groups[0], own, other)
    assert envy(instance, instance.groups[0], own, other) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("floor", [0, 0.5, 1])
def test_on_a_density_only_those_between_floor_and_cap_need_a_margin(floor, power):
    spec = density_spec(0, power=power) | {"design": {"margin": 1}}
    spec["actions"]["cheat"]["limit"], spec["groups"]["group0"]["costs"] = 100, {"study": 3, "cheat": 2}
    instance, offer = mm.load(spec), mm.Offer({"study": 1.5}, floor, 1.5)
    expected = paper.least_preference(instance.averaged(), instance.averaged().groups[0], offer)
    assert (expected > 0) == (floor > 0)
    assert least_preference(instance, instance.groups[0], offer) == pytest.approx(expected, abs=1e-6)


def test_a_mix_at_the_cap_counts_as_taking_an_offer_with_no_floor():
    spec = density_spec(0) | {"design": {"margin": 0.1}}
    spec["actions"]["cheat"]["limit"] = 100
    spec["groups"]["group0"] |= {"population": {"points": [0.5]}, "costs": {"study": 4, "cheat": 2}}
    instance, offer = mm.load(spec), mm.Offer({"study": 1}, cap=0.1)
    # A tenth of a unit of study costs 3 in place of 2.
    assert least_preference(instance, instance.groups[0], offer) == pytest.approx(0.1)
    plain = instance.averaged()
    assert paper.least_preference(plain, plain.groups[0], offer) == pytest.approx(0.1)
