"""The rows that make a purchase a best response to an offer.

For one group and one offer, with money counted at full price so that the units of actions drop out:

    spent[j], rate[j]     the outlay on action j, and the share of its cost that the offer discounts
    r[j]                  the score that a unit of money buys (the paper's w.p_j / c_j)
    gross, net            the outlay before and after the discount
    cost = net^p <= B     and amount = gross^p - net^p, which lies between the floor and the cap

A best response meets the Fritz John conditions, with multipliers scaled so that t + |s| = 1:

    ic[.., "no better", j]   t r[j] + s rate[j] <= price
    ic[.., "as good", j]     with equality if j is bought
    ic[.., "worth it"]       price >= t hurdle, where hurdle is 1, or (score + 2 net gross) / (gross + net)
    ic[.., "no more"]        with equality unless the budget is spent
    ic[.., "floor"]          price < s only at the floor
    ic[.., "cap"]            price > s only at the cap
    ic["detour", ..]         a rival local optimum, of which squared costs allow several, is no better
"""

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


class Detour(NamedTuple):
    """A rival purchase that is paid an offer's cap: of one action, or of two at a given net outlay."""

    group: int
    offer: int
    deep: int  # as positions in the market's actions
    shallow: int
    net: float


def define(model: ConcreteModel, variable: VarData, expression: NumericValue) -> None:
    """Tie a variable to a linear expression, and to the bounds that follow."""
    form = generate_standard_repn(expression)
    ends = [sorted((c * v.lb, c * v.ub)) for c, v in zip(form.linear_coefs, form.linear_vars, strict=True)]
    low, high = (form.constant + sum(end[side] for end in ends) for side in (0, 1))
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
        # Advice settles a tie, so only agents who take none need a margin.
        tie_margin = 0.0 if economy.instance.takes_advice else restriction.margin
        self.payoff_margin = tie_margin * self.market.usual_score
        self.unique_margin = tie_margin if restriction.unique else 0.0


def add_response(
    model: ConcreteModel, economy: Economy, restriction: Restriction, g: int, o: int
) -> ResponseBlock:
    """Group g's best response among those that offer o pays for, or its nearest if none is within `reach`."""
    block = ResponseBlock(model, economy, restriction, g, o)
    response, actions = block.response, range(len(block.market.actions))
    response.buys = Var(actions, domain=Binary)
    for name in ("reach", "takes", "broke", "falling"):
        response.add_component(name, Var(domain=Binary))
    response.takes.setub(int(bool(block.discounted and block.market.most_paid)))
    add_purchase(block, response, actions)
    add_best_actions(block)
    add_best_outlay(block)
    add_floor_and_cap(block)
    if economy.uniform:
        add_best_amount(block)
    return block


def add_purchase(block: ResponseBlock, response: BlockData, actions: Sequence[int]) -> None:
    """The totals of what is bought, in the response itself or in a detour from it."""
    model, market, discounted = block.model, block.market, block.discounted
    spent = response.spent = Var(actions, bounds=(0, market.most_gross))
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
    model.ic[*key, "scale"] = response.t + response.down + response.up == 1
    model.ic[*key, "down"] = response.down <= response.falling
    model.ic[*key, "up"] = response.up <= 1 - response.falling
    if restriction.score_weight:
        model.ic[*key, "proper"] = response.t >= restriction.score_weight * response.reach
    if market.has_gaming and (market.returns[:-1] < market.returns[-1] * (1 - TIE)).all():
        response.falling.setlb(1)  # no discounted action is high enough to lie on a rising line
    if restriction.concave:
        response.up.setub(0)
    for k, buys in response.buys.items():
        worth = response.t * (market.returns[k] / market.return_unit)
        if k in discounted:
            rate, depth = discounted[k]
            worth += rate * (times(model, response.down, depth) - times(model, response.up, depth))
        model.ic[*key, "bought", k] = response.spent[k] <= market.most_gross * buys
        model.ic[*key, "no better", k] = worth <= response.price
        model.ic[*key, "as good", k] = worth >= response.price - (1 + (k in discounted)) * (1 - buys)
        if margin := block.unique_margin:
            model.ic[*key, "worse", k] = worth <= response.price - margin * (response.takes - buys)


