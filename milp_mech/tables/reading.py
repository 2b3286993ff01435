"""From a text file, a workbook or a DataFrame to a Table."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.files import read_text
from milp_mech.core.types import DataFrame, Indices
from milp_mech.tables.header import SEARCHED_ROWS, Header, as_header, best_header, check_names, require
from milp_mech.tables.notation import JOINT, Origin, read_number
from milp_mech.tables.table import Column, Table, as_text, has_fraction

MAX_ROWS = 5_000_000
MAX_BYTES = 1_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = ",;\t|"
_UNSPLIT = "\x1f"  # the separator of a file with one column, whose cells may hold decimal commas
_ORIGINS: dict[str, Origin] = {",": "commas", ";": "semicolons", _UNSPLIT: "column"}
_QUOTED = r'"((?:[^"\r\n]|"")*+)"'
_STRAY_QUOTE = re.compile(rf'(?=")(?<![^\t\r\n])(?!{_QUOTED}(?![^\t\r\n]))')
_CHUNK = 500  # rows; few enough to be freed before the garbage collector has to scan them


def read_table(
    source: Path | DataFrame, columns: Sequence[str], sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read a file or wrap a DataFrame. The header is the row that holds all of `columns`."""
    if not isinstance(source, str | Path):
        return _from_frame(source, columns)
    path = Path(source)
    check_file(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, columns, sheet)
    if sheet is not None:
        raise InputError(f"{path.name}: is not a workbook, so it has no sheet {sheet!r}")
    return _from_text(path, columns, encoding)


def check_file(path: Path) -> None:
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if size > MAX_BYTES:
        raise InputError(f"{path}: has {size:,} bytes; the limit is {MAX_BYTES:,}")


def _check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name}: has more than {MAX_ROWS:,} rows, which is the limit")


def _from_text(path: Path, wanted: Sequence[str], encoding: str | None) -> Table:
    text = read_text(path, encoding)
    if JOINT in text:
        raise InputError(f"{path.name}: is not a text table; save it as CSV in UTF-8, or as .xlsx")
    _check_rows(path.name, max(text.count("\n"), text.count("\r")) - SEARCHED_ROWS)
    # A StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    head = list(islice(lines, 2 * SEARCHED_ROWS))
    headers = {separator: best_header(_head(head, separator), wanted) for separator in _SEPARATORS}
    separator = max(headers, key=lambda candidate: headers[candidate].rank)
    header = headers[separator]
    # Names and titles hold spaces, so those separate cells only where nothing else finds the columns.
    if header.found < len(wanted) == (spaced := best_header(_head(head, " "), wanted)).found:
        is_one_name = len(wanted) == 1 and len(set(map(len, filter(None, _head(head, " "))))) > 1
        if not is_one_name:
            separator, header = " ", spaced
    header_line = "".join(head[header.position :][:1]).rstrip("\r\n ")
    if len(header.names) == 1 and not header_line.endswith(tuple(_SEPARATORS)):
        separator = _UNSPLIT
    lines.seek(0)
    rows: Iterable[list[str]] = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    if separator == "\t" and '"' in text and _STRAY_QUOTE.search(text):
        rows = _unquoted_rows(text, header) or rows
    origin = _ORIGINS.get(separator, "delimited")
    return _assemble(path.name, _checked(path.name, rows), header, wanted, origin)


def _unquoted_rows(text: str, header: Header) -> list[list[str]] | None:
    """Most programs quote nothing between tabs. If each line is a whole row, a quotation mark is text."""
    rows = [line.split("\t") for line in re.split(r"\r\n?|\n", text)]
    if len({len(row) for row in rows[header.position :] if any(row)}) > 1:
        return None
    is_quoted = re.compile(_QUOTED).fullmatch
    return [[cell[1:-1].replace('""', '"') if is_quoted(cell) else cell for cell in row] for row in rows]


def _head(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SEARCHED_ROWS)
    return rows


