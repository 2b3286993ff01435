import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.privacy import public
from milp_mech.tables import write_csv
from tests.builders.review import spec
from tests.command import run
from tests.review.oracles import project

ITEMS = {
    "a": ["ann", "bo"],
    "b": ["ann", "bo", "cy"],
    "c": ["ann", "bo", "cy"],
    "d": ["dee"],
    "e": ["dee"],
    "f": ["eve"],
}
SCORES = {"a": 4, "b": 6, "c": 8, "d": 3, "e": 5, "f": 7}
keeping = partial(mm.calibrate, incomplete="keep")


@pytest.fixture(scope="module")
def blocks():
    return mm.solve(spec(ITEMS))


def saved(tmp_path, text, name="rankings.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_the_table_says_whom_to_ask_and_holds_every_paper(blocks):
    asked = blocks.to_frame().groupby("owner")["item"].agg("".join).to_dict()
    assert asked == {"": "f", "ann": "abc", "bo": "abc", "dee": "de"}


def test_the_rankings_that_came_are_used_and_the_largest_changes_lead(blocks):
    calibration = keeping(blocks, SCORES, {"ann": ["a", "b", "c"]})
    assert calibration.adjusted == SCORES | {"a": 6, "c": 6}
    assert list(calibration.to_frame().index) == list("acbdef")
    assert calibration.summary["blocks_ranked"] == 1


@pytest.mark.parametrize(
    ("ranking", "changed"),
    [
        ([["a", "b", "c"]], {"a": 6, "c": 6}),
        (["c", ["a", "b"]], {"a": 5, "b": 5}),
        ("c > a = b", {"a": 5, "b": 5}),
        (["b", "c"], {"b": 7, "c": 7}),
        ([], {}),
    ],
)
def test_ties_and_partial_rankings(blocks, ranking, changed):
    assert keeping(blocks, SCORES, {"ann": ranking}).adjusted == SCORES | changed


def test_a_ranking_by_a_part_owner_is_left_out_and_reported(blocks, tmp_path):
    rankings = saved(tmp_path, "owner,item,rank\ndee,d,1\ndee,e,2\ncy,b,1\ncy,c,2\nstranger,e,1\n")
    calibration = keeping(blocks, SCORES, rankings)
    assert calibration.adjusted == SCORES | {"d": 4, "e": 4}
    assert [(row.owner, row.block, row.place[-5:]) for row in calibration.left_out] == [
        ("cy", 1, "row 4"),
        ("stranger", 2, "row 6"),
    ]
    assert "cy" in str(calibration)


def test_weights(blocks, tmp_path):
    rankings = {"ann": ["a", "b"], "bo": ["b", "a"]}
    assert keeping(blocks, SCORES, rankings).adjusted["a"] == 4.5
    assert keeping(blocks, SCORES, rankings, {"ann": 3}).adjusted["a"] == 4.75
    assert keeping(blocks, SCORES, rankings, {"ann": 0, "bo": 0}).adjusted == SCORES
    inline = saved(tmp_path, "owner,item,rank,weight\nann,a,1,3\nann,b,2,3\nbo,b,1,1\nbo,a,2,\n")
    assert keeping(blocks, SCORES, inline).adjusted["a"] == 4.75


def test_reviews_are_averaged_and_an_empty_one_is_not_zero(blocks, tmp_path):
    scores = saved(tmp_path, "paper,rating\nd,2\ne,5\nd,4\ne,\n", "scores.csv")
    calibration = mm.calibrate(
        blocks, scores, {"dee": ["d", "e"]}, columns={"item": "paper", "score": "rating"}
    )
    assert calibration.to_frame().loc[["d", "e"], ["raw", "adjusted"]].to_numpy().tolist() == [[3, 4], [5, 4]]
    assert "row 5" in calibration.notes[0]


def test_no_paper_is_dropped(blocks):
    scores = {item: score for item, score in SCORES.items() if item != "b"} | {"late": 9}
    calibration = keeping(blocks, scores, {"ann": ["a", "b", "c"]})
    assert calibration.adjusted == scores | {"a": 6, "b": None, "c": 6}
    assert calibration.notes == (
        "papers with no score, listed without one (1): b",
        "papers in no block, left as they are (1): late",
        "answers that do not rank a whole block, with unranked scores kept, so withholding pays (2): "
        "bo on block 1; dee on block 2",
    )
    assert len(json.loads(calibration.to_json())["scores"]) == 7


def test_pairs_state_any_partial_order_and_carry_through_other_papers(blocks, tmp_path):
    fork = saved(tmp_path, "owner,better,worse\nann,a,b\nann,a,c\n")
    adjusted = keeping(blocks, SCORES, fork).adjusted
    assert [adjusted[item] for item in "abc"] == pytest.approx(project([4, 6, 8], [(0, 1), (0, 2)]))
    detour = saved(tmp_path, "owner,better,worse\nann,a,f\nann,f,b\nann,b,c\n")
    assert keeping(blocks, SCORES | {"b": None}, detour).adjusted["a"] == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("owner,item,rank\nann,a,1\nann,z,2\n", "row 3: the paper 'z' is not in the blocks"),
        ("owner,item,rank\nann,a,1\nann,a,2\n", "row 3: 'ann' already gave 'a' the rank 1"),
        ("owner,item,rank\nann,a,first\n", "row 2"),
        ("owner,item,rank\n,a,1\n", "row 2: has a rank, but no owner"),
        ("owner,item\nann,a\n", "rank"),
        ("owner,better,worse\nann,a,b\nann,b,a\n", "row 3: the pairs of 'ann' form a circle"),
        ("owner,better,worse\nann,a,z\n", "row 2: the paper 'z'"),
        ("owner,item,rank,weight\nann,a,1,-1\n", "row 2: the weight -1 is negative"),
        ("owner,item,rank,weight\nann,a,1,1\nann,b,2,2\n", "row 3: 'ann' already has the weight 1"),
    ],
)
def test_bad_rankings_are_refused_with_their_row(blocks, tmp_path, text, message):
    with pytest.raises(mm.InputError, match=message):
        keeping(blocks, SCORES, saved(tmp_path, text))


