import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.game.people.scoring import game_of
from tests.builders.by_person import THRESHOLD, drawn_offer, mixed_spec
from tests.subsidy.game.people import oracle


def assert_agree(spec, offer, method, error):
    """Gives how many people were compared."""
    instance, terms = mm.load(spec), oracle.terms(spec, offer)
    game, persons = game_of(instance, instance.groups[0]), list(oracle.persons(spec, "group0"))
    people = game.within_reach(terms[0])
    person, _, cost, paid, gain = game.respond(people, mm.Offer(**offer))
    found = dict(zip(people.source[person], zip(cost, gain, paid, strict=True), strict=True))
    rejected = [row for row, one in enumerate(persons) if one.score < THRESHOLD]
    assert set(found) <= set(rejected)
    for row in rejected:
        assert found.get(row) == pytest.approx(method(persons[row], *terms), abs=error), row
    return len(rejected)


@pytest.mark.filterwarnings("ignore:Unrecognized options")  # SciPy passes them on to HiGHS
@pytest.mark.parametrize("seed", range(6))
def test_each_response_is_that_of_the_persons_own_milp(seed):
    spec = mixed_spec(seed, power=1, spreads=False, groups=1, people=8, round=seed % 2 == 0)
    assert_agree(spec, drawn_offer(seed, spec), oracle.by_milp, 1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_each_response_is_the_best_between_any_two_corners(seed):
    spec = mixed_spec(seed, power=1 + (seed % 3 > 0), spreads=False, groups=1, round=seed % 2 == 0)
    assert_agree(spec, drawn_offer(seed, spec), oracle.by_corners, 1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_no_bundle_drawn_at_random_is_cheaper(seed):
    """Both the game and `by_corners` rest on the claim that the inside of a face is never best."""
    spec, rng = mixed_spec(seed, power=2, spreads=False, groups=1), np.random.default_rng(seed)
    terms = oracle.terms(spec, drawn_offer(seed, spec))
    for person in (one for one in oracle.persons(spec, "group0") if one.score < THRESHOLD):
        units = rng.random((4000, len(person.cost))) ** 3 * np.minimum(person.limit, 3)
        units = np.where(person.whole, np.floor(units), units * (rng.random(units.shape) < 0.7))
        costs = oracle.priced(person, units[(units @ person.rows.T <= person.room).all(axis=1)], *terms)[0]
        best = oracle.by_corners(person, *terms)
        assert costs.min(initial=np.inf) >= (best[0] if best else person.reward) - 1e-9
