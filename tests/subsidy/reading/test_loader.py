"""Whole instances: the bundled ones, and faults anywhere."""

import copy
import subprocess
import sys
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.source import BUNDLE, Source, bundled
from tests.builders.overrides import LIKELIHOOD, POPULATION, REGRESSION, TWO, overridden, problems, row_groups
from tests.builders.people import DATA, borrowers, needs_data


def test_loading_leaves_the_dict_alone():
    given = overridden({"design.objective": "fairness"})
    before = copy.deepcopy(given)
    mm.load(given)
    assert given == before


GROUP = overridden()["groups"]["all"]
FRAME = borrowers(60)
ROWS = TWO | row_groups(FRAME, all={})
FIT = {"quality": {"fit": "repaid"}}
NORMAL = {"distribution": "multivariate_normal", "mean": [0, 0], "cov": [[1, 0], [0, 1]]}


def rows(**columns):
    return TWO | row_groups(FRAME.assign(**columns), all={})


@pytest.mark.parametrize(
    ("change", "key", "cause"),
    [
        ({"rule.treshold": 1}, "rule.treshold", "did you mean 'threshold'"),
        ({"rule": {}}, "rule.threshold", "is required"),
        ({"rule.threshold": "optimum"}, "rule.threshold", "did you mean 'optimal'"),
        ({"rule.threshold": float("nan")}, "rule.threshold", "finite"),
        ({"rule.weights": [0]}, "rule.weights", "same score"),
        ({"rule.weights": [1, 2]}, "rule.weights", "has length 2"),
        ({"quality": [True]}, "quality.0", "should be a number"),
        ({"quality": [1.0] * 501}, "quality", "the limit is 500"),
        ({"tolerance": 0}, "tolerance", "greater than"),
        ({"noise_variance": 1}, "noise_variance", "regression only"),
        ({"agents.budget": 1}, "agents.budget", "regression only"),
        ({"agents.cost_power": 3}, "agents.cost_power", "1 or 2"),
        ({"design.margin": -1}, "design.margin", "greater than or equal to 0"),
        ({"design.max_discount": 1}, "design.max_discount", "less than 1"),
        ({"design": {"objective": "fairness", "fairness": {"dp": 0}}}, "design.fairness", "above 0"),
        ({"design.max_gap.eo": 0.1, f"{LIKELIHOOD}.y": [0, 0]}, LIKELIHOOD, "no positives"),
        ({"actions.cheat.effect": [-1]}, "actions.cheat.effect", "lowers the score"),
        ({"actions": {}}, "actions", "at least one"),
        ({"actions": {str(i): {} for i in range(101)}}, "actions", "the limit is 100"),
        ({"groups": {str(i): GROUP for i in range(201)}}, "groups", "the limit is 200"),
        ({"groups.other": GROUP | {"share": 2}}, "groups.all.share", "is required"),
        ({"groups.all.costs.study": -1}, "groups.all.costs.study", "greater than 0"),
        ({"groups.all.costs": {"study": 1}}, "groups.all.costs.cheat", "is required"),
        ({"groups.all.costs.chaet": 1}, "groups.all.costs.chaet", "did you mean 'cheat'"),
        ({f"{POPULATION}.cdf": [0.6, 0.5]}, f"{POPULATION}.cdf.1", "falls"),
        ({f"{POPULATION}.cdf": [0, 0]}, f"{POPULATION}.cdf", "nobody"),
        ({f"{POPULATION}.cdf": [0, 0.5, 1]}, f"{POPULATION}.cdf", "has length 3"),
        ({f"{POPULATION}.x": [1, 0]}, f"{POPULATION}.x.1", "rising order"),
        ({POPULATION: {"points": [[1], [np.nan]]}}, f"{POPULATION}.points.1.0", "finite"),
        ({POPULATION: {"points": np.ma.array([1, 2], mask=[0, 1])}}, f"{POPULATION}.points.1", "finite"),
        ({POPULATION: {"points": [[1], [1, 2]]}}, f"{POPULATION}.points.0", "same length"),
        ({POPULATION: {"points": np.zeros(5_000_001, np.int8)}}, f"{POPULATION}.points", "the limit"),
        ({POPULATION: {"points": [1, 2], "weights": [1, -1]}}, f"{POPULATION}.weights.1", "at least 0"),
        ({POPULATION: {"file": "absent.csv", "x": "a", "cdf": "b"}}, f"{POPULATION}.file", "No such file"),
        ({POPULATION: {"distribution": "betta"}}, f"{POPULATION}.distribution", "did you mean 'beta'"),
        ({POPULATION: {"distribution": "beta", "a": 1}}, f"{POPULATION}.b", "is required"),
        ({POPULATION: {"distribution": "beta", "a": 1, "b": -1}}, POPULATION, "not defined"),
        ({POPULATION: {"distribution": "norm", "sd": 1}}, f"{POPULATION}.sd", "takes loc, scale"),
        (TWO | {POPULATION: NORMAL | {"cov": [[1, 2], [2, 1]]}}, f"{POPULATION}.cov", "semidefinite"),
        (TWO, POPULATION, "one attribute"),
        ({f"{LIKELIHOOD}.y": [10, 90]}, f"{LIKELIHOOD}.y.0", "y_scale = 0.01"),
        ({LIKELIHOOD: None}, LIKELIHOOD, "is required"),
        ({LIKELIHOOD: {"fit": "y"}}, f"{LIKELIHOOD}.fit", "population of rows"),
        (
            {LIKELIHOOD: {"file": pd.DataFrame({"x": [1, 0, 1], "y": [1, 0, 0]}), "x": "x", "y": "y"}},
            f"{LIKELIHOOD}.x",
            "row 3: x repeats row 1",
        ),
        (REGRESSION | {"rule.threshold": 0.5}, "rule.threshold", "classification only"),
        (REGRESSION | {"agents": {}}, "agents.budget", "is required"),
        (REGRESSION | {"design.max_gap.dp": 0.1}, "design.max_gap.dp", "only the quality gap"),
        (REGRESSION | {LIKELIHOOD: {"curve": "probit"}}, LIKELIHOOD, "no labels"),
        (REGRESSION | {POPULATION: {"distribution": "t", "df": 2}}, POPULATION, "no finite variance"),
        (ROWS | {f"{POPULATION}.weight": "cuont"}, f"{POPULATION}.file", "did you mean 'count'"),
        (ROWS | {f"{POPULATION}.where.region": "NAA"}, f"{POPULATION}.where.region", "did you mean 'NA'"),
        (TWO | row_groups(FRAME, a={"age": {"max": 50}}, b={}), "groups.b.population.where", "overlaps"),
        (rows(debt=[np.nan] + [1.0] * 59), f"{POPULATION}.attributes", "row 1: debt is empty"),
        (rows(repaid=2), f"{LIKELIHOOD}.fit", "should be 0 or 1"),
        (rows(repaid=1), f"{LIKELIHOOD}.fit", "needs both"),
        (rows(repaid=FRAME.income > FRAME.debt / 2), f"{LIKELIHOOD}.fit", "separable"),
        (rows(debt=(FRAME.age > 50) * FRAME.repaid) | FIT, "quality.fit", "separable"),
        (rows(debt=1 - FRAME.income) | FIT, "quality.fit", "income, debt determine each other"),
    ],
)
def test_each_fault_is_reported_once_under_its_key(change, key, cause):
    (problem,) = problems(change)
    assert problem.startswith(f"{key}: ") and cause in problem


