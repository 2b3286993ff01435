"""The names in one cell, once the marks between them are known."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

from milp_mech.core.errors import InputError
from milp_mech.review.names import DEGREE, is_nobody

_QUOTED = r"""u?"(?:[^"\\]|\\.)*"|u?'(?:[^'\\]|\\.)*'|\u2018.*?\u2019|\u201c.*?\u201d"""
_ENTRY = re.compile(rf"(?<![^\s,])(?:{_QUOTED})(?![^\s,])")
_NUMPY = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_OPENING = re.compile(r"""(?:[\[{]|\w*\()\s*u?['"\u2018\u201c{\[]""")
_ASIDE = re.compile(rf'\([^()]*\)|<[^<>]*>|"[^"]*"|\u201c.*?\u201d| et al\b|, ?(?:[JS]r|II|III)\b|{DEGREE}')


def quoted_names(cell: str) -> list[str] | None:
    """The entries of a list as a program writes it, or None if the cell holds no such list."""
    cell = _NUMPY.sub(r"\1", cell)
    inner = _inside(cell)
    if quoted := _ENTRY.findall(inner):
        bare = [
            text for text in map(str.strip, _ENTRY.sub("\0", inner).split(",")) if text.strip("\0 \r\n\t")
        ]
        if not bare or (inner != cell and not any(re.search(r"""\0|^['"\[{]""", text) for text in bare)):
            with suppress(ValueError, SyntaxError):
                return [*map(_unescaped, quoted), *bare]
    if _OPENING.match(cell):
        raise InputError(f"holds {cell!r:.60}, which is not a whole, plain list; write it as ['ann', 'bo']")
    return None


def plain_names(cell: str, marks: Sequence[str]) -> list[str]:
    cell = re.sub(r"[^\S\n\t]", " ", re.sub(r"\r\n?", "\n", _NUMPY.sub(r"\1", cell)))
    if (inner := _inside(cell)) != cell and not re.match(r"[^(\[{]*[)\]}]", inner):
        cell, marks = inner, [mark for mark in marks if mark in inner] or [","]
    if not marks or is_nobody(cell):
        return [cell]
    *names, last = split(cell, marks) or [""]
    names.append(re.sub(r"(?i)^(?:and|&) ", "", last) if names else last)
    return [name[1:-1] if name[:1] != "u" and _ENTRY.findall(name) == [name] else name for name in names]


def split(text: str, marks: Sequence[str]) -> list[str]:
    """Split at `marks`, but not within a word, an affiliation or quotation marks, nor before "Jr."."""
    masked = text
    while _ASIDE.search(masked):
        masked = _ASIDE.sub(lambda aside: "\0" * len(aside[0]), masked)
    longest_first = sorted(marks, key=len, reverse=True)
    signs = (rf"\b{m}\b" if m.isascii() and m.isalpha() else re.escape(m) for m in longest_first)
    cuts = re.finditer("|".join(signs), masked, re.IGNORECASE) if marks else ()
    edges = [0, *(edge for cut in cuts for edge in cut.span()), len(text)]
    parts = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return list(filter(None, parts))


def _inside(cell: str) -> str:
    return found[found.lastindex or 0] if (found := _BRACKETED.fullmatch(cell)) else cell


def _unescaped(entry: str) -> str:
    with suppress(ValueError):
        return json.loads(entry)
    return ast.literal_eval(entry) if entry[-1] in "'\"" else entry[1:-1]
