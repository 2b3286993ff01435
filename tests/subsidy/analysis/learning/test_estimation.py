import pytest

import milp_mech as mm


def test_without_units_the_estimate_is_the_papers_formula():
    plan = mm.plan_rounds("regression")
    table = mm.simulate_rounds("regression", 50).drop(columns="units")
    table["discount"] = table.action.map({own.action: own.discount["all"] for own in plan.rounds})
    means, price = table.groupby("action")[["skill", "test"]].mean(), 0.75 - plan.rounds[0].discount["all"]
    expected = (means.loc["study"] - means.loc[""]) * price
    assert mm.estimate_effects("regression", table).effects["study"].value == pytest.approx(
        expected.to_numpy()
    )


def test_a_discount_that_nobody_takes_gives_no_estimate():
    truth = mm.load("regression", {"actions.study.effect": [0.01, 0]})
    found = mm.estimate_effects(truth, mm.simulate_rounds(truth, 20, plan=mm.plan_rounds("regression")))
    assert list(found.effects) == ["cram"] and "nobody bought" in found.unknown["study"]
    assert "deeper discount" in mm.plan_rounds(mm.load(truth, {"design.max_discount": 0.5})).skipped["study"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace("study", "studdy"), "row 22: the instance has no action 'studdy'; did you mean"),
        (lambda t: t[t.action != ""], "round 0"),
        (lambda t: t.drop(columns="units"), "needs the column units, or else discount"),
        (lambda t: t.drop(columns="skill"), "skill"),
        (lambda t: t.assign(test=t.skill), "determine each other"),
        (lambda t: t.assign(units=-t.units), "at least 0"),
    ],
)
def test_bad_tables_are_refused(change, message, tmp_path):
    change(mm.simulate_rounds("regression", 20)).to_csv(tmp_path / "seen.csv", index=False)
    with pytest.raises(mm.InputError, match=message):
        mm.estimate_effects("regression", tmp_path / "seen.csv")
