"""Euclidean costs, as core.family describes a family."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Family, Heuristic, Proposal
from milp_mech.core.plotting import plain_axes, short
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, TextTable, exact
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Figure
from milp_mech.subsidy.analysis.describe.words import IN_JSON, amounts, percent
from milp_mech.subsidy.analysis.reports import draw_bars
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.variants.base import describe_with, group_figures, headline, printed_figures, tabulate
from milp_mech.subsidy.variants.euclidean import classification, regression
from milp_mech.subsidy.variants.euclidean.instance import EuclideanInstance, EuclideanResult, load

_MOST_ROWS = 8
_MOST_ACTIONS = 6


def solve(instance: EuclideanInstance, settings: Settings) -> EuclideanResult:
    settings.chosen_formulation("frontier")
    if settings.extend is not None:
        refuse_model(instance)
    return (classification.solve if instance.base.classifies else regression.solve)(instance, settings)


def evaluate(instance: EuclideanInstance, solution: Mapping[str, object]) -> EuclideanResult:
    score = classification.evaluate if instance.base.classifies else regression.evaluate
    result = score(instance, solution)
    changed = "Under changed keys, agents ignore any advice that no longer gives them the right score."
    return result.noting(changed) if instance.source.overridden and "format" in solution else result


def equation_19(instance: EuclideanInstance) -> Proposal:
    """Advise the cheapest mix that has no gaming, to the agents for whom that pays."""
    base = instance.base
    if not base.score_effects[base.improves].any():
        raise NotApplicable("no improvement action raises the score")
    effects = base.score_effects, base.quality_effects
    honest = [frontier.only_cheapest(base.improves, *effects) for frontier in instance.frontiers]
    best_along = classification.best_along if base.classifies else regression.best_along
    offers = zip(base.groups, best_along(instance, honest), strict=True)
    holds = base.classifies and bool(np.allclose(base.weights, base.quality, TIE, 0))
    guarantee = (
        "Assumption 1 holds, so no advice without gaming does better."
        if holds
        else "Assumption 1 needs classification with weights equal to quality, so nothing is guaranteed."
    )
    return Proposal({group.name: offer for group, offer in offers}, holds, guarantee)


def refuse_model(instance: EuclideanInstance, *_: object) -> NoReturn:
    raise InputError(
        f"problem: {instance.problem} is solved in closed form, so it has no MILP to build or extend"
    )


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    return generate.random_spec(problem.removeprefix("euclidean-"), seed, **options) | {"problem": problem}


def stated(result: EuclideanResult, cautious: bool) -> AnyScored:
    """Only regression has advice short enough to print."""
    instance = result.instance
    if instance.base.classifies:
        return result
    return Shortener(printed_figures, cautious).shorten(
        result,
        result.details["mechanism"],
        lambda offers: regression.evaluate(instance, {"mechanism": offers}),
        EFFORT / len(instance.base.groups),
    )


def describe(result: EuclideanResult) -> list[Block]:
    blocks: list[Block] = []
    for name, offer in (result.details["mechanism"] or {}).items():
        if not offer:
            continue
        mix = amounts(result.details["unaided_mix"][name], _MOST_ACTIONS)
        unaided = f"Unaided, group {name} buys {mix} for each unit of score."
        if "buy" in offer:
            bought = amounts(offer["buy"], number=exact)
            blocks.append(f"{unaided} Advise it to buy {bought}, and pay the difference in cost.")
            continue
        paid, rows = percent(group_figures(result)[name]["take_up"]), _advice_rows(offer)
        advice = f"{unaided} Advise {paid} of it to reach the threshold another way, "
        advice += "and pay the difference in cost."
        if _is_withheld(result, offer):
            blocks.append(f"{advice} {IN_JSON}")
            continue
        shown = [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, _MOST_ROWS).round().astype(int))]
        part = f"{len(shown)} of {len(rows):,} instructions" if shown != rows else "the instructions"
        table = [[score, quality, amounts(buy, _MOST_ACTIONS)] for score, quality, buy in shown]
        blocks += [
            f"{advice} The table only summarises {part}. {IN_JSON}",
            TextTable(["score", "quality", "buy"], table),
        ]
    return describe_with(result, blocks, "Give no advice, and pay nothing", "subsidy")


def _is_withheld(result: EuclideanResult, offer: Mapping[str, Any]) -> bool:
    """An instruction to a type gives the score and the quality of someone in the data."""
    return "types" in offer and not result.shows_people


def _advice_rows(offer: Mapping[str, Any]) -> list[tuple[float, float | None, dict[str, float]]]:
    """Each type, and the middle of each band, by score."""
    rows = [(row["score"], row["quality"], row["buy"]) for row in offer.get("types", [])]
    for band in offer.get("bands", []):
        quality = sum(band["quality"]) / 2 if "quality" in band else None
        buy = {name: sum(ends) / 2 for name, ends in band["buy"].items()}
        rows.append((sum(band["score"]) / 2, quality, buy))
    return sorted(rows, key=lambda row: row[0])


def draw(result: EuclideanResult, figure: Figure) -> None:
    """What is advised at each score; in regression, each group's gain in quality."""
    offers = (result.details["mechanism"] or {}).values()
    rows = [row for offer in offers if not _is_withheld(result, offer) for row in _advice_rows(offer)]
    if not rows:
        cases = {"baseline": result.details["baseline"]["groups"], "outcome": group_figures(result)}
        bars = [{"group": name, "case": case, **cases[case][name]} for case in cases for name in cases[case]]
        draw_bars(figure, bars, ("group", "case"), "quality_gain")
        return
    axes = plain_axes(figure.subplots())
    for action in result.instance.base.action_names:
        axes.plot([row[0] for row in rows], [row[2].get(action, 0) for row in rows], ".", label=short(action))
    axes.set(xlabel="score before acting", ylabel="units advised")
    axes.legend(frameon=False)


def heuristics(instance: EuclideanInstance) -> dict[str, Heuristic]:
    return {"equation-19": equation_19}


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=refuse_model,
    solve_model=refuse_model,
    evaluate=evaluate,
    heuristics=heuristics,
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
