"""Text files, workbooks and DataFrames, as people save them."""

import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from milp_mech import InputError
from milp_mech.tables import read_table, reading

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


def test_files_and_normals_load_without_the_heavy_libraries(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    script = (
        "import sys, milp_mech as mm; from milp_mech.tables import read_table;"
        "read_table(sys.argv[1], ['rate']).numbers('rate'); mm.load('fico'); mm.load('regression');"
        "print(*sorted({'pandas', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.csv"], text=True) == "\n"
