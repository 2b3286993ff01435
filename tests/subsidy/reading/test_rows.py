"""Rows as lenders export them: conditions, other labels, codes for missing values, and percentages."""

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.privacy import public
from milp_mech.core.text import Doubt
from milp_mech.studies.holdout.judging import Sample
from tests.builders.overrides import TWO, group, load, row_groups
from tests.builders.people import borrowers

AGES = {"young": {"age": {"below": 40}}, "old": {"age": {"min": 40}}}


def test_where_picks_rows_and_their_weight_is_the_share():
    frame = borrowers()
    instance = load(
        TWO, row_groups(frame, a={"region": ["NA", "007"], "age": {"max": 50}}, b={"region": "7"})
    )
    masks = [frame.region.isin(["NA", "007"]) & (frame.age <= 50), frame.region == "7"]
    weights = np.array([frame["count"][mask].sum() for mask in masks])
    np.testing.assert_allclose(instance.shares, weights / weights.sum())
    np.testing.assert_array_equal(instance.groups[0].points, frame[masks[0]][["income", "debt"]])
    assert f"left out: {(~(masks[0] | masks[1])).sum()} of 400 rows" in instance.notes[0]


def test_where_matches_accents_however_they_are_encoded():
    frame = borrowers().assign(region=["Su\u0308d", "S\u00fcd", "Sud", "Nord"] * 100)
    assert len(group(TWO, row_groups(frame, south={"region": "S\u00fcd"})).points) == 200


def test_rows_outside_every_group_may_have_gaps():
    frame = borrowers()
    frame.loc[frame.age >= 40, "debt"] = np.nan
    assert len(group(TWO, row_groups(frame, young=AGES["young"])).points) == (frame.age < 40).sum()


_RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"late": _RNG.integers(0, 5, 60), "income": _RNG.integers(30, 80, 60)})
PEOPLE["y"] = 1 * (PEOPLE.income / 25 - PEOPLE.late > _RNG.logistic(size=60))
REVERSED = PEOPLE.assign(y=1 - PEOPLE.y)
CODINGS = [(0, 1), (1, 2), ("Good", "Bad"), ("Fully Paid", "Charged Off"), (False, True), ("None", "Late")]
CODINGS += [("+", "-"), ("-", "+"), ("0", "Default"), ("Paid", "1"), ("0: good", "1: bad")]


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return str(tmp_path / "t.csv")

    return save


@pytest.fixture
def lender(saved):
    def load(frame, changes=None, **population):
        effect = {"effect": {"late": -1}}
        spec = {
            "problem": "classification",
            "attributes": ["late", "income"],
            "quality": {"fit": "y"},
            "rule": {"threshold": "naive"},
            "actions": {"pay": {"kind": "improvement", **effect}, "hide": {"kind": "gaming", **effect}},
            "groups": {"all": {"costs": [1.02, 1], "population": {"file": saved(frame), **population}}},
        }
        return mm.load(spec, changes or {})

    return load


@pytest.fixture
def learner(saved):
    def load(frame, **data):
        return mm.load({"problem": "erm", "data": {"file": saved(frame), "label": "y", "reward": 1, **data}})

    return load


def checks(instance):
    return " ".join(note for note in instance.notes if isinstance(note, Doubt))


def with_rows(*rows):
    return pd.concat([PEOPLE, pd.DataFrame(rows, columns=PEOPLE.columns)])


@pytest.mark.parametrize(("good", "bad"), CODINGS)
def test_any_two_labels_give_the_clean_result_once_the_good_one_is_named(lender, learner, good, bad):
    clean, frame = lender(PEOPLE), PEOPLE.assign(y=np.where(PEOPLE.y, good, bad))
    part = Sample.of(clean).split(0.2, 0)[0].instance()
    with pytest.raises(mm.InputError, match=r"quality\.positive") as refusal:
        lender(frame)
    assert "reverse" not in str(refusal.value)
    named = lender(frame, {"quality.positive": good, "groups.all.likelihood": {"fit": "y"}})
    assert (named.quality.tolist(), checks(named)) == (clean.quality.tolist(), "")
    assert Sample.of(named).split(0.2, 0)[0].instance().quality.tolist() == part.quality.tolist()
    assert learner(frame, positive=good).labels.tolist() == PEOPLE.y.astype(bool).tolist()


@pytest.mark.parametrize("method", ["logistic", "isotonic"])
def test_a_falling_likelihood_leads_the_answer_until_the_good_outcome_is_named(lender, method):
    stated = {"quality": [-1, 0.04], "groups.all.likelihood": {"fit": "y", "method": method}}
    assert "falls as quality rises" in checks(lender(REVERSED, stated))
    named = lender(REVERSED, stated | {"groups.all.likelihood.positive": 0})
    assert not checks(named)
    assert named.groups[0].likelihood.y.tolist() == lender(PEOPLE, stated).groups[0].likelihood.y.tolist()


@pytest.mark.parametrize("weights", [[-1, 0.04], "strategic"])
def test_a_reversed_fit_is_noticed_under_other_weights(lender, weights):
    rule = {"rule": {"weights": weights, "threshold": "strategic"}}
    assert "falls with the improvement pay" in checks(lender(REVERSED, rule))
    assert not checks(lender(REVERSED, rule | {"quality.positive": 0}))


@pytest.mark.parametrize(("name", "doubted"), [("default", True), ("BadLoan", True), ("NoDefault", False)])
def test_a_label_named_after_the_bad_outcome_is_doubted(learner, name, doubted):
    frame = PEOPLE.rename(columns={"y": name})
    assert ("data.positive" in checks(learner(frame, label=name))) == doubted
    assert not checks(learner(frame, label=name, positive=1))


