"""Random instances."""

import json

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.reading.generate import random_spec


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
