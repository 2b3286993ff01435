import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.review.game import score
from milp_mech.review.models.levels import build_levels, read_levels
from milp_mech.search import highs
from tests.builders.review import random_case
from tests.review.oracles import brute_force


@pytest.mark.parametrize("seed", range(40))
def test_the_levels_model_alone_is_exact(seed):
    """Small instances rarely get past the reductions and local moves, so this goes without them."""
    written, worth = random_case(seed)
    instance, best = mm.load(written), brute_force(written, worth)
    model = build_levels(instance.candidates, instance.wellness.bends, instance.reference)
    assert highs.solve(model, Clock()).objective == pytest.approx(best)
    assert score(instance, read_levels(model, instance.candidates)).objective == pytest.approx(best)
