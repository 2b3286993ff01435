"""What the parts of one load share: its problems, its notes and the tables that it has read."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from milp_mech.core.arrays import Flags
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems, Schema, parse, plain
from milp_mech.core.source import Source
from milp_mech.subsidy.reading.attributes import is_fit
from milp_mech.subsidy.reading.schemas import InFile
from milp_mech.subsidy.reading.values import is_pandas
from milp_mech.tables import Table, read_table
from milp_mech.tables.codes import coded_rows
from milp_mech.tables.reading import check_file

S = TypeVar("S", bound=Schema)
T = TypeVar("T")

# Loading again with an override reuses a table while an instance that read the same bytes is alive.
_TABLES: WeakValueDictionary[tuple[Any, ...], Table] = WeakValueDictionary()
_HELD: WeakKeyDictionary[Source, Any] = WeakKeyDictionary()


class Context:
    """A step that fails records its problems and gives None, and the steps that need it are skipped."""

    def __init__(self, source: Source) -> None:
        self.problems = Problems()
        self.notes: list[str] = []
        self.paths: list[Path] = []
        self.fits_quality = is_fit(source.spec.get("quality"))
        self._folder = source.folder
        self._tables: dict[tuple[Any, ...], Table] = {}
        _HELD[source] = self._tables

    def attempt(self, step: Callable[..., T], *arguments: Any, key: str = "") -> T | None:
        with self.problems.under(key):
            return step(*arguments)
        return None

    def section(self, schema: type[S], data: Any, key: str) -> S:
        """Check a table. Each field at fault is None, so that the others can still be checked."""
        fields = schema.model_fields
        data = {} if data is None else data
        try:
            return strictly(schema, data, key)
        except InputError as error:
            self.problems.found += error.problems
            faults = {
                problem.removeprefix(key).lstrip(".").split(":")[0].split(".")[0]
                for problem in error.problems
            }
        if not isinstance(data, Mapping):
            return schema.model_construct(None, **dict.fromkeys(fields))
        sound = {name: data.get(name, field.default) for name, field in fields.items() if name not in faults}
        return schema.model_construct(None, **dict.fromkeys(fields) | sound)

    def table(self, spec: InFile, key: str, columns: Sequence[str]) -> Table:
        """The table that `file` names or holds. A load reads each one once."""
        file = plain(spec.file)
        if not (isinstance(file, str) and file.isprintable()) and not is_pandas(file, "DataFrame"):
            raise InputError(f"{key}.file: should be a path or a DataFrame, not {file!r:.60}")
        try:
            table = self._read(file, spec, columns)
            table.require(columns)
            if not len(table):
                raise InputError(f"{table.name}: has no rows below its header")
        except InputError as error:
            raise under(f"{key}.file", error) from None
        return table

    def coded(
        self, table: Table, spec: InFile, key: str, numeric: Sequence[str], others: Sequence[str] = ()
    ) -> Flags:
        """The rows that `missing` leaves out."""
        try:
            return coded_rows(table, spec.missing, numeric, others)
        except InputError as error:
            raise under(f"{key}.missing", error) from None

    def _read(self, file: Any, spec: InFile, columns: Sequence[str]) -> Table:
        if not isinstance(file, str):
            if (id(file),) not in self._tables:
                self._tables[id(file),] = read_table(file, columns)
            return self._tables[id(file),]
        path = self._folder / file
        check_file(path)
        if (known := (path.resolve(), spec.sheet)) not in self._tables:
            content = (path.name, _digest(path), spec.sheet, spec.encoding, *columns)
            table = _TABLES.get(content) or read_table(path, columns, spec.sheet, spec.encoding)
            self._tables[known] = _TABLES[content] = table
            self.paths.append(path.resolve())
        return self._tables[known]


def strictly(schema: type[S], data: Any, key: str) -> S:
    """Check a table, passing its Any fields through untouched: they may hold millions of numbers."""
    if not isinstance(data, Mapping):
        return parse(schema, data, key)
    fields = schema.model_fields
    # JSON has null where TOML leaves a key out.
    data = {name: value for name, value in data.items() if value is not None or name not in fields}
    bulky = {name: value for name, value in data.items() if name in fields and fields[name].annotation is Any}
    return parse(schema, data | dict.fromkeys(bulky), key).model_copy(update=bulky)


def under(key: str, error: InputError) -> InputError:
    return InputError(*(f"{key}: {problem}" for problem in error.problems))


def _digest(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: is not a regular file")
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
