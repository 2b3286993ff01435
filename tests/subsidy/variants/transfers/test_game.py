import pytest

import milp_mech as mm


def test_a_ceiling_on_the_exam_tells_study_from_cramming():
    overrides = {
        "targets": {"modest": {"exam": {"max": 0.6}}},
        "groups.all.population": {"points": [[0.45, 0.5]]},
    }
    instance = mm.load("bonus", overrides)
    taker = mm.evaluate(instance, {"all": {"bonus": {"modest": 1}}}).takers[0]
    # 0.72 study + 0.7 cram = 0.115, and 0.6 study + cram = 0.1
    assert taker["buy"] == pytest.approx({"study": 0.15, "cram": 0.01})


def test_advice_that_would_not_be_obeyed_is_refused():
    offer = {"recommendation": [{"attributes": [0.15, 0.25], "target": "strong"}]}
    with pytest.raises(mm.InputError, match="would not obey"):
        mm.evaluate("bonus", {"all": offer})
