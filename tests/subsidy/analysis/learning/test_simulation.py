import pytest

import milp_mech as mm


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
