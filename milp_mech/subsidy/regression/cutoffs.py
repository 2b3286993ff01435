"""The default formulation for regression. `optimise` searches all offers; `build` gives a menu of them."""

import math
from dataclasses import replace

from pyomo.core import ConcreteModel

from milp_mech.edits import Changes
from milp_mech.errors import InputError
from milp_mech.highs import Answer
from milp_mech.settings import Settings, share_of
from milp_mech.subsidy import outcome
from milp_mech.subsidy.found import Found
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism
from milp_mech.subsidy.regression import menu
from milp_mech.subsidy.regression.solutions import simplest
from milp_mech.subsidy.regression.stage import UNPROVED_NODES, Stage
from milp_mech.subsidy.regression.starts import starts
from milp_mech.subsidy.tolerance import Tolerance, quality_scale

# The most that the second objective, or a simpler offer, may cost the first, as a share of its gap.
_GIVE = 1e-3
# Where the first objective has one smooth peak, giving up next to none of it moves the second by about this.
_SECOND_GAP = 1e-3
_MENU_STEPS = 40


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    baseline = outcome.baseline_figures(instance)
    tolerance = Tolerance.of(instance, settings, baseline)
    first = Stage(instance, settings, tolerance)
    bound = first.solve(outcome.no_offers(instance), others=starts(first))
    if not first.posed().provable:
        return Found(first.mechanism, aim=first.aim)
    if first.mechanism is None:
        return Found(None, first.unsigned(bound), infeasible=bound == -math.inf)

    worst = first.best - _GIVE * first.tolerance(first.best)
    if instance.design.objective == "fairness":
        gap, size = tolerance.gap, quality_scale(instance, baseline)
    else:
        gap, size = _SECOND_GAP, outcome.money_scale(instance, baseline)
    rounding = first.tolerance(first.best) / 10
    second = Stage(instance, settings, Tolerance(gap, size), first.unsigned(worst), first.detours, rounding)
    second.solve(first.mechanism, UNPROVED_NODES)

    def as_good(mechanism: Mechanism) -> bool:
        try:
            return second.worth(mechanism, second.posed()) >= second.best - 1e-12 * size
        except InputError:  # its advice is no longer a best response
            return False

    return Found(simplest(instance, second.mechanism or first.mechanism, as_good), first.unsigned(bound))


def build(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    hurried = replace(settings, clock=share_of(settings.clock, 1 / 2))
    return menu.build(instance, optimise(instance, hurried).mechanism, _MENU_STEPS, settings.clock)


def read(instance: SubsidyInstance, model: ConcreteModel, answer: Answer, changes: Changes) -> Found:
    return Found(None if answer.values is None else menu.chosen(model))
