"""Totals and averages are told from people."""

import numpy as np
import pandas as pd
import pytest

from milp_mech import InputError
from milp_mech.tables import read_table


@pytest.mark.parametrize("last", ["Mittelwert,5.67", "Average,6", "Alle Artikel,17", ",17", "Schnitt,5.6667"])
def test_a_summary_row_is_refused_whatever_its_label(table, last):
    with pytest.raises(InputError, match="row 5: looks like a total or an average"):
        table(f"who,x\na,3\nb,9\nc,5\n{last}\n", ["x"]).numbers("x")
    assert len(table(f"who,x\na,3\n{last}\nb,9\nc,5\n", ["x"]).numbers("x")) == 4


@pytest.mark.parametrize("summaries", [["sum"], ["mean"], ["mean", "std", "max"]])
@pytest.mark.parametrize("on_top", [False, True])
def test_an_unlabelled_summary_is_refused(table, summaries, on_top):
    people = pd.DataFrame(np.random.default_rng(0).integers(0, [50, 900, 2], (40, 3)), columns=list("xyz"))
    parts = [people.agg(summaries[:1]), people] if on_top else [people, people.agg(summaries)]
    with pytest.raises(InputError, match=f"row {2 if on_top else 42}: looks like a total"):
        table(pd.concat(parts).round(2).to_csv(index=False), ["x"]).numbers("x")


@pytest.mark.parametrize("ids", ["c{}", "{}", "Branch {}"])
@pytest.mark.parametrize(
    "rows", ["Median,53", "Max,89\nMin,20", "Anzahl,12", "Std dev,20.1", "Grand Total (all 3),9000"]
)
def test_a_label_that_breaks_the_pattern_of_the_ids_is_a_summary(table, ids, rows):
    people = "".join(f"{ids.format(i)},{20 + i * i % 70}\n" for i in range(12))
    for content, row in ((f"{people}{rows}", 14), (f"{rows.split(chr(10))[0]}\n{people}", 2)):
        with pytest.raises(InputError, match=f"row {row}: looks like a total"):
            table(f"who,x\n{content}", ["x"]).numbers("x")
    assert len(table(f"who,x\n{people}{ids.format(99)},9000", ["x"]).numbers("x")) == 13


def test_a_total_is_refused_where_only_text_is_read(table):
    with pytest.raises(InputError, match="row 4: looks like a total"):
        table("item,owner\na,ann\nb,bo\nTotal,2\nCount,2\n", ["owner"]).text("owner")


def test_a_rounded_mean_of_the_rows_that_count_is_a_summary(table):
    names, incomes = ["Ann", "Bo Wu", "Cy de Wit"], [20, 47, -9, 88, 31, 65, 52]
    people = "".join(f"{names[i % 3]}{'a' * i},{x}\n" for i, x in enumerate(incomes * 3))
    found = table(f"who,x\n{people}Portfolio,50.5\n", ["x"])
    assert len(found.numbers("x")) == 22
    with pytest.raises(InputError, match="row 23: looks like a total"):
        found.numbers("x", rows=found.numbers("x") > 0)


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ("p1,p2,p3,p4,p5,p6", [1, 2, 3, 1, 3, 10]),
        ("p7,p8,p9,p10,p11", [4, 7, 5, 7, 5.75]),
        ("a,b,c,d", [3, 9, 5, 5.6667]),
        ("0,1,2,3", [0.125, 0.125, 0.25, 0.5]),
        ("Graph nets,Deep trees,Fast SGD,Attention is all you need", [4, 6, 8, 6]),
        ("Ann,Bo,Cyril,Max", [4, 6, 8, 8]),
    ],
)
def test_a_row_whose_label_fits_the_others_is_a_person(table, labels, values):
    rows = "".join(f"{label},{x}\n" for label, x in zip(labels.split(","), values, strict=True))
    assert table(f"who,x\n{rows}", ["who", "x"]).numbers("x").tolist() == values


def test_scores_that_match_by_chance_are_people():
    rng = np.random.default_rng(0)
    for size in rng.integers(4, 12, 300):
        frame = pd.DataFrame({"who": list("abcdefghijkl")[:size], "x": rng.integers(2, 21, size) / 2})
        assert read_table(frame, ["who", "x"]).numbers("x").tolist() == frame.x.tolist()
