"""Codes for missing values, such as -9 or 9999: those that the user declares, and those that stand out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.privacy import Personal
from milp_mech.core.schema import plain
from milp_mech.core.text import Doubt
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.tables.header import loose
from milp_mech.tables.notation import read_number
from milp_mech.tables.table import Table

_USUAL = re.compile(r"-?9+([5-9]|\.9+)?|-(\d)\2*|([78])\3+|0")
_MOST_CODES = 9  # at one end of a column, as in -9 to -1


class _PersonalDoubt(Personal, Doubt):
    """A value that stands out may identify a person."""


def coded_rows(table: Table, missing: object, numeric: Sequence[str], others: Sequence[str] = ()) -> Flags:
    """The rows with a code in one of these columns. `missing` is a list, or a table of lists by column."""
    if isinstance(missing, Mapping):
        table.require(list(map(str, missing)))
    coded = np.zeros(len(table), bool)
    for column in dict.fromkeys([*numeric, *others]):
        codes = _codes(missing, column) or []
        numbers = [read_number(code, ".") if isinstance(code, str) else code for code in codes]
        if figures := [number for number in numbers if number is not None]:
            coded |= np.isin(_as_written(table, column, table.readable(column, numeric)), figures)
        if words := {str(code).strip().casefold() for code in codes}:
            coded |= np.array([cell.casefold() in words for cell in table.cells(column)], bool)
    if len(table) and coded.all():
        raise InputError(f"every row of {table.name} holds one of these codes")
    return coded


def left_out(table: Table, rows: Flags, why: str = "with a code for a missing value") -> Iterator[str]:
    if rows.any():
        yield (
            f"{table.name}: {why}, and so left out: {rows.sum():,} of {len(table):,} rows "
            f"(the first is row {table.row_numbers[rows.argmax()]})."
        )


def code_doubts(table: Table, missing: object, column: str, values: Floats) -> Iterator[Doubt]:
    """A check on values that stand far from the rest, unless the user says that the column has no codes."""
    values = _as_written(table, column, values)
    if _codes(missing, column) == [] or not (codes := _standing_out(values)):
        return
    held, listed = np.isin(values, codes), ", ".join(f"{code:.15g}" for code in codes)
    key = column if re.fullmatch(r"[\w-]+", column, re.ASCII) else f'"{column}"'
    yield _PersonalDoubt(
        f"{table.name}: {column} is {listed} in {held.sum():,} of {len(values):,} rows, far from its other "
        f"values ({values[~held].min():g} to {values[~held].max():g}), and counts as a number. If that is a "
        f"code for a missing value, set missing = {{ {key} = [{listed}] }} beside `file` to leave those rows "
        f"out. If it is real, set missing = {{ {key} = [] }}.",
        Doubt(f"{table.name}: {column} has values far from the rest, which may be codes for missing values."),
    )


def _as_written(table: Table, column: str, values: Floats) -> Floats:
    return (values * 100).round(9) if table.in_percent(column) else values


def as_list(stated: object) -> list[Any]:
    """A key that takes a list also takes a single value."""
    return values if isinstance(values := plain(stated), list) else [values]


def _codes(missing: object, column: str) -> list[str | float] | None:
    """None where nothing is declared."""
    if isinstance(missing, Mapping):
        missing = next((codes for name, codes in missing.items() if loose(str(name)) == loose(column)), None)
    if missing is None:
        return None
    codes = as_list(missing)
    if wrong := [code for code in codes if type(code) not in (str, int, float)]:
        raise InputError(f'should list numbers or text, such as [-9, "unknown"], not {wrong[0]!r:.60}')
    return codes


def _standing_out(values: Floats) -> list[float]:
    """The values at either end that a gap parts from the rest."""
    if not len(values) or all(end % 1 and not _is_usual(end) for end in (values.min(), values.max())):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    for _ in range(4):  # each end twice, since a code hides any that is less far out
        sizes = range(1, min(_MOST_CODES, len(distinct) - 2) + 1)
        size = next((size for size in sizes if _are_codes(distinct, counts, size)), 0)
        found += distinct[:size].tolist()
        distinct, counts = distinct[size:][::-1], counts[size:][::-1]
    return sorted(found)


def _is_usual(code: float) -> bool:
    return bool(_USUAL.fullmatch(f"{code:.15g}"))


def _are_codes(distinct: Floats, counts: Indices, size: int) -> bool:
    codes, rest = distinct[:size], distinct[size:]
    gap, span = abs(rest[0] - codes[-1]), abs(rest[-1] - rest[0])
    repeated = counts[:size].sum() > 1
    if not all(map(_is_usual, codes)):
        return repeated and size == 1 and not codes[0] % 1 and len(rest) >= 5 and gap > 3 * span
    step = np.median(np.abs(np.diff(rest)))
    only_negatives = codes.max() < 0 <= rest.min()
    if len(rest) < 5:  # so few values say little about their range
        return bool(gap > 5 * (step if only_negatives else span) and codes.all())
    if (only_negatives and (repeated or codes.min() <= -9)) or abs(codes[-1]) >= 999:
        # Such values are odd at any distance, unless they go on in the others' steps, as in -1, 0, 1, 2.
        return gap > 2 * step or (only_negatives and gap != step and len(rest) >= 20)
    return gap > (0.5 if repeated or abs(codes[-1]) > 9 else 2) * span
