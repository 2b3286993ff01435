"""A column of two outcomes, of which the user may name the good one."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from milp_mech.errors import InputError
from milp_mech.schema import plain
from milp_mech.tables.figures import Flags
from milp_mech.tables.header import loose
from milp_mech.tables.notation import MISSING, is_number, read_number
from milp_mech.tables.table import Table
from milp_mech.text import Doubt

_BAD = re.compile(r"default|\bbad\b|delinq|dlq|charged? ?off|writ\w+ ?off|fraud|\blate\b|overdue|arrears")
_NEGATION = re.compile(r"\b(no|not|non|never|good)\b|no[nt]?default")


def read_labels(
    table: Table, column: str, positive: Any, key: str, rows: Flags, peers: Sequence[str]
) -> Flags:
    """Which of `rows` have the good outcome: `positive`, which stands under `key`, or else 1."""
    positive = plain(positive)
    if not isinstance(positive, str | int | float | None):
        raise InputError(f"{key} should be one number or text, not {positive!r:.60}")
    good: Any = read_number(positive, ".") if isinstance(positive, str) else positive
    if positive is not None and good is None:
        table.text(column, rows=rows)
        cells = table.cells(column)
        spellings = {cell: loose(cell) for cell in set(cells)}
        values, good = np.array([spellings[cell] for cell in cells], object), loose(str(positive))
        table.refuse_missing(column, rows & np.isin(values, list(MISSING - {good})))
    else:
        values = table.readable(column, peers)
        if (
            np.isnan(values[rows]).all()
            and not table.errors(column).any()
            and (words := _outcomes(table, column, rows))
        ):
            raise InputError(f"{table.name}: {column} holds {words}; name the good outcome with {key}")
        table.numbers(column, rows=rows, peers=peers)
    is_good = values == (1 if positive is None else good)
    if positive is not None and not is_good.any():
        raise InputError(
            f"{table.name}: {column} is never {positive!r}, which {key} names; it holds "
            f"{_outcomes(table, column, rows)}"
        )
    bad = rows & ~is_good
    known = bad & np.isin(values, (0, -1)) if positive is None else bad
    if (wrong := bad & (values != values[known.argmax()]) if known.any() else bad).any():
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


def name_doubts(column: str, positive: Any, key: str) -> Iterator[Doubt]:
    """A check on a column that is named after a bad outcome, if its 1 is taken as good by default."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", column).lower()
    if positive is None and _BAD.search(words) and not _NEGATION.search(words):
        yield Doubt(
            f"{key}: {column} = 1 counts as the good outcome, but the name suggests a bad one. Set {key} to "
            "the value of the good outcome, such as 0."
        )


def _outcomes(table: Table, column: str, rows: Flags) -> str:
    cells = sorted(
        {cell for cell in np.array(table.cells(column), object)[rows] if cell.lower() not in MISSING}
    )
    return ", ".join(f"{cell!r:.30}" for cell in cells[:4]) + ", ..." * (len(cells) > 4)
