"""The figures of one group, and the accounts that a designer draws up from all groups.

Their entries may be numbers, arrays of alternatives or Pyomo expressions, so one formula serves the game,
the heuristics and the models.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

# The per-group figure that each gap compares.
GAP_FIGURES = {"dp": "positive_rate", "eo": "true_positive_rate", "quality": "quality_gain"}
# The per-group figures that add up, by share, to a total of the same name.
TOTALS = ("payoff", "subsidy", "quality_gain", "take_up", "welfare")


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


FIGURES = tuple(figure.name for figure in fields(Figures))


@dataclass(frozen=True)
class Accounts:
    """All that objectives and limits read."""

    total: Mapping[str, Any]  # by figure
    least: Mapping[str, Any]  # by figure: the lowest group's
    gap: Mapping[str, Any]  # the highest group's figure less the lowest's; 0 where a group has none
    weights: Mapping[str, float]  # of the gaps
    utility: Any  # what the decision maker keeps
    surplus: Any  # the rise in the payoff, less the subsidy

    @property
    def weighted_gap(self) -> Any:
        return sum(weight * self.gap[gap] for gap, weight in self.weights.items())


class Scales(NamedTuple):
    """The order of size of what a mechanism can change, against which gaps and rounding are judged."""

    money: float
    quality: float
    welfare: float
    weighted_gap: float

    def of(self, figure: str) -> float:
        """Shares are of size 1."""
        money = dict.fromkeys(("payoff", "subsidy", "utility", "baseline"), self.money)
        return {**money, "quality_gain": self.quality, "welfare": self.welfare}.get(figure, 1.0)


def gaps(groups: Sequence[Figures]) -> dict[str, float | None]:
    """The largest group value minus the smallest. A gap is None if a group has no such figure."""
    values = {gap: [getattr(group, name) for group in groups] for gap, name in GAP_FIGURES.items()}
    return {gap: None if None in rates else max(rates) - min(rates) for gap, rates in values.items()}
