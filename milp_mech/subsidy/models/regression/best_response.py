"""The rows that make a purchase a best response to an offer.

For one group and one offer, with money counted at full price so that the units of actions drop out:

    spent[j], rate[j]     the outlay on action j, and the share of its cost that the offer discounts
    r[j]                  the score that a unit of money buys (the paper's w.p_j / c_j)
    gross, net            the outlay before and after the discount
    full[j]               whether j is bought to its limit. Only then may its `rent[j]` be above 0
    cost = net^p <= B     and amount = gross^p - net^p, which lies between the floor and the cap

A best response meets the Fritz John conditions, with multipliers scaled so that t + |s| = 1:

    ic[.., "no better", j]   t r[j] + s rate[j] <= price + rent[j]
    ic[.., "as good", j]     with equality if j is bought
    ic[.., "worth it"]       price + lift >= t hurdle. For p = 1, hurdle is 1 and lift is 0. For p = 2,
                             they are score + 2 net gross, and sum rent[j] limit[j], over gross + net
    ic[.., "no more"]        with equality unless the budget is spent, or all is bought
    ic[.., "floor"]          price < s only at the floor
    ic[.., "cap"]            price > s only at the cap
    ic["detour", ..]         a rival local optimum, of which squared costs allow several, is no better
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyomo.core import Binary, ConcreteModel, Var
from pyomo.core.base.block import BlockData
from pyomo.core.base.var import VarData
from pyomo.core.expr import NumericValue
from pyomo.repn import generate_standard_repn

from milp_mech.core.tolerances import TIE
from milp_mech.search.bilinear.relaxation import times
from milp_mech.subsidy.models.regression.market import Economy


class Restriction(NamedTuple):
    """How far a model keeps from solutions that are only limits of mechanisms. By default, not at all."""

    score_weight: float = 0.0  # the least t
    margin: float = 0.0  # by what share an agent must prefer its response, where a tie would not do
    unique: bool = False  # whether it must prefer it to other paid responses too
    concave: bool = False  # keep s >= 0, where the conditions are sufficient under squared costs too
    reserve: float = 0.0  # the share of each limit that is left unused, in scenarios


class Detour(NamedTuple):
    """A rival purchase that is paid the cap: `full` actions, then one more, or two at a given net outlay."""

    group: int
    offer: int
    deep: int  # as positions in the market's actions
    shallow: int
    net: float
    full: tuple[int, ...]


def extent(expression: NumericValue) -> tuple[float, float]:
    """The range of a linear expression."""
    form = generate_standard_repn(expression)
    ends = [sorted((c * v.lb, c * v.ub)) for c, v in zip(form.linear_coefs, form.linear_vars, strict=True)]
    low, high = (form.constant + sum(end[side] for end in ends) for side in (0, 1))
    return low, high


def define(model: ConcreteModel, variable: VarData, expression: NumericValue) -> None:
    """Tie a variable to a linear expression, and to the bounds that follow."""
    low, high = extent(expression)
    variable.setlb(low if variable.lb is None else max(low, variable.lb))
    variable.setub(high if variable.ub is None else min(high, variable.ub))
    model.totals[len(model.totals)] = variable == expression


class ResponseBlock:
    """The block `response[g, o]`, and what its rows are made from."""

    def __init__(
        self, model: ConcreteModel, economy: Economy, restriction: Restriction, g: int, o: int
    ) -> None:
        self.model, self.restriction, self.key = model, restriction, (g, o)
        self.response, self.offer, self.market = model.response[g, o], model.offer[o], economy.markets[g]
        rates, depth = economy.deepest[o] / self.market.game.group.costs, self.offer.depth
        # For each discounted action: its deepest rate, and the variable share of that which is offered.
        self.discounted = {k: (rates[j], depth[j]) for k, j in enumerate(self.market.actions) if j in depth}
        plain = self.offer.plain  # whether an action has no discount at all, where the model needs to know
        self.plain = {k: plain[j] for k, j in enumerate(self.market.actions) if j in plain}
        # Advice settles a tie, so only agents who take none need a margin.
        tie_margin = 0.0 if economy.takes_advice else restriction.margin
        self.payoff_margin = tie_margin * self.market.usual_score
        self.unique_margin = tie_margin if restriction.unique else 0.0


def is_full(purchase: BlockData, k: int) -> VarData | int:
    return purchase.full[k] if k in purchase.full else 0  # noqa: SIM401


def add_response(
    model: ConcreteModel, economy: Economy, restriction: Restriction, g: int, o: int
) -> ResponseBlock:
    """Group g's best response among those that offer o pays for, or its nearest if none is within `reach`."""
    block = ResponseBlock(model, economy, restriction, g, o)
    response, actions = block.response, range(len(block.market.actions))
    response.buys = Var(actions, domain=Binary)
    response.full = Var(block.market.limited, domain=Binary)
    for name in ("reach", "takes", "broke", "falling"):
        response.add_component(name, Var(domain=Binary))
    response.takes.setub(int(bool(block.discounted and block.market.most_paid)))
    add_purchase(block, response, actions)
    add_best_actions(block)
    add_best_outlay(block)
    add_best_order(block)
    add_floor_and_cap(block)
    if economy.shared:
        add_best_amount(block)
    return block


