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
from typing import Any, NamedTuple

from pyomo.core import Binary, ConcreteModel, Var
from pyomo.repn import generate_standard_repn

from milp_mech.core.tolerances import TIE


class Caution(NamedTuple):
    """How far a model keeps from solutions that are only limits of mechanisms. By default, not at all."""

    score_weight: float = 0.0  # the least t
    margin: float = 0.0  # by what share an agent must prefer its response, where a tie would not do
    unique: bool = False  # whether it must prefer it to other paid responses too
    concave: bool = False  # keep s >= 0, where the conditions are sufficient under squared costs too


class Detour(NamedTuple):
    """A way for a group to be paid an offer's cap: with one action, or with two at a given net outlay."""

    group: int
    offer: int
    deep: int  # as positions in the market's actions
    shallow: int
    net: float


def times(model: ConcreteModel, first: Any, second: Any) -> Any:
    """A variable that equals the product of two others."""
    product = model.product.add()
    corners = [a * b for a in first.bounds for b in second.bounds]
    product.bounds = (max(min(corners), 0) if first is second else min(corners), max(corners))
    model.products[len(model.factors)] = product == first * second
    model.factors.append((product, first, second))
    return product


def define(model: ConcreteModel, variable: Any, expression: Any) -> None:
    """Tie a variable to a linear expression, and to the bounds that follow."""
    form = generate_standard_repn(expression)
    ends = [sorted((c * v.lb, c * v.ub)) for c, v in zip(form.linear_coefs, form.linear_vars, strict=True)]
    low, high = (form.constant + sum(end[side] for end in ends) for side in (0, 1))
    variable.setlb(low if variable.lb is None else max(low, variable.lb))
    variable.setub(high if variable.ub is None else min(high, variable.ub))
    model.totals[len(model.totals)] = variable == expression


def tie_margin(model: ConcreteModel) -> float:
    return model.caution.margin * (not model.markets[0].game.instance.takes_advice)


def add_response(model: ConcreteModel, g: int, o: int) -> Any:
    """Group g's best response among those that offer o pays for, or its nearest if none is within `reach`."""
    response, market, offer = model.response[g, o], model.markets[g], model.offer[o]
    actions = range(len(market.actions))
    response.key, response.market = (g, o), market
    response.buys = Var(actions, domain=Binary)
    response.reach, response.takes = Var(domain=Binary), Var(domain=Binary)
    response.broke, response.falling = Var(domain=Binary), Var(domain=Binary)
    # Each discounted action's rate, as a multiple of the offer's depth.
    rates = offer.deepest / market.game.group.costs
    discounted = {k: (rates[j], offer.depth[j]) for k, j in enumerate(market.actions) if j in offer.depth}
    response.discounted = discounted
    response.takes.setub(int(bool(discounted and market.most_paid)))
    add_purchase(model, response, actions, discounted)
    add_best_actions(model, response, discounted)
    add_best_outlay(model, response)
    add_terms(model, response, offer)
    return response


def add_purchase(
    model: ConcreteModel, response: Any, actions: Sequence[int], discounted: dict[int, Any]
) -> None:
    """The totals of what is bought."""
    market = response.market
    spent = response.spent = Var(actions, bounds=(0, market.most_gross))
    response.score, response.quality, response.saved = Var(), Var(), Var()
    response.gross = Var(bounds=(0, market.most_gross))
    response.net = Var(bounds=(0, market.budget ** (1 / market.power)))
    response.cost, response.amount = Var(bounds=(0, market.budget)), Var(bounds=(0, market.most_paid))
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


def add_best_actions(model: ConcreteModel, response: Any, discounted: dict[int, Any]) -> None:
    """What is bought lies on a line that no action's point (rate, return) is above. s = down - up."""
    market, key, caution = response.market, response.key, model.caution
    response.t, response.down, response.up, response.price = (Var(bounds=(0, 1)) for _ in range(4))
    response.unit = max(market.returns.max(), 1.0 if market.power == 1 else 0.0) or 1.0
    model.ic[*key, "scale"] = response.t + response.down + response.up == 1
    model.ic[*key, "down"] = response.down <= response.falling
    model.ic[*key, "up"] = response.up <= 1 - response.falling
    if caution.score_weight:
        model.ic[*key, "proper"] = response.t >= caution.score_weight * response.reach
    if market.games and (market.returns[:-1] < market.returns[-1] * (1 - TIE)).all():
        response.falling.setlb(1)  # no discounted action is high enough to lie on a rising line
    if caution.concave:
        response.up.setub(0)
    for k, buys in response.buys.items():
        worth = response.t * (market.returns[k] / response.unit)
        if k in discounted:
            rate, depth = discounted[k]
            worth += rate * (times(model, response.down, depth) - times(model, response.up, depth))
        model.ic[*key, "bought", k] = response.spent[k] <= market.most_gross * buys
        model.ic[*key, "no better", k] = worth <= response.price
        model.ic[*key, "as good", k] = worth >= response.price - (1 + (k in discounted)) * (1 - buys)
        if margin := tie_margin(model) * caution.unique:
            model.ic[*key, "worse", k] = worth <= response.price - margin * (response.takes - buys)


