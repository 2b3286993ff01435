"""Settings that nobody can mean lead the answer."""

import pytest

import milp_mech as mm

CREDIT_SCALE = {"groups.white.population": {"x": [300, 850], "cdf": [0, 1]}}


@pytest.mark.parametrize(
    ("name", "keys", "words"),
    [
        (
            "fico",
            {"rule.threshold": 650},
            "rule.threshold: 650 is far above every score; they run from 0 to 1.",
        ),
        ("fico", CREDIT_SCALE, "rule.threshold: 0.6 is far below every score; they run from 300 to 850."),
        ("bonus", {"rule.threshold": 650}, "rule.threshold: 650 is far above"),
        ("fico-money", {"design.max_subsidy": 100_000}, "If it is a total, divide it by 30,000."),
        ("fico-money", {"design.max_subsidy": 500}, "design.max_subsidy: 500 limits nothing."),
        ("regression", {"design.max_subsidy": 1000}, "design.max_subsidy: 1,000 limits nothing."),
    ],
)
def test_they_are_named_first(name, keys, words):
    result = mm.solve(mm.load(name, keys))
    assert str(result).startswith("Check ") and words in " ".join(str(result).split("\n\n")[0].split())
    assert words in result.to_dict()["notes"][0]


@pytest.mark.parametrize(
    "keys",
    [
        {"rule.threshold": 0},
        {"rule.threshold": 1.2},  # which agents can reach
        {"rule.threshold": "optimal", "design.max_subsidy": 0.5},
        {"design.max_subsidy": 0.1},
        {"design.max_subsidy": 2, "design.funds": 2, "design.objective": "efficiency"},
    ],
)
def test_others_are_not(keys):
    assert mm.load("fico", keys).notes == ()
