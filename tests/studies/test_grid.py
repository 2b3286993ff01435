import numpy as np
import pytest

from milp_mech.studies.grid import read_grid


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("0.1:0.5:5", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("3:1:3", [3, 2, 1]),
        ("0:1:3", [0.0, 0.5, 1.0]),
        ("1, 2.5", [1, 2.5]),
        ("naive,0.4", ["naive", 0.4]),
        ("[1, 2]", [1, 2]),
        ("[1,0],[0,1]", [[1, 0], [0, 1]]),
        ("{dp=1},{eo=1}", [{"dp": 1}, {"eo": 1}]),
        (np.array([1.5, 2]), [1.5, 2.0]),
    ],
)
def test_values(typed, values):
    assert repr(read_grid({"key": typed})["key"]) == repr(values)
