"""Every regression mechanism as one mixed-integer program, linear but for products of two variables.

Notation, for one group facing one offer. Money is counted at full price, so units of actions drop out:

    spent[j], rate[j]     the outlay on action j, and the share of its cost that the offer discounts
    r[j]                  the score that a unit of money buys (the paper's w.p_j / c_j)
    gross, net            the outlay before and after the discount
    cost = net^p <= B     and amount = gross^p - net^p, which lies between the floor and the cap

A best response meets the Fritz John conditions, with multipliers scaled so that t + |s| = 1:

    ic[.., "no better", j]   t r[j] + s rate[j] <= price
    ic[.., "as good", j]     with equality if j is bought
    ic[.., "worth it"]       price >= t hurdle, where hurdle is 1, or (score + 2 net gross) / (gross + net)
    ic[.., "no more"]        with equality unless the budget is spent
    ic[.., "floor" / "cap"]  price < s only at the floor, and price > s only at the cap
    ic[g, "envy"]            under voluntary offers, the first group's offer is no better
    ir[g]                    score - cost >= what the agent gets unaided, and no more if it declines
    tie_break                without advice the response is a vertex, and never the worse of two tied actions

models/regression.md gives the argument that no mechanism is left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Var, VarList
from pyomo.repn import generate_standard_repn

from milp_mech.subsidy import designer, outcome
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Offer
from milp_mech.subsidy.piecewise import TIE, Floats
from milp_mech.subsidy.regression.game import Game


class Caution(NamedTuple):
    """How far a model keeps from solutions that are only limits of mechanisms. The default leaves none out."""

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


def build(instance: SubsidyInstance, caution: Caution, detours: Sequence[Detour] = ()) -> ConcreteModel:
    games = [Game(instance, group) for group in instance.groups]
    model = designer.new_model(instance, [game.figures(game.unaided) for game in games])
    model.caution, model.factors = caution, []
    model.product, model.products = VarList(), Constraint(AnyIndex)
    model.offer, model.response, model.detour = Block(AnyIndex), Block(AnyIndex), Block(AnyIndex)
    model.markets = _markets(instance, games)
    uniform = instance.design.offers == "uniform" and len(games) > 1
    for g, deepest in enumerate(outcome.deepest_discounts(instance)[: 1 if uniform else None]):
        add_offer(model, g, deepest, has_range=uniform)
    for g in range(len(games)):
        (add_shared_group if uniform else add_own_group)(model, g)
        if g and instance.design.offers == "voluntary":
            add_no_envy(model, g)
    for number, detour in enumerate(detours):
        add_detour(model, number, detour)
    _bound_designer(model, instance)
    return designer.seal(model)


def _markets(instance: SubsidyInstance, games: Sequence[Game]) -> list[Market]:
    """Budget balance bounds each subsidy by the funds and all the error that a response could remove."""
    design = instance.design
    removable = [-game.figures(game.unaided).payoff - game.least_error for game in games]
    money = max(float(instance.shares @ removable), 0.0) + design.funds
    most = (money if design.max_subsidy is None else min(money, design.max_subsidy)) / instance.shares
    if design.offers != "per-group":
        most = np.maximum(most, most.max() if design.offers == "uniform" else most[0])
    return [Market.of(game, float(paid)) for game, paid in zip(games, most, strict=True)]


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


def add_offer(model: ConcreteModel, o: int, deepest: Floats, *, has_range: bool) -> None:
    """An offer that one group takes loses nothing by a cap equal to its floor, so it has no range."""
    offer, takers = model.offer[o], model.markets if has_range else model.markets[o : o + 1]
    most = max(min(market.most_paid, market.most_gross**market.power) for market in takers)
    offer.deepest, offer.has_range = deepest, has_range
    offer.depth = Var(np.flatnonzero(deepest).tolist(), bounds=(0, 1))  # as a share of the deepest discount
    offer.least, offer.most = Var(bounds=(0, most)), Var(bounds=(0, most))
    model.totals[len(model.totals)] = offer.least <= offer.most if has_range else offer.least == offer.most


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
        if margin := _tie_margin(model) * caution.unique:
            model.ic[*key, "worse", k] = worth <= response.price - margin * (response.takes - buys)


def add_best_outlay(model: ConcreteModel, response: Any) -> None:
    """Spending more of its own money, at the same subsidy, is not worth it to the agent, or is over budget."""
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
    if market.power == 1 and (margin := _tie_margin(model) * model.caution.unique):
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
    """The floor and the cap. The floor is out of reach if the whole budget on the deepest discount misses it."""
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


def _tie_margin(model: ConcreteModel) -> float:
    return model.caution.margin * (model.markets[0].game.instance.ties == "most-improving")


def add_own_group(model: ConcreteModel, g: int) -> None:
    """A group with an offer of its own. To decline it is the same as to take one that pays nothing."""
    response, market = add_response(model, g, g), model.markets[g]
    response.reach.bounds = (1, 1)
    least = market.game.unaided.payoff + _tie_margin(model) * market.usual_score * response.takes
    model.ir[g] = response.score - response.cost >= least
    model.totals[len(model.totals)] = response.amount <= response.amount.ub * response.takes
    add_figures(model, g, response.takes, response.score, response.quality, response.cost, response.amount)
    add_tie_break(model, response, on_level=1)
    for name in ("score", "quality") if market.game.instance.ties != "recommended" else ():
        variable, unaided = response.component(name), getattr(market.game.unaided, name)
        model.tie_break[g, "unaided", name, "high"] = (
            variable <= unaided + (variable.ub - unaided) * response.takes
        )
        model.tie_break[g, "unaided", name, "low"] = (
            variable >= unaided + (variable.lb - unaided) * response.takes
        )


def add_shared_group(model: ConcreteModel, g: int) -> None:
    """A group that takes the one offer, or else follows `advice` among its best responses unaided."""
    response, market = add_response(model, g, 0), model.markets[g]
    game, takes = market.game, response.takes
    advised = game.instance.ties == "recommended"
    response.unaided = game.best_responses(Offer()) if advised else [game.unaided]
    response.advice = Var(range(len(response.unaided)), bounds=(0, 1))
    model.tie_break[g, "advice"] = sum(response.advice.values()) == 1 - takes
    taken = {name: times(model, takes, response.component(name)) for name in _EFFECTS}
    gain, margin = taken["score"] - taken["cost"], _tie_margin(model) * market.usual_score
    model.ir[g] = gain >= (game.unaided.payoff + margin) * takes
    model.ir[g, "declines"] = response.score - response.cost - gain <= (
        (game.unaided.payoff - margin) * (1 - takes) + (response.score.ub + margin) * (1 - response.reach)
    )
    for weight, own in zip(response.advice.values(), response.unaided, strict=True):
        taken |= {name: taken[name] + weight * getattr(own, name) for name in _EFFECTS[:3]}
    add_figures(model, g, takes, *taken.values())
    add_tie_break(model, response, on_level=response.at_floor + response.at_cap)
    twins = [h for h in range(g) if (model.markets[h].game.group.costs == game.group.costs).all()]
    for name in ("takes", *_EFFECTS) if twins and not advised else ():
        model.tie_break[g, "alike", name] = response.component(name) == model.response[twins[0], 0].component(
            name
        )


_EFFECTS = ("score", "quality", "cost", "amount")


def add_no_envy(model: ConcreteModel, g: int) -> None:
    own, other = model.response[g, g], add_response(model, g, 0)
    other.takes.bounds = (0, 0)
    tempting = other.score - other.cost - other.score.ub * (1 - other.reach)
    model.ic[g, "envy"] = own.score - own.cost >= tempting


def add_detour(model: ConcreteModel, number: int, detour: Detour) -> None:
    """Under squared costs a cap can make a second local optimum. The response must be as good as this one.

    The detour is `short` if the deep action alone does not reach the cap. It `mixes` unless the shallow action
    alone reaches the cap for less.
    """
    response, other, cap = model.response[detour[:2]], model.detour[number], model.offer[detour.offer].most
    other.market = market = response.market
    add_purchase(model, other, sorted({detour.deep, detour.shallow}), response.discounted)
    other.short, other.mixes = Var(domain=Binary), Var(domain=Binary)
    rows = [
        other.amount <= cap,
        other.amount >= cap - cap.ub * other.short,
        other.net <= detour.net,
        other.net >= detour.net * other.mixes,
        other.short <= other.mixes,
        response.score - response.cost
        >= other.score - other.cost - (other.score.ub + market.budget) * other.short,
    ]
    if detour.deep != detour.shallow:
        rows.append(other.spent[detour.deep] <= market.most_gross * other.mixes)
        rows.append(other.spent[detour.shallow] <= market.most_gross * (1 - other.short))
    for count, row in enumerate(rows):
        model.ic["detour", number, count] = row


def add_tie_break(model: ConcreteModel, response: Any, on_level: Any) -> None:
    """What an agent without advice never does. With linear costs, money left over counts as an action."""
    market, g = response.market, response.key[0]
    if market.game.instance.ties == "recommended":
        return
    idle = 1 - response.broke if market.power == 1 else 0
    bought = sum(response.buys.values()) + idle
    model.tie_break[g, "vertex"] = bought <= 2
    model.tie_break[g, "mix"] = bought <= 1 + on_level
    # On a falling line, an action at the intercept's height has no discount, so the agent may swap to it.
    if market.games and (market.quality[_tied(market, market.returns[-1])] > 0).any():
        model.tie_break[g, "gaming"] = response.buys[len(market.actions) - 1] + response.falling <= 1
    if market.power == 1 and (market.quality[_tied(market, 1.0)] >= 0).any():
        always = market.games and _tied(market, 1.0)[-1]
        model.tie_break[g, "idle"] = idle <= (0 if always else 1 - response.falling)


def _tied(market: Market, value: float) -> Any:
    return np.isclose(market.returns, value, rtol=TIE / 10, atol=0)


def add_figures(
    model: ConcreteModel, g: int, takes: Any, score: Any, quality: Any, cost: Any, paid: Any
) -> None:
    """The error is a constant plus the square of `miss`, the mean of score less quality."""
    game = model.markets[g].game
    response = model.response[g, g if g in model.offer else 0]
    response.miss = Var()
    define(model, response.miss, game.bias + score - quality)
    define(model, model.figure[g, "payoff"], -game.least_error - times(model, response.miss, response.miss))
    define(model, model.figure[g, "subsidy"], paid)
    define(model, model.figure[g, "quality_gain"], quality)
    define(model, model.figure[g, "take_up"], takes)
    define(model, model.figure[g, "welfare"], game.mean_score + score - cost)


def _bound_designer(model: ConcreteModel, instance: SubsidyInstance) -> None:
    """The proof needs a finite range for every variable."""
    groups = range(len(instance.groups))
    best = instance.shares @ [model.figure[g, "payoff"].ub for g in groups]
    model.tax.setub(max(float(best) - model.baseline_utility.value, 0.0))
    gains = [end for g in groups for end in model.figure[g, "quality_gain"].bounds]
    model.lowest["quality"].bounds = model.highest["quality"].bounds = (min(gains), max(gains))
