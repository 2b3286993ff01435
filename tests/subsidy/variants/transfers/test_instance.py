import pytest

import milp_mech as mm


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("targets", {}, "at least one"),
        ("targets.good", {"exams": 1}, "did you mean 'exam'"),
        ("targets.good", {"exam": {"min": 2, "max": 1}}, "may not exceed"),
        ("design.offers", "voluntary", "'per-group' or 'uniform'"),
        ("groups.all.population", {"distribution": ["norm", "norm"]}, "points or rows"),
    ],
)
def test_refusals(key, value, message):
    with pytest.raises(mm.InputError, match=f"{key}.*{message}"):
        mm.load("bonus", {key: value})
