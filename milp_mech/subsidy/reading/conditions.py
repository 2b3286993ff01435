"""The conditions under `where`, which pick a group's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems, plain
from milp_mech.core.source import suggestion
from milp_mech.core.text import Doubt
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import strictly
from milp_mech.subsidy.reading.values import number
from milp_mech.tables import Table

_LARGEST_SHARE = 2  # fractions up to this may be a workbook's percentages, which it stores without the sign


def is_numeric(condition: Any) -> bool:
    return not all(isinstance(value, str) for value in _listed(plain(condition)))


@dataclass(frozen=True, eq=False)
class Conditions:
    table: Table
    used: Sequence[str]  # the columns that the group reads as numbers
    notes: list[str]

    def select(self, where: Mapping[str, Any], among: Flags, key: str) -> Flags:
        """The rows that meet every condition. A cell must be readable only if it could decide its row."""
        problems, noted = Problems(), len(self.notes)
        met, undecided = {}, {}
        for column, condition in where.items():
            with problems.under():
                test = self._in_range if isinstance(condition, Mapping) else self._among
                met[column], undecided[column] = test(column, plain(condition), f"{key}.{column}")
        possible = np.all([among, *(met[column] | undecided[column] for column in met)], axis=0)
        for column in met:
            with problems.under(f"{key}.{column}"):
                rows = possible & undecided[column]
                if is_numeric(where[column]):
                    self.table.numbers(column, allow_missing=True, rows=rows, peers=self.used)
                elif rows.any():
                    self.table.text(column, allow_missing=True, rows=rows)
        problems.raise_any()
        chosen = np.all([among, *met.values()], axis=0)
        if not chosen.any():
            raise InputError(f"{key}: no row of {self.table.name} meets it", *self.notes[noted:])
        return chosen

    def _in_range(self, column: str, condition: Any, key: str) -> tuple[Flags, Flags]:
        ends = strictly(schemas.Range, condition, key)
        limits = (ends.min, ends.max, ends.above, ends.below)
        values = self._numbers(column, [end for end in limits if end is not None], key)
        chosen = ~np.isnan(values)
        for end, test in zip(limits, (np.greater_equal, np.less_equal, np.greater, np.less), strict=True):
            if end is not None:
                chosen &= test(values, end)
        return chosen, np.isnan(values)

    def _among(self, column: str, condition: Any, key: str) -> tuple[Flags, Flags]:
        """Text is matched as text and numbers as numbers, so "007" and 7 differ."""
        wanted = _listed(condition)
        words = {normalize("NFC", value.strip()) for value in wanted if isinstance(value, str)}
        figures = [
            int(v) if isinstance(v, bool) else number(v, key) for v in wanted if not isinstance(v, str)
        ]
        if figures:
            values = self._numbers(column, figures, key)
            chosen, undecided = np.isin(values, figures), np.isnan(values)
        else:
            chosen, undecided = np.zeros(len(self.table), bool), self.table.errors(column)
        if words:
            cells = self.table.cells(column)
            spellings = {cell for cell in set(cells) if normalize("NFC", cell) in words}
            chosen |= np.fromiter(map(spellings.__contains__, cells), bool, len(cells))
            if not chosen.any():
                hint = suggestion(min(words), sorted(set(cells))[:1000])
                raise InputError(f"{key}: no row of {self.table.name} has {condition!r:.60}{hint}")
        return chosen, undecided & ~chosen

    def _numbers(self, column: str, limits: Sequence[float], key: str) -> Floats:
        """The column, with a check on a limit that seems to count in percent where the column does not."""
        values, in_percent = self.table.readable(column, self.used), self.table.in_percent(column)
        limit, largest = max(limits, key=abs, default=0), np.nanmax(np.abs(values), initial=0)
        are_shares = largest <= _LARGEST_SHARE < abs(limit) <= 100 and (values % 1 > 0).any()
        if are_shares or (in_percent and abs(limit) > max(largest, 1)):
            self.notes.append(
                Doubt(
                    f"{key}: {limit:g} is beyond every value of {column}. A percentage is read as a "
                    f"fraction, so it means {100 * limit:g}%; for {limit:g}%, write {limit / 100:g}."
                )
            )
        return values.round(12) if in_percent else values  # 7% must equal 0.07


def _listed(condition: Any) -> list[Any]:
    return condition if isinstance(condition, list) else [condition]
