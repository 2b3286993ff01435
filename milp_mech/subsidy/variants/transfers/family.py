"""Transfer mechanisms, as core.family describes a family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix, Family
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings, Share
from milp_mech.core.text import Cell, Table
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis.five_outcomes import EXTRA_GAP, EXTRA_SECONDS, EXTRA_SHARE
from milp_mech.subsidy.variants.base import headline, tabulate
from milp_mech.subsidy.variants.transfers.game import TransferResult, evaluate, score, single_bonus
from milp_mech.subsidy.variants.transfers.instance import TransferInstance, load, random_spec
from milp_mech.subsidy.variants.transfers.report import describe, draw, stated

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel


def solve(instance: TransferInstance, settings: Settings) -> TransferResult:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    model = build_model(instance, settings, lean=settings.extend is None and not instance.rewards_rent)
    return search.solve_model(instance, model, edits.extend(model, settings.extend), settings)


def build_model(instance: TransferInstance, settings: Settings, *, lean: bool = False) -> ConcreteModel:
    from milp_mech.subsidy.variants.transfers.model import build

    settings.chosen_formulation("bonuses")
    return build(instance, lean=lean)


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> TransferResult:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    return search.solve_model(instance, model, edits.changes_to(model, model.search_cuts), settings)


def best_single_bonus(instance: TransferInstance) -> object:
    return score(instance, single_bonus(instance)).details["mechanism"]


def appendix(instance: TransferInstance, results: Mapping[str, AnyScored], settings: Settings) -> Appendix:
    """The best discount on the same instance, beside the best bonus."""
    brief = Settings(max(EXTRA_GAP, settings.gap or 0.0), clock=Share(settings.clock, EXTRA_SECONDS))
    discount = solving.solve(instance.base, brief).to_dict()
    figures = ("utility", "surplus", "subsidy", "quality_gain")
    rows: list[list[Cell]] = []
    for name, result in ("bonus", results[OPTIMAL].to_dict()), ("discount", discount):
        rows.append([name, *map((result["outcome"] or {}).get, figures), result["status"]])
    legend = "A bonus needs only the features. A discount needs the designer to see what agents buy."
    table = Table(["best", *(figure.replace("_", " ") for figure in figures), "status"], rows)
    return Appendix({"discount": discount}, (legend, table))


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=lambda instance: {"single-bonus": best_single_bonus},
    appendix=appendix,
    appendix_share=lambda instance: EXTRA_SHARE,
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
