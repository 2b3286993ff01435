"""A report holds no person's name or row, unless it is asked to."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.source import read_source
from tests.builders.people import ICLR, people
from tests.builders.subsidy import four_types, on_rows
from tests.command import run, saved
from tests.pages import Page

OWNERSHIP = ICLR / "2021" / "ownership.csv"
PAPERS = {"paper-a": ["owner-x"], "paper-b": ["owner-x", "owner-y"], "paper-c": ["owner-y"], "paper-d": []}
NAME = re.compile(r"(paper|owner)-\w\b")
VENUE = {"problem": "partition", "ownership": {"items": PAPERS}}
# Digits that only someone's row holds.
ROW = 0.4321


def all_text(html):
    page = Page(html)
    return "\n".join([re.sub(r'"data:[^"]*"', "", html), *page.files.values()])


def report(*words):
    assert run(*words, "--report", "page.html").exit_code in (0, 1)
    return Path("page.html").read_text()


@pytest.fixture
def venues():
    rows = [(paper, owner) for paper, owners in PAPERS.items() for owner in owners or [""]]
    pd.DataFrame(rows, columns=["item", "owner"]).to_csv("rows.csv", index=False)
    saved(Path("filed.json"), VENUE | {"ownership": {"file": "rows.csv"}})
    saved(Path("inline.json"), VENUE)
    saved(Path("broken.json"), {"blocks": [["paper-a", "paper-c"]]})
    mm.compare(VENUE).to_json("best.json")


@pytest.mark.parametrize(
    "command",
    [
        "solve filed.json",
        "solve inline.json",
        "compare inline.json",
        "compare inline.json filed.json --jobs 1",
        "evaluate filed.json best.json",
        "evaluate filed.json broken.json",
        'evaluate inline.json best.json --set ownership.items.paper-d=["owner-z"]',
        "sweep filed.json --vary min_owners=1,2 --solution best.json --jobs 1",
        'sweep inline.json --vary ownership.items.paper-d=["owner-x"],["owner-y"] --jobs 1 --plot-y blocks',
        'sweep inline.json --vary ownership={items={paper-a=["owner-x"]}},{items={paper-b=7}} --jobs 1',
    ],
)
def test_a_page_names_owners_and_papers_only_on_request(venues, command):
    text = all_text(report(*command.split()))
    assert not NAME.search(text) and "leaves out people's names" in text.replace("&#x27;", "'")
    text = all_text(report(*command.split(), "--show-people"))
    assert NAME.search(text) and "may hold personal data" in text


def test_a_notebook_names_nobody_and_the_terminal_does():
    def fail(instance):
        raise KeyError(instance.ownership.owners[0])

    broken = {"mine": lambda _: [["paper-a", "paper-c"]]}
    for answer in (mm.solve(VENUE), mm.compare(VENUE, broken), mm.benchmark([VENUE], [fail], jobs=1)):
        assert not NAME.search(answer._repr_html_() + repr(answer) + all_text(answer.to_html()))
        assert NAME.search(str(answer))


def test_the_page_says_what_to_add_and_its_command_then_works(venues):
    html = report("evaluate", "inline.json", "best.json", "--set", "min_owners=2")
    page = Page(html)
    assert "save the original as solution.json" in html and "put the original data in place" in html
    assert list(page.files) == ["inline.json"]
    Path("best.json").rename("solution.json")
    Path("inline.json").write_text(page.files["inline.json"])
    assert "left out" in run(*page.command).stderr
    saved(Path("inline.json"), json.loads(page.files["inline.json"]) | {"ownership": {"items": PAPERS}})
    expected = mm.evaluate(mm.load(VENUE, {"min_owners": 2}), "solution.json")
    assert json.loads(run(*page.command, "--json").stdout) == expected.to_dict()


def bundled_with(name, changes):
    return read_source(name).with_overrides(changes).spec


INLINE = {
    "classification": four_types(
        population={"points": [0.3, 0.4, 0.7, 0.9 + ROW / 100], "weights": [1, 1, 1, ROW]}
    ),
    "regression": bundled_with("regression", {"groups.*.population": {"points": [[ROW, 1], [0, 0]]}}),
    "euclidean": bundled_with("euclidean", {"groups.all.population": {"points": [ROW, 0.5, 0.55]}}),
    "transfer": bundled_with("bonus", {"groups.all.population.points.exam.0": ROW}),
    "erm": bundled_with("erm-loans", {"data.columns.debt.0": ROW}),
}


@pytest.mark.parametrize("family", INLINE)
def test_inline_rows_stay_out_of_the_page(family):
    result = mm.solve(INLINE[family])
    for answer in (result, mm.evaluate(INLINE[family], result)):
        assert "4321" not in all_text(answer.to_html())
        assert "4321" in all_text(answer.to_html(show_people=True))


def test_rows_stay_out_of_overrides_and_sweeps():
    key = "groups.all.population.points.0"
    for answer in (
        mm.solve(mm.load("erm-loans", {"data.columns.debt.0": ROW})),
        mm.evaluate(mm.load(four_types(), {key: ROW}), {"all": mm.Offer()}),
        mm.sweep(
            four_types(), {key: [ROW, 0.2], "groups.all.population.points.1": [0.1, 0.2]}, "optimal", jobs=1
        ),
    ):
        assert "4321" not in all_text(answer.to_html())
        assert "4321" in all_text(answer.to_html(show_people=True))


def test_people_who_are_picked_by_name_stay_out():
    people().assign(name=[f"owner-{letter}" for letter in "abcd" * 50]).to_csv("people.csv")
    where = {"name": ["owner-a", "owner-b"], "score": {"min": 0.1}}
    text = all_text(
        mm.solve(mm.load(on_rows("people.csv"), {"groups.all.population.where": where})).to_html()
    )
    assert not NAME.search(text) and '"min": 0.1' in text


def test_no_picture_of_a_page_has_a_mark_for_each_person():
    for family, marks in (("erm", "collections"), ("euclidean", "lines")):
        result = mm.solve(INLINE[family])
        assert getattr(result.plot().axes[0], marks)
        assert not getattr(result.anonymous().pictures()[0].axes[0], marks)


@pytest.mark.skipif(not OWNERSHIP.exists(), reason="needs the ICLR data")
def test_the_pages_of_a_real_conference_name_nobody():
    names = set(pd.read_csv(OWNERSHIP).to_numpy().ravel())
    venue = saved(Path("venue.json"), {"problem": "partition", "ownership": {"file": str(OWNERSHIP)}})
    for words in (["solve", venue, "--output", "best.json"], ["evaluate", venue, "best.json"]):
        assert not names & set(re.findall(r"\w+", all_text(report(*words))))
