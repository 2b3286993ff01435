"""Numbers as people write them: 1,234.5 and 1.234,5 and 98.5% and ($12)."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from milp_mech.core.types import Flags, Floats

# In a "workbook" or "frame" the program wrote the numbers. A "column" stands alone, with no separator.
Origin = Literal["commas", "semicolons", "delimited", "column", "workbook", "frame", "inline"]
Fault = tuple[Flags, Callable[[str], str]]  # the rows, and what is wrong with such a cell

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
_SEVERAL = re.compile(rf"{_SCORE}(?:(?:\s*[,;|&\s]{_SCORE})+$|{_LABEL}\D*\d)")
_PAIR = re.compile(r"([+\-\u2212]?\d{1,3}),(0|[1-9]\d{0,2})")
_SAMPLE = 1000  # cells that are searched first for a decimal mark
_POWERS = np.array([10**power for power in range(16)], float)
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


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that is a number under one mark only: 0,5 is, and 1,234 is not."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _PATTERNS if read_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def is_number(cell: str) -> bool:
    return any(read_number(cell, mark) is not None for mark in _PATTERNS)


def _is_ambiguous(cell: str) -> bool:
    """Whether the value depends on the decimal mark."""
    return ("." in cell or "," in cell) and read_number(cell, ".") != read_number(cell, ",")


def without_labels(joined: str) -> str:
    return _LABELLED.sub(r"\1", joined) if any(sign in joined for sign in (*":(=\u2013", " - ")) else joined


def _short_decimals(joined: str, mark: str) -> Floats | None:
    """A quick way for cells that are all like -12.5. The digits and a power of ten are exact as floats."""
    text = np.frombuffer(f"{JOINT}{joined}{JOINT}".encode(), np.uint8)
    joints, marks, signs = (np.flatnonzero(text == ord(each)) for each in (JOINT, mark, "-"))
    if np.count_nonzero(text - ord("0") < 10) + len(joints) + len(marks) + len(signs) < len(text):
        return None
    marked, signed = (np.searchsorted(joints, places) - 1 for places in (marks, signs))
    digits = np.diff(joints) - 1
    digits[marked] -= 1
    digits[signed] -= 1
    if text[signs - 1].any() or not np.diff(marked).all() or digits.min() < 1 or digits.max() > 15:
        return None
    bare = joined.replace(mark, "").replace("-", "").replace(JOINT, " ")
    values = np.fromstring(bare, np.int64, sep=" ").astype(float)
    values[marked] /= _POWERS[joints[marked + 1] - marks - 1]
    values[signed] *= -1
    return values


def _read_numbers(joined: str, mark: str) -> Floats:
    """The numbers in joined cells, with NaN for each cell that holds none."""
    if joined.isascii() and (short := _short_decimals(joined, mark)) is not None:
        return short
    if "_" not in joined and ("," if mark == "." else ".") not in joined:
        with suppress(ValueError):
            plain = f"{joined}{JOINT}".replace(mark, ".").replace(f"%{JOINT}", JOINT)
            return np.array([cell or "nan" for cell in plain.split(JOINT)[:-1]], float)
    cells = joined.split(JOINT)
    values = {cell: read_number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells], float)


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """One column of text as numbers: its decimal mark, its percent signs, and the cells at fault."""

    joined: str
    size: int
    origin: Origin
    typed: bool  # whether a program wrote some of its fractions, with a point
    _values: dict[str, Floats] = field(default_factory=dict, repr=False)

    def cells(self, most: int | None = None) -> list[str]:
        size = self.size if most is None else min(most, self.size)
        return list(map(str.strip, self.joined.split(JOINT, size)[:size]))

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if a cell shows it."""
        if self.typed:
            return "."
        if not self._has_marks:
            return None
        return _decimal_mark(self.cells(_SAMPLE)) or _decimal_mark(self.cells())

    @cached_property
    def in_percent(self) -> bool:
        cells = self.joined.split(JOINT) if "%" in self.joined else []
        return any("%" in cell and is_number(cell) for cell in cells)

    def read(self, others: Callable[[], set[str]]) -> tuple[Floats, list[Fault]]:
        """The values, with NaN where there is none. `others` gives the marks of the columns read with it."""
        mark = self.mark if self._has_marks else "."
        if mark is None and len(shown := others()) < 2:
            pointed = self.origin not in ("semicolons", "delimited") and "," not in self.joined
            mark = next(iter(shown), "." if pointed else None)
        used = mark or "."
        if used not in self._values:
            self._values[used] = _read_numbers(self.joined, used)[: self.size]
        return self._values[used], list(self._faults(self._values[used], mark))

    @cached_property
    def _has_marks(self) -> bool:
        return "." in self.joined or "," in self.joined

    def pairs(self) -> Iterator[Fault]:
        """The cells such as 6,8, if every comma could as well part two scores on the column's scale."""
        if self.origin in ("semicolons", "column") or "," not in self.joined:
            return
        cells = self.cells()
        numbers = {cell: value for cell in set(cells) if (value := read_number(cell, ",")) is not None}
        pairs = {cell: _PAIR.fullmatch(cell) for cell in numbers if "," in cell}
        # Under either reading, what stands before a comma is on the scale.
        top = 10 if max(numbers.values(), default=0) < 11 else 100
        seconds = [int(pair[2]) for pair in pairs.values() if pair]
        are_halves = seconds.count(5) > 2 and set(seconds) <= {0, 5}
        if all(pairs.values()) and max(seconds, default=0) <= top and not are_halves:
            yield np.array([cell in pairs for cell in cells]), _as_pair

    def _faults(self, values: Floats, mark: str | None) -> Iterator[Fault]:
        if mark is None:
            yield self._where(_is_ambiguous), _as_ambiguous
        if not np.isfinite(values).all():
            yield ~np.isfinite(values) & ~self._missing, lambda cell: _as_text(cell, mark or ".")
        if self.in_percent:
            cause = "but other rows have a percent sign; write it in all rows or in none"
            yield self._where(lambda cell: "%" not in cell) & (np.abs(values) > 0), lambda _: cause

    @cached_property
    def _missing(self) -> Flags:
        return self._where(lambda cell: cell.lower() in MISSING)

    def _where(self, test: Callable[[str], bool]) -> Flags:
        return np.fromiter(map(test, self.cells()), bool, self.size)


def _as_pair(cell: str) -> str:
    return (
        "which could be two scores or one decimal; give each score a row of its own, or write "
        f"{cell.replace(',', '.')}"
    )


def _as_ambiguous(cell: str) -> str:
    whole = read_number(cell, "," if "." in cell else ".") or read_number(cell, ".")
    if whole is None or _decimal_mark([cell]):
        return _as_text(cell, ".")
    return (
        f"which could be {whole:g} or a thousandth of that; save the file without thousands separators, "
        "or with a fourth decimal"
    )


def _as_text(cell: str, mark: str) -> str:
    if _decimal_mark([cell]) not in (None, mark):
        return f"but other rows have {mark!r} as the decimal mark"
    if _SEVERAL.match(cell):
        return "not a finite number, but several; give each a row of its own"
    return ERRORS.get(cell, "not a finite number")
