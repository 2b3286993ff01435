"""Scoring whole offers: a recommendation is followed only where it is a best response."""

from collections.abc import Mapping

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.regression.game import Game, Response


def score_group(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Figures:
    game = Game(instance, group)
    return game.figures(play(game, offer, forgive=forgive))


def response(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Response:
    """What each agent of the group does: the `units` of each action, and their effects."""
    return play(Game(instance, group), offer, forgive=forgive)


def play(game: Game, offer: Offer, *, forgive: bool = False) -> Response:
    """Advice that an agent would not obey is an InputError or, with `forgive`, is ignored."""
    instance, advice = game.instance, offer.recommendation
    if not instance.takes_advice or not isinstance(advice, Mapping):
        return game.respond(offer)
    advised = game.buy(offer, np.array([advice.get(name, 0.0) for name in instance.action_names]))
    if game.obeys(offer, advised):
        return advised
    own = game.respond(offer)
    if forgive:
        return own
    reason = (
        f"it costs {advised.cost:.9g}, above the budget of {game.budget:g}"
        if advised.cost > game.budget and advised.matches(own)
        else f"it gains them {advised.payoff:.9g}, and their best response gains {own.payoff:.9g}"
    )
    raise InputError(f"mechanism.{game.group.name}.recommendation: agents would not obey it: {reason}")


def envy(instance: SubsidyInstance, group: Group, own: Offer, other: Offer) -> float:
    """What an agent of the group would gain by taking the other offer instead of its own."""
    game = Game(instance, group)
    mine, theirs = game.respond(own), game.respond(other)
    return 0.0 if mine.matches(theirs) else theirs.payoff - mine.payoff


def least_preference(instance: SubsidyInstance, group: Group, offer: Offer) -> float:
    """What a group that takes the offer gains by it, over going unaided."""
    own = score_group(instance, group, offer, forgive=True)
    return own.welfare - score_group(instance, group, Offer()).welfare if own.take_up else float("inf")
