"""Euclidean costs, as milp_mech.families describes a family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from milp_mech.errors import InputError, NotApplicable
from milp_mech.families import Appendix, Heuristic, Proposal
from milp_mech.result import Result
from milp_mech.settings import Settings
from milp_mech.subsidy import generate
from milp_mech.subsidy.describe.words import listed, percent
from milp_mech.subsidy.euclidean import classification, regression
from milp_mech.subsidy.euclidean.advice import by_action
from milp_mech.subsidy.euclidean.frontier import Frontier, cheapest_mix
from milp_mech.subsidy.euclidean.instance import EuclideanInstance
from milp_mech.subsidy.euclidean.instance import load as load
from milp_mech.subsidy.reports import draw_bars
from milp_mech.subsidy.variants import describe_with
from milp_mech.subsidy.variants import headline as headline
from milp_mech.subsidy.variants import tabulate as tabulate
from milp_mech.text import Block, Table, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 8


def solve(instance: EuclideanInstance, settings: Settings) -> Result:
    settings.chosen_formulation("frontier")
    if settings.extend is not None:
        build_model(instance, settings)
    return _with_unaided(_problem(instance).solve(instance, settings))


def evaluate(instance: EuclideanInstance, solution: Any) -> Result:
    result = _with_unaided(_problem(instance).evaluate(instance, solution))
    changed = "Under changed keys, agents ignore any advice that no longer gives them the right score."
    return result.noting(changed) if instance.source.overridden and "format" in solution else result


def _problem(instance: EuclideanInstance) -> ModuleType:
    return classification if instance.base.problem == "classification" else regression


def _with_unaided(result: Result) -> Result:
    instance = cast(EuclideanInstance, result.instance)
    mixes = {
        group.name: by_action(instance.base.action_names, own.unaided.mix.tolist())
        for group, own in zip(instance.base.groups, instance.frontiers, strict=True)
    }
    return replace(result, details={**result.details, "unaided_mix": mixes})


def heuristics(instance: EuclideanInstance) -> dict[str, Heuristic]:
    return {"equation-19": equation_19}


def equation_19(instance: EuclideanInstance) -> Proposal:
    """Advise the cheapest mix that has no gaming, to the agents for whom that pays."""
    base, honest = instance.base, instance.base.improves
    if not base.score_effects[honest].any():
        raise NotApplicable("no improvement action raises the score")
    frontiers = []
    for own in instance.frontiers:
        mix = np.zeros(len(honest))
        mix[honest] = cheapest_mix(own.matrix[np.ix_(honest, honest)], base.score_effects[honest])
        frontiers.append(
            Frontier.of_mix(own.matrix, own.power, mix / (base.score_effects @ mix), base.quality_effects)
        )
    offers = zip(base.groups, _problem(instance).best_along(instance, frontiers), strict=True)
    holds = base.problem == "classification" and bool(np.allclose(base.weights, base.quality, 1e-9, 0))
    guarantee = (
        "Assumption 1 holds, so no advice without gaming does better."
        if holds
        else "Assumption 1 needs classification with weights equal to quality, so nothing is guaranteed."
    )
    return Proposal({group.name: offer for group, offer in offers}, holds, guarantee)


def appendix(instance: EuclideanInstance, results: Mapping[str, Result], settings: Settings) -> Appendix:
    return Appendix({}, ())


def build_model(instance: EuclideanInstance, settings: Settings) -> NoReturn:
    raise InputError(
        f"problem: {instance.problem} is solved in closed form, so it has no MILP to build or extend"
    )


def solve_model(instance: EuclideanInstance, model: Any, settings: Settings) -> NoReturn:
    build_model(instance, settings)


def random_spec(problem: str, seed: int, **options: Any) -> dict[str, Any]:
    return generate.random_spec(problem.removeprefix("euclidean-"), seed, **options) | {"problem": problem}


def describe(result: Result) -> list[Block]:
    blocks: list[Block] = []
    for name, offer in result.details["mechanism"].items():
        if not offer:
            continue
        mix = _amounts(result.details["unaided_mix"][name])
        unaided = f"Unaided, group {name} buys {mix} for each unit of score."
        if "buy" in offer:
            blocks.append(
                f"{unaided} Advise it to buy {_amounts(offer['buy'])}, and pay the difference in cost."
            )
            continue
        paid, rows = percent(result.details["outcome"]["groups"][name]["take_up"]), _advice_rows(offer)
        shown = [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, _MOST_ROWS).round().astype(int))]
        part = f" These are {len(shown)} of {len(rows):,} instructions; the JSON has all." * (shown != rows)
        blocks += [
            f"{unaided} Advise {paid} of it to reach the threshold another way, "
            f"and pay the difference in cost.{part}",
            Table(["score", "quality", "buy"], [[score, q, _amounts(buy)] for score, q, buy in shown]),
        ]
    return describe_with(result, blocks, "Give no advice, and pay nothing.")


def _advice_rows(offer: Mapping[str, Any]) -> list[tuple[float, float | None, dict[str, float]]]:
    """Each type, and the middle of each band, by score."""
    rows = [(own["score"], own["quality"], own["buy"]) for own in offer.get("types", [])]
    for band in offer.get("bands", []):
        quality = sum(band["quality"]) / 2 if "quality" in band else None
        rows.append(
            (sum(band["score"]) / 2, quality, {name: sum(ends) / 2 for name, ends in band["buy"].items()})
        )
    return sorted(rows, key=lambda row: row[0])


def _amounts(units: Mapping[str, float]) -> str:
    return listed([f"{show(amount)} of {name}" for name, amount in units.items()] or ["nothing"], most=6)


def draw(result: Result, figure: Figure) -> None:
    """What is advised at each score; in regression, each group's gain in quality."""
    from milp_mech.figures import plain_axes, short

    base = cast(EuclideanInstance, result.instance).base
    rows = [row for offer in result.details["mechanism"].values() for row in _advice_rows(offer)]
    if not rows:
        bars = [
            {"group": name, "case": case, **own}
            for case in ("baseline", "outcome")
            for name, own in result.details[case]["groups"].items()
        ]
        draw_bars(figure, bars, ("group", "case"), "quality_gain")
        return
    axes = plain_axes(figure.subplots())
    for action in base.action_names:
        axes.plot([row[0] for row in rows], [row[2].get(action, 0) for row in rows], ".", label=short(action))
    axes.set(xlabel="score before acting", ylabel="units advised")
    axes.legend(frameon=False)
