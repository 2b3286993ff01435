"""From a column that may list several authors in a cell to names.

A mark such as a comma may part two people or belong to one name. The rest of the column is the evidence,
and a column that leaves it open is refused.
"""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

from milp_mech.core.errors import InputError
from milp_mech.review.reading.names import CONTACT_SIGN, DEGREE, EMAIL, is_nobody, person_key, tidy
from milp_mech.review.wording import note

_RARE_IN_NAMES = (";", "|", "\n", "\t", "\uff1b", "\u3001")
_COMMAS = (",", "\uff0c")
_ANDS = (" and ", " & ", " und ", " et ", " och ", " og ")
_WITHIN_NAMES = (" y ", " e ", " en ", " - ", " \u2013 ", " \u2014 ", " : ", " ")
_SYMBOL = re.compile(rf"""(?!{CONTACT_SIGN})[^\w\s.@~'\u2019"()<>\[\]-]""")
_ADDRESS = re.compile(rf"{EMAIL}|~\S+\d")  # an OpenReview id ends in a digit
_SIGN = re.compile(r"[^\w\0.@~'+-]")  # without one, no cell can be a list
_INITIALS = re.compile(r"(?:[A-Z]\.[ -]?)+")
_NO_PERSON = re.compile(r",| - |\b(?:Univ|Institut|College|School|Research|Scien|Cent[er]|(?:Lab|Tech|of)\b)")
_NEARLY_ALL = 0.9

_QUOTED = r"""u?"(?:[^"\\]|\\.)*"|u?'(?:[^'\\]|\\.)*'|\u2018.*?\u2019|\u201c.*?\u201d"""
_ENTRY = re.compile(rf"(?<![^\s,])(?:{_QUOTED})(?![^\s,])")
_NUMPY = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_OPENING = re.compile(r"""(?:[\[{]|\w*\()\s*u?['"\u2018\u201c{\[]""")
_ASIDE = re.compile(rf'\([^()]*\)|<[^<>]*>|"[^"]*"|\u201c.*?\u201d| et al\b|, ?(?:[JS]r|II|III)\b|{DEGREE}')

Lists = dict[str, list[str]]  # the names in each distinct cell
Separator = str | list[str] | None


def split_cells(pairs: Collection[tuple[str, str]], separator: Separator) -> tuple[Lists, tuple[str, ...]]:
    """The names in each cell of these distinct (paper, cell) rows, and notes."""
    cells = sorted({cell for _, cell in pairs})
    if separator in ("", []) or (separator is None and not _SIGN.search("\0".join(cells))):
        return {cell: [cell] for cell in cells}, ()
    rows = Counter(paper for paper, _ in pairs)
    one_row = sum(count == 1 for count in rows.values()) / max(len(rows), 1)
    column = _OwnerColumn(cells, separator, one_row)
    if "" in column.marks:
        return column.lists, ()
    if column.suspect:
        raise InputError(f"seems to hold lists, such as {column.suspect[0]!r:.60}; set {_remedy(column)}")
    if "," in column.marks and (initials := next(filter(_INITIALS.fullmatch, column.names), None)):
        raise InputError(
            f"gives the initials {initials!r} as an owner when split at commas; put ';' between the "
            f'owners and set separator = ";", or set {_setting([*column.given, ""])} if that is a name'
        )
    doubtful = _divided(column.names, _ANDS)
    if len(with_commas := _divided(column.names, _COMMAS)) < len(column.names):
        doubtful |= with_commas
    shown = sorted(map(tidy, doubtful))
    return column.lists, note("names that could be lists, each taken as one owner", shown)


