"""No heuristic that keeps the limits beats the optimum's bound."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.comparison import run_heuristics
from milp_mech.subsidy.heuristics import heuristics, theorem_4_4
from tests.builders.subsidy import regression
from tests.subsidy.heuristics.proposals import convex


def assert_unbeaten(instance):
    best = mm.solve(instance, gap=1e-4, time_limit=2)  # the bound holds even at the time limit
    entries, _ = run_heuristics(best.family, best.instance, heuristics(instance))
    for name, entry in entries.items():
        assert entry.result.violations or entry.result.improvement <= best.improvement + best.gap + 1e-9, name


@pytest.mark.parametrize("objective", ["utility", "efficiency"])
@pytest.mark.parametrize("seed", range(4))
def test_in_classification(seed, objective):
    assert_unbeaten(convex(seed, objective=objective))


@pytest.mark.parametrize("objective", ["utility", "efficiency"])
@pytest.mark.parametrize("seed", range(6))
def test_in_regression(seed, objective):
    assert_unbeaten(mm.load(mm.random_instance("regression", seed), {"design.objective": objective}))


@pytest.mark.parametrize("seed", range(10))
def test_theorem_4_4_is_optimal(seed):
    rng = np.random.default_rng(seed)
    cheat = rng.uniform(0.2, 0.95)
    ties = {"ties": ["recommended", "most-improving"][seed % 2]}
    instance = mm.load(regression((cheat * rng.uniform(1.05, 4), cheat), rng.uniform(0.3, 2), agents=ties))
    proposal = theorem_4_4(instance)
    assert proposal.conditions_hold
    assert mm.evaluate(instance, proposal.solution).objective == pytest.approx(
        mm.solve(instance).bound, abs=1e-5
    )


def test_the_comparison_on_fico_fits_a_screen():
    comparison = mm.compare("fico")
    text = str(comparison)
    warning = text.index("  method")
    sensitivity = text.index("The least surplus"), text.index("Accept scores")
    assert len(text.splitlines()) <= 40
    assert len((text[warning : sensitivity[0]] + text[sensitivity[1] :]).splitlines()) <= 30
    assert 0 < comparison.standing("algorithm-2")["share"] < comparison.standing("algorithm-4")["share"] <= 1
