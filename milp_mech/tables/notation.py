"""Numbers as people write them: 1,234.5 and 1.234,5 and 98.5% and ($12)."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019\uff0e", "--   '.", "$€£¥")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '])\d{{3}}(?:(?P=gap)\d{{3}})*|\d*"
    return re.compile(
        rf"(?P<sign>[+-]?) ?(?P<whole>{whole})(?:[{decimal}](?P<part>\d*))?(?P<power>[eE][+-]?\d+)? ?%?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(cell: str, mark: str) -> float | None:
    """The number in a cell whose decimal mark is `mark`, without regard to a percent sign."""
    text = cell.translate(_PLAIN).strip().removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    match = _PATTERNS[mark].fullmatch(text)
    if not match or not (match["whole"] or match["part"]):
        return _TRUTH.get(text.lower())
    whole = match["whole"].replace(match["gap"] or " ", "")
    return float(f"{match['sign']}{whole}.{match['part'] or 0}{match['power'] or ''}")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that is a number under one mark only: 0,5 is, and 1,234 is not."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _PATTERNS if read_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def first_ambiguous(cells: Sequence[str]) -> int | None:
    """The first cell whose value depends on the decimal mark."""
    marked = (index for index, cell in enumerate(cells) if "." in cell or "," in cell)
    return next((i for i in marked if read_number(cells[i], ".") != read_number(cells[i], ",")), None)


def read_numbers(joined: str, separator: str, mark: str) -> NDArray[np.float64]:
    """The numbers in cells joined by `separator`, with NaN for each cell that holds none."""
    if "_" not in joined and ("," if mark == "." else ".") not in joined:
        with suppress(ValueError):
            plain = f"{joined}{separator}".replace(mark, ".").replace(f"%{separator}", separator)
            return np.array([cell or "nan" for cell in plain.split(separator)[:-1]], float)
    cells = joined.split(separator)
    values = {cell: read_number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells], float)
