import pytest

import milp_mech as mm


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ({"costs": 0.1}, (0.1, 0.1, 0, 0)),
        ({"costs": {"cheat": 0.3}, "reward": 0.2, "quality": 0.5}, (0, 0.3, 0.2, 0.5)),
        ({"costs": [0.1, 0.2]}, (0.1, 0.2, 0, 0)),
    ],
)
def test_shares(given, shares):
    assert mm.load("fico", {"uncertainty": given}).uncertainty.shares == shares


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("fico", {"costs": 5}, r"uncertainty.costs: .* below 1, not 5; for 5%, write 0.05"),
        ("fico", {"costs": {"study": -0.1}}, "uncertainty.costs.study: should be a share"),
        ("fico", {"costs": {"stud": 0.1}}, "uncertainty.costs.stud: unknown action.*study"),
        ("fico", {"quality": "high"}, "uncertainty.quality"),
        ("fico", {"cost": 0.1}, "uncertainty.cost.*costs"),
        ("fico", 0.1, "uncertainty"),
        ("regression", {"reward": 0.1}, "uncertainty.reward: does not apply to regression"),
        ("euclidean", {"costs": 0.1}, "uncertainty"),
        ("bonus", {"costs": 0.1}, "uncertainty"),
    ],
)
def test_what_is_refused(name, given, message):
    with pytest.raises(mm.InputError, match=message):
        mm.load(name, {"uncertainty": given})
