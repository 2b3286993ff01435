"""Files are written whole or not at all, never over an input, and the same on every run."""

import csv
import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.files import replacing
from milp_mech.families import family_of
from milp_mech.tables import read_table, write_csv
from tests.command import FAMILIES, QUICK, refusal, run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def no_solving(monkeypatch):
    for problem in FAMILIES:
        for function in ("solve", "build_model"):
            monkeypatch.setitem(vars(family_of(problem)), function, lambda *_: pytest.fail("the work began"))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("command", ["solve", "compare"])
@pytest.mark.parametrize(
    "options",
    [
        ["--output", "absent/result.json"],
        ["--output", "."],
        ["--output", "x" * 300],
        ["--output", "people.csv/result.json"],
        ["--output", "mine.xlsx"],
        ["--output", "mine.TSV"],
        ["--show-people", "--json"],
        ["--plot", "absent/plot.png"],
        ["--plot", "plot.docx"],
        ["--report", "page.txt"],
        ["--output", "both.png", "--plot", "./both.png"],
    ],
    ids=lambda options: options[1][:20],
)
def test_a_bad_path_fails_before_the_solve(folder, no_solving, family, command, options):
    before = contents(folder)
    refusal(command, f"{family}.toml", *options)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "solve classification.toml --output classification.toml",
        "compare erm.toml --output people.csv",
        "solve partition.toml --output inner/../ownership.csv",
        "solve partition.toml --output soft.csv",
        "solve partition.toml --output hard.csv",
        "evaluate erm.toml erm.json --output erm.json",
        "evaluate partition.toml blocks.csv --output blocks.csv",
        "export partition.toml soft.lp",
        "sweep erm.toml --vary cost.weights.income=0.1:1:2 --output people.csv",
        "compare erm.toml partition.toml --output ownership.csv",
        "simulate partition.toml --output ownership.csv",
    ],
)
def test_no_output_replaces_an_input(folder, no_solving, line):
    (folder / "inner").mkdir()
    (folder / "hard.csv").hardlink_to("ownership.csv")
    for link in ("soft.csv", "soft.lp"):
        (folder / link).symlink_to("ownership.csv")
    before = contents(folder)
    assert "is an input" in refusal(*line.split())
    assert contents(folder) == before


@pytest.mark.parametrize(("family", "table"), [("erm", "people.csv"), ("partition", "ownership.csv")])
def test_inputs_stay_safe_in_python_after_a_change_of_folder(folder, monkeypatch, family, table):
    result = mm.solve(dict(mm.load(f"{family}.toml").source.spec))
    monkeypatch.chdir(folder.parent)
    for write in (result.to_json, result.to_html):
        with pytest.raises(mm.InputError, match="is an input"):
            write(folder / table)


@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_litter(folder, error):
    before = contents(folder)
    with pytest.raises(type(error)), replacing("erm.json") as draft:
        draft.write_text("half of")
        raise error
    assert contents(folder) == before


def test_a_failed_solve_leaves_the_old_file(folder, monkeypatch):
    def fail(*_):
        raise mm.SolverError("no luck")

    monkeypatch.setitem(vars(family_of("erm")), "solve", fail)
    before, done = contents(folder), run("solve", "erm.toml", "--output", "erm.json")
    assert (done.exit_code, done.stderr, contents(folder)) == (1, "error: no luck\n", before)


def test_a_replaced_file_keeps_its_mode_and_its_links(folder):
    (folder / "erm.json").chmod(0o600)
    (folder / "latest.json").symlink_to("erm.json")
    done = run("solve", "partition.toml", "--json", "--output", "latest.json")
    assert (folder / "erm.json").read_text() == done.stdout
    assert (folder / "erm.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "line",
    [
        "evaluate erm.toml erm.json",
        "sweep erm.toml --vary cost.weights.income=0.1:1:2",
        "compare erm.toml partition.toml",
        "inspect fico",
        "learn plan fico",
        "simulate partition.toml",
        "calibrate blocks.csv --scores people.csv --rankings people.csv",
    ],
)
def test_no_command_writes_json_over_a_workbook(folder, no_solving, line):
    (folder / "mine.xlsx").write_text("a workbook")
    before = contents(folder)
    assert "end the name in .json or .csv" in refusal(*line.split(), "--output", "mine.xlsx")
    assert contents(folder) == before


