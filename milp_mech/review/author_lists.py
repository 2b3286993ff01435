"""From cells that may list several authors to names.

A mark such as a comma may part two people or belong to one name. The rest of the column is the evidence,
and a column that leaves it open is refused.
"""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from milp_mech.errors import InputError
from milp_mech.review.names import EMAIL, is_nobody, person_key, tidy
from milp_mech.review.wording import note

_RARE_IN_NAMES = (";", "|", "\n", "\t", "\uff1b", "\u3001")
_ANDS = (" and ", " & ")
_COMMON_IN_NAMES = (",", "\uff0c", *_ANDS)
_MARKS = (*_RARE_IN_NAMES, *_COMMON_IN_NAMES, "/", " ")

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ENTRY = re.compile(rf"{_QUOTED}|\b(?:None|null|nan|\d+)\b")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}|c?\(([^()]*)\)")
_ASIDE = re.compile(r'\([^()]*\)|<[^<>]*>|"[^"]*"|, ?(?:[JS]r|II|III)\b')
_ADDRESS = re.compile(rf"{EMAIL}|~\S+\d")  # an OpenReview id ends in a digit
_SIGN = re.compile(r"[^\w\0.@~'+-]")  # without one, no cell can be a list
_INITIALS = re.compile(r"(?:[A-Z]\.[ -]?)+")

Lists = dict[str, list[str]]  # the names in each distinct cell


def split_cells(
    cells: Iterable[str], separator: str | Sequence[str] | None, *, row_a_paper: bool
) -> tuple[Lists, tuple[str, ...]]:
    """The names in each cell, and notes. A list of separators is followed as it stands, with no check."""
    distinct = set(cells)
    if separator in ("", []) or (separator is None and not _SIGN.search("\0".join(distinct))):
        return {cell: [cell] for cell in distinct}, ()
    marks = [separator, "\n"] if isinstance(separator, str) else list(separator or ())
    quoted = {cell: names for cell in sorted(distinct) if (names := _quoted_names(cell)) is not None}
    lists = {cell: _names(cell, marks) for cell in distinct if cell not in quoted}
    if not isinstance(separator, str | None):
        return lists | quoted, ()
    column = _Column(lists, [name for names in quoted.values() for name in names], separator, row_a_paper)
    if separator is not None and separator.strip() == ",":
        column.split_final_ands()
    notes = column.check()
    return lists | quoted, notes


def _quoted_names(cell: str) -> list[str] | None:
    """The names of a list as Python, NumPy, R or JSON writes it, or None if the cell holds no such list."""
    if not (opening := re.match(r"""(?:[\[{]|c?\()\s*(?=['"{\[])""", cell)):
        return None
    inner = cell[opening.end() : -1]
    if cell[-1] in "])}" and not _ENTRY.sub("", inner).strip(", \r\n\t"):
        with suppress(ValueError, SyntaxError):
            return [_unquoted(entry) for entry in _ENTRY.findall(inner)]
    raise InputError(f"holds {cell!r:.60}, which is not a whole, plain list; write it as ['ann', 'bo']")


def _unquoted(entry: str) -> str:
    if entry.startswith('"'):
        with suppress(ValueError):
            return json.loads(entry)
    return ast.literal_eval(entry) if entry[0] in "'\"" else entry


def _names(cell: str, marks: Sequence[str]) -> list[str]:
    cell = re.sub(r"[^\S\n\t]", " ", re.sub(r"\r\n?", "\n", cell))
    if bracketed := _BRACKETED.fullmatch(cell):
        cell = bracketed[bracketed.lastindex or 0]
        marks = [mark for mark in marks if mark in cell] or [","]
    if not marks:
        return [cell]
    *names, last = _split(cell, marks) or [""]
    return [*names, re.sub(r"^(?:and|&) ", "", last) if names else last]


def _split(text: str, marks: Sequence[str]) -> list[str]:
    """Split at `marks`, but not within an affiliation or quotation marks, nor before "Jr."."""
    masked = text
    while _ASIDE.search(masked):
        masked = _ASIDE.sub(lambda aside: "\0" * len(aside[0]), masked)
    cuts = re.finditer("|".join(map(re.escape, sorted(marks, key=len, reverse=True))), masked)
    edges = [0, *(edge for cut in cuts for edge in cut.span()), len(text)]
    parts = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return list(filter(None, parts))