def test_a_repeated_ranking_row_counts_once(blocks, tmp_path):
    calibration = keeping(blocks, SCORES, saved(tmp_path, "owner,item,rank\ndee,d,1\ndee,e,2\ndee,d,1\n"))
    assert calibration.adjusted["d"] == 4
    assert "row 4" in calibration.notes[0]


def test_blocks_that_cannot_be_used_are_refused(blocks, tmp_path):
    for source, message in [
        (
            saved(tmp_path, "block,item,owner\n1,a,ann\n2,a,bo\n", "b.csv"),
            "row 3: the paper 'a' is already in block 1",
        ),
        (mm.evaluate(spec(ITEMS), [["a", "d"]]), "violations"),
        (blocks.to_frame().assign(owner=""), "no owner is listed on every paper of block 1"),
        (mm.solve("conference"), "none is for a paper in the blocks"),
        ({"problem": "erm"}, "is for erm"),
        ("conference.toml", "is an instance"),
        (tmp_path / "absent.csv", "absent.csv"),
    ]:
        with pytest.raises(mm.InputError, match=message):
            mm.calibrate(source, SCORES, {})


def test_an_owner_listed_on_part_of_a_block_does_not_own_it():
    table = pd.DataFrame({"block": "x", "item": ["a", "b", "b"], "owner": ["ann", "ann", "cy"]})
    assert keeping(table, SCORES, {"cy": ["a", "b"]}).adjusted == SCORES


