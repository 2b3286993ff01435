"""A ranking form for each owner, which `calibrate` reads back once it is filled in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pandas import DataFrame

from milp_mech.core.errors import InputError
from milp_mech.review.published import Block, read_blocks
from milp_mech.review.sheets import Sheets, files_of
from milp_mech.review.written import HOW
from milp_mech.tables import write_csv

# The first name is not read back: a spreadsheet that ignores the byte-order mark garbles it.
_COLUMNS = ("block", "owner", "papers", "ranking", "how to answer")
_INSTRUCTION = f"Under ranking, {HOW}. Equal papers get one score. Leave none out."


def write_forms(blocks: Any, folder: Path | str) -> DataFrame:
    """Write a CSV file for each owner to ask, with a row for each block of theirs, into a new folder.

    `blocks` is as for `calibrate`. Returns each owner's `file`, and how many `papers` it asks about.
    """
    asked: dict[str, list[Block]] = defaultdict(list)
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
    names: dict[str, str] = {}
    seen: dict[str, int] = defaultdict(int)
    for owner in owners:
        stem = re.sub(r"[^\w@.-]+", "_", owner)[:50]
        count = seen[stem.casefold()] = seen[stem.casefold()] + 1
        names[owner] = f"form-{stem}{f'+{count}' * (count > 1)}.csv"
    return names
