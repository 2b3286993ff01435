import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from milp_mech import InputError
from milp_mech.tables import read_table, reading, write_csv

CLEAN = "name,Größe,rate\nNA,1234.5,0.25\n007,-2,0.5\nZoë,0.125,1\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = ["name", "Größe", "rate"]
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": SEMICOLONS.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "spaces": CLEAN.replace(",", "   ").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "titles": ("sep=;\nrate\nLoans, 2024;;\n\n" + SEMICOLONS).encode(),
    "empty rows": CLEAN.replace("\n0", "\n\n,,\n  \n0").encode() + b"\n\n",
    "headers": CLEAN.replace("name,Größe,rate", " NAME ,grösse,Ra te").encode(),
    "padding": CLEAN.replace(",", " , ").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())).encode(),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2", "(2)").encode(),
    "european thousands": SEMICOLONS.replace("1234,5", "1.234,5").replace("-2", "\u22122").encode(),
    "percent": SEMICOLONS.replace("0,25", "25%").replace("0,5", "50,0 %").replace(";1\n", ";100%\n").encode(),
}


@pytest.fixture
def table(tmp_path):
    def read(content, columns):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t.csv", columns)

    return read


def assert_clean(found):
    assert found.columns == COLUMNS
    assert found.text("name").tolist() == ["NA", "007", "Zoë"]
    assert found.numbers("Größe").tolist() == [1234.5, -2, 0.125]
    assert found.numbers("rate").tolist() == [0.25, 0.5, 1]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_reads_as_the_clean_file(table, form):
    assert_clean(table(SAVED[form], COLUMNS))


def test_a_workbook_reads_as_the_clean_file_and_keeps_its_row_numbers(tmp_path):
    rows = [
        [],
        ["Loans"],
        COLUMNS,
        ["NA", 1234.5, 0.25, None, "remark"],
        [],
        ["007", -2, "0.5"],
        ["Zoë", 0.125, 1],
    ]
    found = read_table(workbook(tmp_path / "t.xlsx", notes=[["hello"]], data=rows), COLUMNS)
    assert_clean(found)
    assert found.row_numbers.tolist() == [4, 6, 7]


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["x"], [1]], new=[["x"], [2]])
    with pytest.raises(InputError, match="'old' and 'new' both fit"):
        read_table(path, ["x"])
    assert read_table(path, ["x"], "new").text("x").tolist() == ["2"]


def test_a_typed_number_is_never_read_as_thousands(tmp_path):
    with pytest.raises(InputError, match=r"row 3: x is '0,5', but other rows have '\.'"):
        read_table(workbook(tmp_path / "t.xlsx", a=[["x"], [1.234], ["0,5"]]), ["x"]).numbers("x")


def test_numbers_as_text_in_a_workbook_read_as_in_a_file(tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=[["x"], ["7.200,25"], ["950,5"], ["1.800"], [12]])
    assert read_table(path, ["x"]).numbers("x").tolist() == [7200.25, 950.5, 1800, 12]


@pytest.mark.parametrize(
    ("cell", "cause"), [("#DIV/0!", "a spreadsheet's error"), ("=1+1", "a formula with no value")]
)
def test_a_failed_formula_is_refused_only_where_it_is_read(tmp_path, cell, cause):
    found = read_table(workbook(tmp_path / "t.xlsx", a=[["x", "y"], [1, 1], [2, cell]]), ["x", "y"])
    assert found.numbers("x").tolist() == [1, 2]
    for read in (found.numbers, found.text):
        with pytest.raises(InputError, match=f"row 3: y is .*{cause}"):
            read("y", allow_missing=True)


