"""Transfer mechanisms, as core.family describes a family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix, Family, Heuristic
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings, Share
from milp_mech.core.text import Cell, Table
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis.five_outcomes import EXTRA_GAP, EXTRA_SECONDS, EXTRA_SHARE
from milp_mech.subsidy.variants.base import headline, tabulate
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.game import evaluate
from milp_mech.subsidy.variants.transfers.generate import random_spec
from milp_mech.subsidy.variants.transfers.instance import TransferInstance, load
from milp_mech.subsidy.variants.transfers.report import describe, draw, stated
from milp_mech.subsidy.variants.transfers.single import single_bonus

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel


def solve(instance: TransferInstance, settings: Settings) -> AnyScored:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    model = build_model(instance, settings, lean=settings.extend is None)
    return search.solve_model(instance, model, edits.extend(model, settings.extend), settings)


def build_model(instance: TransferInstance, settings: Settings, *, lean: bool = False) -> ConcreteModel:
    from milp_mech.subsidy.variants.transfers.model import build

    settings.chosen_formulation("bonuses")
    return build(instance, lean=lean)


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> AnyScored:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    return search.solve_model(instance, model, edits.changes_to(model, model.search_cuts), settings)


def heuristics(instance: TransferInstance) -> dict[str, Heuristic]:
    return {"single-bonus": lambda own: game.score(own, single_bonus(own)).details["mechanism"]}


def appendix_share(instance: TransferInstance) -> float:
    return EXTRA_SHARE


def appendix(instance: TransferInstance, results: Mapping[str, AnyScored], settings: Settings) -> Appendix:
    """The best discount on the same instance, beside the best bonus."""
    own = Settings(max(EXTRA_GAP, settings.gap or 0.0), clock=Share(settings.clock, EXTRA_SECONDS))
    discount = solving.solve(instance.base, own)
    figures = ("utility", "surplus", "subsidy", "quality_gain")
    rows: list[list[Cell]] = [
        [name, *((result.details["outcome"] or {}).get(figure) for figure in figures), result.status.value]
        for name, result in (("bonus", results[OPTIMAL]), ("discount", discount))
    ]
    legend = "A bonus needs only the features. A discount needs the designer to see what agents buy."
    table = Table(["best", *(figure.replace("_", " ") for figure in figures), "status"], rows)
    return Appendix({"discount": discount.to_dict()}, (legend, table))


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=heuristics,
    appendix=appendix,
    appendix_share=appendix_share,
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