class _OwnerColumn:
    """Cells as a separator splits them, which may still hold lists."""

    def __init__(self, cells: Sequence[str], separator: Separator, one_row: float) -> None:
        self.cells, self.one_row = cells, one_row  # the share of papers that have one row
        self.given = [separator] if isinstance(separator, str) else separator or []
        self.marks = [mark.strip(" ") if mark.strip() == "," else mark for mark in self.given]
        in_prose = isinstance(separator, str) and self.marks == [","]
        marks = list(filter(None, self.given))
        if isinstance(separator, str):
            marks.append("\n")
        within_quotes = ["\n"] if in_prose else marks
        self.quoted = {cell: names for cell in cells if (names := _quoted_names(cell)) is not None}
        self.lists = {cell: _plain_names(cell, marks) for cell in cells if cell not in self.quoted}
        self._open = self._split_final_ands() if in_prose else None
        for cell, entries in self.quoted.items():
            self.lists[cell] = [name for entry in entries for name in _split(entry, within_quotes)]
        self.names = self._names()
        unsplit = sum(len(names) < 2 for names in self.lists.values()) / max(len(cells), 1)
        # Most papers have several owners, so where each seems to have one, lists are to be expected.
        self._expected = min(one_row, unsplit) >= _NEARLY_ALL

    @cached_property
    def suspect(self) -> tuple[str, str] | None:
        """A name that seems to be a list, and the mark in it."""
        found = ((name, mark) for mark in _marks_in(self.names) if (name := self._list_at(mark)))
        return self._open or next(found, None)

    @cached_property
    def commas_in_names(self) -> bool:
        """Whether most names are like "Lee, Ann" or "Ann Lee, MIT", whatever else parts them."""
        others = [mark for mark in _marks_in(self.cells) if mark not in (*_COMMAS, *_WITHIN_NAMES)]
        names = [_split(name, _COMMAS) for cell in self.cells for name in _split(cell, others)]
        pairs = [parts for parts in names if len(parts) == 2]
        first = {parts[0] for parts in pairs}
        alike = (
            b not in first
            and any(part[0].isupper() and not _is_full(part) and not _is_id(part) for part in (a, b))
            for a, b in pairs
        )
        return sum(alike) > len(names) / 2

    def split_by(self, separator: Separator) -> "_OwnerColumn":
        return _OwnerColumn(self.cells, separator, self.one_row)

    def _names(self) -> list[str]:
        return sorted(name for name in set().union(*self.lists.values()) if not is_nobody(name))

    def _split_final_ands(self) -> tuple[str, str] | None:
        """Read "A, B and C" as EasyChair means it, if every list ends so. Returns a case that stays open."""
        names = self._names()
        joined = _divided(names, _ANDS)
        several = {cell: people for cell, people in self.lists.items() if len(people) > 1}
        if not joined:
            return None
        for cell, (*others, last) in several.items():
            if joined.keys() & others or not (last in joined or re.search(r"(?i),\s*(?:and|&)\s", cell)):
                return None
        counts = Counter(person_key(part) for name in names for part in joined.get(name, [name]))
        parts = list(chain.from_iterable(joined.values()))
        if all(map(_is_full, parts)) or any(counts[person_key(part)] > 1 for part in parts):
            for people in self.lists.values():
                people[-1:] = joined.get(people[-1], people[-1:])
            return None
        name = next(iter(joined))
        return (name, next(mark for mark in _ANDS if _divided([name], [mark]))) if several else None

    def _list_at(self, mark: str) -> str | None:
        """A name that `mark` divides, if the evidence says that its parts are people."""
        if not (divided := _divided(self._led_by_a_name() if mark == " " else self.names, [mark])):
            return None
        whole = [name for name in self.names if name not in divided]
        in_most = len(divided) > len(whole)
        in_names = mark in _COMMAS and self.commas_in_names
        # A table that parts its owners in another way needs no lists, so most names may hold the mark.
        usual = (in_names or not self._expected) and mark not in _ANDS and in_most
        rare = mark in _RARE_IN_NAMES and (mark == ";" or self.given or whole or not usual)
        comma_lists = mark == "," and self._expected and not self.given and in_most
        if rare or (comma_lists and (self.one_row == 1 or not in_names)):
            return next(iter(divided))
        return self._list_by_parts(mark, divided, whole, usual)

    def _list_by_parts(self, mark: str, divided: Lists, whole: Sequence[str], usual: bool) -> str | None:
        """The same, from where else the parts occur. `usual` says that names here tend to hold the mark."""
        keys = {name: [person_key(part) for part in parts] for name, parts in divided.items()}
        alone, distinct = set(map(person_key, whole)), set(map(tuple, keys.values()))
        first = Counter([*alone, *(people[0] for people in distinct)])
        later = Counter(key for people in distinct for key in people[1:])
        full = {name for name, parts in divided.items() if all(map(self._is_person, parts))}
        nearly_all_full = len(full) >= _NEARLY_ALL * len(divided)
        spaced = mark != mark.strip(" ") and mark not in _WITHIN_NAMES
        loose = spaced or mark in (*_COMMAS, *_RARE_IN_NAMES, "/")  # may part names of any form
        one_word = not any(" " in name for name in whole)
        for name, parts in divided.items():
            people = keys[name]
            ids = (loose or mark == " ") and all(_is_id(part) or _is_full(part) for part in parts)
            short = one_word and not any(" " in part for part in parts)
            # One word of a longer name, such as a surname, recurs by chance.
            telling = [key for key, part in zip(people, parts, strict=True) if short or ids or " " in part]
            recurs = any(first[key] + later[key] > 1 for key in telling)
            moves = (ids or name in full) and any(first[key] and later[key] for key in people)
            if moves or all(_ADDRESS.fullmatch(tidy(part)) for part in parts):  # affiliations never lead
                return name
            full_names = name in full and (self._expected or (recurs and nearly_all_full))
            recurring = recurs and ((self._expected and (loose or ids)) or (loose and short))
            one_alone = loose and not alone.isdisjoint(people if one_word else telling)
            all_alone = (loose or self._expected) and alone.issuperset(people)
            second_mark = spaced and mark not in _ANDS and "," in self.marks
            if not usual and (full_names or recurring or one_alone or all_alone or second_mark):
                return name
        led_alike = sorted(name for name in full if first[keys[name][0]] > 1)
        return led_alike[0] if usual and len(led_alike) > len(divided) / 2 else None

    def _led_by_a_name(self) -> list[str]:
        """Most names hold spaces, so only those whose first word could be an owner are worth dividing."""
        known = set(self.names)
        return [name for name in self.names if re.match(r"\S*[\d@]", name) or name.split(" ")[0] in known]

    def _is_person(self, part: str) -> bool:
        return _is_full(part) or ("," in part and self.commas_in_names)


