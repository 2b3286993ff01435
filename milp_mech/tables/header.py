"""Finding the header: the first row that holds the names asked for."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from milp_mech.core.errors import InputError, suggestion
from milp_mech.tables.writing import unescape

SEARCHED_ROWS = 100


@dataclass(frozen=True)
class Header:
    position: int  # how many rows stand above it
    names: list[str]  # "" for a column with no name
    found: int  # how many of the names asked for it holds

    @property
    def rank(self) -> tuple[int, int]:
        return self.found, sum(map(bool, self.names))


def loose(name: str) -> str:
    """A name without its letter case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def as_header(position: int, row: Sequence[str], wanted: Sequence[str]) -> Header:
    names = [unescape(cell.strip()) for cell in row]
    while names and not names[-1]:
        names.pop()
    present = set(map(loose, names))
    return Header(position, names, sum(loose(name) in present for name in wanted))


def best_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header:
    """The first row with the most wanted names, and then with the most names: a title has few."""
    headers = [as_header(position, row, wanted) for position, row in enumerate(rows)]
    best = max(headers, key=lambda header: header.rank, default=Header(0, [], 0))
    # With no name to go by, a row of data may be fuller than a header that leaves its index unnamed.
    return best if best.found else next((h for h in headers if len(h.names) == len(best.names)), best)


def check_names(place: str, names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise InputError(*(f"{place}: two columns are named {name!r}; rename one" for name in repeated))


def matches(wanted: str, names: Sequence[str]) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if loose(name) == loose(wanted)]


def require(table: str, wanted: Sequence[str], names: Sequence[str]) -> None:
    """Refuse each wanted name that does not pick out one column."""
    problems = []
    for name in dict.fromkeys(wanted):
        found = matches(name, names)
        if len(found) > 1:
            problems.append(f"{table}: {name!r} could be the column {found[0]!r} or {found[1]!r}")
        elif not found:
            hint = suggestion(name, list(names)) or f"; it has {first_few(names, 12, 40) or 'none'}"
            problems.append(f"{table}: has no column {name!r}{hint}")
    if problems:
        raise InputError(*problems)


def first_few(texts: Sequence[str], most: int, width: int) -> str:
    shown = ", ".join(repr(text)[:width] for text in texts[:most])
    return f"{shown}, ..." if len(texts) > most else shown
