"""Bonuses in words and as a picture."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from milp_mech.core.scored import AnyScored
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, Table, exact, show
from milp_mech.subsidy.analysis.describe.words import IN_JSON, listed, percent
from milp_mech.subsidy.analysis.reports import draw_bars
from milp_mech.subsidy.variants.base import describe_with, group_figures, printed_figures
from milp_mech.subsidy.variants.transfers.game import TransferResult, evaluate
from milp_mech.subsidy.variants.transfers.instance import TransferInstance
from milp_mech.subsidy.variants.transfers.options import BonusTarget

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# This many pairs of a type and a target take as long to play as a small game does.
_PAIRS = 2_000


def stated(result: TransferResult, cautious: bool) -> AnyScored:
    """The advice stays as the JSON has it."""
    instance, offers = result.instance, result.details["mechanism"]
    if offers is None:
        return result

    def score(bonuses: Mapping[str, object]) -> TransferResult:
        mechanism = {name: offer | {"bonus": bonuses[name]} for name, offer in offers.items()}
        return evaluate(instance, {"mechanism": mechanism})

    work = sum(1 + options.cost.size / _PAIRS for options in instance.options)
    bonuses = {name: offer["bonus"] for name, offer in offers.items()}
    return Shortener(printed_figures, cautious).shorten(result, bonuses, score, EFFORT / work)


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
            rows.append(
                [group, target, targets[target], exact(bonus), percent(share), listed(bought, most=4)]
            )
    table = Table(["group", "target", "features", "bonus", "collected by", "who buy on average"], rows)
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
