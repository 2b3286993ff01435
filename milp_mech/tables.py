"""Reading and writing tables."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from milp_mech.errors import InputError
from milp_mech.files import read_text, write_text


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, which remember the row of the file that each value came from."""

    name: str
    _frame: pd.DataFrame
    row_numbers: NDArray[np.intp]  # as an editor or a spreadsheet numbers them

    @property
    def columns(self) -> list[str]:
        return list(self._frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def has(self, column: str) -> bool:
        return column in self._frame

    def place(self, index: int) -> str:
        """The file and row of a value, for messages."""
        return f"{self.name}, row {self.row_numbers[index]}"

    def numbers(self, column: str, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """A column of finite numbers. An empty cell is an error, or NaN with `allow_missing`."""
        text = self.text(column, allow_missing=allow_missing)
        values = pd.to_numeric(pd.Series(text), errors="coerce").to_numpy(float)
        for index in np.flatnonzero(~np.isfinite(values) & (text != ""))[:1]:
            raise InputError(f"{self.place(index)}: {column} is {text[index]!r}, not a number")
        return values

    def text(self, column: str, *, allow_missing: bool = False) -> NDArray[np.object_]:
        """A column of trimmed text. An empty cell is an error, or "" with `allow_missing`."""
        values = self._frame[column].fillna("").astype(str).str.strip().to_numpy(object)
        for index in np.flatnonzero((values == "") & (not allow_missing))[:1]:
            raise InputError(f"{self.place(index)}: {column} is empty")
        return values


def read_table(source: Path | pd.DataFrame, columns: Sequence[str]) -> Table:
    """Read a file or wrap a DataFrame. The header is the row that holds all of `columns`."""
    if isinstance(source, pd.DataFrame):
        table = Table("DataFrame", source, np.arange(len(source)) + 1)
    else:
        frame = pd.read_csv(io.StringIO(read_text(source)), dtype=str, keep_default_na=False)
        table = Table(source.name, frame, np.arange(len(frame)) + 2)
    if missing := [column for column in columns if not table.has(column)]:
        raise InputError(*(f"{table.name}: has no column {column!r}" for column in missing))
    return table


def write_csv(frame: pd.DataFrame, path: Path | str, inputs: Iterable[Path] = ()) -> None:
    """Write a table whole. A named index is kept."""
    write_text(path, frame.to_csv(index=any(frame.index.names)), inputs)
