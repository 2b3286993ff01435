"""Blocks as they leave the program and come back: a result's JSON, or the table that a chair publishes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

from milp_mech.core.comparison import Comparison
from milp_mech.core.errors import InputError
from milp_mech.core.result import Result
from milp_mech.core.saved import result_in
from milp_mech.core.schema import Schema, parse
from milp_mech.core.source import read_document
from milp_mech.core.types import DataFrame, data_frame
from milp_mech.review.data import Partition, PartitionInstance
from milp_mech.review.game import PartitionResult
from milp_mech.review.reading.names import Speller, paper_key, spellings
from milp_mech.review.reading.sheets import Sheets
from milp_mech.review.wording import counted, listed, refuse

COLUMNS = ("block", "item", "owner")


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
