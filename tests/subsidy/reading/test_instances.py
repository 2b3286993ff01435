import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.source import BUNDLE, bundled
from milp_mech.subsidy.reading.generate import random_spec
from tests.subsidy.reading.specs import DATA, needs_data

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


@pytest.mark.parametrize("problem", ["classification", "regression"])
@pytest.mark.parametrize("seed", range(6))
def test_random_instances_follow_their_options(problem, seed):
    options = {"groups": 3, "improvements": seed % 3, "attributes": 1 + seed, "types": 7, "aligned": False}
    written = json.dumps(random_spec(problem, seed, **options))
    assert written == json.dumps(random_spec(problem, seed, **options))
    assert written != json.dumps(random_spec(problem, seed + 1, **options))
    instance = mm.load(json.loads(written))
    assert [group.points.shape for group in instance.groups] == [(7, 1 + seed)] * 3
    assert instance.improves.sum() == seed % 3 and (instance.weights != instance.quality).any()


@pytest.mark.parametrize("seed", range(5))
def test_random_likelihoods_have_their_shapes(seed):
    def curve(shape):
        return mm.random_instance("classification", seed, likelihood=shape).groups[0].likelihood

    assert (np.diff(curve("rising").y) >= 0).all() and (np.diff(curve("non-monotone").y) < 0).any()
    assert (np.diff(curve("convex").slopes[1:-1]) > 0).all() and (
        np.diff(curve("concave").slopes[1:-1]) < 0
    ).all()
    assert np.ptp(curve("step").x) == 0 < curve("logistic").error


@pytest.mark.parametrize(
    ("options", "message"),
    [({"group": 2}, "did you mean 'groups'"), ({"types": 0}, "types"), ({"types": 10**9}, "more than")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mm.InputError, match=message):
        random_spec("classification", 0, **options)
