"""A checked subsidy instance. Vectors over actions follow the order of `actions`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from milp_mech.core.instance import Instance
from milp_mech.core.source import Keyword, Problem
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.objectives import UTILITY, Objective
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.piecewise import Curve, Population
from milp_mech.subsidy.data.uncertainty import COSTS, QUALITY, REWARD, Factors, Uncertainty

ThresholdRule = Literal["naive", "strategic", "optimal"]
WeightRule = Literal["strategic", "optimal"]


class Ties(Keyword):
    """What an indifferent agent does."""

    RECOMMENDED = "recommended"
    MOST_IMPROVING = "most-improving"


class Attributes(Protocol):
    """A group's agents as written, before a rule gives them scores."""

    def population(self, weights: Floats, quality: Floats, tolerance: float, pieces: int) -> Population: ...

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        """The attributes of `size` agents drawn at random, one row each."""


@dataclass(frozen=True, eq=False)
class Action:
    name: str
    improves: bool  # otherwise it games
    effect: Floats  # on each attribute: a column of the paper's P
    limit: float = math.inf  # where it is one number. `People` has each person's
    whole: bool = False


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    share: float  # the shares sum to 1
    costs: Floats  # for one unit of each action
    population: Population  # under the instance's weights and quality
    likelihood: Curve | None  # None in regression
    mean: Floats  # of the attributes, exact even where `population` approximates
    covariance: Floats
    # For a population of rows or points: the attributes (one row each) and the weights, as given.
    points: Floats | None = None
    point_weights: Floats | None = None
    attributes: Attributes | None = None
    # Set, in every group, where the instance goes beyond the paper's game. The costs here, and the instance's
    # reward, payoffs and effects, are then means.
    people: People | None = None
    eligible: bool = True
    # For rows: what identifies each of `points`, and its name.
    ids: Sequence[Any] | None = None
    id_name: str | None = None

    @cached_property
    def lowest_costs(self) -> Floats:
        return self.costs if self.people is None else self.people.cost.min(axis=1)


@dataclass(frozen=True)
class Payoffs:
    true_positive: float = 1.0
    false_positive: float = 0.0
    true_negative: float = 1.0
    false_negative: float = 0.0
    error_cost: float = 1.0  # regression: what one unit of squared error costs, in the unit of the costs
    currency: str | None = None
    applicants: float | None = None

    @property
    def by_decision(self) -> dict[str, float]:
        names = "true_positive", "false_positive", "true_negative", "false_negative"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Steps:
    """The values that one term of an offer may take: those between two ends that are multiples of a step."""

    step: float = 0.0  # 0 for any value
    least: float = 0.0
    most: float = math.inf  # a cap at inf is no cap

    @property
    def is_free(self) -> bool:
        return not self.step and self.least < self.most

    def allows(self, value: float) -> bool:
        slack = TIE * (value if math.isfinite(value) else 0.0)
        on_step = not self.step or (math.isfinite(value) and abs(math.remainder(value, self.step)) <= slack)
        return on_step and self.least - slack <= value <= self.most + slack


@dataclass(frozen=True)
class AllowedTerms:
    """What an offer may say. To offer nothing is always allowed."""

    discount_steps: Mapping[str, float] = field(default_factory=dict)  # by action; the others are free
    floor: Steps = Steps()
    cap: Steps = Steps()
    pays_cap: bool = False  # an amount over the cap is paid the cap, and not nothing


