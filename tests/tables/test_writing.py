"""Written text is never run as a formula."""

import csv

import numpy as np
import pandas as pd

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
