"""Bonuses in words and as a picture."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from milp_mech.core.scored import AnyScored
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, Table, exact, show
from milp_mech.subsidy.analysis.describe.words import IN_JSON, listed, percent
from milp_mech.subsidy.analysis.reports import draw_bars
from milp_mech.subsidy.variants.base import describe_with, printed_figures
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.instance import TransferInstance
from milp_mech.subsidy.variants.transfers.options import Target

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# This many pairs of a type and a target take as long to play as a small game does.
_PAIRS = 2_000


def stated(result: AnyScored, cautious: bool) -> AnyScored:
    """The advice stays as the JSON has it."""
    instance, offers = cast(TransferInstance, result.instance), result.details["mechanism"]
    if offers is None:
        return result

    def score(bonuses: Mapping[str, Any]) -> AnyScored:
        mechanism = {name: offer | {"bonus": bonuses[name]} for name, offer in offers.items()}
        return game.evaluate(instance, {"mechanism": mechanism})

    work = sum(1 + options.cost.size / _PAIRS for options in instance.options)
    bonuses = {name: offer["bonus"] for name, offer in offers.items()}
    return Shortener(printed_figures, cautious).shorten(result, bonuses, score, EFFORT / work)


def describe(result: AnyScored) -> list[Block]:
    instance, offers = cast(TransferInstance, result.instance), result.details["mechanism"] or {}
    targets = {target.name: _criteria(instance, target) for target in instance.targets}
    takers = {(own["group"], own["target"]): own for own in result.details["takers"]}
    rows = []
    # A bonus that nobody in a group collects is still a term: uniform offers need it.
    for group, offer in offers.items():
        for target, bonus in offer["bonus"].items():
            own = takers.get((group, target), {"share": 0.0, "buy": {}})
            rows.append(
                [group, target, targets[target], exact(bonus), percent(own["share"]), _bought(own["buy"])]
            )
    table = Table(["group", "target", "features", "bonus", "collected by", "who buy on average"], rows)
    blocks: list[Block] = ["Pay each agent the largest bonus whose target it meets.", table] if rows else []
    told = sum(len(own.get("recommendation", ())) for own in offers.values())
    # Advice alone is worth a word only if it changes something.
    if told and (rows or result.details["outcome"]["groups"] != result.details["baseline"]["groups"]):
        blocks.append(f"Indifferent types that are told which target to go for: {told}. {IN_JSON}")
    return describe_with(result, blocks, "Pay no bonus", "bonus")


def _criteria(instance: TransferInstance, target: Target) -> str:
    limits = zip(instance.base.attributes, target.low, target.high, strict=True)
    sides = ((name, sign, end) for name, low, high in limits for sign, end in ((">=", low), ("<=", high)))
    return ", ".join(f"{name} {sign} {exact(end)}" for name, sign, end in sides if np.isfinite(end))


def _bought(units: Mapping[str, float]) -> str:
    return listed([f"{show(amount, 3)} {name}" for name, amount in units.items()] or ["nothing"], most=4)


def draw(result: AnyScored, figure: Figure) -> None:
    draw_bars(figure, result.details["takers"], ("group", "target"), "bonus")
