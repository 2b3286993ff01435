"""Named columns, read as numbers or as text when they are asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from milp_mech.errors import InputError
from milp_mech.tables import header, notation
from milp_mech.tables.writing import unescape

# A column of text is one string, a tenth the size of a list of cells. No cell holds this character.
JOINT = "\0"
Column = str | NDArray[Any]
# "commas" also covers a file of one column. In a "workbook" or "frame" the program wrote the numbers.
Origin = Literal["commas", "delimited", "workbook", "frame"]
_PERCENT = 0.01


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, which remember the row of the file that each value came from."""

    name: str
    _cells: Mapping[str, Column] = field(repr=False)
    row_numbers: NDArray[np.intp]  # as a spreadsheet numbers them
    _origin: Origin
    _asked: Sequence[str] = ()
    _parsed: dict[str, NDArray[np.float64]] = field(default_factory=dict, repr=False)

    @property
    def columns(self) -> list[str]:
        """The names, spelt as they were asked for where the file spells them otherwise."""
        asked = {self._find(name): name for name in self._asked}
        return [asked.get(name, name) for name in self._cells]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def has(self, column: str) -> bool:
        return bool(header.matches(column, list(self._cells)))

    def require(self, columns: Sequence[str]) -> None:
        header.require(self.name, columns, list(self._cells))

    def place(self, index: int | np.integer) -> str:
        """The file and row of a value, for messages."""
        return f"{self.name}, row {self.row_numbers[index]}"

    def text(self, column: str, *, allow_missing: bool = False) -> NDArray[np.object_]:
        """A column of trimmed text. An empty cell is an error, or "" with `allow_missing`."""
        cells = self._cells[self._find(column)]
        values = self._split(cells)
        if isinstance(cells, str) and "'" in cells and self._origin in ("commas", "delimited"):
            values = list(map(unescape, values))
        if not allow_missing and "" in values:
            raise InputError(f"{self.place(values.index(''))}: {column} is empty")
        return np.array(values, object)

    def numbers(self, column: str, *, allow_missing: bool = False, scale: float = 1.0) -> NDArray[np.float64]:
        """A column of finite numbers, times `scale`. An empty cell is an error, or NaN with `allow_missing`.

        A percent sign divides by 100. A scale of 0.01 says the same, so the two together divide once.
        """
        name = self._find(column)
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        values = self._parsed[name]
        if not allow_missing:
            self.refuse_missing(column, np.isnan(values))
        if self._in_percent(name, values):
            return values * _PERCENT * (1 if scale == _PERCENT else scale)
        if scale == _PERCENT and self._origin == "workbook" and 0 < np.nanmax(np.abs(values), initial=0) <= 1:
            raise InputError(
                f"{self.name}: {column} is never above 1, and a workbook stores a cell shown as 50% as 0.5; "
                "leave out the scale of 0.01, or divide the cells by 100 if they are that small"
            )
        return values * scale

    def refuse_missing(self, column: str, missing: NDArray[np.bool_]) -> None:
        if missing.any():
            first, others = int(missing.argmax()), int(missing.sum()) - 1
            cell = self.text(column, allow_missing=True)[first]
            found = f"{cell!r}, a missing value" if cell else "empty"
            raise InputError(f"{self.place(first)}: {column} is {found}{_and_more(others)}")

    def _find(self, column: str) -> str:
        self.require([column])
        return header.matches(column, list(self._cells))[0]

    def _split(self, cells: Column) -> list[str]:
        if isinstance(cells, str):
            return list(map(str.strip, cells.split(JOINT)))[: len(self)]
        return list(map(as_text, cells.tolist()))

    def _parse(self, name: str) -> NDArray[np.float64]:
        cells, mark = self._cells[name], "."
        if isinstance(cells, str):
            mark = self._decimal_mark(name, cells)
            values = notation.read_numbers(cells, JOINT, mark)[: len(self)]
        else:
            values = cells.astype(float)
        if not np.isfinite(values).all():
            text = self._split(cells)
            bad = [i for i in np.flatnonzero(~np.isfinite(values)) if text[i].lower() not in notation.MISSING]
            if bad:
                cell = text[bad[0]]
                mixed = notation.decimal_mark([cell]) not in (None, mark)
                cause = (
                    f"but other rows have {mark!r} as the decimal mark" if mixed else "not a finite number"
                )
                raise InputError(
                    f"{self.place(bad[0])}: {name} is {cell!r:.60}, {cause}{_and_more(len(bad) - 1)}"
                )
        return values

    def _decimal_mark(self, name: str, joined: str) -> str:
        """The column's own mark if a cell shows it, and else the one that the other columns agree on."""
        pointed = self._origin != "delimited" and "," not in joined
        if ("." not in joined and "," not in joined) or (pointed and "," not in self._marks):
            return "."
        cells = self._split(joined)
        if self._origin in ("workbook", "frame") and any("." in cell and "," not in cell for cell in cells):
            return "."
        if mark := notation.decimal_mark(cells):
            return mark
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if (index := notation.first_ambiguous(cells)) is None:
            return "."
        whole = notation.read_number(cells[index], "," if "." in cells[index] else ".")
        raise InputError(
            f"{self.place(index)}: {name} is {cells[index]!r}, which could be {whole:g} or a thousandth of "
            "that; save the file without thousands separators, or with a fourth decimal"
        )

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows of the columns show."""
        heads = [
            cells[:20_000].split(JOINT)[:1000] for cells in self._cells.values() if isinstance(cells, str)
        ]
        return {mark for cells in heads if (mark := notation.decimal_mark(cells))}

    def _in_percent(self, name: str, values: NDArray[np.float64]) -> bool:
        cells = self._cells[name]
        if not isinstance(cells, str) or "%" not in cells:
            return False
        bare = np.array(["%" not in cell for cell in cells.split(JOINT)]) & (np.abs(values) > 0)
        if bare.any():
            first = int(bare.argmax())
            raise InputError(
                f"{self.place(first)}: {name} is {self._split(cells)[first]!r}, but other rows have a "
                "percent sign; write it in all rows or in none"
            )
        return True


def as_text(value: Any) -> str:
    """A typed cell as a spreadsheet shows it. Workbooks hold the whole number 7 as 7.0."""
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return str(value).strip().replace(JOINT, "")


def _and_more(rows: int) -> str:
    return f" (and {rows:,} more {'row' if rows == 1 else 'rows'})" if rows else ""
