import pytest

import milp_mech as mm
from milp_mech.subsidy.game.disadvantage import disadvantages
from tests.builders.subsidy import LINEAR, regression, with_groups

LOWER = {"x": [0, 0.5, 1], "cdf": [0, 0.7, 1]}


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({}, []),
        ({"population": LOWER}, ["attributes", "positives"]),
        ({"likelihood": {"x": [0, 1], "y": [0, 0.8]}}, ["attributes", "positives"]),
        ({"population": {"x": [0.3, 0.7], "cdf": [0, 1]}}, []),  # the distributions cross
        ({"costs": {"study": 7.5, "cheat": 5}}, ["cost"]),
        ({"costs": {"study": 6.5, "cheat": 5}}, []),  # dearer, but with a smaller minimum effective discount
        ({"costs": {"study": 7, "cheat": 4}}, []),
    ],
)
def test_kinds_of_disadvantage(changes, kinds):
    found = disadvantages(with_groups({"a": {}, "b": changes}, likelihood=LINEAR))
    assert found == [(kind, "b", "a") for kind in kinds]


def test_in_regression_qualities_are_compared():
    base = regression()
    own = {**base["groups"]["all"], "share": 1}
    instance = mm.load({**base, "groups": {"a": own, "b": {**own, "population": LOWER}}})
    assert disadvantages(instance) == [("attributes", "b", "a")]
