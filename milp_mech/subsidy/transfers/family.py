"""Transfer mechanisms, as milp_mech.families describes a family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from milp_mech.comparison import OPTIMAL
from milp_mech.errors import InputError
from milp_mech.families import Appendix, Heuristic
from milp_mech.result import Result
from milp_mech.settings import Settings
from milp_mech.subsidy import generate, optimum
from milp_mech.subsidy.describe.words import listed, percent
from milp_mech.subsidy.five_outcomes import EXTRA_GAP, EXTRA_SECONDS, Share
from milp_mech.subsidy.reports import draw_bars
from milp_mech.subsidy.transfers import game
from milp_mech.subsidy.transfers.game import evaluate as evaluate
from milp_mech.subsidy.transfers.instance import MAX_TARGETS, TransferInstance
from milp_mech.subsidy.transfers.instance import load as load
from milp_mech.subsidy.transfers.options import Target
from milp_mech.subsidy.transfers.single import single_bonus
from milp_mech.subsidy.variants import describe_with
from milp_mech.subsidy.variants import headline as headline
from milp_mech.subsidy.variants import tabulate as tabulate
from milp_mech.text import Block, Cell, Table, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyomo.core import ConcreteModel


def solve(instance: TransferInstance, settings: Settings) -> Result:
    model = build_model(instance, settings, lean=settings.extend is None)
    if settings.extend is not None:
        settings.extend(model)
    return solve_model(instance, model, settings)


def build_model(instance: TransferInstance, settings: Settings, *, lean: bool = False) -> ConcreteModel:
    from milp_mech.subsidy.transfers.model import build

    settings.chosen_formulation("bonuses")
    return build(instance, lean=lean)


def solve_model(instance: TransferInstance, model: ConcreteModel, settings: Settings) -> Result:
    from milp_mech.subsidy.transfers import search

    return search.solve_model(instance, model, settings)


def heuristics(instance: TransferInstance) -> dict[str, Heuristic]:
    return {"single-bonus": lambda own: game.score(own, single_bonus(own)).details["mechanism"]}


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


def random_spec(problem: str, seed: int, targets: int = 6, **options: Any) -> dict[str, Any]:
    """A random classification instance with points. Each target asks for more of one or two attributes."""
    if not isinstance(targets, int) or not 1 <= targets <= MAX_TARGETS:
        raise InputError(f"targets: should be a whole number from 1 to {MAX_TARGETS}, not {targets!r}")
    spec = generate.random_spec(
        "classification", seed, **{"types": 12, "attributes": 2, "improvements": 2, **options}
    )
    rng, points = (
        np.random.default_rng(seed),
        np.vstack([own["population"]["points"] for own in spec["groups"].values()]),
    )
    # Gaming moves one attribute, so that a target on another can tell it from improvement.
    for action in spec["actions"].values():
        if action["kind"] == "gaming":
            action["effect"] = [sum(action["effect"]), *[0.0] * (points.shape[1] - 1)]
    named = {}
    for number in range(targets):
        asked = rng.choice(points.shape[1], min(rng.integers(1, 3), points.shape[1]), replace=False)
        levels = {
            f"x{j + 1}": float(np.quantile(points[:, j], rng.uniform(0.4, 1)) + 0.1 * rng.random())
            for j in asked
        }
        named[f"target{number + 1}"] = levels
    # Under accuracy alone, a bonus seldom pays.
    return spec | {
        "problem": problem,
        "targets": named,
        "payoffs": {"true_positive": 4, "false_positive": -2},
    }


def describe(result: Result) -> list[Block]:
    instance = cast(TransferInstance, result.instance)
    targets = {target.name: _criteria(instance, target) for target in instance.targets}
    rows = [
        [
            own["group"],
            own["target"],
            targets[own["target"]],
            own["bonus"],
            percent(own["share"]),
            _bought(own["buy"]),
        ]
        for own in result.details["takers"]
    ]
    blocks: list[Block] = [
        "Pay each agent the largest bonus whose target it meets.",
        Table(["group", "target", "features", "bonus", "collected by", "who buy on average"], rows),
    ]
    if told := sum(
        len(own.get("recommendation", ())) for own in (result.details["mechanism"] or {}).values()
    ):
        blocks.append(f"Indifferent types that are told which target to go for: {told}. The JSON lists them.")
    return describe_with(result, blocks if rows or told else [], "Pay no bonus.")


def _criteria(instance: TransferInstance, target: Target) -> str:
    limits = zip(instance.base.attributes, target.low, target.high, strict=True)
    sides = ((name, sign, end) for name, low, high in limits for sign, end in ((">=", low), ("<=", high)))
    return ", ".join(f"{name} {sign} {show(end)}" for name, sign, end in sides if np.isfinite(end))


def _bought(units: Mapping[str, float]) -> str:
    return listed([f"{show(amount, 3)} {name}" for name, amount in units.items()] or ["nothing"], most=4)


def draw(result: Result, figure: Figure) -> None:
    draw_bars(figure, result.details["takers"], ("group", "target"), "bonus")
