"""Numbers that may differ by person: a column of a group's rows, or a spread over its people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from milp_mech.core.errors import InputError, Problems, prefixed
from milp_mech.core.types import Floats
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.populations import Finite, Members
from milp_mech.subsidy.reading.schemas import (
    LARGEST,
    ColumnSpec,
    GroupSpec,
    SpreadSpec,
    StakesSpec,
    SubsidySpec,
)
from milp_mech.subsidy.reading.values import array, by_name, number, part, vector

# Only what is positive, a cost or a reward, may be spread.
Sign = Literal["positive", "non-negative", "any"]
_LEAST = {"positive": 1 / LARGEST, "non-negative": 0.0, "any": -LARGEST}


@dataclass(frozen=True)
class Column:
    key: str
    name: str
    scale: float
    sign: Sign

    def read(self, members: Members, group: str) -> Floats:
        """For the rows that have weight."""
        if not isinstance(members, Finite) or members.rows is None:
            raise InputError(
                f"{self.key}: a column needs rows, but groups.{group}.population is not {{ file = ... }}"
            )
        held = members.weights > 0
        with prefixed(self.key):
            values = members.rows.numbers(self.name) * self.scale
            label = self.name if self.scale == 1 else f"{self.name} times {self.scale:g}"
            wrong = held & (values < _LEAST[self.sign])
            members.rows.refuse(label, values, wrong, _least(self.sign, values[wrong.argmax()]))
            members.rows.refuse(label, values, np.abs(values) > LARGEST, f"at most {LARGEST:g} in size")
        return values[held]


@dataclass(frozen=True, eq=False)
class Spread:
    key: str
    values: Floats
    mass: Floats


Stated = float | Column | Spread


def read_value(data: object, key: str, context: Context, sign: Sign) -> Stated:
    if not isinstance(data, Mapping):
        return _checked(number(data, key), key, sign)
    if "values" in data or "weights" in data:
        if sign != "positive":
            raise InputError(f"{key}: only a cost or a reward may be spread; give a number or a column")
        spread = _spread(parse_shallow(SpreadSpec, data, key), key)
        if np.ptp(spread.values) == 0:
            return float(spread.values[0])
        context.depart(key, "a spread")
        return spread
    spec = parse_shallow(ColumnSpec, data, key)
    context.depart(key, "a column")
    return Column(key, spec.column, spec.scale, sign)


def read_values(
    data: object, key: str, context: Context, names: Sequence[str], kind: str, sign: Sign
) -> list[Stated]:
    """One for each name, as `vector` reads them. Where the sign is free, an absent one is 0."""
    table = by_name(data)
    if table and len(names) == 1 and names[0] not in table and table.keys() & {"column", "values"}:
        return [read_value(table, key, context, sign)]
    if isinstance(data, list | tuple) and len(data) == len(names) and any(map(by_name, data)):
        table = dict(zip(names, data, strict=True))
    personal = {name: entry for name, entry in (table or {}).items() if isinstance(entry, Mapping)}
    problems, positive = Problems(), sign == "positive"
    values: dict[str, Stated] = {}
    with problems.under():
        fixed = data if table is None else {**table, **dict.fromkeys(personal, 1.0)}
        numbers = vector(fixed, key, names, kind, None if positive else 0, positive=positive)
        values |= zip(names, numbers.tolist(), strict=True)
    for name, entry in personal.items():
        with problems.under():
            values[name] = read_value(entry, f"{key}.{name}", context, sign)
    problems.raise_any()
    return list(values.values())


def personal_columns(spec: SubsidySpec, group: GroupSpec) -> list[str]:
    """The columns that hold a group's numbers, found before those are checked."""
    reward = part(spec.agents, "reward") if group.reward is None else group.reward
    own = [name for name in StakesSpec.model_fields if part(group.payoffs, name) is not None]
    stakes = [part(group.payoffs if name in own else spec.payoffs, name) for name in StakesSpec.model_fields]
    return list(_columns_in([spec.actions, group.costs, reward, stakes]))


def _columns_in(data: object, depth: int = 4) -> Iterator[str]:
    if isinstance(data, Mapping) and isinstance(data.get("column"), str):
        yield data["column"]
    elif isinstance(data, Mapping | list | tuple) and depth:
        for each in data.values() if isinstance(data, Mapping) else data:
            yield from _columns_in(each, depth - 1)


def _spread(spec: SpreadSpec, key: str) -> Spread:
    values = array(spec.values, f"{key}.values")
    _checked(values.min(), f"{key}.values.{values.argmin()}", "positive")
    weights = np.ones(len(values)) if spec.weights is None else array(spec.weights, f"{key}.weights")
    _checked(weights.min(), f"{key}.weights.{weights.argmin()}", "non-negative")
    if len(weights) != len(values):
        raise InputError(f"{key}.weights: has length {len(weights)}, but there are {len(values)} values")
    if not weights.any():
        raise InputError(f"{key}.weights: are all 0")
    return Spread(key, values[weights > 0], weights[weights > 0] / weights.sum())


def _checked(value: float, key: str, sign: Sign) -> float:
    if value < _LEAST[sign]:
        raise InputError(f"{key}: should be {_least(sign, value)}, not {value:g}")
    return value


def _least(sign: Sign, value: float) -> str:
    return "greater than 0" if sign == "positive" and value <= 0 else f"at least {_LEAST[sign]:g}"
