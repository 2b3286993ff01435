import pytest

import milp_mech as mm


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("agents.cost_matrix", [[1, 2], [2, 1]], "positive definite"),
        ("agents.cost_matrix", [[1]], "2 by 2"),
        ("agents.cost_matrix", {"study": {"study": 1}}, "one row for each"),
        ("agents.ties", "most-improving", "must be 'recommended'"),
        ("design.max_subsidy", 0.1, "does not apply"),
        ("design.objective", "welfare", "does not apply"),
        ("design.objective", "worst-off", "does not apply"),
        ("rule.threshold", "optimal", "must be a number"),
    ],
)
def test_refusals(key, value, message):
    with pytest.raises(mm.InputError, match=f"{key}: .*{message}"):
        mm.load("euclidean", {key: value})