def test_neither_the_order_of_rows_nor_the_unit_matters():
    rng = np.random.default_rng(0)
    table = mm.solve("conference").to_frame()
    scores = pd.DataFrame({"item": np.repeat(table["item"].unique(), 3), "score": rng.uniform(1, 10, 1800)})
    rankings = table[table.owner != ""].assign(rank=lambda rows: rng.integers(1, 5, len(rows)))
    first = mm.calibrate(table, scores, rankings)
    shuffled = (frame.sample(frac=1, random_state=1) for frame in (table, scores, rankings))
    assert mm.calibrate(*shuffled).scores == first.scores
    scaled = mm.calibrate(table, scores.assign(score=scores.score * 1e6), rankings).to_frame()
    assert list(scaled.index) == list(first.to_frame().index)
    assert scaled.adjusted.to_numpy() == pytest.approx(1e6 * first.to_frame().adjusted.to_numpy())
    assert first.summary["papers_changed"] > 100


@pytest.mark.parametrize("name", ["blocks.csv", "blocks.json", "blocks"])
def test_the_chairs_path_keeps_awkward_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, 'item,owner\n-x1,"@Ré, A"\n007,"@Ré, A"\n=7,bo\n=7,cy\n', "own.csv")
    saved(tmp_path, 'problem = "partition"\nownership = { file = "own.csv" }', "mine.toml")
    saved(tmp_path, "item,score\n-x1,2\n007,6\n=7,5\n", "scores.csv")
    saved(tmp_path, 'owner,item,rank\n"@Ré, A",-x1,1\n"@Ré, A",007,2\n')
    assert run("solve", "mine.toml", "--output", name).exit_code == 0
    command = ("calibrate", name, "--scores", "scores.csv", "--rankings", "rankings.csv")
    answer = json.loads(run(*command, "--json", "--output", "out.csv", "--plot", "out.png").stdout)
    assert {row["item"]: row["adjusted"] for row in answer["scores"]} == {"-x1": 4, "007": 4, "=7": 5}
    assert pd.read_csv("out.csv").change.tolist() == [2, -2, 0]
    assert (tmp_path / "out.png").stat().st_size > 1000
    assert run(*command, "--output", "scores.csv").exit_code == 2


def test_the_published_table_with_a_rank_column_is_a_rankings_table(blocks):
    form = blocks.to_frame().assign(rank=[None] * 6 + [1, 2, None])
    calibration = keeping(blocks, SCORES, form)
    assert calibration.adjusted == SCORES | {"d": 4, "e": 4}
    assert calibration.summary["rankings_used"] == 1
    assert calibration.notes[0].startswith("rows with no rank, taken as unanswered (7)")


WHOLE = {"ann": "a > b > c", "bo": "c > b > a", "dee": "d > e"}
ADJUSTED = SCORES | {"a": 5, "c": 7, "d": 4, "e": 4}


@pytest.mark.parametrize(("answer", "kept"), [("", [4, 6, 8]), ("b > c", [4, 6.5, 7.5]), ("b", [4, 6, 8])])
def test_an_incomplete_answer_needs_a_choice(blocks, answer, kept):
    rankings = WHOLE | {"ann": answer}
    with pytest.raises(mm.InputError, match=r"\(ann on block 1\).*--incomplete pool.*--incomplete keep"):
        mm.calibrate(blocks, SCORES, rankings)
    pooled = mm.calibrate(blocks, SCORES, rankings, incomplete="pool")
    assert pooled.adjusted == ADJUSTED
    assert (pooled.summary["rankings_used"], pooled.summary["incomplete_answers"]) == (2, 1)
    assert pooled.to_dict()["incomplete"] == "pool"
    assert "ann" not in " ".join(public(pooled.notes))
    calibration = keeping(blocks, SCORES, rankings)
    assert [calibration.adjusted[item] for item in "abc"] == kept
    assert "withholding pays" in str(calibration)


