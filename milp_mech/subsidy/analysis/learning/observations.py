"""The table of observations: one row for each agent in each round."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems
from milp_mech.core.source import suggestion
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.tables import Table, read_table

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = ("round", "action", "group", "units", "discount", "outcome")


class Observations(NamedTuple):
    action: Indices  # the one that is discounted; -1 in round 0
    group: Indices
    features: Floats
    units: Floats
    outcome: Floats

    def take(self, kept: np.ndarray) -> Observations:
        return Observations(
            self.action[kept], self.group[kept], self.features[kept], self.units[kept], self.outcome[kept]
        )

    def to_frame(self, instance: SubsidyInstance) -> DataFrame:
        from pandas import DataFrame

        _check_names(instance)
        return DataFrame(
            {
                "round": np.unique(self.action, return_inverse=True)[1],
                "action": np.array([*instance.action_names, ""], object)[self.action],
                "group": np.array([group.name for group in instance.groups], object)[self.group],
                **dict(zip(instance.attributes, self.features.T, strict=True)),
                "units": self.units,
                "outcome": self.outcome,
            }
        )


def read_observations(instance: SubsidyInstance, source: str | Path | DataFrame) -> Observations:
    _check_names(instance)
    groups = [group.name for group in instance.groups]
    columns = ["action", *["group"] * (len(groups) > 1), *instance.attributes, "outcome"]
    table = read_table(Path(source) if isinstance(source, str) else source, columns)
    table.require(columns)
    problems, numbers = Problems(), {}
    group = np.zeros(len(table), np.intp)
    with problems.under():
        action = _positions(table, "action", ["", *instance.action_names]) - 1
    with problems.under():
        group = _positions(table, "group", groups) if len(groups) > 1 else group
    for name in (*instance.attributes, "outcome"):
        with problems.under():
            numbers[name] = table.numbers(name)
    problems.raise_any()
    outcome = numbers.pop("outcome")
    if instance.classifies:
        _refuse(table, (outcome != 0) & (outcome != 1), "outcome should be 0 or 1")
    units = _units(instance, table, action, group)
    return Observations(action, group, np.column_stack(list(numbers.values())), units, outcome)


def _check_names(instance: SubsidyInstance) -> None:
    if taken := [name for name in instance.attributes if name.casefold() in COLUMNS]:
        raise InputError(f"attributes: {taken[0]!r} names another column of the observations; rename it")


def _positions(table: Table, column: str, names: Sequence[str]) -> Indices:
    cells, place = table.text(column, allow_missing="" in names), {name: i for i, name in enumerate(names)}
    positions = np.array([place.get(cell, -1) for cell in cells], np.intp)
    if (positions < 0).any():
        cell = cells[positions.argmin()]
        _refuse(table, positions < 0, f"the instance has no {column} {cell!r}{suggestion(cell, list(names))}")
    return positions


def _units(instance: SubsidyInstance, table: Table, action: Indices, group: Indices) -> Floats:
    """As claimed; or, where every agent spends its whole budget, from the discount as in the paper."""
    column = "units" if table.has("units") else "discount"
    spends_all = not instance.classifies and instance.cost_power == 1
    if column == "discount" and not (spends_all and table.has(column)):
        raise InputError(f"{table.name}: needs the column units" + ", or else discount" * spends_all)
    values = table.numbers(column, allow_missing=True)
    table.refuse_missing(column, np.isnan(values) & (action >= 0))
    _refuse(table, values < 0, f"{column} should be at least 0")
    _refuse(table, (values > 0) & (action < 0), f"{column} should be 0 or empty where no action is named")
    if column == "discount":
        price = np.array([own.costs for own in instance.groups])[group, action] - values
        _refuse(table, price <= 0, "discount should be below the action's cost")
        values = (instance.budget or 0.0) / price
    return np.where(action < 0, 0.0, values)


def _refuse(table: Table, wrong: np.ndarray, message: str) -> None:
    if wrong.any():
        raise InputError(f"{table.place(wrong.argmax())}: {message}")
