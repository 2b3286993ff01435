import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.optimize import linprog

import milp_mech as mm
from milp_mech.cli import main

PROBLEMS = ["classification", "regression"]


def drawn(problem, seed):
    return mm.random_instance(problem, seed, attributes=3, improvements=3, gaming=3, types=20, aligned=False)


@pytest.mark.parametrize("seed", range(8))
def test_substitutability_is_equation_10_with_a_certificate_either_way(seed):
    instance = drawn("classification", seed)
    effects, costs = np.array([action.effect for action in instance.actions]), instance.groups[0].costs
    for j, facts in enumerate(mm.inspect(instance).groups["group1"].actions.values()):
        assert facts.substitutability == pytest.approx(linprog(costs / costs[j], -effects.T, -effects[j]).fun)
        if facts.incentivised_by is None:
            mix = np.array([facts.dominated_by.get(name, 0) for name in instance.action_names])
            assert (mix @ effects >= effects[j] - 1e-9).all() and facts.substitutability < 1
            assert mix @ costs == pytest.approx(facts.substitutability * costs[j])
        else:
            ruled = mm.load(instance, {"rule.weights": facts.incentivised_by})
            assert mm.inspect(ruled).groups["group1"].chosen == instance.action_names[j]


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("seed", range(4))
def test_the_minimum_discount_is_where_agents_start_to_take_it(problem, seed):
    instance = mm.load(drawn(problem, seed), {"agents.ties": "most-improving"})
    own = mm.inspect(instance).groups["group1"]
    for name, facts in own.actions.items():
        if facts.kind == "improvement":
            offers = (mm.Offer({name: facts.minimum_discount * factor}) for factor in (0.9999, 1.0001))
            below, above = (mm.evaluate(instance, offer).outcome.take_up for offer in offers)
            assert below == 0 < above


def test_the_margin_is_equation_9():
    margin = mm.inspect(mm.load("smooth", {"groups.all.population": {"x": [0, 2], "cdf": [0, 1]}}))
    cheapest = margin.instance.groups[0].costs.min()
    assert margin.groups["all"].margin.width == pytest.approx(1 / cheapest)
    assert margin.groups["all"].margin.share == pytest.approx(0.5 / cheapest)


def test_an_attribute_that_lowers_quality_may_have_a_negative_weight():
    overrides = {"quality.savings": -0.3, "rule.weights.savings": -0.1, "actions.save.effect.savings": -1}
    facts = mm.inspect(mm.load("two-actions", overrides)).groups["all"].actions["save"]
    assert facts.incentivised_by["savings"] < 0


def test_units_do_not_matter():
    scaled = {
        "actions.train.effect.income": 1e9,
        "actions.inflate.effect.income": 1e9,
        "groups.all.costs.inflate": 1,
    }
    for overrides in (scaled, {"groups.all.costs.inflate": 1}):
        actions = mm.inspect(mm.load("two-actions", overrides)).groups["all"].actions
        assert actions["train"].substitutability == pytest.approx(1 / 2.8)


def test_the_command(tmp_path):
    files = ["--output", tmp_path / "a.csv", "--plot", tmp_path / "a.png"]
    run = CliRunner().invoke(main, ["inspect", "fico", "--json", *map(str, files)])
    study = json.loads(run.output)["groups"]["white"]["actions"]["study"]
    assert (study["minimum_discount"], study["dominated_by"]) == (
        pytest.approx(0.5),
        {"cheat": pytest.approx(1)},
    )
    assert "cheat = 1" in (tmp_path / "a.csv").read_text() and (tmp_path / "a.png").exists()
    assert "No weights incentivise improvement" in " ".join(str(mm.inspect("fico")).split())
    assert CliRunner().invoke(main, ["inspect", "conference"]).exit_code == 2
