"""Algorithm 3 and Theorem 4.4: agents move a share alpha of their budget to one discounted action."""

from functools import partial

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.regression.game import Game
from milp_mech.subsidy.heuristics.by_group import Verdict, propose, unadvised
from milp_mech.subsidy.heuristics.discounts import Discount, cheapest_to_induce, effective_discounts, targets


def algorithm_3(instance: SubsidyInstance, step: float = 0.01) -> Proposal:
    """The best action, and the best alpha in (0, 1] among the multiples of `step`."""
    if not 1e-5 <= step <= 1:
        raise InputError(f"step: must be between 1e-5 and 1, not {step}")
    alphas = np.minimum(step * np.arange(1, np.ceil(1 / step) + 1), 1)
    return propose(instance, partial(_algorithm_3, alphas=alphas), "Theorem 4.2", "any offer it makes gains")


def theorem_4_4(instance: SubsidyInstance) -> Proposal:
    """The closed form, for weights equal to quality where agents game."""
    return propose(instance, _theorem_4_4, "Theorem 4.4", "no offer gains the decision maker more")


def moving(game: Game, option: Discount, alpha: float) -> tuple[Offer, Floats]:
    """The offer that moves a share `alpha` of the budget, and the units of each action that it recommends."""
    bought = alpha * game.budget / option.net
    units = (1 - alpha) * game.unaided.units
    units[option.action] += bought
    advice = {name: own for name, own in zip(game.instance.action_names, units.tolist(), strict=True) if own}
    return Offer({option.name: option.rate}, 0.0, float(option.rate * bought), advice), units


def _linear_game(instance: SubsidyInstance, group: Group) -> Game:
    targets(instance)
    if instance.cost_power != 1:
        raise NotApplicable("it needs linear costs.")
    return Game(instance, group)


def _algorithm_3(instance: SubsidyInstance, group: Group, alphas: Floats) -> Verdict:
    game = _linear_game(instance, group)
    baseline = game.figures(game.unaided).payoff
    best, utility = Offer(), baseline + TIE * abs(baseline)
    for option in effective_discounts(instance, group):
        for alpha in alphas:
            offer, units = moving(game, option, alpha)
            own = game.figures(game.buy(offer, units))
            if own.payoff - own.subsidy > utility:
                best, utility = offer, own.payoff - own.subsidy
    return Verdict(best, unadvised(instance))


def _theorem_4_4(instance: SubsidyInstance, group: Group) -> Verdict:
    game = _linear_game(instance, group)
    if np.abs(instance.weights - instance.quality).max() > TIE * np.abs(instance.quality).max():
        raise NotApplicable("it needs weights equal to quality.")
    gamed = float(instance.score_effects @ (game.unaided.units * ~instance.improves))
    if gamed == 0:
        raise NotApplicable("agents do not game, so no subsidy lowers the error (Lemma 4.3).")
    option = cheapest_to_induce(instance, group)
    alpha = 1 - game.budget * option.rate / option.net / (2 * instance.error_cost * gamed**2)
    offer = moving(game, option, alpha)[0] if alpha > 0 else Offer()
    return Verdict(offer, "agents gain nothing by gaming" if gamed <= game.budget * (1 + TIE) else None)
