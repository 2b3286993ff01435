import json
import re

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.privacy import public
from tests.builders.people import ICLR
from tests.builders.review import spec

LISTS = [["Ann Lee", "Bo Wu", "Cy Li"], ["Di Ma", "Cy Li"], ["Bo Wu"]]


def load(cells, items=None, **keys):
    frame = pd.DataFrame({"item": items or range(len(cells)), "owner": cells})
    return mm.load({"problem": "partition", "ownership": {"file": frame, **keys}})


def owners(instance):
    ownership = instance.ownership
    return [sorted(ownership.owners[owner] for owner in people) for people in ownership.owners_of]


def in_prose(names, last=" and "):
    return last.join(filter(None, [", ".join(names[:-1]), names[-1]]))


def advice(cells, **keys):
    """The separators that the refusal offers, in order."""
    with pytest.raises(mm.InputError, match="seems to hold lists") as error:
        load(cells, **keys)
    return [json.loads(value) for value in re.findall(r'separator = (\[.*?"\]|".*?")', str(error.value))]


@pytest.mark.parametrize(
    "write",
    [
        in_prose,
        lambda names: in_prose(names, " & "),
        lambda names: in_prose(names, ", and " if len(names) > 2 else " and "),
        lambda names: in_prose(names, "\u00a0and  "),
        " and ".join,
        "\n".join,
        "\r\n".join,
        "|".join,
        ", ".join,
        " / ".join,
        " + ".join,
        " \u00b7 ".join,
        "\u2022".join,
        " - ".join,
        " AND ".join,
        lambda names: in_prose(names, " und "),
        lambda names: in_prose(names, " y "),
        "*; ".join,
        " (corresponding author);\n".join,
    ],
)
def test_lists_are_refused_without_a_separator_and_the_advice_reads_them(write):
    cells = list(map(write, LISTS))
    assert owners(load(cells, separator=advice(cells)[0])) == list(map(sorted, LISTS))


@pytest.mark.parametrize("keys", [{}, {"separator": ","}, {"separator": ";"}])
@pytest.mark.parametrize("write", [repr, json.dumps, list, tuple, set, np.array])
def test_lists_in_brackets_need_no_separator(write, keys):
    lists = [["Lee, Ann", "O'Brien", "Zo\u00eb"], ["Research and Development"], []]
    cells = [write(names) if names else "[]" for names in lists]
    assert owners(load(cells, **keys)) == lists


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["[a, b]", "[b]"], None, [["a", "b"], ["b"]]),
        (["[1, 2]", '["a", null]'], ";", [["1", "2"], ["a"]]),
        (["A (X; Y (Z))*; B (W)", "A (X; Y (Z))"], ";", [["A (X; Y (Z))", "B (W)"], ["A (X; Y (Z))"]]),
        (["Al Wu, Jr., Bo and Cy", "Cy"], ",", [["Al Wu, Jr.", "Bo", "Cy"], ["Cy"]]),
        (["a;b\nc", "a; N/A;", "b et al."], ";", [["a", "b", "c"], ["a"], ["b"]]),
        (["Smith, Jo; Smith, Al", "Smith, Al"], ";", [["Smith, Al", "Smith, Jo"], ["Smith, Al"]]),
        (
            ["Al; Sales and Care", "Bo; Sales and Care"],
            ";",
            [["Al", "Sales and Care"], ["Bo", "Sales and Care"]],
        ),
        (["Al, Sales and Care", "Anderson, Sandy"], ",", [["Al", "Sales and Care"], ["Anderson", "Sandy"]]),
        (["~Al_Wu1|~Al_Wu2", "~Al_WU1"], "|", [["~Al_Wu1", "~Al_Wu2"], ["~Al_WU1"]]),
        (["a@x.org b@x.org", "B@x.org"], " ", [["a@x.org", "b@x.org"], ["b@x.org"]]),
        (["Sandra Lee and Bo Wu", "Sandy AND Cy"], "and", [["Bo Wu", "Sandra Lee"], ["Cy", "Sandy"]]),
        (["Al Wu, PhD, Bo Li and Cy Ma", "Al Wu"], ",", [["Al Wu", "Bo Li", "Cy Ma"], ["Al Wu"]]),
        (["Lee, MD; Lee, JA"], ";", [["Lee, JA", "Lee, MD"]]),
        (["Al, A & M; Bo, CMU", "Di, A & M"], ";", [["Al, A & M", "Bo, CMU"], ["Di, A & M"]]),
        (["Lee, Al; Wu, Bo", "Li, Wei; Wei"], ";", [["Lee, Al", "Wu, Bo"], ["Li, Wei", "Wei"]]),
        (["Lee, Al", "Wu, Bo", "Lee, Cy"], ";", [["Lee, Al"], ["Wu, Bo"], ["Lee, Cy"]]),
        (["['a', 'b']", "a;b"], "", [["['a', 'b']"], ["a;b"]]),
    ],
)
def test_cells(cells, separator, expected):
    assert owners(load(cells, separator=separator)) == expected


