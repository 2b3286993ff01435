"""The default formulation for regression. `optimise` searches all offers; `build` gives a menu of them."""

import math
from dataclasses import replace

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.errors import InputError
from milp_mech.highs import Answer
from milp_mech.settings import Settings, share_of
from milp_mech.subsidy import outcome
from milp_mech.subsidy.figures import default_gap
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism, Offer
from milp_mech.subsidy.optimum import Found
from milp_mech.subsidy.regression import menu
from milp_mech.subsidy.regression.solutions import simplest
from milp_mech.subsidy.regression.stage import UNPROVED_NODES, Stage
from milp_mech.subsidy.regression.starts import starts

# The most that the second objective, or a simpler offer, may cost the first, as a share of its gap.
_GIVE = 1e-3
# Where the first objective has one smooth peak, giving up next to none of it moves the second by about this.
_SECOND_GAP = 1e-3
_MENU_STEPS = 40


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    design = instance.design
    coupled = (
        design.max_gap or design.max_subsidy is not None or design.offers != "per-group" or settings.extend
    )
    if design.objective == "utility" and len(instance.groups) > 1 and not coupled:
        return _group_by_group(instance, settings)
    return _all_at_once(instance, settings)


def _group_by_group(instance: SubsidyInstance, settings: Settings) -> Found:
    """Each group's best offer pays for itself, so budget balance ties no group to another."""
    # Utilities are never positive, so relative gaps add up; the half leaves room for the absolute ones.
    own = Settings(settings.tolerance(0.0, default_gap(instance)) / 2, clock=settings.clock)
    found = [
        _all_at_once(replace(instance, groups=(replace(group, share=1.0),)), own) for group in instance.groups
    ]
    bounds = np.array([part.bound for part in found], dtype=float)
    mechanism = tuple(offer for part in found for offer in part.mechanism or (Offer(),))
    return Found(mechanism, None if np.isnan(bounds).any() else float(instance.shares @ bounds))


def _all_at_once(instance: SubsidyInstance, settings: Settings) -> Found:
    money, quality = _sizes(instance)
    objective = instance.design.objective
    first = Stage(instance, settings, money if objective == "utility" else quality)
    bound = first.solve(outcome.no_offers(instance), others=starts(first))
    if not first.posed().provable:
        return Found(first.mechanism)
    if first.mechanism is None:
        return Found(None, first.unsigned(bound), infeasible=bound == -math.inf)

    worst = first.best - _GIVE * first.tolerance(first.best)
    if objective == "fairness":
        second = Stage(instance, settings, quality, first.unsigned(worst), first.detours)
    else:
        second = Stage(instance, replace(settings, gap=_SECOND_GAP), money, worst, first.detours)
    second.solve(first.mechanism, UNPROVED_NODES)

    def as_good(mechanism: Mechanism) -> bool:
        try:
            return second.worth(mechanism, second.posed()) >= second.best - 1e-12 * second.size
        except InputError:  # its advice is no longer a best response
            return False

    return Found(simplest(instance, second.mechanism or first.mechanism, as_good), first.unsigned(bound))


def _sizes(instance: SubsidyInstance) -> tuple[float, float]:
    """How large the sums of money and the gains in quality are."""
    money = outcome.money_scale(instance, outcome.baseline_figures(instance))
    outlay = money ** (1 / instance.cost_power)
    rates = [abs(instance.quality_effects / group.costs).max() for group in instance.groups]
    return money, outlay * max(rates) or 1.0


def build(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    hurried = replace(settings, clock=share_of(settings.clock, 1 / 2))
    return menu.build(instance, optimise(instance, hurried).mechanism, _MENU_STEPS, settings.clock)


def read(instance: SubsidyInstance, model: ConcreteModel, answer: Answer) -> Found:
    return Found(None if answer.values is None else menu.chosen(model))
