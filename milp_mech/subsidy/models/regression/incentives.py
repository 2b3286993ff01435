"""Every regression mechanism as one mixed-integer program, linear but for products of two variables.

`response[g, o]` is group g's best paid response to offer o, held there by the `ic` rows of best_response.py.
With scenarios, g runs over the instance's seats, and a group's seats share its offer.
With `payoff` its score less its cost, and `unaided` the best payoff without a subsidy:

    ir[g]               payoff >= unaided, if the group takes the offer
    ir[g, "declines"]   payoff <= unaided, if it declines a shared offer whose floor it can reach
    ic[g, "envy"]       under voluntary offers, payoff >= that from the first group's offer
    tie_break[g, ..]    without advice the response is a vertex, and never the worse of two tied actions

models/regression.md gives the argument that no mechanism is left out.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Var, VarList
from pyomo.core.base.block import BlockData
from pyomo.core.expr import NumericValue

from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.search.bilinear.relaxation import Bilinear, times
from milp_mech.search.bilinear.search import Roles
from milp_mech.search.edits import Changes, seal
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.play import baseline_of
from milp_mech.subsidy.game.regression import advising, play
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.regression.best_response import (
    Detour,
    ResponseBlock,
    Restriction,
    add_detour,
    add_response,
    define,
    extent,
    is_full,
)
from milp_mech.subsidy.models.regression.market import Economy, RegressionMarket

_EFFECTS = ("score", "quality", "cost", "amount")
# The share of an agent's score that is just enough to break a tie.
_TOKEN = 20 * TIE


def build(economy: Economy, restriction: Restriction, detours: Sequence[Detour] = ()) -> ConcreteModel:
    instance = economy.instance
    model = designer.new_model(instance, baseline_of(instance), restriction.reserve)
    model.product, model.products = VarList(), Constraint(AnyIndex)
    model.offer, model.response, model.detour, model.pair = (Block(AnyIndex) for _ in range(4))
    for o in range(len(economy.deepest)):
        add_offer(model, economy, o)
    blocks = {}
    for g in range(len(economy.markets)):
        o = economy.offer_to(g)
        block = blocks[g, o] = add_response(model, economy, restriction, g, o)
        if economy.shared:
            add_shared_choice(block)
            add_alike(model, economy, g)
        else:
            add_per_group_choice(block)
        if not economy.deepest.any():
            block.response.takes.bounds = (0, 0)
        elif o and instance.design.offers == "voluntary":
            blocks[g, 0] = add_response(model, economy, restriction, g, 0)
            add_no_envy(block)
    for low, high in permutations(blocks.values(), 2):
        if low.offer is high.offer and low.plain:
            add_shared_floor(low, high)
    for number, detour in enumerate(detours):
        add_detour(blocks[detour.group, detour.offer], number, detour)
    _bound_designer(model, instance)
    return seal(model)


def add_offer(model: ConcreteModel, economy: Economy, o: int) -> None:
    """An offer that one seat takes loses nothing by a cap equal to its floor."""
    offer = model.offer[o]
    takers = [economy.markets[g] for g in economy.seats_of(o)]
    most = max(min(market.most_paid, market.most_gross**market.power) for market in takers)
    offer.depth = Var(np.flatnonzero(economy.deepest[o]).tolist(), bounds=(0, 1))  # a share of the deepest
    offer.least, offer.most = Var(bounds=(0, most)), Var(bounds=(0, most))
    # Only `add_shared_floor` needs to tell no discount from a small one.
    is_shared = economy.shared or (o == 0 and economy.instance.design.offers == "voluntary")
    has_lump = economy.markets[o].power == 1 and any(
        market.actions[k] in offer.depth for market in economy.markets for k in market.limited
    )
    offer.plain = Var(list(offer.depth) if is_shared and has_lump else [], domain=Binary)
    for j, plain in offer.plain.items():
        model.totals[len(model.totals)] = offer.depth[j] <= 1 - plain
    in_order = offer.least <= offer.most if economy.shared else offer.least == offer.most
    model.totals[len(model.totals)] = in_order


def add_per_group_choice(block: ResponseBlock) -> None:
    """To decline an offer made to this group alone is the same as to take one that pays nothing."""
    model, response, game = block.model, block.response, block.market.game
    g, takes = block.key[0], response.takes
    response.reach.bounds = (1, 1)
    least_gain = max(block.payoff_margin, game.instance.design.margin)
    model.ir[g] = response.score - response.cost >= game.unaided.payoff + least_gain * takes
    model.totals[len(model.totals)] = response.amount <= response.amount.ub * takes
    add_figures(block, {name: response.component(name) for name in _EFFECTS})
    if not game.instance.takes_advice:
        add_tie_break(block, on_level=1)
        add_unmoved(model.tie_break, response, "score", game.unaided.score)
        add_unmoved(model.tie_break, response, "quality", game.unaided.quality)
    elif block.market.power == 2:
        # `ir` implies this, but pins the score only to the root of the solver's tolerance.
        add_unmoved(model.totals, response, "score", game.unaided.score)


def add_unmoved(rows: Constraint, response: BlockData, name: str, unaided: float) -> None:
    """Unless the group takes the offer, this figure is what it is unaided."""
    g, variable = response.index()[0], response.component(name)
    rows[g, name, "high"] = variable <= unaided + (variable.ub - unaided) * response.takes
    rows[g, name, "low"] = variable >= unaided + (variable.lb - unaided) * response.takes


def add_shared_choice(block: ResponseBlock) -> None:
    """The group takes the one offer, or else follows `advice` among its best responses unaided."""
    model, response, market, game = block.model, block.response, block.market, block.market.game
    g, takes, margin = block.key[0], response.takes, block.payoff_margin
    response.advice = Var(range(len(market.unaided_responses)), bounds=(0, 1))
    model.tie_break[g, "advice"] = sum(response.advice.values()) == 1 - takes
    effects = {name: times(model, takes, response.component(name)) for name in _EFFECTS}
    payoff = effects["score"] - effects["cost"]
    model.ir[g] = payoff >= (game.unaided.payoff + max(margin, game.instance.design.margin)) * takes
    model.ir[g, "declines"] = response.score - response.cost - payoff <= (
        (game.unaided.payoff - margin) * (1 - takes) + (response.score.ub + margin) * (1 - response.reach)
    )
    for weight, unaided in zip(response.advice.values(), market.unaided_responses, strict=True):
        effects |= {name: effects[name] + weight * getattr(unaided, name) for name in _EFFECTS[:3]}
    add_figures(block, effects)
    if not game.instance.takes_advice:
        add_tie_break(block, on_level=response.at_floor + response.at_cap)


def add_alike(model: ConcreteModel, economy: Economy, g: int) -> None:
    """Without advice, seats with equal costs respond alike to one offer."""
    o, games = economy.offer_to(g), [market.game for market in economy.markets]
    h = next(h for h in economy.seats_of(o) if (games[h].group.costs == games[g].group.costs).all())
    if h != g and not economy.takes_advice:
        response, twin = model.response[g, o], model.response[h, o]
        times_twin = {"quality": games[g].instance.quality_factor / games[h].instance.quality_factor}
        for name in ("takes", *_EFFECTS):
            theirs = times_twin.get(name, 1) * twin.component(name)
            model.tie_break[g, "alike", name] = response.component(name) == theirs


def add_shared_floor(low: ResponseBlock, high: ResponseBlock) -> None:
    """If `high` reaches a floor that `low` does not pass, it is `ahead` in units of some discounted action.

    Actions that both buy to their limits pay both alike. The amounts then differ only by the other discounts,
    which bind however small they are, and the other rows lose sight of that.
    """
    model, mine, theirs = low.model, low.response, high.response
    pair = model.pair[low.key[0], *high.key]
    pair.ahead = Var(list(low.plain), domain=Binary)
    is_ahead, misses = sum(pair.ahead.values()), theirs.reach - mine.reach
    stops = theirs.reach + (mine.at_floor if mine.find_component("at_floor") is not None else 1) - 1
    rows = [is_ahead >= misses, mine.broke >= misses]
    rows += [mine.buys[k] + misses <= 1 for k in low.market.gaming]
    for k, ahead in pair.ahead.items():
        j = low.market.actions[k]
        as_many = theirs.spent[k] * (low.market.game.group.costs[j] / high.market.game.group.costs[j])
        rows += [
            mine.spent[k] <= as_many + mine.spent[k].ub * (1 - ahead),
            ahead + low.plain[k] <= 1,
            ahead + is_full(mine, k) <= 1,
            *(is_ahead >= stops - low.plain[k] - is_full(either, k) for either in (mine, theirs)),
            mine.buys[k] + low.plain[k] + misses <= 2,
        ]
    for count, row in enumerate(rows):
        model.ic["shared floor", *pair.index(), count] = row


def add_no_envy(block: ResponseBlock) -> None:
    model, g = block.model, block.key[0]
    to_first = model.response[g, 0]
    to_first.takes.bounds = (0, 0)
    tempting = to_first.score - to_first.cost - to_first.score.ub * (1 - to_first.reach)
    model.ic[g, "envy"] = model.figure[g, "welfare"] - block.market.game.mean_score >= tempting


def add_tie_break(block: ResponseBlock, on_level: NumericValue) -> None:
    """What an agent without advice never does. With linear costs, money left over counts as an action."""
    model, response, market, g = block.model, block.response, block.market, block.key[0]
    idle = 1 - response.broke if market.power == 1 else 0
    bought = sum(response.buys.values()) - sum(response.full.values()) + idle
    model.tie_break[g, "vertex"] = bought <= 2
    model.tie_break[g, "mix"] = bought <= 1 + on_level
    # On a falling line, an action at the intercept's height has no discount, so the agent may swap to it.
    for j in market.gaming:
        for k in _tied(market, market.returns[j], market.quality > 0):
            model.tie_break[g, "gaming", j, k] = response.buys[j] + response.falling <= 1 + is_full(
                response, k
            )
    for k in _tied(market, 1.0, market.quality >= 0) if market.power == 1 else ():
        discounted = 0 if k in market.gaming else 1 - response.falling
        model.tie_break[g, "idle", k] = idle <= discounted + is_full(response, k)


def _tied(market: RegressionMarket, value: float, among: Flags) -> list[int]:
    return np.flatnonzero(among & np.isclose(market.returns, value, rtol=TIE / 10, atol=0)).tolist()


def add_figures(block: ResponseBlock, effects: Mapping[str, NumericValue]) -> None:
    """The error is a constant plus the square of `miss`, the mean of score less quality."""
    model, response, game, g = block.model, block.response, block.market.game, block.key[0]
    score, quality, cost, paid = (effects[name] for name in _EFFECTS)
    response.miss = Var()
    define(model, response.miss, game.bias + score - quality)
    removable = game.instance.error_cost * times(model, response.miss, response.miss)
    define(model, model.figure[g, "payoff"], -game.least_loss - removable)
    define(model, model.figure[g, "subsidy"], paid)
    define(model, model.figure[g, "quality_gain"], quality)
    define(model, model.figure[g, "take_up"], response.takes)
    define(model, model.figure[g, "welfare"], game.mean_score + score - cost)


def _bound_designer(model: ConcreteModel, instance: SubsidyInstance) -> None:
    """The proof needs a finite range for every variable."""
    blocks, count = list(model.scenario.values()) if instance.scenarios else [model], len(instance.groups)
    for s, block in enumerate(blocks):
        seats = range(s * count, (s + 1) * count)
        best = instance.shares @ [model.figure[g, "payoff"].ub for g in seats]
        block.tax.setub(max(float(best) - block.baseline_utility.value, 0.0))
        gains = [end for g in seats for end in model.figure[g, "quality_gain"].bounds]
        block.lowest["quality"].bounds = block.highest["quality"].bounds = (min(gains), max(gains))
        for name in instance.design.objective.reads_least:
            lows, highs = zip(*(model.figure[g, name].bounds for g in seats), strict=True)
            block.least[name].bounds = min(lows), min(highs)
    for name, worst in model.worst.items() if instance.scenarios else ():
        lows, highs = zip(*(extent(block.component(name).expr.args[1]) for block in blocks), strict=True)
        worst.bounds = min(lows), min(highs)


class CompiledModel:
    """The model with the user's changes as a matrix, and the way between its points and mechanisms."""

    def __init__(self, economy: Economy, model: ConcreteModel, changes: Changes) -> None:
        self.economy, self.instance, self.markets = economy, economy.instance, economy.markets
        self.model, self.added = model, Extended(model, changes)
        self.problem, self.variables = Bilinear.of(model)

    @cached_property
    def roles(self) -> Roles:
        outcome = self._columns("score", "quality", "amount")
        roles = Roles(self._columns("spent"), outcome, self._columns("broke", "falling"))
        if not self.instance.scenarios:
            return roles
        is_depth = [variable.parent_component().local_name == "depth" for variable in self.variables]
        return roles._replace(linking=np.flatnonzero(is_depth).tolist())

    def load(self, point: Floats) -> None:
        for variable, number in zip(self.variables, point.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)

    def hint(self, mechanism: Mechanism) -> Floats | None:
        """A point with what each group buys under the mechanism, and NaN for all other purchases."""
        if not any(offer.discount for offer in mechanism):
            return None
        for (g, o), response in self.model.response.items():
            market = self.markets[g]
            played = play(market.game, mechanism[g % len(mechanism)])
            is_known = o == self.economy.offer_to(g) and (played.paid or not self.economy.shared)
            spent = (played.units * market.game.group.costs)[market.actions]
            for variable, amount in zip(response.spent.values(), spent.tolist(), strict=True):
                variable.set_value(amount if is_known else None, skip_validation=True)
        return self._point()

    def release_unmoved(self, point: Floats) -> Floats:
        """Mark as declining each group that takes its per-group offer only to do what it would unaided."""
        self.load(point)
        for g, market in enumerate([] if self.economy.shared else self.markets):
            response, unaided = self.model.response[g, g], market.game.unaided
            moves = response.score.value - unaided.score, response.quality.value - unaided.quality
            if max(map(abs, (response.amount.value, *moves))) <= TIE * market.usual_score:
                response.takes.set_value(0)
        return self._point()

    def mechanisms(self, point: Floats) -> list[Mechanism]:
        """The solution and, where agents take no advice, offers that stand in for it."""
        self.load(point)
        blocks = (variable.parent_block().parent_component() for variable in self.added.changes.variables)
        if any(block is self.model.offer for block in blocks):
            # The user's changes concern an offer's terms, so these must stay as they are.
            return [self._with_advice([self._stated(o) for o in self.model.offer])]
        variants = [[self._narrowed(o) for o in self.model.offer]]
        if not self.economy.takes_advice:
            variants.append([self._tie_breaking(o, offer) for o, offer in enumerate(variants[0])])
        return [self._with_advice(offers) for offers in variants]

    def missed_detours(self, point: Floats) -> Iterator[Detour]:
        """Responses at a cap that are better than the local optima which the solution took for best."""
        self.load(point)
        for (g, o), response in self.model.response.items():
            market, offer = self.markets[g], self._stated(o)
            capped = [r for r in market.game.options(offer) if r.paid >= offer.ceiling * (1 - TIE) > 0]
            best = max(capped, key=lambda r: r.payoff, default=None)
            if best is None or best.payoff <= response.score.value - response.cost.value + TIE * best.score:
                continue
            rates = (self._rates(o) / market.game.group.costs)[market.actions]
            used = sorted(np.flatnonzero(best.units[market.actions]).tolist(), key=lambda k: -rates[k])
            if len(used) == np.count_nonzero(best.units):
                at_limit = market.game.at_limit(best.units)[market.actions] & (market.limits < math.inf)
                free = [k for k in used if not at_limit[k]] or used[-1:]
                cost = min(best.cost, market.budget) if len(free) == 2 else market.budget
                full = tuple(sorted(k for k in used if at_limit[k] and k not in free))
                yield Detour(g, o, free[0], free[-1], math.sqrt(cost), full)

    def _columns(self, *names: str) -> Flags:
        """Where these variables of each response are."""
        parts = (response.component(name) for response in self.model.response.values() for name in names)
        wanted = {id(variable) for part in parts for variable in part.values()}
        return np.array([id(variable) in wanted for variable in self.variables])

    def _point(self) -> Floats:
        return np.array([variable.value for variable in self.variables], dtype=float)

    def _with_advice(self, offers: list[Offer]) -> Mechanism:
        return tuple(
            advising(market.game, offers[self.economy.offer_to(g)], self._units(g))
            for g, market in enumerate(self.markets[: len(self.instance.groups)])
        )

    def _response(self, g: int) -> BlockData:
        return self.model.response[g, self.economy.offer_to(g)]

    def _takers(self, o: int) -> list[int]:
        return [g for g in self.economy.seats_of(o) if self._response(g).takes.value > 0.5]

    def _stated(self, o: int) -> Offer:
        floor, cap = self.model.offer[o].least.value, self.model.offer[o].most.value
        return Offer.from_rates(self.instance, self._rates(o), floor, max(floor, cap))

    def _narrowed(self, o: int) -> Offer:
        """With its floor and cap moved onto the least and the most that a taker is paid."""
        paid = [self._response(g).amount.value for g in self._takers(o)]
        if max(paid, default=0) <= ROUNDING * self.markets[o].usual_score:
            return Offer()
        return Offer.from_rates(self.instance, self._rates(o), min(paid), max(paid))

    def _tie_breaking(self, o: int, offer: Offer) -> Offer:
        """Actions that no taker buys get the deepest discount, so that a little would overfill the cap.

        An offer that pays nothing becomes one that pays a token for exactly what its taker is to buy.
        """
        instance, takers, deepest = self.instance, self._takers(o), self.economy.deepest[o]
        if not takers:
            return offer
        rates = np.where(sum(map(self._units, takers)) == 0, deepest, offer.rates(instance))
        if offer.discount:
            return Offer.from_rates(instance, rates, offer.floor, offer.ceiling)
        market, units = self.markets[takers[0]], self._units(takers[0])
        token = _TOKEN * market.usual_score
        if len(bought := np.flatnonzero(instance.improves & (units > 0))):
            j = bought[np.argmax((instance.quality_effects / market.game.group.costs)[bought])]
            rates[j] = min(token / units[j], deepest[j])
            token = market.game.buy(Offer.from_rates(instance, rates, 0, math.inf), units).paid
        return Offer.from_rates(instance, rates, token, token)

    def _rates(self, o: int) -> Floats:
        deepest, depth = self.economy.deepest[o], self.model.offer[o].depth
        shares = np.array([depth[j].value if j in depth else 0.0 for j in range(len(deepest))])
        return deepest * shares * (shares > ROUNDING)

    def _units(self, g: int) -> Floats:
        """Of each action, that a group buys."""
        response, market = self._response(g), self.markets[g]
        if self.economy.shared and response.takes.value < 0.5:
            weights = np.array([weight.value for weight in response.advice.values()])
            return weights @ np.array([unaided.units for unaided in market.unaided_responses])
        spent = np.zeros(len(self.instance.actions))
        spent[market.actions] = [variable.value for variable in response.spent.values()]
        units = spent * (spent > ROUNDING * spent.sum()) / market.game.group.costs
        return np.where(market.game.at_limit(units), market.game.limits, units)
