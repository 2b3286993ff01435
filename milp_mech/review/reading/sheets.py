"""Opening a chair's tables, whose columns may go by the chair's own names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.schema import is_pandas
from milp_mech.core.types import data_frame
from milp_mech.review.data import MAX_VALUE
from milp_mech.review.wording import refuse
from milp_mech.tables import Table, read_table
from milp_mech.tables.codes import coded_rows
from milp_mech.tables.writing import escape

ROLES = ("item", "score", "owner", "rank", "ranking", "better", "worse", "weight")


@dataclass(frozen=True, eq=False)
class RoleSheet:
    """A table whose columns are asked for by their roles."""

    table: Table
    names: Mapping[str, str]  # the column of each role that it was opened for

    def text(self, role: str, *, allow_missing: bool = False) -> list[str]:
        return self.table.text(self.names[role], allow_missing=allow_missing).tolist()

    def numbers(self, role: str, missing: object = None) -> list[float]:
        """With NaN for an empty cell, and for one that holds a code in `missing`."""
        column = self.names[role]
        sound = None if missing is None else ~coded_rows(self.table, missing, [column])
        values = self.table.numbers(column, allow_missing=True, rows=sound, scores=role == "score")
        if sound is not None:
            values = np.where(sound, values, np.nan)
        huge = np.flatnonzero(np.abs(values) > MAX_VALUE).tolist()
        refuse([f"{self.place(row)}: {column} is above {MAX_VALUE:g} in size" for row in huge])
        return values.tolist()

    def place(self, row: int) -> str:
        return self.table.place(row)


class Sheets:
    """Each table may give a column the name in `columns`, or keep the usual one, as our own files do."""

    def __init__(self, columns: Mapping[str, str] | None = None, encoding: str | None = None) -> None:
        unknown = [str(role) for role in columns or {} if role not in ROLES]
        refuse(
            [f"columns: {r!r} is not one of {', '.join(ROLES)}{suggestion(r, list(ROLES))}" for r in unknown]
        )
        self.columns, self.encoding = dict(columns or {}), encoding
        self._found: set[str] = set()
        self._lacking: dict[str, Table] = {}

    def name(self, role: str) -> str:
        return self.columns.get(role, role)

    def of_rows(self, rows: Sequence[tuple[object, ...]], key: str, roles: Sequence[str]) -> RoleSheet:

        # Reading takes an apostrophe off, and these names were never given one.
        frame = data_frame([tuple(map(escape, row)) for row in rows], columns=list(roles), dtype=object)
        return RoleSheet(self._read(frame, roles, key), {role: role for role in roles})

    def open(self, source: object, key: str, *layouts: Sequence[str], ours: bool = False) -> RoleSheet:
        """Under the first of `layouts` that fits. In a table that is `ours`, the usual names come first."""
        errors = []
        for roles in layouts:
            choices = [(role, self.name(role)) if ours else (self.name(role), role) for role in roles]
            for names in product(*map(dict.fromkeys, choices)):
                try:
                    table = self._read(source, names, key)
                except InputError as error:
                    errors.append(error)
                    continue
                sheet = RoleSheet(table, dict(zip(roles, names, strict=True)))
                self._found |= {role for role in roles if table.has(self.name(role))}
                self._lacking |= {role: table for role in roles if not table.has(self.name(role))}
                return sheet
        nearest = min(errors, key=_absent_columns)
        if len(layouts) > 1 and _absent_columns(nearest):
            wanted = "; or ".join(", ".join(roles) for roles in layouts)
            raise InputError(*nearest.problems, f"{key}: need the columns {wanted}")
        raise nearest

    def check_columns(self) -> None:
        """Refuse a name that no table had: it is misspelt, and another column stood in for it."""
        for role, table in self._lacking.items():
            if role not in self._found:
                table.require([self.name(role)])

    def _read(self, source: object, names: Sequence[str], key: str) -> Table:

        if is_pandas(source, "DataFrame"):
            return replace(read_table(source, names), name=key)
        if not isinstance(source, str | Path):
            raise InputError(f"{key}: should be a path or a DataFrame, not {source!r:.60}")
        return read_table(Path(source), names, encoding=self.encoding)


def files_of(source: object) -> list[Path]:
    """The file at a path, or those in a folder, without hidden files and the locks of open workbooks."""
    if not isinstance(source, str | Path):
        return []
    if not Path(source).is_dir():
        return [Path(source)]
    return sorted(path for path in Path(source).iterdir() if not path.name.startswith((".", "~$")))


def _absent_columns(error: InputError) -> int:
    return sum("has no column" in problem for problem in error.problems)
