"""The regression optimum against closed forms and against a search that knows only the game."""

import json
import math

import pytest
from pyomo.core import Constraint, Var

import milp_mech as mm
from milp_mech.core.comparison import run_heuristics
from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy import solving
from milp_mech.subsidy.bounds.regression import UNRESTRICTED, RegressionStage
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.play import no_offers, unaided
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.heuristics import heuristics
from milp_mech.subsidy.models.regression import incentives
from milp_mech.subsidy.proof.goal import Goal
from tests.builders.subsidy import random_instance, random_spec, two_actions
from tests.subsidy.bounds.regression.rivals import best_found

UNADVISED = {"ties": "most-improving"}
KINDS = [
    {},
    {"improvements": 3, "objective": "efficiency"},
    {"improvements": 3, "objective": "efficiency", "funds": 0.5, "max_discount": 0.5, **UNADVISED},
    {"improvements": 2, "round_numbers": True, **UNADVISED},
    {"improvements": 2, "max_subsidy": 0.1},
    {"power": 2},
    {"power": 2, "improvements": 2, "objective": "efficiency", **UNADVISED},
    {"groups": 3, "power": 2},
    {"groups": 3, "objective": "fairness"},
    {"groups": 2, "max_gap": {"quality": 0.2}},
    {"groups": 2, "offers": "uniform"},
    {"groups": 2, "offers": "uniform", "objective": "efficiency", **UNADVISED},
    {"groups": 2, "offers": "voluntary"},
    {"groups": 2, "offers": "voluntary", "objective": "fairness", **UNADVISED},
    {"improvements": 2, "objective": "welfare", "funds": 0.5, **UNADVISED},
    {"power": 2, "objective": "welfare"},
    {"groups": 2, "offers": "uniform", "objective": "welfare"},
    {"groups": 3, "objective": "worst-off", "funds": 1, "max_discount": 0.5},
    {"groups": 2, "offers": "voluntary", "objective": "worst-off", **UNADVISED},
]
# Seeds on which squared costs have rival local optima, shared offers branch, or every return ties.
HARD = [
    (5, {"power": 2}),
    (1, {"power": 2, "groups": 2, **UNADVISED}),
    (1, {"power": 2, "groups": 2, "offers": "uniform"}),
    (1, {"power": 2, "groups": 2, "offers": "voluntary"}),
    (3, {"power": 2, "groups": 2, "objective": "worst-off"}),
    (2, {"groups": 12, "objective": "efficiency"}),
    *((seed, KINDS[3]) for seed in (8, 21, 30, 44, 47, 58)),
]


@pytest.mark.parametrize(
    ("seed", "options"), [*((seed, kind) for kind in KINDS for seed in (2, 3, 6)), *HARD]
)
def test_the_gap_closes_and_nothing_beats_the_bound(seed, options):
    instance = random_instance(seed, "regression", **options)
    result = mm.solve(instance)
    if result.status == "infeasible":
        assert best_found(instance, tries=150) == -math.inf
        return
    assert (result.status, result.violations) == ("optimal", ())
    again = mm.evaluate(instance, json.loads(result.to_json()))
    assert (again.objective, again.violations) == (result.objective, ())
    rival = best_found(instance, read_mechanism(instance, result.details["mechanism"]), tries=100)
    assert rival <= (result.bound if result.maximise else -result.bound) + 1e-7 * max(1, abs(rival))


@pytest.mark.parametrize(("seed", "power"), [(3, 1), (6, 2)])
def test_a_long_search_comes_close_to_the_optimum(seed, power):
    instance = random_instance(seed, "regression", power=power)
    result = mm.solve(instance)
    assert result.improvement > 0.01
    assert best_found(instance, tries=2000) >= result.objective - result.improvement / 50


@pytest.mark.parametrize("ties", ["recommended", "most-improving"])
@pytest.mark.parametrize("budget", [1e-3, 0.05, 1, 1e3, 1e6])
def test_theorem_4_4_at_any_scale(budget, ties):
    result, gamed, paid = mm.solve(two_actions(budget=budget, ties=ties)), 2 * budget, 0.6 * budget
    share = max(1 - paid / (2 * gamed**2), 0)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(-0.1 - ((1 - share) * gamed) ** 2 - share * paid, rel=1e-6)
    assert bool(result.mechanism.all.discount) == (share > 0)


