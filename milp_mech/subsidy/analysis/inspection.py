"""What a rule alone can do (Lemmas 3.2 and 3.4, Theorem 3.3)."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from milp_mech.core.instance import Loadable
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings
from milp_mech.core.text import Block, show
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Figure, Floats
from milp_mech.subsidy.analysis.describe.by_person import DEEDS, actors
from milp_mech.subsidy.analysis.describe.words import amounts, listed, percent, rows_table
from milp_mech.subsidy.analysis.reports import Report, draw_bars, load_subsidy
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.regression import RegressionGame
from milp_mech.subsidy.heuristics.discounts import best_return
from milp_mech.subsidy.solving import with_rule_fixed
from milp_mech.subsidy.weights import cones

_COLUMNS = ("action", "kind", "return_on_cost", "quality_on_cost", "substitutability", "minimum_discount")
_ON_MEANS = "What follows is for mean costs and effects, and ignores limits, ranges and fixed costs."


@dataclass(frozen=True)
class ActionFacts:
    kind: str
    return_on_cost: float  # the score that a unit of money buys
    quality_on_cost: float
    substitutability: float
    incentivised_by: dict[str, float] | None  # weights under which its return is 1 and none is higher
    lead: float | None  # 1 less the next best return under those weights; 0 if it can only tie
    dominated_by: dict[str, float] | None  # units of other actions that replace one of it for less
    minimum_discount: float | None  # None for gaming, and for an action that adds no score
    discount_allowed: bool | None


@dataclass(frozen=True)
class ManipulationMargin:
    """The agents who act unaided: those at most `width` below the threshold."""

    width: float
    lowest_score: float
    share: float


@dataclass(frozen=True)
class GroupFacts:
    chosen: str | None  # the action that unaided agents buy
    margin: ManipulationMargin | None  # None in regression
    actions: Mapping[str, ActionFacts]
    # By person: the share who act unaided, by what they do. The facts above are then for the mean costs.
    acting: Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Report):
    command = "inspect"
    groups: Mapping[str, GroupFacts]

    def draw(self, figure: Figure) -> None:
        draw_bars(figure, self.rows(), ("group", "action"), "return_on_cost")

    def details(self) -> dict[str, Any]:
        rule = self.instance.rule
        return {"rule": rule, "groups": {name: asdict(facts) for name, facts in self.groups.items()}}

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"group": group, "action": action, **asdict(facts)}
            | {key: _equations(getattr(facts, key) or {}) for key in ("incentivised_by", "dominated_by")}
            for group in self.groups
            for action, facts in self.groups[group].actions.items()
        ]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for name, group in self.groups.items():
            lead = f"In {name}, with" if len(self.groups) > 1 else "With"
            options = "\n".join(_options(action, facts) for action, facts in group.actions.items())
            rows = [{"action": action, **vars(facts)} for action, facts in group.actions.items()]
            opening = f"{lead} no offer {_conduct(group)} {_verdict(group)}"
            if group.acting is not None:
                opening = f"{lead} no offer {_acting(group.acting)} {_ON_MEANS}"
            elif self.instance.has_limits:
                opening = f"{lead} no offer {_within_limits(self.instance, name)}"
            blocks += [opening, rows_table(rows, _COLUMNS), options]
        return blocks


def inspect(instance: Loadable, *, time_limit: float = DEFAULT_TIME_LIMIT) -> Inspection:
    """Each action's return and substitutability, what would make agents take it, and who acts unaided.

    `time_limit` is for choosing the rule, where the instance does not state it.
    """
    settings = Settings(clock=Clock.lasting(time_limit))
    with settings.clock.catching_interrupts():
        fixed = with_rule_fixed(load_subsidy(instance, "inspect"), settings)
    pairs = zip(fixed.groups, deepest_discounts(fixed), strict=True)
    return Inspection(fixed, {group.name: _group_facts(fixed, group, deepest) for group, deepest in pairs})


def _group_facts(instance: SubsidyInstance, group: Group, deepest: Floats) -> GroupFacts:
    market, names = Market.of(instance, group), instance.action_names
    actions = {name: _action_facts(instance, group, j, deepest[j]) for j, name in enumerate(names)}
    if not instance.classifies:
        units = RegressionGame(instance, group).unaided.units
        return GroupFacts(names[units.argmax()] if units.any() else None, None, actions)
    if instance.by_person:
        everyone = actors(instance, group, Offer())
        shares = np.bincount(everyone.deed, everyone.mass, len(DEEDS)).tolist()
        acting = dict(zip(DEEDS[1:], shares[1:], strict=True))
        return GroupFacts(names[market.cheapest] if market.margin else None, None, actions, acting)
    game = Game(instance, group, instance.fixed_threshold)
    lowest = game.threshold - market.margin
    ends = np.array([[lowest], [game.threshold]]) - game.score_tie
    margin = ManipulationMargin(market.margin, lowest, float(group.population.within(*ends)[1].mass.sum()))
    return GroupFacts(names[market.cheapest] if market.margin else None, margin, actions)


def _action_facts(instance: SubsidyInstance, group: Group, j: int, deepest: float) -> ActionFacts:
    market, substitute = Market.of(instance, group), cones.substitute(instance, group, j)
    found = cones.incentivising(instance, group, j) if substitute.substitutability > 1 - TIE else None
    mix = {n: float(units) for n, units in zip(instance.action_names, substitute.units, strict=True) if units}
    discount = None
    if market.improves[j] and market.score[j]:
        shortfall = 1 - market.returns[j] / best_return(instance, group)  # Equation 11
        discount = float(market.cost[j] * shortfall) if shortfall > TIE else 0.0
    return ActionFacts(
        kind="improvement" if market.improves[j] else "gaming",
        return_on_cost=float(market.returns[j]),
        quality_on_cost=float(market.quality[j] / market.cost[j]),
        substitutability=1.0 if found else substitute.substitutability,
        incentivised_by=dict(zip(instance.attributes, found[0].tolist(), strict=True)) if found else None,
        lead=found[1] if found else None,
        dominated_by=None if found else mix,
        minimum_discount=discount,
        discount_allowed=None if discount is None else bool(discount <= deepest * (1 + TIE)),
    )


def _conduct(group: GroupFacts) -> str:
    if group.chosen is None:
        return "nobody acts."
    if group.margin is None:
        return f"every agent buys {group.chosen}."
    return (
        f"agents who act buy {group.chosen}. The manipulation margin is {show(group.margin.width)} wide: "
        f"it starts at a score of {show(group.margin.lowest_score)}, and holds {percent(group.margin.share)} "
        "of agents."
    )


def _within_limits(instance: SubsidyInstance, name: str) -> str:
    """In regression."""
    units = RegressionGame(instance, next(g for g in instance.groups if g.name == name)).unaided.units
    bought = amounts({instance.action_names[j]: units[j] for j in np.flatnonzero(units)})
    return f"every agent buys {bought}. Substitutes and other weights are judged as if there were no limits."


def _acting(shares: Mapping[str, float]) -> str:
    parts = [f"{percent(share)} {deed}" for deed, share in shares.items() if share]
    total = percent(sum(shares.values()))
    if len(parts) == 1:
        return f"{total} of people act, and all of them {max(shares, key=shares.__getitem__)}."
    return f"{total} of people act: {listed(parts)}." if parts else "nobody acts."


def _verdict(group: GroupFacts) -> str:
    if group.chosen is not None and group.actions[group.chosen].kind == "improvement":
        return "The rule incentivises improvement."
    improvements = {name: facts for name, facts in group.actions.items() if facts.kind == "improvement"}
    if possible := [name for name, facts in improvements.items() if facts.incentivised_by]:
        return f"Other weights could incentivise {listed(possible, most=5)}."
    return "No weights incentivise improvement." if improvements else "No action improves."


def _options(name: str, facts: ActionFacts) -> str:
    if facts.incentivised_by is not None:
        place = "the cheapest action" if (facts.lead or 0) > TIE else "tied for the cheapest action"
        text = f"{name} is {place} under the weights {_equations(facts.incentivised_by)}."
    elif facts.dominated_by:
        mix = amounts(facts.dominated_by)
        text = (
            f"{name} is dominated: under any weights, {mix} adds as much score as one unit of it, "
            f"at {percent(facts.substitutability)} of the cost."
        )
    else:
        text = f"{name} adds no score under any weights."
    if facts.discount_allowed is False:
        text += " Its minimum discount is deeper than max_discount allows."
    return text


def _equations(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in values.items() if value)
