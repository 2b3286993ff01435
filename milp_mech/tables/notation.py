"""Numbers as people write them: 1,234.5 and 1.234,5 and 98.5% and ($12)."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

# A column of text is one string, a tenth the size of a list of cells. No cell holds this character.
JOINT = "\0"
MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
UNCALCULATED = "#FORMULA!"  # stands for a formula that was saved with no value
ERRORS = dict.fromkeys(
    ("#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    "a spreadsheet's error, and not a finite number or a name; correct the formula",
) | {UNCALCULATED: "a formula with no value; open the workbook in a spreadsheet, and save it again"}
# The words after a score, as in "6: fair" or "8 (top 50%)". Any number but a percentage may be another score.
_SCORE, _LABEL = r" *[+\-\u2212]?\d{1,3}(?:[.,]\d\d?)?", r"(?: *[:(=]| +[-\u2013] ) *[^\W\d_]"
_LABELLED = re.compile(rf"(?<![^\0])({_SCORE}){_LABEL}(?:[^\0\d]|\d+(?:\.\d+)? ?%)*+(?![^\0])")
SEVERAL = re.compile(rf"{_SCORE}(?:(?:\s*[,;|&\s]{_SCORE})+$|{_LABEL}\D*\d)")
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


def is_number(cell: str) -> bool:
    return any(read_number(cell, mark) is not None for mark in _PATTERNS)


def is_ambiguous(cell: str) -> bool:
    """Whether the value depends on the decimal mark."""
    return ("." in cell or "," in cell) and read_number(cell, ".") != read_number(cell, ",")


def without_labels(joined: str) -> str:
    return _LABELLED.sub(r"\1", joined) if any(sign in joined for sign in (*":(=\u2013", " - ")) else joined


def read_numbers(joined: str, mark: str) -> NDArray[np.float64]:
    """The numbers in joined cells, with NaN for each cell that holds none."""
    if "_" not in joined and ("," if mark == "." else ".") not in joined:
        with suppress(ValueError):
            plain = f"{joined}{JOINT}".replace(mark, ".").replace(f"%{JOINT}", JOINT)
            return np.array([cell or "nan" for cell in plain.split(JOINT)[:-1]], float)
    cells = joined.split(JOINT)
    values = {cell: read_number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells], float)
