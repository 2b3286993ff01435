"""The rounds: one in which nobody acts, then one for each action, discounted until agents buy only that."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.core.text import Block, show
from milp_mech.core.types import Figure
from milp_mech.subsidy.analysis.describe.words import listed, rows_table
from milp_mech.subsidy.analysis.reports import Report, draw_bars, load_subsidy
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.optimum.certify import refuse_by_person

DEFAULT_UNCERTAINTY = 1.5
# Every round has a discount, since claims are what show how much each agent buys.
LEAST_DISCOUNT = 0.05
# The discounted action leads by this factor, so that no round rests on a tie.
_LEAD = 1.001
_COLUMNS = ("round", "action", "group", "discount", "price")


@dataclass(frozen=True)
class Round:
    action: str
    discount: Mapping[str, float]  # on one unit, by group
    sure: bool  # agents buy this action wherever the true effects lie within the uncertainty


@dataclass(frozen=True, eq=False, repr=False)
class RoundPlan(Report):
    """`rounds` are those after round 0, which has no rule and no discount."""

    command = "learn plan"
    uncertainty: float
    rounds: tuple[Round, ...]
    skipped: Mapping[str, str]  # why an action has no round

    def draw(self, figure: Figure) -> None:
        draw_bars(figure, self.rows(), ("action", "group"), "discount")

    def details(self) -> dict[str, Any]:
        return {
            "rule": self.instance.rule,
            "uncertainty": self.uncertainty,
            "rounds": [{"round": number, **asdict(planned)} for number, planned in enumerate(self.rounds, 1)],
            "skipped": dict(self.skipped),
        }

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for number, planned in enumerate(self.rounds, 1):
            j = self.instance.action_names.index(planned.action)
            for group in self.instance.groups:
                discount = planned.discount[group.name]
                cells = number, planned.action, group.name, discount, float(group.costs[j] - discount)
                rows.append(dict(zip(_COLUMNS, cells, strict=True), sure=planned.sure))
        return rows

    def blocks(self) -> list[Block]:
        instance = self.instance
        neutral = "give everyone the same score" if instance.threshold is None else "accept everyone"
        rule = "" if instance.threshold is None else f" and a threshold of {show(instance.threshold, 6)}"
        opening = (
            f"In round 0, {neutral}, so that nobody acts. In each later round use the instance's weights"
            f"{rule}, and discount one action with no floor or cap. Record each agent's features and "
            "outcome, and the units that it claims."
        )
        return [opening, rows_table(self.rows(), _COLUMNS), "\n".join(self._remarks())]

    def _remarks(self) -> list[str]:
        within = f"within a factor of {show(self.uncertainty)} of the guess"
        condition = f"each action's effect on the score is {within}"
        unsure = [planned.action for planned in self.rounds if not planned.sure]
        remarks = [f"Agents buy the discounted action if {condition}."]
        if unsure:
            remarks = [f"For {listed(unsure)}, max_discount is too low to be sure of that if {condition}."]
            remarks.insert(0, "Agents buy the discounted action if the guesses are right.")
        gaming = {action.name for action in self.instance.actions if not action.improves}
        if paid := [planned.action for planned in self.rounds if planned.action in gaming]:
            remarks.append(f"The plan discounts gaming ({listed(paid)}), which a mechanism never does.")
        return remarks + [f"{action} has no round: {reason}." for action, reason in self.skipped.items()]


def plan_rounds(instance: Loadable, uncertainty: float = DEFAULT_UNCERTAINTY) -> RoundPlan:
    """The instance's effects are guesses: each score effect may be `uncertainty` times as large or small."""
    if not 1 <= uncertainty < math.inf:
        raise InputError(f"uncertainty: must be a finite factor of 1 or more, not {uncertainty}")
    loaded = load_subsidy(instance, "learning")
    refuse_by_person(loaded, "learning", "a plan of rounds")
    if loaded.weight_rule is not None:
        raise InputError("rule.weights: must be numbers, since choosing them needs the effects to be known")
    fixed = with_threshold(loaded)
    rounds, skipped = [], {}
    deepest = fixed.design.max_discount
    for j, name in enumerate(fixed.action_names):
        if not fixed.score_effects[j]:
            skipped[name] = "it adds no score, so no discount makes agents buy it"
        elif max(_rate(fixed, group, j, 1.0) for group in fixed.groups) > deepest:
            skipped[name] = "it needs a deeper discount than max_discount allows"
        else:
            rates = {group: _rate(fixed, group, j, uncertainty) for group in fixed.groups}
            cuts = {group.name: float(min(rate, deepest) * group.costs[j]) for group, rate in rates.items()}
            rounds.append(Round(name, cuts, max(rates.values()) <= deepest))
    return RoundPlan(fixed, uncertainty, tuple(rounds), skipped)


def _rate(instance: SubsidyInstance, group: Group, j: int, uncertainty: float) -> float:
    """The share of the cost off, for the action at its weakest to beat the others at their strongest."""
    returns = instance.score_effects / group.costs
    must_repay = not instance.classifies and instance.cost_power == 1
    hurdle = _LEAD * max(uncertainty * np.delete(returns, j).max(initial=0.0), must_repay)
    return float(max(1 - returns[j] / uncertainty / hurdle if hurdle else 0.0, LEAST_DISCOUNT))
