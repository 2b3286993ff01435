"""Groups that nothing joins are solved one by one, so that a small one gets its own optimum too.

Under the decision maker's objective each group's best offer pays for itself, so the budget joins none.
"""

from collections.abc import Callable
from dataclasses import replace

from milp_mech.core.settings import Settings
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import no_offers, unaided
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models.found import Found

Optimiser = Callable[[SubsidyInstance, Settings], Found]

# A limit is slack if it would still be met at this share of itself.
_SLACK = 0.99


def optimise(instance: SubsidyInstance, settings: Settings, together: Optimiser) -> Found:
    design = instance.design
    own_offers = not design.objective.third_party and design.offers == "per-group" and not settings.extend
    if len(instance.groups) == 1 or not own_offers:
        return together(instance, settings)
    if instance.threshold != "optimal" and not design.max_gap and design.max_subsidy is None:
        return _one_by_one(instance, settings, together)
    found = together(instance, settings)
    fixed = instance if found.threshold is None else replace(instance, threshold=found.threshold)
    if found.mechanism is None or settings.clock.expired or _binds(fixed, found.mechanism):
        return found
    # At the chosen threshold, and away from the limits, nothing joins the groups after all.
    apart = _one_by_one(fixed, settings, together).mechanism or found.mechanism
    play = unaided(fixed).under(apart)
    better = not any(violations(play)) and play.objective > _utility(fixed, found.mechanism)
    return replace(found, mechanism=apart) if better else found


def _one_by_one(instance: SubsidyInstance, settings: Settings, optimiser: Optimiser) -> Found:
    within = Tolerance.of(instance, settings).of_parts
    design = replace(instance.design, max_gap={}, max_subsidy=None)
    free = replace(instance, design=design, strategic_utility=None)
    alone = [replace(free, groups=(replace(group, share=1.0),)) for group in instance.groups]
    parts = [Found(no_offers(single)) for single in alone]
    utilities = [unaided(single).objective for single in alone]
    waiting = list(range(len(alone)))
    # Each gets an equal part of the time. Those that it cuts short then share what the others left.
    for again in (False, True):
        queue, waiting = waiting, []
        for done, g in enumerate(queue):
            if again and settings.clock.expired:
                break
            clock = settings.clock.share(1 / (len(queue) - done))
            part = optimiser(
                alone[g], Settings(settings.gap, clock=clock, within=within, enough=settings.enough)
            )
            waiting += [g] * clock.expired
            bounds = [found.bound for found in (parts[g], part) if found.bound is not None]
            if part.mechanism and (utility := _utility(alone[g], part.mechanism)) >= utilities[g]:
                parts[g], utilities[g] = part, utility
            parts[g] = replace(parts[g], bound=min(bounds, default=None))
            settings.progress(float(instance.shares @ utilities), _bound(instance, parts))
    return Found(
        mechanism=tuple(offer for part in parts for offer in part.mechanism or ()),
        bound=_bound(instance, parts),
        allowance=float(instance.shares @ [part.allowance for part in parts]),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _bound(instance: SubsidyInstance, parts: list[Found]) -> float | None:
    bounds = [part.bound for part in parts if part.bound is not None]
    return float(instance.shares @ bounds) if len(bounds) == len(parts) else None


def _utility(instance: SubsidyInstance, mechanism: Mechanism) -> float:
    return unaided(instance).under(mechanism).objective


def _binds(instance: SubsidyInstance, mechanism: Mechanism) -> bool:
    design = instance.design
    narrower = replace(
        design,
        max_gap={gap: _SLACK * limit for gap, limit in design.max_gap.items()},
        max_subsidy=design.max_subsidy and _SLACK * design.max_subsidy,
    )
    return any(violations(unaided(replace(instance, design=narrower)).under(mechanism)))
