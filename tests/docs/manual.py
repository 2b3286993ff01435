"""Reading the manual's pages, and comparing the output that they show with the real one."""

import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/**/*.md")])

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)")
# A figure may move within the default gap, which can also turn the last digit of a rounded one.
_RELATIVE_GAP, _ABSOLUTE_GAP = Decimal("1e-5"), Decimal("1e-6")
_ROUNDED_DIGITS = 4


class Block(NamedTuple):
    language: str
    line: int
    body: str


def blocks(text):
    for fence in _FENCE.finditer(text):
        indent, language, body = fence.groups()
        yield Block(language, text.count("\n", 0, fence.start()) + 1, re.sub(f"(?m)^{indent}", "", body))


def prose(text):
    return _FENCE.sub("", text)


def shows(shown, printed):
    """Whether `shown` is what was `printed`. A line of `...` stands for any number of lines."""
    return _lines_match(_lines(shown), _lines(printed))


def _lines(text):
    """Columns shift with their digits, and the gap that a search ends on is its own affair."""
    text = re.sub(r"\(gap [\d.e+-]+\)", "(gap)", text)
    return [" ".join(line.split()) for line in text.strip().splitlines()]


def _lines_match(shown, printed):
    if not shown:
        return not printed
    if shown[0] == "...":
        return any(_lines_match(shown[1:], printed[skipped:]) for skipped in range(len(printed) + 1))
    return bool(printed) and _line_matches(shown[0], printed[0]) and _lines_match(shown[1:], printed[1:])


def _line_matches(shown, printed):
    ours, theirs = _NUMBER.split(shown), _NUMBER.split(printed)
    return ours[::2] == theirs[::2] and all(map(_number_matches, ours[1::2], theirs[1::2]))


def _number_matches(shown, printed):
    ours, theirs = Decimal(shown.replace(",", "")), Decimal(printed.replace(",", ""))
    allowed = max(_RELATIVE_GAP * abs(ours), _ABSOLUTE_GAP)
    _, digits, exponent = ours.as_tuple()
    if exponent < 0 and len(digits) >= _ROUNDED_DIGITS:
        allowed = max(allowed, Decimal(10) ** exponent)
    return abs(ours - theirs) <= allowed
