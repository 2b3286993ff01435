"""A self-contained MILP: the designer picks offers from a menu, and each group picks one of its options.

Every solution is a real mechanism with exact figures. With `makes[g, o]` the choice of offer o for group g,
and `picks[g, o, k]` the group's choice of that offer's option k:

    ic[g, o]          no option that is paid has a higher payoff than the one picked
    ir[g, o]          nor has the best response unaided
    ic[g, "envy"]     under voluntary offers, nor has the best response to the first group's offer
    tie_break[g, o]   without advice, of the best options the group picks the most improving
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, ConcreteModel, Constraint, Var, quicksum
from pyomo.core.base.var import VarData

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.search.edits import seal
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.play import no_offers
from milp_mech.subsidy.game.regression import RegressionGame, RegressionResponse, advising
from milp_mech.subsidy.heuristics.discounts import best_return
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.regression.market import spare_money


def build(instance: SubsidyInstance, optimum: Mechanism | None, steps: int, clock: Clock) -> ConcreteModel:
    """Each action gets `steps` caps at the discount that just works, and as many deeper discounts."""
    games = [RegressionGame(instance, group) for group in instance.groups]
    model = designer.new_model(instance, [game.figures(game.unaided) for game in games])
    known = optimum or no_offers(instance)
    deepest = deepest_discounts(instance)
    menus = [list(_offers(game, deepest[g], known[g], steps)) for g, game in enumerate(games)]
    uniform = instance.design.offers == "uniform"
    money = spare_money(instance, games)
    for g, menu in enumerate(menus):
        takers = games if uniform else games[g : g + 1]
        menu[2:] = [offer for offer in menu[2:] if not clock.expired and _could_pay(takers, offer, money)]
    model.menus = [[offer for menu in menus for offer in menu]] * len(games) if uniform else menus
    model.makes, model.picks = (Var(AnyIndex, dense=False, domain=Binary) for _ in range(2))
    model.options = {}
    for g, game in enumerate(games):
        add_group(model, game, g, 0 if uniform else g, known[g], clock)
        if g and instance.design.offers == "voluntary":
            add_no_envy(model, game, g)
    return seal(model)


def chosen(instance: SubsidyInstance, model: ConcreteModel) -> Mechanism:
    games = [RegressionGame(instance, group) for group in instance.groups]
    picked = sorted(key for key, picks in model.picks.items() if picks.value > 0.5)
    return tuple(advising(games[g], model.menus[g][o], model.options[g, o, k].units) for g, o, k in picked)


def add_group(
    model: ConcreteModel, game: RegressionGame, g: int, owner: int, known: Offer, clock: Clock
) -> None:
    menu = model.menus[g]
    if owner == g:
        model.totals[g, "one offer"] = quicksum(model.makes[g, o] for o in range(len(menu))) == 1
    for o, offer in enumerate(menu):
        if o > 1 and clock.expired:  # the first two are no offer and, if it is one, the optimum
            model.makes[owner, o].fix(0)
            continue
        options = _options(game, offer, known)
        model.options |= {(g, o, k): option for k, option in enumerate(options)}
        picks = [model.picks[g, o, k] for k in range(len(options))]
        model.totals[g, "one option", o] = quicksum(picks) == model.makes[owner, o]
        add_incentives(model, game, (g, o), options, picks)
    figures = {key: game.figures(option) for key, option in model.options.items() if key[0] == g}
    for name in (name for h, name in model.figure if h == g):
        mean = quicksum(getattr(figures[key], name) * model.picks[key] for key in figures)
        model.totals[g, name] = model.figure[g, name] == mean


def add_incentives(
    model: ConcreteModel,
    game: RegressionGame,
    key: tuple[int, int],
    options: Sequence[RegressionResponse],
    picks: Sequence[VarData],
) -> None:
    offer = model.menus[key[0]][key[1]]

    def forbid(rows: Constraint, refused: Flags) -> None:
        if any(refused):
            rows[key] = quicksum(pick for pick, no in zip(picks, refused, strict=True) if no) == 0

    declined = np.array([not option.matches(game.unaided) for option in options])
    obeyed = np.array([game.obeys(offer, option) for option in options])
    forbid(model.ir, declined)
    forbid(model.ic, ~obeyed & ~declined)
    if not game.instance.takes_advice:
        unadvised = game.respond(offer).units
        forbid(model.tie_break, obeyed & [(option.units != unadvised).any() for option in options])


def add_no_envy(model: ConcreteModel, game: RegressionGame, g: int) -> None:
    tempting = quicksum(
        game.respond(offer).payoff * model.makes[0, o] for o, offer in enumerate(model.menus[0])
    )
    model.ic[g, "envy"] = model.figure[g, "welfare"] - game.mean_score >= tempting


def _could_pay(games: Sequence[RegressionGame], offer: Offer, money: float) -> bool:
    """Whether the offer's subsidy and the loss that it leaves could fit into the designer's spare money."""
    return money >= sum(
        game.group.share * min(best.paid + game.removable_loss(best) for best in game.best_responses(offer))
        for game in games
    )


def _options(game: RegressionGame, offer: Offer, known: Offer) -> list[RegressionResponse]:
    """The best responses, other extreme ones that are paid, going unaided, and the optimum's advice."""
    units = [option.units for option in game.options(offer) if option.paid]
    units += [option.units for option in (*game.best_responses(offer), game.unaided)]
    if replace(known, recommendation=None) == offer and (advised := game.advised(known)):
        units.append(advised.units)
    return [game.buy(offer, bought) for bought in np.unique(units, axis=0)]


def _offers(game: RegressionGame, deepest: Floats, known: Offer, steps: int) -> Iterator[Offer]:
    """No offer, the optimum and smaller versions of it, and ladders of caps and discounts for each action."""
    instance, shares = game.instance, np.arange(1, steps + 1) / steps
    yield Offer()
    if known.discount:
        yield replace(known, recommendation=None)
        yield from _capped(game, known.rates(instance), shares)
    for j in np.flatnonzero(deepest).tolist():
        alone, least = np.eye(len(deepest))[j], least_effective(game, j)
        if least <= deepest[j]:
            yield from _capped(game, least * alone, shares)
        # Even steps in the logarithm of the net cost.
        net = game.group.costs[j] - np.array([min(least, deepest[j]), deepest[j]])
        for rate in game.group.costs[j] - np.geomspace(net[0], net[1], steps + 1)[1:]:
            offer = Offer.from_rates(instance, min(rate, deepest[j]) * alone, 0, math.inf)
            yield offer
            yield from _capped(game, offer.rates(instance), shares[steps // 2 - 1 : steps // 2])


def least_effective(game: RegressionGame, action: int) -> float:
    """The discount at which an action is just better than the last one bought, and than doing nothing."""
    instance, costs = game.instance, game.group.costs
    rival = best_return(instance, game.group) or 1.0
    nudge = 0 if instance.takes_advice else 100 * TIE
    return max(float(costs[action] - instance.score_effects[action] / rival * (1 - nudge)), 0.0)


def _capped(game: RegressionGame, rates: Floats, shares: Floats) -> Iterator[Offer]:
    """Offers that pay exactly these shares of what the discounts would pay without a cap."""
    uncapped = Offer.from_rates(game.instance, rates, 0, math.inf)
    full = max(option.paid for option in game.best_responses(uncapped))
    yield from (Offer.from_rates(game.instance, rates, level, level) for level in full * shares if level)
