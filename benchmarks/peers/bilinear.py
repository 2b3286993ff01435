"""The textbook model with a continuous discount, which makes it bilinear, on SCIP.

It serves one group of a few types with linear costs, and discounts one action against gaming. Money is
in rewards and distance in manipulation margins, so that a unit of score costs 1 by gaming. With `net` the
discounted price, and `low` and `high` the score bought at the floor and at the cap, a type at distance d has

    takes, bought, rest    low <= bought <= high and bought + rest >= d, if it takes the offer
    best                   max(net * low, net * d, net * high + d - high): its least cost when paid
    a taker                net * bought + rest <= min(best, d, 1)
    anyone else            best > min(d, 1), or equal where `tied` (net = 1) lets advice decide
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pyscipopt import Model, quicksum

import milp_mech as mm
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.outcome import SubsidyResult, score

# Strict inequalities hold by this much: far above SCIP's tolerance, so that the game agrees with them.
STRICT = 4e-6


class Solved(NamedTuple):
    result: SubsidyResult  # re-scored by the game
    claimed: float  # SCIP's own figure for the utility
    proved: bool


def solve(instance: SubsidyInstance, time_limit: float, gap: float = 1e-6, action: int = 0) -> Solved:
    peer = Bilinear(Game(instance, instance.groups[0], instance.threshold), action)
    peer.model.hideOutput()
    peer.model.setParams({"limits/time": time_limit, "limits/absgap": gap, "numerics/feastol": 1e-7})
    peer.model.optimize()
    if not peer.model.getNSols():
        return Solved(mm.evaluate(instance, {}), -np.inf, False)
    proved = peer.model.getStatus() in ("optimal", "gaplimit")
    return Solved(score(instance, (peer.offer(),), forgive=True), peer.model.getObjVal(), proved)


class Bilinear:
    def __init__(self, game: Game, action: int) -> None:
        self.game, self.action, self.model = game, action, Model()
        market, population = game.market, game.group.population
        assert population.is_atom.all() and market.power == 1 and not market.improves[market.cheapest]
        self.units = market.margin / market.score[action]  # of the action, for a unit of distance
        self.price = market.cost[action] * self.units / market.reward
        self.add_offer(self.price - deepest_discounts(game.instance)[0, action] * self.units / market.reward)
        distances = (game.threshold - population.score[:, 0]) / market.margin
        self.types = {i: distances[i] for i in np.flatnonzero((distances > 1e-9) & (distances <= self.most))}
        self.takes, self.bought = {}, {}
        changes = [self.add_type(i, distance) for i, distance in self.types.items()]
        figures, idle = (
            game.figures(Sums(*sums), with_ratio=False)
            for sums in ([quicksum(own[k] for own in changes) for k in range(6)], np.zeros(6))
        )
        self.model.setObjective(
            game.baseline.payoff + figures.payoff - idle.payoff - figures.subsidy, "maximize"
        )

    def add_offer(self, least_net: float) -> None:
        model, self.most = self.model, 1 / least_net
        self.on = model.addVar(vtype="B")
        self.tied = model.addVar(vtype="B", ub=int(self.game.instance.ties == "recommended"))
        self.net = model.addVar(lb=least_net, ub=1)
        self.low, self.high = model.addVar(ub=self.most), model.addVar(ub=self.most)
        self.at_low, self.at_high = model.addVar(ub=1), model.addVar(ub=1)
        model.addConss(
            [
                self.low <= self.high,
                self.at_low == self.net * self.low,
                self.at_high == self.net * self.high,
                self.net >= self.tied,
                self.net <= 1 - 10 * STRICT * (1 - self.tied),
            ]
        )

    def add_type(self, i: int, distance: float) -> Sums:
        """One type's rows. Returns what it adds to the sums, over what it does unaided."""
        model, most, outside, acts = self.model, self.most, min(distance, 1), int(distance <= 1 + 1e-9)
        takes, near, far = (model.addVar(vtype="B") for _ in range(3))
        bought, rest, spent = model.addVar(ub=most), model.addVar(ub=distance), model.addVar(ub=outside)
        best, slack = model.addVar(ub=2), 2 + most
        model.addConss(
            [
                takes <= self.on,
                bought <= most * takes,
                bought >= self.low - most * (1 - takes),
                bought <= self.high,
                bought + rest >= distance * takes,
                spent == self.net * bought,
                spent + rest <= outside * takes,
                spent + rest <= best,
                near + far <= 1,
                best <= self.at_low + slack * (1 - near),
                best <= self.net * distance + slack * (near + far),
                best <= self.at_high + distance - self.high + slack * (1 - far),
                best >= outside * (self.on - takes) + STRICT * (self.on - takes - acts * self.tied),
            ]
        )
        self.takes[i], self.bought[i] = takes, bought
        population = self.game.group.population
        after, before = self.add_label(i), float(self.game.labels(population.quality[i : i + 1])[0])
        paid = self.game.market.reward * (self.price * bought - spent)
        added = ((1 - acts) * takes, after - acts * before * takes, after - before * takes, paid, takes, 0)
        return Sums(*(float(population.mass[i]) * own for own in added))

    def add_label(self, i: int) -> Any:
        """A taker's likelihood, by the multiple-choice model over the pieces that it can reach."""
        model, curve, start = self.model, self.game.likelihood, self.game.group.population.quality[i, 0]
        rise = self.game.market.quality[self.action] * self.units
        knots = (curve.x - start) / rise
        ends = np.unique([0, *knots[(knots > 0) & (knots < self.most)], self.most])
        labels = curve.on_piece(
            curve.piece(start + rise * (ends[:-1] + ends[1:]) / 2),
            start + rise * np.array([ends[:-1], ends[1:]]),
        )
        pieces = [(model.addVar(vtype="B"), model.addVar(ub=1)) for _ in ends[1:]]
        model.addConss([along <= inside for inside, along in pieces])
        model.addCons(quicksum(inside for inside, _ in pieces) == self.takes[i])

        def interpolated(first: Any, last: Any) -> Any:
            return quicksum(
                a * inside + (b - a) * along
                for a, b, (inside, along) in zip(first, last, pieces, strict=True)
            )

        model.addCons(interpolated(ends[:-1], ends[1:]) == self.bought[i])
        return interpolated(*labels)

    def offer(self) -> mm.Offer:
        """SCIP's solution, nudged so that its takers still take it, and reach a step, after rounding."""
        value, game = self.model.getVal, self.game
        bought = {i: value(self.bought[i]) for i in self.types if value(self.takes[i]) > 0.5}
        if not bought:
            return mm.Offer()
        tied = value(self.tied) > 0.5
        net = 1 if tied else max(value(self.net) * (1 - STRICT / 5), self.net.getLbOriginal())
        rate = (self.price - net) * game.market.reward
        grown = rate * (1 + STRICT / 10)
        offer = mm.Offer({game.instance.action_names[self.action]: rate / self.units})
        if tied:
            return replace(
                offer, recommendation=[self.band(i, grown * bought.get(i, 0), rate) for i in self.types]
            )
        return replace(offer, floor=grown * min(bought.values()), cap=grown * max(bought.values()))

    def band(self, i: int, subsidy: float, rate: float) -> mm.Band:
        game, population = self.game, self.game.group.population
        use = tuple(game.instance.action_names[j] for j in (self.action, game.market.cheapest))
        score, quality = tuple(population.score[i]), tuple(population.quality[i])
        return mm.Band(score, use, until_subsidy=min(subsidy, rate * self.types[i]), quality=quality)
