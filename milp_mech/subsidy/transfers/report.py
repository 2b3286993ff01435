"""Bonuses in words and as a picture."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import numpy as np

from milp_mech.result import Result
from milp_mech.subsidy.describe.words import listed, percent
from milp_mech.subsidy.reports import draw_bars
from milp_mech.subsidy.transfers.instance import TransferInstance
from milp_mech.subsidy.transfers.options import Target
from milp_mech.subsidy.variants import describe_with
from milp_mech.text import Block, Table, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
