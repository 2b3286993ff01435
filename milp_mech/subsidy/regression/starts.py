"""Mechanisms that cost little to find, for a search that does not close at once."""

from collections.abc import Iterator
from dataclasses import replace

from milp_mech.errors import NotApplicable
from milp_mech.settings import Clock, Settings
from milp_mech.subsidy import outcome
from milp_mech.subsidy.heuristics import heuristics, theorem_6_1
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism, Offer
from milp_mech.subsidy.regression.stage import UNPROVED_NODES, Stage

# The heuristics get this long even where the search has used up the time.
_GRACE_SECONDS = 1.0


def starts(stage: Stage) -> Iterator[Mechanism]:
    yield from _proposals(stage.instance, stage.settings.clock)
    yield from _advice_alone(stage)


def _proposals(instance: SubsidyInstance, clock: Clock) -> Iterator[Mechanism]:
    clock = clock if clock.remaining > _GRACE_SECONDS else Clock.lasting(_GRACE_SECONDS)
    for method in heuristics(instance).values():
        try:
            proposal = theorem_6_1(instance, clock) if method is theorem_6_1 else method(instance)
        except NotApplicable:
            continue
        yield tuple(proposal.solution[group.name] for group in instance.groups)


def _advice_alone(stage: Stage) -> Iterator[Mechanism]:
    """Advice moves indifferent agents for nothing, and strategic weights often leave them indifferent."""
    instance, clock = stage.instance, stage.settings.clock
    tied = any(
        len({own.units.tobytes() for own in market.game.best_responses(Offer())}) > 1
        for market in stage.posed().model.markets
    )
    if tied and instance.ties == "recommended" and outcome.deepest_discounts(instance).any():
        unpaid = replace(instance, design=replace(instance.design, max_discount=0.0))
        own = Stage(unpaid, Settings(stage.settings.gap, clock=clock), stage.accuracy)
        own.solve(outcome.no_offers(unpaid), UNPROVED_NODES)
        if own.mechanism is not None:
            yield own.mechanism
