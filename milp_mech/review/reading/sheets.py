"""A chair's tables, whose columns may go by other names, and blocks as they are published and read back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TypeGuard

import numpy as np

from milp_mech.core.comparison import Comparison, result_in
from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.instance import read_document
from milp_mech.core.result import Result
from milp_mech.core.schema import Schema, is_pandas, parse
from milp_mech.core.types import DataFrame, data_frame
from milp_mech.review.data import MAX_VALUE, Partition, PartitionInstance
from milp_mech.review.game import PartitionResult
from milp_mech.review.reading.names import Speller, paper_key, spellings
from milp_mech.review.wording import counted, listed, refuse
from milp_mech.tables import Table, read_table
from milp_mech.tables.codes import coded_rows
from milp_mech.tables.writing import escape

ROLES = ("item", "score", "owner", "rank", "ranking", "better", "worse", "weight")
COLUMNS = ("block", "item", "owner")


@dataclass(frozen=True, eq=False)
class RoleSheet:
    """A table whose columns are asked for by their roles."""

    table: Table
    names: Mapping[str, str]  # the column of each role that it was opened for

    def text(self, role: str, *, allow_missing: bool = False) -> list[str]:
        return self.table.text(self.names[role], allow_missing=allow_missing).tolist()

    def numbers(self, role: str, missing: object = None) -> list[float]:
        """With NaN for an empty cell, and for one that holds a code in `missing`."""
        column = self.names[role]
        sound = None if missing is None else ~coded_rows(self.table, missing, [column])
        values = self.table.numbers(column, allow_missing=True, rows=sound, scores=role == "score")
        if sound is not None:
            values = np.where(sound, values, np.nan)
        huge = np.flatnonzero(np.abs(values) > MAX_VALUE).tolist()
        refuse([f"{self.place(row)}: {column} is above {MAX_VALUE:g} in size" for row in huge])
        return values.tolist()

    def place(self, row: int) -> str:
        return self.table.place(row)


class Sheets:
    """Each table may give a column the name in `columns`, or keep the usual one, as our own files do."""

    def __init__(self, columns: Mapping[str, str] | None = None, encoding: str | None = None) -> None:
        unknown = [str(role) for role in columns or {} if role not in ROLES]
        refuse(
            [f"columns: {r!r} is not one of {', '.join(ROLES)}{suggestion(r, list(ROLES))}" for r in unknown]
        )
        self.columns, self.encoding = dict(columns or {}), encoding
        self._found: set[str] = set()
        self._lacking: dict[str, Table] = {}

    def name(self, role: str) -> str:
        return self.columns.get(role, role)

    def of_rows(self, rows: Sequence[tuple[object, ...]], key: str, roles: Sequence[str]) -> RoleSheet:

        # Reading takes an apostrophe off, and these names were never given one.
        frame = data_frame([tuple(map(escape, row)) for row in rows], columns=list(roles), dtype=object)
        return RoleSheet(self._read(frame, roles, key), {role: role for role in roles})

    def open(self, source: object, key: str, *layouts: Sequence[str], ours: bool = False) -> RoleSheet:
        """Under the first of `layouts` that fits. In a table that is `ours`, the usual names come first."""
        errors = []
        for roles in layouts:
            choices = [(role, self.name(role)) if ours else (self.name(role), role) for role in roles]
            for names in product(*map(dict.fromkeys, choices)):
                try:
                    table = self._read(source, names, key)
                except InputError as error:
                    errors.append(error)
                    continue
                sheet = RoleSheet(table, dict(zip(roles, names, strict=True)))
                self._found |= {role for role in roles if table.has(self.name(role))}
                self._lacking |= {role: table for role in roles if not table.has(self.name(role))}
                return sheet
        nearest = min(errors, key=_absent_columns)
        if len(layouts) > 1 and _absent_columns(nearest):
            wanted = "; or ".join(", ".join(roles) for roles in layouts)
            raise InputError(*nearest.problems, f"{key}: need the columns {wanted}")
        raise nearest

    def check_columns(self) -> None:
        """Refuse a name that no table had: it is misspelt, and another column stood in for it."""
        for role, table in self._lacking.items():
            if role not in self._found:
                table.require([self.name(role)])

    def _read(self, source: object, names: Sequence[str], key: str) -> Table:

        if is_pandas(source, "DataFrame"):
            return replace(read_table(source, names), name=key)
        if not isinstance(source, str | Path):
            raise InputError(f"{key}: should be a path or a DataFrame, not {source!r:.60}")
        return read_table(Path(source), names, encoding=self.encoding)


def files_of(source: object) -> list[Path]:
    """The file at a path, or those in a folder, without hidden files and the locks of open workbooks."""
    if not isinstance(source, str | Path):
        return []
    if not Path(source).is_dir():
        return [Path(source)]
    return sorted(path for path in Path(source).iterdir() if not path.name.startswith((".", "~$")))


def _absent_columns(error: InputError) -> int:
    return sum("has no column" in problem for problem in error.problems)


@dataclass(frozen=True, eq=False)
class PaperBlock:
    label: int | str
    items: tuple[str, ...]
    owners: frozenset[str]  # who own all of it


class _SavedBlock(Schema):
    block: int | str | None = None
    items: list[str]
    owners: list[str] = []  # noqa: RUF012


class _SavedPartition(Schema):
    blocks: list[_SavedBlock]
    alone: list[str] = []  # noqa: RUF012


def blocks_table(result: PartitionResult) -> DataFrame:
    """One row for each paper and each owner to ask about it. A paper that stands alone has no owner."""
    blocks = _from_document({"blocks": [], **result.details})
    rows = [
        (block.label, item, owner)
        for block in blocks
        for owner in sorted(block.owners) or [""]
        for item in block.items
    ]
    return data_frame(rows, columns=list(COLUMNS))


def read_blocks(source: object, sheets: Sheets) -> list[PaperBlock]:
    """Every block, of one paper too, from a result, its JSON, its table, or a file of either."""
    if isinstance(source, Result | Comparison):
        source = source.to_dict()
    elif isinstance(source, str | Path):
        source = read_document(Path(source)) if _holds_json(Path(source)) else Path(source)
    if not isinstance(source, Mapping):
        return _from_table(source, sheets)
    source = result_in(source, "partition")
    if source.get("violations"):
        raise InputError("blocks: the result lists violations, so its blocks cannot be used")
    return _from_document(source)


def respelt(blocks: Sequence[PaperBlock], papers: Collection[str]) -> list[PaperBlock]:
    """With papers spelt as in `papers`: a table that went through another program keeps our apostrophes."""
    spell = Speller(papers, paper_key)
    taken = {item for block in blocks for item in block.items}
    return [
        replace(block, items=tuple(item if spell(item) in taken else spell(item) for item in block.items))
        for block in blocks
    ]


def read_partition(instance: PartitionInstance, solution: object) -> Partition:
    """A solution's blocks as item numbers. A bare list may leave out the papers that stand alone."""
    if isinstance(solution, Path) or type(solution).__name__ == "DataFrame":
        blocks = respelt(_from_table(solution, Sheets()), instance.ownership.items)
        whole = True
    else:
        document = solution if isinstance(solution, Mapping) else {"blocks": solution}
        blocks = _from_document(document)
        whole = "alone" in document
    numbers = instance.ownership.item_numbers
    named = {item for block in blocks for item in block.items}
    problems = []
    if unknown := sorted(named - numbers.keys()):
        problems.append(f"names {counted(len(unknown), 'paper')} that the instance lacks ({listed(unknown)})")
    if whole and (missing := sorted(numbers.keys() - named)):
        problems.append(f"leaves out {counted(len(missing), 'paper')} of the instance ({listed(missing)})")
    refuse([f"blocks: the solution {problem}; is it from another instance?" for problem in problems])
    return [tuple(sorted(numbers[item] for item in block.items)) for block in blocks]


