"""Files are written whole or not at all, never over an input, and the same on every run."""

import os
import subprocess
import sys

import pytest

import milp_mech as mm
from milp_mech.families import family_of
from milp_mech.files import replacing
from tests.core.command import FAMILIES, QUICK, refusal, run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def no_solving(monkeypatch):
    for problem in FAMILIES:
        for function in ("solve", "build_model"):
            monkeypatch.setattr(family_of(problem), function, lambda *_: pytest.fail("the work began"))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("command", ["solve", "compare"])
@pytest.mark.parametrize(
    "options",
    [
        ["--output", "absent/result.json"],
        ["--output", "."],
        ["--output", "x" * 300],
        ["--output", "people.csv/result.json"],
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

    monkeypatch.setattr(family_of("erm"), "solve", fail)
    before, done = contents(folder), run("solve", "erm.toml", "--output", "erm.json")
    assert (done.exit_code, done.stderr, contents(folder)) == (1, "error: no luck\n", before)


def test_a_replaced_file_keeps_its_mode_and_its_links(folder):
    (folder / "erm.json").chmod(0o600)
    (folder / "latest.json").symlink_to("erm.json")
    done = run("solve", "partition.toml", "--json", "--output", "latest.json")
    assert (folder / "erm.json").read_text() == done.stdout
    assert (folder / "erm.json").stat().st_mode & 0o777 == 0o600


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
