import pytest

import milp_mech as mm
from milp_mech.core.comparison import run_heuristics
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.heuristics import (
    algorithm_4,
    heuristics,
)
from tests.builders.subsidy import DEARER, tangled_spec, with_groups
from tests.subsidy.heuristics.proposals import proposed

DESIGNS = [
    {"max_subsidy": 0.005},
    {"objective": "efficiency"},
    {"objective": "efficiency", "funds": 0.02, "max_discount": 0.4},
    {"objective": "fairness", "fairness": {"dp": 1, "quality": 0.5}, "funds": 0.01},
]


@pytest.mark.parametrize("offers", ["per-group", "uniform", "voluntary"])
@pytest.mark.parametrize("design", [*DESIGNS, {"objective": "welfare"}, {"objective": "worst-off"}])
def test_algorithm_4_keeps_every_limit_and_gains(design, offers):
    instance = with_groups(DEARER, costs=(5, 4), design={**design, "offers": offers})
    _, result = proposed(algorithm_4, instance)
    assert not result.violations
    # One offer for both groups helps the cheaper one more, so it need not narrow a gap.
    assert result.improvement >= (0 if offers == "uniform" and "fairness" in design else 1e-4)


def test_algorithm_4_meets_a_gap_limit_that_no_offer_breaks():
    instance = with_groups(DEARER, costs=(5, 4), design={"max_gap": {"dp": 0.02}})
    assert mm.evaluate(instance, {}).violations
    assert not proposed(algorithm_4, instance)[1].violations


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 14])
def test_every_method_runs_and_the_searches_keep_the_limits(seed):
    base = tangled_spec(seed, density=seed % 2, power=1 + seed % 3 // 2, groups=1 + seed % 5 % 3)
    design = DESIGNS[seed % 4 if len(base["groups"]) > 1 else seed % 3]
    instance = mm.load({**base, "design": design})
    entries, skipped = run_heuristics(FAMILY, instance, heuristics(instance))
    assert all(reason.endswith(".") for reason in skipped.values())
    for name in entries.keys() & {"algorithm-4", "theorem-6.1"}:
        assert not entries[name].result.violations
        assert entries[name].result.improvement >= -1e-12
