"""What the parts of one load share: its problems, its notes and the tables that it has read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from milp_mech.core.errors import InputError, Problems, prefixed
from milp_mech.core.provenance import file_digest
from milp_mech.core.schema import S, is_pandas, parse, plain
from milp_mech.core.source import Source
from milp_mech.core.text import Doubt
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE
from milp_mech.subsidy.reading.attributes import is_fit
from milp_mech.subsidy.reading.schemas import SCORE, ColumnSpec, FileSpec, SubsidySpec
from milp_mech.subsidy.reading.values import by_name, part
from milp_mech.tables import Table, read_table
from milp_mech.tables.codes import as_list
from milp_mech.tables.reading import check_file

T = TypeVar("T")

# Loading again with an override reuses a table while an instance that read the same bytes is alive.
_TABLES: WeakValueDictionary[Hashable, Table] = WeakValueDictionary()
_HELD: WeakKeyDictionary[Source, dict[Hashable, Table]] = WeakKeyDictionary()


class Context:
    """A step that fails records its problems and gives None, and the steps that need it are skipped."""

    def __init__(self, source: Source, *, has_model: bool = False) -> None:
        self.has_model = has_model  # whether the rule's weights came from one
        self.problems = Problems()
        self.notes: list[str] = []
        self.paths: list[Path] = []
        self.departures: dict[str, bool] = {}  # by key: whether it alone calls for the game by person
        self.spec = self.section(SubsidySpec, source.spec, "")
        self.classifies = self.spec.problem != "regression"
        self.tolerance = self.spec.tolerance or DEFAULT_TOLERANCE
        self.fits_quality = is_fit(source.spec.get("quality"))
        self.score_column = _score_column(part(source.spec.get("rule"), SCORE))
        self._folder = source.folder
        self._tables: dict[Hashable, Table] = {}
        _HELD[source] = self._tables

    def attempt(self, step: Callable[..., T], subject: object, *more: object, key: str = "") -> T | None:
        """`step(subject, *more)`, with its problems under `key`. It is skipped if `subject` is None."""
        with self.problems.under(key):
            return None if subject is None else step(subject, *more)
        return None

    def doubt(self, text: str) -> None:
        self.notes.append(Doubt(text))

    def depart(self, key: str, what: str, *, always: bool = True) -> None:
        """Record a key that goes beyond the paper's game."""
        self.departures[key] = always
        if not self.classifies:
            self.problems.add(key, f"{what} can be given in classification only")

    def with_score(self, vector: object, attributes: Sequence[str]) -> object:
        """A column of scores is the last attribute, which a list may leave out."""
        if self.score_column is not None and by_name(vector) is None and vector is not None:
            entries = as_list(vector)
            if len(entries) == len(attributes) - 1:
                return dict(zip(attributes, entries, strict=False))
        return vector

    def section(self, schema: type[S], data: object, key: str) -> S:
        """Check a table. Each field at fault is None, so that the others can still be checked."""
        data = {} if data is None else data
        try:
            return parse_shallow(schema, data, key)
        except InputError as error:
            self.problems.found += error.problems
            places = [problem.removeprefix(key).lstrip(".").split(":")[0] for problem in error.problems]
        faults = {place.split(".")[0] for place in places}
        fields = {
            name: data.get(name, field.default) if isinstance(data, Mapping) and name not in faults else None
            for name, field in schema.model_fields.items()
        }
        return schema.model_construct(None, **fields)

    def table(self, spec: FileSpec, key: str, columns: Sequence[str]) -> Table:
        """The table that `file` names or holds. A load reads each one once."""
        file = plain(spec.file)
        if not (isinstance(file, str) and file.isprintable()) and not is_pandas(file, "DataFrame"):
            raise InputError(f"{key}.file: should be a path or a DataFrame, not {file!r:.60}")
        with prefixed(f"{key}.file"):
            table = self._read(file, spec, columns)
            table.require(columns)
            if not len(table):
                raise InputError(f"{table.name}: has no rows below its header")
        return table

    def _read(self, file: object, spec: FileSpec, columns: Sequence[str]) -> Table:
        if not isinstance(file, str):
            if id(file) not in self._tables:
                self._tables[id(file)] = read_table(file, columns)
            return self._tables[id(file)]
        path = self._folder / file
        check_file(path)
        if (known := (path.resolve(), spec.sheet)) not in self._tables:
            content = (path.name, _digest(path), spec.sheet, spec.encoding, *columns)
            table = _TABLES.get(content) or read_table(path, columns, spec.sheet, spec.encoding)
            self._tables[known] = _TABLES[content] = table
            self.paths.append(path.resolve())
        return self._tables[known]


def parse_shallow(schema: type[S], data: object, key: str) -> S:
    """Check a table, passing its `object` fields through untouched: they may hold millions of numbers."""
    if not isinstance(data, Mapping):
        return parse(schema, data, key)
    fields = schema.model_fields
    # JSON has null where TOML leaves a key out.
    data = {name: value for name, value in data.items() if value is not None or name not in fields}
    bulky = {name: data[name] for name in fields if name in data and fields[name].annotation is object}
    return parse(schema, data | dict.fromkeys(bulky), key).model_copy(update=bulky)


def _score_column(data: object) -> ColumnSpec | None:
    """A fault here is reported alone, since the attributes depend on it."""
    if data is None:
        return None
    spec = parse_shallow(ColumnSpec, {"column": data} if isinstance(data, str) else data, "rule.score")
    if not spec.scale:
        raise InputError("rule.score.scale: is 0, so the rule gives everyone the same score")
    return spec


def _digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: is not a regular file")
    try:
        return file_digest(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
