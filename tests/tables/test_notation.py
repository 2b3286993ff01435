"""Decimal marks, percentages and missing values."""

import numpy as np
import pytest

from milp_mech import InputError
from milp_mech.tables.notation import JOINT, _short_decimals, read_number


@pytest.mark.parametrize(("cell", "scale"), [("98.54", 0.01), ("98.54%", 0.01), ("98.54%", 1), ("0.9854", 1)])
def test_a_percentage_is_divided_once(table, cell, scale):
    assert table(f"y\n{cell}\n0\n", ["y"]).numbers("y", scale=scale) == pytest.approx([0.9854, 0])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n0,5\n1,25\n", [0.5, 1.25]),
        ("x,y\n1.234,1\n", [1.234]),
        ('x,y\n1.250,"1,2"\n3.400,"0,5"\n', [1.25, 3.4]),
        ("x;y\n6,8;1\n7;1\n", [6.8, 7]),
        ('x,y\n"6,8",1\n"6,33",1\n7,1\n', [6.8, 6.33, 7]),
        ('x,y\n"6,5",1\n"4,5",1\n"2,5",1\n7,1\n', [6.5, 4.5, 2.5, 7]),
        ('x,y\n6: fair,1\n"8: Top 50% of papers, accept",1\n-1 (reject),1\n3.5 = ok,1\n', [6, 8, -1, 3.5]),
        ("x;y\n1,234;1\n0,5;1\n", [1.234, 0.5]),
        ('x,y\n"1,234",1\n"1,234,567",1\n', [1234, 1234567]),
        ("x;y\n1 234,5;1\n1,5E3;1\n", [1234.5, 1500]),
        ("x,y\nTrue,1\nFALSE,1\n", [1, 0]),
        ("x,y\n", []),
    ],
)
def test_the_decimal_mark_follows_the_evidence(table, content, values):
    for scores in (False, True):
        assert table(content, ["x"]).numbers("x", scores=scores).tolist() == values


@pytest.mark.parametrize(
    "cells", ["6,8 7", "70,80 60 95", "0,3 2,4 3", "-1,2 2,1 3", "60,80 70,75", "60,80 70 65", "2,5 3,7 1,2"]
)
def test_a_comma_may_part_two_scores_on_any_scale_but_not_other_numbers(table, cells):
    content = "x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells.split())
    decimals = [float(cell.replace(",", ".")) for cell in cells.split()]
    with pytest.raises(InputError, match=r"row 2: .* could be two scores or one decimal"):
        table(content, ["x"]).numbers("x", scores=True)
    assert table(content, ["x"]).numbers("x").tolist() == decimals
    for remedy in (content.replace(",", "."), content.replace("\t", ";")):
        assert table(remedy, ["x"]).numbers("x", scores=True).tolist() == decimals


@pytest.mark.parametrize(("other", "value"), [("0,5", 1234), ("0.5", 1.234)])
def test_a_column_in_use_shows_the_decimal_mark(table, other, value):
    assert table(f"x;y\n1.234;{other}\n", ["x", "y"]).numbers("x").tolist() == [value]


def test_missing_values_are_nan_where_allowed(table):
    values = table("x,y\n,1\nn/a,1\n2,1\n", ["x"]).numbers("x", allow_missing=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, 2])


@pytest.mark.parametrize("mark", ".,")
def test_the_quick_way_gives_the_same_floats_or_declines(mark):
    rng, taken = np.random.default_rng(0), 0
    signs, shares = list("0123456789.,- "), [0.09] * 10 + [0.04, 0.03, 0.025, 0.005]
    for _ in range(1500):
        cells = ["".join(rng.choice(signs, rng.integers(19), p=shares)) for _ in range(2)]
        if (values := _short_decimals(JOINT.join(cells), mark)) is not None:
            assert values.tolist() == [read_number(cell, mark) for cell in cells], cells
            taken += 1
    assert taken > 200
