"""Answers about an instance that are not solutions of it."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from milp_mech.core.answer import Answer
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable, source_of
from milp_mech.core.plotting import COLOURS, plain_axes, short
from milp_mech.core.provenance import Recipe
from milp_mech.core.scored import FORMAT
from milp_mech.core.source import Problem
from milp_mech.core.text import Block, Cell, render
from milp_mech.core.types import DataFrame, Figure, data_frame
from milp_mech.subsidy.analysis.describe.words import rows_table
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.reading import load

MOST_BARS = 30
_PROBLEMS = (Problem.CLASSIFICATION, Problem.REGRESSION)


def load_subsidy(instance: Loadable, task: str) -> SubsidyInstance:
    source = source_of(instance)
    if source.problem not in _PROBLEMS:
        raise InputError(f"problem: {task} needs classification or regression, not {source.problem}")
    return instance if isinstance(instance, SubsidyInstance) else load(source)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Answer):
    command: ClassVar[str]
    instance: SubsidyInstance

    @abstractmethod
    def details(self) -> dict[str, Any]: ...

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]: ...

    @property
    def title(self) -> str:
        return f"{self.instance.name}: {self.command}"

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.instance.inputs

    def text_blocks(self) -> list[Block]:
        return [*self.blocks(), *(f"Note: {note}" for note in self.instance.notes)]

    def recipe(self) -> Recipe:
        return Recipe(self.command, [self.instance])

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **self.details(), "notes": list(self.instance.notes)}

    def to_frame(self) -> DataFrame:
        return data_frame(self.rows())


def draw_bars(
    figure: Figure, rows: list[dict[str, Any]], labels: tuple[str, ...], value: str, error: str | None = None
) -> None:
    """One bar for each of the first rows, named by its `labels` columns."""
    axes, shown = plain_axes(figure.subplots()), rows[:MOST_BARS]
    errors = None if error is None else [row[error] for row in shown]
    axes.barh(range(len(shown)), [row[value] for row in shown], xerr=errors, color=COLOURS[0])
    axes.set_yticks(range(len(shown)), [short(", ".join(row[key] for key in labels)) for row in shown])
    part = f" (the first {len(shown)} of {len(rows)})" if len(shown) < len(rows) else ""
    axes.set_xlabel(value.replace("_", " ") + part)
    axes.invert_yaxis()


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
        return data_frame(map(_sizes, self.instance.groups)).set_index("group")

    def __repr__(self) -> str:
        notes = [f"Note: {note}" for note in self.instance.notes]
        return render([rows_table([_sizes(group) for group in self.instance.groups]), *notes])


def discretize(instance: Loadable, tolerance: float | None = None) -> Discretization:
    """The data that the game and the models read. `tolerance` replaces the instance's own."""
    source = source_of(instance)
    if source.problem not in _PROBLEMS:
        raise InputError(f"problem: {source.problem} has nothing to discretize")
    if tolerance is None and isinstance(instance, SubsidyInstance):
        return Discretization(instance)
    return Discretization(load(source.with_overrides({} if tolerance is None else {"tolerance": tolerance})))


def _sizes(group: Group) -> dict[str, Cell]:
    people, curve = group.population, group.likelihood
    return {
        "group": group.name,
        "pieces": len(people.mass),
        "atoms": int(people.is_atom.sum()),
        "population_error": people.error,
        "knots": len(curve.x) if curve else None,
        "likelihood_error": curve.error if curve else None,
    }
