"""Strategic risk minimisation behind the interface that all families share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from milp_mech.core.family import Family
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.erm.generate import random_spec
from milp_mech.erm.heuristics import heuristics
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.loading import load
from milp_mech.erm.report import describe, headline, stated, tabulate
from milp_mech.erm.scoring import evaluate
from milp_mech.erm.search import solve_directions
from milp_mech.erm.validation import appendix, appendix_share

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyomo.core import ConcreteModel

MODELS = ("milp", "textbook")


def solve(instance: ErmInstance, settings: Settings) -> AnyScored:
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


def solve_model(instance: ErmInstance, model: ConcreteModel, settings: Settings) -> AnyScored:
    from milp_mech.erm import milp

    return milp.solve_model(instance, model, settings)


def draw(result: AnyScored, figure: Figure) -> None:
    from milp_mech.erm import plot

    plot.draw(result, figure)


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=heuristics,
    appendix=appendix,
    stated=stated,
    appendix_share=appendix_share,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
