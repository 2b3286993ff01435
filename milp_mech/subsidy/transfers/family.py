"""Transfer mechanisms, as milp_mech.families describes a family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from milp_mech.comparison import OPTIMAL
from milp_mech.families import Appendix, Heuristic, reserving
from milp_mech.result import Result
from milp_mech.settings import Settings, Share
from milp_mech.subsidy import optimum
from milp_mech.subsidy.five_outcomes import EXTRA_GAP, EXTRA_SECONDS, EXTRA_SHARE
from milp_mech.subsidy.transfers import game
from milp_mech.subsidy.transfers.game import evaluate as evaluate
from milp_mech.subsidy.transfers.generate import random_spec as random_spec
from milp_mech.subsidy.transfers.instance import TransferInstance
from milp_mech.subsidy.transfers.instance import load as load
from milp_mech.subsidy.transfers.report import describe as describe
from milp_mech.subsidy.transfers.report import draw as draw
from milp_mech.subsidy.transfers.report import stated as stated
from milp_mech.subsidy.transfers.single import single_bonus
from milp_mech.subsidy.variants import headline as headline
from milp_mech.subsidy.variants import tabulate as tabulate
from milp_mech.text import Cell, Table

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel


def solve(instance: TransferInstance, settings: Settings) -> Result:
    from milp_mech import edits
    from milp_mech.subsidy.transfers import search

    model = build_model(instance, settings, lean=settings.extend is None)
    return search.solve_model(instance, model, edits.extend(model, settings.extend), settings)


def build_model(instance: TransferInstance, settings: Settings, *, lean: bool = False) -> ConcreteModel:
    from milp_mech.subsidy.transfers.model import build

    settings.chosen_formulation("bonuses")
    return build(instance, lean=lean)


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> Result:
    from milp_mech import edits
    from milp_mech.subsidy.transfers import search

    return search.solve_model(instance, model, edits.changes_to(model, model.search_cuts), settings)


def heuristics(instance: TransferInstance) -> dict[str, Heuristic]:
    return {"single-bonus": lambda own: game.score(own, single_bonus(own)).details["mechanism"]}


@reserving(lambda instance: EXTRA_SHARE)
def appendix(instance: TransferInstance, results: Mapping[str, Result], settings: Settings) -> Appendix:
    """The best discount on the same instance, beside the best bonus."""
    own = Settings(max(EXTRA_GAP, settings.gap or 0.0), clock=Share(settings.clock, EXTRA_SECONDS))
    discount = optimum.solve(instance.base, own)
    figures = ("utility", "surplus", "subsidy", "quality_gain")
    rows: list[list[Cell]] = [
        [name, *((result.details["outcome"] or {}).get(figure) for figure in figures), result.status.value]
        for name, result in (("bonus", results[OPTIMAL]), ("discount", discount))
    ]
    legend = "A bonus needs only the features. A discount needs the designer to see what agents buy."
    table = Table(["best", *(figure.replace("_", " ") for figure in figures), "status"], rows)
    return Appendix({"discount": discount.to_dict()}, (legend, table))
