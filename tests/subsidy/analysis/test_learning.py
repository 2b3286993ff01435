import json
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import milp_mech as mm
from milp_mech.cli import main


@pytest.mark.parametrize("problem", ["classification", "regression"])
@pytest.mark.parametrize("power", [1, 2])
def test_errors_fall_with_the_root_of_the_size_and_intervals_cover(problem, power):
    options = {"attributes": 2, "groups": 2, "types": 60, "cost_power": power, "likelihood": "logistic"}
    noise = {"noise_variance": 0.1} if problem == "regression" else {}
    instance = mm.load(mm.random_instance(problem, 3, **options), noise)
    frame = mm.study_rounds(instance, [200, 1800], trials=40).to_frame()
    errors = frame.pivot(index="parameter", columns="size", values="error")
    assert len(errors) == 3 and (errors[200] / errors[1800]).between(2, 4.5).all()
    assert (frame.error / frame.standard_error).between(0.7, 1.35).all()
    assert 0.9 < frame.coverage.mean() < 0.99


@pytest.mark.parametrize("factors", list(product([1 / 1.5, 1.5], repeat=2)))
def test_a_plan_works_at_every_corner_of_its_uncertainty(factors):
    guess = mm.load("regression")
    effects = {f"actions.{a.name}.effect": factor * a.effect for a, factor in zip(guess.actions, factors)}  # noqa: B905
    truth = mm.load(guess, effects)
    found = mm.estimate_effects(guess, mm.simulate_rounds(truth, 4000, plan=mm.plan_rounds(guess, 1.5)))
    for action in truth.actions:
        assert (
            np.abs(found.effects[action.name].value - action.effect) < 4 * found.effects[action.name].error
        ).all()
    assert abs(found.outcome_effects["cram"].value) < 0.03 < found.outcome_effects["study"].value
    assert mm.load(guess, found.overrides()).quality == pytest.approx(truth.quality, abs=0.03)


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


def test_the_commands(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["learn", *map(str, arguments)])

    table, plot = tmp_path / "seen.csv", tmp_path / "plot.png"
    assert "discounts gaming (cheat)" in run("plan", "fico").output
    assert run("simulate", "fico", table, "--size", 3000).exit_code == 0
    found = json.loads(run("estimate", "fico", table, "--json").output)
    for own in found["quality"], *found["effects"].values():
        (figures,) = own.values()
        assert abs(figures["estimate"] - 1) < 4 * figures["standard_error"] < 0.6
    assert run("estimate", "fico", table, "--output", table).exit_code == 2
    assert run("study", "fico", "--size", 100, "--trials", 2, "--plot", plot).exit_code == 0 and plot.exists()
    assert run("simulate", "fico", table, "--size", 10**9).exit_code == 2
