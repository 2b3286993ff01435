"""Written text is never run as a formula."""

import csv

import numpy as np
import pandas as pd
import pytest

from milp_mech.tables import read_table, write_csv


def test_written_text_stays_text_and_reads_back(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "'=d", "'plain", "NA", "007", 'a,"b"', "two\nlines", "old\rmac", "Zoë"]
    frame = pd.DataFrame({"=head": pd.Categorical(names), "-x": -np.arange(len(names)) / 8})
    write_csv(frame.set_index(pd.Index(names, name="@id")), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert not any(cell[0] in "=+-@" for cell in [*header, *(cell for row in rows for cell in row[:2])])
    assert rows[1][2] == "-0.125"
    found = read_table(tmp_path / "t.csv", ["@id", "=head", "-x"])
    assert found.text("@id").tolist() == found.text("=head").tolist() == names
    assert found.numbers("-x").tolist() == frame["-x"].tolist()


@pytest.mark.parametrize("separator", ",;\t|")
def test_text_is_no_formula_under_any_separator_and_reads_back(tmp_path, separator):
    names = ["x;=1+1", "x\t@a", "x|+1", "x\n=1", "x\r-1", 'x;"=1', "x; =1", "x;'=1", "x;;=1", "a,=1", "a;'b"]
    write_csv(pd.DataFrame({"id": "p", "n;=1": names}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert read_table(tmp_path / "t.csv", ["id", "n;=1"]).text("n;=1").tolist() == names
