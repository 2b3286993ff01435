"""From a goal to the blocks that a search needs."""

from collections.abc import Sequence

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.bounds.cutoffs.blocks import Block, Frame, Member, TooManyRegimes
from milp_mech.subsidy.bounds.cutoffs.slabs import Slabs
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.proof.goal import Goal

# No more actions than this are discounted at once.
MOST_ACTIONS = 5


def blocks_for(goal: Goal, games: Sequence[Game]) -> tuple[list[Block], bool]:
    """The blocks, and whether they hold every mechanism.

    Raises TooManyRegimes if even one action is too many.
    """
    instance, design = goal.instance, goal.instance.design
    reach = max(game.market.margin for game in games) / (1 - design.max_discount) * (1 + 1e-6)
    ends = [end for game in games for end in game.group.population.score_range]
    thresholds = (min(ends), max(ends) + reach) if goal.chooses_threshold else (games[0].threshold,) * 2
    rising = all((np.diff(game.likelihood.y) >= 0).all() for game in games)
    more_is_better = rising and goal.is_plain and design.objective.welcomes_quality
    frame = Frame(
        instance=instance,
        money=goal.scales.money,
        advice=instance.takes_advice and not design.margin,
        any_quality=not (
            more_is_better and instance.payoffs.true_positive >= instance.payoffs.false_positive
        ),
        linear=goal.is_linear,
        thresholds=thresholds,
    )
    slabs = [
        Slabs(
            game,
            thresholds[0] - reach * (1 + design.margin / instance.reward),
            np.inf if goal.chooses_threshold else game.threshold - game.score_tie,
        )
        for game in games
    ]
    everyone = range(len(games))
    blocks, complete = [], True
    for groups in [everyone] if design.offers == "uniform" else [[g] for g in everyone]:
        deepest = deepest_discounts(instance)[groups[0]]
        block = _largest_block(frame, *_members(goal, games, slabs, groups), deepest)
        blocks.append(block)
        complete &= len(block.actions) == (deepest > 0).sum() and all(view.complete for view in block.views)
    return blocks, complete


def _members(
    goal: Goal, games: Sequence[Game], slabs: Sequence[Slabs], groups: Sequence[int]
) -> tuple[list[Member], list[Market]]:
    """The groups that get an offer.

    For the first offer, also those who might claim it by not stating theirs.
    """
    markets: dict[bytes, Market] = {}

    def member(g: int, names: tuple[str, ...], *, unaided: bool = False) -> Member:
        key = games[g].market.cost.tobytes()
        markets.setdefault(key, games[g].market)
        probes = tuple(score for group, score in goal.probes or () if group == g and not unaided)
        return Member(g, games[g], slabs[g], list(markets).index(key), names, unaided, probes)

    members = [member(g, goal.names) for g in groups]
    members += [member(g, ("payoff",), unaided=True) for g in groups if goal.follows_baseline]
    members += [member(g, ()) for g in sorted({g for g, _ in goal.probes or ()}) if groups[0] == 0]
    return members, list(markets.values())


def _largest_block(frame: Frame, members: list[Member], markets: list[Market], deepest: Floats) -> Block:
    """Discount as many of the actions as the search can hold, those with the best return first."""
    ranked = sorted(np.flatnonzero(deepest > 0), key=lambda i: -markets[0].returns[i])
    for count in range(min(len(ranked), MOST_ACTIONS), 1, -1):
        try:
            return Block(frame, members, markets, deepest * np.isin(np.arange(len(deepest)), ranked[:count]))
        except TooManyRegimes:
            continue
    return Block(frame, members, markets, deepest * np.isin(np.arange(len(deepest)), ranked[:1]))
