import csv
import json

import pandas as pd
import pytest

import milp_mech as mm
from tests.builders.review import spec
from tests.command import run

ITEMS = {"12": ["ann", "bo"], "7": ["ann", "bo"], "3": ["ann", "bo", "cy"], "4": ["dee"], "5": ["dee"]}
SCORES = {"12": 5, "7": 9, "3": 4, "4": 2, "5": 4}


@pytest.fixture(scope="module")
def blocks():
    return mm.solve(spec(ITEMS))


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def fill(path, *answers):
    frame = pd.DataFrame(rows_of(path)).assign(ranking=answers)
    frame.to_csv(path, index=False)
    return frame


def written(tmp_path, text):
    (tmp_path / "answers.csv").write_text(text, encoding="utf-8")
    return tmp_path / "answers.csv"


def test_from_blocks_through_forms_to_scores(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks.to_json("blocks.json")
    pd.Series(SCORES, name="score").rename_axis("item").to_csv("scores.csv")
    assert "Wrote 3 forms" in run("forms", "blocks.json", "forms", "--output", "index.csv").stdout
    files = {row["owner"]: row["file"] for row in rows_of("index.csv")}
    asked = {owner: [(row["owner"], row["papers"]) for row in rows_of(file)] for owner, file in files.items()}
    assert asked == {"ann": [("ann", "3, 7, 12")], "bo": [("bo", "3, 7, 12")], "dee": [("dee", "4, 5")]}
    fill(files["ann"], "12 > 7 = 3")
    fill(files["bo"], "7>12>3").to_excel("forms/from bo.xlsx", index=False)
    command = ("calibrate", "blocks.json", "--scores", "scores.csv", "--rankings", "forms", "--json")
    assert "dee on block 2" in run(*command).stderr
    rows = json.loads(run(*command, "--incomplete", "pool").stdout)["scores"]
    assert {row["item"]: row["adjusted"] for row in rows} == {"12": 5.5, "7": 7.5, "3": 5, "4": 3, "5": 3}
    assert "is an input" in run(*command, "--output", files["ann"]).stderr
    for output in (("--output", "forms/adjusted.csv"), ("--plot", "forms/changes.png")):
        assert "save it outside" in run(*command, "--incomplete", "pool", *output).stderr
    assert "is not empty" in run("forms", "blocks.json", "forms").stderr
    assert "outside" in run("forms", "blocks.json", "new", "--output", "new/index.csv").stderr
    assert rows_of(files["ann"])[0]["ranking"] == "12 > 7 = 3"


def test_awkward_names_get_safe_files_and_read_back(tmp_path):
    people, papers = ["../up", "=1+1", "Al", "al", "a/l", "a:l", "x" * 400, "007"], ["=1", "a>b", "007", "-x"]
    blocks = mm.solve(spec(dict.fromkeys(papers, people)))
    index = mm.write_forms(blocks, tmp_path / "forms")
    assert len({path.name.casefold() for path in (tmp_path / "forms").iterdir()}) == len(people)
    for file in index.file:
        assert not any(cell.startswith(tuple("=+-@")) for cell in rows_of(file)[0].values())
        fill(file, "007 > =1 = a>b > -x")
    pd.read_csv(index.file["007"]).to_csv(index.file["007"], index=False)  # as a spreadsheet drops zeros
    calibration = mm.calibrate(blocks, dict(zip(papers, [2, 4, 9, 1], strict=True)), tmp_path / "forms")
    assert calibration.adjusted == {"=1": 3, "a>b": 3, "007": 9, "-x": 1}
    assert calibration.summary["rankings_used"] == len(people)


def test_a_form_tells_spreadsheets_that_it_is_unicode(tmp_path):
    blocks = mm.solve(spec({"a": ["Zo\u00eb"], "b": ["Zo\u00eb"]}))
    mm.write_forms(blocks, tmp_path)
    (form,) = tmp_path.iterdir()
    assert form.read_bytes().startswith(b"\xef\xbb\xbfblock,")
    form.write_bytes(form.read_bytes().replace(b",,", b",a > b,"))
    assert mm.calibrate(blocks, {"a": 1, "b": 3}, tmp_path).adjusted == {"a": 2, "b": 2}
    form.write_text(form.read_text("cp1252"), "utf-8")  # as by one that pays no heed
    assert mm.calibrate(blocks, {"a": 1, "b": 3}, tmp_path).adjusted == {"a": 2, "b": 2}


def test_an_owner_of_two_blocks_has_a_row_for_each(tmp_path):
    items = {"a": ["x", "y"], "b": ["x", "y"], "c": ["x", "z"], "d": ["x", "z"]}
    blocks = mm.solve(spec(items, min_owners=2))
    files = mm.write_forms(blocks, tmp_path).file
    assert [row["papers"] for row in rows_of(files["y"])] == ["a, b"]
    fill(files["x"], "a > b", "d > c")
    calibration = mm.calibrate(blocks, {"a": 1, "b": 3, "c": 5, "d": 7}, tmp_path, incomplete="keep")
    assert calibration.adjusted == {"a": 2, "b": 2, "c": 5, "d": 7}


def test_a_form_sets_no_weight_and_overrules_no_other(blocks, tmp_path):
    files = mm.write_forms(blocks, tmp_path).file
    fill(files["ann"], "12 > 7 = 3").assign(weight=100).to_csv(files["ann"], index=False)
    fill(files["bo"], "7 > 12 > 3")
    assert mm.calibrate(blocks, SCORES, tmp_path, incomplete="pool").adjusted["7"] == 7.5
    written(tmp_path, "owner,ranking\nbo,3 > 7 > 12\n")
    with pytest.raises(mm.InputError, match=r"'bo' gave another answer in answers\.csv, row 2"):
        mm.calibrate(blocks, SCORES, tmp_path, incomplete="pool")


@pytest.mark.parametrize(
    "text", ["7 > 12 = 3", "7>3=12", "\uff17 > 3.0 = 12", "#7 \uff1e #12\u00a0= #3", "7 > 4 > 12 = 3"]
)
def test_ways_to_write_an_answer(blocks, tmp_path, text):
    answers = written(tmp_path, f"owner,ranking\nann,{text}\nann,{text}\nbo,n/a\n")
    calibration = mm.calibrate(blocks, SCORES, answers, incomplete="keep")
    assert calibration.adjusted == SCORES | {"12": 4.5, "3": 4.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann,12 > 8", "row 2: in '12 > 8', the paper '8' is not"),
        ("ann,12 < 7", "row 2: .* from the best to the worst"),
        ('ann,"12, 7"', "with > between them"),
        ("ann,12 >= 7", "a paper is missing"),
        ("ann,12 > 7 >", "a paper is missing"),
        ("ann,12 > 7 > 12", "lists the paper '12' 2 times"),
        ("ann,12 > 7\nann,3", "row 3: 'ann' already ranked this block in answers.csv, row 2"),
        (",12 > 7", "has a ranking, but no owner"),
    ],
)
def test_an_unclear_answer_is_refused_with_its_row(blocks, tmp_path, text, message):
    with pytest.raises(mm.InputError, match=message):
        mm.calibrate(blocks, SCORES, written(tmp_path, f"owner,ranking\n{text}\n"), incomplete="pool")


@pytest.mark.parametrize("end", ["", ".0"])
def test_ranks_under_the_name_ranking_are_not_taken_for_papers(blocks, tmp_path, end):
    answers = written(tmp_path, f"owner,item,ranking\ndee,4,3{end}\ndee,5,4{end}\nbo,7,\n")
    with pytest.raises(mm.InputError, match="--column rank=ranking"):
        mm.calibrate(blocks, SCORES, answers, incomplete="keep")
    assert (
        mm.calibrate(blocks, SCORES, answers, incomplete="keep", columns={"rank": "ranking"}).adjusted["4"]
        == 3
    )
