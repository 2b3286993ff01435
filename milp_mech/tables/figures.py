"""One column of text as numbers: its decimal mark, its percent signs, and the cells that are at fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from milp_mech.core.arrays import Flags, Floats
from milp_mech.tables import notation
from milp_mech.tables.notation import JOINT

# In a "workbook" or "frame" the program wrote the numbers. A "column" stands alone, with no separator.
Origin = Literal["commas", "semicolons", "delimited", "column", "workbook", "frame", "inline"]
Fault = tuple[Flags, Callable[[str], str]]  # the rows, and what is wrong with such a cell

_SAMPLE = 1000  # cells
_PAIR = re.compile(r"([+\-\u2212]?\d{1,3}),(0|[1-9]\d{0,2})")


@dataclass(frozen=True, eq=False)
class Figures:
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
        return notation.decimal_mark(self.cells(_SAMPLE)) or notation.decimal_mark(self.cells())

    @cached_property
    def in_percent(self) -> bool:
        return "%" in self.joined and any(
            "%" in cell and notation.is_number(cell) for cell in self.joined.split(JOINT)
        )

    def read(self, others: Callable[[], set[str]]) -> tuple[Floats, list[Fault]]:
        """The values, with NaN where there is none. `others` gives the marks of the columns read with it."""
        mark = self.mark if self._has_marks else "."
        if mark is None and len(shown := others()) < 2:
            pointed = self.origin not in ("semicolons", "delimited") and "," not in self.joined
            mark = next(iter(shown), "." if pointed else None)
        used = mark or "."
        if used not in self._values:
            self._values[used] = notation.read_numbers(self.joined, used)[: self.size]
        return self._values[used], list(self._faults(self._values[used], mark))

    @cached_property
    def _has_marks(self) -> bool:
        return "." in self.joined or "," in self.joined

    def pairs(self) -> Iterator[Fault]:
        """The cells such as 6,8, if every comma could as well part two scores on the column's scale."""
        if self.origin in ("semicolons", "column") or "," not in self.joined:
            return
        cells = self.cells()
        numbers = {
            cell: value for cell in set(cells) if (value := notation.read_number(cell, ",")) is not None
        }
        pairs = {cell: _PAIR.fullmatch(cell) for cell in numbers if "," in cell}
        # Under either reading, what stands before a comma is on the scale.
        top = 10 if max(numbers.values(), default=0) < 11 else 100
        seconds = [int(pair[2]) for pair in pairs.values() if pair]
        are_halves = seconds.count(5) > 2 and set(seconds) <= {0, 5}
        if all(pairs.values()) and max(seconds, default=0) <= top and not are_halves:
            yield np.array([cell in pairs for cell in cells]), _as_pair

    def _faults(self, values: Floats, mark: str | None) -> Iterator[Fault]:
        if mark is None:
            yield self._where(notation.is_ambiguous), _as_ambiguous
        if not np.isfinite(values).all():
            yield ~np.isfinite(values) & ~self._missing, lambda cell: _as_text(cell, mark or ".")
        if self.in_percent:
            cause = "but other rows have a percent sign; write it in all rows or in none"
            yield self._where(lambda cell: "%" not in cell) & (np.abs(values) > 0), lambda _: cause

    @cached_property
    def _missing(self) -> Flags:
        return self._where(lambda cell: cell.lower() in notation.MISSING)

    def _where(self, test: Callable[[str], bool]) -> Flags:
        return np.fromiter(map(test, self.cells()), bool, self.size)


def _as_pair(cell: str) -> str:
    return (
        "which could be two scores or one decimal; give each score a row of its own, or write "
        f"{cell.replace(',', '.')}"
    )


def _as_ambiguous(cell: str) -> str:
    whole = notation.read_number(cell, "," if "." in cell else ".") or notation.read_number(cell, ".")
    if whole is None or notation.decimal_mark([cell]):
        return _as_text(cell, ".")
    return (
        f"which could be {whole:g} or a thousandth of that; save the file without thousands separators, "
        "or with a fourth decimal"
    )


def _as_text(cell: str, mark: str) -> str:
    if notation.decimal_mark([cell]) not in (None, mark):
        return f"but other rows have {mark!r} as the decimal mark"
    if notation.SEVERAL.match(cell):
        return "not a finite number, but several; give each a row of its own"
    return notation.ERRORS.get(cell, "not a finite number")
