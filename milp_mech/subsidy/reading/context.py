"""What the parts of one load share: its problems, its notes, its tables and the attributes' names."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from milp_mech.core.errors import InputError, Problems, prefixed
from milp_mech.core.instance import Source
from milp_mech.core.provenance import file_digest
from milp_mech.core.schema import S, is_pandas, parse, plain
from milp_mech.core.text import Doubt
from milp_mech.subsidy.discretize import DEFAULT_TOLERANCE
from milp_mech.subsidy.reading.schemas import (
    MAX_ATTRIBUTES,
    ActionSpec,
    FileSpec,
    GroupSpec,
    RuleSpec,
    SubsidySpec,
    by_name,
)
from milp_mech.tables import Table, read_table
from milp_mech.tables.reading import check_file

T = TypeVar("T")

# Loading again with an override reuses a table while an instance that read the same bytes is alive.
_TABLES: WeakValueDictionary[Hashable, Table] = WeakValueDictionary()
_HELD: WeakKeyDictionary[Source, dict[Hashable, Table]] = WeakKeyDictionary()


class Context:
    """A step that fails records its problems and gives None, and the steps that need it are skipped."""

    def __init__(self, source: Source) -> None:
        self.problems = Problems()
        self.notes: list[str] = []
        self.paths: list[Path] = []
        self.spec = self.section(SubsidySpec, source.spec, "")
        self.classifies = self.spec.problem != "regression"
        self.tolerance = self.spec.tolerance or DEFAULT_TOLERANCE
        self.fits_quality = is_fit(source.spec.get("quality"))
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


def _digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: is not a regular file")
    try:
        return file_digest(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def is_fit(quality: object) -> TypeGuard[Mapping[str, Any]]:
    return isinstance(quality, Mapping) and isinstance(quality.get("fit"), str)


def fitted_column(part: object) -> str | None:
    """The outcome that a quality or a likelihood is fitted to."""
    return part["fit"] if is_fit(part) else None


def fitted_columns(quality: object, likelihood: object) -> list[str]:
    return list(filter(None, map(fitted_column, (quality, likelihood))))


def read_attributes(
    spec: SubsidySpec, rule: RuleSpec, actions: Mapping[str, ActionSpec], groups: Mapping[str, GroupSpec]
) -> tuple[str, ...]:
    """The first names that the instance gives, or else x1, x2, ... for as many as its vectors have."""
    vectors = [rule.weights] if is_fit(spec.quality) else [spec.quality, rule.weights]
    for key, names in _candidates(spec.attributes, vectors, groups):
        names = plain(names)
        if isinstance(names, list) and names and all(isinstance(name, str) for name in names):
            _check_count(key, len(names))
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"{key}: names {repeated[0]!r} twice")
            return tuple(names)
    vectors += [action.effect for action in actions.values()]
    count = next(filter(None, map(_length, vectors)), 1)
    _check_count("quality", count)
    return tuple(f"x{index + 1}" for index in range(count))


def _candidates(
    stated: object, vectors: Sequence[object], groups: Mapping[str, GroupSpec]
) -> Iterator[tuple[str, object]]:
    yield "attributes", stated
    populations = {f"groups.{name}.population": group.population for name, group in groups.items()}
    tables = {key: data for key, data in populations.items() if isinstance(data, Mapping)}
    for key, data in tables.items():
        yield f"{key}.attributes", data.get("attributes")
    # Quality may leave out an attribute that only the rule weighs.
    yield "quality", list(dict.fromkeys(name for vector in vectors for name in by_name(vector) or ()))
    for key, data in tables.items():
        for name in ("points", "mean", "distribution"):
            value = data.get(name)
            yield f"{key}.{name}", list(value if is_pandas(value, "DataFrame") else by_name(value) or ())


def _length(vector: Any) -> int:
    return len(vector) if isinstance(vector, list | tuple) or getattr(vector, "ndim", 0) > 0 else 0


def _check_count(key: str, count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise InputError(f"{key}: has {count:,} attributes; the limit is {MAX_ATTRIBUTES}")
