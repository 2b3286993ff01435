"""Building, solving and re-scoring menu models without the search that proves an optimum."""

import numpy as np
import pyomo.environ as pyo

from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.models import menu


def solved(instance, model):
    answer = highs.solve(model, Clock(), 1e-9, mip_feasibility_tolerance=1e-9)
    return answer.objective, menu.read(instance, model)


def aim_at(model, expression):
    model.objective.deactivate()
    model.del_component("aim")
    model.aim = pyo.Objective(expr=expression, sense=pyo.maximize)


def aim_at_random(model, rng):
    """Pick any offers and advice that the rows allow."""
    binaries = [*model.makes.values(), *model.advises.values()]
    aim_at(model, pyo.quicksum(w * x for w, x in zip(rng.normal(size=len(binaries)), binaries, strict=True)))


def figure_error(instance, model, mechanism):
    groups = unaided(instance).under(mechanism).groups
    return np.max([abs(own.value - getattr(groups[g], name)) for (g, name), own in model.figure.items()])