@pytest.mark.parametrize(
    "names",
    [
        ["Smith, John", "Smith, Jane", "Smith"],
        ["Smith, John", "Anderson", "Sandy", "Research and Development", "Sales and Development"],
        ["Al Wu, Carnegie Mellon", "Bo Li, Carnegie Mellon", "Cy Ma, MIT", "Di Xu", "Ed Oh", "Flo Yu"],
        ["Al Ortega y Gasset (MIT)", "Bo Ortega y Gasset (MIT)", "1:2", "2:1"],
        ["Li Wei", "Li", "Wei", "Ann Lee"],
        ["auth0|1", "auth0|2"],
        ["LI NAN", "LIN AN", "lab 1 11", "lab 11 1"],
        ["https://orcid.org/1", "https://orcid.org/2", "Ann Lee", "Ann", "ann", "Na", "Nan", "Al (X; Y)"],
    ],
)
def test_a_row_for_each_paper_and_owner_keeps_its_names(names):
    assert owners(load(names * 2, ["a"] * len(names) + ["b"] * len(names))) == [sorted(names)] * 2


@pytest.mark.parametrize("mark", [";", ",", " and ", "\n"])
@pytest.mark.parametrize("items", [None, [1, 2, 3, 3, 4, 5]])
def test_a_list_in_only_one_row_is_noticed(mark, items):
    cells = [f"a{mark}z", "a", "b", "c", "d", "e"]
    split, whole = advice(cells, items=items)
    assert owners(load(cells, items, separator=split))[0] == ["a", "z"]
    assert len(owners(load(cells, items, separator=whole))[0]) == 1


@pytest.mark.parametrize("cells", [["a, b and c", "c, d"], ["a, b and c", "d"], ["a, b;c", "d"]])
def test_an_open_case_is_refused_and_each_remedy_works(cells):
    both, only_commas = advice(cells, separator=",")
    assert owners(load(cells, separator=both))[0] == ["a", "b", "c"]
    assert owners(load(cells, separator=only_commas))[0] == ["a", cells[0][3:]]


def test_surnames_first_are_not_split_at_their_commas():
    cells = ["Lee, Ann and Wu, Bo", "Wu, Bo"]
    assert owners(load(cells, separator=advice(cells)[0])) == [["Lee, Ann", "Wu, Bo"], ["Wu, Bo"]]
    assert advice(cells, separator=",") == [" and ", [",", ""]]
    with pytest.raises(mm.InputError, match=r"the initials 'A\.'"):
        load(["Lee, A., Wu, B.", "Ma, A."], separator=",")


@pytest.mark.parametrize("cell", ["['a', 'b", '[{"email": "a@x.org"}]'])
def test_a_broken_list_is_refused(cell):
    with pytest.raises(mm.InputError, match="not a whole, plain list"):
        load([cell])


@pytest.mark.parametrize(
    ("shown", "other"),
    [
        ("ua@example.org", "Ua@Example.ORG"),
        ("Al <al@x.org>", "Al <AL@x.org>"),
        ("Zo\u00eb", "Zoe\u0308"),
        ("J. R. Wu", "J.R.\u00a0 Wu"),
        ("Al Wu", "Al\u200bWu"),
        ("Al Wu", "\uff21lWu"),
        ("\u738b \u4f1f", "\u738b\u4f1f"),
    ],
)
def test_spellings_of_one_person(shown, other):
    for first, second in ((shown, other), (other, shown)):
        for instance in (load([first, second]), mm.load(spec({"a": [first], "b": [second]}))):
            assert owners(instance) == [[shown], [shown]]
            assert public(instance.notes) == ("owners with several spellings, taken as one (1)",)


