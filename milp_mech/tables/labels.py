"""A column of two outcomes, of which the user may name the good one."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.schema import plain
from milp_mech.core.text import Doubt
from milp_mech.core.types import Flags
from milp_mech.tables.header import first_few, loose
from milp_mech.tables.notation import MISSING, is_number, read_number, without_labels
from milp_mech.tables.table import Table

_BAD = re.compile(r"default|\bbad\b|delinq|dlq|charged? ?off|writ\w+ ?off|fraud|\blate\b|overdue|arrears")
_NEGATION = re.compile(r"\b(no|not|non|never|good)\b|no[nt]?default")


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
