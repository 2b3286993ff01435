"""Attempts to beat the bound, on instances with atoms, steps, non-monotone curves and tied actions."""

import json
from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.subsidy import solving
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import least_preference
from tests.builders.subsidy import random_instance, random_spec
from tests.clocks import Countdown
from tests.solutions import optimum_of
from tests.subsidy.bounds.cutoffs.rivals import advised_offers, best_pair, hunt, terms_from


def assert_rescores(instance, result):
    again = mm.evaluate(instance, json.loads(result.to_json()))
    assert again.objective == pytest.approx(result.objective, abs=1e-12)
    assert not again.violations


@pytest.mark.parametrize(
    ("seed", "improvements"), [*((s, 1) for s in range(40)), *((s, 2) for s in (67, 69, 72, 74, 80, 82))]
)
def test_no_offer_beats_the_optimum(seed, improvements):
    result = optimum_of(random_spec(seed, improvements=improvements), gap=1e-4)
    instance = result.instance
    assert result.status == "optimal"
    assert hunt(instance, seed)[0] <= result.bound + 1e-9
    assert_rescores(instance, result)


@pytest.mark.parametrize(("seed", "improvements"), [*((s, 1) for s in range(12)), (67, 2), (72, 2)])
def test_no_advice_beats_the_optimum(seed, improvements):
    best = optimum_of(random_spec(seed, improvements=improvements, ties="recommended"), gap=1e-4)
    instance, bound = best.instance, best.bound
    scored = [mm.evaluate(instance, offer) for offer in advised_offers(instance, seed, 25)]
    assert max(result.objective for result in scored if not result.violations) <= bound + 1e-9


DESIGNS = {
    "efficiency": ({"objective": "efficiency"}, (0, 5, 6, 10, 12)),
    "funds": ({"objective": "efficiency", "funds": 0.02}, (5, 7)),
    "parity": ({"objective": "fairness"}, (26, 27, 28)),
    "mixed gaps": ({"objective": "fairness", "fairness": {"dp": 1, "eo": 2, "quality": 0.5}}, (27, 29)),
    "welfare": ({"objective": "welfare"}, (0, 5, 6)),
    "funded welfare": ({"objective": "welfare", "funds": 0.3}, (7, 9)),
    "worst-off": ({"objective": "worst-off"}, (5, 10, 12)),
    "funded worst-off": ({"objective": "worst-off", "funds": 0.3}, (6, 7)),
    "max_subsidy": ({"max_subsidy": 0.004}, (5, 6, 9)),
    "max_gap": ({"max_gap": {"dp": 0.2}}, (5, 6, 7, 9)),
    "uniform": ({"offers": "uniform"}, (51, 53, 54, 55)),
    "voluntary": ({"offers": "voluntary"}, (70, 71, 72, 73)),
}


@pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name, (_, seeds) in DESIGNS.items() for seed in seeds]
)
def test_no_pair_of_offers_beats_the_optimum(name, seed):
    instance = random_instance(seed, groups=2, **DESIGNS[name][0])
    result, found = mm.solve(instance, gap=3e-4), best_pair(instance, seed)
    if result.status == "infeasible":
        assert found is None
        return
    assert result.status == "optimal"
    assert found is None or (found - result.bound) * (1 if result.maximise else -1) <= 1e-9
    assert_rescores(instance, result)


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 9])
def test_no_threshold_beats_the_chosen_one(seed):
    written = random_spec(seed)
    result = mm.solve(mm.load(written, {"rule.threshold": "optimal"}), gap=1e-4)
    assert result.status == "optimal"
    for threshold in np.linspace(0.05, 1.2, 8):
        assert hunt(mm.load(written, {"rule.threshold": threshold}), seed, 300, 2)[0] <= result.bound + 1e-9
    assert result.outcome.gain_over_strategic >= 0


@pytest.mark.parametrize("seed", range(10))
def test_no_offer_that_keeps_the_margin_beats_the_optimum(seed):
    instance = random_instance(seed, margin=0.02)
    result, group = mm.solve(instance, gap=1e-4), instance.groups[0]
    terms = terms_from(instance, group, np.random.default_rng(seed).random((3, 1500)))
    figures = Game(instance, group, instance.threshold).play_many(terms)
    better = np.flatnonzero(figures.payoff - figures.subsidy > result.bound + 1e-9)
    offers = (
        mm.Offer.from_rates(instance, terms.discount[:, k], terms.floor[k], terms.cap[k]) for k in better
    )
    assert result.status == "optimal"
    assert all(least_preference(instance, group, offer) < 0.02 for offer in offers)
    assert result.margin.cost == pytest.approx(result.margin.objective_without - result.objective, abs=1e-4)


@pytest.fixture(scope="module")
def unhurried():
    instance = random_instance(10, groups=2, objective="efficiency")
    return instance, mm.solve(instance).objective


@pytest.mark.parametrize("looks", [30, 150, 300, 500])
def test_a_search_that_is_stopped_keeps_a_valid_bound(looks, unhurried):
    instance, best = unhurried
    clock = Countdown()
    clock.looks = looks
    stopped = solving.solve(instance, replace(Settings(), clock=clock))
    assert stopped.objective <= best + 1e-5
    assert stopped.bound is None or stopped.bound >= best - 1e-9
    assert stopped.status == "time-limit" or stopped.gap <= 1e-5