def test_no_choice_is_needed_where_nothing_that_counts_is_missing(blocks):
    assert mm.calibrate(blocks, SCORES, WHOLE).adjusted == ADJUSTED
    assert mm.calibrate(blocks, SCORES, WHOLE | {"bo": []}, {"bo": 0}).adjusted["a"] == 6
    unscored = SCORES | {"b": None, "e": None}
    assert mm.calibrate(blocks, unscored, {"ann": "a > c", "bo": "c > a"}).adjusted["a"] == 5


def test_pairs_are_whole_only_if_they_give_one_order(blocks, tmp_path):
    others = "owner,better,worse\nbo,c,b\nbo,b,a\ndee,d,e\n"
    assert mm.calibrate(blocks, SCORES, saved(tmp_path, others + "ann,b,c\nann,a,b\n")).adjusted == ADJUSTED
    fork = saved(tmp_path, others + "ann,c,a\nann,c,b\n")
    with pytest.raises(mm.InputError, match="ann on block 1"):
        mm.calibrate(blocks, SCORES, fork)
    assert mm.calibrate(blocks, SCORES, fork, incomplete="pool").adjusted == ADJUSTED


def test_a_misspelt_owner_is_named_when_the_choice_is_asked(blocks):
    with pytest.raises(mm.InputError, match="misspelt: Dee in"):
        mm.calibrate(blocks, SCORES, WHOLE | {"dee": [], "Dee": "d > e"})
    with pytest.raises(mm.InputError, match='must be "pool" or "keep"'):
        mm.calibrate(blocks, SCORES, WHOLE, incomplete="drop")


def test_a_person_is_the_same_in_every_table():
    table = pd.DataFrame(
        {"block": 1, "item": list("abab"), "owner": ["Al@X.org", "al@x.org", "Zo\u00eb Wu", "Zoe\u0308  Wu"]}
    )
    rankings = {"AL@X.ORG*": "a > b", "Zo\u00eb\u00a0Wu": "b > a"}
    assert mm.calibrate(table, {"a": 4, "b": 6}, rankings, {"aL@x.org": 3}).adjusted == {"a": 4.75, "b": 5.25}


def test_a_renamed_column_may_keep_its_usual_name_in_some_tables(blocks, tmp_path):
    scores = saved(tmp_path, "paper,score\nd,3\ne,5\n", "scores.csv")
    for table in (blocks.to_frame(), blocks.to_frame().rename(columns={"item": "paper"})):
        for name in ("item", "paper"):
            rankings = saved(tmp_path, f"owner,{name},rank\ndee,d,1\ndee,e,2\n")
            assert mm.calibrate(table, scores, rankings, columns={"item": "paper"}).adjusted["d"] == 4
    with pytest.raises(mm.InputError, match="has no column 'ratng'"):
        mm.calibrate(blocks, scores, rankings, columns={"item": "paper", "score": "ratng"})


def test_our_apostrophes_come_off_after_another_program_kept_them(tmp_path):
    instance, scores = spec({"-k": ["@u"], "m": ["@u"]}), {"-k": 3, "m": 7}
    write_csv(mm.solve(instance).to_frame(), tmp_path / "blocks.csv")
    table = pd.read_csv(tmp_path / "blocks.csv")
    table.assign(rank=[1, 2]).to_excel(tmp_path / "ranks.xlsx", index=False)
    assert mm.calibrate(table, scores, {"@u": ["-k", "m"]}).adjusted == {"-k": 5, "m": 5}
    assert mm.calibrate(tmp_path / "blocks.csv", scores, tmp_path / "ranks.xlsx").adjusted == {
        "-k": 5,
        "m": 5,
    }
    assert mm.evaluate(instance, table).objective == 4


def test_papers_that_differ_by_an_apostrophe_stay_apart():
    scores = {"-k": 3, "'-k": 7}
    blocks = mm.solve(spec({item: ["u"] for item in scores}))
    assert mm.calibrate(blocks, scores, {"u": "'-k > -k"}).adjusted == scores


