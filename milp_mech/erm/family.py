"""Strategic risk minimisation behind the interface that all families share."""

from milp_mech.core.family import Family
from milp_mech.core.settings import Settings
from milp_mech.core.types import ConcreteModel
from milp_mech.erm.analysis import appendix, appendix_share, describe, draw, headline, stated, tabulate
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.game import ErmResult
from milp_mech.erm.heuristics import heuristics
from milp_mech.erm.optimum import solve_directions
from milp_mech.erm.reading import evaluate, load, random_spec

MODELS = ("milp", "textbook")


def solve(instance: ErmInstance, settings: Settings) -> ErmResult:
    formulation = settings.chosen_formulation("directions", *MODELS)
    if formulation == "directions" and settings.extend is None:
        return solve_directions(instance, settings)
    from milp_mech.erm.models import solving

    if settings.extend is not None:
        return solving.solve_extended(instance, formulation if formulation in MODELS else MODELS[0], settings)
    if formulation == "textbook":
        return solving.solve_textbook(instance, settings)
    return solving.solve_by_faces(instance, settings)


def build_model(instance: ErmInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.erm.models.formulations import build

    return build(instance, settings.chosen_formulation(*MODELS), settings.clock)


def solve_model(instance: ErmInstance, model: ConcreteModel, settings: Settings) -> ErmResult:
    from milp_mech.erm.models import solving

    return solving.solve_model(instance, model, settings)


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
