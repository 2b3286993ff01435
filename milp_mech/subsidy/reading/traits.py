"""What may differ among a group's people: its means, and the arrays that the game by person reads."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from milp_mech.core.errors import InputError, Problems
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.reading.personal import Column, Spread, Stated
from milp_mech.subsidy.reading.populations import Finite, Members, project

# An array has one entry for each row that has weight.
Known = float | Floats | Spread
Value = TypeVar("Value")
Other = TypeVar("Other")


@dataclass(frozen=True, eq=False)
class Traits(Generic[Value]):
    reward: Value
    payoffs: Sequence[Value]  # in the order of `Payoffs.by_decision`
    cost: Sequence[Value]  # by action, as are the others
    fixed_cost: Sequence[Value]
    limit: Sequence[Value]
    effect: Sequence[Sequence[Value]]  # and by attribute

    @property
    def spreads(self) -> list[Spread]:
        return [value for value in (self.reward, *self.cost) if isinstance(value, Spread)]

    def map(self, change: Callable[..., Other], *more: "Traits[Value]") -> "Traits[Other]":
        """`change` of each value, and of those in the same place in `more`."""
        everyone = [self, *more]
        payoffs, cost, fixed_cost, limit = (
            list(map(change, *(getattr(one, name) for one in everyone)))
            for name in ("payoffs", "cost", "fixed_cost", "limit")
        )
        effect = [list(map(change, *rows)) for rows in zip(*(one.effect for one in everyone), strict=True)]
        return Traits(change(*(one.reward for one in everyone)), payoffs, cost, fixed_cost, limit, effect)


def with_columns(stated: Traits[Stated], members: Members, group: str) -> Traits[Known]:
    problems = Problems()

    def read(value: Stated) -> Known:
        with problems.under():
            return value.read(members, group) if isinstance(value, Column) else value
        return 0.0

    traits = stated.map(read)
    problems.raise_any()
    return traits


def check_effects(traits: Traits[Known], members: Members, actions: Sequence[str], weights: Floats) -> None:
    """Refuse an effect that lowers someone's score."""
    problems = Problems()
    for action, effect in zip(actions, traits.effect, strict=True):
        if any(isinstance(entry, np.ndarray) for entry in effect):
            assert isinstance(members, Finite) and members.rows is not None
            rise, size = _along(effect, weights), _along([np.abs(_each(x)) for x in effect], np.abs(weights))
            if (falls := rise < -ROUNDING * size).any():
                place = members.rows.place(np.flatnonzero(members.weights)[falls.argmax()])
                problems.add(
                    f"actions.{action}.effect",
                    f"{place}: lowers the score by {-rise[falls][0]:.4g} a unit. Check the signs of its "
                    "columns and their scales; where it should do nothing, they should hold 0",
                )
    problems.raise_any()


def means(traits: Traits[Known], members: Members) -> Traits[float]:
    weights = members.weights[members.weights > 0] if isinstance(members, Finite) else None

    def of(value: Known) -> float:
        if isinstance(value, Spread):
            return mean(value.values, value.mass)
        return mean(value, weights) if isinstance(value, np.ndarray) else value

    return traits.map(of)


def mean_of_groups(each: Sequence[Traits[float]], shares: Floats) -> Traits[float]:
    return each[0].map(lambda *values: mean(values, shares), *each[1:])


def mean(values: Sequence[float] | Floats, weights: Floats | None) -> float:
    """Exact where the values are equal."""
    return float(values[0] if np.min(values) == np.max(values) else np.average(values, weights=weights))


def count_people(group: Group, traits: Traits[Known]) -> int:
    entries = len(group.population.mass) if group.point_weights is None else (group.point_weights > 0).sum()
    return int(entries) * math.prod(len(spread.values) for spread in traits.spreads)


def check_spreads(groups: Sequence[Group], traits: Mapping[str, Traits[Known]], most: int) -> None:
    spread = [group for group in groups if traits[group.name].spreads]
    if (count := sum(count_people(group, traits[group.name]) for group in spread)) > most:
        keys = dict.fromkeys(one.key for group in spread for one in traits[group.name].spreads)
        raise InputError(
            f"{', '.join(list(keys)[:5])}: every combination of these values with every row, or piece of a "
            f"density, makes {count:.3g} kinds of people; the limit is {most:,}. Give fewer values, or give "
            "each row its own in a column"
        )


def people_of(instance: SubsidyInstance, group: Group, traits: Traits[Known]) -> People:
    """With no ranges yet."""
    mass, score, quality, source, span = _entries(instance, group)
    sizes = [len(spread.values) for spread in traits.spreads]
    count = math.prod(sizes)
    choices = dict(zip(traits.spreads, np.unravel_index(np.arange(count), sizes or 1), strict=False))
    if count > 1:
        shares = np.prod([spread.mass[choice] for spread, choice in choices.items()], axis=0)
        mass = np.outer(mass, shares).ravel()

    def repeated(values: Any) -> Any:
        return values if count == 1 else np.repeat(values, count, axis=-1)

    def by_person(value: Known) -> Floats:
        if isinstance(value, Spread):
            return np.tile(value.values[choices[value]], len(source))
        return repeated(value) if isinstance(value, np.ndarray) else _each(value)

    each = traits.map(by_person)
    effects = each.effect
    improves = zip(effects, instance.improves, strict=True)
    return People(
        mass=mass,
        score=repeated(score),
        quality=repeated(quality),
        source=repeated(source),
        room=np.zeros((0, len(mass))),
        span=None if span is None else repeated(span),
        reward=each.reward,
        payoffs=stacked(each.payoffs),
        cost=stacked(each.cost),
        fixed_cost=stacked(each.fixed_cost),
        limit=stacked(each.limit),
        score_effect=np.maximum(stacked([_along(effect, instance.weights) for effect in effects]), 0),
        quality_effect=stacked([_along(effect, instance.quality * real) for effect, real in improves]),
        use=np.zeros((0, len(effects), 1)),
    )


def moves(traits: Traits[Known], attribute: int) -> Floats:
    """What one unit of each action adds to an attribute, for the people of `people_of`."""
    rates = stacked([_each(effect[attribute]) for effect in traits.effect])
    count = math.prod(len(spread.values) for spread in traits.spreads)
    varies = any(isinstance(effect[attribute], np.ndarray) for effect in traits.effect)
    return np.repeat(rates, count, axis=-1) if varies and count > 1 else rates


def stacked(parts: Sequence[Floats]) -> Floats:
    return np.array(np.broadcast_arrays(*parts))


def _entries(instance: SubsidyInstance, group: Group) -> tuple[Floats, Floats, Floats, Any, Floats | None]:
    """The mass, score, quality, number and span of each row that has weight, or of each piece."""
    if group.points is not None and group.point_weights is not None:
        held = np.flatnonzero(group.point_weights)
        score, quality = (
            project(group.points, along)[held] for along in (instance.weights, instance.quality)
        )
        mass = group.point_weights[held] / group.point_weights.sum()
        return mass, score + instance.intercept, quality, held, None
    return *group.population.as_entries(), group.population.span


def _each(value: Known) -> Floats:
    return np.atleast_1d(np.asarray(value, float))


def _along(effect: Sequence[Known], direction: Floats) -> Floats:
    terms = (weight * _each(entry) for weight, entry in zip(direction, effect, strict=True) if weight)
    return sum(terms, np.zeros(1))
