"""From an instance as written to a checked one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from milp_mech.core.errors import InputError, Problems
from milp_mech.core.schema import Schema, is_pandas, parse, plain
from milp_mech.core.source import Problem, Source
from milp_mech.review.data import (
    Ownership,
    PartitionInstance,
    check_wellness,
    find_candidates,
    tabulate_wellness,
)
from milp_mech.review.reading.author_lists import split_cells
from milp_mech.review.reading.generate import generate_ownership
from milp_mech.review.reading.names import is_nobody, lookalikes, spellings, tidy
from milp_mech.review.wording import note
from milp_mech.tables import read_table

MAX_PAPERS = 500_000
MAX_ROWS = 2_000_000
MAX_PAPERS_OF_OWNER = 5_000


class _PartitionSpec(Schema):
    problem: Literal["partition"]
    min_owners: int = Field(default=1, ge=1)
    wellness: object = "square"
    ownership: object


class _OwnershipFile(Schema):
    file: object
    item: str = "item"
    owner: str = "owner"
    separator: object = None  # between several owners in one cell
    sheet: str | None = None
    encoding: str | None = None
    missing: list[str] = Field(default_factory=list)  # owners that stand for nobody


class _InlineOwnership(Schema):
    items: dict[str, list[str]]


class _GeneratedOwnership(Schema):
    generate: int = Field(ge=1, le=MAX_PAPERS)
    seed: int = Field(default=0, ge=0)


class _OwnershipRows(NamedTuple):
    pairs: list[tuple[str, str]]
    tables: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


def load(source: Source) -> PartitionInstance:
    problems = Problems()
    wellness = plain(source.spec.get("wellness", "square"))
    with problems.under():
        spec = parse(_PartitionSpec, source.spec)
    with problems.under("wellness"):
        check_wellness(wellness)
    if "ownership" in source.spec:
        with problems.under():
            rows = _read_rows(source.spec["ownership"], source.folder)
            ownership = _checked(rows.pairs)
    problems.raise_any()
    candidates = find_candidates(ownership, spec.min_owners)
    unowned = [item for item, owners in zip(ownership.items, ownership.owners_of, strict=True) if not owners]
    return PartitionInstance(
        problem=Problem.PARTITION,
        source=source,
        tables=rows.tables,
        notes=(*rows.notes, *note("papers with no owner, kept alone", unowned)),
        ownership=ownership,
        min_owners=spec.min_owners,
        wellness=tabulate_wellness(wellness, max(map(len, candidates), default=1)),
        candidates=candidates,
    )


def _read_rows(spec: object, folder: Path) -> _OwnershipRows:
    if not isinstance(spec, Mapping):
        raise InputError('ownership: should be a table, such as { file = "ownership.csv" }')
    if "generate" in spec:
        generated = parse(_GeneratedOwnership, spec, "ownership")
        return _OwnershipRows(generate_ownership(generated.generate, generated.seed))
    if "items" in spec and "file" not in spec:
        items = parse(_InlineOwnership, spec, "ownership").items
        pairs = [(item.strip(), owner.strip()) for item in items for owner in items[item] or [""]]
        return _identified(_OwnershipRows(pairs))
    file = parse(_OwnershipFile, spec, "ownership")
    return _identified(_read_file(file, folder), file.missing)


def _read_file(spec: _OwnershipFile, folder: Path) -> _OwnershipRows:

    if not isinstance(spec.file, str) and not is_pandas(spec.file, "DataFrame"):
        raise InputError(f"ownership.file: should be a path or a DataFrame, not {spec.file!r:.60}")
    if spec.item == spec.owner:
        raise InputError(f"ownership: item and owner both name the column {spec.item!r}")
    marks = spec.separator if isinstance(spec.separator, list) else []
    if not isinstance(spec.separator, str | list | None) or not all(isinstance(m, str) for m in marks):
        raise InputError(f'ownership.separator: should be like ";" or [";", ","], not {spec.separator!r:.60}')
    paths = (folder / spec.file,) if isinstance(spec.file, str) else ()
    given = paths[0] if paths else spec.file
    table = read_table(given, [spec.item, spec.owner], sheet=spec.sheet, encoding=spec.encoding)
    cells = table.text(spec.owner, allow_missing=True)
    pairs = list(zip(table.text(spec.item).tolist(), cells.tolist(), strict=True))
    first: dict[tuple[str, str], int] = {}
    repeats = [table.place(row) for row, pair in enumerate(pairs) if first.setdefault(pair, row) != row]
    try:
        names, notes = split_cells(first, spec.separator)
    except InputError as error:
        raise InputError(f"ownership.separator: the column {spec.owner!r} of {table.name} {error}") from None
    if any(owners != [cell] for cell, owners in names.items()):
        pairs = [(item, owner) for item, cell in pairs for owner in names[cell] or [""]]
    return _OwnershipRows(pairs, paths, (*note("repeated rows, counted once", repeats), *notes))


def _identified(rows: _OwnershipRows, missing: Sequence[str] = ()) -> _OwnershipRows:
    """The rows with one spelling for each person, and "" for nobody."""
    names = {owner for _, owner in rows.pairs} - {""}
    nobody = {name for name in names if is_nobody(name) or name in missing}
    spelt = spellings(names - nobody)
    merged = sorted({shown for name, shown in spelt.items() if name != shown != tidy(name)})
    notes = (
        *note("names that stand for nobody", sorted(nobody)),
        *note("owners with several spellings, taken as one", merged),
        *note("owners with like names, taken as different people", lookalikes(set(spelt.values()))),
    )
    pairs = rows.pairs
    if nobody or any(name != shown for name, shown in spelt.items()):
        pairs = [(item, spelt.get(owner, "")) for item, owner in pairs]
    return _OwnershipRows(pairs, rows.tables, (*rows.notes, *notes))


def _checked(pairs: list[tuple[str, str]]) -> Ownership:
    if not 0 < len(pairs) <= MAX_ROWS:
        raise InputError(f"ownership: has {len(pairs):,} rows, and must have from 1 to {MAX_ROWS:,}")
    ownership = Ownership.from_pairs(pairs)
    if not ownership.items[0]:
        raise InputError("ownership.items: a paper's name is empty")
    if not ownership.owners:
        raise InputError("ownership: no paper has an owner")
    if len(ownership.items) > MAX_PAPERS:
        raise InputError(f"ownership: has {len(ownership.items):,} papers, and the limit is {MAX_PAPERS:,}")
    for owner, items in zip(ownership.owners, ownership.items_of, strict=True):
        if len(items) > MAX_PAPERS_OF_OWNER:
            raise InputError(
                f"ownership: {owner!r} owns {len(items):,} papers, and the limit is {MAX_PAPERS_OF_OWNER:,}"
            )
    return ownership