@dataclass(frozen=True)
class Design:
    objective: Objective = UTILITY
    fairness: Mapping[str, float] = field(default_factory=dict)  # the positive weights, by gap
    max_gap: Mapping[str, float] = field(default_factory=dict)
    max_subsidy: float | None = None  # for each agent: the lower of that key and `budget`
    budget: float | None = None  # in all, as stated
    funds: float = 0.0
    offers: Literal["per-group", "uniform", "voluntary"] = "per-group"
    max_discount: float = 0.99
    margin: float = 0.0  # by how much each agent must prefer its intended response
    terms: AllowedTerms = AllowedTerms()

    def for_decision_maker(self) -> "Design":
        """The design under which the decision maker chooses its rule. A third party's limits drop out."""
        if not self.objective.third_party:
            return self
        return Design(offers=self.offers, max_discount=self.max_discount, terms=self.terms)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SubsidyInstance(Instance):
    attributes: tuple[str, ...]
    quality: Floats  # theta
    weights: Floats  # w
    intercept: float = 0.0  # a score is w.x plus this. Populations, people and the threshold all hold it
    threshold: float | ThresholdRule | None  # None in regression
    actions: tuple[Action, ...]
    groups: tuple[Group, ...]
    cost_power: int = 1
    ties: Ties = Ties.RECOMMENDED
    reward: float = 1.0
    aware: float = 1.0  # the share of agents who hear of the offer
    budget: float | None = None
    noise_variance: float = 0.0
    payoffs: Payoffs = Payoffs()
    design: Design = Design()
    # Set where the threshold was chosen with the mechanism: the best utility of any threshold without one.
    strategic_utility: float | None = None
    weight_rule: WeightRule | None = None  # set until the weights are chosen; `weights` is then theta
    tolerance: float = 1e-8  # to which smooth input is fitted
    # The keys that go beyond the paper's game. By person, there are none if default ranges alone are why.
    departures: tuple[str, ...] = ()
    constant: float = 0.0  # what `without_constant` took off the payoff
    uncertainty: Uncertainty | None = None
    # While an offer is sought for the uncertainty: the factors that stand for its whole box so far.
    scenarios: tuple[Factors, ...] = ()
    quality_factor: float = 1.0  # on what improvements add, in an instance from `at`

    def at(self, factors: Factors) -> "SubsidyInstance":
        """The game if the estimates are off by these factors. The rule stays, and nobody follows advice."""
        costs, reward, quality = np.array(factors[COSTS]), factors[REWARD], factors[QUALITY]
        groups = tuple(
            replace(
                group,
                costs=group.costs * costs,
                people=None if group.people is None else group.people.scaled(costs, reward, quality),
            )
            for group in self.groups
        )
        return replace(
            self,
            groups=groups,
            reward=self.reward * reward,
            quality_factor=self.quality_factor * quality,
            ties=Ties.MOST_IMPROVING,
            design=replace(self.design, margin=0.0),
            strategic_utility=None,
            uncertainty=None,
            scenarios=(),
        )

    @cached_property
    def in_scenarios(self) -> tuple["SubsidyInstance", ...]:
        return tuple(map(self.at, self.scenarios))

    @cached_property
    def seats(self) -> list[tuple["SubsidyInstance", Group]]:
        """Every group in every scenario, or the groups alone. Models number their figures in this order."""
        return [(game, group) for game in self.in_scenarios or [self] for group in game.groups]

    def as_people(self) -> "SubsidyInstance":
        """The same classification, in the form that the game by person reads."""
        if self.by_person:
            return self
        count, payoffs = len(self.actions), list(self.payoffs.by_decision.values())
        shared = {
            "reward": np.array([self.reward]),
            "payoffs": np.array(payoffs)[:, None],
            "fixed_cost": np.zeros((count, 1)),
            "limit": np.full((count, 1), math.inf),
            "score_effect": self.score_effects[:, None],
            "quality_effect": self.quality_effects[:, None],
            "use": np.zeros((0, count, 1)),
        }
        people = (
            People.of_pieces(group.population, cost=group.costs[:, None], **shared) for group in self.groups
        )
        return replace(
            self, groups=tuple(replace(g, people=p) for g, p in zip(self.groups, people, strict=True))
        )

    def without_constant(self) -> "SubsidyInstance":
        """The same game, less the part of the payoff that nothing changes. It would cost a search digits."""
        if not self.classifies:
            return replace(self, noise_variance=0.0, constant=-self.error_cost * self.noise_variance)
        if self.by_person:
            return self
        least = min(self.payoffs.by_decision.values())
        lowered: dict[str, Any] = {name: pay - least for name, pay in self.payoffs.by_decision.items()}
        strategic = None if self.strategic_utility is None else self.strategic_utility - least
        return replace(
            self, payoffs=replace(self.payoffs, **lowered), strategic_utility=strategic, constant=least
        )

    def lowest_costs(self, group: Group) -> Floats:
        """Of anyone in the group, under any factors."""
        return group.lowest_costs * (1.0 if self.uncertainty is None else self.uncertainty.low[COSTS])

    @property
    def classifies(self) -> bool:
        return self.problem is Problem.CLASSIFICATION

    @property
    def by_person(self) -> bool:
        return self.groups[0].people is not None

    def averaged(self) -> "SubsidyInstance":
        """The paper's game on the same agents: mean costs, no limits or ranges, and any terms."""
        groups = tuple(replace(group, people=None, eligible=True) for group in self.groups)
        actions = tuple(Action(action.name, action.improves, action.effect) for action in self.actions)
        design = replace(self.design, terms=AllowedTerms())
        return replace(self, groups=groups, actions=actions, design=design, aware=1.0, departures=())

    @property
    def fixed_threshold(self) -> float:
        assert not isinstance(self.threshold, str | None), "the threshold is yet to be chosen"
        return self.threshold

    @property
    def rule(self) -> dict[str, Any]:
        """As JSON. An intercept of 0 is left out."""
        intercept = {"intercept": self.intercept} if self.intercept else {}
        return {"weights": self.weights.tolist(), **intercept, "threshold": self.threshold}

    @property
    def takes_advice(self) -> bool:
        return self.ties is Ties.RECOMMENDED

    @property
    def stake(self) -> float:
        """The most that a decision and a label can change the mean payoff. Mean payoffs may hide it."""
        if self.by_person:
            return sum(group.share * group.people.stake for group in self.groups if group.people is not None)
        return max(self.payoffs.by_decision.values()) - min(self.payoffs.by_decision.values())

    @property
    def error_cost(self) -> float:
        return self.payoffs.error_cost

    @cached_property
    def action_names(self) -> list[str]:
        return [action.name for action in self.actions]

    @cached_property
    def improves(self) -> Flags:
        return np.array([action.improves for action in self.actions])

    @cached_property
    def whole(self) -> Flags:
        return np.array([action.whole for action in self.actions])

    @cached_property
    def has_limits(self) -> bool:
        """Whether some action has a limit that is one number."""
        return any(action.limit < math.inf for action in self.actions)

    @cached_property
    def score_effects(self) -> Floats:
        """What one unit of each action adds to the score: w.p, never negative."""
        return np.maximum([self.weights @ action.effect for action in self.actions], 0.0)

    @cached_property
    def quality_effects(self) -> Floats:
        """What one unit of each action adds to true quality: theta.p, or 0 for gaming."""
        stated = np.where(self.improves, [self.quality @ action.effect for action in self.actions], 0.0)
        return stated * self.quality_factor

    @cached_property
    def shares(self) -> Floats:
        return np.array([group.share for group in self.groups])
