"""Answers for people, as paragraphs and tables that a terminal or a page can show."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from html import escape
from typing import Self

WIDTH = 100
# Beyond this many digits, a computed number holds only the noise of floating point.
SOUND_DIGITS = 12
# A narrow screen shows each row of a table with more columns as a card.
_NARROW_COLUMNS = 4
Cell = str | float | None


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    key_row: int | None = None  # the one that a page stresses


Block = str | TextTable


class Doubt(str):
    """A note on a setting that is valid, but that nobody can mean. The text of a result leads with it."""


class OfSolution(str):
    """A note that holds only for the solution that it came with."""


class Command(str):
    """A line to be copied, which is therefore never wrapped."""


class Aside(str):
    """A paragraph that a page sets in small print."""


class Bullets(str):
    """Lines that a page sets as a list."""


class Numeral(str):
    """A cell that holds a number in words, such as "12 USD"."""


class Bar(Numeral):
    """A page draws its value below it, on one scale with the others of its table."""

    value: float

    def __new__(cls, text: str, value: float = 0.0) -> Self:
        bar = super().__new__(cls, text)
        bar.value = value
        return bar


def show(value: Cell, digits: int = 4) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    if abs(value) < 1e15 and (value == round(value) or abs(value) >= 10**digits):
        return f"{round(value):,}"
    # Noise must not decide which way a half is rounded.
    return f"{rounded(value, SOUND_DIGITS):,.{digits}g}"


def exact(value: float) -> str:
    """Digits that read back as the same number. The terms of a solution are printed so."""
    plain = not value or 1e-6 <= abs(value) < 1e15
    return format(_decimal(value), ",f") if plain else repr(float(value))


def rounded(value: float, digits: int, way: str = ROUND_HALF_EVEN) -> float:
    """To significant digits. With none, it is 0."""
    return float(Context(digits, way).plus(_decimal(value))) if digits else 0.0


def count_digits(value: float) -> int:
    return len(_decimal(value).as_tuple().digits) if value else 0


def _decimal(value: float) -> Decimal:
    return Decimal(repr(float(value) + 0.0)).normalize(Context(17))


def show_bound(value: float, *, upper: bool, digits: int = 7) -> str:
    """Rounded outwards, so that it is still a bound."""
    digits = max(digits, _decimal(value).adjusted() + 1)
    return exact(rounded(rounded(value, SOUND_DIGITS), digits, ROUND_CEILING if upper else ROUND_FLOOR))


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_table(block) if isinstance(block, TextTable) else _wrap(block) for block in blocks)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_html_block, blocks))


def _html_block(block: Block) -> str:
    if isinstance(block, TextTable):
        return _html_table(block)
    lines = escape(block).split("\n")
    if isinstance(block, Bullets):
        return f"<ul>{''.join(f'<li>{line}</li>' for line in lines)}</ul>"
    opening = '<p class="aside">' if isinstance(block, Aside) else "<p>"
    return f"{opening}{'<br>'.join(lines)}</p>"


def _wrap(paragraph: str) -> str:
    if isinstance(paragraph, Command):
        return f"  {paragraph}"
    lines = paragraph.split("\n")
    return "\n".join(
        textwrap.fill(line, WIDTH, subsequent_indent="  " * (len(lines) > 1), break_on_hyphens=False)
        for line in lines
    )


def _html_table(table: TextTable) -> str:
    """Alignment and scrolling are inline, since a notebook has no stylesheet."""
    wide = len(table.header) > _NARROW_COLUMNS
    drawn = [0.0, *(cell.value for row in table.rows for cell in row if isinstance(cell, Bar))]
    titles, styles = [escape(title) for title in table.header], []
    for index in range(len(titles)):
        has_words = any(_is_words(row[index]) for row in table.rows)
        styles.append(f'style="text-align:{"left" if has_words else "right"}"')

    def cell(value: Cell, title: str, style: str) -> str:
        kind = ' class="numeral"' * isinstance(value, Numeral)
        heading = f' data-heading="{title}"' * wide
        bar = _html_bar(value.value, min(drawn), max(drawn)) if isinstance(value, Bar) else ""
        return f"<td {style}{kind}{heading}>{escape(show(value))}{bar}</td>"

    head = "".join(f"<th {style}>{title}</th>" for title, style in zip(titles, styles, strict=True))
    lines = ['<table class="wide">' if wide else "<table>", f"<thead><tr>{head}</tr></thead><tbody>"]
    for number, row in enumerate(table.rows):
        opening = '<tr class="key">' if number == table.key_row else "<tr>"
        lines.append(f"{opening}{''.join(map(cell, row, titles, styles))}</tr>")
    return '<div class="table" style="overflow-x:auto">' + "\n".join(lines) + "</tbody></table></div>"


def _is_words(cell: Cell) -> bool:
    return isinstance(cell, str) and not isinstance(cell, Numeral)


def _html_bar(value: float, least: float, most: float) -> str:
    span = most - least or 1.0
    place = f"margin-left:{(min(value, 0) - least) / span:.1%};width:{abs(value) / span:.1%}"
    sign = ' class="negative"' * bool(value < 0)
    return f'<span class="bar"><span{sign} style="{place}"></span></span>'


def _table(table: TextTable) -> str:
    columns = []
    for index, title in enumerate(table.header):
        values = [row[index] for row in table.rows]
        cells = [title, *map(show, values)]
        align = str.ljust if any(map(_is_words, values)) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(("", *line)).rstrip() for line in zip(*columns, strict=True))


def said_once(remarks: Mapping[str, str], label: str = "{}") -> list[str]:
    """A line for each name. A remark that opens with the whole of an earlier one refers to that."""
    lines, said = [], dict[str, str]()
    for name, remark in remarks.items():
        earlier = next((other for other in said if remark.startswith(said[other])), None)
        if earlier is None:
            said[name] = remark
        else:
            remark = f"As for {earlier}.{remark.removeprefix(said[earlier])}"
        lines.append(f"{label.format(name)}: {remark}")
    return lines
