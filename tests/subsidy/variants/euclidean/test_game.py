import pytest

import milp_mech as mm


def test_advice_must_end_on_the_threshold():
    advice = {"all": {"bands": [{"score": [0.45, 0.65], "buy": {"study": [0.2, 0]}}]}}
    assert mm.evaluate("euclidean", advice).outcome.take_up == pytest.approx(0.3)
    assert mm.evaluate(mm.load("euclidean", {"rule.threshold": 0.7}), advice).outcome.take_up == 0
    advice["all"]["bands"][0]["buy"]["study"][0] = 0.3
    with pytest.raises(mm.InputError, match="does not end on the threshold"):
        mm.evaluate("euclidean", advice)
    with pytest.raises(mm.InputError, match="overlap"):
        mm.evaluate("euclidean", {"all": {"bands": advice["all"]["bands"] * 2}})