def add_purchase(block: ResponseBlock, response: BlockData, actions: Sequence[int]) -> None:
    """The totals of what is bought, in the response itself or in a detour from it."""
    model, market, discounted = block.model, block.market, block.discounted
    spent = response.spent = Var(actions, bounds=lambda _, k: (0, min(market.most_gross, market.limits[k])))
    response.score, response.quality, response.saved = Var(), Var(), Var()
    response.gross = Var(bounds=(0, market.most_gross))
    response.net = Var(bounds=(0, market.budget ** (1 / market.power)))
    response.cost = Var(bounds=(0, market.budget))
    response.amount = Var(bounds=(0, market.most_paid))
    saved = sum(rate * times(model, depth, spent[k]) for k, (rate, depth) in discounted.items() if k in spent)
    define(model, response.gross, sum(spent.values()))
    define(model, response.saved, saved)
    define(model, response.net, response.gross - response.saved)
    define(model, response.score, sum(market.returns[k] * spent[k] for k in spent))
    define(model, response.quality, sum(market.quality[k] * spent[k] for k in spent))
    if market.power == 1:
        define(model, response.cost, response.net)
        define(model, response.amount, response.saved)
        return
    response.both = Var()
    define(model, response.both, response.gross + response.net)
    define(model, response.cost, times(model, response.net, response.net))
    define(model, response.amount, times(model, response.gross, response.gross) - response.cost)
    # The same amount again, in a form whose envelope is exact where nothing is saved.
    define(model, response.amount, times(model, response.saved, response.both))


def add_best_actions(block: ResponseBlock) -> None:
    """What is bought lies on a line that no action's point (rate, return) is above. s = down - up."""
    model, key, response, market = block.model, block.key, block.response, block.market
    restriction, discounted = block.restriction, block.discounted
    response.t, response.down, response.up, response.price = (Var(bounds=(0, 1)) for _ in range(4))
    response.rent = Var(market.limited, bounds=(0, 1))
    model.ic[*key, "scale"] = response.t + response.down + response.up == 1
    model.ic[*key, "down"] = response.down <= response.falling
    model.ic[*key, "up"] = response.up <= 1 - response.falling
    if restriction.score_weight:
        model.ic[*key, "proper"] = response.t >= restriction.score_weight * response.reach
    endless_gaming = market.returns[-1] if market.gaming and market.limits[-1] == math.inf else 0.0
    if all(market.returns[k] < endless_gaming * (1 - TIE) for k in response.buys if k not in market.gaming):
        response.falling.setlb(1)  # no discounted action is high enough to lie on a rising line
    if restriction.concave:
        response.up.setub(0)
    for k, buys in response.buys.items():
        worth = response.t * (market.returns[k] / market.return_unit)
        if k in discounted:
            rate, depth = discounted[k]
            worth += rate * (times(model, response.down, depth) - times(model, response.up, depth))
        if k in response.full:
            full, rent = response.full[k], response.rent[k]
            worth -= rent
            model.ic[*key, "full", k] = response.spent[k] >= market.limits[k] * full
            model.ic[*key, "full if bought", k] = full <= buys
            model.ic[*key, "rent", k] = rent <= full
            if margin := block.unique_margin:
                model.ic[*key, "better", k] = rent >= margin * (full + response.takes - 1)
        model.ic[*key, "bought", k] = response.spent[k] <= response.spent[k].ub * buys
        model.ic[*key, "no better", k] = worth <= response.price
        model.ic[*key, "as good", k] = worth >= response.price - (1 + (k in discounted)) * (1 - buys)
        if margin := block.unique_margin:
            model.ic[*key, "worse", k] = worth <= response.price - margin * (response.takes - buys)


