"""Transfer mechanisms, as core.family describes a family."""

from collections.abc import Mapping

import numpy as np

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix, Family, Heuristic
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, Cell, TextTable, exact, show
from milp_mech.core.types import ConcreteModel, Figure
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis.describe import risk
from milp_mech.subsidy.analysis.describe.words import IN_JSON, listed, percent
from milp_mech.subsidy.analysis.five_outcomes import EXTRA_GAP, EXTRA_SECONDS, EXTRA_SHARE
from milp_mech.subsidy.analysis.reports import draw_bars
from milp_mech.subsidy.variants.base import (
    describe_with,
    group_figures,
    headline,
    on_base,
    printed_figures,
    tabulate,
)
from milp_mech.subsidy.variants.transfers.game import TransferResult, evaluate, score, single_bonus
from milp_mech.subsidy.variants.transfers.instance import BonusTarget, TransferInstance, load, random_spec
from milp_mech.subsidy.variants.transfers.sensitivity import with_sensitivity

# This many pairs of a type and a target take as long to play as a small game does.
_PAIRS = 2_000


def solve(instance: TransferInstance, settings: Settings) -> TransferResult:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    model = build_model(instance, settings, lean=settings.extend is None and not instance.rewards_rent)
    changes = edits.extend(model, settings.extend)
    return with_sensitivity(search.solve_model(instance, model, changes, settings))


def build_model(instance: TransferInstance, settings: Settings, *, lean: bool = False) -> ConcreteModel:
    from milp_mech.subsidy.variants.transfers.model import build

    settings.chosen_formulation("bonuses")
    return build(instance, lean=lean)


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> TransferResult:
    from milp_mech.search import edits
    from milp_mech.subsidy.variants.transfers import search

    changes = edits.changes_to(model, model.search_cuts)
    return with_sensitivity(search.solve_model(instance, model, changes, settings))


def _evaluate(instance: TransferInstance, solution: object) -> TransferResult:
    return with_sensitivity(evaluate(instance, solution))


def best_single_bonus(instance: TransferInstance) -> object:
    return score(instance, single_bonus(instance)).details["mechanism"]


def heuristics(instance: TransferInstance) -> dict[str, Heuristic]:
    return {"single-bonus": best_single_bonus}


def appendix_share(instance: TransferInstance) -> float:
    return EXTRA_SHARE


def appendix(instance: TransferInstance, results: Mapping[str, AnyScored], settings: Settings) -> Appendix:
    """The best discount on the same instance, beside the best bonus."""
    brief = Settings(max(EXTRA_GAP, settings.gap or 0.0), clock=settings.clock.at_most(EXTRA_SECONDS))
    discount = solving.solve(instance.base, brief).to_dict()
    figures = ("utility", "surplus", "subsidy", "quality_gain")
    sought = ["objective"] if instance.base.design.objective.is_beyond_paper else []
    rows: list[list[Cell]] = []
    for name, result in ("bonus", results[OPTIMAL].to_dict()), ("discount", discount):
        rows.append(
            [name, *map(result.get, sought), *map((result["outcome"] or {}).get, figures), result["status"]]
        )
    legend = "A bonus needs only the features. A discount needs the designer to see what agents buy."
    table = TextTable(["best", *sought, *(figure.replace("_", " ") for figure in figures), "status"], rows)
    return Appendix({"discount": discount}, (legend, table))


def stated(result: TransferResult, cautious: bool) -> AnyScored:
    """The advice stays as the JSON has it."""
    instance, offers = result.instance, result.details["mechanism"]
    if offers is None:
        return result

    def rescore(bonuses: Mapping[str, object]) -> TransferResult:
        mechanism = {name: offer | {"bonus": bonuses[name]} for name, offer in offers.items()}
        return evaluate(instance, {"mechanism": mechanism})

    work = sum(1 + options.cost.size / _PAIRS for options in instance.options)
    bonuses = {name: offer["bonus"] for name, offer in offers.items()}
    return Shortener(printed_figures, cautious).shorten(result, bonuses, rescore, EFFORT / work)


def lead(result: TransferResult) -> list[Block]:
    """No command finds safe bonuses."""
    return risk.warning(on_base(result), has_remedy=False)


def risk_table(result: TransferResult) -> list[Block]:
    return risk.table(on_base(result))


def risks(results: Mapping[str, TransferResult]) -> Appendix:
    return risk.by_method({method: on_base(result) for method, result in results.items()})


def describe(result: TransferResult) -> list[Block]:
    instance, offers = result.instance, result.details["mechanism"] or {}
    targets = {target.name: _criteria(instance, target) for target in instance.targets}
    takers = {(row["group"], row["target"]): row for row in result.details["takers"]}
    rows = []
    # A bonus that nobody in a group collects is still a term: uniform offers need it.
    for group, offer in offers.items():
        for target, bonus in offer["bonus"].items():
            row = takers.get((group, target))
            share, buy = (row["share"], row["buy"]) if row else (0.0, {})
            bought = [f"{show(units, 3)} {name}" for name, units in buy.items()] or ["nothing"]
            takes = percent(share), listed(bought, most=4)
            rows.append([group, target, targets[target], exact(bonus), *takes])
    table = TextTable(["group", "target", "features", "bonus", "collected by", "who buy on average"], rows)
    blocks: list[Block] = ["Pay each agent the largest bonus whose target it meets.", table] if rows else []
    told = sum(len(offer.get("recommendation", ())) for offer in offers.values())
    # Advice alone is worth a word only if it changes something.
    if told and (rows or group_figures(result) != result.details["baseline"]["groups"]):
        blocks.append(f"Indifferent types that are told which target to go for: {told}. {IN_JSON}")
    return describe_with(result, blocks, "Pay no bonus", "bonus")


def _criteria(instance: TransferInstance, target: BonusTarget) -> str:
    limits = zip(instance.base.attributes, target.low, target.high, strict=True)
    sides = ((name, sign, end) for name, low, high in limits for sign, end in ((">=", low), ("<=", high)))
    return ", ".join(f"{name} {sign} {exact(end)}" for name, sign, end in sides if np.isfinite(end))


def draw(result: TransferResult, figure: Figure) -> None:
    draw_bars(figure, [dict(row) for row in result.details["takers"]], ("group", "target"), "bonus")


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=_evaluate,
    heuristics=heuristics,
    appendix=appendix,
    appendix_share=appendix_share,
    risks=risks,
    stated=stated,
    lead=lead,
    describe=describe,
    risk=risk_table,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
