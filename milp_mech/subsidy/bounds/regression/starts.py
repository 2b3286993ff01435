"""Mechanisms that cost little to find, for a search that does not close at once."""

from collections.abc import Iterator
from dataclasses import replace

from milp_mech.core.errors import NotApplicable
from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy.bounds.regression.stage import UNPROVED_NODES, Stage
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.heuristics import heuristics, theorem_6_1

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
    if tied and instance.takes_advice and deepest_discounts(instance).any():
        unpaid = replace(instance, design=replace(instance.design, max_discount=0.0))
        goal, settings = replace(stage.goal, instance=unpaid), Settings(stage.settings.gap, clock=clock)
        own = Stage(goal, settings, stage.accuracy, goal.unaided, node_limit=UNPROVED_NODES)
        own.run()
        if own.mechanism is not None:
            yield own.mechanism
