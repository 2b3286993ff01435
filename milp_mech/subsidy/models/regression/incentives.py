"""Every regression mechanism as one mixed-integer program, linear but for products of two variables.

`response[g, o]` is group g's best paid response to offer o, held there by the `ic` rows of best_response.py.
With `payoff` its score less its cost, and `unaided` the best payoff without a subsidy:

    ir[g]               payoff >= unaided, if the group takes the offer
    ir[g, "declines"]   payoff <= unaided, if it declines a uniform offer whose floor it can reach
    ic[g, "envy"]       under voluntary offers, payoff >= that from the first group's offer
    tie_break[g, ..]    without advice the response is a vertex, and never the worse of two tied actions

models/regression.md gives the argument that no mechanism is left out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Block, ConcreteModel, Constraint, Var, VarList

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.search.edits import seal
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.regression.game import Game
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.regression.best_response import (
    Caution,
    Detour,
    add_detour,
    add_response,
    define,
    tie_margin,
    times,
)
from milp_mech.subsidy.models.regression.market import Market, markets

_EFFECTS = ("score", "quality", "cost", "amount")


def build(instance: SubsidyInstance, caution: Caution, detours: Sequence[Detour] = ()) -> ConcreteModel:
    games = [Game(instance, group) for group in instance.groups]
    model = designer.new_model(instance, [game.figures(game.unaided) for game in games])
    model.caution, model.factors = caution, []
    model.product, model.products = VarList(), Constraint(AnyIndex)
    model.offer, model.response, model.detour = Block(AnyIndex), Block(AnyIndex), Block(AnyIndex)
    model.markets = markets(instance, games)
    discounts = deepest_discounts(instance)
    # With nothing to offer, all decline one shared offer. The game then lists the responses that tie, where
    # the `ic` rows could not tell a tie from a near one.
    advice_only = not discounts.any()
    uniform = advice_only or (instance.design.offers == "uniform" and len(games) > 1)
    for g, deepest in enumerate(discounts[: 1 if uniform else None]):
        add_offer(model, g, deepest, has_range=uniform)
    for g in range(len(games)):
        (add_shared_group if uniform else add_own_group)(model, g)
        if advice_only:
            model.response[g, 0].takes.bounds = (0, 0)
        elif g and instance.design.offers == "voluntary":
            add_no_envy(model, g)
    for number, detour in enumerate(detours):
        add_detour(model, number, detour)
    _bound_designer(model, instance)
    return seal(model)


def add_offer(model: ConcreteModel, o: int, deepest: Floats, *, has_range: bool) -> None:
    """An offer that one group takes loses nothing by a cap equal to its floor, so it has no range."""
    offer, takers = model.offer[o], model.markets if has_range else model.markets[o : o + 1]
    most = max(min(market.most_paid, market.most_gross**market.power) for market in takers)
    offer.deepest, offer.has_range = deepest, has_range
    offer.depth = Var(np.flatnonzero(deepest).tolist(), bounds=(0, 1))  # as a share of the deepest discount
    offer.least, offer.most = Var(bounds=(0, most)), Var(bounds=(0, most))
    model.totals[len(model.totals)] = offer.least <= offer.most if has_range else offer.least == offer.most


def _least_gain(model: ConcreteModel, market: Market) -> float:
    """What an agent who takes an offer must gain by it."""
    return max(tie_margin(model) * market.usual_score, market.game.instance.design.margin)


def add_own_group(model: ConcreteModel, g: int) -> None:
    """A group with an offer of its own. To decline it is the same as to take one that pays nothing."""
    response, market = add_response(model, g, g), model.markets[g]
    response.reach.bounds = (1, 1)
    least = market.game.unaided.payoff + _least_gain(model, market) * response.takes
    model.ir[g] = response.score - response.cost >= least
    model.totals[len(model.totals)] = response.amount <= response.amount.ub * response.takes
    add_figures(model, g, response.takes, response.score, response.quality, response.cost, response.amount)
    add_tie_break(model, response, on_level=1)
    if not market.game.instance.takes_advice:
        for name in ("score", "quality"):
            add_unmoved(model.tie_break, response, name)
    elif (
        market.power == 2
    ):  # `ir` implies this, but pins the score only to the root of the solver's tolerance
        add_unmoved(model.totals, response, "score")


def add_unmoved(rows: Any, response: Any, name: str) -> None:
    """Unless the group takes the offer, this figure is what it is unaided."""
    variable, unaided = response.component(name), getattr(response.market.game.unaided, name)
    rows[response.key[0], name, "high"] = variable <= unaided + (variable.ub - unaided) * response.takes
    rows[response.key[0], name, "low"] = variable >= unaided + (variable.lb - unaided) * response.takes


def add_shared_group(model: ConcreteModel, g: int) -> None:
    """A group that takes the one offer, or else follows `advice` among its best responses unaided."""
    response, market = add_response(model, g, 0), model.markets[g]
    game, takes = market.game, response.takes
    advised = game.instance.takes_advice
    response.unaided = game.best_responses(Offer()) if advised else [game.unaided]
    response.advice = Var(range(len(response.unaided)), bounds=(0, 1))
    model.tie_break[g, "advice"] = sum(response.advice.values()) == 1 - takes
    taken = {name: times(model, takes, response.component(name)) for name in _EFFECTS}
    gain, margin = taken["score"] - taken["cost"], tie_margin(model) * market.usual_score
    model.ir[g] = gain >= (game.unaided.payoff + _least_gain(model, market)) * takes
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


def add_no_envy(model: ConcreteModel, g: int) -> None:
    own, other = model.response[g, g], add_response(model, g, 0)
    other.takes.bounds = (0, 0)
    tempting = other.score - other.cost - other.score.ub * (1 - other.reach)
    model.ic[g, "envy"] = own.score - own.cost >= tempting


def add_tie_break(model: ConcreteModel, response: Any, on_level: Any) -> None:
    """What an agent without advice never does. With linear costs, money left over counts as an action."""
    market, g = response.market, response.key[0]
    if market.game.instance.takes_advice:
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
    removable = game.instance.error_cost * times(model, response.miss, response.miss)
    define(model, model.figure[g, "payoff"], -game.least_loss - removable)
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
    for name in instance.design.objective.reads_least:
        own = [model.figure[g, name] for g in groups]
        model.least[name].bounds = min(figure.lb for figure in own), min(figure.ub for figure in own)
