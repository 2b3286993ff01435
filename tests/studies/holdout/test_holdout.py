import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import milp_mech as mm
from milp_mech.studies.holdout.judging import Sample
from tests.builders.people import people
from tests.builders.subsidy import four_types, on_rows
from tests.command import run


def sides(instance, share):
    return [sample.rows["all"] for sample in Sample.of(mm.load(instance)).split(share, 0)]


def logistic(rows, columns=("score",)):
    return LogisticRegression(C=np.inf, tol=1e-12).fit(rows[list(columns)].to_numpy(), rows.repaid)


def surplus(rows, discount):
    """Of an offer under which everyone within 0.25 of the threshold of 0.5 studies instead of cheating."""
    score = rows.score.to_numpy()
    before, after = (logistic(rows).predict_proba(x[:, None])[:, 1] for x in (score, np.maximum(score, 0.5)))
    return np.mean((score >= 0.25) * (after - before - discount * np.maximum(0.5 - score, 0)))


def plain_offer(instance):
    return {"all": mm.Offer({"study": 1})}


def test_each_side_is_scored_by_its_own_fit():
    instance = on_rows(people(400))
    kept, held = sides(instance, 0.25)
    assert (len(kept), len(held)) == (300, 100) and not set(kept.index) & set(held.index)
    row = mm.holdout(instance, 0.25, {"plain": plain_offer}, resamples=0).to_frame().loc["plain", "surplus"]
    assert [row.design, row.held_out] == pytest.approx([surplus(kept, 1), surplus(held, 1)], abs=1e-5)


def test_an_objective_on_welfare_is_held_out_too():
    instance = mm.load(on_rows(people(200)), {"design.objective": "welfare"})
    verdict = mm.holdout(instance, 0.5, resamples=40, gap=1e-2)
    row = verdict.to_frame().loc["optimal", "objective"]
    assert row.held_out == verdict.held_out["optimal"].outcome.welfare and row.low < row.high


def test_the_interval_matches_an_independent_bootstrap():
    instance = on_rows(people(600))
    _, held = sides(instance, 0.5)
    draws = [surplus(held.sample(frac=1, replace=True, random_state=seed), 1) for seed in range(150)]
    verdict = mm.holdout(instance, 0.5, {"plain": plain_offer}, resamples=100)
    assert verdict.interval("surplus", "plain") == pytest.approx(
        np.quantile(draws, [0.025, 0.975]), abs=np.std(draws)
    )


def fitted_quality(rows):
    instance = four_types(population={"file": rows}, likelihood=None, costs={"study": 1.5, "cheat": 1})
    return instance | {"quality": {"fit": "repaid"}, "rule": {"threshold": "strategic"}}


def test_quality_and_threshold_come_from_the_design_rows_alone():
    instance = fitted_quality(people(400))
    kept, held = sides(instance, 0.3)
    verdict = mm.holdout(instance, resamples=0)
    designed, scored = verdict.designed["optimal"], verdict.held_out["optimal"]
    alone = mm.solve(fitted_quality(kept))
    assert designed.rule.threshold == pytest.approx(alone.rule.threshold)
    assert designed.rule.weights == pytest.approx(logistic(kept).coef_[0], rel=1e-4)
    assert dict(scored.rule) == dict(designed.rule)
    assert scored.instance.quality == pytest.approx(logistic(held).coef_[0], rel=1e-4)
    assert "quality and the likelihood are fitted anew" in verdict.truth


def test_a_fit_that_is_reused_is_named():
    curve = {"groups.all.likelihood": {"x": [0, 9], "y": [0, 1]}}
    verdict = mm.holdout(mm.load(fitted_quality(people(400)), curve), resamples=0)
    assert verdict.held_out["optimal"].instance.quality == verdict.designed["optimal"].instance.quality
    assert "keeps its fit to the design rows" in str(verdict).replace("\n", " ")


def test_advice_in_the_designers_quality_is_followed_and_judged_by_the_refit():
    rows = people(400).assign(age=np.random.default_rng(1).random(400))
    instance = four_types(population={"file": rows}, likelihood=None, costs={"study": 4, "cheat": 4})
    instance |= {"attributes": ["score", "age"], "quality": {"fit": "repaid"}}
    changes = {"rule.weights": [1, 0], "actions.study.effect": [1, 0], "actions.cheat.effect": [1, 0]}
    instance = mm.load(instance, changes)
    kept, held = sides(instance, 0.3)
    believed, truth = (logistic(own, ["score", "age"]) for own in (kept, held))
    points = held[["score", "age"]].to_numpy()
    low, high = believed.coef_[0] @ [0.3, 0.5], believed.coef_[0] @ [0.4, 0.5]

    def advise(instance):
        band = mm.Band((0.24, 0.41), ("study", "cheat"), until_quality=high, quality=(low, high))
        return {"all": mm.Offer(recommendation=[band])}

    # Both actions cost the same. Those told to do so study until `high`, and the others study all the way.
    quality, distance = points @ believed.coef_[0], np.maximum(0.5 - points[:, 0], 0) * (points[:, 0] >= 0.25)
    part = (high - quality) / believed.coef_[0, 0]
    told = (points[:, 0] <= 0.41) & (quality >= low) & (quality <= high) & (part <= distance)
    after = points + np.outer(np.where(told, part, distance), [1, 0])
    gain = (truth.predict_proba(after) - truth.predict_proba(points))[:, 1].mean()
    verdict = mm.holdout(instance, methods={"advised": advise}, resamples=0)
    assert told.sum() > 5
    assert verdict.held_out["advised"].outcome.quality_gain == pytest.approx(gain, abs=1e-5)


def test_regression_refits_quality():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(100, 2)), columns=["skill", "test"])
    rows["grade"] = rows.skill + 0.2 * rows.test + rng.normal(size=100)
    instance = mm.load("regression", {"quality": {"fit": "grade"}, "groups.all.population": {"file": rows}})
    held = sides(instance, 0.3)[1]
    theta = np.linalg.lstsq(np.c_[held[["skill", "test"]], np.ones(30)], held.grade)[0][:2]
    assert mm.holdout(instance, resamples=0).held_out["optimal"].instance.quality == pytest.approx(theta)


def test_the_order_of_rows_does_not_matter_and_gaps_have_intervals():
    def verdict(rows):
        instance = four_types("ab", likelihood={"fit": "repaid"})
        changes = {f"groups.{name}.population": {"file": rows, "where": {"kind": name}} for name in "ab"}
        return mm.holdout(mm.load(instance, changes), resamples=45).to_frame()

    first = verdict(people(400))
    pd.testing.assert_frame_equal(first, verdict(people(400)[::-1]))
    assert first.low["optimal", "dp_gap"] < first.high["optimal", "dp_gap"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fico", "--holdout"], "should be rows"),
        (["fico", "--holdout", "30"], "less than 1"),
        (["fico", "--seed", "1"], "needs --holdout"),
        (["erm-loans", "--holdout"], "cross-validated"),
    ],
)
def test_refusals(arguments, message):
    answer = run("solve", *arguments)
    assert answer.exit_code == 2 and message in answer.stderr


def test_too_few_rows_are_refused_before_solving():
    with pytest.raises(mm.InputError, match="fewer than 2"):
        mm.holdout(on_rows(people()), 0.001)
    with pytest.raises(mm.InputError, match="on the 2 held-out rows"):
        mm.holdout(on_rows(people()), 0.01)
