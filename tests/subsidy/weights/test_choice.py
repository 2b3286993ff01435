"""What a choice of weights reports, and what it refuses."""

import pytest

import milp_mech as mm
from tests.solutions import optimum_of


def test_the_bundled_instance_gains_at_each_step():
    comparison = mm.compare("weights")
    best, compared = comparison.optimum, comparison.optimum.weight_choice.compared
    assert best.status == "optimal" and best.outcome.subsidy > 0
    assert compared.quality.unaided < compared.strategic.unaided < best.objective
    assert max(compared.quality.aided, compared.strategic.aided) < best.objective - 1e-3
    assert comparison["algorithm-3"].rule.weights == best.rule.weights and "equal to quality" in str(
        comparison
    )


def test_a_third_party_takes_the_decision_makers_weights():
    third = mm.solve(mm.load("weights", {"design.objective": "efficiency"}))
    alone = optimum_of("weights")
    assert third.rule.weights == alone.rule.weights and third.objective > alone.outcome.quality_gain


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rule.weights": "optimum"}, "did you mean 'optimal'"),
        ({"rule.weights": "optimal"}, "rule.threshold: should be 'optimal', or left out"),
    ],
)
def test_refusals(overrides, message):
    with pytest.raises(mm.InputError, match=message):
        mm.load("two-actions", overrides)


@pytest.mark.parametrize(("rule", "message"), [({}, "is required"), ({"weights": [1, -1]}, "non-negative")])
def test_a_solution_needs_admissible_weights(rule, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate("weights", {"mechanism": {}, "rule": rule})
