"""Populations of one row a person, and how several groups share a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems
from milp_mech.subsidy.reading import schemas
from milp_mech.subsidy.reading.conditions import Conditions, is_numeric
from milp_mech.subsidy.reading.context import Context
from milp_mech.tables import Table
from milp_mech.tables.codes import code_doubts, left_out
from milp_mech.tables.labels import read_labels


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a table that belong to a group. Other rows may hold anything."""

    table: Table
    chosen: Flags
    coded: Flags  # the rows that a code for a missing value keeps out
    missing: Any  # those codes, as stated
    used: Sequence[str]  # the columns that are read as numbers

    def numbers(self, column: str) -> Floats:
        values = self.table.numbers(column, rows=self.chosen, peers=self.used)[self.chosen]
        self.refuse(column, values, np.abs(values) > schemas.LARGEST, f"at most {schemas.LARGEST:g} in size")
        return values

    def labels(self, column: str, positive: Any, key: str) -> Floats:
        """1 for the good outcome, which `key` names, and 0 for the other."""
        return read_labels(self.table, column, positive, key, self.chosen, self.used).astype(float)

    def refuse(self, column: str, values: Floats, wrong: Flags, expected: str) -> None:
        if wrong.any():
            place = self.table.place(np.flatnonzero(self.chosen)[wrong.argmax()])
            raise InputError(f"{place}: {column} is {values[wrong][0]:g}, but should be {expected}")


def read_rows(
    spec: schemas.Rows, key: str, context: Context, columns: Sequence[str], outcomes: Sequence[str]
) -> tuple[Floats, Floats, Selection]:
    """The attributes and weights of a group's rows. `outcomes` are the columns that fits will read."""
    where = {} if spec.where is None else spec.where
    if not isinstance(where, Mapping) or not all(isinstance(column, str) for column in where):
        raise InputError(f"{key}.where: should be a table of columns, such as {{ age = {{ max = 40 }} }}")
    stated = [*columns, *filter(None, [spec.weight])]
    table = context.table(spec, key, [*stated, *where])
    numeric = [column for column, condition in where.items() if is_numeric(condition)]
    used = list(dict.fromkeys([*stated, *filter(table.has, outcomes), *numeric]))
    coded = context.coded(table, spec, key, used, list(where))
    chosen = Conditions(table, used, context.notes).select(where, ~coded, f"{key}.where")
    rows = Selection(table, chosen, coded, spec.missing, used)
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
        sharing = [rows for rows in selections.values() if rows.table is table]
        coded = np.any([rows.coded for rows in sharing], axis=0) & (owner < 0)
        context.notes += [*left_out(table, coded), *left_out(table, (owner < 0) & ~coded, "in no group")]
        _notice_codes(table, sharing, context)


def _notice_codes(table: Table, sharing: Sequence[Selection], context: Context) -> None:
    """Each column is judged once, on the rows of all the groups that read it."""
    for column in dict.fromkeys(column for rows in sharing for column in rows.used):
        readers = [rows for rows in sharing if column in rows.used]
        chosen = np.any([rows.chosen for rows in readers], axis=0)
        values = table.readable(column, readers[0].used)[chosen]
        context.notes += code_doubts(table, readers[0].missing, column, values[np.isfinite(values)])
