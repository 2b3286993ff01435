import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.erm import analysis as validation
from milp_mech.erm.heuristics import METHODS
from tests.builders.erm import spec


def test_held_out_error_is_measured_on_unseen_rows():
    random = np.random.default_rng(0)
    sample = random.normal(size=(30, 3)), np.arange(30) % 2, np.zeros(30)
    comparison = mm.compare(spec(*sample), {"mine": lambda _: mm.Classifier(np.ones(3), 0.0)})
    answer = comparison.to_dict()
    held_out = answer["held_out"]
    assert (held_out["folds"], held_out["folds_proved"], held_out["rows"]) == (5, 5, 30)
    assert set(held_out["error_rate"]) == {"optimal", *METHODS}
    fold_of = validation.assign_folds(comparison.optimum.instance)
    assert [np.bincount(sample[1][fold_of == fold]).tolist() for fold in range(5)] == [[3, 3]] * 5
    wrong = 0
    for test in (fold_of == fold for fold in range(5)):
        model = mm.StrategicClassifier(method="hinge-threshold", reward=0).fit(
            sample[0][~test], sample[1][~test]
        )
        wrong += (model.predict(sample[0][test]) != sample[1][test]).sum()
    assert held_out["error_rate"]["hinge-threshold"] == wrong / 30
    # The labels are noise, so the optimum's low training error cannot carry over.
    assert comparison.optimum.outcome.error_rate < held_out["error_rate"]["optimal"]
    assert answer["strategic_vc_dimension_bound"] == 4
    assert "held-out error" in str(comparison)
    assert mm.compare(spec(*(part[::-1] for part in sample))).to_dict()["held_out"] == held_out


def test_units_do_not_change_the_heuristics_or_the_folds():
    random = np.random.default_rng(3)
    points, rewards = random.normal(size=(60, 2)), random.normal(size=60) / 2
    labels, units = points.sum(axis=1) > random.normal(size=60), np.array([1e-4, 550])
    plain = mm.compare(spec(points, labels, rewards))
    scaled = mm.compare(spec((points + 9) * units, labels, rewards, weights=1 / units))
    assert scaled.to_frame()["objective"].tolist() == plain.to_frame()["objective"].tolist()
    assert scaled.to_dict()["held_out"] == plain.to_dict()["held_out"]


def test_no_time_gives_no_held_out_figure():
    instance = mm.random_instance("erm", 0)
    appendix = validation.appendix(
        instance, {"optimal": mm.solve(instance)}, Settings(clock=Clock(interrupted=True))
    )
    assert appendix.data["held_out"]["error_rate"] == {}
    assert "no time" in appendix.blocks[1]


@pytest.mark.parametrize(("points", "labels"), [([1], [1]), ([1, 2], [0, 1]), ([1, 1, 1], [0, 1, 1])])
def test_tiny_instances_compare(points, labels):
    comparison = mm.compare(spec(points, labels, 1))
    assert comparison.optimum.objective == comparison["local-search"].objective == (len(labels) == 3)
    assert comparison.to_dict()["held_out"]["rows"] == len(labels) * (len(labels) > 1)
