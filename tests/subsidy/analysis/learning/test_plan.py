import json
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import milp_mech as mm
from milp_mech.cli import main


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
