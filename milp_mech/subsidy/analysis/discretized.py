"""The piecewise-linear data of an instance, for people to read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable, source_of
from milp_mech.core.source import Problem
from milp_mech.core.text import Cell, Table, render
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.reading import load

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = ("group", "pieces", "atoms", "population_error", "knots", "likelihood_error")


@dataclass(frozen=True, eq=False, repr=False)
class Discretization:
    """Each group's `population` and `likelihood`, by name. `instance` solves with exactly these."""

    instance: SubsidyInstance

    @property
    def groups(self) -> Mapping[str, Group]:
        return {group.name: group for group in self.instance.groups}

    def __getitem__(self, name: str) -> Group:
        return self.groups[name]

    def to_frame(self) -> DataFrame:
        """The sizes and errors, one row a group."""
        import pandas as pd

        return pd.DataFrame(map(_row, self.instance.groups), columns=_COLUMNS).set_index("group")

    def __repr__(self) -> str:
        header = [column.replace("_", " ") for column in _COLUMNS]
        notes = [f"Note: {note}" for note in self.instance.notes]
        return render([Table(header, [_row(group) for group in self.instance.groups]), *notes])


def discretize(instance: Loadable, tolerance: float | None = None) -> Discretization:
    """The data that the game and the models read. `tolerance` replaces the instance's own."""
    source = source_of(instance)
    if source.problem not in (Problem.CLASSIFICATION, Problem.REGRESSION):
        raise InputError(f"problem: {source.problem} has nothing to discretize")
    if tolerance is None and isinstance(instance, SubsidyInstance):
        return Discretization(instance)
    return Discretization(load(source.with_overrides({} if tolerance is None else {"tolerance": tolerance})))


def _row(group: Group) -> list[Cell]:
    people, curve = group.population, group.likelihood
    fit = [None, None] if curve is None else [len(curve.x), curve.error]
    return [group.name, len(people.mass), int(people.is_atom.sum()), people.error, *fit]
