import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from tests.builders.subsidy import COST, four_types
from tests.command import run, saved
from tests.pages import ODD_NAMES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "rule.treshold=1,2"], "did you mean 'threshold'"),
        (["--vary", "rule.threshold=0:1"], "START:STOP:COUNT"),
        (["--vary", "rule.threshold=0:inf:3"], "START:STOP:COUNT"),
        (["--vary", "rule.threshold="], "has no values"),
        (["--vary", "rule.threshold=1,1"], "twice"),
        (["--vary", "rule.threshold=nan"], "not a finite number"),
        (["--vary", "rule.threshold=0:1:1000000000000"], "limit is 100,000"),
        (["--vary", "rule.threshold=0:1:400", "--vary", f"{COST}=5:6:400"], "160,000 points"),
        (["--vary", "a=1", "--vary", "b=1", "--vary", "c=1"], "one or two keys"),
        (["--vary", f"{COST}=5", "--vary", "groups.*.costs.study=6"], "overwritten"),
        (["--vary", f"{COST}=5", "--method", "algorithm2"], "did you mean 'algorithm-2'"),
        (["--vary", f"{COST}=5", "--jobs", "0"], "jobs"),
        (["--vary", f"{COST}=5", "--time-limit", "0"], "time limit"),
        (["--vary", f"{COST}=5", "--formulation", "none"], "formulation"),
        (["--vary", f"{COST}=5", "--output", "case.json"], "is an input"),
        (["--vary", f"{COST}=5", "--output", "a.csv", "--checkpoint", "a.csv"], "a file of its own"),
        (["--vary", f"{COST}=5", "--report", "a.txt"], ".html"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(arguments, message):
    answer = run("sweep", saved(Path("case.json"), four_types()), "--jobs", 1, *arguments)
    assert answer.exit_code == 2 and message in answer.stderr
    assert [path.name for path in Path().iterdir()] == ["case.json"]


def test_each_point_is_what_compare_gives():
    grid = {"rule.threshold": [0.5, 0.55], COST: [4.5, 6]}
    table = mm.sweep(four_types(), grid, jobs=1).to_frame()
    assert len(table) == 16 and "seconds" not in table
    for values, rows in table.groupby(list(grid)):
        alone = mm.compare(mm.load(four_types(), dict(zip(grid, values, strict=True)))).to_frame()
        for column in ("objective", "surplus", "share", "regret"):
            np.testing.assert_array_equal(rows[column], alone[column].astype(float))


def test_a_fixed_mechanism_matches_the_closed_form():
    # The three agents below 0.5 study, and reach a likelihood of 0.9, while that is no dearer than cheating.
    offer = {"all": mm.Offer({"study": 1.5})}
    table = mm.sweep(four_types(), {COST: [5, 5.4, 6, 1]}, solution=offer, jobs=1).to_frame()
    surplus = ((0.8 + 0.4 + 0.2) - 1.5 * (0.2 + 0.1 + 0.05)) / 4
    assert list(table.method) == ["given"] * 4
    assert list(table.surplus[:3]) == pytest.approx([surplus, surplus, 0])
    assert table.status[3] == "failed" and "below the action's cost" in table.note[3]


def test_a_fixed_result_has_regret_against_each_optimum():
    best = mm.solve(four_types())
    table = mm.sweep(four_types(), {COST: [5, 5.5]}, ["optimal"], solution=best, jobs=1).to_frame()
    objective = table.pivot(index=COST, columns="method", values="objective")
    regret = table[table.method == "given"].regret
    assert list(regret) == pytest.approx(list(objective.optimal - objective.given))
    assert regret.iloc[0] == 0 and regret.iloc[1] > 0.01


def test_a_star_changes_every_group():
    sweep = mm.sweep(four_types("ab"), {"groups.*.costs.study": [5.5]}, "optimal", details=True, jobs=1)
    (row,) = sweep.rows()
    assert row["mechanism.a.discount.study"] == pytest.approx(1.5, abs=1e-3)
    assert row["mechanism.b.discount.study"] == pytest.approx(1.5, abs=1e-3)


def test_a_failure_loses_nothing_else():
    def fragile(instance):
        return {"all": mm.Offer({"study": 1 / (5 - float(instance.groups[0].costs[0])) ** 2})}

    table = mm.sweep(four_types(), {COST: [-1, 5, 6]}, [fragile], jobs=1).to_frame()
    assert list(table.status) == ["failed", "optimal", "failed", "optimal", "evaluated"]
    assert COST in table.note[0] and "ZeroDivisionError" in table.note[2]


def test_the_command_saves_the_table_even_with_a_failure():
    answer = run(
        "sweep", "regression", "--vary", "agents.budget=-1,1", "--jobs", 1, "--output", "a.csv", "--json"
    )
    assert answer.exit_code == 1
    assert len(json.loads(answer.stdout)["rows"]) == len(pd.read_csv("a.csv")) == 4


@pytest.mark.parametrize(
    ("problem", "vary"), [("partition", {"min_owners": "1:2:2"}), ("erm", {"cost.norm": "l1,linf"})]
)
def test_other_families(problem, vary):
    instance = mm.random_instance(problem, 0, **({"papers": 30} if problem == "partition" else {"rows": 15}))
    sweep = mm.sweep(instance, vary, jobs=1)
    ((key, values),) = sweep.grid.items()
    optima = sweep.to_frame().query("method == 'optimal'").objective
    assert list(optima) == [mm.solve(mm.load(instance, {key: value})).objective for value in values]
    assert len(sweep.plot().axes) == 4


def test_names_stay_text_in_the_csv():
    name = ODD_NAMES[1]
    sweep = mm.sweep(four_types(), {"payoffs.currency": [name]}, {name: lambda instance: {}}, jobs=1)
    sweep.to_csv("a.csv")
    assert list(pd.read_csv("a.csv").iloc[-1, :2]) == [f"'{name}"] * 2


def test_a_fixed_result_keeps_its_weights_when_quality_varies():
    best = mm.solve(four_types())
    varied = mm.evaluate(mm.load(four_types(), {"quality": [0.9]}), best)
    stated = mm.evaluate(mm.load(four_types(), {"quality": [0.9], "rule.weights": [1.0]}), best)
    assert varied.rule.weights == best.rule.weights
    assert varied.objective == stated.objective != best.objective


def test_set_takes_the_wildcards_of_vary():
    case = saved(Path("case.json"), four_types(["a", "b.c"]))
    answer = run("solve", case, "--set", "groups.*.costs.study=5.5", "--json")
    swept = mm.sweep(case, {"groups.*.costs.study": [5.5]}, "optimal", jobs=1).rows()[0]
    assert json.loads(answer.stdout)["objective"] == swept["objective"] != mm.solve(case).objective
    changed = mm.load(case, {"groups.*.costs.*": 7, "quality.*": 2}).source.spec
    assert [group["costs"] for group in changed["groups"].values()] == [{"study": 7, "cheat": 7}] * 2
    assert changed["quality"] == [2]
    refused = run("solve", case, "--set", "group.*.share=1")
    assert refused.exit_code == 2 and "no named tables under group" in refused.stderr
