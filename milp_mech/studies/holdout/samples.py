"""An instance on some of its rows. It is loaded afresh, so each fit sees those rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.random import Generator
from pandas import DataFrame

from milp_mech.core.errors import InputError, Problems
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.reading.attributes import fitted_columns, is_fit
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.populations import Finite, read_population
from milp_mech.tables.header import loose

_WEIGHT = "(weight of the row)"
_FEWEST_ROWS = 2  # of a group, on each side


@dataclass(frozen=True, eq=False)
class Sample:
    whole: SubsidyInstance
    rows: Mapping[str, DataFrame]  # by group: the attributes, the outcomes and the weight

    @classmethod
    def of(cls, instance: SubsidyInstance) -> Self:
        context, problems, rows = Context(instance.source), Problems(), {}
        for name in instance.source.spec["groups"]:
            with problems.under("holdout"):
                rows[name] = _rows_of(instance, name, context)
        problems.raise_any()
        return cls(instance, rows)

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The rows to design on, and that share of each group's rows to hold out."""
        kept, held = {}, {}
        for name, rows in self.rows.items():
            count = round(share * len(rows))
            if min(count, len(rows) - count) < _FEWEST_ROWS:
                raise InputError(
                    f"holdout: {share:g} of the {len(rows):,} rows of {name} leaves fewer than "
                    f"{_FEWEST_ROWS} on one side"
                )
            order = np.random.default_rng([seed, crc32(name.encode())]).permutation(len(rows))
            held[name], kept[name] = rows.take(order[:count]), rows.take(order[count:])
        return replace(self, rows=kept), replace(self, rows=held)

    def resampled(self, rng: Generator) -> Self:
        """As many rows of each group, drawn with replacement."""
        drawn = {
            name: rows.take(rng.integers(len(rows), size=len(rows)))
            for name, rows in sorted(self.rows.items())
        }
        return replace(self, rows=drawn)

    def instance(self, changes: Mapping[str, object] | None = None) -> SubsidyInstance:
        """The groups keep their shares of the whole."""
        source, attributes = self.whole.source, list(self.whole.attributes)
        spec = {**source.spec, "attributes": attributes, **(changes or {})}
        spec["quality"] = _on_labels(spec["quality"])
        spec["groups"] = {
            group.name: {
                **spec["groups"][group.name],
                "likelihood": _on_labels(spec["groups"][group.name].get("likelihood")),
                "share": group.share,
                "population": {
                    "file": self.rows[group.name],
                    "attributes": attributes,
                    "weight": _WEIGHT,
                    "missing": [],
                },
            }
            for group in self.whole.groups
        }
        return load(replace(source, spec=spec))

    def checked(self, side: str, changes: Mapping[str, object] | None = None) -> SubsidyInstance:
        """The instance, with errors that say which `side` of the split could not be fitted."""
        try:
            return self.instance(changes)
        except InputError as error:
            place = f"holdout: on the {len(self):,} {side} rows"
            raise InputError(*(f"{place}, {problem}" for problem in error.problems)) from None


def _on_labels(part: Any) -> Any:
    """A sample's rows hold 1 for the good outcome, whatever the file holds."""
    return {**part, "positive": 1} if is_fit(part) and part.get("positive") is not None else part


def _rows_of(instance: SubsidyInstance, name: str, context: Context) -> DataFrame:
    """Sorted, so that the order of the file does not decide the split."""
    spec, key = instance.source.spec["groups"][name], f"groups.{name}.population"
    fits = instance.source.spec["quality"], spec.get("likelihood")
    people = read_population(spec["population"], key, context, instance.attributes, fitted_columns(*fits))
    if not isinstance(people, Finite) or people.rows is None:
        raise InputError(f"{key} should be rows, such as {{ file = ..., attributes = [...] }}")
    columns = {}
    for fit in filter(is_fit, fits):
        if not instance.classifies:
            columns[fit["fit"]] = people.rows.numbers(fit["fit"])
        elif loose(fit["fit"]) not in map(loose, columns):  # a likelihood follows quality's good outcome
            columns[fit["fit"]] = people.rows.labels(fit["fit"], fit.get("positive"), "positive")
    columns |= dict(zip(instance.attributes, people.points.T, strict=True)) | {_WEIGHT: people.weights}
    order = np.lexsort(list(columns.values()))
    return DataFrame(columns).take(order[people.weights[order] > 0])
