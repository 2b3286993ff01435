"""How groups differ before anyone acts: the three kinds of disadvantage of the paper's Definition 2."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import SAME_DISTRIBUTION, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.discretize.exact import from_pieces

# Distributions are compared at this many levels.
_LEVELS = 1001


class Disadvantage(NamedTuple):
    kind: str  # "attributes", "positives" or "cost"
    group: str
    relative_to: str


def disadvantages(instance: SubsidyInstance) -> list[Disadvantage]:
    """Each ordered pair of groups in which the first is behind throughout.

    `attributes` compares the distributions of the chance of a positive label (in regression, of quality), and
    `positives` compares those among the positives. `cost` needs every action to be dearer.
    """
    spreads = [_qualifications(group) for group in instance.groups]
    ends = [spread.score_range for spread in spreads]
    levels = np.linspace(np.min(ends), np.max(ends), _LEVELS)
    cdfs = [_cdfs(spread, levels, with_positives=instance.classifies) for spread in spreads]
    found = []
    for (worse, ours), (better, theirs) in permutations(zip(instance.groups, cdfs, strict=True), 2):
        lags = {kind: ours[kind] - theirs[kind] for kind in ours if kind in theirs}
        kinds = [kind for kind, lag in lags.items() if -lag.min() <= SAME_DISTRIBUTION < lag.max()]
        if _pays_more(instance, worse, better):
            kinds.append("cost")
        found += [Disadvantage(kind, worse.name, better.name) for kind in kinds]
    return found


def same_agents(instance: SubsidyInstance) -> bool:
    """Whether the groups differ at most in their costs and shares."""
    first, *others = map(_data, instance.groups)
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=TIE, atol=0)
        for other in others
        for ours, theirs in zip(first, other, strict=True)
    )


def _data(group: Group) -> list[Floats]:
    curve = [] if group.likelihood is None else [group.likelihood.x, group.likelihood.y]
    return [group.population.score, group.population.quality, group.population.mass, *curve]


def _qualifications(group: Group) -> Population:
    """The group, with the chance of a positive label (in regression, quality) in the place of the score."""
    quality, curve = group.population.quality, group.likelihood
    pieces = from_pieces(quality, quality, group.population.mass)
    if curve is None:
        return pieces
    between, pieces = pieces.within(np.append(-np.inf, curve.x), np.append(curve.x, np.inf))
    labels = curve.on_piece(between[:, None], pieces.score)
    return from_pieces(labels, labels, pieces.mass)


def _cdfs(spread: Population, levels: Floats, *, with_positives: bool) -> dict[str, Floats]:
    # The levels are shifted, so that rounding does not part two atoms that sit on one.
    tops = levels + TIE * (levels[-1] - levels[0])
    level, pieces = spread.within(np.append(-np.inf, tops[:-1]), tops)
    weights = {"attributes": pieces.mass}
    if with_positives:
        weights["positives"] = pieces.mass * pieces.score.mean(axis=1)
    return {
        kind: np.bincount(level, mass, len(levels)).cumsum() / mass.sum()
        for kind, mass in weights.items()
        if mass.any()
    }


def _pays_more(instance: SubsidyInstance, worse: Group, better: Group) -> bool:
    """Every action costs more, and no minimum effective discount is smaller."""
    score = instance.score_effects
    if not (worse.costs > better.costs).all() or not score.any():
        return False
    ours, theirs = (group.costs - score / (score / group.costs).max() for group in (worse, better))
    return bool((ours >= theirs - TIE * worse.costs)[instance.improves].all())
