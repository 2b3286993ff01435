"""The cells of a workbook, as its spreadsheet shows them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook

from milp_mech.core.errors import InputError
from milp_mech.tables.notation import UNCALCULATED

Cell = tuple[int, int]  # row and column, from 0
_NO_VALUE = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^<>]*/>)(?!\s*<(?:\w+:)?v>[^<])")


@dataclass
class Worksheet:
    rows: list[list[Any]]  # of whatever calamine gives
    merged: list[tuple[Cell, Cell]]  # the first and last cell of each range

    def put(self, row: int, column: int, value: object) -> None:
        self.rows += [[] for _ in range(row + 1 - len(self.rows))]
        self.rows[row] += [""] * (column + 1 - len(self.rows[row]))
        self.rows[row][column] = value

    def table(self, header: int, width: int) -> list[list[object]]:
        """The rows cut to the header's width, with each merged cell below the header in all its range."""
        rows = [row[:width] + [""] * (width - len(row)) for row in self.rows]
        for (top, left), (bottom, right) in self.merged:
            if header < top < len(rows) and left < width:
                # A cell that is merged across an otherwise empty row is a heading or a remark.
                last = min(right + 1, width) if sum(cell != "" for cell in rows[top]) > 1 else left + 1
                for row in rows[top : bottom + 1]:
                    row[left:last] = [rows[top][left]] * (last - left)
        return rows


def read_sheets(path: Path, sheet: str | None) -> dict[str, Worksheet]:
    """The named sheet, or else all of them."""
    is_open_document = path.suffix.lower() == ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"{path.name}: has no sheet {sheet!r}; it has {', '.join(book.sheet_names)}")
            sheets = {}
            for title in book.sheet_names if sheet is None else [sheet]:
                content = book.get_sheet_by_name(title, load_merged_cells=not is_open_document)
                rows = content.to_python(skip_empty_area=False, preserve_errors=True)
                merged = [] if is_open_document else content.merged_cell_ranges
                sheets[title] = Worksheet(list(rows), merged)
        if is_zipfile(path) and path.suffix.lower() in (".xlsx", ".xlsm", ".ods"):
            with ZipFile(path) as archive:
                (_complete_open_document if is_open_document else _complete_excel)(archive, sheets)
    except (CalamineError, OSError, BadZipFile, KeyError, ElementTree.ParseError) as error:
        raise InputError(f"{path.name}: cannot be read as a workbook: {error}") from None
    return sheets


def _complete_excel(archive: ZipFile, sheets: dict[str, Worksheet]) -> None:
    """Mark the formulas that were saved with no value, which calamine gives as empty cells."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        attrs = _attributes(entry)
        if attrs["name"] in sheets and _NO_VALUE.search(content := archive.read(parts[attrs["id"]])):
            for row, column in _uncalculated(ElementTree.fromstring(content)):
                sheets[attrs["name"]].put(row, column, UNCALCULATED)


def _uncalculated(sheet: ElementTree.Element) -> Iterator[Cell]:
    for cell in sheet.iterfind(".//{*}c[{*}f]"):
        value, place = cell.findtext("{*}v"), re.fullmatch(r"([A-Z]{1,3})(\d{1,7})", cell.get("r", ""))
        is_empty_text = value == "" and cell.get("t") == "str"
        if place and not value and not is_empty_text and cell.find("{*}is") is None:
            column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(place[1][::-1]))
            yield int(place[2]) - 1, column - 1


def _complete_open_document(archive: ZipFile, sheets: dict[str, Worksheet]) -> None:
    """Add the merged ranges, the errors and the formulas with no value, which calamine leaves out."""
    content = archive.read("content.xml")
    if b"-spanned=" not in content and b":formula=" not in content:
        return
    for table in ElementTree.fromstring(content).iterfind(".//{*}table"):
        if (sheet := sheets.get(_attributes(table).get("name", ""))) is None:
            continue
        for row, line in _numbered(table.iterfind(".//{*}table-row"), "rows"):
            for column, cell in _numbered(iter(line), "columns"):
                attrs, shown = _attributes(cell), "".join(cell.itertext()).strip()
                down = int(attrs.get("number-rows-spanned", 1)) - 1
                across = int(attrs.get("number-columns-spanned", 1)) - 1
                if down or across:
                    sheet.merged.append(((row, column), (row + down, column + across)))
                if attrs.get("value-type") == "error" or ("formula" in attrs and "value-type" not in attrs):
                    sheet.put(row, column, shown if len(cell) else UNCALCULATED)


def _numbered(elements: Iterator[ElementTree.Element], way: str) -> Iterator[tuple[int, ElementTree.Element]]:
    position = 0
    for element in elements:
        yield position, element
        position += int(_attributes(element).get(f"number-{way}-repeated", 1))


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}
