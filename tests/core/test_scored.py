"""What a result may claim."""

import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from tests.builders.review import POOR, SIX_PAPERS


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
    assert mm.evaluate(SIX_PAPERS, POOR).certified(bound, 1e-6, clock).status == status


def test_a_solution_that_beats_its_bound_is_an_error():
    most = mm.evaluate(SIX_PAPERS, POOR)
    fewest = mm.evaluate("erm-loans", {"weights": [1, 0], "intercept": -50})
    for result, bound in ((most, most.objective - 1e-4), (fewest, fewest.objective + 1e-4)):
        with pytest.raises(mm.SolverError, match="beats the bound"):
            result.certified(bound, 1.0, Clock())


def test_a_solution_that_breaks_a_limit_is_never_certified():
    with pytest.raises(mm.SolverError, match="fails when re-scored"):
        mm.evaluate(SIX_PAPERS, [["a", "f"]]).certified(100, 1e-6, Clock())