def test_all_faults_are_reported_together():
    faults = {
        "colour": 1,
        "agents.ties": "none",
        "agents.budget": 1,
        "actions.cheat.kind": "game",
        "actions.cheat.effect": [-1],
        "groups.all.share": "half",
        "groups.all.costs.study": 0,
        "groups.all.costs.cheat": "4",
        f"{POPULATION}.x_scale": 0,
        f"{POPULATION}.cdf.1": -1,
        f"{LIKELIHOOD}.x.1": -1,
        f"{LIKELIHOOD}.y.1": 90,
    }
    assert sorted(problem.split(":")[0] for problem in problems(faults)) == sorted(faults)


def keys(node, prefix=""):
    items = (
        node.items() if isinstance(node, Mapping) else enumerate(node[:1]) if isinstance(node, list) else ()
    )
    for name, value in items:
        yield f"{prefix}{name}"
        yield from keys(value, f"{prefix}{name}.")


JUNK = [None, True, "", "a\0", -1, 0, 1e300, 10**400, np.nan, [], [[]], ["a"], [{}], {}, {1: 2}, {"a": {}}]
JUNK += [np.array(1.0), np.zeros((2, 2)), np.array(["a", "b"]), pd.DataFrame(), pd.Series(dtype=float), 1j]
FULL = {
    "attributes": ["x"],
    "agents": {"cost_power": 1, "ties": "recommended", "reward": 1},
    "payoffs": {"true_positive": 1, "currency": "USD"},
    "design": {"objective": "fairness", "fairness": {"eo": 1}, "max_gap": {"dp": 1}},
    "groups.all.share": 1,
    "rule.weights": [1],
}
LAWS = [{"distribution": "gamma", "a": 2, "scale": 1}, {"distribution": "poisson", "mu": 2}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("change", "within"),
    [
        (FULL, ""),
        (REGRESSION | {f"{POPULATION}.weights": [1, 2]}, ""),
        (TWO | row_groups(FRAME, all={"age": {"min": 25}, "region": ["NA", "7"]}) | FIT, ""),
        (TWO | {POPULATION: NORMAL, LIKELIHOOD: {"curve": "step", "at": 0}}, "groups.all."),
        (
            TWO | {POPULATION: {"distribution": LAWS}, LIKELIHOOD: {"curve": "probit", "slope": 2}},
            "groups.all.",
        ),
    ],
)
def test_junk_anywhere_is_refused_or_gives_sound_data(change, within):
    source = Source(overridden(change, {"tolerance": 0.01}))
    for key in (key for key in keys(source.spec) if key.startswith(within)):
        for junk in JUNK:
            try:
                instance = mm.load(source.with_overrides({key: junk}).spec)
            except mm.InputError:
                continue
            except Exception as error:
                pytest.fail(f"{key} = {junk!r:.40}: {error!r}")
            assert instance.groups and instance.actions, (key, junk)
            for group in instance.groups:
                assert np.isfinite(group.population.score).all(), (key, junk)
                assert group.population.mass.sum() == pytest.approx(1), (key, junk)


