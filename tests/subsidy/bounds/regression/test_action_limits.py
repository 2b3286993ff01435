"""Regression where actions have limits: the optimum, and all that is built on it."""

import json

import pytest

import milp_mech as mm
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.offers import read_mechanism
from tests.builders.subsidy import two_actions
from tests.subsidy.bounds.regression.rivals import best_found, limited_instance

UNADVISED = {"ties": "most-improving"}


def limited(changes=None, **limits):
    stated = {f"actions.{name}.limit": limit for name, limit in limits.items()}
    return mm.load(two_actions(), stated | (changes or {}))


@pytest.mark.parametrize("ties", ["recommended", "most-improving"])
@pytest.mark.parametrize(
    ("limits", "unaided", "gamed"),
    [({"cheat": 1}, 1, 0.15), ({"study": 1}, 2, 1), ({"study": 0}, 2, 2), ({"study": 0, "cheat": 0}, 0, 0)],
)
def test_closed_forms(limits, unaided, gamed, ties):
    """Study replaces gaming at 0.3 a unit. That pays until 0.15 is left, or study reaches its limit."""
    result = mm.solve(limited({"agents.ties": ties}, **limits))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(-0.1 - gamed**2 - 0.3 * (unaided - gamed), abs=1e-6)


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                {"improvements": 3},
                {"improvements": 2, "objective": "efficiency", "round_numbers": True, **UNADVISED},
                {"power": 2, "objective": "welfare"},
                {"groups": 2, "objective": "fairness"},
                {"groups": 2, "offers": "uniform"},
                {"groups": 2, "offers": "voluntary", "objective": "worst-off"},
            ]
        )
    ),
)
def test_the_gap_closes_and_nothing_beats_the_bound(seed, options):
    instance = limited_instance(seed, **options)
    result = mm.solve(instance)
    assert (result.status, result.violations) == ("optimal", ())
    assert mm.evaluate(instance, json.loads(result.to_json())).objective == result.objective
    rival = best_found(instance, read_mechanism(instance, result.details["mechanism"]), tries=60)
    assert rival <= (result.bound if result.maximise else -result.bound) + 1e-7 * max(1, abs(rival))


def test_a_floor_cannot_part_groups_that_both_buy_to_the_limit():
    """The dear group needs 0.3 off. Only a cap at a quarter of a unit keeps the other from taking it too."""
    spec = two_actions() | {"design": {"offers": "uniform"}}
    spec["groups"]["all"]["costs"]["study"] = 0.4
    spec["groups"]["dear"] = {**spec["groups"]["all"], "costs": {"study": 0.8, "cheat": 0.5}}
    result = mm.solve(mm.load(spec, {"actions.study.limit": 1}))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(-0.1 - (1.2**2 + 1.75**2 + 0.3 / 4) / 2, abs=1e-5)


def test_the_menu_holds_the_optimum():
    result = mm.solve_model(mm.build_model(limited(cheat=1)))
    assert (result.objective, result.violations) == (pytest.approx(-0.3775, abs=1e-6), ())


def test_the_heuristics_promise_nothing_and_give_no_advice_that_is_over_a_limit():
    comparison = mm.compare(limited({"design.objective": "efficiency"}, study=1))
    for name in ("algorithm-3", "theorem-4.4", "theorem-6.1"):
        entry = comparison.entries[name]
        assert entry.conditions_hold is False and "no limits" in entry.guarantee
        assert entry.result.outcome.quality_gain == pytest.approx(1)


def test_the_words_know_of_limits():
    assert "buys 0.625 of study and 1 of cheat" in " ".join(str(mm.inspect(limited(cheat=1))).split())


def test_what_knows_no_limits_refuses_them():
    with pytest.raises(InputError, match=r"rule\.weights: .*actions\.cheat\.limit"):
        mm.solve(limited({"rule.weights": "optimal"}, cheat=1))
    with pytest.raises(InputError, match=r"learning: .*actions\.cheat\.limit"):
        mm.plan_rounds(limited(cheat=1))