def test_no_method_writes_under_the_suffix_of_another_format(folder):
    result, before = mm.solve("erm.toml"), contents(folder)
    sweep = mm.sweep("erm.toml", {"cost.weights.income": [1]}, "optimal", jobs=1)
    experiment = mm.simulate("partition.toml", trials=2)
    wrong = {
        result.to_json: ["a.xlsx", "blocks.csv"],
        result.to_html: ["a.pdf", "erm.json"],
        result.plot: ["noext", "a.xlsx"],
        sweep.to_csv: ["a.xlsx", "a.json"],
        sweep.plot: ["noext"],
        experiment.to_json: ["a.csv"],
        experiment.plot: ["noext"],
    }
    for write, names in wrong.items():
        for name in names:
            with pytest.raises(mm.InputError, match=f"{name}: .* end "):
                write(name)
    assert contents(folder) == before
    result.plot("a.JPG")
    assert (folder / "a.JPG").read_bytes()[:2] == b"\xff\xd8"


@pytest.mark.parametrize("name", ["best", "best.txt", "gap-0.5", "BEST.JSON"])
def test_a_name_that_promises_no_other_format_gets_json(folder, name):
    done = run("solve", "partition.toml", "--json", "--output", name)
    assert (folder / name).read_text() == done.stdout


@pytest.mark.parametrize("name", ["x" * 300, "loop"], ids=["long", "loop"])
def test_a_bad_name_fails_early_where_pathlib_hides_errors(folder, no_solving, monkeypatch, name):
    (folder / "loop").symlink_to("loop")
    for method, lenient in {"exists": os.path.exists, "is_dir": os.path.isdir}.items():  # as in Python 3.14
        monkeypatch.setattr(type(folder), method, lenient)
    assert name in refusal("solve", "erm.toml", "--output", name)


as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="gives a file away")


@as_root
def test_a_replaced_file_keeps_its_group_and_its_owner(folder):
    os.chown("erm.json", 1234, 4321)
    assert run("solve", "partition.toml", "--output", "erm.json").exit_code == 0
    assert ((folder / "erm.json").stat().st_uid, (folder / "erm.json").stat().st_gid) == (1234, 4321)


@as_root
def test_a_group_that_cannot_be_kept_is_refused_before_the_solve(folder, no_solving, monkeypatch):
    def deny(*_):
        raise PermissionError

    os.chown("erm.json", -1, 4321)
    monkeypatch.setattr(os, "chown", deny)
    assert "a group that you are not in" in refusal("solve", "partition.toml", "--output", "erm.json")


@pytest.mark.parametrize("separator", ",;\t|")
def test_text_is_no_formula_under_any_separator_and_reads_back(tmp_path, separator):
    names = ["x;=1+1", "x\t@a", "x|+1", "x\n=1", "x\r-1", 'x;"=1', "x; =1", "x;'=1", "x;;=1", "a,=1", "a;'b"]
    write_csv(pd.DataFrame({"id": "p", "n;=1": names}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert read_table(tmp_path / "t.csv", ["id", "n;=1"]).text("n;=1").tolist() == names


def test_a_name_outside_the_encoding_of_the_console_is_escaped(tmp_path):
    spec = {"problem": "partition", "ownership": {"items": {"a": ["Łukasz", "Zoë"], "b": ["Łukasz", "Zoë"]}}}
    (tmp_path / "venue.json").write_text(json.dumps(spec))
    command = [sys.executable, "-m", "milp_mech", "solve", tmp_path / "venue.json"]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "Zoë, \\u0141ukasz" in printed.decode("cp1252")


def test_the_same_input_gives_the_same_bytes_in_another_process():
    script = f"import milp_mech as mm\nfor name in {QUICK}: print(mm.solve(name).to_json())"
    other = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout == "".join(run("solve", name, "--json").stdout for name in QUICK)