@pytest.mark.parametrize(("seed", "power"), [(3, 1), (7, 2)])
def test_units_do_not_matter(seed, power):
    spec = random_spec(seed, "regression", improvements=2, power=power)
    plain = mm.solve(spec)
    for name, unit in zip(spec["actions"], (1e-6, 1e6, 1e3), strict=True):
        spec["actions"][name]["effect"] = [unit * effect for effect in spec["actions"][name]["effect"]]
        spec["groups"]["group0"]["costs"][name] *= unit
    assert plain.improvement > 0.01
    assert mm.solve(spec).objective == pytest.approx(plain.objective, rel=2e-6)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    "change",
    [
        {"design.max_discount": 0},
        {"design.max_subsidy": 0},
        {"groups.all.costs.study": 0.4},
        {"actions.study.kind": "gaming"},
        {"actions.study.effect": [0.0], "actions.cheat.effect": [0.0], "noise_variance": 0},
    ],
)
def test_no_offer_where_none_gains(change, power):
    result = mm.solve(mm.load(two_actions(cost_power=power), change))
    assert result.status == "optimal"
    assert result.details["mechanism"] == {"all": {"discount": {}, "floor": 0.0, "cap": None}}


def two_groups(**design):
    spec = two_actions()
    spec["groups"]["dear"] = {**spec["groups"]["all"], "costs": {"study": 1.2, "cheat": 0.6}}
    return {**spec, "design": design}


def test_fairness_then_raises_quality_as_far_as_the_budget_allows():
    fair = mm.solve(two_groups(objective="fairness"))
    equal = mm.solve(two_groups(objective="efficiency", max_gap={"quality": 0}))
    assert fair.objective == pytest.approx(0, abs=1e-7)
    assert fair.outcome.quality_gain == pytest.approx(equal.objective, rel=1e-4)
    assert equal.objective > 1


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_the_most_welfare_leaves_a_little_gaming(objective):
    """Gaming with x of the budget leaves 4 - 4 x^2 to pay out, and a score of 6.25 + 0.75 x - 5 x^2."""
    result = mm.solve({**two_actions(), "design": {"objective": objective}})
    assert result.status == "optimal"
    assert result.improvement == pytest.approx(6.25 + 0.75**2 / 20 - 2, rel=1e-6)


def test_what_the_worst_off_cannot_use_goes_to_the_others():
    limits = {"max_discount": 0.7, "funds": 20}
    worst, mean = (mm.solve(two_groups(objective=name, **limits)) for name in ("worst-off", "welfare"))
    assert worst.status == "optimal" and worst.improvement > 0.1
    assert worst.outcome.welfare == pytest.approx(mean.objective, rel=1e-5)


def test_efficiency_then_raises_surplus():
    """Two actions improve alike, and the discount's limit caps quality at the same level through either."""
    spec = two_actions()
    spec["actions"]["coach"] = {"kind": "improvement", "effect": [1.0, 1.0]}
    spec |= {"quality": [1.0, 0.0], "rule": {"weights": [1.0, 0.3]}}
    spec["design"] = {"objective": "efficiency", "max_discount": 0.5, "funds": 10}
    spec["actions"]["study"]["effect"] = spec["actions"]["cheat"]["effect"] = [1.0, 0.0]
    spec["groups"]["all"] = {
        "costs": {"study": 0.8, "coach": 0.8, "cheat": 0.5},
        "population": {"points": [[0, 0]]},
    }
    result = mm.solve(spec)
    assert result.objective == pytest.approx(2.5)
    assert result.outcome.utility == pytest.approx(-0.1 - 1, abs=5e-3)


def test_a_limit_that_cannot_be_met_is_named():
    spec = two_groups(max_gap={"quality": 0.1}, max_subsidy=0.001)
    spec["groups"]["all"]["costs"] = {"study": 0.4, "cheat": 0.9}
    result = mm.solve(mm.load(spec, {"design.max_discount": 0.1, "actions.cheat.effect": [0.1]}))
    assert result.status == "infeasible"
    assert result.violations[0].startswith("max_gap.quality")