def test_names_that_differ_in_case_stay_apart_with_a_note():
    instance = load(["Al Wu", "AL WU"])
    assert owners(instance) == [["Al Wu"], ["AL WU"]]
    assert instance.notes == ("owners with like names, taken as different people (1): AL WU / Al Wu",)


@pytest.mark.parametrize(
    "name",
    [
        "N/A",
        "n/a",
        "NA",
        "n.a.",
        "NaN",
        "None",
        "NULL",
        "-",
        "?",
        "Unknown",
        "****@gmail.com",
        "N / A",
        "Anonymous Author(s)",
        "\\N",
    ],
)
def test_a_placeholder_is_nobody(name):
    instance = load([name, name, "ann"])
    assert owners(instance) == [[], [], ["ann"]]
    assert instance.notes[0] == f"names that stand for nobody (1): {name}"


@pytest.mark.skipif(not ICLR.is_dir(), reason="needs the ICLR tables")
def test_iclr_as_easychair_would_list_it():
    lists = pd.read_csv(ICLR / "2021" / "ownership.csv").groupby("item")["owner"].agg(list)
    instance = load(list(map(in_prose, lists)), list(lists.index), separator=",")
    assert owners(instance) == list(map(sorted, lists))


@pytest.mark.parametrize("mark", [", ", "; ", "|"])
def test_a_paper_with_a_second_row_does_not_hide_the_lists(mark):
    lists = [[f"Ann {letter}", f"Bo {letter}"] for letter in "ABCDEFGHIJKL"]
    cells, items = [*map(mark.join, lists), f"Ann A{mark}Cy Li"], [*"ABCDEFGHIJKL", "A"]
    assert owners(load(cells, items, separator=advice(cells, items=items)[0])) == [
        ["Ann A", "Bo A", "Cy Li"],
        *lists[1:],
    ]


@pytest.mark.parametrize("separator", [";", [";", " and "], [" and "], [","]])
def test_the_advice_after_a_wrong_separator_reads_the_lists(separator):
    cells = list(map(in_prose, LISTS))
    assert owners(load(cells, separator=advice(cells, separator=separator)[0])) == list(map(sorted, LISTS))


@pytest.mark.parametrize(
    ("cells", "items", "expected"),
    [
        (["Lee, Al", "Wu, Bo", "Lee, Cy"], None, [["Lee, Al"], ["Wu, Bo"], ["Lee, Cy"]]),
        (["Lee, Al / Wu, Bo", "Lee, Cy"], None, [["Lee, Al", "Wu, Bo"], ["Lee, Cy"]]),
        (["11 12 13", "14 11"], None, [["11", "12", "13"], ["11", "14"]]),
        (["Al Wu, Bo Li and Cy Ma", "Di Xu"], None, [["Al Wu", "Bo Li", "Cy Ma"], ["Di Xu"]]),
        (["['Al Wu, Bo Li']", "['Al Wu']"], None, [["Al Wu", "Bo Li"], ["Al Wu"]]),
        (
            ["Al Wu, Bo Li", "Al Wu, Cy Ma", "Di Xu", "Ed Oh"],
            [1, 2, 3, 3],
            [["Al Wu", "Bo Li"], ["Al Wu", "Cy Ma"], ["Di Xu", "Ed Oh"]],
        ),
    ],
)
def test_the_first_advice_is_right(cells, items, expected):
    assert owners(load(cells, items, separator=advice(cells, items=items)[0])) == expected


@pytest.mark.parametrize(
    "cell",
    [
        list(np.array(["Al Wu", "Bo"])),
        "[u'Al Wu', u'Bo']",
        "['Al Wu; Bo']",
        '{Bo,"Al Wu"}',
        "[\u2018Al Wu\u2019, \u2018Bo\u2019]",
        '"Al Wu", "Bo"',
        '"Al Wu"; \u201cBo\u201d',
        "Al Wu \u2709\ufe0f; Bo\u00a7",
        "Al Wu^; \U0001f4e7Bo",
    ],
)
def test_quotation_marks_and_contact_signs_are_no_part_of_a_name(cell):
    assert owners(load([cell], separator=";")) == [["Al Wu", "Bo"]]
