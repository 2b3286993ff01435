"""Populations of one row a person: the rows that `where` picks, and how groups share a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from milp_mech.core.errors import InputError, Problems, prefixed, suggestion
from milp_mech.core.schema import plain
from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.schemas import LARGEST, SCORE, RangeSpec, RowsSpec
from milp_mech.subsidy.reading.values import number
from milp_mech.tables import Table
from milp_mech.tables.codes import as_list, code_doubts, coded_rows, left_out
from milp_mech.tables.labels import read_labels

_LARGEST_SHARE = 2  # fractions up to this may be a workbook's percentages, which it stores without the sign
RANGE_TESTS = {"min": np.greater_equal, "max": np.less_equal, "above": np.greater, "below": np.less}


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a table that belong to a group. Other rows may hold anything."""

    table: Table
    chosen: Flags
    coded: Flags  # the rows that a code for a missing value keeps out
    missing: object  # those codes, as stated
    used: Sequence[str]  # the columns that are read as numbers
    attributes: Sequence[str]  # the column of each
    id: str | None
    band: Mapping[str, float] | None  # the tests of the rule's score, until `chosen` has passed them

    def place(self, index: int | np.integer) -> str:
        """Of one of the group's rows."""
        return self.table.place(np.flatnonzero(self.chosen)[index])

    def numbers(self, column: str) -> Floats:
        values = self.table.numbers(column, rows=self.chosen, peers=self.used)[self.chosen]
        self.refuse(column, values, np.abs(values) > LARGEST, f"at most {LARGEST:g} in size")
        return values

    def labels(self, column: str, positive: object, key: str) -> Floats:
        """1 for the good outcome, which `key` names, and 0 for the other."""
        return read_labels(self.table, column, positive, key, self.chosen, self.used).astype(float)

    def refuse(self, column: str, values: Floats, wrong: Flags, expected: str) -> None:
        if wrong.any():
            place = self.place(wrong.argmax())
            raise InputError(f"{place}: {column} is {values[wrong][0]:g}, but should be {expected}")


@dataclass(frozen=True, eq=False)
class Ids(Sequence[Any]):
    """What identifies each of a group's rows. It is read when it is first asked for."""

    rows: Selection

    @cached_property
    def _values(self) -> NDArray[Any]:
        return self.rows.table.identifiers(self.rows.id)[self.rows.chosen]

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.tolist())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype, copy=copy)


def read_rows(
    spec: RowsSpec, key: str, context: Context, columns: Sequence[str], outcomes: Sequence[str]
) -> tuple[Floats, Floats, Selection]:
    """The attributes and weights of a group's rows. `outcomes` are the other columns that will be read."""
    where = {} if spec.where is None else spec.where
    if not isinstance(where, Mapping) or not all(isinstance(column, str) for column in where):
        raise InputError(f"{key}.where: should be a table of columns, such as {{ age = {{ max = 40 }} }}")
    stated = [*columns, *filter(None, [spec.weight])]
    table = context.table(spec, key, [*stated, *(column for column in where if column != SCORE)])
    band = None
    if SCORE in where and not table.has(SCORE):
        band = parse_shallow(RangeSpec, where[SCORE], f"{key}.where.{SCORE}").model_dump(exclude_none=True)
        where = {column: condition for column, condition in where.items() if column != SCORE}
    with prefixed(f"{key}.id"):
        table.require([] if spec.id in (None, table.index_name) else [str(spec.id)])
    numeric = [column for column, condition in where.items() if _is_numeric(condition)]
    used = list(dict.fromkeys([*stated, *filter(table.has, outcomes), *numeric]))
    with prefixed(f"{key}.missing"):
        coded = coded_rows(table, spec.missing, used, list(where))
    chosen = _RowFilter(table, used, context).select(where, ~coded, f"{key}.where")
    rows = Selection(table, chosen, coded, spec.missing, used, columns, spec.id, band)
    problems, values = Problems(), []
    weights = np.ones(int(chosen.sum()))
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


@dataclass(frozen=True, eq=False)
class _RowFilter:
    """The conditions under `where`. Each test gives the rows that meet it, and those it cannot judge."""

    table: Table
    used: Sequence[str]  # the columns that the group reads as numbers
    context: Context

    def select(self, where: Mapping[str, object], among: Flags, key: str) -> Flags:
        """The rows that meet every condition. A cell must be readable only if it could decide its row."""
        problems, noted = Problems(), len(self.context.notes)
        met, undecided = {}, {}
        for column, condition in where.items():
            with problems.under():
                test = self._in_range if isinstance(condition, Mapping) else self._among
                met[column], undecided[column] = test(column, plain(condition), f"{key}.{column}")
        possible = np.all([among, *(met[column] | undecided[column] for column in met)], axis=0)
        for column in met:
            with problems.under(f"{key}.{column}"):
                rows = possible & undecided[column]
                if _is_numeric(where[column]):
                    self.table.numbers(column, allow_missing=True, rows=rows, peers=self.used)
                elif rows.any():
                    self.table.text(column, allow_missing=True, rows=rows)
        problems.raise_any()
        chosen = np.all([among, *met.values()], axis=0)
        if not chosen.any():
            raise InputError(f"{key}: no row of {self.table.name} meets it", *self.context.notes[noted:])
        return chosen

    def _in_range(self, column: str, condition: object, key: str) -> tuple[Flags, Flags]:
        ends = parse_shallow(RangeSpec, condition, key).model_dump(exclude_none=True)
        values = self._numbers(column, list(ends.values()), key)
        met = [RANGE_TESTS[name](values, end) for name, end in ends.items()]
        return np.all([~np.isnan(values), *met], axis=0), np.isnan(values)

    def _among(self, column: str, condition: object, key: str) -> tuple[Flags, Flags]:
        """Text is matched as text and numbers as numbers, so "007" and 7 differ."""
        wanted = as_list(condition)
        words = {normalize("NFC", value.strip()) for value in wanted if isinstance(value, str)}
        others = [value for value in wanted if not isinstance(value, str)]
        figures = [int(value) if isinstance(value, bool) else number(value, key) for value in others]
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
            self.context.doubt(
                f"{key}: {limit:g} is beyond every value of {column}. A percentage is read as a "
                f"fraction, so it means {100 * limit:g}%; for {limit:g}%, write {limit / 100:g}."
            )
        return values.round(12) if in_percent else values  # 7% must equal 0.07


def _is_numeric(condition: object) -> bool:
    return not all(isinstance(value, str) for value in as_list(condition))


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
