"""What every family's instance has."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from milp_mech.core.source import Problem, Source, read_source


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Instance:
    """A checked problem. Each family adds its own data."""

    problem: Problem
    source: Source
    tables: tuple[Path, ...] = ()  # the data files that were read
    notes: tuple[str, ...] = ()  # what the reader should tell the user, such as rows in no group

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files that no output may overwrite."""
        return self.tables if self.source.path is None else (self.source.path, *self.tables)

    def __repr__(self) -> str:
        return f"<{self.problem} instance {self.name!r}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Frozen, so a cloned Pyomo model can share it.
        return self


Loadable = Instance | str | Path | Mapping[str, Any]


def source_of(instance: Loadable) -> Source:
    return instance.source if isinstance(instance, Instance) else read_source(instance)
