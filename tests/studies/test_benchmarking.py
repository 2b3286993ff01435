import json
from pathlib import Path

import pytest

import milp_mech as mm
from tests.builders.subsidy import COST, four_types
from tests.command import run, saved

# Studying to the threshold adds 1.4 to the positives of four agents, and covers a distance of 0.35.
GAIN, DISTANCE = 1.4, 0.35


def test_shares_match_the_closed_form_and_the_rest_is_counted_apart():
    costs = [5, 5.5, 50]
    methods = {
        "generous": lambda instance: {"all": mm.Offer({"study": 2})},
        "ruinous": lambda instance: {"all": mm.Offer({"study": 4.5})},
    }
    instances = [
        mm.load(four_types(), {COST: cost, "groups.all.population.points": [0.3, 0.4, 0.45, 0.7]})
        for cost in costs
    ]
    study = mm.benchmark(instances, methods, jobs=1)
    shares = [(GAIN - 2 * DISTANCE) / (GAIN - (cost - 4) * DISTANCE) for cost in costs[:2]]
    summary = study.summary()
    assert (study.counts["counted"], study.counts["no_gain"]) == (2, 1)
    assert summary.mean_share.generous == pytest.approx(sum(shares) / 2, abs=1e-4)
    assert summary.worst_share.generous == pytest.approx(shares[0], abs=1e-4)
    assert study.worst("generous") is instances[0]
    assert (summary.mean_share.ruinous, summary.breaks_limit.ruinous) == (0, 2)
    assert "generous" in study.to_html()


def test_the_rows_average_to_the_summary_and_a_loss_shows_its_size():
    methods = {"fixed": lambda instance: {"all": mm.Offer({"study": 4.5})}}
    instances = [mm.load(four_types(), {COST: cost}) for cost in (5, 5.5, 50)]
    study = mm.benchmark(instances, methods, jobs=1)
    rows, summary = study.to_frame(), study.summary()
    by_method = rows.groupby("method").share
    assert by_method.mean().to_dict() == pytest.approx(summary.mean_share.to_dict(), nan_ok=True)
    assert by_method.count().to_dict() == summary.instances.to_dict()
    loss = (4.5 * DISTANCE - GAIN) / 4
    assert list(rows[rows.method == "fixed"].loss) == pytest.approx([loss, loss, 0])
    assert (summary.losses.fixed, summary.worst_loss.fixed) == (2, pytest.approx(loss))
    assert "0.04375" in str(study)
    assert "breaks a limit (loses 0.04375)" in str(mm.compare(instances[0], methods))
    assert "breaks a limit (loses 0.04375)" in str(mm.sweep(four_types(), {COST: [5]}, methods, jobs=1))


def test_an_unproved_optimum_gives_no_shares():
    study = mm.benchmark(["fico"], "algorithm-1", time_limit=1e-6, jobs=1)
    assert study.counts["unproved"] == 1 and study.worst("algorithm-1") is None
    assert study.to_frame().share.isna().all()


def test_compare_takes_several_files_of_any_family():
    answer = run("compare", saved(Path("a.json"), four_types()), "regression", "--jobs", 1, "--json")
    data = json.loads(answer.stdout)
    share = {row["method"]: row["mean_share"] for row in data["summary"]}
    assert data["instances"]["counted"] == 2
    assert share["algorithm-3"] == mm.compare("regression").standing("algorithm-3")["share"]


def test_every_bad_instance_is_named():
    answer = run("compare", "missing.toml", "fico", "lost.toml")
    assert answer.exit_code == 2 and "missing.toml" in answer.stderr and "lost.toml" in answer.stderr
