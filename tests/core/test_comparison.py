"""How a comparison shares its time and treats a better heuristic."""

import signal
import time
from dataclasses import replace

import pytest

import milp_mech as mm
from milp_mech.core.family import Appendix
from milp_mech.core.settings import Clock
from milp_mech.erm import family as erm
from milp_mech.families import family_of
from milp_mech.review import family as review
from tests.builders.review import BEST, POOR, SIX_PAPERS


def search_that_finds(monkeypatch, **claims):
    found = replace(mm.evaluate(SIX_PAPERS, POOR), tolerance=1e-6, **claims)
    monkeypatch.setitem(vars(review.FAMILY), "solve", lambda instance, settings: found)


@pytest.mark.parametrize(("bound", "status"), [(30, "time-limit"), (None, "time-limit"), (BEST, "optimal")])
def test_a_better_heuristic_replaces_an_unproved_optimum(monkeypatch, bound, status):
    search_that_finds(monkeypatch, status=mm.Status.TIME_LIMIT, bound=bound)
    comparison = mm.compare(SIX_PAPERS, {"cheat": lambda instance: [list("abcdef")]})
    optimum = comparison.optimum
    assert (optimum.objective, optimum.bound, optimum.status) == (BEST, bound, status)
    assert mm.evaluate(SIX_PAPERS, comparison).objective == BEST
    assert "greedy" in optimum.notes[-1]
    assert comparison.to_frame()["share"].max() == 1
    assert comparison["cheat"].violations


def test_a_heuristic_stands_in_where_the_search_found_nothing(monkeypatch):
    search_that_finds(monkeypatch, status=mm.Status.INTERRUPTED, objective=None, notes=("None was found.",))
    optimum = mm.compare(SIX_PAPERS).optimum
    assert (optimum.objective, optimum.status, len(optimum.notes)) == (BEST, "interrupted", 1)


@pytest.mark.parametrize(
    "claims",
    [
        {"status": mm.Status.OPTIMAL, "bound": 18},
        {"status": mm.Status.TIME_LIMIT, "bound": 25},
        {"status": mm.Status.INFEASIBLE, "objective": None},
    ],
)
def test_a_heuristic_that_refutes_the_proof_is_an_error(monkeypatch, claims):
    search_that_finds(monkeypatch, **claims)
    with pytest.raises(mm.SolverError, match="greedy"):
        mm.compare(SIX_PAPERS)


def test_fewer_errors_replace_more(monkeypatch):
    poor = mm.evaluate("erm-loans", {"weights": [0, 1], "intercept": -25})
    monkeypatch.setitem(vars(erm.FAMILY), "solve", lambda *_: poor.certified(0, 1e-6, Clock(deadline=0)))
    monkeypatch.setitem(vars(erm.FAMILY), "appendix", lambda *_: Appendix())
    table = mm.compare("erm-loans").to_frame()
    assert table["objective"]["optimal"] == table["objective"][1:].min() < poor.objective


@pytest.mark.parametrize(
    ("name", "share"), [("erm-loans", 0.7), ("fico-groups", 0.8), ("fico", 1), ("conference", 1)]
)
def test_the_optimum_leaves_time_for_an_appendix_that_solves(monkeypatch, name, share):
    def solve(instance, settings):
        raise mm.SolverError(settings.clock.remaining)

    instance = mm.load(name)
    monkeypatch.setitem(vars(family_of(instance.problem)), "solve", solve)
    with pytest.raises(mm.SolverError) as stop:
        mm.compare(instance, time_limit=1e6)
    assert stop.value.args[0] == pytest.approx(share * 1e6, rel=1e-3)


def test_ctrl_c_skips_the_heuristics_that_are_left(monkeypatch):
    def slow(instance):
        signal.raise_signal(signal.SIGINT)
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 1)
        return POOR

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        comparison = mm.compare(SIX_PAPERS, {"slow": slow, "late": lambda instance: POOR})
    finally:
        signal.signal(signal.SIGINT, before)
    assert (list(comparison.methods), list(comparison.skipped)) == (["optimal", "greedy", "slow"], ["late"])
