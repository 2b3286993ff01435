import json

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.studies.review_experiment import _TruthfulOwners, precision
from tests.builders.people import ICLR
from tests.builders.review import spec
from tests.command import run


@pytest.mark.parametrize("incomplete", ["pool", "keep"])
def test_the_simulated_mechanism_is_the_one_that_calibrates(incomplete):
    result, rng = mm.solve("conference"), np.random.default_rng(0)
    ownership = result.instance.ownership
    raw, truth = rng.normal(5, 2, (2, 600))
    raw[::17] = np.nan
    answering = rng.random(len(ownership.owners)) < 0.4
    rankings = {
        owner: [ownership.items[item] for item in sorted(items, key=lambda item: -truth[item])]
        for owner, items, answers in zip(ownership.owners, ownership.items_of, answering, strict=True)
        if answers
    }
    scores = dict(zip(ownership.items, raw, strict=True))
    calibrated = mm.calibrate(result, scores, rankings, incomplete=incomplete).to_frame()
    expected = calibrated.adjusted[list(ownership.items)].to_numpy()
    mechanism = _TruthfulOwners(ownership, result, raw, incomplete == "pool")
    assert mechanism.adjust(truth, answering) == pytest.approx(expected, nan_ok=True)


def test_pairs_with_equal_scores_have_a_closed_form():
    """Two scores a apart are pooled when R's order differs; with a = 0 that changes nothing."""
    items = {f"p{i}": [f"a{i // 2}"] for i in range(2000)}
    for apart, cut in ((0, 0), (2, 0.2076 - 0.0786)):
        # With Z standard normal and s = sqrt(2), the cut is s phi(s) - P(Z > s).
        scores = {f"p{i}": apart * (i % 2) for i in range(2000)}
        row = mm.simulate(spec(items), scores, sigmas=[1], trials=40).to_frame().loc[1, "optimal"]
        assert row.error_cut == pytest.approx(cut, abs=0.005)


def test_papers_tied_at_the_cut_share_its_places():
    assert precision(np.array([9.0, 5, 5, 1]), np.array([4.0, 3, 2, 1]), 0.5) == 0.75


def test_fewer_answers_help_less():
    cuts = [mm.simulate("conference", sigmas=[2], response=share).rows[-1].error_cut for share in (0.3, 1)]
    assert 0 < cuts[0] < cuts[1] / 2


def test_pooling_a_silent_owners_pair_adds_its_variance_to_the_error():
    items, scores = (
        {f"p{i}": [f"a{i // 2}"] for i in range(2000)},
        {f"p{i}": 4 * (i % 2) for i in range(2000)},
    )
    for incomplete, error in (("keep", 0.01), ("pool", 0.01 + 0.7 * 4)):
        experiment = mm.simulate(spec(items), scores, sigmas=[0.1], response=0.3, incomplete=incomplete)
        assert experiment.rows[-1].squared_error == pytest.approx(error, rel=0.02)
        assert ("rewards silence" in str(experiment)) == (incomplete == "keep")


def test_the_command_and_the_plots(tmp_path):
    done = run("simulate", "conference", "--sigma", 2, "--trials", 3, "--json", "--plot", tmp_path / "a.svg")
    rows = json.loads(done.stdout)["rows"]
    assert [row["method"] for row in rows] == ["raw", "greedy", "optimal"]
    assert rows[0]["squared_error"] == pytest.approx(4, rel=0.1)
    assert rows[2]["precision"] > rows[0]["precision"]
    assert (tmp_path / "a.svg").is_file()
    assert sum(bar.get_height() for bar in mm.solve("conference").plot().axes[0].patches) == 600


@pytest.mark.parametrize(
    "options", [{"sigmas": [0]}, {"sigmas": [np.nan]}, {"trials": 1}, {"top": 30}, {"response": 2}]
)
def test_bad_options(options):
    with pytest.raises(mm.InputError, match=next(iter(options))):
        mm.simulate("conference", **options)


@pytest.mark.skipif(not ICLR.is_dir(), reason="needs the ICLR tables")
def test_either_partition_cuts_the_error_on_iclr():
    instance = {"problem": "partition", "ownership": {"file": ICLR / "2022" / "ownership.csv"}}
    _, greedy, optimal = mm.simulate(instance, ICLR / "2022" / "scores.csv", sigmas=[2]).rows
    assert 0.10 < optimal.error_cut < 0.14
    assert greedy.error_cut == pytest.approx(optimal.error_cut, abs=0.002)