def test_a_tabulated_rate_of_the_bad_outcome_is_doubted(lender):
    curve = {"file": pd.DataFrame({"q": [0, 1], "rate": [0.9, 0.1]}), "x": "q", "y": "rate"}
    assert "complement = true" in checks(lender(PEOPLE, {"groups.all.likelihood": curve}))
    assert not checks(lender(PEOPLE, {"groups.all.likelihood": curve | {"complement": True}}))


def test_a_third_outcome_is_refused_until_it_is_declared_missing(lender):
    frame = with_rows((1, 50, 2))
    frame["y"] = frame.y.map({0: "Bad", 1: "Good", 2: "Current"})
    with pytest.raises(mm.InputError, match=r"row 62: y is 'Current'.*`missing`"):
        lender(frame, {"quality.positive": "good"})
    with pytest.raises(mm.InputError, match="y is never 'Paid'"):
        lender(frame, {"quality.positive": "Paid"})
    found = lender(frame, {"quality.positive": "good"}, missing=["Current"])
    assert found.quality.tolist() == lender(PEOPLE).quality.tolist()


@pytest.mark.parametrize("codes", [[-9, -9], [-1, -1], [-9, -8, -7], [9999], [0, 0], [-9, -9, 999]])
def test_codes_are_noticed_and_the_advice_gives_the_clean_result(lender, learner, codes):
    frame, distinct = with_rows(*((1, code, 1) for code in codes)), sorted(set(codes))
    stated = {"income": distinct} if 0 in codes else distinct  # other columns hold real zeros
    for read in (lender, learner):
        assert f"missing = {{ income = {distinct} }}" in checks(read(frame))
        assert "income is" not in " ".join(public(read(frame).notes))
        assert not checks(read(frame, missing={"income": []}))
        assert f"left out: {len(codes)} of {len(frame)} rows" in " ".join(read(frame, missing=stated).notes)
    assert lender(frame, missing=stated).quality.tolist() == lender(PEOPLE).quality.tolist()
    assert learner(frame, missing=stated).features.tolist() == learner(PEOPLE).features.tolist()


@pytest.mark.parametrize(
    ("column", "scale", "codes"),
    [
        ("income", 2000, [-9999]),
        ("income", 1, [-9]),
        ("late", 1, [-9, -8, -7]),
        ("income", 1, [996, 997, 998, 999]),
        ("income", 1, [-99, -88, -77, -66]),
        ("income", 1, [9999.99]),
    ],
)
def test_codes_are_noticed_on_any_scale(learner, column, scale, codes):
    clean = PEOPLE.assign(income=PEOPLE.income * scale)
    frame = pd.concat([clean[: len(codes)].assign(**{column: codes}), clean])
    assert f"missing = {{ {column} = {codes} }}" in checks(learner(frame))
    assert learner(frame, missing={column: codes}).features.tolist() == learner(clean).features.tolist()


def test_a_code_among_percentages_is_compared_as_it_is_written(lender, learner):
    frame = with_rows((1, 999, 1))
    frame["income"] = [f"{value}%" for value in frame.income]
    for read in (lender, learner):
        assert "missing = { income = [999] }" in checks(read(frame))
    assert learner(frame, missing=[999]).features[:, 1] == pytest.approx(PEOPLE.income / 100)


def test_values_that_continue_the_column_are_not_codes(learner):
    assert not checks(learner(with_rows((-1, 99, 1), (-1, 20, 0), (9, 50, 0))))


def test_a_cell_outside_the_group_may_hold_anything(lender):
    frame = with_rows((1, "Exempt", "?")).assign(kind=["a"] * 60 + ["b"])
    found = lender(frame, where={"kind": "a", "income": {"min": 0}})
    assert found.quality.tolist() == lender(PEOPLE).quality.tolist()
    with pytest.raises(mm.InputError, match=r"where\.income: t.csv, row 62: income is 'Exempt'"):
        lender(frame, where={"income": {"min": 0}})


def test_a_column_that_is_matched_as_text_shows_no_decimal_mark(lender):
    frame = PEOPLE.assign(income=[f"{value / 10:.3f}" for value in PEOPLE.income], code="0,5")
    assert lender(frame, where={"code": "0,5"}).groups[0].points[:, 1].tolist() == list(PEOPLE.income / 10)


@pytest.mark.parametrize("used", [[f"{i}%" for i in range(60)], np.arange(60) / 100])
def test_a_limit_in_percent_is_doubted(lender, used):
    frame = PEOPLE.assign(used=used)
    assert "write 0.35" in checks(lender(frame, where={"used": {"max": 35}}))
    with pytest.raises(mm.InputError, match=r"write 0\.35"):
        lender(frame, where={"used": {"min": 35}})
    found = lender(frame, where={"used": {"max": 0.35}})
    assert (len(found.groups[0].points), checks(found)) == (36, "")


def test_the_encoding_is_a_key_of_every_table(lender, learner, tmp_path):
    PEOPLE.assign(**{"łata": 1}).to_csv(tmp_path / "pl.csv", index=False, encoding="cp1250")
    keys = {"file": str(tmp_path / "pl.csv"), "encoding": "cp1250"}
    assert len(lender(PEOPLE, where={"łata": 1}, **keys).groups[0].points) == 60
    assert learner(PEOPLE, **keys).names == ("late", "income", "łata")
