"""Answers for people, as paragraphs and tables that a terminal or a page can show."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from html import escape

WIDTH = 100
# Beyond this many digits, a computed number holds only the noise of floating point.
SOUND_DIGITS = 12
Cell = str | float | None


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


Block = str | TextTable


class Doubt(str):
    """A note on a setting that is valid, but that nobody can mean. The text of a result leads with it."""


class OfSolution(str):
    """A note that holds only for the solution that it came with."""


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
    return "\n".join(
        _html_table(block)
        if isinstance(block, TextTable)
        else f"<p>{escape(block).replace(chr(10), '<br>')}</p>"
        for block in blocks
    )


def _wrap(paragraph: str) -> str:
    lines = paragraph.split("\n")
    return "\n".join(
        textwrap.fill(line, WIDTH, subsequent_indent="  " * (len(lines) > 1), break_on_hyphens=False)
        for line in lines
    )


def _html_table(table: TextTable) -> str:
    sides = [
        "left" if any(isinstance(row[index], str) for row in table.rows) else "right"
        for index in range(len(table.header))
    ]

    def line(tag: str, cells: Sequence[Cell]) -> str:
        pairs = zip(cells, sides, strict=True)
        return "".join(f'<{tag} style="text-align:{side}">{escape(show(c))}</{tag}>' for c, side in pairs)

    body = "\n".join(f"<tr>{line('td', row)}</tr>" for row in table.rows)
    grid = f"<table><thead><tr>{line('th', table.header)}</tr></thead><tbody>\n{body}\n</tbody></table>"
    return f'<div style="overflow-x:auto">{grid}</div>'


def _table(table: TextTable) -> str:
    columns = []
    for index, title in enumerate(table.header):
        values = [row[index] for row in table.rows]
        cells = [title, *map(show, values)]
        align = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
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
