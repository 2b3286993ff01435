"""Named columns, read as numbers or as text when they are asked for."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milp_mech.core.errors import InputError
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.tables import header, notation
from milp_mech.tables.notation import JOINT, Fault, NumberColumn, Origin
from milp_mech.tables.summary import END_ROWS, summary_rows
from milp_mech.tables.writing import unescape

Column = str | NDArray[np.generic]  # joined text, or numbers
_PERCENT = 0.01


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, which remember the row of the file that each value came from."""

    name: str
    _cells: Mapping[str, Column] = field(repr=False)
    row_numbers: Indices  # as a spreadsheet numbers them
    _origin: Origin
    _asked: Sequence[str] = ()
    _typed: Collection[str] = ()  # the columns of text in which a program wrote fractions
    _index: Any = field(default=None, repr=False)  # a DataFrame's
    _number_columns: dict[str, NumberColumn] = field(default_factory=dict, repr=False)
    _summaries: dict[tuple[tuple[str, ...], bytes], list[int]] = field(default_factory=dict, repr=False)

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
        return f"{self.name}, row {self.row_numbers[index]}".removeprefix(", ")

    def cells(self, column: str) -> list[str]:
        """A column as it is written, but trimmed."""
        cells = self._cells[self._find(column)]
        if not isinstance(cells, str):
            return list(map(as_text, cells.tolist()))
        values = list(map(str.strip, cells.split(JOINT)))[: len(self)]
        return list(map(unescape, values)) if "'" in cells else values

    @property
    def index_name(self) -> str:
        """The name of what `identifiers` gives where no column is named."""
        return "row" if self._index is None or self._index.name is None else str(self._index.name)

    def identifiers(self, column: str | None) -> NDArray[Any]:
        """A column in which text stays text; or else a DataFrame's index, or the numbers of a file's rows."""
        if column is None or (column == self.index_name and not self.has(column)):
            return self.row_numbers if self._index is None else self._index.to_numpy()
        cells = self._cells[self._find(column)]
        return np.array(self.cells(column), object) if isinstance(cells, str) else cells

    def errors(self, column: str) -> Flags:
        """The cells in which a spreadsheet's formula failed."""
        if isinstance(cells := self._cells[self._find(column)], str) and "#" in cells:
            return np.array([cell in notation.ERRORS for cell in self.cells(column)], bool)
        return np.zeros(len(self), bool)

    def text(
        self, column: str, *, allow_missing: bool = False, rows: Flags | None = None
    ) -> NDArray[np.object_]:
        """A column of trimmed text. An empty cell is an error, or "" with `allow_missing`.

        With `rows`, only those must be sound.
        """
        if rows is None:
            self._refuse_summary((), None)
        values = np.array(self.cells(column), object)
        self._refuse(column, (self.errors(column), notation.ERRORS.__getitem__), rows)
        values[values == "#N/A"] = ""
        if not allow_missing:
            self.refuse_missing(column, _among(values == "", rows))
        return values

    def numbers(
        self,
        column: str,
        *,
        allow_missing: bool = False,
        scale: float = 1.0,
        rows: Flags | None = None,
        peers: Sequence[str] | None = None,
        scores: bool = False,
    ) -> Floats:
        """A column of finite numbers, times `scale`. An empty cell is an error, or NaN with `allow_missing`.

        With `rows`, only those must be sound, and others may be NaN. `peers` are the columns of numbers that
        are read with this one, by default those asked for: they alone may show its decimal mark.
        A percent sign divides by 100. A scale of 0.01 says the same, so the two together divide once.
        Among review `scores`, a cell such as 6,8 may be two of them.
        """
        name, used = self._find(column), self._used(column, self._asked if peers is None else peers)
        values, faults = self._read(name, used)
        if scores and (written := self._number_column(name)):
            faults = [*written.pairs(), *faults]
        for fault in faults:
            self._refuse(name, fault, rows)
        self._refuse_summary(used, rows)
        if not allow_missing:
            self.refuse_missing(column, _among(np.isnan(values), rows))
        if self.in_percent(name):
            return values * _PERCENT * (1 if scale == _PERCENT else scale)
        if scale == _PERCENT and self._origin == "workbook" and 0 < np.nanmax(np.abs(values), initial=0) <= 1:
            raise InputError(
                f"{self.name}: {column} is never above 1, and a workbook stores a cell shown as 50% as 0.5; "
                "leave out the scale of 0.01, or divide the cells by 100 if they are that small"
            )
        return values * scale

    def readable(self, column: str, peers: Sequence[str]) -> Floats:
        """The numbers, with NaN for every cell that `numbers` would refuse."""
        values, faults = self._read(self._find(column), self._used(column, peers))
        for wrong, _ in faults:
            values = np.where(wrong, np.nan, values)
        return values * _PERCENT if self.in_percent(column) else values

    def in_percent(self, column: str) -> bool:
        written = self._number_column(self._find(column))
        return written is not None and written.in_percent

    def has_words(self, column: str) -> bool:
        """Whether words follow some of its numbers, as in "0: good"."""
        written = self._number_column(name := self._find(column))
        return written is not None and written.joined != self._cells[name]

    def refuse_missing(self, column: str, missing: Flags, remedy: str = "") -> None:
        if missing.any():
            cell = self.cells(column)[first := int(missing.argmax())]
            found = f"{cell!r}, a missing value" if cell else "empty"
            raise InputError(f"{self.place(first)}: {column} is {found}{_and_more(missing)}{remedy}")

    def _find(self, column: str) -> str:
        if column in self._cells:
            return column
        self.require([column])
        return header.matches(column, list(self._cells))[0]

    def _used(self, column: str, peers: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted(set(map(self._find, [*peers, column]))))

    def _number_column(self, name: str) -> NumberColumn | None:
        """None for an array of numbers."""
        if name not in self._number_columns and isinstance(cells := self._cells[name], str):
            joined = notation.without_labels(cells)
            self._number_columns[name] = NumberColumn(joined, len(self), self._origin, name in self._typed)
        return self._number_columns.get(name)

    def _read(self, name: str, used: Sequence[str]) -> tuple[Floats, list[Fault]]:
        if (written := self._number_column(name)) is None:
            values = np.asarray(self._cells[name], float)
            return values, [(np.isinf(values), lambda _: "not a finite number")]
        peers = map(self._number_column, used)
        return written.read(lambda: {peer.mark for peer in peers if peer and peer.mark})

    def _refuse(self, column: str, fault: Fault, rows: Flags | None) -> None:
        wrong, cause = fault
        if (wrong := _among(wrong, rows)).any():
            cell = self.cells(column)[first := int(wrong.argmax())]
            found = f"{cell!r:.60}, {cause(cell)}"
            raise InputError(f"{self.place(first)}: {column} is {found}{_and_more(wrong)}")

    def _refuse_summary(self, used: tuple[str, ...], rows: Flags | None) -> None:
        if self._origin == "inline":  # lists in an instance are no spreadsheet's export
            return
        # A spreadsheet's formula may cover every row, or only those that count.
        for counted in [None] if rows is None or rows.all() else [None, rows]:
            key = used, b"" if counted is None else np.packbits(counted).tobytes()
            if key not in self._summaries:
                numbers = self._numbers_of(used, counted)
                self._summaries[key] = summary_rows(len(self), used, self._ends, numbers)
            for row in self._summaries[key]:
                if rows is None or rows[row]:
                    raise InputError(
                        f"{self.place(row)}: looks like a total or an average of the other rows; delete it, "
                        "or if it is data, label it like them or make it the second row of data"
                    )

    def _numbers_of(self, used: Sequence[str], rows: Flags | None) -> Callable[[str], Floats]:
        return cache(lambda name: np.where(True if rows is None else rows, self._read(name, used)[0], np.nan))

    @cached_property
    def _ends(self) -> dict[str, list[str]]:
        """Each column's first and last cells, without splitting them all."""
        head, ends = min(END_ROWS, len(self)), {}
        tail = min(END_ROWS, len(self) - head)
        for name, cells in self._cells.items():
            if isinstance(cells, str):
                outer = cells.split(JOINT, head)[:head] + cells.rsplit(JOINT, tail)[1:]
            else:
                outer = cells[np.r_[:head, -tail:0]].tolist()
            ends[name] = [notation.without_labels(as_text(cell)) for cell in outer]
        return ends


def as_text(value: object) -> str:
    """A typed cell as a spreadsheet shows it. Workbooks hold the whole number 7 as 7.0."""
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return str(value).strip().replace(JOINT, "")


def has_fraction(values: Iterable[object]) -> bool:
    return any(isinstance(value, float) and value % 1 > 0 for value in values)


def _among(flags: Flags, rows: Flags | None) -> Flags:
    return flags if rows is None else flags & rows


def _and_more(wrong: Flags) -> str:
    others = int(wrong.sum()) - 1
    return f" (and {others:,} more {'row' if others == 1 else 'rows'})" if others else ""
