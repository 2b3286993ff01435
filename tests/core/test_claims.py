"""What a result may claim, and how a comparison shares its time and treats a better heuristic."""

import math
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

# The two halves score 9 + 9. Greedy finds the best, which is 25 + 1.
ITEMS = {"a": ["ann"], "b": ["ann"], "c": ["ann"], "d": ["ann", "bo"], "e": ["ann", "bo"], "f": ["bo"]}
PAPERS = {"problem": "partition", "ownership": {"items": ITEMS}}
POOR, BEST = [["d", "e", "f"], ["a", "b", "c"]], 26


def search_that_finds(monkeypatch, **claims):
    found = replace(mm.evaluate(PAPERS, POOR), tolerance=1e-6, **claims)
    monkeypatch.setitem(vars(review.FAMILY), "solve", lambda instance, settings: found)


@pytest.mark.parametrize(
    ("bound", "clock", "status"),
    [
        (18, Clock(deadline=0), "optimal"),
        (19, Clock(), "grid-optimal"),
        (None, Clock(), "grid-optimal"),
        (19, Clock(deadline=0), "time-limit"),
        (19, Clock(interrupted=True), "interrupted"),
    ],
)
def test_only_a_close_bound_is_optimal(bound, clock, status):
    assert mm.evaluate(PAPERS, POOR).certified(bound, 1e-6, clock).status == status


def test_a_solution_that_beats_its_bound_is_an_error():
    most = mm.evaluate(PAPERS, POOR)
    fewest = mm.evaluate("erm-loans", {"weights": [1, 0], "intercept": -50})
    for result, bound in ((most, most.objective - 1e-4), (fewest, fewest.objective + 1e-4)):
        with pytest.raises(mm.SolverError, match="beats the bound"):
            result.certified(bound, 1.0, Clock())


def test_a_solution_that_breaks_a_limit_is_never_certified():
    with pytest.raises(mm.SolverError, match="fails when re-scored"):
        mm.evaluate(PAPERS, [["a", "f"]]).certified(100, 1e-6, Clock())


@pytest.mark.parametrize(("bound", "status"), [(30, "time-limit"), (None, "time-limit"), (BEST, "optimal")])
def test_a_better_heuristic_replaces_an_unproved_optimum(monkeypatch, bound, status):
    search_that_finds(monkeypatch, status=mm.Status.TIME_LIMIT, bound=bound)
    comparison = mm.compare(PAPERS, {"cheat": lambda instance: [list("abcdef")]})
    optimum = comparison.optimum
    assert (optimum.objective, optimum.bound, optimum.status) == (BEST, bound, status)
    assert mm.evaluate(PAPERS, comparison).objective == BEST
    assert "greedy" in optimum.notes[-1]
    assert comparison.to_frame()["share"].max() == 1
    assert comparison["cheat"].violations


def test_a_heuristic_stands_in_where_the_search_found_nothing(monkeypatch):
    search_that_finds(monkeypatch, status=mm.Status.INTERRUPTED, objective=None, notes=("None was found.",))
    optimum = mm.compare(PAPERS).optimum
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
        mm.compare(PAPERS)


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


def test_a_share_ends_with_its_whole():
    whole = Clock(time.monotonic() + 1e6)
    part = whole.share(0.5).share(0.5)
    assert part.remaining == pytest.approx(0.25e6, rel=1e-3)
    assert whole.at_most(1e9).deadline == whole.deadline
    assert Clock().share(0.5).remaining == math.inf
    whole.interrupted = True
    assert (part.expired, part.stop_status) == (True, "interrupted")


def test_ctrl_c_skips_the_heuristics_that_are_left(monkeypatch):
    def slow(instance):
        signal.raise_signal(signal.SIGINT)
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 1)
        return POOR

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        comparison = mm.compare(PAPERS, {"slow": slow, "late": lambda instance: POOR})
    finally:
        signal.signal(signal.SIGINT, before)
    assert (list(comparison.methods), list(comparison.skipped)) == (["optimal", "greedy", "slow"], ["late"])