def add_best_outlay(model: ConcreteModel, response: Any) -> None:
    """More of the agent's own money, at the same subsidy, is not worth spending or is over budget."""
    market, key, broke = response.market, response.key, response.broke
    best, gaming = market.returns.max(), market.returns[-1]
    response.hurdle = Var(bounds=(1, 1) if market.power == 1 else (0, best + 2 * response.net.ub))
    hurdle = response.hurdle
    if market.power == 2:
        marginal = response.score + 2 * times(model, response.net, response.gross)
        model.ic[*key, "hurdle"] = times(model, hurdle, response.both) == marginal
        model.ic[*key, "hurdle at rest"] = hurdle <= best + 2 * response.net
    excess = response.price - times(model, response.t, hurdle) / response.unit
    model.ic[*key, "worth it"] = excess >= 0
    # Where gaming just pays for itself, the agent is indifferent whatever the offer, and takes the score.
    indifferent = market.games and abs(gaming - 1) <= TIE
    if market.power == 1 and not indifferent and (margin := tie_margin(model) * model.caution.unique):
        model.ic[*key, "well worth it"] = excess >= margin * (broke + response.takes - 1)
    model.ic[*key, "no more"] = excess <= broke
    model.ic[*key, "broke"] = response.cost >= market.budget * broke
    # These follow from the rows above, and hold whatever the multipliers are, which tightens the envelopes.
    model.ic[*key, "no more of the best"] = hurdle >= best * (response.falling - broke)
    if market.games:
        buys = response.buys[len(market.actions) - 1]
        model.ic[*key, "no more gaming"] = hurdle >= gaming * (1 - broke)
        model.ic[*key, "no less gaming"] = hurdle <= gaming + max(hurdle.ub - gaming, 0) * (1 - buys)


def add_terms(model: ConcreteModel, response: Any, offer: Any) -> None:
    """The floor and the cap. The floor is out of reach if the budget on the deepest discount misses it."""
    key, amount, reach, most = response.key, response.amount, response.reach, offer.most.ub
    shortfall = model.caution.margin * response.market.usual_score
    model.ic[*key, "takes"] = response.takes <= reach
    model.ic[*key, "above floor"] = amount >= offer.least - most * (1 - reach)
    model.ic[*key, "below cap"] = amount <= offer.most
    model.ic[*key, "short"] = amount <= offer.least - shortfall * (1 - reach) + most * reach
    model.ic[*key, "deepest"] = response.down >= 1 - reach
    model.ic[*key, "all in"] = response.broke >= 1 - reach
    if offer.has_range:
        response.at_floor, response.at_cap = Var(domain=Binary), Var(domain=Binary)
        on_amount = response.price - response.down + response.up
        model.ic[*key, "at floor"] = amount <= offer.least + most * (1 - response.at_floor)
        model.ic[*key, "at cap"] = amount >= offer.most - most * (1 - response.at_cap)
        model.ic[*key, "floor"] = -on_amount <= response.at_floor
        model.ic[*key, "cap"] = on_amount <= 2 * response.at_cap
        if margin := tie_margin(model) * model.caution.unique:
            model.ic[*key, "held up"] = -on_amount >= margin - 3 * (2 - response.at_floor - response.takes)


def add_detour(model: ConcreteModel, number: int, detour: Detour) -> None:
    """Under squared costs a cap can make a second local optimum. The response must be as good as this one.

    The detour is `short` if the deep action alone does not reach the cap. It `mixes` unless the shallow
    action alone reaches the cap for less.
    """
    response, other, cap = model.response[detour[:2]], model.detour[number], model.offer[detour.offer].most
    other.market = market = response.market
    add_purchase(model, other, sorted({detour.deep, detour.shallow}), response.discounted)
    other.short, other.mixes = Var(domain=Binary), Var(domain=Binary)
    differs = sum(1 - buys if k in other.spent else buys for k, buys in response.buys.items())
    margin, most = tie_margin(model) * market.usual_score * differs, other.score.ub + 2 * market.budget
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