def add_best_outlay(block: ResponseBlock) -> None:
    """More of the agent's own money, at the same subsidy, is not worth spending or is over budget."""
    model, key, response, market = block.model, block.key, block.response, block.market
    broke, best, sated = response.broke, market.returns.max(), 0
    response.hurdle = Var(bounds=(1, 1) if market.power == 1 else (0, best + 2 * response.net.ub))
    hurdle = response.hurdle
    if market.power == 2:
        marginal = response.score + 2 * times(model, response.net, response.gross)
        model.ic[*key, "hurdle"] = times(model, hurdle, response.both) == marginal
        model.ic[*key, "hurdle at rest"] = hurdle <= best + 2 * response.net
    excess = response.price - times(model, response.t, hurdle) / market.return_unit
    if market.power == 2 and market.limited:
        # The amount rises with the outlay, so here the rents count. `sated` is 1 only if all is bought.
        response.lift, sated = Var(bounds=(0, 1)), Var(bounds=(0, 1))
        response.sated = sated
        rents = sum(market.limits[k] * rent for k, rent in response.rent.items())
        model.ic[*key, "lift"] = times(model, response.lift, response.both) == rents
        excess += response.lift
        for k in response.buys:
            model.ic[*key, "sated", k] = sated <= is_full(response, k)
    model.ic[*key, "worth it"] = excess >= 0
    # Where gaming just pays for itself, the agent is indifferent whatever the offer, and takes the score.
    indifferent = any(abs(market.returns[k] - 1) <= TIE for k in market.gaming)
    if market.power == 1 and not indifferent and (margin := block.unique_margin):
        model.ic[*key, "well worth it"] = excess >= margin * (broke + response.takes - 1)
    model.ic[*key, "no more"] = excess <= broke + sated
    model.ic[*key, "broke"] = response.cost >= market.budget * broke


def add_best_order(block: ResponseBlock) -> None:
    """These follow from the rows above if t > 0. They hold for any multipliers, which tightens the envelopes.

    They also settle the rest of the purchase where only buying to the limits reaches the floor, and t = 0.
    """
    model, key, response, market = block.model, block.key, block.response, block.market
    broke, hurdle, falling = response.broke, response.hurdle, response.falling
    best = market.returns[market.limits == math.inf].max(initial=0)
    model.ic[*key, "no more of the best"] = hurdle >= best * (falling - broke)
    for k, full in response.full.items():
        model.ic[*key, "no more", k] = hurdle >= market.returns[k] * (falling - broke - full)
    lifted = sum(response.full.values()) if market.power == 2 else 0
    for j in market.gaming:
        model.ic[*key, "no more gaming", j] = hurdle >= market.returns[j] * (1 - broke - is_full(response, j))
    for j in [*market.gaming, *block.plain]:
        gain, buys = market.returns[j], response.buys[j] + block.plain.get(j, 1) - 1  # with no discount
        model.ic[*key, "no less gaming", j] = hurdle <= gain + max(hurdle.ub - gain, 0) * (1 - buys + lifted)
        for k in response.buys if market.limited else ():
            if k in market.gaming and k < j:  # gaming comes last, in order
                model.ic[*key, "first", k, j] = buys <= response.full[k]
            elif market.returns[k] > gain * (1 + TIE):
                model.ic[*key, "first", k, j] = buys + falling <= 1 + is_full(response, k)


