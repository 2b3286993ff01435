"""The agents' motives, the payoffs and the design."""

import numpy as np

from tests.builders.overrides import REGRESSION, load


def test_fairness_has_a_default_gap():
    fair = {"design.objective": "fairness"}
    assert load(fair).design.fairness == {"dp": 1}
    assert load(REGRESSION, fair).design.fairness == {"quality": 1}
    assert load(fair, {"design.fairness": {"dp": 0, "eo": 2}}).design.fairness == {"eo": 2}


def test_terms_reach_the_instance():
    instance = load(
        {
            "agents": {"cost_power": 2.0, "ties": "most-improving", "reward": np.int64(5)},
            "payoffs": {"false_positive": -3, "currency": "EUR"},
            "design": {"margin": 0.01, "max_gap": {"dp": 0}, "max_subsidy": None, "offers": "uniform"},
        }
    )
    assert (instance.cost_power, instance.ties, instance.reward) == (2, "most-improving", 5)
    assert (instance.payoffs.false_positive, instance.payoffs.true_positive) == (-3, 1)
    assert (instance.design.margin, instance.design.max_gap, instance.design.max_subsidy) == (
        0.01,
        {"dp": 0},
        None,
    )
    assert load(REGRESSION, {"agents": {"cost_power": 2}}).budget is None
