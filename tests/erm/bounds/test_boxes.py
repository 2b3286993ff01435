import numpy as np
import pytest

import milp_mech as mm
from milp_mech.erm.bounds import boxes
from milp_mech.erm.bounds.ties import TiedBox
from milp_mech.erm.space import spaces
from tests.builders.erm import NORMS, spec, tied_sample


@pytest.mark.parametrize("norm", NORMS)
def test_a_box_encloses_the_scores_and_errors_of_its_directions(norm):
    random = np.random.default_rng(0)
    (space,) = spaces(mm.load(spec(*tied_sample(1, rows=60, features=3, values=9), norm, (1, 2, np.inf))))
    sweeper, level = boxes.Sweeper(space, np.ones(3)), boxes.cube_faces(3)
    for _ in range(12):
        for box, bound in zip(level, sweeper.bounds(level), strict=True):
            tied = TiedBox(space, box["centre"], box["half"])
            for step in box["half"] * random.uniform(-1.5, 1.5, (8, 3)).clip(-1, 1):
                direction = box["centre"] + step
                assert bound <= space.cut(direction)[0] <= sweeper.errors(direction[None])[0]
                assert -1e-12 <= space.reach(direction) - tied.slope @ direction <= tied.bend + 1e-12
        level = random.permutation(boxes.halves(level, space.spreads))[:10]
