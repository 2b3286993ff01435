"""What the bilinear model needs to know about each group, in money at full price."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.regression import RegressionGame, RegressionResponse


@dataclass(frozen=True, eq=False)
class RegressionMarket:
    """What a unit of money buys a group, on the actions that it may want, and how much it may spend."""

    game: RegressionGame
    actions: list[int]  # the improvement actions, then gaming from the best to the first without a limit
    returns: Floats
    quality: Floats
    limits: Floats  # inf where there is none, or the money runs out first
    budget: float  # finite: if there is none, a cost that no subsidy makes worth bearing
    most_paid: float

    @classmethod
    def of(cls, game: RegressionGame, most_paid: float) -> "RegressionMarket":
        instance, costs = game.instance, game.group.costs
        returns = instance.score_effects / costs
        budget, best = game.budget, returns.max()
        if instance.cost_power == 2:
            at_deepest = (best / (1 - instance.design.max_discount)) ** 2
            budget = min(budget, 1.01 * min(dearest_squared_cost(best, most_paid), at_deepest) or 1.0)
        quality, limits = instance.quality_effects / costs, game.limits * costs
        affordable = _most_gross(instance, budget, most_paid), _most_gross(instance, budget, 0.0)
        limits[limits > np.where(instance.improves, *affordable) * (1 + TIE)] = math.inf
        actions = np.flatnonzero(instance.improves).tolist()
        for j in sorted(np.flatnonzero(~instance.improves).tolist(), key=lambda j: -returns[j]):
            actions.append(j)
            if limits[j] == math.inf:
                break
        return cls(game, actions, returns[actions], quality[actions], limits[actions], budget, most_paid)

    @property
    def power(self) -> int:
        return self.game.instance.cost_power

    @property
    def gaming(self) -> list[int]:
        """As positions in `actions`."""
        return np.flatnonzero(~self.game.instance.improves[self.actions]).tolist()

    @property
    def limited(self) -> list[int]:
        """As positions in `actions`."""
        return np.flatnonzero(np.isfinite(self.limits)).tolist()

    @property
    def most_gross(self) -> float:
        return min(_most_gross(self.game.instance, self.budget, self.most_paid), float(self.limits.sum()))

    @property
    def usual_score(self) -> float:
        """The size of the payoffs among which the agent chooses."""
        return max(self.game.unaided.score, self.budget if self.power == 1 else 0.0)

    @property
    def return_unit(self) -> float:
        """The best return, or that of keeping the money, which scales the multipliers to at most 1."""
        return max(self.returns.max(), 1.0 if self.power == 1 else 0.0) or 1.0

    @cached_property
    def unaided_responses(self) -> list[RegressionResponse]:
        """Those among which advice can choose."""
        return self.game.best_responses(Offer()) if self.game.instance.takes_advice else [self.game.unaided]


class Economy(NamedTuple):
    """The market of each of the instance's seats, and the offers that can be made to them."""

    instance: SubsidyInstance
    markets: list[RegressionMarket]
    deepest: Floats  # the largest discount on each action, one row an offer
    shared: bool  # whether an offer goes to several seats: to all groups, or to one in several scenarios

    @classmethod
    def of(cls, instance: SubsidyInstance) -> "Economy":
        games, count = [RegressionGame(*seat) for seat in instance.seats], len(instance.groups)
        money = max(spare_money(instance, games[s : s + count]) for s in range(0, len(games), count))
        design = instance.design
        most = (money if design.max_subsidy is None else min(money, design.max_subsidy)) / instance.shares
        if design.offers != "per-group":
            most = np.maximum(most, most.max() if design.offers == "uniform" else most[0])
        markets = [RegressionMarket.of(game, float(most[g % count])) for g, game in enumerate(games)]
        deepest = deepest_discounts(instance)
        # With nothing to offer, all decline one shared offer. The game then lists the responses that tie,
        # where the `ic` rows could not tell a tie from a near one.
        uniform = not deepest.any() or (design.offers == "uniform" and count > 1)
        return cls(instance, markets, deepest[:1] if uniform else deepest, uniform or len(games) > count)

    @property
    def takes_advice(self) -> bool:
        return self.markets[0].game.instance.takes_advice

    def offer_to(self, g: int) -> int:
        return g % len(self.deepest)

    def seats_of(self, o: int) -> range:
        return range(o, len(self.markets), len(self.deepest))


def _most_gross(instance: SubsidyInstance, budget: float, most_paid: float) -> float:
    deepest = budget / (1 - instance.design.max_discount) ** instance.cost_power
    return min(budget + most_paid, deepest) ** (1 / instance.cost_power)


def spare_money(instance: SubsidyInstance, games: Sequence[RegressionGame]) -> float:
    """The funds and all the loss that responses could remove. Budget balance allows no more subsidy."""
    removable = [game.removable_loss(game.unaided) for game in games]
    return float(instance.shares @ removable) + instance.design.funds


def dearest_squared_cost(best_return: float, most_paid: float) -> float:
    """The score is at most best_return * sqrt(cost + paid), which is below any cost above this."""
    return best_return**2 / 2 + best_return * math.sqrt(best_return**2 / 4 + most_paid)
