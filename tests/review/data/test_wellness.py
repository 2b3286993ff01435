import pytest

import milp_mech as mm
from tests.builders.review import spec

ITEMS = {"a": ["ann"], "b": ["ann", "bo"], "c": ["ann", "bo"], "d": ["cy"]}


def test_decimal_fractions_on_a_line_are_convex():
    assert mm.solve(spec(ITEMS, [0, 0.1, 0.2, 0.3])).objective == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("wellness", "share"), [("square", 1 / 2), ("excess", 1 / 2), (3, 1 / 3), ([0, 1, 2, 9], 3 / 7)]
)
def test_the_guarantee(wellness, share):
    assert mm.compare(spec(ITEMS, wellness)).to_dict()["greedy"]["guarantee"] == pytest.approx(share)