class _Column:
    """Cells as the separator has split them, which may still hold lists."""

    def __init__(self, lists: Lists, whole: Sequence[str], separator: str | None, row_a_paper: bool) -> None:
        self.lists, self.whole, self.separator, self.row_a_paper = lists, whole, separator, row_a_paper

    @property
    def names(self) -> list[str]:
        return sorted({name for names in self.lists.values() for name in names if not is_nobody(name)})

    def split_final_ands(self) -> None:
        """Read "A, B and C" as EasyChair means it, if every list ends so and the parts are people."""
        joined = _divided(self.names, _ANDS)
        if initials := next(filter(_INITIALS.fullmatch, self.names), None):
            raise InputError(
                f"gives the initials {initials!r} as an owner when split at commas; put ';' between the "
                'owners and set separator = ";", or set separator = [","] if that is a name'
            )
        several = {cell: names for cell, names in self.lists.items() if len(names) > 1}
        in_prose = all(
            (names[-1] in joined or re.search(r",\s*(?:and|&)\s", cell)) and not joined.keys() & names[:-1]
            for cell, names in several.items()
        )
        if joined and in_prose and (self._known_part(joined) or _shared_part(joined)):
            for names in self.lists.values():
                names[-1:] = joined.get(names[-1], names[-1:])
        elif joined and in_prose and several:
            name = next(iter(joined))
            self._refuse(name, next(mark for mark in _ANDS if _divided([name], [mark])))

    def check(self) -> tuple[str, ...]:
        """Refuse names that seem to be lists, and note those that could be."""
        names = self.names
        doubtful: set[str] = set()
        text = "\0".join(names)
        for mark in (mark for mark in _MARKS if mark in text):
            divided = _divided(names, [mark])
            if divided and (example := self._list_among(divided, mark, len(divided) / len(names))):
                self._refuse(example, mark)
            if mark in _ANDS or (mark in _COMMON_IN_NAMES and len(divided) < len(names)):
                doubtful |= divided.keys()
        return note("names that could be lists, each taken as one owner", sorted(map(tidy, doubtful)))

    def _list_among(self, divided: Lists, mark: str, share: float) -> str | None:
        """A name that `mark` divides, if the evidence says that its parts are people."""
        for name, parts in divided.items():
            if all(_ADDRESS.fullmatch(tidy(part)) for part in parts):
                return name
        first, unsplit = next(iter(divided)), self.separator is None
        # One row for each paper and owner needs no lists, so a mark in most names is how names are written.
        usual = unsplit and not self.row_a_paper and share > 0.5
        if mark in _RARE_IN_NAMES:
            return None if usual and share == 1 and not self._known_part(divided) else first
        if mark == " " or (usual and mark not in _ANDS):
            return None
        if unsplit and self.row_a_paper and mark == "," and share > 0.5:
            return first
        # People share surnames, so a shared part counts only where lists are to be expected.
        expected = mark in _ANDS if not unsplit else self.row_a_paper and mark in _COMMON_IN_NAMES
        return self._known_part(divided) or (_shared_part(divided) if expected else None)

    def _known_part(self, divided: Lists) -> str | None:
        """A name with a part that stands elsewhere as a name."""
        known = set(map(person_key, [*self.names, *self.whole]))
        return next((name for name, parts in divided.items() if known & set(map(person_key, parts))), None)

    def _refuse(self, name: str, mark: str) -> NoReturn:
        if self.separator is None:
            prose = [cell for cell in self.lists if re.search(r",.*\s(?:and|&)\s", cell)]
            if prose and mark in _COMMON_IN_NAMES:
                # BibTeX writes "Lee, Ann and Wu, Bo", and EasyChair "Ann Lee, Bo Wu and Cy Li".
                mark = " and " if any(re.search(" and .*,", cell) for cell in prose) else ","
            remedy = f'{_setting(mark)} to split them, or separator = "" if each cell is one name'
        else:
            remedy = (
                f"{_setting([self.separator, mark])} if both marks part owners, {_setting(mark)} if only "
                f"that one does, or {_setting([self.separator])} if this is one name"
            )
        raise InputError(f"seems to hold lists, such as {name!r:.60}; set {remedy}")


def _divided(names: Iterable[str], marks: Sequence[str]) -> Lists:
    """The parts of each name that `marks` divide."""
    parts = {name: _split(name, marks) for name in names if any(mark in name for mark in marks)}
    return {name: own for name, own in parts.items() if len(own) > 1}


def _shared_part(divided: Lists) -> str | None:
    """A name with a part that another name also has."""
    keys = {name: frozenset(map(person_key, parts)) for name, parts in divided.items()}
    counts = Counter(key for own in {person_key(n): own for n, own in keys.items()}.values() for key in own)
    return next((name for name, own in keys.items() if any(counts[key] > 1 for key in own)), None)


def _setting(value: str | list[str]) -> str:
    return f"separator = {json.dumps(value, ensure_ascii=False)}"
