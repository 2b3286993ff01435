"""The simplest offers that are as good as the optimum."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from functools import partial

from milp_mech.core.errors import InputError
from milp_mech.core.text import rounded
from milp_mech.core.tolerances import ROUNDING
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import broken_terms
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal

# By person, terms are tried with so many significant digits. In scenarios they are then rounded one way.
_DIGITS, _MORE_DIGITS = (2, 3, 4), (4, 5, 6, 7)


def simplest(play: Play, goal: Goal, least: float, *, spare_terms: bool = False) -> Play:
    """Drop each offer, discount, floor and cap that leaves the second objective as it is.

    The first may fall to `least` for a whole offer, and for single terms too unless they are to be spared.
    By person the search stops at any offer within a wide gap, so there a lender's plain terms come before its
    least subsidy.
    """
    is_rough = _has_wide_gap(goal.instance) and not goal.instance.design.objective.third_party
    first_size, second_size = goal.instance.design.objective.sizes(goal.scales)
    for groups, change in _changes(goal.instance):
        offers = {g: change(play.mechanism[g]) for g in groups}
        mechanism = tuple(offers.get(g, offer) for g, offer in enumerate(play.mechanism))
        if mechanism == play.mechanism or any(broken_terms(play.instance, mechanism)):
            continue
        try:
            simpler = play.with_offers(offers)
        except InputError:  # its advice is no longer a best response
            continue
        enough = play.value - ROUNDING * first_size if spare_terms and change is not _withdrawn else least
        keeps_second = is_rough or simpler.second >= play.second - ROUNDING * second_size
        if simpler.value >= enough and keeps_second and goal.allows(simpler):
            play = simpler
    return play


def _has_wide_gap(instance: SubsidyInstance) -> bool:
    return instance.by_person or bool(instance.scenarios)


def _changes(instance: SubsidyInstance) -> Iterator[tuple[Sequence[int], Callable[[Offer], Offer]]]:
    everyone = range(len(instance.groups))
    for groups in [everyone] if instance.design.offers == "uniform" else [[g] for g in everyone]:
        yield groups, _withdrawn
        yield from ((groups, partial(_without, action)) for action in instance.action_names)
        yield groups, partial(replace, floor=0.0)
        yield groups, partial(replace, cap=None)
        yield from ((groups, partial(_rounded, digits)) for digits in _DIGITS if _has_wide_gap(instance))
        yield from ((groups, partial(_generous, digits)) for digits in _MORE_DIGITS if instance.scenarios)
    yield from (([g], partial(replace, preferences=())) for g in everyone)
    if not instance.classifies:
        # There advice is read off every solution, needed or not.
        yield from (([g], partial(replace, recommendation=None)) for g in everyone)


def _rounded(digits: int, offer: Offer, up: str = ROUND_HALF_EVEN, down: str = ROUND_HALF_EVEN) -> Offer:
    discount = {name: rounded(rate, digits, up) for name, rate in offer.discount.items()}
    cap = offer.cap and rounded(offer.cap, digits, up)
    return replace(offer, discount=discount, floor=rounded(offer.floor, digits, down), cap=cap)


def _generous(digits: int, offer: Offer) -> Offer:
    """Rounded so that whoever only just takes it still does."""
    return _rounded(digits, offer, up=ROUND_CEILING, down=ROUND_FLOOR)


def _withdrawn(offer: Offer) -> Offer:
    return Offer()


def _without(action: str, offer: Offer) -> Offer:
    rest = {name: rate for name, rate in offer.discount.items() if name != action}
    return replace(offer, discount=rest) if rest else offer
