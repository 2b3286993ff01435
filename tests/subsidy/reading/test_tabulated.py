"""Knots in the columns of a table."""

import numpy as np
import pandas as pd
import pytest

from tests.builders.overrides import LIKELIHOOD, POPULATION, group


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
@pytest.mark.parametrize("sign", ["", "%"])
def test_curve_tables_in_any_order_with_or_without_percent_signs(tmp_path, order, sign):
    rows = [f"0,10{sign},98.54{sign}", f"40,30{sign},50{sign}", f"100,100{sign},1{sign}"]
    (tmp_path / "t.csv").write_text("\n".join(["Score,cdf,bad", *(rows[i] for i in order)]))
    columns = {"file": tmp_path / "t.csv", "x": "Score", "x_scale": 0.01}
    curve = columns | {"y": "bad", "y_scale": 0.01, "complement": True}
    found = group({POPULATION: columns | {"cdf": "cdf"}, LIKELIHOOD: curve})
    assert found.likelihood(np.array([0, 0.4, 1])) == pytest.approx([0.0146, 0.5, 0.99])
    assert found.population.mass == pytest.approx([0.1, 0.2, 0.7])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_a_step_in_a_table_keeps_its_direction(order):
    frame = pd.DataFrame({"x": [0, 1, 1, 2], "y": [0.5, 0.9, 0.2, 0.3]}).iloc[order]
    assert group({LIKELIHOOD: {"file": frame, "x": "x", "y": "y"}}).likelihood.y.tolist() == [
        0.5,
        0.9,
        0.2,
        0.3,
    ]
