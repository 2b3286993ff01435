"""Files are written whole or not at all, and never over an input."""

import os

import pytest

import milp_mech as mm
from milp_mech.families import family_of
from tests.command import FAMILIES, contents, refusal, run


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