def test_a_margin_is_what_a_taker_gains_at_least():
    result = mm.solve(mm.load(two_actions(), {"design.margin": 0.05}))
    assert result.status == "optimal"
    assert result.outcome.welfare - result.baseline.welfare == pytest.approx(0.05, abs=1e-6)


@pytest.mark.parametrize("objective", ["utility", "efficiency", "fairness"])
@pytest.mark.parametrize("seed", range(3))
def test_a_search_with_no_time_does_as_well_as_the_heuristics(seed, objective):
    instance = mm.random_instance("regression", seed, groups=2, objective=objective)
    result = solving.solve(instance, Settings(clock=Clock(0.0)))
    assert not result.violations
    for name, entry in run_heuristics(FAMILY, instance, heuristics(instance))[0].items():
        assert entry.result.violations or entry.result.improvement <= result.improvement + 1e-6, name


def test_rows_on_totals_keep_the_proof():
    def limit(model):
        model.limit = Constraint(expr=model.subsidy <= 0.2)

    extended, stated = mm.solve(two_groups(), extend=limit), mm.solve(two_groups(max_subsidy=0.2))
    assert extended.status == "optimal"
    assert extended.objective == pytest.approx(stated.objective, rel=1e-5)
    assert extended.outcome.subsidy == pytest.approx(0.2)


def test_other_changes_hold_and_give_no_bound():
    def low_cap(model):
        model.spare = Var()
        model.limit = Constraint(expr=model.offer[0].most + model.spare == 0.2)
        model.positive = Constraint(expr=model.spare >= 0)

    for extend in (low_cap, lambda model: model.offer[0].most.setub(0.2)):
        result = mm.solve(two_actions(), extend=extend)
        assert (result.status, result.bound) == ("grid-optimal", None)
        assert result.mechanism.all.cap == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("ic", {"groups": 2, "offers": "uniform"}),
        ("ir", {}),
        ("bb", {"objective": "efficiency"}),
        ("tie_break", {"improvements": 2, "round_numbers": True, **UNADVISED}),
    ],
)
def test_each_block_of_rows_bears_load(rows, options, monkeypatch):
    def without_rows(*arguments, build=incentives.build):
        model = build(*arguments)
        for key, row in model.component(rows).items():
            if key != "designer":  # which only bounds the tax
                row.deactivate()
        return model

    def bound(instance, build):
        monkeypatch.setattr(incentives, "build", build)
        idle = unaided(instance)
        stage = RegressionStage(Goal(instance, idle.baseline), Settings(), Tolerance(1e-3, 1.0), idle)
        return stage.search(UNRESTRICTED, math.inf)[0]

    instances, whole = (
        (random_instance(seed, "regression", **options) for seed in range(30)),
        incentives.build,
    )
    assert any(bound(case, without_rows) > bound(case, whole) + 0.05 for case in instances)


def test_a_stopped_search_returns_a_mechanism_and_a_valid_bound():
    instance = random_instance(1, "regression", power=2, groups=2, offers="uniform")
    clock, reports = Clock(), []

    def interrupt(objective, bound):
        reports.append(bound)
        clock.interrupted = len(reports) > 3

    result = solving.solve(instance, Settings(progress=interrupt, clock=clock))
    assert result.status == "interrupted"
    assert outcome.score(instance, no_offers(instance)).objective <= result.objective
    assert result.bound >= -0.269352


@pytest.mark.parametrize("offers", ["per-group", "uniform", "voluntary"])
@pytest.mark.parametrize("seed", range(6))
def test_with_no_discount_advice_mixes_the_tied_responses(seed, offers):
    options = {"groups": 2, "improvements": 3, "power": 1 + seed % 2, "round_numbers": True}
    instance = random_instance(seed, "regression", offers=offers, max_discount=0, **options)
    error = 0
    for group in instance.groups:
        game = RegressionGame(instance, group)
        misses = [game.bias + best.score - best.quality for best in game.best_responses(mm.Offer())]
        error += group.share * (game.least_loss + max(min(misses), min(max(misses), 0)) ** 2)
    result = mm.solve(instance)
    assert result.status == "optimal" and result.objective == pytest.approx(-error, rel=1e-5, abs=1e-5)
