"""The default formulation for regression: a search over all offers, and a menu model to hand to users."""

import math
from collections.abc import Iterable
from dataclasses import replace

from pyomo.core import ConcreteModel

from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import TIE
from milp_mech.search import lexicographic
from milp_mech.subsidy.bounds.regression import RegressionStage
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.models.regression import menu
from milp_mech.subsidy.optimum.regression_start import good_start
from milp_mech.subsidy.optimum.robust import Watch
from milp_mech.subsidy.proof.goal import Goal
from milp_mech.subsidy.proof.simplest import simplest

# The most that the second objective, or a simpler offer, may cost the first, as a share of its gap.
_GIVE = 1e-3
_MENU_STEPS = 40


def optimise(
    instance: SubsidyInstance, settings: Settings, known: Iterable[Mechanism] = (), watch: Watch | None = None
) -> Found:
    goal = Goal(instance, unaided(instance).baseline, rounding=TIE)
    start = good_start(goal, known, settings.clock) if instance.scenarios else goal.unaided
    first = RegressionStage(
        goal, settings, Tolerance.of(instance, settings, goal.baseline), start, watch=watch
    )
    play, bound = lexicographic.optimise(first, _GIVE)
    best, added = first.incumbent, first.compiled().added
    if not added.keeps_proof:
        return Found(None if play is None else play.mechanism, aim=first.aim)
    if play is None:
        return Found(None, goal.stated(bound), infeasible=bound == -math.inf)
    least = best.value - _GIVE * best.gap - best.gap / 10
    return Found(simplest(play, replace(goal, added=added), least).mechanism, goal.stated(bound))


def build(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    hurried = replace(settings, clock=settings.clock.share(1 / 2))
    return menu.build(instance, optimise(instance, hurried).mechanism, _MENU_STEPS, settings.clock)


def read(instance: SubsidyInstance, solved: Extended) -> Mechanism:
    return menu.chosen(instance, solved.model)
