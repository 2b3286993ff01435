"""Populations of one row a person, and how several groups share a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from milp_mech.errors import InputError
from milp_mech.schema import Problems, plain
from milp_mech.source import suggestion
from milp_mech.subsidy.piecewise import Floats
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.context import Context, strictly, under
from milp_mech.subsidy.reading.values import number
from milp_mech.tables import Table

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a table that belong to a group. Other rows may have missing values."""

    table: Table
    chosen: Mask

    def numbers(self, column: str) -> Floats:
        values = self.table.numbers(column, allow_missing=True)
        self.table.refuse_missing(column, np.isnan(values) & self.chosen)
        values = values[self.chosen]
        self.refuse(column, values, np.abs(values) > schemas.LARGEST, f"at most {schemas.LARGEST:g} in size")
        return values

    def labels(self, column: str) -> Floats:
        """Outcomes as 0 and 1. They may be written as -1 and 1."""
        values = self.numbers(column)
        negative = -1 if (values == -1).any() and not (values == 0).any() else 0
        self.refuse(column, values, (values != 1) & (values != negative), "0 or 1")
        return np.maximum(values, 0)

    def refuse(self, column: str, values: Floats, wrong: Mask, expected: str) -> None:
        if wrong.any():
            place = self.table.place(np.flatnonzero(self.chosen)[wrong.argmax()])
            raise InputError(f"{place}: {column} is {values[wrong][0]:g}, but should be {expected}")


def read_rows(
    spec: schemas.Rows, key: str, context: Context, columns: Sequence[str]
) -> tuple[Floats, Floats, Selection]:
    """The attributes and weights of a group's rows."""
    where = {} if spec.where is None else spec.where
    if not isinstance(where, Mapping) or not all(isinstance(column, str) for column in where):
        raise InputError(f"{key}.where: should be a table of columns, such as {{ age = {{ max = 40 }} }}")
    table = context.table(spec, key, [*columns, *filter(None, [spec.weight]), *where])
    rows = Selection(table, _select(table, where, f"{key}.where"))
    problems, values, weights = Problems(), [], np.ones(int(rows.chosen.sum()))
    for column in columns:
        with problems.under(f"{key}.attributes"):
            values.append(rows.numbers(column))
    if spec.weight is not None:
        with problems.under(f"{key}.weight"):
            weights = rows.numbers(spec.weight)
            rows.refuse(spec.weight, weights, weights < 0, "at least 0")
            if not weights.any():
                raise InputError(f"{spec.weight} is 0 in every row of the group")
    problems.raise_any()
    return np.column_stack(values), weights, rows


def check_cover(selections: Mapping[str, Selection], context: Context) -> None:
    """Refuse groups that share a row, and report the rows that are in no group."""
    names = list(selections)
    owners = {rows.table: np.full(len(rows.table), -1) for rows in selections.values()}
    for index, (name, rows) in enumerate(selections.items()):
        owner = owners[rows.table]
        if (shared := rows.chosen & (owner >= 0)).any():
            first = int(shared.argmax())
            context.problems.add(
                f"groups.{name}.population.where",
                f"overlaps the group {names[owner[first]]!r} ({shared.sum():,} of its rows, from "
                f"{rows.table.place(first)}); each row may belong to one group",
            )
        owner[rows.chosen] = index
    for table, owner in owners.items():
        if (left := owner < 0).any():
            context.notes.append(
                f"{table.name}: in no group, and so left out: {left.sum():,} of {len(table):,} rows "
                f"(the first is row {table.row_numbers[left.argmax()]})."
            )


def _select(table: Table, where: Mapping[str, Any], key: str) -> Mask:
    problems, chosen = Problems(), np.ones(len(table), bool)
    for column, condition in where.items():
        with problems.under():
            test = _in_range if isinstance(condition, Mapping) else _among
            chosen &= test(table, column, plain(condition), f"{key}.{column}")
    problems.raise_any()
    if not chosen.any():
        raise InputError(f"{key}: no row of {table.name} meets it")
    return chosen


def _in_range(table: Table, column: str, condition: Any, key: str) -> Mask:
    ends = strictly(schemas.Range, condition, key)
    values = _numbers(table, column, key)
    chosen = ~np.isnan(values)
    tests = (np.greater_equal, np.less_equal, np.greater, np.less)
    for end, test in zip((ends.min, ends.max, ends.above, ends.below), tests, strict=True):
        if end is not None:
            chosen &= test(values, end)
    return chosen


def _among(table: Table, column: str, condition: Any, key: str) -> Mask:
    """Text is matched as text and numbers as numbers, so "007" and 7 differ."""
    wanted = condition if isinstance(condition, list) else [condition]
    words = {normalize("NFC", value.strip()) for value in wanted if isinstance(value, str)}
    figures = [int(v) if isinstance(v, bool) else number(v, key) for v in wanted if not isinstance(v, str)]
    chosen = np.isin(_numbers(table, column, key), figures) if figures else np.zeros(len(table), bool)
    if words:
        cells = table.text(column, allow_missing=True).tolist()
        spellings = {cell for cell in set(cells) if normalize("NFC", cell) in words}
        chosen |= np.fromiter(map(spellings.__contains__, cells), bool, len(cells))
        if not chosen.any():
            hint = suggestion(min(words), sorted(set(cells))[:1000])
            raise InputError(f"{key}: no row of {table.name} has {condition!r:.60}{hint}")
    return chosen


def _numbers(table: Table, column: str, key: str) -> Floats:
    try:
        return table.numbers(column, allow_missing=True)
    except InputError as error:
        raise under(key, error) from None
