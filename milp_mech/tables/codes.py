"""Cells that stand for something else: codes for missing values, such as -9, and the labels of outcomes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.privacy import Personal
from milp_mech.core.schema import plain
from milp_mech.core.text import Doubt
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.tables.header import first_few, loose
from milp_mech.tables.notation import MISSING, is_number, read_number, without_labels
from milp_mech.tables.table import Table

_USUAL = re.compile(r"-?9+([5-9]|\.9+)?|-(\d)\2*|([78])\3+|0")
_MOST_CODES = 9  # at one end of a column, as in -9 to -1
_BAD = re.compile(r"default|\bbad\b|delinq|dlq|charged? ?off|writ\w+ ?off|fraud|\blate\b|overdue|arrears")
_NEGATION = re.compile(r"\b(no|not|non|never|good)\b|no[nt]?default")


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


def read_labels(
    table: Table, column: str, positive: object, key: str, rows: Flags, peers: Sequence[str]
) -> Flags:
    """Which of `rows` have the good outcome: `positive`, which stands under `key`, or else 1."""
    positive = plain(positive)
    if not isinstance(positive, str | int | float | None):
        raise InputError(f"{key} should be one number or text, not {positive!r:.60}")
    good = _outcome(str(1 if positive is None else positive))
    values = table.readable(column, peers)
    if isinstance(good, str) or table.has_words(column) or np.isnan(values[rows]).any():
        values = _worded(table, column, rows, good, named=positive is not None)
        if positive is None:
            held = set(values[rows]) - MISSING
            if len(held & {-1, 0, 1}) > 1 or held <= {-1, 0, 1}:  # so any other cell is a stray one
                table.numbers(column, rows=rows, peers=peers)
            words = _outcomes(table, column, rows)
            raise InputError(f"{table.name}: {column} holds {words}; name the good outcome with {key}")
    else:
        table.numbers(column, rows=rows, peers=peers)
    is_good = values == good
    if positive is not None and not is_good.any():
        raise InputError(
            f"{table.name}: {column} is never {positive!r}, which {key} names; it holds "
            f"{_outcomes(table, column, rows)}"
        )
    bad = rows & ~is_good
    known = bad & np.isin(values, (0, -1)) if positive is None else bad
    wrong = bad & (values != values[known.argmax()]) if known.any() else bad
    if wrong.any():
        first = int(wrong.argmax())
        cell = table.cells(column)[first]
        found = f"{table.place(first)}: {column} is {cell if is_number(cell) else repr(cell):.60}"
        if positive is None and len(set(values[rows])) <= 2:
            raise InputError(
                f"{found}, but should be 0 or 1; labels are 0 and 1, or -1 and 1, unless {key} names the "
                "good outcome"
            )
        raise InputError(
            f"{found}, but should be {'0 or 1' if positive is None else 'one of two outcomes'}; it holds "
            f"{_outcomes(table, column, rows)}. Merge them into two, or list the others under `missing`"
        )
    return is_good[rows]


def name_doubts(column: str, positive: object, key: str) -> Iterator[Doubt]:
    """A check on a column that is named after a bad outcome, if its 1 is taken as good by default."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", column).lower()
    if positive is None and _BAD.search(words) and not _NEGATION.search(words):
        yield Doubt(
            f"{key}: {column} = 1 counts as the good outcome, but the name suggests a bad one. Set {key} to "
            "the value of the good outcome, such as 0."
        )


def _outcome(cell: str) -> float | str:
    number = read_number(without_labels(cell), ".")
    return loose(cell) if number is None else number


def _worded(table: Table, column: str, rows: Flags, good: float | str, *, named: bool) -> np.ndarray:
    """Each row's outcome, be it a number or a word."""
    table.text(column, rows=rows, allow_missing=True)
    cells = table.cells(column)
    outcomes = {cell: _outcome(cell) for cell in set(cells)}
    if named:
        absent = MISSING - {good, "-" if "+" in outcomes else good}
        missing = rows & np.array([outcomes[cell] in absent for cell in cells])
        table.refuse_missing(column, missing, "; write the outcome there, or list that value under `missing`")
    return np.array([outcomes[cell] for cell in cells], object)


def _outcomes(table: Table, column: str, rows: Flags) -> str:
    cells = sorted(set(np.array(table.cells(column), object)[rows]))
    return first_few(cells, 4, 30)
