"""Other optimisers try to break the bound. What they find is re-scored by the game."""

import pytest

import milp_mech as mm
from benchmarks.peers import evolution

LIKELIHOODS = ["rising", "non-monotone", "step", "convex"]


def finite(seed):
    options = {"ties": ["recommended", "most-improving"][seed // 4 % 2], "likelihood": LIKELIHOODS[seed % 4]}
    shape = {"attributes": 2, "aligned": False} if seed % 3 == 0 else {}
    return mm.random_instance("classification", seed, types=10, knots=5, **options, **shape)


@pytest.mark.parametrize("seed", range(12))
def test_scip_reaches_the_bound_and_does_not_beat_it(seed):
    pytest.importorskip("pyscipopt")
    from benchmarks.peers import bilinear

    instance = finite(seed)
    ours, theirs = mm.solve(instance), bilinear.solve(instance, time_limit=30)
    assert (ours.status, theirs.proved, theirs.result.violations) == ("optimal", True, ())
    assert ours.objective - 1e-4 <= theirs.result.objective <= ours.bound + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_evolution_does_not_beat_the_bound_on_a_density(seed):
    instance = mm.random_instance("classification", seed, likelihood=LIKELIHOODS[seed], ties="most-improving")
    assert evolution.solve(instance, seed, time_limit=30).objective <= mm.solve(instance).bound + 1e-9
