"""Scoring whole offers: a recommendation is followed only where it is a best response."""

from dataclasses import replace

from milp_mech.core.errors import InputError
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.regression.game import RegressionGame, RegressionResponse


def score_group(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Figures:
    game = RegressionGame(instance, group)
    return game.figures(play(game, offer, forgive=forgive))


def response(
    instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False
) -> RegressionResponse:
    """What each agent of the group does: the `units` of each action, and their effects."""
    return play(RegressionGame(instance, group), offer, forgive=forgive)


def play(game: RegressionGame, offer: Offer, *, forgive: bool = False) -> RegressionResponse:
    """Advice that an agent would not obey is an InputError or, with `forgive`, is ignored."""
    advised = game.advised(offer) if game.instance.takes_advice else None
    if advised is None:
        return game.respond(offer)
    if game.obeys(offer, advised):
        return advised
    best = game.respond(offer)
    if forgive:
        return best
    reason = (
        f"it costs {advised.cost:.9g}, above the budget of {game.budget:g}"
        if advised.cost > game.budget and advised.matches(best)
        else f"it gains them {advised.payoff:.9g}, and their best response gains {best.payoff:.9g}"
    )
    raise InputError(f"mechanism.{game.group.name}.recommendation: agents would not obey it: {reason}")


def advising(game: RegressionGame, offer: Offer, units: Floats) -> Offer:
    """The offer with advice to buy these units, if agents listen and would obey."""
    if not game.instance.takes_advice or not game.obeys(offer, game.buy(offer, units)):
        return offer
    pairs = zip(game.instance.action_names, units.tolist(), strict=True)
    return replace(offer, recommendation={name: amount for name, amount in pairs if amount > 0})


def envy(instance: SubsidyInstance, group: Group, offer: Offer, other: Offer) -> float:
    """What an agent of the group would gain by taking the other offer instead of its own."""
    game = RegressionGame(instance, group)
    mine, theirs = game.respond(offer), game.respond(other)
    return 0.0 if mine.matches(theirs) else theirs.payoff - mine.payoff


def least_preference(instance: SubsidyInstance, group: Group, offer: Offer) -> float:
    """What a group that takes the offer gains by it, over going unaided."""
    game = RegressionGame(instance, group)
    aided = game.figures(play(game, offer, forgive=True))
    return aided.welfare - game.figures(game.unaided).welfare if aided.take_up else float("inf")
