import math

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.review import data as candidates
from milp_mech.review import reading
from milp_mech.review.models import assignment
from tests.builders.review import random_items, spec

ITEMS = {"a": ["ann"], "b": ["ann", "bo"], "c": ["ann", "bo"], "d": ["cy"]}


def from_text(tmp_path, text, **keys):
    (tmp_path / "own.csv").write_text(text)
    return mm.load({"problem": "partition", "ownership": {"file": tmp_path / "own.csv", **keys}})


def test_a_repeated_row_is_not_a_second_owner(tmp_path):
    instance = from_text(tmp_path, "item,owner\na,ann\nb,ann\na,ann\nb,ann\n")
    result = mm.solve(mm.load(instance, {"min_owners": 2}))
    assert result.alone == ["a", "b"]
    assert "row 4" in result.to_dict()["notes"][0]


def test_papers_with_no_owner_stay_and_share_no_block(tmp_path):
    result = mm.solve(from_text(tmp_path, "item,owner\n007,\n7,\nb,Na\nc,Na\n"))
    assert (result.objective, result.alone) == (6, ["007", "7"])
    assert "no owner" in str(result)


def test_a_row_with_no_paper_is_refused(tmp_path):
    with pytest.raises(mm.InputError, match="row 3"):
        from_text(tmp_path, "item,owner\na,ann\n,ann\n")


def test_author_lists_in_one_cell_are_split_only_when_asked(tmp_path):
    text = "item,owner\na,ann|bo\nb,bo | cy\n"
    with pytest.raises(mm.InputError, match=r'separator = "\|"'):
        from_text(tmp_path, text)
    assert mm.solve(from_text(tmp_path, text, separator="|")).objective == 4
    assert mm.solve(from_text(tmp_path, text, separator="")).objective == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wellness": "sqare"}, "did you mean 'square'"),
        ({"wellness": 0.5}, "not convex"),
        ({"wellness": math.nan}, "wellness: a power"),
        ({"wellness": True}, "wellness: must be"),
        ({"wellness": [1, 4, 9, 16]}, r"starts with w\(0\) = 0"),
        ({"wellness": [0, 1, 4, 5]}, r"rises less after w\(2\)"),
        ({"wellness": [0, 1, math.inf]}, r"w\(2\) must be a number"),
        ({"wellness": [0, 1, 4]}, "a block can hold 3 items"),
        ({"min_owners": 0}, "min_owners"),
        ({"min_owners": 1.5}, "min_owners"),
        ({"min_owner": 1}, "did you mean 'min_owners'"),
        ({"ownership": "own.csv"}, "ownership: should be a table"),
        ({"ownership": {}}, "ownership.file: is required"),
        ({"ownership": {"file": 3}}, "a path or a DataFrame"),
        ({"ownership": {"file": "absent.csv"}}, "absent.csv"),
        ({"ownership": {"file": pd.DataFrame({"item": ["a"]})}}, "owner"),
        ({"ownership": {"file": "x.csv", "owner": "item"}}, "both name the column"),
        ({"ownership": {"items": {}}}, "has 0 rows"),
        ({"ownership": {"items": {"a": []}}}, "no paper has an owner"),
        ({"ownership": {"items": {" ": ["ann"]}}}, "name is empty"),
        ({"ownership": {"generate": 10**9}}, "ownership.generate"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(mm.InputError, match=message):
        mm.load(spec(ITEMS) | change)


def test_all_problems_are_reported_together():
    with pytest.raises(mm.InputError) as error:
        mm.load({"problem": "partition", "min_owners": 0, "wellness": 0, "ownership": 1})
    assert [problem.partition(":")[0] for problem in error.value.problems] == [
        "min_owners",
        "wellness",
        "ownership",
    ]


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (reading, "MAX_PAPERS"),
        (reading, "MAX_ROWS"),
        (reading, "MAX_PAPERS_OF_OWNER"),
        (candidates, "MAX_INTERSECTIONS"),
        (candidates, "MAX_STEPS"),
        (assignment, "MAX_ASSIGNMENTS"),
    ],
)
def test_input_past_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 7)
    with pytest.raises(mm.InputError, match=r" 7\b"):
        mm.build_model(spec(random_items(0, 20, 8, (3, 5)), min_owners=2))


def test_generated_conferences_follow_their_seed():
    first, again, other = (mm.random_instance("partition", seed, papers=50).ownership for seed in (1, 1, 2))
    assert len(first.items) == 50
    assert first.owners_of == again.owners_of != other.owners_of


def test_a_sheet_and_codes_for_nobody(tmp_path):
    with pd.ExcelWriter(tmp_path / "owners.xlsx") as book:
        for sheet, last in (("draft", "ann"), ("final", "unassigned")):
            owners = {"item": list("abcd"), "owner": ["ann", "ann", last, last]}
            pd.DataFrame(owners).to_excel(book, sheet_name=sheet, index=False)
    ownership = {"file": str(tmp_path / "owners.xlsx"), "sheet": "final", "missing": ["unassigned"]}
    assert mm.solve({"problem": "partition", "ownership": ownership}).objective == 4 + 1 + 1
