"""Strategic risk minimisation behind the interface that all families share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from milp_mech.erm.generate import random_spec as random_spec
from milp_mech.erm.heuristics import heuristics as heuristics
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.loading import load as load
from milp_mech.erm.report import describe as describe
from milp_mech.erm.report import headline as headline
from milp_mech.erm.report import stated as stated
from milp_mech.erm.report import tabulate as tabulate
from milp_mech.erm.scoring import evaluate as evaluate
from milp_mech.erm.search import solve_directions
from milp_mech.erm.validation import appendix as appendix
from milp_mech.result import Result
from milp_mech.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyomo.core import ConcreteModel

MODELS = ("milp", "textbook")


def solve(instance: ErmInstance, settings: Settings) -> Result:
    formulation = settings.chosen_formulation("directions", *MODELS)
    if formulation == "directions" and settings.extend is None:
        return solve_directions(instance, settings)
    from milp_mech.erm import milp

    if settings.extend is not None:
        return milp.solve_extended(instance, formulation if formulation in MODELS else MODELS[0], settings)
    return (milp.solve_textbook if formulation == "textbook" else milp.solve_by_faces)(instance, settings)


def build_model(instance: ErmInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.erm.formulations import build

    return build(instance, settings.chosen_formulation(*MODELS), settings.clock)


def solve_model(instance: ErmInstance, model: ConcreteModel, settings: Settings) -> Result:
    from milp_mech.erm import milp

    return milp.solve_model(instance, model, settings)


def draw(result: Result, figure: Figure) -> None:
    from milp_mech.erm import plot

    plot.draw(result, figure)