FICO = ["fico", "fico-money", "fico-groups", "paper", "paper-scores", "paper-costs"]


@pytest.mark.parametrize("name", [*FICO, "regression", "two-actions", "smooth"])
def test_bundled_instances_stand_alone(name):
    title = bundled()[name].read_text(encoding="utf-8").splitlines()[0]
    instance = mm.load(name)
    assert title.startswith("# ") and len(title) < 70 and not instance.tables and not instance.notes


@needs_data
def test_the_fico_instances_are_what_the_script_writes(tmp_path):
    subprocess.run([sys.executable, BUNDLE / "fit_fico.py", DATA / "fico", "--output", tmp_path], check=True)
    assert {p.stem: p.read_text() for p in tmp_path.iterdir()} == {n: bundled()[n].read_text() for n in FICO}


@needs_data
def test_the_fico_curves_keep_their_stated_tolerances():
    cdf, bad = (
        pd.read_csv(DATA / f"fico/transrisk_{n}_by_race_ssa.csv") / 100 for n in ("cdf", "performance")
    )
    for group, column in zip(mm.load("fico-groups").groups, cdf.columns[1:], strict=True):
        x, mass = group.population.score[:, 1], group.population.mass.cumsum()
        assert (
            np.abs(np.interp(cdf.Score, np.r_[-1e-9, x], np.r_[0, mass]) - cdf[column]).max() <= 0.004 + 1e-9
        )
        assert np.abs(group.likelihood(bad.Score.to_numpy()) - 1 + bad[column]).max() <= 0.001 + 1e-9
