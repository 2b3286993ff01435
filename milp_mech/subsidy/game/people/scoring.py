"""The game by person, as `play.Scoring` asks for it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.game import PeopleGame

# Every play starts from the one with no offer, which takes seconds on a million people.
_UNAIDED: WeakKeyDictionary[People, dict[object, dict[str, object]]] = WeakKeyDictionary()
_MOST_KNOWN = 4  # thresholds for each group


def game_of(instance: SubsidyInstance, group: Group) -> PeopleGame:
    game = PeopleGame(instance, group, instance.fixed_threshold)
    known = _UNAIDED.setdefault(game.people, {})
    key = game.threshold, game.accepted_from, instance.cost_power, instance.whole.tobytes(), group.likelihood
    if key not in known:
        if len(known) >= _MOST_KNOWN:
            del known[next(iter(known))]
        known[key] = {name: getattr(game, name) for name in ("idle", "unaided", "positives", "latest")}
    vars(game).update(known[key])
    return game


def score_group(instance: SubsidyInstance, group: Group, offer: Offer, *, forgive: bool = False) -> Figures:
    """A preference only ranks best responses, so there is nothing to forgive."""
    return game_of(instance, group).play(offer)


def envy(instance: SubsidyInstance, group: Group, offer: Offer, other: Offer) -> float:
    """The most that a person of the group would gain by taking the other offer instead of their own."""
    return float(envy_by_person(game_of(instance, group), offer, other)[1].max(initial=0))


def envy_by_person(game: PeopleGame, offer: Offer, other: Offer) -> tuple[People, Floats]:
    """Those who might act under the other offer, and what each would gain by it."""
    people = game.extremes(other)
    if game.people.span is not None:  # envy can also peak where their own response changes
        people = slices.joined([people, game.extremes(offer)])
    return people, least_cost(game, people, offer) - least_cost(game, people, other)


def least_cost(game: PeopleGame, people: People, offer: Offer) -> Floats:
    """What rejected people give up: the cost of acceptance, or their reward if that is less."""
    cost, responses = np.broadcast_to(people.reward, len(people)).copy(), game.respond(people, offer)
    cost[responses.person] = responses.cost
    return cost


def least_preference(instance: SubsidyInstance, group: Group, offer: Offer) -> float:
    """By how much, at least, people prefer taking the offer or declining it, whichever they do.

    Anything above twice the design's margin is given as that. Advice needs indifference, and gives 0. A
    density has someone indifferent at each cutoff, so there it covers those paid between floor and cap.
    """
    if offer.preferences and instance.takes_advice:
        return 0.0
    game, within = game_of(instance, group), 2 * instance.design.margin
    if not any(offer.discount.values()):
        return within
    if game.people.span is None:
        people = game.within_reach(offer.rates(instance), within)
    else:
        people = game.extremes(offer)
        person, _, _, paid, _ = game.respond(people, offer)
        people = people.take(person[(paid > offer.floor * (1 + TIE)) & (paid < offer.ceiling * (1 - TIE))])
    options = game.options(people, replace(offer, preferences=()), within)
    taking, taken = np.full(len(people), np.inf), options.take(options.paid > 0)
    np.minimum.at(taking, taken.person, taken.cost)
    return float(np.abs(least_cost(game, people, Offer()) - taking).min(initial=within))
