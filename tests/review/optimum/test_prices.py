import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.review.game import gain_of
from milp_mech.review.heuristics import improved, largest_first
from milp_mech.review.optimum import falling_bounds
from tests.builders.review import random_case
from tests.review.oracles import brute_force, is_block


@pytest.mark.parametrize("seed", range(25))
def test_prices_bound_the_optimum_and_local_moves_stay_feasible(seed):
    written, worth = random_case(seed)
    instance = mm.load(written)
    best, gains = brute_force(written, worth) - instance.reference, instance.wellness.gains
    start = largest_first(instance.candidates)
    assert (
        min(bound for bound, _ in falling_bounds(instance.candidates, gains, gain_of(start, gains)))
        >= best - 1e-9
    )
    moved = improved(start, instance.candidates, gains, Clock())
    assert gain_of(start, gains) <= gain_of(moved, gains) <= best + 1e-9
    assert all(is_block(written, [instance.ownership.items[i] for i in block]) for block in moved)