def test_codes_for_no_score_are_noticed_and_can_be_declared(blocks, tmp_path):
    rows = "item,score\n" + "".join(f"{item},{score}\n" for item, score in SCORES.items()) + "a,-999\n"
    assert "--missing" in str(mm.calibrate(blocks, saved(tmp_path, rows, "scores.csv"), WHOLE))
    scores = saved(tmp_path, rows + "b,abstain\n", "scores.csv")
    blocks.to_json(tmp_path / "blocks.json")
    rankings = saved(tmp_path, "owner,ranking\n" + "".join(f"{o},{text}\n" for o, text in WHOLE.items()))
    options = (
        "--scores",
        scores,
        "--rankings",
        rankings,
        "--missing",
        -999,
        "--missing",
        "abstain",
        "--json",
    )
    answer = json.loads(run("calibrate", tmp_path / "blocks.json", *options).stdout)
    assert {row["item"]: row["adjusted"] for row in answer["scores"]} == ADJUSTED
    assert "--missing" not in str(answer["notes"])


def test_another_code_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (
        ("own.csv", "item,owner,score\n\u0159,\u0141ucja,3\nb,\u0141ucja,7\n"),
        ("ranks.csv", "owner,ranking\n\u0141ucja,\u0159 > b\n"),
    ):
        (tmp_path / name).write_text(text, encoding="cp1250")
    saved(tmp_path, 'problem = "partition"\nownership = { file = "own.csv", encoding = "cp1250" }', "i.toml")
    run("solve", "i.toml", "--output", "blocks.csv")
    options = ("--scores", "own.csv", "--encoding", "cp1250", "--json")
    answer = json.loads(run("calibrate", "blocks.csv", "--rankings", "ranks.csv", *options).stdout)
    assert {row["item"]: row["adjusted"] for row in answer["scores"]} == {"\u0159": 5, "b": 5}
    assert json.loads(run("simulate", "i.toml", *options).stdout)["notes"] == []


@pytest.mark.parametrize("missing", [0, "0", np.array([0, 99])])
def test_codes_may_be_one_value_or_an_array(blocks, missing):
    assert keeping(blocks, {"a": [3, 0]}, {}, missing=missing).adjusted["a"] == 3


def test_a_code_is_not_the_best_rank(blocks):
    ranks = pd.DataFrame({"owner": "ann", "item": ["a", "b", "c"], "rank": [1, 2, -9]})
    assert keeping(blocks, SCORES, ranks, missing=[-9, 2]).adjusted == SCORES | {"a": 5, "b": 5}
    with pytest.raises(mm.InputError, match="give --missing -9"):
        keeping(blocks, SCORES, ranks)


def test_an_empty_entry_of_a_series_is_silence(blocks):
    rankings = pd.Series({"ann": np.nan, "bo": None, "dee": "d > e"})
    assert keeping(blocks, SCORES, rankings).adjusted == SCORES | {"d": 4, "e": 4}


def test_spellings_of_a_paper_share_their_scores():
    blocks = pd.DataFrame({"block": 1, "item": ["1", "2"], "owner": "ann"})
    scores = pd.DataFrame({"item": ["1", "1.0", "2"], "score": [3, 9, 5]})
    assert mm.calibrate(blocks, scores, {"ann": "1 > 2"}).adjusted == {"1": 6, "2": 5}


def test_two_reviews_in_a_cell_are_not_one_decimal(blocks, tmp_path):
    rankings, path = (
        pd.DataFrame({"owner": "dee", "item": ["d", "e"], "rank": [1, 2]}),
        tmp_path / "scores.csv",
    )
    scores = pd.DataFrame({"item": list(SCORES), "score": ["4", "6", "8", "3,5", "5", "7"]})
    scores.to_csv(path, index=False)
    with pytest.raises(mm.InputError, match="3,5"):
        keeping(blocks, path, rankings)
    scores.to_csv(path, index=False, sep=";")
    assert keeping(blocks, path, rankings).to_frame()["adjusted"]["d"] == (3.5 + 5) / 2
