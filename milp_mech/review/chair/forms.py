"""A ranking form for each owner, and the notation in which it is filled in: "12 > 7 = 3"."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from pandas import DataFrame

from milp_mech.core.errors import InputError
from milp_mech.review.reading.names import Speller, paper_key
from milp_mech.review.reading.published import PaperBlock, read_blocks
from milp_mech.review.reading.sheets import Sheets, files_of
from milp_mech.tables import write_csv
from milp_mech.tables.notation import MISSING

_HOW = "list the papers from the best to the worst, with > between them, or = between equal ones"
_BETTER, _EQUAL = ">\uff1e", "=\uff1d"
_SIGNS = _BETTER + _EQUAL
# The first name is not read back: a spreadsheet that ignores the byte-order mark garbles it.
_COLUMNS = ("block", "owner", "papers", "ranking", "how to answer")
_INSTRUCTION = f"Under ranking, {_HOW}. Equal papers get one score. Leave none out."


def write_forms(blocks: object, folder: Path | str) -> DataFrame:
    """Write a CSV file for each owner to ask, with a row for each block of theirs, into a new folder.

    `blocks` is as for `calibrate`. Returns each owner's `file`, and how many `papers` it asks about.
    """
    asked: dict[str, list[PaperBlock]] = defaultdict(list)
    for block in read_blocks(blocks, Sheets()):
        for owner in block.owners if len(block.items) > 1 else ():
            asked[owner].append(block)
    if not asked:
        raise InputError("blocks: every paper stands alone, so there is nobody to ask")
    _make_empty(Path(folder))
    index = []
    for owner, name in _file_names(sorted(asked)).items():
        # In one cell, a spreadsheet cannot turn the paper 007 into 7, or 1-2 into a date.
        rows = [(block.label, owner, _listed(block.items), "", _INSTRUCTION) for block in asked[owner]]
        write_csv(DataFrame(rows, columns=_COLUMNS), Path(folder, name), marked=True)
        index.append((owner, str(Path(folder, name)), sum(len(block.items) for block in asked[owner])))
    return DataFrame(index, columns=["owner", "file", "papers"]).set_index("owner")


def _listed(items: Iterable[str]) -> str:
    """In the order of their numbers, which hints at no ranking."""
    return ", ".join(sorted(items, key=lambda item: (len(item), item)))


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None
    if files_of(folder):
        raise InputError(f"{folder}: is not empty, and may hold answers; name a new folder")


def _file_names(owners: Iterable[str]) -> dict[str, str]:
    """Names that every file system takes, and tells apart even if it ignores letter case."""
    names = {}
    seen: Counter[str] = Counter()
    for owner in owners:
        stem = re.sub(r"[^\w@.-]+", "_", owner)[:50]
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        names[owner] = f"form-{stem}.csv" if count == 1 else f"form-{stem}+{count}.csv"
    return names


class RankingNotation:
    """Reads rankings of known papers, whose names may themselves hold a sign."""

    def __init__(self, papers: Collection[str]) -> None:
        self._papers, self._spell = papers, Speller(papers, paper_key)
        signed = sorted((name for name in papers if not set(_SIGNS).isdisjoint(name)), key=len, reverse=True)
        name = "|".join([*(f"'*{re.escape(name)}" for name in signed), f"[^{_SIGNS}]*"])
        self._step = re.compile(rf"\s*({name})\s*([{_SIGNS}]|\Z)")

    def ranks(self, text: str) -> dict[str, float]:
        """Each paper's rank, from 1. An answer such as "n/a" ranks none."""
        if text.lower() in MISSING and text not in self._papers:
            return {}
        ranked, rank = [], 1.0
        for name, sign in self._step.findall(text):
            ranked.append((self._paper(name.strip(), text), rank))
            if not sign:
                break
            rank += sign in _BETTER
        for paper, count in Counter(paper for paper, _ in ranked).items():
            if count > 1:
                raise InputError(f"{text!r:.60} lists the paper {paper!r} {count} times; keep one")
        return dict(ranked)

    def _paper(self, name: str, text: str) -> str:
        for spelt in map(self._spell, (name, name.removeprefix("#"))):
            if spelt in self._papers:
                return spelt
        cause = f"the paper {name!r:.60} is not in the blocks or the scores" if name else "a paper is missing"
        raise InputError(f"in {text!r:.60}, {cause}; {_HOW}, as in 12 > 7 = 3")