def _remedy(column: _OwnerColumn) -> str:
    """A separator that passes the checks, found by adding each mark that fails them; and how to skip them."""
    text = "\0".join(column.cells)
    marks = [m for m in column.marks if m in text and not (m in _COMMAS and column.commas_in_names)]
    # EasyChair writes "Ann Lee, Bo Wu and Cy Li", and BibTeX "Lee, Ann and Wu, Bo".
    in_prose = "," in text and not column.commas_in_names and not re.search(r" and [^\0]*,", text)
    setting: Separator = marks[0] if len(marks) == 1 else marks or None
    while suspect := column.split_by(setting).suspect or (not marks and column.suspect):
        mark = "," if in_prose and suspect[1] in _ANDS and "," not in marks else suspect[1]
        more = list(dict.fromkeys([*marks, mark]))
        if more == setting:
            break
        setting = more if marks else more[0]
        marks = more
    unchecked = [*column.given, ""] if column.given or column.quoted else ""
    remedies = [f"{_setting(setting)} to split them", f"{_setting(unchecked)} if that is one name"]
    if "," in marks and column.commas_in_names:
        remedies.reverse()
    return ", or ".join(remedies)


def _marks_in(names: Iterable[str]) -> list[str]:
    """Whatever might part two names here, the surest first."""
    text = "\0".join(names).lower()
    symbols = sorted(sign for sign in set(_SYMBOL.findall(text)) if unicodedata.category(sign)[0] in "PS")
    spaced = (f" {sign} " for sign in symbols if sign not in (*_RARE_IN_NAMES, *_COMMAS, "&"))
    commonest = sorted([*spaced, *_ANDS], key=text.count, reverse=True)
    marks = dict.fromkeys([*_RARE_IN_NAMES, *commonest, *_COMMAS, *symbols, *_WITHIN_NAMES])
    return [mark for mark in marks if mark in text]


def _divided(names: Iterable[str], marks: Sequence[str]) -> Lists:
    """The parts of each name that `marks` divide."""
    marked = (name for name in names if any(mark in name.lower() for mark in marks))
    return {name: parts for name in marked if len(parts := _split(name, marks)) > 1}


def _is_full(name: str) -> bool:
    """Whether this is like a person's whole name, and unlike a surname or an affiliation."""
    name = re.sub(r" [(<].*", "", name)
    return " " in name and not _NO_PERSON.search(name)


def _is_id(name: str) -> bool:
    return " " not in name and any(map(str.isdigit, name))


def _setting(value: Separator) -> str:
    return f"separator = {json.dumps(value, ensure_ascii=False)}"


def _quoted_names(cell: str) -> list[str] | None:
    """The entries of a list as a program writes it, or None if the cell holds no such list."""
    cell = _NUMPY.sub(r"\1", cell)
    inner = _inside(cell)
    if quoted := _ENTRY.findall(inner):
        between = _ENTRY.sub("\0", inner).split(",")
        bare = [text for text in map(str.strip, between) if text.strip("\0 \r\n\t")]
        if not bare or (inner != cell and not any(re.search(r"""\0|^['"\[{]""", text) for text in bare)):
            with suppress(ValueError, SyntaxError):
                return [*map(_unescaped, quoted), *bare]
    if _OPENING.match(cell):
        raise InputError(f"holds {cell!r:.60}, which is not a whole, plain list; write it as ['ann', 'bo']")
    return None


def _plain_names(cell: str, marks: Sequence[str]) -> list[str]:
    cell = re.sub(r"[^\S\n\t]", " ", re.sub(r"\r\n?", "\n", _NUMPY.sub(r"\1", cell)))
    if (inner := _inside(cell)) != cell and not re.match(r"[^(\[{]*[)\]}]", inner):
        cell, marks = inner, [mark for mark in marks if mark in inner] or [","]
    if not marks or is_nobody(cell):
        return [cell]
    *names, last = _split(cell, marks) or [""]
    names.append(re.sub(r"(?i)^(?:and|&) ", "", last) if names else last)
    return [name[1:-1] if name[:1] != "u" and _ENTRY.findall(name) == [name] else name for name in names]


def _split(text: str, marks: Sequence[str]) -> list[str]:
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
