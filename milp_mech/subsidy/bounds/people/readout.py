"""From the kernel's sums to the figures that the designer's rows read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.tables import Part
from milp_mech.subsidy.bounds.people.ways import SLICES
from milp_mech.subsidy.game.people.game import Sums
from milp_mech.subsidy.proof.goal import Goal, Key

# A worth changes by at most about this many stakes along the scores, so an error in mass counts as often.
_VARIATION = 8
# A slice counts as its middle does. That errs where a worth bends, by this times the square of its thickness.
_KINKS = 4
_FEWEST_SLICES = 128


class Readout(NamedTuple):
    """How a block's figures follow from its sums: `offset + scale * sums[numerator]`, by copy and key.

    A key with a `denominator` is that over `denominator_offset + scale * sums[denominator]`. There is one
    copy, or one for each scenario where the goal folds them.
    """

    numerator: Indices
    offset: Floats
    scale: Floats
    denominator: Indices  # -1 for none
    denominator_offset: Floats
    error: Floats  # of the discretizer

    @property
    def is_plain(self) -> Flags:
        """Which keys are no ratios."""
        return self.denominator[0] < 0

    @property
    def copies(self) -> int:
        return len(self.numerator)

    @classmethod
    def of(cls, goal: Goal, keys: dict[Key, int], parts: Sequence[Part]) -> "Readout":
        """`keys` gives the number of each one's part."""
        sums = needed_sums(keys)
        entries = [_entry(goal, key, parts[part], len(sums) * part, sums) for key, part in keys.items()]
        copies = len(goal.instance.scenarios) if goal.folds_scenarios else 1
        return cls._make(np.reshape(field, (copies, -1)) for field in zip(*entries, strict=True))


def slices_for(error: float) -> int:
    """How many a density needs for its figures to be off by at most this share of their size."""
    needed = math.sqrt(_KINKS / max(error, TINY))
    return min(2 ** math.ceil(math.log2(max(needed, _FEWEST_SLICES))), SLICES)


def needed_sums(keys: dict[Key, int]) -> list[str]:
    """Every part keeps the same ones."""
    return list(dict.fromkeys(name for key in keys for name in _sums_of(key)))


def _sums_of(key: Key) -> tuple[str, ...]:
    if key.probe is not None:
        return ("welfare",)
    return ("true_positives", "quality_gain") if key.name == "true_positive_rate" else (key.name,)


def _entry(
    goal: Goal, key: Key, part: Part, first: int, sums: list[str]
) -> tuple[int, float, float, int, float, float]:
    """One key's entry of each field of a Readout. Its part's sums start at `first`."""
    game, aware, names = part.game, goal.instance.aware, _sums_of(key)
    places = [first + sums.index(name) for name in names]
    if key.probe is not None:
        reward = goal.instance.reward
        return places[0], float(part.people.reward[0]) / reward, -1 / reward, -1, 0.0, 0.0
    known = Sums(*(game.idle + (1 - aware) * game.unaided))._asdict()
    known["utility"] = known["payoff"]
    if goal.folds_scenarios:  # it is the baseline's at the estimates, plus the surplus
        assert key.group is not None
        estimated = goal.baseline[key.group % len(goal.baseline)]
        known["utility"] += estimated.payoff - Sums(*(game.idle + game.unaided)).payoff
    error = game.on_average.likelihood.error + _VARIATION * (game.group.population.error or 0.0)
    error += 0.0 if part.people.span is None else _KINKS / part.lister.slices**2
    if len(names) == 2:
        return places[0], known[names[0]], aware, places[1], game.positives + known[names[1]], error
    return places[0], known[key.name] / goal.unit(key), aware / goal.unit(key), -1, 0.0, error
