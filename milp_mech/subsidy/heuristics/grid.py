"""Algorithm 4, reconstructed from Appendices B.4 and B.5: a grid over the rate, the floor and the cap."""

from dataclasses import replace

import numpy as np

from milp_mech.core.family import Proposal
from milp_mech.core.tolerances import PADDING
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.limits import broken_terms
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.heuristics.discounts import targets
from milp_mech.subsidy.heuristics.menus import (
    Chooser,
    bands_at,
    by_name,
    farthest_distance,
    menu_of,
    offers_at,
    stand_in,
)

# The second depth is just past the minimum effective discount, where far agents take the cap.
_DEPTHS = (0.0, PADDING, *np.linspace(0, 1, 11)[1:] ** 2)
_SHAPES = np.array([shape for depth in _DEPTHS for shape in bands_at(depth, 10 if depth else 20)])
# One offer for all is drawn from the grids of this many groups with different costs, the largest first.
_GRIDS_SHARED = 3

_Scored = tuple[tuple[float, ...], Mechanism]


def algorithm_4(instance: SubsidyInstance) -> Proposal:
    """The best grid point for the instance's objective, limits and kind of offers."""
    instance = with_threshold(instance)
    targets(instance)
    sizes = {group: 128 if len(group.population.mass) <= 1000 else 512 for group in instance.groups}
    games = [stand_in(instance, group, size) for group, size in sizes.items()]
    kind, found = instance.design.offers, []
    if kind != "uniform":
        found += _best_per_group(instance, games)
    if kind != "per-group":
        found.append(_best_uniform(instance, games))
    ranked = (mechanism for _, mechanism in sorted(found, key=lambda scored: scored[0]))
    best = next(mechanism for mechanism in ranked if not any(broken_terms(instance, mechanism)))
    guarantee = "A grid search, reconstructed from the paper's appendix; it has no theorem."
    return Proposal(by_name(instance, best), None, guarantee)


def _chooser(instance: SubsidyInstance, games: list[Game], grids: list[Terms]) -> Chooser:
    menus = [menu_of(*each) for each in zip(instance.groups, games, grids, strict=True)]
    return Chooser(unaided(instance), menus)


def _best_per_group(instance: SubsidyInstance, games: list[Game]) -> list[_Scored]:
    """With voluntary offers, also the best that offers the first group nothing, which nobody envies."""
    pairs, design = zip(instance.groups, games, strict=True), instance.design
    grids = [offers_at(instance, group, farthest_distance(game), _SHAPES) for group, game in pairs]
    chooser = _chooser(instance, games, grids)
    starts = [chooser.nothing]
    if design.objective.third_party or design.max_gap:
        # The surplus that funds the rest may come from offers that do nothing for the objective.
        starts.append(chooser.most_surplus(design))
    choices = [chooser.per_group(design, start) for start in starts]
    if design.offers == "voluntary":
        choices.append(chooser.per_group(design, chooser.nothing, frozen=[0]))
    return [(chooser.standing(design, choice), chooser.mechanism(choice)) for choice in choices]


def _best_uniform(instance: SubsidyInstance, games: list[Game]) -> _Scored:
    uniform = replace(instance, design=replace(instance.design, offers="uniform"))
    by_costs = {group.costs.tobytes(): group for group in sorted(instance.groups, key=lambda g: -g.share)}
    farthest = max(map(farthest_distance, games))
    largest = list(by_costs.values())[:_GRIDS_SHARED]
    grids = [offers_at(uniform, group, farthest, _SHAPES) for group in largest]
    shared = Terms(*map(np.hstack, zip(*grids, strict=True)))
    chooser = _chooser(instance, games, [shared] * len(games))
    choice = chooser.uniform(instance.design)
    return chooser.standing(instance.design, choice), chooser.mechanism(choice)
