"""What the bilinear model needs to know about a group, in money at full price."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.regression.game import Game


@dataclass(frozen=True, eq=False)
class Market:
    """What a unit of money buys a group, on the actions that it may want, and how much it may spend."""

    game: Game
    actions: list[int]  # the improvement actions, then the best gaming action if there is one
    returns: Floats
    quality: Floats
    budget: float  # finite: if there is none, a cost that no subsidy makes worth bearing
    most_paid: float

    @classmethod
    def of(cls, game: Game, most_paid: float) -> "Market":
        instance, costs = game.instance, game.group.costs
        returns = instance.score_effects / costs
        gaming = sorted(np.flatnonzero(~instance.improves).tolist(), key=lambda j: -returns[j])
        actions = [*np.flatnonzero(instance.improves).tolist(), *gaming[:1]]
        budget, best, kept = game.budget, returns.max(), 1 - instance.design.max_discount
        if instance.cost_power == 2:
            # The score is at most best * sqrt(cost + paid), which beyond this is below the cost.
            dearest = best**2 / 2 + best * math.sqrt(best**2 / 4 + most_paid)
            budget = min(budget, 1.01 * min(dearest, (best / kept) ** 2) or 1.0)
        quality = instance.quality_effects / costs
        return cls(game, actions, returns[actions], quality[actions], budget, most_paid)

    @property
    def power(self) -> int:
        return self.game.instance.cost_power

    @property
    def games(self) -> bool:
        """Whether the last action is gaming."""
        return not self.game.instance.improves[self.actions[-1]]

    @property
    def most_gross(self) -> float:
        deepest = self.budget / (1 - self.game.instance.design.max_discount) ** self.power
        return min(self.budget + self.most_paid, deepest) ** (1 / self.power)

    @property
    def usual_score(self) -> float:
        """The size of the payoffs among which the agent chooses."""
        return max(self.game.unaided.score, self.budget if self.power == 1 else 0.0)


def spare_money(instance: SubsidyInstance, games: Sequence[Game]) -> float:
    """The funds and all the loss that responses could remove. Budget balance allows no more subsidy."""
    removable = [game.removable_loss(game.unaided) for game in games]
    return float(instance.shares @ removable) + instance.design.funds


def markets(instance: SubsidyInstance, games: Sequence[Game]) -> list[Market]:
    design, money = instance.design, spare_money(instance, games)
    most = (money if design.max_subsidy is None else min(money, design.max_subsidy)) / instance.shares
    if design.offers != "per-group":
        most = np.maximum(most, most.max() if design.offers == "uniform" else most[0])
    return [Market.of(game, float(paid)) for game, paid in zip(games, most, strict=True)]