def _checked(name: str, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    count = 0
    try:
        for count, row in enumerate(rows, 1):  # noqa: B007
            yield row
    except csv.Error as error:
        raise InputError(
            f"{name}, row {count + 1}: a quotation mark is not closed properly ({error}); put the whole "
            'cell in quotation marks, and write each one within it as ""'
        ) from None


def _from_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from milp_mech.tables.workbook import read_sheets

    sheets = read_sheets(path, sheet)
    headers = {
        title: best_header([list(map(as_text, row)) for row in content.rows[:SEARCHED_ROWS]], wanted)
        for title, content in sheets.items()
    }
    full = [title for title, header in headers.items() if header.names and header.found == len(wanted)]
    if len(full) > 1:
        raise InputError(f"{path.name}: the sheets {full[0]!r} and {full[1]!r} both fit; keep or name one")
    title = max(headers, key=lambda candidate: headers[candidate].rank)
    # A workbook's cells cannot slip sideways, so whatever stands beside the table is a remark.
    header = headers[title]
    rows = sheets[title].table(header.position, len(header.names))
    typed = [name for index, name in enumerate(header.names) if has_fraction(row[index] for row in rows)]
    texts = (list(map(as_text, row)) for row in rows)
    return _assemble(path.name, texts, header, wanted, "workbook", typed)


def _from_frame(frame: DataFrame, wanted: Sequence[str]) -> Table:
    _check_rows("DataFrame", len(frame))
    index = frame.index
    if levels := [name for name in frame.index.names if name in wanted and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [as_text(name) for name in frame.columns]
    check_names("DataFrame", names)
    require("DataFrame", wanted, names)
    cells: dict[str, Column] = {}
    typed = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        values = column.to_numpy()
        if values.dtype.kind not in "biuf" or not isinstance(column.dtype, np.dtype):
            objects = column.astype(object).where(column.notna(), "").tolist()
            if has_fraction(objects):
                typed.append(name)
            values = JOINT.join(map(as_text, objects))
        cells[name] = values
    return Table("DataFrame", cells, np.arange(len(frame)) + 1, "frame", wanted, typed, index)


def _assemble(
    name: str,
    rows: Iterator[list[str]],
    header: Header,
    wanted: Sequence[str],
    origin: Origin,
    typed: Collection[str] = (),
) -> Table:
    if not header.names:
        raise InputError(f"{name}: is empty")
    require(name, wanted, list(filter(None, header.names)))
    check_names(f"{name}, row {header.position + 1}", header.names)
    _check_titles(name, list(islice(rows, header.position + 1))[:-1], header)
    parts: list[list[str]] = [[] for _ in header.names]
    numbers, start = [np.zeros(0, np.intp)], header.position + 2
    while chunk := list(islice(rows, _CHUNK)):
        kept, columns = _columns(name, chunk, start, header.names)
        numbers.append(start + kept)
        for part, column in zip(parts, columns, strict=False):
            part.append(JOINT.join(column))
        start += len(chunk)
    cells = {title: JOINT.join(part) for title, part in zip(header.names, parts, strict=True) if title}
    table = Table(name, cells, np.concatenate(numbers), origin, wanted, typed)
    _check_rows(name, len(table))
    return table


def _columns(
    name: str, chunk: list[list[str]], start: int, names: list[str]
) -> tuple[Indices, list[tuple[str, ...]]]:
    """Which rows of a chunk are not empty, and their cells by column."""
    if set(map(len, chunk)) == {len(names)}:
        columns = list(zip(*chunk, strict=True))
        last = set(map(str.strip, columns[-1]))
        if "" not in last and names[-1] not in last:
            return np.arange(len(chunk)), columns
    kept = [index for index, row in enumerate(chunk) if _is_data(f"{name}, row {start + index}", row, names)]
    return np.array(kept, np.intp), list(zip(*(chunk[index][: len(names)] for index in kept), strict=True))


def _is_data(place: str, row: list[str], names: list[str]) -> bool:
    if not any(map(str.strip, row)):
        # Programs write a missing value in a lone column as "", and an empty row as nothing.
        return len(names) == 1 and row == [""]
    if len(row) < len(names) or any(map(str.strip, row[len(names) :])):
        counts = f"{place}: the header has {len(names)} cells, but this row has {len(row)}"
        if len(row) < len(names):
            raise InputError(f"{counts}; fill it in, or delete the row if it is a remark")
        raise InputError(f"{counts}; put quotation marks around a value that holds the separator")
    if row[len(names) - 1].strip() == names[-1] and as_header(0, row, []).names == names:
        raise InputError(f"{place}: repeats the header; delete it")
    return True


def _check_titles(name: str, rows: list[list[str]], header: Header) -> None:
    for index, row in enumerate(rows):
        if len(row) == len(header.names) and all(read_number(cell, ".") is not None for cell in row):
            raise InputError(
                f"{name}, row {index + 1}: is data above the header in row {header.position + 1}"
            )
