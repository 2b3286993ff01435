from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.offers import Preference
from milp_mech.subsidy.game.classification.advice import Adviser
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import score_group as by_bands
from milp_mech.subsidy.game.people.scoring import game_of, score_group
from tests.builders.by_person import THRESHOLD, by_person_spec, density_spec, drawn_offer, mixed_spec
from tests.subsidy.game.people import oracle


def tying_offer(seed, spec):
    """Every discounted action costs the same as `cheat`, for what it adds to the score."""
    costs = spec["groups"]["group0"]["costs"]
    costs["cheat"] = 2.0
    for name in costs.keys() - {"cheat", "rest"}:
        costs[name] = {"study": 3.0, "pay_off": 2.5, "course": 5.5}[name]
    discount = {
        name: costs[name] - (4 if name == "course" else 2) for name in costs.keys() - {"cheat", "rest"}
    }
    return drawn_offer(seed, spec) | {"discount": discount}


@pytest.mark.parametrize("seed", range(12))
def test_no_tied_bundle_or_mix_is_worth_more(seed):
    spec = mixed_spec(seed, groups=1, people=8, spreads=False, effects=False, reward=True, ties="recommended")
    offer, rng = tying_offer(seed, spec), np.random.default_rng(seed)
    prices = {"payoff": 1.0, "subsidy": -1.0, "quality_gain": 0.0, "take_up": 0.0}
    prices = dict(zip(prices, rng.normal(size=4), strict=True)) if seed % 2 else prices
    instance, terms = mm.load(spec), oracle.terms(spec, offer)
    game, persons = game_of(instance, instance.groups[0]), list(oracle.persons(spec, "group0"))
    people = game.within_reach(terms[0])
    responses = game.respond(people, mm.Offer(**offer), Preference(prices))
    acting = [
        row for row, one in enumerate(persons) if one.score < THRESHOLD and oracle.by_corners(one, *terms)
    ]
    assert sorted(people.source[responses.person]) == acting
    for row, chosen in zip(people.source[responses.person], responses.units.T, strict=True):
        one = persons[row]
        tied, along = oracle.cheapest(one, *terms), np.linspace(0, 1, 41)[:, None, None, None]
        units = np.vstack([chosen, (along * tied + (1 - along) * tied[:, None]).reshape(-1, len(chosen))])
        cost, gain, paid = oracle.priced(one, units, *terms)
        whole = np.abs(units - units.round())[:, one.whole].sum(axis=1) < 1e-9
        best = whole & (cost <= cost[1] + 1e-9) & (units @ one.rows.T <= one.room + 1e-9).all(axis=1)
        worth = np.dot(list(prices.values()), [one.payoff(True, gain), paid, one.label(gain), paid > 0])
        assert best[0]
        assert worth[0] >= worth[best].max() - 1e-7, row


@pytest.mark.parametrize("seed", range(8))
def test_a_preference_is_worth_the_papers_best_advice(seed):
    on = {"power": 1 + seed % 2, "ties": "recommended"}
    spec = density_spec(seed, **on) if seed % 4 < 2 else by_person_spec(seed, **on)
    spec["actions"]["cheat"]["limit"] = 100
    offer, instance = mm.Offer(**tying_offer(seed, spec)), mm.load(spec)
    plain, price = instance.averaged(), 20 * 5 ** (seed % 2)
    adviser = Adviser(Game(plain, plain.groups[0], THRESHOLD), offer)
    bands = adviser.recommend([adviser.best(price, 1.0)], [1.0])
    preference = Preference({"quality_gain": price, "subsidy": -1})
    theirs = by_bands(plain, plain.groups[0], replace(offer, recommendation=bands), forgive=True)
    ours = score_group(instance, instance.groups[0], replace(offer, preferences=[preference]))
    ahead = price * (ours.quality_gain - theirs.quality_gain) - (ours.subsidy - theirs.subsidy)
    # Bands advise a whole slot of a density alike, and round their targets.
    assert -1e-7 * price <= ahead <= 1e-4 * price
