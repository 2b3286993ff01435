"""A search by person stops within its gap, so it can leave a floor, a cap or digits that earn nothing."""

from collections.abc import Callable
from dataclasses import replace

from milp_mech.core.settings import Settings, Status
from milp_mech.core.text import rounded
from milp_mech.subsidy.data.offers import Offer, read_mechanism
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.limits import broken_terms, violations
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of

# The share of the surplus that plainer terms may give up in all, if the result stays proved.
_NEGLIGIBLE = 1e-3
_DIGITS = 3

_SIMPLIFICATIONS: tuple[Callable[[Offer], Offer], ...] = (
    lambda offer: replace(offer, discount={name: rounded(x, _DIGITS) for name, x in offer.discount.items()}),
    lambda offer: replace(offer, floor=0.0),
    lambda offer: replace(offer, cap=None),
)


def plainest(result: SubsidyResult, settings: Settings) -> SubsidyResult:
    """Added rows and a third party's second aim are not checked here, so their results stay as they are."""
    instance, design = result.instance, result.instance.design
    if not instance.by_person or settings.extend or design.objective.third_party or result.objective is None:
        return result
    first = play = play_of(result, read_mechanism(instance, result.details["mechanism"]))
    least = result.objective
    if result.status == Status.OPTIMAL and result.bound is not None:
        surplus = result.objective - first.unaided.objective
        least = max(result.objective - _NEGLIGIBLE * surplus, result.bound - result.tolerance)
    everyone = range(len(instance.groups))
    for simplified in _SIMPLIFICATIONS:
        for part in [everyone] if design.offers == "uniform" else [[g] for g in everyone]:
            offers = {g: simplified(play.mechanism[g]) for g in part}
            mechanism = tuple(offers.get(g, offer) for g, offer in enumerate(play.mechanism))
            if mechanism == tuple(play.mechanism) or any(broken_terms(instance, mechanism)):
                continue
            trial = play.with_offers(offers)
            if trial.objective >= least and not any(violations(trial)):
                play = trial
    if play is first:
        return result
    scored = outcome.result_of(play).details
    plain = result.detailing({"mechanism": scored["mechanism"], "outcome": scored["outcome"]})
    return replace(plain, objective=play.objective).certified(result.bound, result.tolerance, settings.clock)
