"""The figures of one group, and how a designer adds them up. Numbers and Pyomo expressions both fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from milp_mech.subsidy.instance import GAPS, SubsidyInstance

# The per-group figure that each gap compares.
GAP_FIGURES = dict(zip(GAPS, ("positive_rate", "true_positive_rate", "quality_gain"), strict=True))
# The per-group figures that add up, by share, to a total of the same name.
TOTALS = ("payoff", "subsidy", "quality_gain", "take_up", "welfare")
MONEY = ("payoff", "subsidy", "welfare")


@dataclass(frozen=True)
class Figures:
    """Means over a group's agents, after they respond."""

    payoff: Any  # to the decision maker, before the subsidy; in regression, minus the cost of its error
    subsidy: Any
    quality_gain: Any
    take_up: Any  # the share who are paid
    welfare: Any  # the agents' own payoff
    positive_rate: Any = None  # classification only
    true_positive_rate: Any = None  # classification only, and only where there are positives


def total(instance: SubsidyInstance, groups: Sequence[Figures], name: str) -> Any:
    return sum(group.share * getattr(own, name) for group, own in zip(instance.groups, groups, strict=True))


def gaps(groups: Sequence[Figures]) -> dict[str, float | None]:
    """The largest group value minus the smallest. A gap is None if a group has no such figure."""
    values = {gap: [getattr(own, name) for own in groups] for gap, name in GAP_FIGURES.items()}
    return {gap: None if None in rates else max(rates) - min(rates) for gap, rates in values.items()}


def objective(instance: SubsidyInstance, groups: Sequence[Figures]) -> float:
    design = instance.design
    if design.objective == "utility":
        return total(instance, groups, "payoff") - total(instance, groups, "subsidy")
    if design.objective == "efficiency":
        return total(instance, groups, "quality_gain")
    return sum(weight * (gaps(groups)[gap] or 0.0) for gap, weight in design.fairness.items())