def add_best_outlay(block: ResponseBlock) -> None:
    """More of the agent's own money, at the same subsidy, is not worth spending or is over budget."""
    model, key, response, market = block.model, block.key, block.response, block.market
    broke, best, gaming = response.broke, market.returns.max(), market.returns[-1]
    response.hurdle = Var(bounds=(1, 1) if market.power == 1 else (0, best + 2 * response.net.ub))
    hurdle = response.hurdle
    if market.power == 2:
        marginal = response.score + 2 * times(model, response.net, response.gross)
        model.ic[*key, "hurdle"] = times(model, hurdle, response.both) == marginal
        model.ic[*key, "hurdle at rest"] = hurdle <= best + 2 * response.net
    excess = response.price - times(model, response.t, hurdle) / market.return_unit
    model.ic[*key, "worth it"] = excess >= 0
    # Where gaming just pays for itself, the agent is indifferent whatever the offer, and takes the score.
    indifferent = market.has_gaming and abs(gaming - 1) <= TIE
    if market.power == 1 and not indifferent and (margin := block.unique_margin):
        model.ic[*key, "well worth it"] = excess >= margin * (broke + response.takes - 1)
    model.ic[*key, "no more"] = excess <= broke
    model.ic[*key, "broke"] = response.cost >= market.budget * broke
    # These follow from the rows above, and hold whatever the multipliers are, which tightens the envelopes.
    model.ic[*key, "no more of the best"] = hurdle >= best * (response.falling - broke)
    if market.has_gaming:
        buys = response.buys[len(market.actions) - 1]
        model.ic[*key, "no more gaming"] = hurdle >= gaming * (1 - broke)
        model.ic[*key, "no less gaming"] = hurdle <= gaming + max(hurdle.ub - gaming, 0) * (1 - buys)


def add_floor_and_cap(block: ResponseBlock) -> None:
    """The floor is out of reach if the budget on the deepest discount misses it."""
    model, key, response, offer = block.model, block.key, block.response, block.offer
    amount, reach, most = response.amount, response.reach, offer.most.ub
    shortfall = block.restriction.margin * block.market.usual_score
    model.ic[*key, "takes"] = response.takes <= reach
    model.ic[*key, "above floor"] = amount >= offer.least - most * (1 - reach)
    model.ic[*key, "below cap"] = amount <= offer.most
    model.ic[*key, "short"] = amount <= offer.least - shortfall * (1 - reach) + most * reach
    model.ic[*key, "deepest"] = response.down >= 1 - reach
    model.ic[*key, "all in"] = response.broke >= 1 - reach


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

    The detour is `short` if the deep action alone does not reach the cap. It `mixes` unless the shallow
    action alone reaches the cap for less.
    """
    model, response, market, cap = block.model, block.response, block.market, block.offer.most
    other = model.detour[number]
    add_purchase(block, other, sorted({detour.deep, detour.shallow}))
    other.short, other.mixes = Var(domain=Binary), Var(domain=Binary)
    differs = sum(1 - buys if k in other.spent else buys for k, buys in response.buys.items())
    margin = block.payoff_margin * differs
    most = other.score.ub + 2 * market.budget
    rows = [
        other.amount <= cap,
        other.amount >= cap - cap.ub * other.short,
        other.net <= detour.net,
        other.net >= detour.net * other.mixes,
        other.short <= other.mixes,
        response.score - response.cost - margin >= other.score - other.cost - most * other.short,
    ]
    if detour.deep != detour.shallow:
        rows.append(other.spent[detour.deep] <= market.most_gross * other.mixes)
        rows.append(other.spent[detour.shallow] <= market.most_gross * (1 - other.short))
    for count, row in enumerate(rows):
        model.ic["detour", number, count] = row