def add_floor_and_cap(block: ResponseBlock) -> None:
    """The floor is out of reach if the budget on the deepest discounts misses it."""
    model, key, response, offer = block.model, block.key, block.response, block.offer
    amount, reach, most = response.amount, response.reach, offer.most.ub
    shortfall = block.restriction.margin * block.market.usual_score
    model.ic[*key, "takes"] = response.takes <= reach
    model.ic[*key, "above floor"] = amount >= offer.least - most * (1 - reach)
    model.ic[*key, "below cap"] = amount <= offer.most
    model.ic[*key, "short"] = amount <= offer.least - shortfall * (1 - reach) + most * reach
    model.ic[*key, "deepest"] = response.down >= 1 - reach
    model.ic[*key, "all in"] = response.broke + sum(response.full.values()) >= 1 - reach


def add_best_amount(block: ResponseBlock) -> None:
    """Where the floor and the cap may differ, only they can keep an agent from an amount that it prefers."""
    model, key, response, offer = block.model, block.key, block.response, block.offer
    response.at_floor, response.at_cap = Var(domain=Binary), Var(domain=Binary)
    on_amount = response.price - response.down + response.up
    model.ic[*key, "at floor"] = response.amount <= offer.least + offer.most.ub * (1 - response.at_floor)
    model.ic[*key, "at cap"] = response.amount >= offer.most - offer.most.ub * (1 - response.at_cap)
    model.ic[*key, "floor"] = -on_amount <= response.at_floor
    model.ic[*key, "cap"] = on_amount <= 2 * response.at_cap
    if margin := block.unique_margin:
        model.ic[*key, "held up"] = -on_amount >= margin - 3 * (2 - response.at_floor - response.takes)


def add_detour(block: ResponseBlock, number: int, detour: Detour) -> None:
    """Under squared costs a cap can make a second local optimum. The response must be as good as this one.

    The detour is where a path meets the cap, or is `short` at its end. The path buys the full actions, and
    once it is `past` them the shallow one and then the deep one. At the net outlay it `mixes`: it trades
    the shallow action for the deep one.
    """
    model, response, market, cap = block.model, block.response, block.market, block.offer.most
    other = model.detour[number]
    deep, shallow, free = detour.deep, detour.shallow, sorted({detour.deep, detour.shallow})
    add_purchase(block, other, sorted([*free, *detour.full]))
    other.full = Var([k for k in free if k in market.limited], domain=Binary)
    other.short, other.mixes = Var(domain=Binary), Var(domain=Binary)
    differs = sum(1 - buys if k in other.spent else buys for k, buys in response.buys.items())
    margin = block.payoff_margin * differs
    most = other.score.ub + 2 * market.budget
    rows = [
        other.amount <= cap,
        other.amount >= cap - cap.ub * other.short,
        other.net <= detour.net,
        other.net >= detour.net * other.mixes,
        *(other.short <= other.mixes + is_full(other, k) for k in (free if other.full else free[:1])),
        *(other.spent[k] >= market.limits[k] * full for k, full in other.full.items()),
        response.score - response.cost - margin >= other.score - other.cost - most * other.short,
    ]
    if deep != shallow:
        rows.append(other.spent[deep] <= market.most_gross * (other.mixes + is_full(other, shallow)))
        rows.append(other.spent[shallow] <= market.most_gross * (1 - other.short + is_full(other, deep)))
    if detour.full:
        other.past = Var(domain=Binary)
        rows += [other.spent[k] >= market.limits[k] * other.past for k in detour.full]
        rows += [other.spent[k] <= market.most_gross * other.past for k in free]
    for count, row in enumerate(rows):
        model.ic["detour", number, count] = row