def test_a_merged_cell_fills_its_range_unless_it_is_a_heading(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Papers"], ["item", "owner"], ["a", "ann"], ["b"], ["c", "bo"], ["A remark"]]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4", "A6:B6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    owners = read_table(tmp_path / "t.xlsx", ["item", "owner"]).text("owner", allow_missing=True)
    assert owners.tolist() == ["ann", "ann", "bo", ""]


def test_percent_cells_in_a_workbook_are_not_scaled_twice(tmp_path):
    with pytest.raises(InputError, match=r"stores a cell shown as 50% as 0\.5"):
        read_table(workbook(tmp_path / "t.xlsx", a=[["x"], [0.9854]]), ["x"]).numbers("x", scale=0.01)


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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1;1\n1.234;1\n", r"row 3: x is '1.234', which could be 1234 or"),
        ('x,y\n"12,500",1\n', r"row 2: x is '12,500', which could be 12500 or"),
        ("x;y\n1.234;0,5\n", r"row 2: x is '1.234', which could be 1234 or"),
        ('x,y\n7,1\n"6, 8",1\n', "row 3: x is '6, 8', not a finite number, but several"),
        ("x,y\n6: fair; 8: strong,1\n", "row 2: .* but several"),
        ("x,y\n6: fair and 8,1\n4 (pre-rebuttal) -> 6,1\n", r"row 2: .* but several.*\(and 1 more"),
        ("x,y\n6:30,1\n3-Jan,1\n", r"row 2: x is '6:30', not a finite number \(and 1 more"),
        ("x;y\n0,5;1\n0.5;1\n", r"row 3: x is '0.5', but other rows have ','"),
        ("x,y\n5%,1\n7,1\n", "row 3: x is '7', but other rows have a percent sign"),
        ("Title\n\nx,y\n1,1\n\n,1\n", "row 6: x is empty"),
        ('x\n1\n""\n2\n', "row 3: x is empty"),
        ("x,y\nNA,1\n", "row 2: x is 'NA', a missing value"),
        ("x,y\ninf,1\n1e999,1\n", r"row 2: x is 'inf', not a finite number \(and 1 more row\)"),
        ("x,y\n1_0,1\n", "row 2: x is '1_0', not a finite"),
        ("x,y\n1,1\n2\n", "row 3: the header has 2 cells, but this row has 1"),
        ("x,y\n0,5,1\n", "row 2: the header has 2 cells, but this row has 3"),
        ("x,y,\n0,5,1\n", "row 2: the header has 2 cells, but this row has 3"),
        ("x,y,x\n1,2,3\n", "row 1: two columns are named 'x'"),
        ("X,y, x_\n1,2,3\n", "'x' could be the column 'X' or 'x_'"),
        ("x,y\n1,2\nx,y\n3,4\n", "row 3: repeats the header"),
        ("1,2\nx,y\n3,4\n", "row 1: is data above the header"),
        ('x,y\n1,"a\n2,b\n', "row 2: a quotation mark is not closed"),
        ("who,x\nann,1\nbo,2\nTotal,3\n", "row 4: looks like a total"),
        ("xx,y\n1,2\n", "has no column 'x'; did you mean 'xx'"),
        ("", "is empty"),
        ("x\0,y", "not a text"),
    ],
)
def test_doubtful_files_are_refused_by_row_and_cause(table, content, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        table(content, ["x"]).numbers("x")


@pytest.mark.parametrize(("other", "value"), [("0,5", 1234), ("0.5", 1.234)])
def test_a_column_in_use_shows_the_decimal_mark(table, other, value):
    assert table(f"x;y\n1.234;{other}\n", ["x", "y"]).numbers("x").tolist() == [value]


@pytest.mark.parametrize(
    "titles", [['"Big" ideas', "Small"], ['"Big ideas', 'A disk of 5"'], ['"Big ideas', "Small"]]
)
def test_a_quotation_mark_between_tabs_is_text(table, titles):
    found = table(f'title\tx\n{titles[0]}\t1\n{titles[1]}\t2\n"a ""b"""\t3\n', ["title", "x"])
    assert found.text("title").tolist() == [*titles, 'a "b"']


def test_a_quoted_cell_between_tabs_may_hold_a_line_break(table):
    assert table('title\tx\n"a\nb"\t1\n', ["title"]).text("title").tolist() == ["a\nb"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("stated", [None, "cp1250"])
@pytest.mark.parametrize("name", ["≥65", "<€30k", "½¿§", "日本"])
def test_unicode_is_never_read_as_a_code_page(tmp_path, encoding, stated, name):
    (tmp_path / "t.csv").write_text(f"x\n{name}\n", encoding=encoding)
    assert read_table(tmp_path / "t.csv", ["x"], encoding=stated).text("x").tolist() == [name]


@pytest.mark.parametrize(("encoding", "name"), [("windows-1250", "Łódź"), ("shift-jis", "日本")])
def test_a_stated_code_page_is_read(tmp_path, encoding, name):
    (tmp_path / "t.csv").write_text(f"x\n{name}\n", encoding=encoding)
    assert read_table(tmp_path / "t.csv", ["x"], encoding=encoding).text("x").tolist() == [name]
    with pytest.raises(InputError, match="'ansi-9' is not an encoding"):
        read_table(tmp_path / "t.csv", ["x"], encoding="ansi-9")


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


def test_missing_values_are_nan_where_allowed(table):
    values = table("x,y\n,1\nn/a,1\n2,1\n", ["x"]).numbers("x", allow_missing=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, 2])


def test_long_files_keep_every_row_and_its_number(table):
    lines = ["x,y", *("" if 700 <= i < 1700 or i % 97 == 0 else f"{i},a" for i in range(2, 3000))]
    found = table("\n".join(lines), ["x"])
    assert len(found) == sum(map(bool, lines)) - 1
    assert found.numbers("x").tolist() == found.row_numbers.tolist()


def test_too_many_rows_are_refused(table, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 10)
    assert len(table("x\n" + "1\n" * 10, ["x"])) == 10
    with pytest.raises(InputError, match="more than 10 rows"):
        table("x\n" + "1\n" * 11, ["x"])


def test_frames_of_any_dtype():
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, None], "Int64"),
            "whole": [7.0, np.nan],
            "kind": pd.Categorical(["NA", None]),
            "flag": [True, False],
            "mixed": [1.234, "2"],
        }
    ).set_index(pd.Index(["a", "b"], name="who"))
    found = read_table(frame, ["who", "FLAG"])
    texts = [found.text(name, allow_missing=True).tolist() for name in ("who", "id", "whole", "kind")]
    assert texts == [["a", "b"], [str(2**60 + 1), ""], ["7", ""], ["NA", ""]]
    assert (found.numbers("FLAG").tolist(), found.numbers("mixed").tolist()) == ([1, 0], [1.234, 2])
    with pytest.raises(InputError, match="DataFrame, row 2: whole is empty"):
        found.numbers("whole")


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


def test_files_and_normals_load_without_the_heavy_libraries(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    script = (
        "import sys, milp_mech as mm; from milp_mech.tables import read_table;"
        "read_table(sys.argv[1], ['rate']).numbers('rate'); mm.load('fico'); mm.load('regression');"
        "print(*sorted({'pandas', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.csv"], text=True) == "\n"