def _holds_json(path: Path) -> bool:
    """`--output` writes JSON under any name that promises no other format."""
    if path.suffix.lower() == ".toml":
        raise InputError(
            f"{path}: is an instance; get its blocks with: milp-mech solve {path} --output blocks.csv"
        )
    return path.suffix.lower() == ".json" or (path.is_file() and path.read_bytes()[:1] == b"{")


def _from_document(document: Mapping[str, object]) -> list[PaperBlock]:
    fields = {key: document[key] for key in ("blocks", "alone") if key in document}
    # A block may be a plain collection of papers. Anything else is left for the schema to refuse.
    if _is_collection(given := fields.get("blocks")):
        fields["blocks"] = [{"items": list(map(str, b))} if _is_collection(b) else b for b in given]
    parsed = parse(_SavedPartition, fields)
    spelt = spellings(owner for entry in parsed.blocks for owner in entry.owners)
    blocks = []
    for number, entry in enumerate(parsed.blocks, 1):
        label = number if entry.block is None else entry.block
        owners = frozenset(spelt[owner] for owner in entry.owners)
        blocks.append(PaperBlock(label, tuple(sorted(entry.items)), owners))
    for item in parsed.alone:
        blocks.append(PaperBlock(len(blocks) + 1, (item,), frozenset()))
    counts = Counter(item for block in blocks for item in block.items)
    refuse([f"blocks: the paper {item!r} is listed {n} times" for item, n in counts.items() if n > 1])
    return blocks


def _is_collection(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _from_table(source: object, sheets: Sheets) -> list[PaperBlock]:
    sheet = sheets.open(source, "blocks", COLUMNS, ours=True)
    labels, items = sheet.text("block"), sheet.text("item")
    owners = sheet.text("owner", allow_missing=True)
    spelt = spellings(owners)
    owners_of: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    block_of: dict[str, str] = {}
    problems = []
    for row, (label, item, owner) in enumerate(zip(labels, items, owners, strict=True)):
        if block_of.setdefault(item, label) != label:
            problems.append(f"{sheet.place(row)}: the paper {item!r} is already in block {block_of[item]}")
        owners_of[label][item].add(spelt[owner])
    if not owners_of:
        raise InputError(f"{sheet.table.name}: has no blocks")
    refuse(problems)
    blocks = []
    for label in sorted(owners_of, key=lambda label: (len(label), label)):
        common = set.intersection(*owners_of[label].values()) - {""}
        blocks.append(PaperBlock(_label(label), tuple(sorted(owners_of[label])), frozenset(common)))
    unowned = [block.label for block in blocks if len(block.items) > 1 and not block.owners]
    refuse([f"{sheet.table.name}: no owner is listed on every paper of block {label}" for label in unowned])
    return blocks


def _label(text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 16 and str(int(text)) == text else text
