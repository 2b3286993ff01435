"""The default formulation for regression. `optimise` searches all offers; `build` gives a menu of them."""

import math
from dataclasses import replace

from pyomo.core import ConcreteModel

from milp_mech.errors import InputError
from milp_mech.highs import Answer
from milp_mech.settings import Settings
from milp_mech.subsidy import outcome
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism
from milp_mech.subsidy.optimum import Found
from milp_mech.subsidy.regression.solutions import simplest
from milp_mech.subsidy.regression.stage import UNPROVED_NODES, Stage

# The most that the second objective, or a simpler offer, may cost the first, as a share of its gap.
_GIVE = 1e-3
# Where the first objective has one smooth peak, giving up next to none of it moves the second by about this.
_SECOND_GAP = 1e-3


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    money, quality = _sizes(instance)
    objective = instance.design.objective
    first = Stage(instance, settings, money if objective == "utility" else quality)
    bound = first.solve(outcome.no_offers(instance))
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
    from milp_mech.subsidy.regression import menu

    return menu.build(instance, optimise(instance, settings).mechanism)


def read(instance: SubsidyInstance, model: ConcreteModel, answer: Answer) -> Found:
    from milp_mech.subsidy.regression import menu

    return Found(None if answer.values is None else menu.chosen(model))
