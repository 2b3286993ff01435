"""What can be at its worst: any formula of the designer's accounts, or an agent's envy."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import GAP_FIGURES, TOTALS, Accounts
from milp_mech.subsidy.game.guarantee.enclosure import HIGH, LOW, Enclosure
from milp_mech.subsidy.game.play import Play

ENVY = "envy"
# The figures that an enclosure is asked for, for each gap.
GAP_READS = {gap: (name,) for gap, name in GAP_FIGURES.items()} | {"eo": ("true_positives", "positives")}


class Measure(NamedTuple):
    """More is better. It must not rise with the subsidy or a gap, nor fall with any other figure."""

    reads: tuple[str, ...]
    size: float
    of: Callable[[Accounts], float] | None = None  # None for minus the most envy

    def at_worst(self, play: Play, groups: Sequence[Enclosure]) -> float:
        """It is concave in the figures, so along the factor on quality it is least at an end."""
        if self.of is None:
            return -max(float(group.bounds[ENVY][HIGH].max()) for group in groups)
        bounds = {name: np.array([group.bounds[name] for group in groups]) for name in self.reads}
        return min(float(self.of(_gloomiest(play, bounds, end))) for end in (0, 1))


def _gloomiest(play: Play, bounds: Mapping[str, Floats], end: int) -> Accounts:
    """The bounds are by group. Figures that were not enclosed are 0."""
    worst = {name: each[:, HIGH if name == "subsidy" else LOW, end] for name, each in bounds.items()}
    total = defaultdict(float, {name: float(play.instance.shares @ each) for name, each in worst.items()})
    ranges = {gap: bounds[reads[0]][:, :, end] for gap, reads in GAP_READS.items() if reads[0] in bounds}
    if "eo" in ranges:
        ranges["eo"] = _share(bounds["true_positives"], bounds["positives"])
    return Accounts(
        total=total,
        least={name: each.min() for name, each in worst.items() if name in TOTALS},
        gap=defaultdict(float, {gap: _widest(each) for gap, each in ranges.items()}),
        weights=play.instance.design.fairness,
        utility=play.unaided.accounts.utility + total["surplus"],
        surplus=total["surplus"],
    )


def _share(part: Floats, whole: Floats) -> Floats:
    """By group, LOW and HIGH. A ratio of lines has its extremes at their ends, but a gap of two need not."""
    ratio = np.clip(part / np.maximum(whole[:, ::-1], TINY), 0, 1)
    return np.column_stack([ratio[:, LOW].min(axis=1), ratio[:, HIGH].max(axis=1)])


def _widest(ranges: Floats) -> float:
    """The most by which one group can be above another."""
    above = ranges[:, HIGH, None] - ranges[:, LOW]
    np.fill_diagonal(above, 0)
    return float(above.max())
