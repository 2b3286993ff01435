import pytest

import milp_mech as mm
from milp_mech.review.game import gain_of
from milp_mech.review.heuristics import largest_first
from tests.builders.review import random_items, spec


def test_greedy_takes_the_largest_block_next():
    instance = mm.load(spec(random_items(1, 200, 60, (1, 4))))
    free = set(range(200))
    for block in [*largest_first(instance.candidates), (None,)]:
        assert len(block) >= max(len(free.intersection(items)) for items in instance.ownership.items_of)
        free -= set(block)


@pytest.mark.parametrize("power", [2, 3])
def test_a_family_approaches_the_guarantee(power):
    """A grid's rows are best, but its columns hold blocks just larger than what is left of a row."""
    ratios = []
    for width in (4, 12, 60):
        rows = 8 * width
        items = {
            f"{row} {column}": [f"row {row}", f"column {column} {row % (rows // (column + 2))}"]
            for row in range(rows)
            for column in range(width)
        }
        instance = mm.load(spec(items, power))
        by_rows = mm.evaluate(
            instance, [[f"{row} {column}" for column in range(width)] for row in range(rows)]
        )
        assert not by_rows.violations
        greedy = gain_of(largest_first(instance.candidates), instance.wellness.gains) + instance.reference
        ratios.append(greedy / by_rows.objective)
    assert ratios[0] > ratios[1] > ratios[2] > 1 / power
    assert ratios[2] < 1 / power + 0.06
